//! Checks that a cluster has somewhere to run its add-ons, and that nothing keeps Windows pods from working.

use eks_engine::Result;
use futures::try_join;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::ListParams;

use crate::clients::{Aws, KubeResult};
use crate::cluster::listing;

/// What `eksctl utils install-vpc-controllers` installed, before EKS ran the controller itself.
const OLD_DEPLOYMENTS: [&str; 2] = ["vpc-resource-controller", "vpc-admission-webhook"];
const OLD_WEBHOOK: &str = "vpc-admission-webhook-cfg";

/// Warnings for a user who adds Windows nodes.
pub async fn obstacles(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let (leftovers, has_linux) = try_join!(old_controller(aws, cluster), has_linux_node(aws, cluster))?;
    let mut warnings = Vec::new();
    if !leftovers.is_empty() {
        warnings.push(format!(
            "the old in-cluster VPC controller is still installed; while it runs, EKS's own controller gives \
             Windows pods no address. Delete {}.",
            leftovers.join(", ")
        ));
    }
    if !has_linux && !fargate_runs_kube_system(aws, cluster).await? {
        warnings.push(
            "the cluster has nowhere to run CoreDNS; Windows pods will resolve no names. If this apply adds a \
             Linux node group or a Fargate profile for kube-system, ignore this warning. Otherwise add one."
                .to_owned(),
        );
    }
    Ok(warnings)
}

async fn old_controller(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let client = &aws.kube(cluster).await?.client;
    let mut found = Vec::new();
    for name in OLD_DEPLOYMENTS {
        let deployment =
            Api::<Deployment>::namespaced(client.clone(), "kube-system").get_metadata_opt(name).await;
        found.extend(deployment.kube()?.map(|_| format!("the Deployment kube-system/{name}")));
    }
    let webhook =
        Api::<MutatingWebhookConfiguration>::all(client.clone()).get_metadata_opt(OLD_WEBHOOK).await;
    found.extend(webhook.kube()?.map(|_| format!("the MutatingWebhookConfiguration {OLD_WEBHOOK}")));
    Ok(found)
}

/// Fargate's nodes count.
pub(super) async fn has_linux_node(aws: &Aws, cluster: &str) -> Result<bool> {
    let nodes = Api::<Node>::all(aws.kube(cluster).await?.client.clone());
    let mut query = ListParams::default().labels("kubernetes.io/os=linux").limit(1);
    loop {
        let page = nodes.list_metadata(&query).kube().await?;
        query.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if !page.items.is_empty() || query.continue_token.is_none() {
            return Ok(!page.items.is_empty());
        }
    }
}

async fn fargate_runs_kube_system(aws: &Aws, cluster: &str) -> Result<bool> {
    let profiles = listing::fargate_profiles(aws, cluster).await?;
    let mut patterns =
        profiles.iter().flat_map(|profile| profile.selectors()).filter_map(|it| it.namespace());
    Ok(patterns.any(|pattern| match pattern.split_once(['*', '?']) {
        Some((start, _)) => "kube-system".starts_with(start),
        None => pattern == "kube-system",
    }))
}
