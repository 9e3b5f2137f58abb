//! The placement group of a node group.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_ec2::types::ResourceType;
use eks_engine::{Claim, Comparison, Job, Outcome, OwnerTag, Part, Remote, Result};

use crate::clients::{Aws, AwsResult};
use crate::ec2::{self, RELEASE, filter};
use crate::tagging::from_ec2;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields, string_enum};

const KIND: &str = "placement-group";

string_enum! {
    pub enum Strategy {
        Cluster = "cluster",
        Partition = "partition",
        Spread = "spread",
    }
}

#[derive(Clone)]
pub struct PlacementGroupAt {
    pub aws: Aws,
    pub name: String,
}

pub struct LivePlacementGroup {
    id: String,
    pub strategy: Option<Strategy>,
    tags: BTreeMap<String, String>,
}

/// The strategy cannot change, so the name must depend on it.
pub struct PlacementGroup {
    pub at: PlacementGroupAt,
    pub strategy: Strategy,
    pub tags: WantedTags,
}

impl FromReference for PlacementGroupAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [name] = fields(reference, KIND)?;
        Some(Self { aws: aws.clone(), name: name.to_owned() })
    }
}

#[async_trait]
impl Remote for PlacementGroupAt {
    type Live = LivePlacementGroup;

    fn reference(&self) -> String {
        format!("{KIND}:{}", self.name)
    }

    fn title(&self) -> String {
        format!("placement group {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<LivePlacementGroup>> {
        let request = self.aws.ec2().describe_placement_groups().filters(filter("group-name", [&self.name]));
        let reply = request.filters(filter("state", ["pending", "available"])).send().aws().await?;
        Ok(reply.placement_groups().first().map(|group| LivePlacementGroup {
            id: group.group_id.clone().unwrap_or_default(),
            strategy: group.strategy().and_then(|strategy| strategy.as_str().parse().ok()),
            tags: from_ec2(group.tags()),
        }))
    }

    fn claim(&self, live: &LivePlacementGroup) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn set_owner_tag(&self, live: &LivePlacementGroup, owner_tag: Option<&OwnerTag>) -> Result<()> {
        ec2::retag(&self.aws, &live.id, TagChanges::of_owner(owner_tag)).await
    }

    /// The group is in use until its last instance has finished terminating.
    async fn delete(&self, _: &LivePlacementGroup, _: &Job) -> Result<()> {
        match self.aws.ec2().delete_placement_group().group_name(&self.name).send().aws().await {
            Err(error) if error.is("InvalidPlacementGroup.InUse") => Err(error.transient_for(RELEASE)),
            other => other.unless("InvalidPlacementGroup.Unknown").map(drop),
        }
    }
}

#[async_trait]
impl Part for PlacementGroup {
    type Remote = PlacementGroupAt;

    fn remote(&self) -> &PlacementGroupAt {
        &self.at
    }

    fn compare(&self, live: &LivePlacementGroup, comparison: &mut Comparison) {
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let tags =
            ec2::specification(ResourceType::PlacementGroup, &self.tags.with_owner_tag(&job.owner_tag));
        let request = self.at.aws.ec2().create_placement_group().group_name(&self.at.name);
        let request = request.strategy(self.strategy.to_string().as_str().into()).tag_specifications(tags);
        request.send().aws().await.retry_on("InvalidPlacementGroup.Duplicate", "").map(drop)
    }

    async fn update(&self, live: &LivePlacementGroup, _: &Job) -> Result<()> {
        ec2::retag(&self.at.aws, &live.id, self.tags.changes(&live.tags)).await
    }
}
