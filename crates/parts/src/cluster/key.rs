//! The KMS key that is created for a cluster. KMS assigns a key's ARN, so the part's reference is the key's alias.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_kms::config::retry::RetryConfig;
use aws_sdk_kms::types::{KeyState, Tag};
use eks_engine::{
    AssignedId, Claim, Comparison, Error, Job, Outcome, Owner, OwnerTag, Part, Remote, Result, Unnamed,
    find_or_create,
};
use eks_policy::Arn;
use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::key_policy::KeyPolicy;
use super::live::{self, LiveCluster};
use crate::FromReference;
use crate::clients::{Aws, AwsResult};
use crate::tags::{TagChanges, WantedTags};

const ALIAS_PREFIX: &str = "alias/terraform-provider-eks/";
/// Names the key's cluster, so that a key can be found even if its alias was never created.
const CLUSTER_TAG: &str = "terraform-provider-eks/cluster";
const NOT_FOUND: &str = "NotFoundException";
const DELETION_WINDOW_DAYS: i32 = 30;

#[derive(Clone)]
pub struct KeyAt {
    pub aws: Aws,
    pub cluster: String,
    /// The ARN from the state or from the create, which finds the key while it has no alias.
    pub arn: AssignedId<String>,
    /// Finds a key whose create stopped before the alias, and whose ARN therefore never reached the state.
    pub owner: Option<Owner>,
    pub reads_policy: bool,
}

pub struct LiveKey {
    id: String,
    pub arn: String,
    state: Option<KeyState>,
    has_alias: bool,
    rotates: bool,
    policy: Option<KeyPolicy>,
    tags: BTreeMap<String, String>,
}

pub struct Key {
    pub at: KeyAt,
    /// With `None`, the key's policy stays as it is.
    pub administrators: Option<BTreeSet<String>>,
    pub tags: WantedTags,
}

impl FromReference for KeyAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse::<Arn>().ok().filter(|arn| arn.service() == "kms")?;
        let cluster = arn.resource().strip_prefix(ALIAS_PREFIX)?.to_owned();
        Some(Self { aws: aws.clone(), cluster, arn: AssignedId::new(None), owner: None, reads_policy: false })
    }
}

impl LiveKey {
    pub fn administrators(&self) -> BTreeSet<String> {
        self.policy.as_ref().map(KeyPolicy::administrators).unwrap_or_default()
    }

    fn is_pending_deletion(&self) -> bool {
        self.state == Some(KeyState::PendingDeletion)
    }
}

impl KeyAt {
    async fn refuse_while_in_use(&self, key: &LiveKey, counts: impl Fn(&LiveCluster) -> bool) -> Result<()> {
        let cluster = live::describe(&self.aws, &self.cluster).await?.filter(|cluster| counts(cluster));
        if cluster.is_none_or(|cluster| cluster.configuration.kms_key_arn.as_ref() != Some(&key.arn)) {
            return Ok(());
        }
        let error = Error::new(format!("cluster {:?} still exists and is encrypted with it", self.cluster));
        Err(error.advise("Delete the cluster first, or give it its owner tag back."))
    }

    fn alias(&self) -> String {
        format!("{ALIAS_PREFIX}{}", self.cluster)
    }

    /// `id` is the alias or a key's ARN.
    async fn describe(&self, id: &str) -> Result<Option<LiveKey>> {
        let reply = self.aws.kms().describe_key().key_id(id).send().aws().await.unless(NOT_FOUND)?;
        let Some(key) = reply.and_then(|reply| reply.key_metadata) else { return Ok(None) };
        let arn = key.arn.unwrap_or_else(|| key.key_id.clone());
        let (rotates, tags, policy) =
            while_new(try_join!(self.rotates(&arn), self.tags_of(&arn), self.policy_of(&arn)))?;
        let has_alias = id == self.alias();
        Ok(Some(LiveKey { id: key.key_id, arn, state: key.key_state, has_alias, rotates, policy, tags }))
    }

    async fn rotates(&self, arn: &str) -> Result<bool> {
        Ok(self.aws.kms().get_key_rotation_status().key_id(arn).send().aws().await?.key_rotation_enabled)
    }

    async fn policy_of(&self, arn: &str) -> Result<Option<KeyPolicy>> {
        if !self.reads_policy {
            return Ok(None);
        }
        let reply = self.aws.kms().get_key_policy().key_id(arn).policy_name("default").send().aws().await?;
        let policy = serde_json::from_str(reply.policy().unwrap_or_default());
        policy
            .map(|json| Some(KeyPolicy(json)))
            .map_err(|why| Error::new(format!("its policy is not JSON: {why}")))
    }

