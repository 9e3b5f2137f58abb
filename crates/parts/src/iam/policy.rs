//! A managed IAM policy. A change is a new default version, which IAM applies in one step.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Error, Job, Outcome, OwnerTag, Part, Remote, Result};
use eks_policy::limits::POLICY_VERSIONS;
use eks_policy::{Document, PolicyArn};

use crate::FromReference;
use crate::clients::{Aws, AwsResult};
use crate::tagging::{from_iam, retag_iam, to_iam};
use crate::tags::{TagChanges, WantedTags};

const NOT_FOUND: &str = "NoSuchEntity";

#[derive(Clone)]
pub struct PolicyAt {
    pub aws: Aws,
    pub arn: PolicyArn,
}

pub struct LivePolicy {
    /// `None` if the document cannot be parsed, in which case this provider did not write it.
    document: Option<Document>,
    default_version: Option<String>,
    tags: BTreeMap<String, String>,
}

pub struct Policy {
    pub at: PolicyAt,
    pub document: Document,
    /// What the document becomes with the resource's next change. A policy that has it already has not drifted.
    pub next_document: Option<Document>,
    pub tags: WantedTags,
}

impl FromReference for PolicyAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        Some(Self { aws: aws.clone(), arn: reference.parse().ok()? })
    }
}

#[async_trait]
impl Remote for PolicyAt {
    type Live = LivePolicy;

    fn reference(&self) -> String {
        self.arn.to_string()
    }

    fn title(&self) -> String {
        format!("policy {:?}", self.arn.name())
    }

    async fn observe(&self) -> Result<Option<LivePolicy>> {
        let (iam, arn) = (self.aws.iam(), self.reference());
        let reply = iam.get_policy().policy_arn(&arn).send().aws().await.unless(NOT_FOUND)?;
        let Some(policy) = reply.and_then(|reply| reply.policy) else { return Ok(None) };
        let default_version = policy.default_version_id;
        let document = self.document(default_version.clone()).await.retry_on(NOT_FOUND, "")?;
        Ok(Some(LivePolicy { document, default_version, tags: from_iam(policy.tags) }))
    }

    fn leads(&self, live: &LivePolicy) -> Vec<String> {
        Vec::from_iter(live.default_version.clone())
    }

    async fn follow(&self, leads: &[String]) {
        drop(self.document(leads.first().cloned()).await);
    }

    fn claim(&self, live: &LivePolicy) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn confirms(&self, claim: Option<&Claim>) -> Result<bool> {
        let reply = self.aws.iam().get_policy().policy_arn(self.reference()).send().aws().await;
        let tags =
            reply.unless(NOT_FOUND)?.and_then(|reply| reply.policy).map(|policy| from_iam(policy.tags));
        Ok(tags.as_ref().map(Claim::from_tags).as_ref() == claim)
    }

    async fn set_owner_tag(&self, _: &LivePolicy, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.retag(TagChanges::of_owner(owner_tag)).await.retry_on(NOT_FOUND, "")
    }

    async fn guard(&self, live: &LivePolicy) -> Result<()> {
        self.own_roles(live).await.map(drop)
    }

    async fn delete(&self, live: &LivePolicy, _: &Job) -> Result<()> {
        let (iam, arn) = (self.aws.iam(), self.reference());
        for role in self.own_roles(live).await? {
            iam.detach_role_policy().role_name(role).policy_arn(&arn).send().aws().await.unless(NOT_FOUND)?;
        }
        self.keep_old_versions(0).await.unless(NOT_FOUND)?;
        iam.delete_policy()
            .policy_arn(&arn)
            .send()
            .aws()
            .await
            .retry_on("DeleteConflict", "")
            .unless(NOT_FOUND)
            .map(drop)
    }
}

/// Those of `arns` that do not have the same owner as the object with the claim `owner`.
pub async fn not_created_with(aws: &Aws, arns: &BTreeSet<String>, owner: &Claim) -> Result<Vec<String>> {
    let mut others = Vec::new();
    for arn in arns {
        let is_sibling = match PolicyAt::from_reference(aws, arn) {
            Some(at) if at.arn.account() == aws.account().id => {
                at.observe().await?.is_some_and(|live| at.claim(&live).has_owner_of(owner))
            }
            _ => false,
        };
        others.extend((!is_sibling).then(|| arn.clone()));
    }
    Ok(others)
}

