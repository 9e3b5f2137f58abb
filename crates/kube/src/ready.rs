//! Waits until objects are ready or have finished.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use tokio::time::Instant;

use crate::deployment::{has_reached_max_unavailable, is_deployment};
use crate::fields::{condition, items, number, text};
use crate::{Api, Backoff, CRD, Detail, Error, Live, Result, shortened_list};

/// Longer than the 30 seconds after which Kubernetes kills a pod by default.
const UNBLOCK_TIMEOUT: Duration = Duration::from_secs(45);

/// How often a wait looks for the cause of a delay, which takes further requests.
const DIAGNOSIS_PERIOD: Duration = Duration::from_secs(3);

/// The state that [`Api::wait`] waits for.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Workloads are rolled out, volume claims are bound, load balancers are assigned and CRDs are served.
    Ready,
    /// Jobs and pods have completed.
    Finished,
}

#[derive(Debug, PartialEq)]
enum Progress {
    Done,
    Pending(String),
    Failed(String),
}

impl Api {
    /// Polls the objects until all have reached the goal. An error says why an object has not.
    pub async fn wait(&self, mut objects: Vec<Live>, goal: Goal) -> Result<()> {
        // This is decided before the rollout, because every rollout reaches `maxUnavailable` for a while.
        let exhausted = objects.iter().filter(|live| has_reached_max_unavailable(&live.body));
        let exhausted: Vec<_> = exhausted.map(|live| live.uid().to_owned()).collect();
        let mut backoff = Backoff::until(self.deadline);
        let (mut diagnosed, mut reported) = (Instant::now(), String::new());
        loop {
            let mut pending = Vec::new();
            for live in objects {
                match self.progress(&live, goal, exhausted.iter().any(|uid| uid == live.uid())).await? {
                    Progress::Done => {}
                    Progress::Pending(state) => pending.push((live, state)),
                    Progress::Failed(state) => return Err(Error::Failed(self.diagnose(&live, &state).await)),
                }
            }
            if pending.is_empty() {
                return Ok(());
            }
            let diagnose = || join_all(pending.iter().map(|(live, state)| self.diagnose(live, state)));
            if diagnosed.elapsed() >= DIAGNOSIS_PERIOD {
                let causes = diagnose().await;
                for ((live, _), cause) in pending.iter().zip(&causes) {
                    if self.cannot_heal(&live.body, cause).await {
                        return Err(Error::Failed(cause.clone()));
                    }
                }
                self.report(shortened_list(&causes), &mut reported);
                diagnosed = Instant::now();
            }
            if !backoff.pause().await {
                return Err(Error::Timeout { pending: diagnose().await });
            }
            let polls = pending.into_iter().map(|(live, _)| self.poll(live, goal));
            objects = try_join_all(polls).await?.into_iter().flatten().collect();
        }
    }

    /// Waits briefly for only those Deployments whose rollout is blocked by an old pod, and removes that pod. This is
    /// for callers that do not otherwise wait, such as a rollback.
    pub async fn unblock(&self, mut objects: Vec<Live>) {
        objects.retain(|live| has_reached_max_unavailable(&live.body));
        let briefly = self.until(self.deadline.min(Instant::now() + UNBLOCK_TIMEOUT));
        if let Err(error) = briefly.wait(objects, Goal::Ready).await {
            tracing::warn!(%error, "the restored pods are not ready yet");
        }
    }

    async fn progress(&self, live: &Live, goal: Goal, may_remove_old_pod: bool) -> Result<Progress> {
        if matches!(goal, Goal::Ready) && is_deployment(&live.body) {
            let pending = self.deployment_pending(&live.body, may_remove_old_pod).await?;
            return Ok(pending.map_or(Progress::Done, Progress::Pending));
        }
        Ok(progress(&live.body, goal))
    }

    async fn poll(&self, live: Live, goal: Goal) -> Result<Option<Live>> {
        match (self.get(&live.address, Detail::Whole).await?, goal) {
            (Some(body), _) => Ok(Some(Live { body, ..live })),
            // A Job may remove itself as soon as it ends.
            (None, Goal::Finished) => Ok(None),
            (None, Goal::Ready) => {
                Err(Error::Failed(format!("{} was deleted before it was ready", live.address.label)))
            }
        }
    }
}

