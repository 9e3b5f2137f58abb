//! The SQS queue from which Karpenter learns that a node is about to be interrupted.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use aws_sdk_sqs::types::QueueAttributeName as Attribute;
use eks_engine::{Claim, Comparison, Field, Job, Outcome, OwnerTag, Part, Remote, Result};
use eks_policy::karpenter::queue_policy;
use eks_policy::{Arn, Document};
use futures::try_join;
use serde_json::Value as Json;

use crate::clients::{Aws, AwsResult};
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, digest};

pub const KMS_KEY_ID: Field = Field::new("kms_key_id");
/// An interruption that is older than this has already happened.
const RETENTION_SECONDS: &str = "300";
/// The tag that has the digest of an imported policy, so that a later edit of that policy is drift.
const KEPT_POLICY: &str = "terraform-provider-eks/kept-policy";

/// What becomes of a policy that is not the provider's.
#[derive(Clone, Copy, PartialEq)]
pub enum FoundPolicy {
    Replaced,
    /// The queue is being imported.
    KeptIfSafe,
    /// The resource has not changed, and the policy may be the one that it was imported with.
    KeptIfRecorded,
}

#[derive(Clone)]
pub struct QueueAt {
    pub aws: Aws,
    pub arn: Arn,
}

pub struct LiveQueue {
    pub url: String,
    attributes: HashMap<Attribute, String>,
    pub tags: BTreeMap<String, String>,
}

pub struct Queue {
    pub at: QueueAt,
    /// Without a key, SQS encrypts the queue with a key of its own.
    pub kms_key_id: Option<String>,
    pub found_policy: FoundPolicy,
    pub tags: WantedTags,
}

/// SQS spells each code in two ways, by the protocol that it thinks the client speaks.
fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    Ok(result.unless("QueueDoesNotExist").unless("AWS.SimpleQueueService.NonExistentQueue")?.flatten())
}

impl FromReference for QueueAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse::<Arn>().ok().filter(|arn| arn.service() == "sqs")?;
        Some(Self { aws: aws.clone(), arn })
    }
}

impl QueueAt {
    pub fn name(&self) -> &str {
        self.arn.resource()
    }

    pub async fn url(&self) -> Result<Option<String>> {
        let reply = self.aws.sqs().get_queue_url().queue_name(self.name()).send().aws().await;
        Ok(unless_missing(reply)?.and_then(|reply| reply.queue_url))
    }

    async fn describe(&self, url: &str) -> Result<Option<LiveQueue>> {
        let sqs = self.aws.sqs();
        let attributes = sqs.get_queue_attributes().queue_url(url).attribute_names(Attribute::All).send();
        let tags = sqs.list_queue_tags().queue_url(url).send();
        let replies = try_join!(async { attributes.aws().await }, async { tags.aws().await });
        Ok(unless_missing(replies)?.map(|(attributes, tags)| LiveQueue {
            url: url.to_owned(),
            attributes: attributes.attributes.unwrap_or_default(),
            tags: tags.tags.into_iter().flatten().collect(),
        }))
    }

    async fn retag(&self, url: &str, TagChanges { remove, set }: TagChanges) -> Result<()> {
        let sqs = self.aws.sqs();
        if !remove.is_empty() {
            sqs.untag_queue().queue_url(url).set_tag_keys(Some(remove)).send().aws().await?;
        }
        if !set.is_empty() {
            sqs.tag_queue().queue_url(url).set_tags(Some(set.into_iter().collect())).send().aws().await?;
        }
        Ok(())
    }
}

impl LiveQueue {
    fn attribute(&self, name: &Attribute) -> Option<&str> {
        self.attributes.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn policy(&self) -> Option<Document> {
        Document::parse(self.attribute(&Attribute::Policy)?).ok()
    }
}

#[async_trait]
impl Remote for QueueAt {
    type Live = LiveQueue;

    fn reference(&self) -> String {
        self.arn.to_string()
    }

    fn title(&self) -> String {
        format!("queue {:?}", self.name())
    }

    async fn observe(&self) -> Result<Option<LiveQueue>> {
        let Some(url) = self.url().await? else { return Ok(None) };
        self.describe(&url).await
    }

    fn leads(&self, live: &LiveQueue) -> Vec<String> {
        vec![live.url.clone()]
    }

    async fn follow(&self, leads: &[String]) {
        if let [url] = leads {
            drop(self.describe(url).await);
        }
    }

    fn claim(&self, live: &LiveQueue) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn set_owner_tag(&self, live: &LiveQueue, owner_tag: Option<&OwnerTag>) -> Result<()> {
        let mut changes = TagChanges::of_owner(owner_tag);
        if owner_tag.is_none() && live.tags.contains_key(KEPT_POLICY) {
            changes.remove.push(KEPT_POLICY.to_owned());
        }
        self.retag(&live.url, changes).await
    }

