//! The VPC resource controller's policy on a cluster's role. Clusters may share a role, so the policy's users are
//! recorded in the role's own tags.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eks_engine::{
    Claim, Comparison, Edit, Edits, Job, Outcome, Part, Remote, Result, Reverted, Shared, Users, acquire,
    release,
};
use eks_policy::RoleArn;
use futures::try_join;

use crate::clients::{Aws, AwsResult};
use crate::iam::role::RoleAt;
use crate::tagging::from_iam;
use crate::{FromReference, fields};

const KIND: &str = "vpc-controller-policy";
const POLICY: &str = "AmazonEKSVPCResourceController";
const NOT_FOUND: &str = "NoSuchEntity";

#[derive(Clone)]
pub struct ClusterPolicy {
    pub aws: Aws,
    pub role: RoleArn,
}

pub struct LiveAttachment {
    attached: bool,
    tags: BTreeMap<String, String>,
}

/// Whether Windows node groups need `policy_arn` on the role that has these tags.
pub fn is_needed(policy_arn: &str, role_tags: &BTreeMap<String, String>) -> bool {
    policy_arn.ends_with(&format!(":aws:policy/{POLICY}"))
        && Users::read_inline(KIND, role_tags).anyone_stays()
}

impl FromReference for ClusterPolicy {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [role] = fields(reference, KIND)?;
        Some(Self { aws: aws.clone(), role: role.parse().ok()? })
    }
}

impl ClusterPolicy {
    fn policy_arn(&self) -> String {
        self.role.partition().managed_policy(POLICY)
    }

    async fn read(&self) -> Result<LiveAttachment> {
        let (iam, role) = (self.aws.iam(), self.role.name());
        let listing = iam.list_attached_role_policies().role_name(role).into_paginator().items().send();
        let (policies, reply) =
            try_join!(listing.try_collect().aws(), iam.get_role().role_name(role).send().aws())?;
        Ok(LiveAttachment {
            attached: policies.into_iter().any(|policy| policy.policy_arn == Some(self.policy_arn())),
            tags: from_iam(reply.role.and_then(|role| role.tags)),
        })
    }
}

#[async_trait]
impl Remote for ClusterPolicy {
    type Live = LiveAttachment;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{}", self.role)
    }

    fn title(&self) -> String {
        format!("{POLICY} on the cluster's role {:?}", self.role.name())
    }

    async fn observe(&self) -> Result<Option<LiveAttachment>> {
        self.read().await.unless(NOT_FOUND)
    }

    fn claim(&self, live: &LiveAttachment) -> Claim {
        self.users(live).claim()
    }

    fn users(&self, live: &LiveAttachment) -> Users {
        Users::read_inline(KIND, &live.tags)
    }

    async fn delete(&self, live: &LiveAttachment, job: &Job) -> Result<()> {
        release(self, live, job).await
    }
}

#[async_trait]
impl Shared for ClusterPolicy {
    async fn record(&self, _: &LiveAttachment, changes: Edits, _: &Job) -> Result<()> {
        let role = RoleAt { aws: self.aws.clone(), arn: self.role.clone() };
        role.retag(changes.into()).await.retry_on(NOT_FOUND, "").advise_on(
            "LimitExceeded",
            "Each Windows node group takes one of the role's 50 tags; remove tags that it does not need.",
        )
    }

    async fn revert(&self, _: &LiveAttachment, _: Edits, _: &Job) -> Result<Reverted> {
        let request = self.aws.iam().detach_role_policy().role_name(self.role.name());
        request.policy_arn(self.policy_arn()).send().aws().await.unless(NOT_FOUND).map(|_| Reverted::Wholly)
    }
}

#[async_trait]
impl Edit for ClusterPolicy {
    fn is_there(&self, live: &LiveAttachment) -> bool {
        live.attached
    }

    async fn apply(&self, _: &LiveAttachment, _: Edits, _: &Job) -> Result<()> {
        let request = self.aws.iam().attach_role_policy().role_name(self.role.name());
        request.policy_arn(self.policy_arn()).send().aws().await.map(drop)
    }
}

#[async_trait]
impl Part for ClusterPolicy {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, live: &LiveAttachment, comparison: &mut Comparison) {
        if !live.attached {
            comparison.differs(format!("{POLICY} is not attached"));
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        acquire(self, None, job).await
    }

    async fn update(&self, live: &LiveAttachment, job: &Job) -> Result<()> {
        acquire(self, Some(live), job).await
    }
}
