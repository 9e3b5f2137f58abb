//! Restarts a release's pods as `kubectl rollout restart` does. The release gets no revision, and shows no drift.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_smithy_types::DateTime;
use eks_engine::{Error, Remote, Result, Run};
use eks_kube::changes::WORKLOADS;
use eks_kube::{Detail, FieldManager, Goal, Live, shortened_names};
use serde_json::json;
use tokio::time::Instant;

use super::release::ReleaseAt;
use crate::clients::{Aws, Kube, KubeResult};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// With kubectl's manager, the annotation is the same as after its command, and outlasts an upgrade of the release.
const MANAGER: FieldManager = FieldManager::new("kubectl-rollout");
/// How long the reads of a plan retry.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Restart {
    kube: Arc<Kube>,
    workloads: Vec<Live>,
}

impl Restart {
    pub async fn of_release(aws: &Aws, cluster: &str, namespace: &str, name: &str) -> Result<Self> {
        let at = ReleaseAt::new(aws, cluster, namespace, name);
        let missing = |what: String| Error::not_yet(what).at("name");
        let record =
            at.record().await?.ok_or_else(|| missing(format!("the cluster has no {}", at.title())))?;
        let mut objects = record.objects;
        objects.retain(|object| WORKLOADS.contains(&object.kind.as_str()));
        let kube = aws.kube(&at.cluster).await?;
        let found = kube.cluster.api(MANAGER, Instant::now() + PATIENCE).find_all(&objects).kube().await?;
        let workloads = Vec::from_iter(found.into_iter().flatten());
        if workloads.is_empty() {
            return Err(missing(format!("{} has no Deployment, StatefulSet or DaemonSet", at.title())));
        }
        workloads.iter().try_for_each(check_rolls)?;
        Ok(Self { kube, workloads })
    }

    pub async fn run(&self, waits: bool, run: &Run) -> Result<()> {
        let api = self
            .kube
            .cluster
            .api(MANAGER, run.deadline().into())
            .reporting_to(Some(Arc::new(run.wait_reporter())));
        let now = DateTime::from(SystemTime::now()).to_string();
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: now}}}}});
        let mut restarted = Vec::new();
        for Live { address, .. } in &self.workloads {
            run.announce(&format!("restarting {}", address.label));
            run.unless_stopped(api.patch(address, &patch).kube()).await?;
            let body = run.unless_stopped(api.get(address, Detail::Whole).kube()).await?;
            restarted.extend(body.map(|body| Live { address: address.clone(), body }));
        }
        if waits {
            run.unless_stopped(api.wait(restarted, Goal::Ready).kube()).await?;
            run.announce(&format!("the new pods of {self} are ready"));
        }
        Ok(())
    }
}

/// Refuses a workload whose controller would leave its pods as they are.
fn check_rolls(workload: &Live) -> Result<()> {
    let spec = &workload.body["spec"];
    let (cause, remedy) = if spec["paused"] == true {
        ("is paused", "Resume it with `kubectl rollout resume`.")
    } else if spec["updateStrategy"]["type"] == "OnDelete" {
        ("has the update strategy OnDelete", "Delete its pods yourself, in the order that they need.")
    } else {
        return Ok(());
    };
    let error = Error::new(format!("{} {cause}, so its pods would not restart", workload.address.label));
    Err(error.advise(remedy).at("name"))
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shortened_names(&Vec::from_iter(
            self.workloads.iter().map(|it| it.address.label.clone()),
        )))
    }
}
