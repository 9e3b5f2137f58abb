//! Makes sure that a release's pods get the variables of an [`Injection`].
//!
//! An admission webhook adds them only when a pod is created. A pod that missed them may crash, so such pods are
//! replaced before the release waits for them.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use eks_kube::changes::WORKLOADS;
use eks_kube::fields::{entries, is_terminating, items, text};
use eks_kube::{Backoff, Goal, Live, Resource};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::operation::Operation;
use super::{Injection, Record};
use crate::{Error, Result};

/// How long a webhook may take to learn of a change.
const WEBHOOK_SYNC_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a workload's controller may take to create the first pod.
const POD_CREATION_TIMEOUT: Duration = Duration::from_secs(10);
/// The pauses after each round of deleting pods.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .without_max_delay()
    .without_max_times();

impl Operation<'_> {
    fn injection_for(&self, workload: &Value) -> Option<&Injection> {
        let template = &workload["spec"]["template"];
        self.injections.iter().find(|injection| {
            WORKLOADS.contains(&text(workload, "/kind"))
                && ["", self.namespace].contains(&text(workload, "/metadata/namespace"))
                && template["spec"]["serviceAccountName"] == *injection.service_account
                && template["metadata"]["labels"][injection.opt_out].is_null()
        })
    }

    /// Waits until a dry run shows that a new pod of `workload` would get the variables.
    pub(super) async fn await_injection(&self, workload: &Value) -> Result<()> {
        let Some(injection) = self.injection_for(workload) else { return Ok(()) };
        let template = &workload["spec"]["template"];
        let metadata = json!({
            "generateName": "probe-",
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
        });
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
        let mut backoff = Backoff::until(self.api.deadline.min(Instant::now() + WEBHOOK_SYNC_TIMEOUT));
        // If the dry run is refused, `replace_uninjected` still checks the real pods.
        while self.api.admitted_pod(self.namespace, &pod).await.is_ok_and(|pod| !injection.is_met_by(&pod)) {
            if !backoff.pause().await {
                return Err(injection.failure(workload));
            }
        }
        Ok(())
    }

    /// Deletes the pods of these objects that missed the variables, until the new pods have them. Each API server has
    /// its own webhook, so a successful dry run does not guarantee that. Returns whether any pod was deleted.
    pub(super) async fn replace_uninjected(&self, objects: &[Live]) -> Result<bool> {
        let limit = self.api.deadline.min(Instant::now() + WEBHOOK_SYNC_TIMEOUT);
        let (mut pauses, mut has_deleted) = (PAUSES.build(), false);
        for workload in objects.iter().map(|live| &live.body) {
            let Some(injection) = self.injection_for(workload) else { continue };
            loop {
                let mut pods = self.current_pods(workload).await?;
                pods.retain(|pod| !injection.is_met_by(pod));
                if pods.is_empty() {
                    break;
                }
                let Some(pause) = pauses.next().filter(|pause| Instant::now() + *pause <= limit) else {
                    return Err(injection.failure(workload));
                };
                self.await_injection(workload).await?;
                for body in pods {
                    let address =
                        Resource::core("Pod").address(self.namespace, text(&body, "/metadata/name"));
                    tracing::warn!(release = %self, "replacing {}, which the admission webhook did not change", address.label);
                    self.api.delete(&Live { address, body }).await?;
                }
                sleep(pause).await;
                has_deleted = true;
            }
        }
        Ok(has_deleted)
    }

    /// As [`replace_uninjected`](Self::replace_uninjected), for a release that is deployed.
    pub(super) async fn enforce_injection(&self, record: &Record, wait: bool) -> Result<()> {
        let workloads = record.objects.iter().filter(|object| self.injection_for(&object.body).is_some());
        let workloads: Vec<_> = workloads.cloned().collect();
        let find = async || {
            Ok::<Vec<_>, Error>(self.api.find_all(&workloads).await?.into_iter().flatten().collect())
        };
        if self.replace_uninjected(&find().await?).await? && wait {
            self.api.wait(find().await?, Goal::Ready).await?;
        }
        Ok(())
    }

    /// The pods that have the annotations of the workload's template. The rollout replaces older pods anyway.
    async fn current_pods(&self, workload: &Value) -> Result<Vec<Value>> {
        let template = &workload["spec"]["template"];
        let is_current = |pod: &Value| {
            let mut annotations = entries(&template["metadata"]["annotations"]);
            !is_terminating(pod)
                && pod["status"]["phase"] != "Failed"
                && pod["spec"]["serviceAccountName"] == template["spec"]["serviceAccountName"]
                && !items(pod, "/metadata/ownerReferences").is_empty()
                && annotations.all(|(key, value)| pod["metadata"]["annotations"][key] == *value)
        };
        let mut backoff = Backoff::until(self.api.deadline.min(Instant::now() + POD_CREATION_TIMEOUT));
        loop {
            let mut pods = self.api.selected_by(workload, &Resource::core("Pod")).await?;
            pods.retain(is_current);
            if !pods.is_empty() || workload["spec"]["replicas"] == 0 || !backoff.pause().await {
                return Ok(pods);
            }
        }
    }
}
