//! `eks_fargate_profile`: which pods run on Fargate, and the role that starts them.

mod arguments;
mod blueprint;
mod import;

use std::collections::BTreeSet;
use std::time::Duration;

pub use arguments::FargateProfile;
use arguments::Outputs;
use async_trait::async_trait;
use eks_engine::{Entry, Error, ErrorKind, Graph, Outcome, Owner, Remote, Result, Run};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::fargate::{self, Placement, Profile, ProfileAt};
use eks_parts::cluster::listing;
use eks_parts::cluster::terms::strings;
use eks_parts::network::layout;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, ResourceType, Review,
};
use crate::resources::common::missing::warn_if_missing;
use crate::resources::common::naming::Naming;

#[async_trait]
impl ResourceType for FargateProfile {
    const NAME: &str = "eks_fargate_profile";
    const DESCRIPTION: &str = "A Fargate profile with its pod execution role.";
    const TIMEOUT: Duration = Duration::from_secs(45 * 60);

    type Outputs = Outputs;
    type Design = ();

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let mut graph = Graph::default();
        let role = self.place_role(&mut graph, context)?;
        let subnet_ids = match self.subnets(&context.aws).await {
            // The review reports the error, and the outputs of a new profile do not depend on its subnets.
            Err(error)
                if error.kind == ErrorKind::NotYet && context.phase == Phase::Plan && context.is_new() =>
            {
                BTreeSet::new()
            }
            found => found?,
        };
        let placement = Placement { selectors: self.selectors(), subnet_ids, role_arn: role.arn.to_string() };
        let name = self.profile_name(context, &placement);
        let profile = Profile {
            at: ProfileAt {
                aws: context.aws.clone(),
                cluster: self.cluster_name.to_string(),
                name: name.clone(),
            },
            resource_name: self.name.to_string(),
            placement,
            tags: context.tags.mirrored(),
        };
        let seen = graph.add("profile", profile).after(role.part).mirrors("").seen();

        Ok(Blueprint::new(format!("{}/{}", self.cluster_name, self.name), graph, (), move || Outputs {
            subnet_ids: seen.get().map(|live| strings(&live.placement.subnet_ids)).into(),
            profile_name: name.clone(),
            arn: seen.get().map(|live| live.arn.clone()).into(),
            role_arn: role.arn.to_string(),
            role_name: role.arn.name().to_owned(),
        }))
    }

    async fn review(&self, context: &Context, _: &(), review: &mut Review) -> Result<()> {
        if !context.changing {
            return Ok(());
        }
        let (aws, cluster) = (&context.aws, context.aws.cluster(&self.cluster_name).await?);
        self.subnets(aws).await?;
        if let Some(ids) = &self.subnet_ids {
            layout::subnets_in(aws, &cluster.vpc_id, ids)
                .await
                .map_err(|error| warn_if_missing(context, error.at("subnet_ids")))?;
            let routing = layout::routing(aws, &cluster.vpc_id).await?;
            if let Some(public) = ids.iter().find(|id| routing.is_public(id)) {
                let error = Error::new(format!("{public} is public: it has a route to an internet gateway"));
                return Err(error.advise("Fargate runs pods in private subnets only.").at("subnet_ids"));
            }
        }
        if !cluster.has_public_endpoint && !aws.has_cluster_proxy() {
            let warning = "pods that are already Pending are only rescheduled if this machine reaches the cluster's private \
                           endpoint. If it does not, set kubernetes.proxy_url, or restart them yourself.";
            review.warn("cluster_name", warning);
        }
        if let Some(prior) = context.prior_arguments::<Self>()
            && prior.selectors() != self.selectors()
        {
            let warning = "a new profile will be swapped in, which restarts the pods that run on the old one. Those that \
                           the new selectors leave out will need a node.";
            review.warn("selectors", warning);
        }
        Ok(())
    }

    /// Finds a replacement profile that a killed update has created. The old profile may already be deleted.
    async fn unlisted_parts(
        &self,
        context: &Context,
        owner: &Owner,
        run: &Run,
    ) -> Result<Vec<(String, Entry)>> {
        let (prefix, listed, mut found) = (self.swapped_name_prefix(), context.prior_parts(), Vec::new());
        let profiles =
            fargate::profiles(&context.aws, &self.cluster_name).await.unless("ResourceNotFoundException")?;
        for at in profiles.into_iter().flatten() {
            let reference = at.reference();
            if at.name.strip_prefix(&prefix).is_some_and(|suffix| suffix.len() == Naming::SUFFIX)
                && !listed.values().any(|known| *known == reference)
                && at.belongs_to(owner, run).await?
            {
                // The role has stage 0, so the profile is deleted before it.
                found.push((format!("profile.{}", at.name), Entry { reference, stage: 1 }));
            }
        }
        Ok(found)
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(Candidate::named(
            "Fargate profile",
            &cluster.name,
            listing::fargate_profile_names(aws, &cluster.name).await?,
        ))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
