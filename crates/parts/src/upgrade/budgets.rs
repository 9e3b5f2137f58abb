//! The disruption budgets that would block the drain of a node however healthy their pods are.

use eks_engine::{Claim, Result};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::finding::{Finding, Subject};
use crate::clients::HelmResult;
use crate::nodes::readiness::list_all;

pub(super) async fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let (kube, mut findings) = (subject.aws.kube(subject.cluster).await?, Vec::new());
    let budgets =
        list_all(&Api::<PodDisruptionBudget>::all(kube.client.clone()), ListParams::default()).await?;
    for budget in budgets.iter().filter(|budget| allows_nothing(budget)) {
        let annotations = budget.annotations();
        let [namespace, name] =
            ["namespace", "name"].map(|it| annotations.get(&format!("meta.helm.sh/release-{it}")));
        let record = match namespace.zip(name) {
            Some((namespace, name)) => kube.releases.current(namespace, name).helm().await?,
            None => None,
        };
        let title = format!("{}/{}", budget.namespace().unwrap_or_default(), budget.name_any());
        let problem = format!(
            "the disruption budget {title} never allows an eviction, so its pods' nodes cannot be drained"
        );
        let claim = Claim::from_tags(record.as_ref().map_or(annotations, |record| &record.labels));
        findings.push(Finding::error(problem, "Add a replica, or loosen the budget.").fixable_by(claim));
    }
    Ok(findings)
}

fn allows_nothing(budget: &PodDisruptionBudget) -> bool {
    let pods = budget.status.as_ref().map_or(0, |status| status.expected_pods);
    // Kubernetes rounds a percentage up.
    let count = |amount: &IntOrString| match amount {
        IntOrString::Int(count) => Some(i64::from(*count)),
        IntOrString::String(text) => {
            Some((i64::from(text.strip_suffix('%')?.parse::<i32>().ok()?) * i64::from(pods) + 99) / 100)
        }
    };
    let Some(spec) = budget.spec.as_ref().filter(|_| pods > 0) else { return false };
    spec.max_unavailable.as_ref().and_then(count) == Some(0)
        || spec.min_available.as_ref().and_then(count) >= Some(pods.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_budget_without_room_for_one_pod_allows_nothing() {
        for (spec, pods, is_stuck) in [
            (json!({"maxUnavailable": 0}), 3, true),
            (json!({"maxUnavailable": "0%"}), 3, true),
            (json!({"maxUnavailable": "1%"}), 3, false),
            (json!({"minAvailable": 1}), 1, true),
            (json!({"minAvailable": 1}), 0, false),
            (json!({"minAvailable": "51%"}), 2, true),
            (json!({"minAvailable": "50%"}), 2, false),
        ] {
            let status = json!({"expectedPods": pods, "currentHealthy": 0, "desiredHealthy": 0, "disruptionsAllowed": 0});
            let budget = serde_json::from_value(json!({"spec": spec, "status": status})).unwrap();
            assert_eq!(allows_nothing(&budget), is_stuck, "{spec} of {pods}");
        }
    }
}
