//! An EventBridge rule on the default bus that sends one type of event to a queue.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_eventbridge::types::{RuleState, Tag, Target};
use eks_engine::{Claim, Comparison, Error, Job, Outcome, OwnerTag, Part, Remote, Result};
use eks_policy::Arn;
use futures::try_join;
use serde_json::Value as Json;

use crate::FromReference;
use crate::clients::{Aws, AwsResult};
use crate::tags::{TagChanges, WantedTags};

const NOT_FOUND: &str = "ResourceNotFoundException";
const TARGET_ID: &str = "interruption-queue";

#[derive(Clone)]
pub struct RuleAt {
    pub aws: Aws,
    pub name: String,
}

pub struct LiveRule {
    pub pattern: Json,
    is_enabled: bool,
    description: Option<String>,
    role_arn: Option<String>,
    pub targets: Vec<Target>,
    tags: BTreeMap<String, String>,
}

/// Targets that someone else has added stay until the rule is deleted.
pub struct Rule {
    pub at: RuleAt,
    pub pattern: Json,
    pub queue_arn: String,
    pub tags: WantedTags,
}

impl FromReference for RuleAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse::<Arn>().ok().filter(|arn| arn.service() == "events")?;
        Some(Self { aws: aws.clone(), name: arn.resource().strip_prefix("rule/")?.to_owned() })
    }
}

/// The rules that send events to a queue.
pub async fn feeding(aws: &Aws, queue: &Arn) -> Result<Vec<RuleAt>> {
    let (mut rules, mut token) = (Vec::new(), None);
    loop {
        let request = aws.eventbridge().list_rule_names_by_target().target_arn(queue.to_string());
        let page = request.set_next_token(token).send().aws().await?;
        rules.extend(page.rule_names.into_iter().flatten().map(|name| RuleAt { aws: aws.clone(), name }));
        token = page.next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(rules);
        }
    }
}

fn to_tags(tags: BTreeMap<String, String>) -> Result<Option<Vec<Tag>>> {
    let tags = tags.into_iter().map(|(key, value)| Tag::builder().key(key).value(value).build().aws());
    tags.collect::<Result<_>>().map(Some)
}

/// The calls on targets answer 200 even when they fail.
fn entry_failed(action: &str, code: Option<&str>, message: Option<&str>) -> Error {
    let (code, message) = (code.unwrap_or("no code"), message.unwrap_or("no reason given"));
    let error = Error::new(format!("events:{action} failed with {code}: {message}"));
    if code.starts_with("ConcurrentModification") { error.transient_for(Error::PROPAGATION) } else { error }
}

