//! The queue that tells the controller of interruptions, and the rules that fill it.

use eks_engine::{Error, Graph, PartId, Result, Seen};
use eks_parts::FromReference;
use eks_parts::karpenter::event_rule::{Rule, RuleAt};
use eks_parts::karpenter::queue::{FoundPolicy, LiveQueue, Queue, QueueAt};
use eks_policy::Arn;

use super::arguments::{InterruptionQueue, KarpenterInstall, Outputs, QUEUE_NAME_LENGTH};
use super::versions::Event;
use crate::lifecycle::{Context, Phase};
use crate::provider::tag_map;
use crate::resources::common::naming::Naming;
use crate::schema::Later;

const RULE_NAME_LENGTH: usize = 64;
const QUEUE_PART: &str = "queue";
pub const RULE_PART: &str = "rule.";

#[derive(Clone)]
pub struct PlacedQueue {
    pub arn: Arn,
    /// The queue and its rules; none for a queue that the user brought.
    pub parts: Vec<PartId>,
    brought_url: Option<String>,
    seen: Seen<LiveQueue>,
}

impl PlacedQueue {
    pub fn url(queue: Option<&Self>) -> Later<Option<String>> {
        let Some(queue) = queue else { return Some(None).into() };
        queue.brought_url.clone().or_else(|| Some(queue.seen.get()?.url.clone())).map(Some).into()
    }
}

impl InterruptionQueue {
    /// Checks that a queue which the user brought exists.
    pub async fn review(&self, context: &Context) -> Result<()> {
        match self.arn.as_ref().filter(|_| self.enabled) {
            Some(arn) => url_of(&queue_at(context, arn)?).await.map(drop),
            None => Ok(()),
        }
    }

    /// Adds the queue and a rule for each of `events`, unless the user brought a queue or wants none.
    pub async fn place(
        &self,
        graph: &mut Graph,
        context: &Context,
        naming: &Naming,
        events: &[Event],
    ) -> Result<Option<PlacedQueue>> {
        if !self.enabled {
            return Ok(None);
        }
        if let Some(arn) = &self.arn {
            return bring(graph, context, arn).await.map(Some);
        }
        let generated = || naming.labelled("karpenter", QUEUE_NAME_LENGTH);
        let name = self
            .name
            .as_ref()
            .map(ToString::to_string)
            .or_else(|| kept_name(context))
            .unwrap_or_else(generated);
        let at = queue_at(context, &context.aws.account().arn("sqs", name))?;
        let (arn, kms_key_id) = (at.arn.clone(), self.kms_key_id.as_ref().map(ToString::to_string));
        let found_policy = match (context.leaves_as_found(), context.is_imported()) {
            (false, _) => FoundPolicy::Replaced,
            (true, true) => FoundPolicy::KeptIfSafe,
            (true, false) => FoundPolicy::KeptIfRecorded,
        };
        let queue = Queue { at, kms_key_id, found_policy, tags: context.tags.with(tag_map(&self.tags)) };
        let queue = graph.add(QUEUE_PART, queue).mirrors("interruption_queue");
        let (queue, seen) = (queue.id(), queue.seen());

        let (mut parts, prior) = (vec![queue], context.prior_parts());
        for event in events {
            // An imported rule keeps its name.
            let part = format!("{RULE_PART}{}", event.label);
            let at = prior.get(&part).and_then(|reference| RuleAt::from_reference(&context.aws, reference));
            let at = at.unwrap_or_else(|| RuleAt {
                aws: context.aws.clone(),
                name: naming.labelled(&format!("karpenter-{}", event.label), RULE_NAME_LENGTH),
            });
            let rule =
                Rule { at, pattern: event.pattern(), queue_arn: arn.to_string(), tags: context.tags.clone() };
            parts.push(graph.add(part, rule).after([queue]).id());
        }
        Ok(Some(PlacedQueue { arn, parts, brought_url: None, seen }))
    }
}

fn queue_at(context: &Context, arn: &str) -> Result<QueueAt> {
    let account = context.aws.account();
    let is_here = |at: &QueueAt| at.arn.region() == account.region && at.arn.account() == account.id;
    QueueAt::from_reference(&context.aws, arn).filter(is_here).ok_or_else(|| {
        Error::new(format!("Karpenter finds its queue by name, so {arn} cannot be used"))
            .advise(format!("Use a queue of account {} in {}.", account.id, account.region))
            .at("interruption_queue.arn")
    })
}

/// If `arn` names the queue that the resource created, the queue and its rules are kept and no longer managed.
async fn bring(graph: &mut Graph, context: &Context, arn: &str) -> Result<PlacedQueue> {
    let (at, parts) = (queue_at(context, arn)?, context.prior_parts());
    if parts.get(QUEUE_PART).is_some_and(|ours| ours == arn) {
        let handed_over = parts.keys().filter(|part| *part == QUEUE_PART || part.starts_with(RULE_PART));
        handed_over.for_each(|part| graph.hand_over(part));
    }
    // A plan leaves the look-up to the review, so that its failure makes no other output unknown.
    let brought_url = match context.phase {
        Phase::PlanWithUnknowns | Phase::Plan => None,
        Phase::Read | Phase::Apply => Some(url_of(&at).await?),
    };
    Ok(PlacedQueue { arn: at.arn, parts: Vec::new(), brought_url, seen: Seen::default() })
}

async fn url_of(at: &QueueAt) -> Result<String> {
    at.url().await?.ok_or_else(|| {
        Error::not_yet(format!("queue {:?} does not exist", at.name()))
            .advise("Create it, or remove arn to have the provider create a queue.")
            .at("interruption_queue.arn")
    })
}

/// The name of the queue that the resource has created or imported.
fn kept_name(context: &Context) -> Option<String> {
    let was_brought = context.prior::<KarpenterInstall>().interruption_queue.arn.is_some();
    let arn = context.prior::<Outputs>().queue_arn.filter(|arn| !was_brought && context.owns(arn))?;
    arn.rsplit(':').next().map(str::to_owned)
}
