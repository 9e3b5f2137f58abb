//! How pods get a role.

use std::collections::BTreeMap;

use eks_engine::{Graph, PartId, Remote, Result};
use eks_parts::clients::Cluster;
use eks_parts::iam::oidc_provider;
use eks_parts::iam::pod_identity::{Association, AssociationAt, LiveAssociation};
use eks_parts::iam::pod_identity_agent::{AGENT, lacks_agent};
use eks_parts::workload::credentials::PodCredentials;
use eks_policy::{Document, ServiceAccount, trust};

use super::role::PlacedRole;
use crate::lifecycle::{Context, Review};
use crate::schema::{choice, text};

/// The suffix of an association's name in `parts`, if its session tags are disabled.
const UNTAGGED: &str = " (no session tags)";

choice! {
    pub enum WorkloadIdentity {
        Irsa = "irsa",
        PodIdentity = "pod_identity",
    }
}

text! {
    pub struct Audience = |text| match text.is_empty() || text.len() > 255 || text.contains(|it: char| !it.is_ascii_graphic()) {
        true => Err(format!("{text:?} is not an audience, which has 1 to 255 printable ASCII characters and no space")),
        false => Ok(()),
    };
}

impl WorkloadIdentity {
    /// The trust policy that lets `accounts` of `cluster` assume a role.
    pub fn trust(
        self,
        context: &Context,
        cluster: &Cluster,
        accounts: &[ServiceAccount],
    ) -> Result<Document> {
        Ok(match self {
            Self::Irsa => trust::irsa(&[context.aws.oidc_provider_arn(cluster)?], accounts),
            Self::PodIdentity => PodOptions::default().trust(context, cluster, accounts),
        })
    }

    /// Adds, under `name`, the association that Pod Identity needs. IRSA needs an annotation instead.
    pub fn associate(
        self,
        graph: &mut Graph,
        context: &Context,
        name: &str,
        account: (&Cluster, &ServiceAccount),
        role: &PlacedRole,
    ) -> Option<PartId> {
        (self == Self::PodIdentity)
            .then(|| PodOptions::default().associate(graph, context, name, account, role))
    }

    /// What the pods of `account` must be checked for. `is_annotated` says whether the release annotates the account.
    pub fn credentials(
        self,
        context: &Context,
        (cluster, account): (&Cluster, &ServiceAccount),
        is_annotated: bool,
    ) -> Option<PodCredentials> {
        if self == Self::PodIdentity {
            return Some(PodCredentials::PodIdentity { service_account: account.name.clone() });
        }
        let former = association_at(context, cluster, account);
        let had_association = context.prior_parts().into_values().any(|listed| listed == former.reference());
        had_association.then(|| PodCredentials::BackToIrsa {
            former,
            is_imported: context.is_imported(),
            is_annotated,
        })
    }

    /// Warns if pods could get no credentials by Pod Identity.
    pub async fn review_agent(self, context: &Context, cluster: &Cluster, review: &mut Review) -> Result<()> {
        if self == Self::PodIdentity && !cluster.has_auto_mode && lacks_agent(&context.aws, cluster).await? {
            let warning = format!(
                "cluster {:?} has no Pod Identity agent, so its pods get no credentials. Add the \
                 addon {AGENT}, or use \"irsa\".",
                cluster.name
            );
            review.warn("workload_identity", warning);
        }
        Ok(())
    }

    /// Warns if the cluster lacks what this kind of identity needs.
    pub async fn review(self, context: &Context, cluster: &Cluster, review: &mut Review) -> Result<()> {
        if self == Self::Irsa
            && let Some(obstacle) = oidc_provider::obstacle(&context.aws, cluster, trust::AUDIENCE).await?
        {
            review.warn("cluster_name", obstacle);
        }
        Ok(())
    }
}

/// What an association has besides its role. With `None`, it keeps what it has.
#[derive(Default)]
pub struct PodOptions {
    pub target_role_arn: Option<Option<String>>,
    pub disables_tags: Option<bool>,
}

impl PodOptions {
    fn is_untagged(&self, context: &Context, at: &AssociationAt) -> bool {
        self.disables_tags.unwrap_or_else(|| was_untagged(context, at))
    }

    pub fn trust(&self, context: &Context, cluster: &Cluster, accounts: &[ServiceAccount]) -> Document {
        let is_tagged = |account: &&ServiceAccount| {
            !self.is_untagged(context, &association_at(context, cluster, account))
        };
        let tagged: Vec<_> = accounts.iter().filter(is_tagged).cloned().collect();
        match tagged.len() == accounts.len() {
            true => trust::pod_identity(&cluster.arn, accounts),
            false => trust::pod_identity_with_untagged(&cluster.arn, &tagged),
        }
    }

    pub fn associate(
        &self,
        graph: &mut Graph,
        context: &Context,
        name: &str,
        (cluster, account): (&Cluster, &ServiceAccount),
        role: &PlacedRole,
    ) -> PartId {
        let at = association_at(context, cluster, account);
        let is_untagged = self.is_untagged(context, &at);
        // The trust policy of a role that the provider has created checks the session's tags.
        let needs_tags = role.part.is_some() && !is_untagged;
        let association = Association {
            at,
            role_arn: role.arn.clone(),
            tags_sessions: self.disables_tags.map(|disables| !disables).or(needs_tags.then_some(true)),
            target_role_arn: self.target_role_arn.clone(),
            tags: context.tags.clone(),
        };
        let name = format!("{name}{}", if is_untagged { UNTAGGED } else { "" });
        graph.add(name, association).after(role.part).binding().id()
    }
}

pub fn association_at(context: &Context, cluster: &Cluster, account: &ServiceAccount) -> AssociationAt {
    AssociationAt {
        aws: context.aws.clone(),
        cluster: cluster.name.clone(),
        service_account: account.clone(),
    }
}

fn was_untagged(context: &Context, at: &AssociationAt) -> bool {
    context
        .prior_parts()
        .iter()
        .any(|(name, reference)| name.ends_with(UNTAGGED) && *reference == at.reference())
}

/// The `parts` with which an import starts, so that associations whose session tags are disabled stay so.
pub fn untagged_parts<'a>(
    associations: impl IntoIterator<Item = (&'a AssociationAt, &'a LiveAssociation)>,
) -> BTreeMap<String, String> {
    let untagged = associations.into_iter().filter(|(_, live)| !live.tags_sessions);
    untagged.map(|(at, _)| (format!("{}{UNTAGGED}", at.service_account), at.reference())).collect()
}
