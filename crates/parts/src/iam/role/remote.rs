//! Reads, tags and deletes a role.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use eks_engine::{Claim, Error, Job, NoteEdit, Notepad, Outcome, OwnerTag, Remote, Result};
use eks_policy::RoleArn;
use futures::future::try_join_all;
use futures::try_join;
use percent_encoding::percent_decode_str;

use crate::FromReference;
use crate::clients::{Aws, AwsResult};
use crate::iam::grants::Grants;
use crate::tagging::{from_iam, retag_iam};
use crate::tags::TagChanges;

pub(super) const NOT_FOUND: &str = "NoSuchEntity";

#[derive(Clone)]
pub struct RoleAt {
    pub aws: Aws,
    pub arn: RoleArn,
}

pub struct LiveRole {
    pub arn: String,
    /// Changes when the role is created again under the same ARN.
    pub unique_id: String,
    /// JSON, as are the inline policies.
    pub trust: String,
    pub(super) described: aws_sdk_iam::types::Role,
    pub permissions_boundary: Option<String>,
    pub attached: BTreeSet<String>,
    pub inline: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

impl FromReference for RoleAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        Some(Self { aws: aws.clone(), arn: reference.parse().ok()? })
    }
}

#[async_trait]
impl Remote for RoleAt {
    type Live = LiveRole;

    fn reference(&self) -> String {
        self.arn.to_string()
    }

    fn title(&self) -> String {
        format!("role {:?}", self.arn.name())
    }

    async fn observe(&self) -> Result<Option<LiveRole>> {
        let role = async { self.aws.iam().get_role().role_name(self.arn.name()).send().aws().await };
        let Some((role, attached, inline)) =
            try_join!(role, self.attached(), self.inline()).unless(NOT_FOUND)?
        else {
            return Ok(None);
        };
        // A new role may come back with its unique id in place of its ARN.
        let role = role.role.filter(|role| role.arn.starts_with("arn:"));
        let role = role
            .ok_or_else(|| Error::new("IAM does not show its ARN yet").transient_for(Error::PROPAGATION))?;
        Ok(Some(LiveRole {
            described: role.clone(),
            arn: role.arn,
            unique_id: role.role_id,
            trust: decoded(&role.assume_role_policy_document.unwrap_or_default()),
            permissions_boundary: role
                .permissions_boundary
                .and_then(|boundary| boundary.permissions_boundary_arn),
            attached,
            inline,
            tags: from_iam(role.tags),
        }))
    }

    fn claim(&self, live: &LiveRole) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn confirms(&self, claim: Option<&Claim>) -> Result<bool> {
        let reply =
            self.aws.iam().get_role().role_name(self.arn.name()).send().aws().await.unless(NOT_FOUND)?;
        let tags = reply.and_then(|reply| reply.role).map(|role| from_iam(role.tags));
        Ok(tags.as_ref().map(Claim::from_tags).as_ref() == claim)
    }

    fn notepad(&self, live: &LiveRole) -> Option<Notepad> {
        Some(Notepad::in_tags(&live.tags))
    }

    async fn write_note(&self, _: &LiveRole, edit: NoteEdit) -> Result<()> {
        self.retag(edit.into()).await.retry_on(NOT_FOUND, "")
    }

    async fn set_owner_tag(&self, live: &LiveRole, owner_tag: Option<&OwnerTag>) -> Result<()> {
        let mut changes = TagChanges::of_owner(owner_tag);
        if owner_tag.is_none() {
            changes.remove.extend(Grants::default().changes(&live.tags).remove);
        }
        self.retag(changes).await.retry_on(NOT_FOUND, "")
    }

    async fn delete(&self, live: &LiveRole, _: &Job) -> Result<()> {
        let (iam, name) = (self.aws.iam(), self.arn.name());
        let profiles = iam.list_instance_profiles_for_role().role_name(name).into_paginator().items().send();
        for profile in profiles.try_collect().aws().await.unless(NOT_FOUND)?.unwrap_or_default() {
            let request =
                iam.remove_role_from_instance_profile().instance_profile_name(profile.instance_profile_name);
            request.role_name(name).send().aws().await.unless(NOT_FOUND)?;
        }
        self.strip(live.attached.iter().collect(), live.inline.keys().collect()).await?;
        iam.delete_role()
            .role_name(name)
            .send()
            .aws()
            .await
            .retry_on("DeleteConflict", "")
            .unless(NOT_FOUND)
            .map(drop)
    }
}

impl RoleAt {
    async fn attached(&self) -> Result<BTreeSet<String>> {
        let listing = self.aws.iam().list_attached_role_policies().role_name(self.arn.name());
        let policies = listing.into_paginator().items().send().try_collect().aws().await?;
        Ok(policies.into_iter().filter_map(|policy| policy.policy_arn).collect())
    }

    async fn inline(&self) -> Result<BTreeMap<String, String>> {
        let (iam, role) = (self.aws.iam(), self.arn.name());
        let names = iam
            .list_role_policies()
            .role_name(role)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .aws()
            .await?;
        let policies = names.into_iter().map(|name| async move {
            // A policy that has just been deleted must not make the role look deleted.
            let policy = iam
                .get_role_policy()
                .role_name(role)
                .policy_name(&name)
                .send()
                .aws()
                .await
                .unless(NOT_FOUND)?;
            Ok::<_, Error>(policy.map(|policy| (name, decoded(&policy.policy_document))))
        });
        Ok(try_join_all(policies).await?.into_iter().flatten().collect())
    }

    pub(super) async fn strip(&self, attached: Vec<&String>, inline: Vec<&String>) -> Result<()> {
        let (iam, role) = (self.aws.iam(), self.arn.name());
        for arn in attached {
            iam.detach_role_policy().role_name(role).policy_arn(arn).send().aws().await.unless(NOT_FOUND)?;
        }
        for name in inline {
            iam.delete_role_policy()
                .role_name(role)
                .policy_name(name)
                .send()
                .aws()
                .await
                .unless(NOT_FOUND)?;
        }
        Ok(())
    }

    /// Sets before it removes, since a digest may move from one tag to another.
    pub(super) async fn record(&self, grants: &Grants, tags: &mut BTreeMap<String, String>) -> Result<()> {
        let TagChanges { remove, set } = grants.changes(tags);
        tags.retain(|key, _| !remove.contains(key));
        tags.extend(set.clone());
        self.retag(TagChanges { remove: Vec::new(), set }).await?;
        self.retag(TagChanges { remove, set: BTreeMap::new() }).await
    }

    pub async fn retag(&self, changes: TagChanges) -> Result<()> {
        let (iam, name) = (self.aws.iam(), self.arn.name());
        retag_iam!(changes, iam.untag_role().role_name(name), iam.tag_role().role_name(name))
    }
}

/// IAM percent-encodes the documents that it returns.
fn decoded(document: &str) -> String {
    match document.trim_start().starts_with('{') {
        true => document.to_owned(),
        false => percent_decode_str(document).decode_utf8_lossy().into_owned(),
    }
}
