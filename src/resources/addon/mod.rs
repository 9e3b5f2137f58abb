//! `eks_addon`: software that EKS installs in a cluster and keeps there.

mod arguments;
mod import;
mod review;
mod role;
mod version;

use std::time::Duration;

pub use arguments::Addon;
use arguments::Outputs;
use async_trait::async_trait;
use eks_engine::{Graph, Result, setting};
use eks_parts::DestroyOptions;
use eks_parts::addon::catalog;
use eks_parts::addon::own::{OwnAddon, OwnAddonAt};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::listing;
use eks_parts::cluster::terms::strings;
use eks_plugin::{Value, ValueExt};
use role::{AddonRole, ROLE};

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, Predecessor, ResourceType, Review,
};
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::predecessors;

#[async_trait]
impl ResourceType for Addon {
    const NAME: &str = "eks_addon";
    const DESCRIPTION: &str = "An EKS add-on, such as the VPC CNI, CoreDNS or kube-proxy.";
    const TIMEOUT: Duration = Duration::from_secs(30 * 60);
    const PREDECESSORS: &[Predecessor] = &[predecessors::ADDON];

    type Outputs = Outputs;
    type Design = Option<AddonRole>;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (cluster, mut graph) = (context.aws.cluster(&self.cluster_name).await?, Graph::default());
        let version = self.wanted_version(context).await?;
        let role = self.place_role(&mut graph, context, &cluster).await?;
        let applied = context.applied_arguments::<Self>().and_then(|applied| applied.identity());
        // A failed apply may have bound a role without recording its arguments.
        let loses_role = role.is_none() && !context.is_imported() && context.prior_parts().contains_key(ROLE);
        // It may also have switched to Pod Identity, so a role that uses IRSA rules out any association.
        let decides = loses_role || role.is_some() || applied == Some(WorkloadIdentity::PodIdentity);
        let former = decides.then(Default::default);
        let associations =
            setting(role.as_ref().and_then(AddonRole::associations), former, Default::default());
        let addon = OwnAddon {
            at: OwnAddonAt {
                addon: self.at(context),
                preserve: self.preserves(),
                unbinds: false,
                reads_associations: associations.is_some(),
            },
            version,
            follows_cluster: (context.changing && !context.is_imported())
                .then(|| self.most_recent || self.kubernetes_version.is_some()),
            values: self.values(),
            role_arn: role
                .as_ref()
                .map_or(self.service_account_role_arn.as_ref().map(ToString::to_string), AddonRole::for_irsa),
            mirrors_role: role.is_none(),
            associations,
            conflicts: self.resolve_conflicts.to_ascii_uppercase(),
            wait: self.wait,
            tags: context.tags.mirrored(),
        };
        let seen = graph
            .add("addon", addon)
            .after(role.as_ref().and_then(|role| role.placed.part))
            .mirrors("")
            .seen();
        let settled = self.settled_version(context).filter(|_| context.phase != Phase::Read);
        let recommendation = role.as_ref().map(|role| role.recommendation.clone());
        let role_arn = role.as_ref().map(|role| role.placed.arn.to_string());
        // What EKS recommends depends on the version, which a plan may not know.
        let is_known =
            role.is_none() || settled.is_some() || !context.changing || context.phase == Phase::Apply;
        Ok(Blueprint::new(format!("{}/{}", self.cluster_name, self.name), graph, role, move || Outputs {
            role_arn: role_arn.clone(),
            service_accounts: is_known
                .then(|| recommendation.as_ref().map(|it| strings(&it.accounts)))
                .into(),
            recommended_policy_arns: is_known
                .then(|| recommendation.as_ref().map(|it| it.policy_arns.clone()))
                .into(),
            resolved_version: settled.clone().or_else(|| Some(seen.get()?.setup.version.clone())).into(),
        }))
    }

    async fn review(&self, context: &Context, role: &Option<AddonRole>, review: &mut Review) -> Result<()> {
        self.review_upgrade(context, review).await?;
        if !context.changing {
            return Ok(());
        }
        if let Some(role) = role {
            role.review(context, &*context.aws.cluster(&self.cluster_name).await?, review).await?;
        }
        let version = self.review_version(context).await?;
        self.warn_of_restart(context, &version, review);
        self.review_configuration(context, &version).await
    }

    async fn review_without_cluster(aws: &Aws, config: &Value) -> Result<()> {
        match config.at("name").as_str() {
            Some(name) => catalog::require_known(aws, name).await,
            None => Ok(()),
        }
    }

    fn follows_upgrade(arguments: &Value) -> bool {
        *arguments.at("most_recent") == Value::Bool(true)
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        DestroyOptions {
            preserve: self.preserves(),
            unbinds: context.prior_parts().contains_key(ROLE),
            ..DestroyOptions::default()
        }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(Candidate::named("add-on", &cluster.name, listing::addon_names(aws, &cluster.name).await?))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
