//! A service account and its role annotation. The account may belong to anyone, so a destroy removes only what this
//! provider added, and restores the role that the account had before.

use std::collections::BTreeMap;

use async_trait::async_trait;
use eks_engine::{
    Claim, Comparison, Edit, Edits, Job, Part, Remote, Result, Reverted, Shared, Users, acquire, release,
};
use eks_policy::RoleArn;
use k8s_openapi::api::core::v1 as core;
use kube::{Api, ResourceExt};

use super::shared;
use crate::clients::{Aws, KubeResult};
use crate::{FromReference, are_namesakes, fields};

pub const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
const FORMER_ROLE: &str = "terraform-provider-eks/former-role-arn";
const AUDIENCE: &str = "eks.amazonaws.com/audience";
/// The user that has set the audience.
const AUDIENCE_USER: &str = "terraform-provider-eks/audience-of";
const KIND: &str = "service-account";

#[derive(Clone)]
pub struct ServiceAccountAt {
    pub aws: Aws,
    pub cluster: String,
    pub account: eks_policy::ServiceAccount,
}

pub struct ServiceAccount {
    pub at: ServiceAccountAt,
    /// `None` under Pod Identity, which needs the account and no annotation.
    pub role_arn: Option<RoleArn>,
    /// The audience of its tokens, unless that is the default.
    pub audience: Option<String>,
}

/// The value of a user's annotation is the role that this user wants. When one user releases the account, the role
/// annotation changes to the remaining user's role.
fn users(annotations: &BTreeMap<String, String>) -> Users {
    Users::read("role", annotations)
}

/// The role that the users other than `user_id` want, or else the role from before the first user.
fn role_without(user_id: &str, annotations: &BTreeMap<String, String>) -> Option<String> {
    let users = users(annotations);
    let others = users.user_ids.iter().filter(|other| *other != user_id).map(|other| users.user_key(other));
    let keys = others.chain([FORMER_ROLE.to_owned()]);
    keys.filter_map(|key| annotations.get(&key)).find(|role| !role.is_empty()).cloned()
}

/// The edit that takes `user_id`'s role off the account, unless someone has set another since.
fn withdraw(user_id: &str, annotations: &BTreeMap<String, String>) -> Edits {
    let ours = annotations.get(&users(annotations).user_key(user_id));
    let is_in_force = ours.is_some() && ours == annotations.get(ROLE_ANNOTATION);
    let role = is_in_force.then(|| (ROLE_ANNOTATION.to_owned(), role_without(user_id, annotations)));
    let has_set_audience = annotations.get(AUDIENCE_USER).is_some_and(|user| user == user_id);
    let audience = [AUDIENCE, AUDIENCE_USER].into_iter().filter(|_| has_set_audience);
    role.into_iter().chain(audience.map(|key| (key.to_owned(), None))).collect()
}

impl FromReference for ServiceAccountAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, namespace, name] = fields(reference, KIND)?;
        let account = eks_policy::ServiceAccount::new(namespace, name).ok()?;
        Some(Self { aws: aws.clone(), cluster: cluster.to_owned(), account })
    }
}

impl ServiceAccountAt {
    /// The ARN in its role annotation.
    pub async fn annotated_role(&self) -> Result<Option<String>> {
        let account = self.api().await?.get_metadata_opt(&self.account.name).kube().await?;
        Ok(account.and_then(|account| account.annotations().get(ROLE_ANNOTATION).cloned()))
    }

    async fn api(&self) -> Result<Api<core::ServiceAccount>> {
        Ok(Api::namespaced(self.aws.kube(&self.cluster).await?.client.clone(), &self.account.namespace))
    }
}

#[async_trait]
impl Remote for ServiceAccountAt {
    type Live = core::ServiceAccount;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}/{}", self.cluster, self.account.namespace, self.account.name)
    }

    fn title(&self) -> String {
        format!("service account {}", self.account)
    }

    async fn observe(&self) -> Result<Option<Self::Live>> {
        if self.aws.find_cluster(&self.cluster).await?.is_none() {
            return Ok(None);
        }
        self.api().await?.get_opt(&self.account.name).kube().await
    }

    fn claim(&self, live: &Self::Live) -> Claim {
        users(live.annotations()).claim()
    }

    fn users(&self, live: &Self::Live) -> Users {
        users(live.annotations())
    }

    async fn delete(&self, live: &Self::Live, job: &Job) -> Result<()> {
        release(self, live, job).await
    }
}

#[async_trait]
impl Shared for ServiceAccountAt {
    const ATOMIC: bool = true;

    async fn record(&self, live: &core::ServiceAccount, mut changes: Edits, job: &Job) -> Result<()> {
        changes.extend(withdraw(job.user_id(), live.annotations()));
        if self.users(live).user_ids.len() == 1 {
            changes.insert(FORMER_ROLE.to_owned(), None);
        }
        shared::annotate(&self.api().await?, live, changes).await
    }

