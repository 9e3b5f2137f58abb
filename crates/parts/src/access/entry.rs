//! EKS's calls on one access entry, for the kinds of part that own or share one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_eks::types::{AccessScope, AccessScopeType};
use aws_smithy_types::DateTime;
use eks_engine::{Error, Outcome, Result};
use futures::try_join;

use super::principal::{Existence, Principal};
use crate::clients::{Aws, AwsResult};
use crate::fields;
use crate::tagging::retag_eks;
use crate::tags::TagChanges;

pub const STANDARD: &str = "STANDARD";
pub const CLUSTER_ADMIN: &str = "AmazonEKSClusterAdminPolicy";

/// EKS ties an entry to its principal's unique id and does not show that id, so this tag records it.
const PRINCIPAL_ID: &str = "terraform-provider-eks/principal-id";
const NOT_FOUND: &str = "ResourceNotFoundException";
/// How long to wait for a principal that the same apply has created. It is short, because the ARN may be misspelt.
const NEW_PRINCIPAL_DELAY: Duration = Duration::from_secs(15);

/// The namespaces of each access policy, by the policy's name. An empty set means the whole cluster.
pub type Policies = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone)]
pub struct EntryAt {
    pub aws: Aws,
    pub cluster: String,
    pub principal: Principal,
}

/// What an entry is created with.
#[derive(Clone, Default)]
pub struct Mapping {
    pub kind: String,
    pub username: Option<String>,
    pub groups: BTreeSet<String>,
    pub tags: BTreeMap<String, String>,
}

pub struct LiveEntry {
    arn: String,
    pub mapping: Mapping,
    pub policies: Policies,
    pub created: Option<DateTime>,
    /// The principal has been deleted and created again since, so the entry lets nobody in.
    pub is_stale: bool,
}

impl LiveEntry {
    pub fn is_admin(&self) -> bool {
        self.policies.get(CLUSTER_ADMIN).is_some_and(BTreeSet::is_empty)
    }
}

/// Whether an entry of this type can have access policies. Of the types for nodes, only Auto Mode's can.
pub fn takes_policies(entry_type: &str) -> bool {
    [STANDARD, "EC2"].contains(&entry_type)
}

/// The names of the access policies that EKS has.
pub async fn policy_names(aws: &Aws) -> Result<Vec<String>> {
    aws.once("access policies", async {
        let listed =
            aws.eks().list_access_policies().into_paginator().items().send().try_collect().aws().await?;
        Ok(listed.into_iter().filter_map(|policy| policy.name).collect())
    })
    .await
}

/// The principals that have an entry.
pub async fn principals(aws: &Aws, cluster: &str) -> Result<Vec<Principal>> {
    let listing = aws.eks().list_access_entries().cluster_name(cluster).into_paginator().items().send();
    let listed = unless_absent(listing.try_collect().aws().await)?;
    Ok(listed.into_iter().flatten().filter_map(|arn| arn.parse().ok()).collect())
}

/// A cluster that is gone, or whose mode is `CONFIG_MAP`, has no entries.
fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.says("InvalidRequestException", "authentication mode") => Ok(None),
        other => other.unless(NOT_FOUND),
    }
}

impl EntryAt {
    pub fn new(aws: &Aws, cluster: &str, principal: Principal) -> Self {
        Self { aws: aws.clone(), cluster: cluster.to_owned(), principal }
    }

    pub(super) fn parse(aws: &Aws, reference: &str, kind: &str) -> Option<Self> {
        let [cluster, principal] = fields(reference, kind)?;
        Some(Self::new(aws, cluster, principal.parse().ok()?))
    }

    pub(super) fn reference(&self, kind: &str) -> String {
        format!("{kind}:{}/{}", self.cluster, self.principal)
    }

    pub(super) fn title(&self) -> String {
        format!("the access entry of {}", self.principal)
    }

    pub async fn read(&self) -> Result<Option<LiveEntry>> {
        let request = self.aws.eks().describe_access_entry().cluster_name(&self.cluster);
        let reply = unless_absent(request.principal_arn(self.principal.to_string()).send().aws().await)?;
        let Some(entry) = reply.and_then(|reply| reply.access_entry) else { return Ok(None) };
        let mapping = Mapping {
            kind: entry.r#type.unwrap_or_else(|| STANDARD.to_owned()),
            username: entry.username,
            groups: entry.kubernetes_groups.into_iter().flatten().collect(),
            tags: entry.tags.into_iter().flatten().collect(),
        };
        let (existence, policies) = self.principal_and_policies(&mapping.kind).await?;
        let is_stale = match (existence, mapping.tags.get(PRINCIPAL_ID)) {
            (Existence::Exists(principal), Some(id)) => *id != principal.unique_id,
            (Existence::Exists(principal), None) => {
                entry.created_at.is_some_and(|created| created.secs() < principal.created.secs())
            }
            _ => false,
        };
        let arn = entry.access_entry_arn.unwrap_or_default();
        Ok(Some(LiveEntry { arn, mapping, policies, created: entry.created_at, is_stale }))
    }

