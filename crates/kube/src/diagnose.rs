//! Finds out why a workload is not ready.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::fields::{condition, is_terminating, items, text};
use crate::{Api, Detail, Live, Resource};

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(4);

/// The kubelet's reason for a name that no registry could have.
const INVALID_IMAGE: &str = "InvalidImageName";

impl Api {
    /// A message with the object's name and `state`, and the cause if it can be found quickly.
    pub(crate) async fn diagnose(&self, live: &Live, state: &str) -> String {
        let without_retries = self.until(Instant::now());
        match timeout(DIAGNOSIS_TIMEOUT, without_retries.cause(&live.body)).await {
            Ok(Some(cause)) => format!("{} {state}: {cause}", live.address.label),
            _ => format!("{} {state}", live.address.label),
        }
    }

    /// Whether the `diagnosis` is one that no wait changes. The pod of an earlier template does not count, because the
    /// rollout replaces it.
    pub(crate) async fn cannot_heal(&self, object: &Value, diagnosis: &str) -> bool {
        if !diagnosis.contains(INVALID_IMAGE) {
            return false;
        }
        let images = |spec: &Value| {
            let containers = items(spec, "/initContainers").iter().chain(items(spec, "/containers"));
            Vec::from_iter(containers.map(|container| container["image"].clone()))
        };
        let is_doomed = |pod: &Value| {
            images(&pod["spec"]) == images(&object["spec"]["template"]["spec"])
                && pod_problem(pod).is_some_and(|problem| problem.contains(INVALID_IMAGE))
        };
        object["kind"] == "Pod" || self.pods_of(object).await.iter().any(is_doomed)
    }

    async fn cause(&self, object: &Value) -> Option<String> {
        let pods = if object["kind"] == "Pod" { vec![object.clone()] } else { self.pods_of(object).await };
        let unready =
            pods.iter().filter(|pod| !is_terminating(pod) && condition(pod, "Ready", "True").is_none());
        let Some(pod) =
            unready.max_by_key(|pod| (pod_problem(pod).is_some(), text(pod, "/metadata/creationTimestamp")))
        else {
            return match condition(object, "ReplicaFailure", "True") {
                Some(failure) => Some(reason_and_message(failure)),
                None => self.last_warning(object).await,
            };
        };
        let reason = match pod_problem(pod) {
            Some(pod_problem) => pod_problem,
            None => self
                .last_warning(pod)
                .await
                .unwrap_or_else(|| format!("{} and not ready", text(pod, "/status/phase"))),
        };
        Some(format!("pod {}: {reason}", text(pod, "/metadata/name")))
    }

    /// Whether the workload has pods, and each of them is unschedulable or has a failing container.
    pub async fn has_only_failing_pods(&self, workload: &Value) -> bool {
        let pods = self.pods_of(workload).await;
        !pods.is_empty() && pods.iter().all(|pod| !is_terminating(pod) && pod_problem(pod).is_some())
    }

    async fn pods_of(&self, workload: &Value) -> Vec<Value> {
        if !workload["spec"]["selector"]["matchLabels"].is_object() {
            return Vec::new();
        }
        self.selected_by(workload, &Resource::core("Pod")).await.unwrap_or_default()
    }

    async fn last_warning(&self, object: &Value) -> Option<String> {
        let selector = format!("type=Warning,involvedObject.uid={}", text(object, "/metadata/uid"));
        let events = self.in_same_namespace(object, "Event", ("fieldSelector", &selector)).await;
        events
            .iter()
            .max_by_key(|event| text(event, "/lastTimestamp").max(text(event, "/eventTime")))
            .map(reason_and_message)
    }

    async fn in_same_namespace(&self, object: &Value, kind: &str, filter: (&str, &str)) -> Vec<Value> {
        let namespace = text(object, "/metadata/namespace");
        self.list(&Resource::core(kind), namespace, &[filter], Detail::Whole).await.unwrap_or_default()
    }
}

/// The problem that a pod's status reports, if any.
pub(crate) fn pod_problem(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(reason_and_message(unscheduled));
    }
    let mut containers =
        items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    containers.find_map(|container| {
        let waiting = container.pointer("/state/waiting");
        let waiting = waiting
            .filter(|state| !["ContainerCreating", "PodInitializing"].contains(&text(state, "/reason")));
        let exit = container.pointer("/state/terminated").or(container.pointer("/lastState/terminated"));
        // The termination message is left out, because it is the program's own output and may contain secrets.
        let exit = exit.filter(|exit| exit["exitCode"] != 0);
        let exit =
            exit.map(|exit| format!("exited with code {} ({})", exit["exitCode"], text(exit, "/reason")));
        let facts: Vec<_> = waiting.map(reason_and_message).into_iter().chain(exit).collect();
        (!facts.is_empty()).then(|| format!("container {}: {}", text(container, "/name"), facts.join(", ")))
    })
}

fn reason_and_message(status: &Value) -> String {
    match text(status, "/message").trim_end_matches('.') {
        "" => text(status, "/reason").to_owned(),
        message => format!("{} ({message})", text(status, "/reason")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_crash_loop_is_reported_with_its_exit_code() {
        let starting = json!({"name": "proxy", "state": {"waiting": {"reason": "ContainerCreating"}}});
        let crashing = json!({
            "name": "app",
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        });
        assert_eq!(
            super::pod_problem(&json!({"status": {"containerStatuses": [starting, crashing]}})).unwrap(),
            "container app: CrashLoopBackOff, exited with code 137 (OOMKilled)"
        );
    }
}
