//! Tags on an object that has other tags too: a cluster's security group, or a node group's Auto Scaling group.
//! The object records which keys the provider has set, and every other tag stays.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use aws_sdk_autoscaling::types::Filter;
use eks_engine::{Claim, Comparison, Error, Job, Part, Remote, Result};

use crate::clients::{Aws, AwsResult, unless_denied};
use crate::cluster::control_plane::ClusterAt;
use crate::ec2::{self, RECORD, RecordedTags, filter, recorded_in};
use crate::nodes::auto_scaling_group::retag_group;
use crate::nodes::fleet::tags_of;
use crate::tagging::from_ec2;
use crate::tags::{TagChanges, WantedTags, is_reserved};
use crate::{FromReference, fields};

const OF_CLUSTER: &str = "cluster-group-tags";
const OF_MANAGED_GROUP: &str = "managed-group-tags";
const OF_OWN_GROUP: &str = "auto-scaling-group-tags";
const MOST_TAGS: usize = 50;
/// Room that stays for the tags of EKS and of other resources, such as Karpenter's discovery tag.
const SPARE_TAGS: usize = 8;

#[derive(Clone)]
pub enum Tagged {
    SecurityGroup(ClusterAt),
    /// The Auto Scaling group that EKS creates for the node group of this name.
    ManagedGroup {
        cluster: String,
        name: String,
    },
    AutoScalingGroup {
        name: String,
    },
}

#[derive(Clone)]
pub struct AddedTagsAt {
    pub aws: Aws,
    pub object: Tagged,
}

pub struct LiveTags {
    /// The security group's id, or the Auto Scaling group's name.
    id: String,
    tags: BTreeMap<String, String>,
}

pub struct AddedTags {
    at: AddedTagsAt,
    tags: WantedTags,
    /// The keys that another part has taken over.
    spared: BTreeSet<String>,
    /// Whether an object without a record gets one. Only an apply begins, so that an older state plans no change.
    begins: AtomicBool,
}

impl FromReference for AddedTagsAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let object = if let Some([name]) = fields(reference, OF_CLUSTER) {
            Tagged::SecurityGroup(ClusterAt { aws: aws.clone(), name: name.to_owned(), may_change: true })
        } else if let Some([cluster, name]) = fields(reference, OF_MANAGED_GROUP) {
            Tagged::ManagedGroup { cluster: cluster.to_owned(), name: name.to_owned() }
        } else {
            let [name] = fields(reference, OF_OWN_GROUP)?;
            Tagged::AutoScalingGroup { name: name.to_owned() }
        };
        Some(Self { aws: aws.clone(), object })
    }
}

impl AddedTagsAt {
    async fn security_group(&self, cluster: &ClusterAt) -> Result<Option<LiveTags>> {
        let Some(id) = cluster.observe().await?.and_then(|live| live.security_group_id.clone()) else {
            return Ok(None);
        };
        let request = self.aws.ec2().describe_security_groups().filters(filter("group-id", [&id]));
        let groups = request.into_paginator().items().send().try_collect().aws().await?;
        Ok(groups.first().map(|group| LiveTags { id, tags: from_ec2(group.tags()) }))
    }

    async fn auto_scaling_group(&self) -> Result<Option<LiveTags>> {
        let request = self.aws.autoscaling().describe_auto_scaling_groups();
        let tagged =
            |key: &str, value: &str| Filter::builder().name(format!("tag:{key}")).values(value).build();
        let request = match &self.object {
            Tagged::ManagedGroup { cluster, name } => request
                .filters(tagged("eks:cluster-name", cluster))
                .filters(tagged("eks:nodegroup-name", name)),
            Tagged::AutoScalingGroup { name } => request.auto_scaling_group_names(name),
            Tagged::SecurityGroup(_) => return Ok(None),
        };
        let groups = request.into_paginator().items().send().try_collect().aws().await?;
        // Only a group that is being deleted has a status.
        let group = groups.into_iter().find(|group| group.status.is_none());
        Ok(group.and_then(|it| Some(LiveTags { tags: tags_of(&it), id: it.auto_scaling_group_name? })))
    }

    async fn retag(&self, live: &LiveTags, changes: TagChanges) -> Result<()> {
        match self.object {
            Tagged::SecurityGroup(_) => ec2::retag(&self.aws, &live.id, changes).await,
            _ => retag_group(&self.aws, &live.id, changes).await,
        }
    }
}