impl PolicyAt {
    async fn document(&self, version: Option<String>) -> Result<Option<Document>> {
        let request =
            self.aws.iam().get_policy_version().policy_arn(self.reference()).set_version_id(version);
        let version = request.send().aws().await?.policy_version;
        Ok(version.and_then(|version| Document::from_iam(&version.document?).ok()))
    }

    /// The roles that the policy is attached to. A role of another owner, a user or a group is an error, because
    /// deleting the policy would take away their permissions.
    async fn own_roles(&self, live: &LivePolicy) -> Result<Vec<String>> {
        let iam = self.aws.iam();
        let pages = iam.list_entities_for_policy().policy_arn(self.reference()).into_paginator().send();
        let (mut own, mut foreign) = (Vec::new(), Vec::new());
        for page in pages.try_collect().aws().await.unless(NOT_FOUND)?.unwrap_or_default() {
            foreign.extend(
                page.policy_users().iter().filter_map(|user| Some(format!("user {:?}", user.user_name()?))),
            );
            foreign.extend(
                page.policy_groups()
                    .iter()
                    .filter_map(|group| Some(format!("group {:?}", group.group_name()?))),
            );
            for name in page.policy_roles.into_iter().flatten().filter_map(|role| role.role_name) {
                let reply = iam.get_role().role_name(&name).send().aws().await.unless(NOT_FOUND)?;
                match reply.and_then(|reply| reply.role).map(|role| Claim::from_tags(&from_iam(role.tags))) {
                    Some(claim) if claim.has_owner_of(&self.claim(live)) => own.push(name),
                    Some(_) => foreign.push(format!("role {name:?}")),
                    None => {}
                }
            }
        }
        match foreign.is_empty() {
            true => Ok(own),
            false => Err(Error::new(format!(
                "it is also attached to {}; detach it there first",
                foreign.join(", ")
            ))),
        }
    }

    /// Deletes all but the newest `count` versions besides the default.
    async fn keep_old_versions(&self, count: usize) -> Result<()> {
        let (iam, arn) = (self.aws.iam(), self.reference());
        let mut old = iam
            .list_policy_versions()
            .policy_arn(&arn)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .aws()
            .await?;
        old.retain(|version| !version.is_default_version);
        old.sort_by_key(|version| version.create_date);
        for version in old.into_iter().rev().skip(count) {
            let request = iam.delete_policy_version().policy_arn(&arn).set_version_id(version.version_id);
            request.send().aws().await.unless(NOT_FOUND)?;
        }
        Ok(())
    }

    async fn retag(&self, changes: TagChanges) -> Result<()> {
        let (iam, arn) = (self.aws.iam(), self.reference());
        retag_iam!(changes, iam.untag_policy().policy_arn(&arn), iam.tag_policy().policy_arn(&arn))
    }
}

#[async_trait]
impl Part for Policy {
    type Remote = PolicyAt;

    fn remote(&self) -> &PolicyAt {
        &self.at
    }

    fn compare(&self, live: &LivePolicy, comparison: &mut Comparison) {
        let next = self.next_document.as_ref().filter(|next| live.document.as_ref() == Some(next));
        comparison.field("document", &next.or(Some(&self.document)), &live.document.as_ref());
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let request =
            self.at.aws.iam().create_policy().policy_name(self.at.arn.name()).path(self.at.arn.path());
        let request = request
            .policy_document(self.document.to_json())
            .set_tags(to_iam(self.tags.with_owner_tag(&job.owner_tag))?);
        request.send().aws().await.retry_on("EntityAlreadyExists", "").map(drop)
    }

    async fn update(&self, live: &LivePolicy, _: &Job) -> Result<()> {
        if live.document.as_ref() != Some(&self.document) {
            // Room for the default and the new one.
            self.at.keep_old_versions(POLICY_VERSIONS - 2).await?;
            let request = self
                .at
                .aws
                .iam()
                .create_policy_version()
                .policy_arn(self.at.reference())
                .set_as_default(true);
            request
                .policy_document(self.document.to_json())
                .send()
                .aws()
                .await
                .retry_on("LimitExceeded", "versions")?;
        }
        self.at.retag(self.tags.changes(&live.tags)).await
    }
}