    async fn revert(&self, live: &core::ServiceAccount, _: Edits, _: &Job) -> Result<Reverted> {
        shared::delete(&self.api().await?, live).await.map(|()| Reverted::WithRecord)
    }
}

#[async_trait]
impl Edit for ServiceAccount {
    fn is_there(&self, _: &core::ServiceAccount) -> bool {
        true
    }

    fn value(&self, _: &core::ServiceAccount) -> Result<String> {
        Ok(self.wanted())
    }

    async fn begin(&self, job: &Job) -> Result<()> {
        let mut annotations = users(&BTreeMap::new()).first(job.user_id(), &self.wanted());
        annotations.extend(self.role_arn.as_ref().map(|role| (ROLE_ANNOTATION.to_owned(), role.to_string())));
        annotations.extend(self.audience_annotations(job));
        let mut account = core::ServiceAccount::default();
        account.metadata.name = Some(self.at.account.name.clone());
        account.metadata.annotations = Some(annotations);
        shared::create(&self.at.api().await?, &account).await
    }

    async fn apply(&self, live: &core::ServiceAccount, mut changes: Edits, job: &Job) -> Result<()> {
        let annotations = live.annotations();
        changes.extend(withdraw(job.user_id(), annotations));
        if self.role_arn.is_some() {
            changes.insert(ROLE_ANNOTATION.to_owned(), Some(self.wanted()));
        }
        changes.extend(self.audience_annotations(job).map(|(key, value)| (key, Some(value))));
        if users(annotations).user_ids.is_empty() {
            // An imported account already names our role, which must not come back when that is gone.
            let former = annotations.get(ROLE_ANNOTATION).filter(|role| **role != self.wanted());
            changes.insert(FORMER_ROLE.to_owned(), former.cloned());
        }
        shared::annotate(&self.at.api().await?, live, changes).await
    }
}

#[async_trait]
impl Part for ServiceAccount {
    type Remote = ServiceAccountAt;

    fn remote(&self) -> &ServiceAccountAt {
        &self.at
    }

    fn compare(&self, live: &core::ServiceAccount, comparison: &mut Comparison) {
        let (annotations, users) = (live.annotations(), users(live.annotations()));
        let wanted = self.wanted();
        let is_recorded =
            users.user_ids.iter().any(|user_id| annotations.get(&users.user_key(user_id)) == Some(&wanted));
        if !is_recorded || (self.role_arn.is_some() && annotations.get(ROLE_ANNOTATION) != Some(&wanted)) {
            comparison.differs(format!("{ROLE_ANNOTATION} changed"));
        }
        let setter =
            annotations.get(AUDIENCE_USER).and_then(|user_id| annotations.get(&users.user_key(user_id)));
        if (self.audience.is_some() || setter == Some(&wanted))
            && annotations.get(AUDIENCE) != self.audience.as_ref()
        {
            comparison.differs(format!("{AUDIENCE} changed"));
        }
    }

    /// Release 0.1.0 let several roles use one account. In that case, the role that is in force keeps the account.
    fn conflicting_users(&self, live: &core::ServiceAccount) -> Vec<String> {
        let (annotations, users, wanted) = (live.annotations(), users(live.annotations()), self.wanted());
        if wanted.is_empty() || annotations.get(ROLE_ANNOTATION) == Some(&wanted) {
            return Vec::new();
        }
        let wants_another = |user_id: &&String| {
            annotations.get(&users.user_key(user_id)).is_some_and(|role| !role.is_empty() && *role != wanted)
        };
        users.user_ids.iter().filter(wants_another).cloned().collect()
    }

    fn is_with_namesake(&self, live: &core::ServiceAccount) -> bool {
        live.annotations().get(ROLE_ANNOTATION).is_some_and(|role| are_namesakes(role, &self.wanted()))
    }

    async fn create(&self, job: &Job) -> Result<()> {
        acquire(self, None, job).await
    }

    async fn update(&self, live: &core::ServiceAccount, job: &Job) -> Result<()> {
        acquire(self, Some(live), job).await
    }
}

impl ServiceAccount {
    fn audience_annotations(&self, job: &Job) -> impl Iterator<Item = (String, String)> {
        let pairs = self
            .audience
            .clone()
            .map(|audience| [(AUDIENCE, audience), (AUDIENCE_USER, job.user_id().to_owned())]);
        pairs.into_iter().flatten().map(|(key, value)| (key.to_owned(), value))
    }

    fn wanted(&self) -> String {
        self.role_arn.as_ref().map(ToString::to_string).unwrap_or_default()
    }
}
