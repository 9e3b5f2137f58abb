//! Where a pool's nodes are launched, and whether they can be.

use std::collections::BTreeSet;

use eks_engine::{Error, Result};
use eks_parts::clients::{Aws, Cluster, unless_denied};
use eks_parts::karpenter::surroundings;
use eks_parts::network::layout;
use eks_parts::vpc::tier::private_in_place_of;
use futures::try_join;
use serde_json::Value as Json;

use super::arguments::KarpenterNodepool;
use super::requirements;
use crate::lifecycle::{Context, Phase, Review};
use crate::resources::common::planned_karpenter::PlannedKarpenter;

const SUBNET: &str = "subnet-";
const SECURITY_GROUP: &str = "sg-";
const SUBNET_SELECTOR: &str = "subnetSelector";
const GROUP_SELECTOR: &str = "securityGroupSelector";

/// The ids that a node class selects. If a list is empty, the class selects by the discovery tag.
pub struct Placement {
    pub subnet_ids: Vec<String>,
    pub security_group_ids: Vec<String>,
}

impl KarpenterNodepool {
    pub(super) fn listed_placement(&self) -> Placement {
        Placement {
            subnet_ids: self.subnet_ids.iter().map(ToString::to_string).collect(),
            security_group_ids: self.security_group_ids.iter().map(ToString::to_string).collect(),
        }
    }

    /// The listed ids. If the pool lists none and nothing has the discovery tag, the cluster's subnets or security
    /// group.
    pub(super) async fn placement(&self, context: &Context) -> Result<Placement> {
        let (aws, mut placement) = (&context.aws, self.listed_placement());
        let discovers_subnets = self.subnet_ids.is_empty() && self.class_override(SUBNET_SELECTOR).is_none();
        let discovers_groups =
            self.security_group_ids.is_empty() && self.class_override(GROUP_SELECTOR).is_none();
        let tagged =
            if discovers_subnets || discovers_groups { self.discovered(context).await? } else { None };
        let lacks = |prefix| tagged.as_ref().is_some_and(|ids| !ids.iter().any(|id| id.starts_with(prefix)));
        let cluster = aws.cluster(&self.cluster_name).await?;
        if discovers_subnets && lacks(SUBNET) {
            placement.subnet_ids = private_subnets(aws, &cluster).await?;
        }
        if discovers_groups && lacks(SECURITY_GROUP) {
            placement.security_group_ids.extend(cluster.security_group_id.clone());
        }
        Ok(placement)
    }

    /// Only a refresh does this. An apply waits for the CRDs first, because their install also tags the subnets.
    pub(super) async fn look_up_placement_early(&self, context: &Context) {
        if context.phase == Phase::Read {
            drop(self.placement(context).await);
        }
    }

    /// The ids that have the discovery tag, or will get it in this run. `None` if that cannot be known.
    async fn discovered(&self, context: &Context) -> Result<Option<BTreeSet<String>>> {
        let (aws, key, cluster) = (&context.aws, &*self.discovery_tag, &*self.cluster_name);
        let coming = match PlannedKarpenter::of(aws, cluster).await? {
            Some(PlannedKarpenter::Unknown) => return Ok(None),
            Some(PlannedKarpenter::Known { discovery_tag, tagged_ids, .. }) if discovery_tag == key => {
                tagged_ids
            }
            _ => Vec::new(),
        };
        let read = async { unless_denied(surroundings::tagged(aws, key, cluster).await) };
        // An apply may tag subnets between two pools, so during an apply the pools do not share the look-up.
        let reader = if context.phase == Phase::Apply { &*self.name } else { "" };
        let tagged = aws.once(&format!("tagged {key}={cluster} for {reader}"), read).await?;
        Ok(tagged.map(|tagged| tagged.into_iter().chain(coming).collect()))
    }