fn progress(object: &Value, goal: Goal) -> Progress {
    let is = |name| condition(object, name, "True").is_some();
    let phase = text(object, "/status/phase");
    let until =
        |done: bool, state: &str| if done { Progress::Done } else { Progress::Pending(state.to_owned()) };
    match (text(object, "/apiVersion"), text(object, "/kind"), goal) {
        (_, CRD, _) => match condition(object, "NamesAccepted", "False") {
            Some(conflict) => Progress::Failed(format!("is refused: {}", text(conflict, "/message"))),
            None => until(is("Established"), "is not established"),
        },
        ("batch/v1", "Job", Goal::Finished) => match condition(object, "Failed", "True") {
            Some(failure) => Progress::Failed(format!("failed ({})", text(failure, "/reason"))),
            None => until(is("Complete"), "has not finished"),
        },
        ("v1", "Pod", _) if phase == "Failed" => Progress::Failed("failed".to_owned()),
        ("v1", "Pod", Goal::Finished) => until(phase == "Succeeded", "has not finished"),
        (_, _, Goal::Finished) => Progress::Done,
        ("v1", "Pod", _) => until(phase == "Succeeded" || is("Ready"), "is not ready"),
        ("v1", "PersistentVolumeClaim", _) => until(phase == "Bound", "is not bound"),
        ("v1", "Service", _) if object["spec"]["type"] == "LoadBalancer" => {
            until(!items(object, "/status/loadBalancer/ingress").is_empty(), "has no load balancer")
        }
        ("apps/v1", kind, _) if object["spec"]["paused"] != true => {
            rollout(kind, object).map_or(Progress::Done, Progress::Pending)
        }
        _ => Progress::Done,
    }
}

/// Why a workload other than a Deployment is not ready yet, or `None` if it is.
fn rollout(kind: &str, workload: &Value) -> Option<String> {
    let number = |pointer: &str| number(workload, pointer);
    let status = |field: &str| number(&format!("/status/{field}"));
    let replicas = number("/spec/replicas");
    let (wanted, updated, ready) = match kind {
        "ReplicaSet" => (replicas, replicas, status("availableReplicas")),
        "StatefulSet" => {
            let held_back = number("/spec/updateStrategy/rollingUpdate/partition");
            (replicas, status("updatedReplicas") + held_back, status("readyReplicas"))
        }
        "DaemonSet" => {
            (status("desiredNumberScheduled"), status("updatedNumberScheduled"), status("numberAvailable"))
        }
        _ => return None,
    };
    if status("observedGeneration") < number("/metadata/generation") {
        Some("has not been seen by its controller".to_owned())
    } else if updated < wanted && workload["spec"]["updateStrategy"]["type"] != "OnDelete" {
        Some(format!("has {updated} of {wanted} pods updated"))
    } else {
        (ready < wanted).then(|| format!("has {ready} of {wanted} pods ready"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stateful_set_is_ready_only_when_its_new_pods_are() {
        for ([seen, updated, ready], pending) in [
            ([1, 2, 2], Some("has not been seen by its controller")),
            ([2, 1, 2], Some("has 1 of 2 pods updated")),
            ([2, 2, 1], Some("has 1 of 2 pods ready")),
            ([2, 2, 2], None),
        ] {
            let status =
                json!({"observedGeneration": seen, "updatedReplicas": updated, "readyReplicas": ready});
            let set = json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            assert_eq!(rollout("StatefulSet", &set).as_deref(), pending);
        }
    }

    #[test]
    fn a_failed_job_is_an_error_only_if_the_goal_is_to_finish() {
        let failure = json!({"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [failure]}});
        assert_eq!(progress(&job, Goal::Finished), Progress::Failed("failed (BackoffLimitExceeded)".into()));
        assert_eq!(progress(&job, Goal::Ready), Progress::Done);
    }
}