    /// The rest of what there is to read about an entry of this type.
    pub(super) async fn principal_and_policies(&self, entry_type: &str) -> Result<(Existence, Policies)> {
        let policies =
            async { if takes_policies(entry_type) { self.policies().await } else { Ok(Policies::new()) } };
        try_join!(self.principal.look_up(&self.aws), policies)
    }

    async fn policies(&self) -> Result<Policies> {
        let request = self.aws.eks().list_associated_access_policies().cluster_name(&self.cluster);
        let listing = request.principal_arn(self.principal.to_string()).into_paginator().items().send();
        let listed = listing.try_collect().aws().await.retry_on(NOT_FOUND, "")?;
        let named = listed.into_iter().filter_map(|policy| {
            let namespaces = policy.access_scope.and_then(|scope| scope.namespaces).into_iter().flatten();
            Some((policy.policy_arn?.rsplit('/').next()?.to_owned(), namespaces.collect()))
        });
        Ok(named.collect())
    }

    pub(super) async fn create(&self, mut mapping: Mapping) -> Result<()> {
        match self.principal.look_up(&self.aws).await? {
            Existence::Exists(found) if found.arn != self.principal.to_string() => {
                let error = Error::new(format!("IAM knows this principal as {}", found.arn));
                return Err(error.advise("An access entry needs that exact ARN, with its path."));
            }
            Existence::Exists(found) => drop(mapping.tags.insert(PRINCIPAL_ID.to_owned(), found.unique_id)),
            Existence::Missing => {
                let error =
                    Error::new("IAM has no such principal").advise("Create it first, or correct its ARN.");
                return Err(error.transient_for(NEW_PRINCIPAL_DELAY));
            }
            Existence::Unknown => drop(mapping.tags.remove(PRINCIPAL_ID)),
        }
        let request = self.aws.eks().create_access_entry().cluster_name(&self.cluster);
        let mut request = request.principal_arn(self.principal.to_string());
        if mapping.kind == STANDARD {
            request =
                request.set_username(mapping.username.filter(|it| *it != self.principal.default_username()));
            request = request.set_kubernetes_groups(Some(mapping.groups.into_iter().collect()));
        }
        let request = request.r#type(mapping.kind).set_tags(Some(mapping.tags.into_iter().collect()));
        let created = request.send().aws().await.retry_on("ResourceInUseException", "");
        created.retry_on("InvalidParameterException", "invalid principal").map(drop)
    }

    /// Deletes the entry and creates it again. That is the only way to change its type or tie it to a new principal.
    pub(super) async fn renew(&self, mapping: Mapping, policies: &Policies) -> Result<()> {
        self.delete().await?;
        self.create(mapping).await?;
        for (name, namespaces) in policies {
            self.associate(name, namespaces).await?;
        }
        Ok(())
    }

    pub(super) async fn remap(&self, username: Option<&String>, groups: &BTreeSet<String>) -> Result<()> {
        let request = self.aws.eks().update_access_entry().cluster_name(&self.cluster);
        let request = request
            .principal_arn(self.principal.to_string())
            .username(username.cloned().unwrap_or_else(|| self.principal.default_username()))
            .set_kubernetes_groups(Some(groups.iter().cloned().collect()));
        request.send().aws().await.retry_on(NOT_FOUND, "").map(drop)
    }

    pub(super) async fn delete(&self) -> Result<()> {
        let request = self.aws.eks().delete_access_entry().cluster_name(&self.cluster);
        request.principal_arn(self.principal.to_string()).send().aws().await.unless(NOT_FOUND).map(drop)
    }

    pub(super) async fn retag(&self, live: &LiveEntry, changes: TagChanges) -> Result<()> {
        // The calls on tags have a not-found code of their own.
        retag_eks(&self.aws, &live.arn, changes)
            .await
            .retry_on("NotFoundException", "")
            .retry_on(NOT_FOUND, "")
    }

    /// Associates the policy, or changes its scope.
    pub(super) async fn associate(&self, policy: &str, namespaces: &BTreeSet<String>) -> Result<()> {
        let scope = match namespaces.is_empty() {
            true => AccessScope::builder().r#type(AccessScopeType::Cluster),
            false => AccessScope::builder()
                .r#type(AccessScopeType::Namespace)
                .set_namespaces(Some(namespaces.iter().cloned().collect())),
        };
        let request = self.aws.eks().associate_access_policy().cluster_name(&self.cluster);
        let request = request.principal_arn(self.principal.to_string()).policy_arn(self.policy_arn(policy));
        request.access_scope(scope.build()).send().aws().await.retry_on(NOT_FOUND, "principalArn").map(drop)
    }

    pub(super) async fn disassociate(&self, policy: &str) -> Result<()> {
        let request = self.aws.eks().disassociate_access_policy().cluster_name(&self.cluster);
        let request = request.principal_arn(self.principal.to_string()).policy_arn(self.policy_arn(policy));
        request.send().aws().await.unless(NOT_FOUND).map(drop)
    }

    fn policy_arn(&self, name: &str) -> String {
        format!("arn:{}:eks::aws:cluster-access-policy/{name}", self.aws.account().partition)
    }
}