    async fn tags_of(&self, arn: &str) -> Result<BTreeMap<String, String>> {
        let listing = self.aws.kms().list_resource_tags().key_id(arn).into_paginator().items().send();
        Ok(listing.try_collect().aws().await?.into_iter().map(|tag| (tag.tag_key, tag.tag_value)).collect())
    }

    /// The keys that were created for a cluster of this name. KMS cannot filter by tag, so this reads every key's tags.
    async fn list(&self) -> Result<Vec<(String, Claim)>> {
        let keys = self.aws.kms().list_keys().into_paginator().items().send().try_collect().aws().await?;
        let arns: Vec<_> = keys.into_iter().filter_map(|key| key.key_arn).collect();
        let of_cluster = |arn: String| async move {
            // A key that we may not read is not one of ours.
            let tags = self.tags_of(&arn).await.unless("AccessDeniedException").unless(NOT_FOUND)?;
            let tags = tags.flatten().filter(|tags| tags.get(CLUSTER_TAG) == Some(&self.cluster));
            Ok::<_, Error>(tags.map(|tags| (arn, Claim::from_tags(&tags))))
        };
        let found: Vec<_> = stream::iter(arns).map(of_cluster).buffered(8).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The ARNs that the key may have, if the alias does not exist.
    async fn arns_without_alias(&self) -> Result<Vec<String>> {
        match (self.arn.get(), &self.owner) {
            (None, Some(owner)) => {
                let keys = self.list().await?.into_iter();
                Ok(keys.filter(|(_, claim)| claim.is_of(owner)).map(|(arn, _)| arn).collect())
            }
            (known, _) => Ok(Vec::from_iter(known)),
        }
    }

    async fn retag(&self, id: &str, TagChanges { remove, set }: TagChanges) -> Result<()> {
        let kms = self.aws.kms();
        if !remove.is_empty() {
            kms.untag_resource().key_id(id).set_tag_keys(Some(remove)).send().aws().await?;
        }
        if !set.is_empty() {
            kms.tag_resource().key_id(id).set_tags(Some(to_kms(set)?)).send().aws().await?;
        }
        Ok(())
    }
}

/// KMS is eventually consistent: a key that one call has found may not be known to the next.
fn while_new<T>(result: Result<T>) -> Result<T> {
    result.retry_on(NOT_FOUND, "")
}

fn to_kms(tags: BTreeMap<String, String>) -> Result<Vec<Tag>> {
    tags.into_iter().map(|(key, value)| Tag::builder().tag_key(key).tag_value(value).build().aws()).collect()
}

#[async_trait]
impl Remote for KeyAt {
    type Live = LiveKey;

    const MAY_VETO: bool = true;

    fn reference(&self) -> String {
        self.aws.account().arn("kms", self.alias())
    }

    fn title(&self) -> String {
        format!("KMS key {:?}", self.alias())
    }

