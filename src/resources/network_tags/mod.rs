//! `eks_network_tags`: the tags by which Kubernetes and Karpenter find a network that someone else owns.

mod arguments;
mod import;
mod review;
mod taggings;

use std::time::Duration;

pub use arguments::NetworkTags;
use async_trait::async_trait;
use eks_engine::{Entry, Graph, Owner, Remote, Result, Run};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::digest;
use eks_parts::network::layout;
use eks_parts::network::placeholder::{self, Placeholder};
use eks_plugin::ValueExt;
use futures::future::try_join_all;
use taggings::Tagging;

use crate::arguments::subnets::CLUSTER_TAG_PREFIX;
use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, ResourceType, Review,
};
use crate::resources::common::missing::warn_if_missing;
use crate::resources::common::shared_tags;

const PLACEHOLDER: &str = "placeholder";

#[async_trait]
impl ResourceType for NetworkTags {
    const NAME: &str = "eks_network_tags";
    const DESCRIPTION: &str =
        "The tags that a cluster needs on a VPC, subnets and security groups that someone else owns.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);

    type Outputs = ();
    type Design = ();

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let mut graph = Graph::default();
        if context.phase == Phase::Apply && context.is_new() {
            let wanted =
                self.taggings().into_iter().flat_map(|it| [it.key, it.value].into_iter().chain(it.ids));
            let placeholder =
                Placeholder::new(&context.aws, &self.vpc_id, self.keys(), &digest(wanted)).await;
            graph.add(PLACEHOLDER, placeholder).placeholder();
        }
        for Tagging { part, ids, key, value } in self.taggings() {
            shared_tags::place(&mut graph, context, part, ids, &key, &value);
        }
        Ok(Blueprint::new(format!("{}/{}", self.cluster_name, self.vpc_id), graph, (), || ()))
    }

    async fn review(&self, context: &Context, _: &(), review: &mut Review) -> Result<()> {
        if !context.changing {
            return Ok(());
        }
        let (aws, vpc_id) = (&context.aws, &*self.vpc_id);
        layout::check_vpc_exists(aws, vpc_id)
            .await
            .map_err(|error| warn_if_missing(context, error.at("vpc_id")))?;
        let groups = layout::check_security_groups(aws, vpc_id, &self.security_group_ids).await;
        groups.map_err(|error| warn_if_missing(context, error.at("security_group_ids")))?;
        let routing = layout::routing(aws, vpc_id).await?;
        for (path, ids, is_public) in [
            ("public_subnet_ids", &self.public_subnet_ids, true),
            ("private_subnet_ids", &self.private_subnet_ids, false),
        ] {
            layout::subnets_in(aws, vpc_id, ids)
                .await
                .map_err(|error| warn_if_missing(context, error.at(path)))?;
            for contradiction in ids.iter().filter_map(|id| routing.contradiction(id, is_public)) {
                review.warn(
                    path,
                    format!("{contradiction}. Load balancers of the wrong kind will be placed in it."),
                );
            }
        }
        let taggings = self.taggings();
        let checks =
            taggings.iter().map(|tag| shared_tags::check(context, tag.ids.clone(), &tag.key, &tag.value));
        try_join_all(checks).await?;
        if context.phase == Phase::Plan && context.is_new() {
            self.review_equals(context, review).await?;
        }
        Ok(())
    }

    /// The tags that a killed update has added, and a placeholder that outlasted the create.
    async fn unlisted_parts(
        &self,
        context: &Context,
        owner: &Owner,
        _: &Run,
    ) -> Result<Vec<(String, Entry)>> {
        let traces = placeholder::traces_of(&context.aws, owner.stable_id(), &self.keys()).await?;
        let taggings = self.taggings();
        let shared_tags = traces.shared_tags.iter().filter_map(|at| {
            let part = taggings.iter().find(|tagging| tagging.key == at.key)?.part;
            Some((format!("{part}.{}", at.resource_id), at.reference()))
        });
        let parts = shared_tags.chain(traces.placeholder.map(|at| (PLACEHOLDER.to_owned(), at.reference())));
        Ok(parts.map(|(name, reference)| (name, Entry { reference, stage: 0 })).collect())
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>> {
        // An `eks_vpc` has its subnets' tags.
        let is_in_vpc = earlier.iter().any(|found| found.state.at("id").as_str() == Some(&cluster.vpc_id));
        let tagged = layout::vpcs_tagged(aws, &format!("{CLUSTER_TAG_PREFIX}{}", cluster.name)).await?;
        let tagged = tagged.into_iter().filter(|id| *id == cluster.vpc_id && !is_in_vpc);
        Ok(Candidate::named("tags of", &cluster.name, tagged))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