    /// Karpenter launches into whatever its selectors find, and a node in another VPC never joins.
    pub(super) async fn review_network(
        &self,
        context: &Context,
        cluster: &Cluster,
        review: &mut Review,
    ) -> Result<()> {
        let aws = &context.aws;
        let (placement, tagged) = try_join!(self.placement(context), self.discovered(context))?;
        let selected = |field: &str, ids: &[String], prefix, attribute| match self.class_override(field) {
            Some(terms) => (ids_in(terms), "class_overrides"),
            None if ids.is_empty() => {
                let found = tagged.iter().flatten().filter(|id| id.starts_with(prefix));
                (found.cloned().collect(), "discovery_tag")
            }
            None => (ids.to_vec(), attribute),
        };
        let (subnet_ids, of_subnets) = selected(SUBNET_SELECTOR, &placement.subnet_ids, SUBNET, "subnet_ids");
        let (group_ids, of_groups) =
            selected(GROUP_SELECTOR, &placement.security_group_ids, SECURITY_GROUP, "security_group_ids");
        if of_subnets == "subnet_ids" && self.subnet_ids.is_empty() && !self.auto_mode {
            let warning = format!(
                "no subnet has the tag {} = {}, so pool {:?} launches in the cluster's own subnets: {}. To choose \
                 others, set subnet_ids here or discovery.subnet_ids in eks_karpenter_install.",
                &*self.discovery_tag,
                cluster.name,
                &*self.name,
                subnet_ids.join(", ")
            );
            review.warn("subnet_ids", warning);
        }

        let subnets = layout::subnets_in(aws, &cluster.vpc_id, &subnet_ids).await;
        let subnets = unless_denied(subnets).map_err(|error| error.at(of_subnets))?.unwrap_or_default();
        let groups = layout::check_security_groups(aws, &cluster.vpc_id, &group_ids).await;
        unless_denied(groups).map_err(|error| error.at(of_groups))?;

        let zones = BTreeSet::from_iter(subnets.iter().map(|subnet| subnet.zone.as_str()));
        let zones = Vec::from_iter(zones);
        let knows_all = of_subnets != "class_overrides" && self.pool_overrides.is_none() && !zones.is_empty();
        if knows_all && requirements::allowed(&self.requirements, requirements::ZONE, &zones).is_empty() {
            let error = Error::new(format!(
                "the pool's subnets are in {}, and none of those zones is allowed",
                zones.join(", ")
            ));
            return Err(error
                .advise("Allow one of them, or add a subnet in the zone that you want.")
                .at("requirements"));
        }
        Ok(())
    }

    /// The value of `field`, or of `{field}Terms`, in `class_overrides`.
    pub(super) fn class_override(&self, field: &str) -> Option<&Json> {
        let overrides = &self.class_overrides.as_ref()?.0;
        let spec = overrides.get("spec").and_then(Json::as_object).unwrap_or(overrides);
        spec.get(field).or_else(|| spec.get(&format!("{field}Terms")))
    }
}

fn ids_in(terms: &Json) -> Vec<String> {
    terms.as_array().into_iter().flatten().filter_map(|term| Some(term["id"].as_str()?.to_owned())).collect()
}

/// The cluster's private subnets, or all its subnets if none is private. The private subnets of an `eks_vpc` stand in
/// for those that it has for the control plane.
async fn private_subnets(aws: &Aws, cluster: &Cluster) -> Result<Vec<String>> {
    if let Some(Some(mut ids)) =
        unless_denied(private_in_place_of(aws, &cluster.vpc_id, &cluster.subnet_ids).await)?
    {
        ids.sort();
        return Ok(ids);
    }
    let routing = unless_denied(layout::routing(aws, &cluster.vpc_id).await)?;
    let is_private = |id: &&String| routing.as_ref().is_some_and(|routing| !routing.is_public(id));
    let mut ids = Vec::from_iter(cluster.subnet_ids.iter().filter(is_private).cloned());
    if ids.is_empty() {
        ids.clone_from(&cluster.subnet_ids);
    }
    ids.sort();
    Ok(ids)
}
