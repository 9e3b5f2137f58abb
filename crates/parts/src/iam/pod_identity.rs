//! A Pod Identity association: one service account of a cluster gets one role.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Job, OWNER_KEY, Outcome, OwnerTag, Part, Remote, Result};
use eks_policy::{RoleArn, ServiceAccount};

use crate::clients::{Aws, AwsResult};
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, are_namesakes, fields};

const KIND: &str = "pod-identity";
const NOT_FOUND: &str = "ResourceNotFoundException";

#[derive(Clone)]
pub struct AssociationAt {
    pub aws: Aws,
    pub cluster: String,
    pub service_account: ServiceAccount,
}

pub struct LiveAssociation {
    id: String,
    arn: String,
    pub role_arn: String,
    pub tags_sessions: bool,
    pub target_role_arn: Option<String>,
    /// Whether an add-on has created it.
    pub is_addons: bool,
    session_policy: Option<String>,
    tags: BTreeMap<String, String>,
}

pub struct Association {
    pub at: AssociationAt,
    pub role_arn: RoleArn,
    /// With `None`, these two stay as they are.
    pub tags_sessions: Option<bool>,
    pub target_role_arn: Option<Option<String>>,
    pub tags: WantedTags,
}

impl FromReference for AssociationAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, namespace, name] = fields(reference, KIND)?;
        let service_account = ServiceAccount::new(namespace, name).ok()?;
        Some(Self { aws: aws.clone(), cluster: cluster.to_owned(), service_account })
    }
}

#[async_trait]
impl Remote for AssociationAt {
    type Live = LiveAssociation;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}/{}", self.cluster, self.service_account.namespace, self.service_account.name)
    }

    fn title(&self) -> String {
        format!("the Pod Identity association of {}", self.service_account)
    }

    async fn observe(&self) -> Result<Option<LiveAssociation>> {
        let listing = self.aws.eks().list_pod_identity_associations().cluster_name(&self.cluster);
        let listing =
            listing.namespace(&self.service_account.namespace).service_account(&self.service_account.name);
        let listed = listing.into_paginator().items().send().try_collect().aws().await.unless(NOT_FOUND)?;
        let Some(id) = listed.into_iter().flatten().find_map(|each| each.association_id) else {
            return Ok(None);
        };
        let request = self
            .aws
            .eks()
            .describe_pod_identity_association()
            .cluster_name(&self.cluster)
            .association_id(&id);
        let association = request.send().aws().await.unless(NOT_FOUND)?.and_then(|reply| reply.association);
        Ok(association.map(|association| LiveAssociation {
            id,
            arn: association.association_arn.unwrap_or_default(),
            role_arn: association.role_arn.unwrap_or_default(),
            tags_sessions: association.disable_session_tags != Some(true),
            target_role_arn: association.target_role_arn.filter(|arn| !arn.is_empty()),
            is_addons: association.owner_arn.is_some_and(|arn| !arn.is_empty()),
            session_policy: association.policy.filter(|policy| !policy.is_empty()),
            tags: association.tags.into_iter().flatten().collect(),
        }))
    }

    fn claim(&self, live: &LiveAssociation) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn set_owner_tag(&self, live: &LiveAssociation, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, live: &LiveAssociation, _: &Job) -> Result<()> {
        let request = self.aws.eks().delete_pod_identity_association().cluster_name(&self.cluster);
        request.association_id(&live.id).send().aws().await.unless(NOT_FOUND).map(drop)
    }
}

#[async_trait]
impl Part for Association {
    type Remote = AssociationAt;

    fn remote(&self) -> &AssociationAt {
        &self.at
    }

    fn compare(&self, live: &LiveAssociation, comparison: &mut Comparison) {
        comparison.field("role", &self.role_arn.to_string(), &live.role_arn);
        if let Some(wanted) = &self.tags_sessions {
            comparison.field("session tagging", wanted, &live.tags_sessions);
        }
        if let Some(wanted) = &self.target_role_arn {
            comparison.field("target role", wanted, &live.target_role_arn);
        }
        self.tags.compare(&live.tags, comparison);
    }

    fn is_with_namesake(&self, live: &LiveAssociation) -> bool {
        live.tags.contains_key(OWNER_KEY) && are_namesakes(&live.role_arn, &self.role_arn.to_string())
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let request = self.at.aws.eks().create_pod_identity_association().cluster_name(&self.at.cluster);
        let request = request
            .namespace(&self.at.service_account.namespace)
            .service_account(&self.at.service_account.name)
            .role_arn(self.role_arn.to_string())
            .set_target_role_arn(self.target_role_arn.clone().flatten())
            .set_disable_session_tags((self.tags_sessions == Some(false)).then_some(true))
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        await_role(request.send().aws().await).retry_on("ResourceInUseException", "").map(drop)
    }

    async fn update(&self, live: &LiveAssociation, _: &Job) -> Result<()> {
        let tags_sessions = self.tags_sessions.unwrap_or(live.tags_sessions);
        let target = self.target_role_arn.clone().unwrap_or_else(|| live.target_role_arn.clone());
        if (&live.role_arn, live.tags_sessions, &live.target_role_arn)
            != (&self.role_arn.to_string(), tags_sessions, &target)
        {
            let request = self.at.aws.eks().update_pod_identity_association().cluster_name(&self.at.cluster);
            let request = request
                .association_id(&live.id)
                .role_arn(self.role_arn.to_string())
                // An empty text removes the target.
                .set_target_role_arn(target.or(live.target_role_arn.as_ref().map(|_| String::new())))
                .set_policy(live.session_policy.clone())
                .disable_session_tags(!tags_sessions);
            await_role(request.send().aws().await)?;
        }
        retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await
    }
}

/// The associations of `cluster` with the role.
pub async fn of_role(
    aws: &Aws,
    cluster: &str,
    role_arn: &str,
) -> Result<Vec<(AssociationAt, LiveAssociation)>> {
    let listing =
        aws.eks().list_pod_identity_associations().cluster_name(cluster).into_paginator().items().send();
    let mut found = Vec::new();
    for listed in listing.try_collect().aws().await? {
        let named = listed.namespace().zip(listed.service_account());
        let Some(Ok(service_account)) = named.map(|(namespace, name)| ServiceAccount::new(namespace, name))
        else {
            continue;
        };
        let at = AssociationAt { aws: aws.clone(), cluster: cluster.to_owned(), service_account };
        found.extend(at.observe().await?.filter(|live| live.role_arn == role_arn).map(|live| (at, live)));
    }
    Ok(found)
}

/// EKS checks the role and its trust policy, and a change to either takes a while to become visible to EKS.
pub(crate) fn await_role<T>(result: Result<T>) -> Result<T> {
    result
        .retry_on("InvalidParameterException", "Role provided in the request does not exist")
        .retry_on("InvalidParameterException", "Trust policy of the role provided is invalid")
}