#[async_trait]
impl Remote for AddedTagsAt {
    type Live = LiveTags;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        match &self.object {
            Tagged::SecurityGroup(cluster) => format!("{OF_CLUSTER}:{}", cluster.name),
            Tagged::ManagedGroup { cluster, name } => format!("{OF_MANAGED_GROUP}:{cluster}/{name}"),
            Tagged::AutoScalingGroup { name } => format!("{OF_OWN_GROUP}:{name}"),
        }
    }

    fn title(&self) -> String {
        match &self.object {
            Tagged::SecurityGroup(cluster) => {
                format!("the tags of the security group of {}", cluster.title())
            }
            Tagged::ManagedGroup { name, .. } | Tagged::AutoScalingGroup { name } => {
                format!("the tags of the Auto Scaling group of {name:?}")
            }
        }
    }

    async fn observe(&self) -> Result<Option<LiveTags>> {
        match &self.object {
            Tagged::SecurityGroup(cluster) => self.security_group(cluster).await,
            _ => self.auto_scaling_group().await,
        }
    }

    fn claim(&self, _: &LiveTags) -> Claim {
        Claim::Cleanup
    }

    async fn delete(&self, live: &LiveTags, _: &Job) -> Result<()> {
        let keys = recorded_in(&live.tags).into_keys().chain([RECORD.to_owned()]);
        let remove = keys.filter(|key| live.tags.contains_key(key)).collect();
        self.retag(live, TagChanges { remove, set: BTreeMap::new() }).await
    }
}

impl AddedTags {
    pub fn new(aws: &Aws, object: Tagged, tags: WantedTags, begins: bool) -> Self {
        let at = AddedTagsAt { aws: aws.clone(), object };
        Self { at, tags, spared: BTreeSet::new(), begins: begins.into() }
    }

    pub fn sparing(self, spared: BTreeSet<String>) -> Self {
        Self { spared, ..self }
    }

    /// The wanted keys for which the object has no room.
    fn overflow(&self, live: &LiveTags) -> Vec<String> {
        let (wanted, recorded) = (self.tags.clone().into_map(), recorded_in(&live.tags));
        let stays = |key: &&String| {
            let is_ours =
                wanted.contains_key(*key) || recorded.contains_key(*key) && !self.spared.contains(*key);
            !is_ours && *key != RECORD && !key.starts_with("aws:")
        };
        let room = MOST_TAGS.saturating_sub(live.tags.keys().filter(stays).count().max(SPARE_TAGS) + 1);
        wanted.into_keys().skip(room).collect()
    }

    fn edits(&self, live: &LiveTags) -> TagChanges {
        let overflow = self.overflow(live);
        let fitting = self.tags.leaving_out(|key| is_reserved(key) || overflow.iter().any(|it| it == key));
        let mut changes = RecordedTags(fitting).changes(&live.tags);
        changes.remove.retain(|key| !self.spared.contains(key));
        changes
    }
}

#[async_trait]
impl Part for AddedTags {
    type Remote = AddedTagsAt;

    fn remote(&self) -> &AddedTagsAt {
        &self.at
    }

    fn compare(&self, live: &LiveTags, comparison: &mut Comparison) {
        if !live.tags.contains_key(RECORD) && !self.begins.load(Ordering::Relaxed) {
            return;
        }
        let (TagChanges { remove, set }, overflow) = (self.edits(live), self.overflow(live));
        if !remove.is_empty() || !set.is_empty() {
            comparison.differs("tags changed");
        }
        if !overflow.is_empty() {
            comparison
                .warn(format!("AWS allows {MOST_TAGS} tags, so these are left out: {}", overflow.join(", ")));
        }
    }

    async fn create(&self, _: &Job) -> Result<()> {
        Err(Error::new("AWS does not show the object yet").transient_for(Error::PROPAGATION))
    }

    /// A policy that was written for release 0.1.0 does not allow this, which must not fail the apply.
    async fn update(&self, live: &LiveTags, job: &Job) -> Result<()> {
        let written = self.at.retag(live, self.edits(live)).await;
        if live.tags.contains_key(RECORD) {
            return written;
        }
        if unless_denied(written.clone())?.is_none() {
            self.begins.store(false, Ordering::Relaxed);
            let why = written.err().map(|error| error.message).unwrap_or_default();
            job.warn(format!("{} were not written: {why}", self.at.title()));
        }
        Ok(())
    }
}