    async fn delete(&self, live: &LiveQueue, _: &Job) -> Result<()> {
        unless_missing(self.aws.sqs().delete_queue().queue_url(&live.url).send().aws().await).map(drop)
    }
}

impl Queue {
    /// The digest of the live policy, if that is to stay although it is not the provider's.
    fn kept_policy(&self, live: &LiveQueue) -> Option<String> {
        let recorded = live.tags.get(KEPT_POLICY);
        if self.found_policy == FoundPolicy::Replaced
            || self.found_policy == FoundPolicy::KeptIfRecorded && recorded.is_none()
            || live.policy() == Some(queue_policy(&self.at.arn))
        {
            return None;
        }
        let policy: Json = serde_json::from_str(live.attribute(&Attribute::Policy)?).ok()?;
        let found = digest([policy.to_string()]);
        match self.found_policy {
            FoundPolicy::KeptIfSafe => admits_only_services(&policy).then_some(found),
            _ => Some(found).filter(|found| Some(found) == recorded),
        }
    }

    fn attributes(&self) -> HashMap<Attribute, String> {
        let encryption = match &self.kms_key_id {
            Some(key) => (Attribute::KmsMasterKeyId, key.clone()),
            None => (Attribute::SqsManagedSseEnabled, true.to_string()),
        };
        HashMap::from([
            (Attribute::Policy, queue_policy(&self.at.arn).to_json()),
            (Attribute::MessageRetentionPeriod, RETENTION_SECONDS.to_owned()),
            encryption,
        ])
    }
}

#[async_trait]
impl Part for Queue {
    type Remote = QueueAt;

    fn remote(&self) -> &QueueAt {
        &self.at
    }

    fn compare(&self, live: &LiveQueue, comparison: &mut Comparison) {
        let kept = self.kept_policy(live);
        if kept.is_none() {
            comparison.field("policy", &Some(queue_policy(&self.at.arn)), &live.policy());
        }
        if kept.as_ref() != live.tags.get(KEPT_POLICY) {
            comparison.differs("its tags do not say which policy it keeps");
        }
        let retention = live.attribute(&Attribute::MessageRetentionPeriod);
        comparison.field("retention", &Some(RETENTION_SECONDS), &retention);
        let key = live.attribute(&Attribute::KmsMasterKeyId);
        comparison.mirror(KMS_KEY_ID, &self.kms_key_id.as_deref(), &key);
        if key.is_none() && live.attribute(&Attribute::SqsManagedSseEnabled) != Some("true") {
            comparison.differs("it is not encrypted");
        }
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let request = self.at.aws.sqs().create_queue().queue_name(self.at.name());
        let request = request
            .set_attributes(Some(self.attributes()))
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        // A deleted queue keeps its name for a minute.
        let passing = [
            "QueueDeletedRecently",
            "AWS.SimpleQueueService.QueueDeletedRecently",
            "QueueNameExists",
            "QueueAlreadyExists",
        ];
        passing.iter().fold(request.send().aws().await, |reply, code| reply.retry_on(code, "")).map(drop)
    }

    async fn update(&self, live: &LiveQueue, _: &Job) -> Result<()> {
        let (mut attributes, mut tags) = (self.attributes(), self.tags.changes(&live.tags));
        match self.kept_policy(live) {
            Some(kept) => {
                attributes.remove(&Attribute::Policy);
                tags.set.insert(KEPT_POLICY.to_owned(), kept);
            }
            None => tags.remove.extend(live.tags.contains_key(KEPT_POLICY).then(|| KEPT_POLICY.to_owned())),
        }
        if live.attribute(&Attribute::KmsMasterKeyId).is_some() {
            attributes.entry(Attribute::KmsMasterKeyId).or_default();
        }
        attributes.retain(|name, value| live.attribute(name) != Some(value));
        if !attributes.is_empty() {
            let request = self.at.aws.sqs().set_queue_attributes().queue_url(&live.url);
            request.set_attributes(Some(attributes)).send().aws().await?;
        }
        self.at.retag(&live.url, tags).await
    }
}

/// Whether `policy` lets in EventBridge, and nobody but AWS's services.
fn admits_only_services(policy: &Json) -> bool {
    let statements =
        policy["Statement"].as_array().map_or(std::slice::from_ref(&policy["Statement"]), Vec::as_slice);
    let allowed =
        Vec::from_iter(statements.iter().filter(|it| it["Effect"] == "Allow").map(|it| &it["Principal"]));
    allowed.iter().all(|it| it.as_object().is_some_and(|kinds| kinds.keys().eq(["Service"])))
        && allowed.iter().any(|it| it.to_string().contains("events.amazonaws.com"))
}
