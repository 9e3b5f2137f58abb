//! Which version of the add-on an apply installs.

use eks_engine::Result;
use eks_parts::addon::catalog::{self, Offer};
use eks_parts::addon::own::WantedVersion;

use super::arguments::{Addon, Outputs};
use crate::lifecycle::{Context, Phase};

impl Addon {
    /// What EKS offers for the Kubernetes version that the cluster has after this apply.
    pub async fn offer(&self, context: &Context) -> Result<Offer> {
        let planned = context.aws.cluster_change(&self.cluster_name).upgrade.map(|upgrade| upgrade.target);
        let version = match self.kubernetes_version.or(planned.filter(|_| context.phase != Phase::Read)) {
            Some(version) => version.to_string(),
            None => context.aws.cluster(&self.cluster_name).await?.version.clone(),
        };
        catalog::offer(&context.aws, &self.name, &version).await
    }

    /// The default is looked up only when `kubernetes_version` changes, so that a new default upgrades nothing.
    fn takes_default(&self, context: &Context) -> bool {
        let former = context.prior_arguments::<Self>().and_then(|prior| prior.kubernetes_version);
        self.kubernetes_version.is_some() && self.kubernetes_version != former && !context.is_imported()
    }

    pub async fn wanted_version(&self, context: &Context) -> Result<WantedVersion> {
        Ok(match &self.version {
            Some(version) => WantedVersion::Exactly(version.to_string()),
            None if self.most_recent => WantedVersion::AtLeast(self.offer(context).await?.newest),
            None if self.takes_default(context) => WantedVersion::AtLeast(self.offer(context).await?.default),
            None => WantedVersion::Any,
        })
    }

    /// The version that an apply will leave installed. `None` if that depends on what EKS offers, which may change
    /// before the apply.
    pub fn settled_version(&self, context: &Context) -> Option<String> {
        let moves = self.most_recent || self.takes_default(context);
        let kept = context.prior::<Outputs>().resolved_version.filter(|_| !moves);
        self.version.as_ref().map(ToString::to_string).or(kept)
    }
}
