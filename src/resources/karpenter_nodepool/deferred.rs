//! Defers the changes that would make Karpenter replace every node although nobody changed the pool: new `default_tags`
//! of the provider, and the default hop limit. They wait for a change that replaces the nodes anyway.

use std::collections::BTreeMap;

use eks_engine::Result;
use eks_parts::karpenter::schema;
use eks_parts::nodes::launch_template::DEFAULT_HOP_LIMIT;
use serde_json::Value as Json;

use super::arguments::{KarpenterNodepool, Outputs};
use super::specs::{Deferrable, Dialect};
use super::target::Target;
use crate::lifecycle::{Context, Phase, Review};

/// The fields that Karpenter hashes to find outdated nodes. Selectors and requirements are not among them: a change
/// there replaces only the nodes that no longer match, which may be none.
const HASHED_IN_CLASS: [&str; 13] = [
    "/amiFamily",
    "/associatePublicIPAddress",
    "/blockDeviceMappings",
    "/context",
    "/detailedMonitoring",
    "/ephemeralStorage",
    "/instanceProfile",
    "/instanceStorePolicy",
    "/kubelet",
    "/metadataOptions",
    "/role",
    "/tags",
    "/userData",
];
/// The last five are a Provisioner's.
const HASHED_IN_POOL: [&str; 11] = [
    "/template/metadata",
    "/template/spec/expireAfter",
    "/template/spec/kubelet",
    "/template/spec/startupTaints",
    "/template/spec/taints",
    "/template/spec/terminationGracePeriod",
    "/annotations",
    "/kubeletConfiguration",
    "/labels",
    "/startupTaints",
    "/taints",
];

type Tags = BTreeMap<String, String>;

impl Deferrable {
    /// A state without `instance_tags` comes from an import or from release 0.1.0. Its node class has `tags_all`.
    fn recorded(context: &Context, target: &Target) -> Self {
        let prior = context.prior::<Outputs>();
        let tags = prior.instance_tags.unwrap_or_else(|| context.prior_tags_all());
        Self { tags: target.without_reserved(tags), hop_limit: prior.resolved_hop_limit }
    }
}

impl KarpenterNodepool {
    pub(super) async fn deferrable(&self, context: &Context, target: &Target) -> Result<Deferrable> {
        let given = self.metadata.hop_limit.map(|limit| i64::from(limit.0));
        // From 1.0 on it is Karpenter's default too.
        let default = (target.dialect != Dialect::V1).then_some(i64::from(DEFAULT_HOP_LIMIT));
        let wanted = Deferrable {
            tags: target.without_reserved(context.tags.clone().into_map()),
            hop_limit: given.or(default),
        };
        let recorded = Deferrable::recorded(context, target);
        if context.phase == Phase::Read {
            return Ok(recorded);
        }
        let has_class = context.prior_parts().contains_key(target.part_names().1);
        let Some(prior) = context.prior_arguments::<Self>().filter(|_| has_class) else { return Ok(wanted) };

        let hop_limit = wanted.hop_limit.filter(|_| given.is_some() || recorded.hop_limit.is_some());
        let deferred = Deferrable { tags: recorded.tags.clone(), hop_limit };
        if !context.changing || deferred == wanted {
            return Ok(deferred);
        }
        let replaces_nodes = changes_own_tags(context, target, &recorded.tags)
            || self.changes_image_or_groups(&prior)
            || match (
                prior.hashed(context, target, recorded).await,
                self.hashed(context, target, deferred.clone()).await?,
            ) {
                (Ok(old), new) => !schema::differences(&old, &new, "spec").is_empty(),
                // The old arguments may not fit this version of Karpenter.
                (Err(_), _) => false,
            };
        Ok(if replaces_nodes { wanted } else { deferred })
    }

    /// Warns of deferred tags, and of the lower hop limit when it takes effect.
    pub(super) fn review_deferred(
        &self,
        context: &Context,
        target: &Target,
        next: &Deferrable,
        review: &mut Review,
    ) {
        let (name, recorded) = (&*self.name, Deferrable::recorded(context, target));
        if next.tags != target.without_reserved(context.tags.clone().into_map()) {
            let warning = format!(
                "the instances of pool {name:?} keep their earlier default_tags for now. Karpenter would replace every node \
                 for a new tag, so they get the new ones with the next change that replaces the nodes, such as one of the \
                 pool's own tags."
            );
            review.warn("tags", warning);
        }
        let is_lowered =
            recorded.hop_limit.is_none() && next.hop_limit.is_some() && self.metadata.hop_limit.is_none();
        if is_lowered && !context.is_new() && self.class_override("metadataOptions").is_none() {
            let warning = format!(
                "the new nodes of pool {name:?} get a metadata hop limit of {DEFAULT_HOP_LIMIT}. Pods that are not on the \
                 host's network can then neither reach the instance metadata service nor use the node's role. Give such \
                 pods a role of their own, or set metadata = {{ hop_limit = 2 }} to keep their access."
            );
            review.warn("metadata", warning);
        }
    }

    /// Karpenter compares the image and the security groups with each instance. If the old or the new value is looked
    /// up, the two may be the same, so that does not count as a change.
    fn changes_image_or_groups(&self, prior: &Self) -> bool {
        let is_pinned = |pool: &Self| &*pool.ami_version != "latest";
        let lists_groups = |pool: &Self| !pool.security_group_ids.is_empty();
        let overrides = |field| [self, prior].iter().any(|pool| pool.class_override(field).is_some());
        (is_pinned(self)
            && is_pinned(prior)
            && self.ami_version != prior.ami_version
            && !overrides("amiSelector"))
            || (lists_groups(self)
                && lists_groups(prior)
                && self.security_group_ids != prior.security_group_ids
                && !overrides("securityGroupSelector"))
    }

    /// The hashed fields of both objects, by their paths.
    async fn hashed(&self, context: &Context, target: &Target, deferrable: Deferrable) -> Result<Json> {
        let specs = self.specs(&context.aws, target, self.listed_placement(), deferrable).await?;
        let mut hashed = serde_json::Map::new();
        for (mut spec, served, pointers) in [
            (specs.class()?, &target.class, &HASHED_IN_CLASS[..]),
            (specs.pool()?, &target.pool, &HASHED_IN_POOL[..]),
        ] {
            served.conform(&mut spec);
            for pointer in pointers {
                let mut value = spec.pointer(pointer).cloned().unwrap_or_default();
                // Karpenter hashes a list as a set.
                if let Json::Array(items) = &mut value {
                    items.sort_by_cached_key(Json::to_string);
                }
                hashed.insert(pointer[1..].replace('/', "."), value);
            }
        }
        Ok(hashed.into())
    }
}

/// Whether the pool's own `tags` have changed in a way that the class, which has `written`, does not show.
fn changes_own_tags(context: &Context, target: &Target, written: &Tags) -> bool {
    let before = target.without_reserved(context.prior_tags());
    let own = context.tags.own(target.without_reserved(context.tags.clone().into_map()), &before);
    let is_new =
        |(key, value): (&String, &String)| before.get(key) != Some(value) && written.get(key) != Some(value);
    own.iter().any(is_new) || before.keys().any(|key| !own.contains_key(key) && written.contains_key(key))
}