impl RuleAt {
    async fn targets(&self) -> Result<Vec<Target>> {
        let (mut targets, mut token) = (Vec::new(), None);
        loop {
            let request = self.aws.eventbridge().list_targets_by_rule().rule(&self.name);
            let page = request.set_next_token(token).send().aws().await?;
            targets.extend(page.targets.into_iter().flatten());
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(targets);
            }
        }
    }

    async fn tags(&self) -> Result<BTreeMap<String, String>> {
        let request = self.aws.eventbridge().list_tags_for_resource().resource_arn(self.reference());
        Ok(request.send().aws().await?.tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect())
    }

    async fn remove_targets(&self, ids: Vec<String>) -> Result<()> {
        let request = self.aws.eventbridge().remove_targets().rule(&self.name).set_ids(Some(ids));
        match request.send().aws().await.unless(NOT_FOUND)?.and_then(|reply| reply.failed_entries?.pop()) {
            Some(failed) => Err(entry_failed("RemoveTargets", failed.error_code(), failed.error_message())),
            None => Ok(()),
        }
    }

    async fn retag(&self, TagChanges { remove, set }: TagChanges) -> Result<()> {
        let (events, arn) = (self.aws.eventbridge(), self.reference());
        if !remove.is_empty() {
            events.untag_resource().resource_arn(&arn).set_tag_keys(Some(remove)).send().aws().await?;
        }
        if !set.is_empty() {
            events.tag_resource().resource_arn(&arn).set_tags(to_tags(set)?).send().aws().await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Remote for RuleAt {
    type Live = LiveRule;

    fn reference(&self) -> String {
        self.aws.account().arn("events", format_args!("rule/{}", self.name))
    }

    fn title(&self) -> String {
        format!("EventBridge rule {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<LiveRule>> {
        let events = self.aws.eventbridge();
        let rule = events.describe_rule().name(&self.name).send().aws().await.unless(NOT_FOUND)?;
        let Some(rule) = rule else { return Ok(None) };
        Ok(try_join!(self.targets(), self.tags()).unless(NOT_FOUND)?.map(|(targets, tags)| LiveRule {
            pattern: serde_json::from_str(rule.event_pattern().unwrap_or_default()).unwrap_or_default(),
            is_enabled: rule.state != Some(RuleState::Disabled),
            description: rule.description,
            role_arn: rule.role_arn,
            targets,
            tags,
        }))
    }

    /// The lead only says that the rule existed.
    fn leads(&self, _: &LiveRule) -> Vec<String> {
        vec![self.name.clone()]
    }

    async fn follow(&self, _: &[String]) {
        drop(try_join!(self.targets(), self.tags()));
    }

    fn claim(&self, live: &LiveRule) -> Claim {
        Claim::from_tags(&live.tags)
    }

    /// Only an owner tag shows that the rule exists. A missing rule takes `observe` one request.
    async fn confirms(&self, claim: Option<&Claim>) -> Result<bool> {
        let Some(claim) = claim.filter(|claim| matches!(claim, Claim::Owned(Some(_)))) else {
            return Ok(false);
        };
        Ok(self.tags().await.unless(NOT_FOUND)?.is_some_and(|tags| Claim::from_tags(&tags) == *claim))
    }

    async fn set_owner_tag(&self, _: &LiveRule, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.retag(TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, live: &LiveRule, _: &Job) -> Result<()> {
        if !live.targets.is_empty() {
            self.remove_targets(live.targets.iter().map(|target| target.id.clone()).collect()).await?;
        }
        let deleted = self.aws.eventbridge().delete_rule().name(&self.name).send().aws().await;
        deleted.retry_on("ValidationException", "since it has targets").unless(NOT_FOUND).map(drop)
    }
}

impl Rule {
    /// Karpenter reads whole events only.
    fn is_delivered_by(&self, target: &Target) -> bool {
        let is_whole = target.input.is_none() && target.input_path.is_none();
        target.arn == self.queue_arn && is_whole && target.input_transformer.is_none()
    }

    /// A killed update may have added our target for another queue, next to an imported rule's own target.
    fn has_stray_target(&self, live: &LiveRule) -> bool {
        live.targets.iter().any(|target| target.id == TARGET_ID && target.arn != self.queue_arn)
            && live.targets.iter().any(|target| target.arn == self.queue_arn)
    }

    /// EventBridge clears whatever the request leaves out.
    async fn put_rule(&self, live: Option<&LiveRule>, tags: Option<Vec<Tag>>) -> Result<()> {
        let request = self.at.aws.eventbridge().put_rule().name(&self.at.name).state(RuleState::Enabled);
        let request = request
            .set_description(live.and_then(|live| live.description.clone()))
            .set_role_arn(live.and_then(|live| live.role_arn.clone()));
        request.event_pattern(self.pattern.to_string()).set_tags(tags).send().aws().await.map(drop)
    }

    /// A `former` target keeps its retries and its dead-letter queue.
    async fn put_target(&self, former: Option<&Target>) -> Result<()> {
        let new = Target::builder().id(TARGET_ID).arn(&self.queue_arn).build().aws()?;
        let mut target = former.cloned().unwrap_or(new);
        (target.input, target.input_path, target.input_transformer) = (None, None, None);
        let request = self.at.aws.eventbridge().put_targets().rule(&self.at.name).targets(target);
        match request.send().aws().await.retry_on(NOT_FOUND, "")?.failed_entries().first() {
            Some(failed) => Err(entry_failed("PutTargets", failed.error_code(), failed.error_message())),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Part for Rule {
    type Remote = RuleAt;

    fn remote(&self) -> &RuleAt {
        &self.at
    }

    fn compare(&self, live: &LiveRule, comparison: &mut Comparison) {
        comparison.field("event pattern", &self.pattern, &live.pattern);
        if !live.is_enabled {
            comparison.differs("it is disabled");
        }
        if !live.targets.iter().any(|target| self.is_delivered_by(target)) {
            comparison.differs("it does not send its events to the queue");
        }
        if self.has_stray_target(live) {
            comparison.differs("it also sends its events to another queue");
        }
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        self.put_rule(None, to_tags(self.tags.with_owner_tag(&job.owner_tag))?).await?;
        self.put_target(None).await
    }

    async fn update(&self, live: &LiveRule, _: &Job) -> Result<()> {
        if live.pattern != self.pattern || !live.is_enabled {
            self.put_rule(Some(live), None).await?;
        }
        if !live.targets.iter().any(|target| self.is_delivered_by(target)) {
            let former = live.targets.iter().find(|target| target.arn == self.queue_arn);
            self.put_target(former).await?;
        }
        if self.has_stray_target(live) {
            self.at.remove_targets(vec![TARGET_ID.to_owned()]).await?;
        }
        self.at.retag(self.tags.changes(&live.tags)).await
    }
}
