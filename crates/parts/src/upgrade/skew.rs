//! Kubelets and kube-proxy, which must not fall too far behind the API server. They can be upgraded only after it, so
//! the same apply cannot fix these findings.

use std::collections::BTreeMap;

use eks_engine::Result;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::finding::{Finding, Subject};
use crate::clients::KubeResult;
use crate::cluster::listing;
use crate::cluster::terms::KubernetesVersion;
use crate::nodes::readiness::list_all;

/// How many minor versions a kubelet or kube-proxy may be behind the API server.
pub const SKEW: u16 = 3;
const GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";

/// The version in a text such as `v1.31.4-eks-2d5f260`.
fn version_in(text: &str) -> Option<KubernetesVersion> {
    Vec::from_iter(text.trim_start_matches('v').split('.').take(2)).join(".").parse().ok()
}

impl Subject<'_> {
    /// `what` runs `version`, and `how` says how to upgrade it.
    pub(super) fn check_skew(&self, what: &str, version: &str, how: &str) -> Option<Finding> {
        let version = version_in(version).filter(|version| version.minor + SKEW < self.target.minor)?;
        let furthest = KubernetesVersion { minor: version.minor + SKEW };
        let problem =
            format!("{what} would be on {version}, more than {SKEW} minor versions behind {}", self.target);
        let shorter = if furthest > self.current {
            format!(", or go only as far as {furthest} now")
        } else {
            String::new()
        };
        Some(Finding::error(problem, format!("First {how}{shorter}.")))
    }
}

/// A group without nodes counts too, because it may grow at any time.
pub(super) async fn managed_groups(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let groups = listing::node_groups(subject.aws, subject.cluster).await?;
    // EKS does not know which version a custom image runs.
    let known = groups.iter().filter(|it| it.ami_type().is_none_or(|kind| kind.as_str() != "CUSTOM"));
    let findings = known.filter_map(|group| {
        let what = format!("node group {:?}", group.nodegroup_name()?);
        subject.check_skew(&what, group.version()?, "raise its kubernetes_version")
    });
    Ok(findings.collect())
}

pub(super) async fn nodes(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let client = subject.aws.kube(subject.cluster).await?.client.clone();
    let mut counts = BTreeMap::<_, usize>::new();
    for node in list_all(&Api::<Node>::all(client), ListParams::default()).await? {
        let (labels, info) =
            (node.labels(), node.status.as_ref().and_then(|status| status.node_info.as_ref()));
        let kind = match (labels.get(GROUP_LABEL), labels.get("karpenter.sh/nodepool")) {
            (Some(group), _) => (format!("the nodes of group {group:?}"), "upgrade that group"),
            (_, Some(pool)) => (format!("the nodes of pool {pool:?}"), "let Karpenter replace them"),
            _ if node.name_any().starts_with("fargate-") => {
                ("the Fargate nodes".to_owned(), "restart their pods")
            }
            _ => ("the self-managed nodes".to_owned(), "upgrade their groups"),
        };
        *counts.entry((kind, info.and_then(|info| version_in(&info.kubelet_version)))).or_default() += 1;
    }
    let findings = counts.into_iter().filter_map(|(((what, how), version), count)| {
        subject.check_skew(&format!("{count} of {what}"), &version?.to_string(), how)
    });
    Ok(findings.collect())
}

/// A cluster has its own copy unless the add-on has taken that over.
pub(super) async fn kube_proxy(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let client = subject.aws.kube(subject.cluster).await?.client.clone();
    let set = Api::<DaemonSet>::namespaced(client, "kube-system").get_opt("kube-proxy").kube().await?;
    let image = set.and_then(|set| set.spec?.template.spec?.containers.into_iter().next()?.image);
    let tag = image.as_deref().and_then(|image| image.split('@').next()?.rsplit(':').next());
    let how = "manage it with an eks_addon that has kubernetes_version";
    Ok(Vec::from_iter(tag.and_then(|tag| subject.check_skew("the pods of kube-proxy", tag, how))))
}
