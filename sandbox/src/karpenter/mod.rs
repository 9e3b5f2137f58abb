//! A mock of Karpenter's controller for NodePools, written from upstream's source. It runs while one of the
//! controller's pods is ready, and calls AWS with the credentials that this pod would have.

mod class;
mod controller;
mod launch;
mod offerings;
mod provisioning;
mod termination;

use std::{
    collections::HashSet,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::controller::{Controller, View};
pub use self::controller::{ServedCluster, condition, conditions, is_terminating, numbered_tags};
use crate::{aws::AwsError, kube::Api, text::Json};

const CONTROLLER_PODS: &str = "/api/v1/pods?labelSelector=app.kubernetes.io/name=karpenter";
const CLASS_CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ec2nodeclasses.karpenter.k8s.aws";
/// How soon the controller retries unfinished work.
const RETRY: Duration = Duration::from_millis(500);

/// Watches for the controller's pods until the API server ends.
pub fn start(api: &Api, cluster: ServedCluster) {
    let (changed, changes) = mpsc::channel();
    let server = api.watch("/api/v1/pods", changed.clone());
    let api = api.clone();
    thread::spawn(move || {
        let (mut controller, mut has_work) = (None, false);
        while !server.is_finished() && cluster.cloud.strong_count() > 0 {
            if changes.recv_timeout(RETRY) == Err(RecvTimeoutError::Timeout) && !has_work {
                continue;
            }
            changes.try_iter().for_each(drop);
            let outcome = follow_leader(&mut controller, &api, &cluster, &changed)
                .and_then(|()| controller.as_mut().map_or(Ok(()), Controller::reconcile));
            has_work = outcome.is_err();
            // The session of a role that was deleted and created again has to be renewed.
            let refusal = outcome.err().and_then(|error| error.downcast::<AwsError>().ok());
            controller.take_if(|_| refusal.is_some_and(|refusal| refusal.code == "InvalidClientTokenId"));
        }
    });
}

/// Starts a controller for the first pod that is ready, and stops a controller whose pod is no longer ready.
fn follow_leader(
    running: &mut Option<Controller>,
    api: &Api,
    cluster: &ServedCluster,
    changed: &Sender<()>,
) -> Result<()> {
    let mut pods = api.list(CONTROLLER_PODS)?;
    pods.retain(|pod| !is_terminating(pod) && condition(pod, "Ready")["status"] == "True");
    running.take_if(|leader| !pods.iter().any(|pod| pod["metadata"]["uid"] == leader.pod_uid));
    let (None, Some(pod)) = (&running, pods.first()) else { return Ok(()) };
    let Some(crd) = api.get(CLASS_CRD)? else { return Ok(()) };
    let stored = crd["spec"]["versions"].items().iter().find(|version| version["storage"].is_true());
    let version = stored.context("the CRD stores no version")?["name"].text().to_owned();

    let (namespace, account) =
        (pod["metadata"]["namespace"].text(), pod["spec"]["serviceAccountName"].text());
    let aws = cluster.cloud()?.as_service_account((&cluster.scope, &cluster.name), namespace, account)?;
    let controller = running.insert(Controller {
        cluster: cluster.clone(),
        api: api.clone(),
        aws,
        version,
        pod_uid: pod["metadata"]["uid"].clone(),
        served: HashSet::new(),
        watches: Vec::new(),
    });
    let watched =
        ["nodes", "nodepools", "nodeclaims", "ec2nodeclasses"].map(|plural| controller.path(plural));
    controller.watches = watched.iter().map(|path| api.watch(path, changed.clone())).collect();
    Ok(())
}

impl Controller {
    /// Returns an error if any work is left. An error on one object does not delay the other objects.
    fn reconcile(&mut self) -> Result<()> {
        let list = |plural| self.api.list(&self.path(plural));
        let mut view = View {
            classes: list("ec2nodeclasses")?,
            // Claims are listed before pools, so that a claim is never seen without the pool that it was created for.
            claims: list("nodeclaims")?,
            pools: list("nodepools")?,
            nodes: list("nodes")?,
            pods: list("pods")?,
        };
        view.pools.retain(|pool| is_ours(&pool["spec"]["template"]["spec"]["nodeClassRef"]));
        view.claims.retain(|claim| is_ours(&claim["spec"]["nodeClassRef"]));

        let mut outcomes =
            Vec::from_iter(view.classes.iter().map(|class| self.reconcile_class(class, &view)));
        outcomes.extend(view.pools.iter().map(|pool| self.report_on_pool(pool, &view)));
        outcomes.extend(view.claims.iter().map(|claim| self.reconcile_claim(claim, &view)));
        outcomes.push(self.provision(&view));
        outcomes.into_iter().collect()
    }

    /// Pools have had conditions since v1.
    fn report_on_pool(&self, pool: &Value, view: &View) -> Result<()> {
        let failure = match view.class_of(pool).map(|class| condition(class, "Ready")) {
            _ if self.version != "v1" => return Ok(()),
            None => Some(("NodeClassNotFound", "NodeClass not found on cluster")),
            Some(ready) if ready["status"] == "True" => None,
            Some(ready) if ready["status"] == "False" => {
                Some((ready["reason"].text(), ready["message"].text()))
            }
            Some(_) => Some(("NodeClassReadinessUnknown", "Node Class Readiness Unknown")),
        };
        self.set_status(
            "nodepools",
            pool,
            json!({"conditions": conditions(pool, &[("NodeClassReady", failure)])}),
        )
    }
}

/// EKS Auto Mode's pools and claims name a class of another kind.
fn is_ours(class_reference: &Value) -> bool {
    class_reference["kind"] == "EC2NodeClass"
}
