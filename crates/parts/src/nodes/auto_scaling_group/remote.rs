//! Reads, tags, drains and deletes an Auto Scaling group.

use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{Claim, ErrorKind, Job, Outcome, OwnerTag, Remote, Result};

use super::tags::retag_group;
use crate::clients::{Aws, AwsResult};
use crate::nodes::drain::Drain;
use crate::nodes::fleet::Fleet;
use crate::nodes::readiness::{Arrival, Members};
use crate::tags::TagChanges;
use crate::{FromReference, fields};

const DEFAULT_DRAIN: Drain = Drain { timeout: Duration::from_secs(15 * 60), force: false };

#[derive(Clone)]
pub struct AutoScalingGroupAt {
    pub aws: Aws,
    pub cluster: String,
    pub name: String,
    pub drain: Drain,
}

impl FromReference for AutoScalingGroupAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, name] = fields(reference, "auto-scaling-group")?;
        Some(Self {
            aws: aws.clone(),
            cluster: cluster.to_owned(),
            name: name.to_owned(),
            drain: DEFAULT_DRAIN,
        })
    }
}

#[async_trait]
impl Remote for AutoScalingGroupAt {
    type Live = Fleet;

    fn reference(&self) -> String {
        format!("auto-scaling-group:{}/{}", self.cluster, self.name)
    }

    fn title(&self) -> String {
        format!("Auto Scaling group {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<Fleet>> {
        Fleet::find(&self.aws, &self.name).await
    }

    fn claim(&self, live: &Fleet) -> Claim {
        Claim::from_tags(&live.tags)
    }

    fn busy(&self, live: &Fleet) -> Option<String> {
        live.is_deleting.then(|| "its instances are terminating".to_owned())
    }

    async fn set_owner_tag(&self, _: &Fleet, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.retag(TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, live: &Fleet, job: &Job) -> Result<()> {
        match self.drain_all(live, job).await {
            Err(error) if self.drain.force && error.kind != ErrorKind::Stopped => {
                tracing::warn!("not drained: {error}")
            }
            drained => drained?,
        }
        let request = self.aws.autoscaling().delete_auto_scaling_group().auto_scaling_group_name(&self.name);
        match request.force_delete(true).send().aws().await {
            Err(error) if error.says("ValidationError", "not found") => Ok(()),
            other => other.retry_on("ScalingActivityInProgress", "").retry_on("ResourceInUse", "").map(drop),
        }
    }
}

impl AutoScalingGroupAt {
    pub(in crate::nodes) fn arrival(&self) -> Arrival<'_> {
        Arrival { aws: &self.aws, cluster: &self.cluster, group: &self.name }
    }

    async fn drain_all(&self, live: &Fleet, job: &Job) -> Result<()> {
        let kube = self.aws.find_kube(&self.cluster).await?;
        let Some(kube) = kube.filter(|_| !live.instances.is_empty()) else { return Ok(()) };
        let members = job.retry(|| Members::list(&kube.client)).await?;
        let nodes: Vec<_> =
            live.instances.iter().filter_map(|instance| members.of(instance)).cloned().collect();
        self.drain.run(&kube.client, &nodes, job).await
    }

    /// A roll raises the largest size to make room for its extra nodes.
    pub(in crate::nodes) async fn restore_max_size(&self, max: i32) -> Result<()> {
        if self.arrival().fleet().await?.sizes.max != max {
            let request = self.aws.autoscaling().update_auto_scaling_group().max_size(max);
            request.auto_scaling_group_name(&self.name).send().aws().await?;
        }
        Ok(())
    }

    pub(in crate::nodes) async fn retag(&self, changes: TagChanges) -> Result<()> {
        retag_group(&self.aws, &self.name, changes).await
    }
}