    async fn observe(&self) -> Result<Option<LiveKey>> {
        if let Some(key) = self.describe(&self.alias()).await? {
            return Ok(Some(key));
        }
        for arn in self.arns_without_alias().await? {
            if let Some(key) = self.describe(&arn).await?.filter(|key| !key.is_pending_deletion()) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn leads(&self, live: &LiveKey) -> Vec<String> {
        vec![live.arn.clone()]
    }

    async fn follow(&self, leads: &[String]) {
        if let [arn] = leads {
            drop(try_join!(self.rotates(arn), self.tags_of(arn)));
        }
    }

    fn claim(&self, live: &LiveKey) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn set_owner_tag(&self, live: &LiveKey, owner_tag: Option<&OwnerTag>) -> Result<()> {
        while_new(self.retag(&live.id, TagChanges::of_owner(owner_tag)).await)?;
        // A key that is handed over must free the alias for the next key.
        if owner_tag.is_none() && live.has_alias {
            self.aws.kms().delete_alias().alias_name(self.alias()).send().aws().await.unless(NOT_FOUND)?;
        }
        Ok(())
    }

    /// A destroy skips a cluster that has lost its owner tag, and that cluster could not be recovered without its key.
    async fn veto(&self, live: &LiveKey) -> Result<()> {
        let stays = |cluster: &LiveCluster| {
            !cluster.is_leaving() && !Claim::from_tags(&cluster.tags).has_owner_of(&self.claim(live))
        };
        self.refuse_while_in_use(live, stays).await
    }

    async fn guard(&self, live: &LiveKey) -> Result<()> {
        self.veto(live).await
    }

    async fn delete(&self, live: &LiveKey, _: &Job) -> Result<()> {
        self.refuse_while_in_use(live, |_| true).await?;
        let kms = self.aws.kms();
        if !live.is_pending_deletion() {
            let request = kms.schedule_key_deletion().key_id(&live.id);
            let scheduled = request.pending_window_in_days(DELETION_WINDOW_DAYS).send().aws().await;
            while_new(scheduled).retry_on("KMSInvalidStateException", "")?;
        }
        kms.delete_alias().alias_name(self.alias()).send().aws().await.unless(NOT_FOUND).map(drop)
    }
}

#[async_trait]
impl Part for Key {
    type Remote = KeyAt;

    fn remote(&self) -> &KeyAt {
        &self.at
    }

    fn compare(&self, live: &LiveKey, comparison: &mut Comparison) {
        if let Some(state) = live.state.as_ref().filter(|state| **state != KeyState::Enabled) {
            comparison.differs(format!("is {state}"));
        }
        comparison.field("alias", &true, &live.has_alias);
        comparison.field("rotation", &true, &live.rotates);
        if let Some(administrators) = &self.administrators {
            comparison.field("administrators", administrators, &live.administrators());
        }
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        find_or_create(self, job).await
    }

    async fn update(&self, live: &LiveKey, _: &Job) -> Result<()> {
        while_new(self.repair(live).await)
    }
}

#[async_trait]
impl Unnamed for Key {
    type Id = String;

    const LISTING_DELAY: Duration = Duration::from_secs(15);

    fn id(&self) -> &AssignedId<String> {
        &self.at.arn
    }

    async fn list(&self) -> Result<Vec<(String, Claim)>> {
        self.at.list().await
    }

    async fn describe(&self, arn: &String) -> Result<Option<LiveKey>> {
        self.at.describe(arn).await
    }

    fn is_pending_deletion(&self, live: &LiveKey) -> bool {
        live.is_pending_deletion()
    }

    async fn send_create(&self, job: &Job) -> Result<String> {
        let mut tags = self.tags.with_owner_tag(&job.owner_tag);
        tags.insert(CLUSTER_TAG.to_owned(), self.at.cluster.clone());
        let description = format!("Encrypts the Kubernetes data of EKS cluster {}", self.at.cluster);
        let request = self.at.aws.kms().create_key().description(description).set_tags(Some(to_kms(tags)?));
        // The SDK's own retry after a lost reply would create a second key.
        let once = aws_sdk_kms::Config::builder().retry_config(RetryConfig::disabled());
        let reply = request.customize().config_override(once).send().aws().await?;
        let key = reply.key_metadata.ok_or_else(|| Error::new("kms:CreateKey answered without a key"))?;
        Ok(key.arn.unwrap_or(key.key_id))
    }

    async fn finish_create(&self, arn: &String) -> Result<()> {
        let key_id = arn.rsplit('/').next().unwrap_or(arn);
        self.create_alias(key_id).await
    }
}

impl Key {
    async fn repair(&self, live: &LiveKey) -> Result<()> {
        let kms = self.at.aws.kms();
        if live.is_pending_deletion() {
            kms.cancel_key_deletion().key_id(&live.id).send().aws().await?;
        }
        if live.state != Some(KeyState::Enabled) {
            kms.enable_key().key_id(&live.id).send().aws().await.retry_on("KMSInvalidStateException", "")?;
        }
        if !live.has_alias {
            self.create_alias(&live.id).await?;
        }
        if !live.rotates {
            kms.enable_key_rotation()
                .key_id(&live.id)
                .send()
                .aws()
                .await
                .retry_on("DisabledException", "")?;
        }
        if let Some((wanted, policy)) = self.administrators.as_ref().zip(live.policy.as_ref())
            && *wanted != policy.administrators()
        {
            let request = kms.put_key_policy().key_id(&live.id).policy_name("default");
            let reply = request.policy(policy.with_administrators(wanted)).send().aws().await;
            let reply = reply.retry_on("MalformedPolicyDocumentException", "invalid principals");
            reply.map_err(|error| error.at("encryption.administrators"))?;
        }
        self.at.retag(&live.id, self.tags.changes(&live.tags)).await
    }

    async fn create_alias(&self, key: &str) -> Result<()> {
        let request = self.at.aws.kms().create_alias().alias_name(self.at.alias()).target_key_id(key);
        while_new(request.send().aws().await).unless("AlreadyExistsException").map(drop)
    }
}
