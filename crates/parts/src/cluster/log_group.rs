//! A log group that EKS or a controller writes a cluster's logs to. It is never deleted, so it has no owner: the next cluster with
//! that name continues to use it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Error, Job, Outcome, Part, Remote, Result};
use eks_policy::Arn;

use super::field;
use super::live::NOT_FOUND;
use crate::FromReference;
use crate::clients::{Aws, AwsResult};
use crate::tags::{TagChanges, WantedTags};

/// The values that CloudWatch Logs accepts, and 0 for no limit.
pub const RETENTION_DAYS: [i32; 23] = [
    0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288,
    3653,
];
pub const DEFAULT_RETENTION_DAYS: i32 = 90;

/// The tag on a group that this provider created.
const INTRODUCED: &str = "terraform-provider-eks/log-group.introduced";

#[derive(Clone)]
pub struct LogGroupAt {
    aws: Aws,
    name: String,
}

pub struct LiveLogGroup {
    pub retention_days: i32,
    pub kms_key_arn: Option<String>,
    tags: BTreeMap<String, String>,
}

impl LiveLogGroup {
    pub fn is_introduced(&self) -> bool {
        self.tags.contains_key(INTRODUCED)
    }
}

/// A group that someone else created keeps its tags. It also keeps its retention unless the user sets one, because a
/// shorter retention deletes logs.
pub struct LogGroup {
    pub at: LogGroupAt,
    pub retention_days: Option<i32>,
    /// With `None`, the group's encryption stays as it is.
    pub kms_key_arn: Option<Option<String>>,
    pub tags: WantedTags,
}

impl LogGroupAt {
    pub fn of_cluster(aws: &Aws, cluster: &str) -> Self {
        Self::named(aws, format!("/aws/eks/{cluster}/cluster"))
    }

    pub fn named(aws: &Aws, name: String) -> Self {
        Self { aws: aws.clone(), name }
    }

    async fn tags(&self) -> Result<BTreeMap<String, String>> {
        let request = self.aws.logs().list_tags_for_resource().resource_arn(self.reference());
        Ok(request.send().aws().await?.tags.into_iter().flatten().collect())
    }
}

impl FromReference for LogGroupAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse::<Arn>().ok().filter(|arn| arn.service() == "logs")?;
        Some(Self { aws: aws.clone(), name: arn.resource().strip_prefix("log-group:")?.to_owned() })
    }
}

#[async_trait]
impl Remote for LogGroupAt {
    type Live = LiveLogGroup;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        self.aws.account().arn("logs", format!("log-group:{}", self.name))
    }

    fn title(&self) -> String {
        format!("log group {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<LiveLogGroup>> {
        let logs = self.aws.logs();
        let listing =
            logs.describe_log_groups().log_group_name_prefix(&self.name).into_paginator().items().send();
        let groups = listing.try_collect().aws().await?;
        let Some(group) = groups.iter().find(|group| group.log_group_name() == Some(&self.name)) else {
            return Ok(None);
        };
        Ok(self.tags().await.unless(NOT_FOUND)?.map(|tags| LiveLogGroup {
            retention_days: group.retention_in_days.unwrap_or_default(),
            kms_key_arn: group.kms_key_id.clone(),
            tags,
        }))
    }

    /// The lead only says that the group existed.
    fn leads(&self, _: &LiveLogGroup) -> Vec<String> {
        vec![self.name.clone()]
    }

    async fn follow(&self, _: &[String]) {
        drop(self.tags().await);
    }

    fn claim(&self, _: &LiveLogGroup) -> Claim {
        Claim::Cleanup
    }

    async fn delete(&self, _: &LiveLogGroup, _: &Job) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Part for LogGroup {
    type Remote = LogGroupAt;

    fn remote(&self) -> &LogGroupAt {
        &self.at
    }

    fn compare(&self, live: &LiveLogGroup, comparison: &mut Comparison) {
        comparison.mirror(field::LOG_RETENTION_DAYS, &self.retention_for(live), &live.retention_days);
        if let Some(wanted) = &self.kms_key_arn {
            comparison.mirror(field::LOG_KMS_KEY_ARN, wanted, &live.kms_key_arn);
        }
        if live.is_introduced() {
            self.tags.compare(&live.tags, comparison);
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let request = self.at.aws.logs().create_log_group().log_group_name(&self.at.name);
        let request = request.set_tags(Some(self.tags.clone().into_map().into_iter().collect()));
        let request = request.set_kms_key_id(self.kms_key_arn.clone().flatten());
        let reply = self.advise_on_key(request.tags(INTRODUCED, "true").send().aws().await);
        let created =
            reply.retry_on("OperationAbortedException", "").unless("ResourceAlreadyExistsException")?;
        if created.is_some() {
            // Until its tags are visible, the group would look like someone else's and get no retention.
            let look = || async { Ok(self.at.observe().await?.filter(LiveLogGroup::is_introduced)) };
            job.poll_for("its tags", Error::PROPAGATION, look).await?;
        }
        Ok(())
    }

    async fn update(&self, live: &LiveLogGroup, _: &Job) -> Result<()> {
        let (logs, name) = (self.at.aws.logs(), &self.at.name);
        let changed = match self.retention_for(live) {
            days if days == live.retention_days => Ok(()),
            0 => logs.delete_retention_policy().log_group_name(name).send().aws().await.map(drop),
            days => logs
                .put_retention_policy()
                .log_group_name(name)
                .retention_in_days(days)
                .send()
                .aws()
                .await
                .map(drop),
        };
        changed.retry_on("OperationAbortedException", "")?;
        let changed = match self.kms_key_arn.as_ref().filter(|wanted| **wanted != live.kms_key_arn) {
            Some(Some(arn)) => {
                logs.associate_kms_key().log_group_name(name).kms_key_id(arn).send().aws().await.map(drop)
            }
            Some(None) => logs.disassociate_kms_key().log_group_name(name).send().aws().await.map(drop),
            None => Ok(()),
        };
        self.advise_on_key(changed).retry_on("OperationAbortedException", "")?;
        if !live.is_introduced() {
            return Ok(());
        }
        let (TagChanges { remove, set }, arn) = (self.tags.changes(&live.tags), self.at.reference());
        if !remove.is_empty() {
            logs.untag_resource().resource_arn(&arn).set_tag_keys(Some(remove)).send().aws().await?;
        }
        if !set.is_empty() {
            logs.tag_resource()
                .resource_arn(arn)
                .set_tags(Some(set.into_iter().collect()))
                .send()
                .aws()
                .await?;
        }
        Ok(())
    }
}

impl LogGroup {
    fn advise_on_key<T>(&self, reply: Result<T>) -> Result<T> {
        let region = &self.at.aws.account().region;
        reply.map_err(|error| match error.says("AccessDeniedException", "KMS key") {
            true => error
                .advise(format!("The key's policy must let logs.{region}.amazonaws.com use the key."))
                .at("log_kms_key_arn"),
            false => error,
        })
    }

    fn retention_for(&self, live: &LiveLogGroup) -> i32 {
        let default = if live.is_introduced() { DEFAULT_RETENTION_DAYS } else { live.retention_days };
        self.retention_days.unwrap_or(default)
    }
}
