//! `eks_karpenter_nodepool`: a pool and its node class, in whichever API the cluster's Karpenter stores.

mod ami_family;
mod arguments;
mod auto_mode;
mod blueprint;
mod consequences;
mod deferred;
mod import;
mod network;
mod requirements;
mod reserved_tags;
mod role;
mod specs;
mod target;

use std::collections::BTreeSet;
use std::time::Duration;

use ami_family::AmiFamily;
pub use arguments::KarpenterNodepool;
use arguments::{Delay, Outputs, Policy};
use async_trait::async_trait;
use blueprint::ResolvedPool;
use eks_engine::{Error, ErrorKind, Graph, Result};
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::karpenter::api::PROVISIONERS;
use eks_parts::karpenter::api::{AUTO_MODE, FAMILIES, objects_of};
use eks_parts::nodes::image::check_bottlerocket_cluster;
use futures::join;
use specs::Dialect;
use target::Target;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, PLANNED, Phase, ResourceType, Review,
};
use crate::resources::common::planned_karpenter::PlannedKarpenter;

impl KarpenterNodepool {
    /// Refuses a pool that could launch no node. None of this needs the CRDs.
    async fn review_launch(&self, context: &Context, is_installed: bool, review: &mut Review) -> Result<()> {
        // An existing pool already has an image that accepts the cluster's name.
        if self.ami_family == Some(AmiFamily::Bottlerocket) && context.is_new() {
            check_bottlerocket_cluster(&self.cluster_name).map_err(|error| error.at("ami_family"))?;
        }
        let cluster = context.aws.cluster(&self.cluster_name).await?;
        let (network, role) =
            join!(self.review_network(context, &cluster, review), self.review_role(context, is_installed));
        network.and(role)
    }
}

#[async_trait]
impl ResourceType for KarpenterNodepool {
    const NAME: &str = "eks_karpenter_nodepool";
    const DESCRIPTION: &str = "A Karpenter pool and its node class, written in the API that the cluster serves. `tags` go on its instances.";
    const TIMEOUT: Duration = Duration::from_secs(30 * 60);

    type Outputs = Outputs;
    type Design = ResolvedPool;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (target, ()) = join!(
            Target::of(&context.aws, &self.cluster_name, self.auto_mode),
            self.look_up_placement_early(context)
        );
        // No review runs while the CRDs are missing, so a mistake would otherwise show only after Karpenter's install.
        if context.phase == Phase::Plan && target.as_ref().is_err_and(|error| error.kind == ErrorKind::NotYet)
        {
            self.review_launch(context, false, &mut Review::default()).await?;
            if !self.auto_mode && PlannedKarpenter::of(&context.aws, &self.cluster_name).await?.is_some() {
                return Err(Error::not_yet("Karpenter has yet to be installed").with_code(PLANNED));
            }
        }
        let (pool, class, design) = self.design(context, target?).await?;
        let (target, family, deferrable) = (&design.target, design.family, design.deferrable.clone());

        let (mut graph, (pool_part, class_part)) = (Graph::default(), target.part_names());
        let class = graph.add(class_part, class).id();
        let access = self.place_node_access(&mut graph, context).await?;
        let pool = graph.add(pool_part, pool).after([class]).after(access).seen();
        let family = (!self.auto_mode).then(|| family.to_string());

        let api_version = target.pool.resource.api_version.clone();
        Ok(Blueprint::new(format!("{}/{}", self.cluster_name, self.name), graph, design, move || Outputs {
            ami_family: pool.get().map(|_| family.clone()).into(),
            api_version: pool.get().map(|_| api_version.clone()).into(),
            instance_tags: pool.get().map(|_| deferrable.tags.clone()).into(),
            resolved_hop_limit: pool.get().map(|_| deferrable.hop_limit).into(),
        }))
    }

    async fn review(&self, context: &Context, design: &ResolvedPool, review: &mut Review) -> Result<()> {
        if !context.changing {
            return Ok(());
        }
        let target = &design.target;
        if target.family != PROVISIONERS && context.prior_parts().contains_key("provisioner") {
            let warning = format!(
                "Provisioner {:?} becomes a NodePool. Karpenter then drains all of its nodes at once, and \
                 launches new ones for their pods.",
                &*self.name
            );
            review.warn("", warning);
        }
        let waits = matches!(self.consolidation.after, Some(Delay::For { seconds: 1.., .. }));
        if target.dialect != Dialect::V1 && waits && self.consolidation.policy != Policy::WhenEmpty {
            let warning =
                "before Karpenter 1.0 only WhenEmpty can wait. The delay takes effect after the upgrade.";
            review.warn("consolidation.after", warning);
        }
        if context.phase == Phase::Plan && !context.is_new() {
            consequences::warn_of_drift(&design.objects[0], &design.objects[1], review).await?;
        }
        self.review_deferred(context, target, &design.deferrable, review);
        if design.family.is_windows() {
            self.review_windows(context, review).await?;
        }
        self.review_launch(context, true, review).await?;
        design.refusal.clone().map_or(Ok(()), Err)
    }

    fn replacement_warning(&self) -> Option<String> {
        Some(format!("Replacing pool {:?} drains and terminates all of its nodes.", &*self.name))
    }

    fn destroy_options(&self, _: &Context) -> DestroyOptions {
        DestroyOptions { force: self.force_destroy, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        let pools = objects_of(aws, &cluster.name, &FAMILIES.map(|family| family.pool)).await?;
        let auto_mode = AUTO_MODE.objects(AUTO_MODE.pool, aws, &cluster.name, "").await?;
        let names = pools
            .iter()
            .chain(&auto_mode)
            .filter(|pool| !pool.is_maintained_by_another())
            .map(|pool| pool.name().to_owned());
        Ok(Candidate::named("pool", &cluster.name, BTreeSet::from_iter(names)))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
