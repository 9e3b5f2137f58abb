//! The tags of an Auto Scaling group.

use std::collections::BTreeMap;

use aws_sdk_autoscaling::types::Tag;
use aws_sdk_autoscaling::types::builders::TagBuilder;
use eks_engine::{KEY_PREFIX, Result};

use crate::clients::{Aws, AwsResult};
use crate::tags::TagChanges;

/// The start of the tags that describe a group's nodes to the cluster autoscaler while the group has none.
pub const NODE_TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template/";

/// The tag by which a cluster knows its instances.
pub fn cluster_tag(cluster: &str) -> (String, String) {
    (format!("kubernetes.io/cluster/{cluster}"), "owned".to_owned())
}

pub async fn retag_group(aws: &Aws, group: &str, TagChanges { remove, set }: TagChanges) -> Result<()> {
    let autoscaling = aws.autoscaling();
    if !remove.is_empty() {
        let keys = remove.iter().map(|key| tag(group, key).build());
        autoscaling.delete_tags().set_tags(Some(keys.collect())).send().aws().await?;
    }
    if !set.is_empty() {
        autoscaling.create_or_update_tags().set_tags(Some(to_group(group, &set))).send().aws().await?;
    }
    Ok(())
}

pub(super) fn to_group(group: &str, tags: &BTreeMap<String, String>) -> Vec<Tag> {
    let to_tag = |(key, value): (&String, &String)| {
        let is_for_instances = !key.starts_with(KEY_PREFIX) && !key.starts_with(NODE_TEMPLATE);
        tag(group, key).value(value).propagate_at_launch(is_for_instances).build()
    };
    tags.iter().map(to_tag).collect()
}

fn tag(group: &str, key: &str) -> TagBuilder {
    Tag::builder().resource_id(group).resource_type("auto-scaling-group").key(key)
}
