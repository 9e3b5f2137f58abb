//! The fields of a node group that arguments mirror.

use std::collections::BTreeMap;

use aws_sdk_eks::operation::create_nodegroup::builders::CreateNodegroupFluentBuilder;
use aws_sdk_eks::operation::update_nodegroup_config::builders::UpdateNodegroupConfigFluentBuilder;
use aws_sdk_eks::types::{Nodegroup, UpdateLabelsPayload};
use eks_engine::{Api, Field, Mapping};

pub const MIN_SIZE: Field = Field::new("min_size");
pub const MAX_SIZE: Field = Field::new("max_size");
pub const INSTANCE_TYPES: Field = Field::new("instance_types");
pub const SUBNET_IDS: Field = Field::new("subnet_ids");
pub const TAINTS: Field = Field::new("taints");
pub const MAX_UNAVAILABLE: Field = Field::new("update.max_unavailable");
pub const MAX_UNAVAILABLE_PERCENT: Field = Field::new("update.max_unavailable_percent");
pub const NODE_REPAIR: Field = Field::new("node_repair");
pub const REPAIR_RULES: Field = Field::new("node_repair_rules");
pub const WARM_POOL: Field = Field::new("warm_pool");
pub const KUBERNETES_VERSION: Field = Field::new("kubernetes_version");

/// The fields that change go into one `UpdateNodegroupConfig`, which replaces no node.
pub struct ManagedGroupApi;

impl Api for ManagedGroupApi {
    type Described = Nodegroup;
    type Create = CreateNodegroupFluentBuilder;
    type Update = UpdateNodegroupConfigFluentBuilder;
}

pub const LABELS: Mapping<ManagedGroupApi, BTreeMap<String, String>> = Mapping {
    read: |group| group.labels.clone().into_iter().flatten().collect(),
    create: |request, labels| request.set_labels(Some(labels.clone().into_iter().collect())),
    update: |request, wanted, live| {
        let set = wanted.clone().into_iter().filter(|(key, value)| live.get(key) != Some(value));
        let remove = live.keys().filter(|key| !wanted.contains_key(*key)).cloned();
        let changes = UpdateLabelsPayload::builder().set_add_or_update_labels(any(set));
        request.labels(changes.set_remove_labels(any(remove)).build())
    },
};

/// `None` for no items, because EKS refuses an empty list.
pub(super) fn any<T, C: FromIterator<T>>(items: impl Iterator<Item = T>) -> Option<C> {
    let mut items = items.peekable();
    items.peek().is_some().then(|| items.collect())
}
