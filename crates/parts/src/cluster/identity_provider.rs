//! The OIDC identity provider whose users a cluster accepts. A cluster has at most one, and only its tags can change.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_eks::types::{ConfigStatus, IdentityProviderConfig, OidcIdentityProviderConfigRequest, Update};
use eks_engine::{Claim, Comparison, Job, Outcome, OwnerTag, Part, Remote, Result};

use super::live::NOT_FOUND;
use super::update::{progress, when_idle};
use crate::clients::{Aws, AwsResult};
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields};

const KIND: &str = "identity-provider";

#[derive(Clone)]
pub struct IdentityProviderAt {
    pub aws: Aws,
    pub cluster: String,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Settings {
    pub name: String,
    pub issuer_url: String,
    pub client_id: String,
    pub username_claim: Option<String>,
    pub username_prefix: Option<String>,
    pub groups_claim: Option<String>,
    pub groups_prefix: Option<String>,
    pub required_claims: BTreeMap<String, String>,
}

pub struct LiveIdentityProvider {
    arn: String,
    status: Option<ConfigStatus>,
    pub settings: Settings,
    tags: BTreeMap<String, String>,
}

pub struct IdentityProvider {
    pub at: IdentityProviderAt,
    pub settings: Settings,
    pub tags: WantedTags,
}

impl FromReference for IdentityProviderAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster] = fields(reference, KIND)?;
        Some(Self { aws: aws.clone(), cluster: cluster.to_owned() })
    }
}

impl IdentityProviderAt {
    async fn await_update(&self, update: Option<Update>, job: &Job) -> Result<()> {
        let Some(id) = update.and_then(|update| update.id) else { return Ok(()) };
        job.wait("the cluster's update", || progress(&self.aws, &self.cluster, &id)).await
    }
}

#[async_trait]
impl Remote for IdentityProviderAt {
    type Live = LiveIdentityProvider;

    fn reference(&self) -> String {
        format!("{KIND}:{}", self.cluster)
    }

    fn title(&self) -> String {
        format!("the identity provider of cluster {:?}", self.cluster)
    }

    async fn observe(&self) -> Result<Option<LiveIdentityProvider>> {
        let eks = self.aws.eks();
        let listing =
            eks.list_identity_provider_configs().cluster_name(&self.cluster).into_paginator().items().send();
        let listed = listing.try_collect().aws().await.unless(NOT_FOUND)?;
        let Some(listed) = listed.and_then(|mut all| all.pop()) else { return Ok(None) };
        let request = eks.describe_identity_provider_config().cluster_name(&self.cluster);
        let reply = request.identity_provider_config(listed).send().aws().await.unless(NOT_FOUND)?;
        let text = |text: Option<String>| text.filter(|text| !text.is_empty());
        Ok(reply.and_then(|reply| reply.identity_provider_config?.oidc).map(|live| LiveIdentityProvider {
            arn: live.identity_provider_config_arn.unwrap_or_default(),
            status: live.status,
            settings: Settings {
                name: live.identity_provider_config_name.unwrap_or_default(),
                issuer_url: live.issuer_url.unwrap_or_default(),
                client_id: live.client_id.unwrap_or_default(),
                username_claim: text(live.username_claim),
                username_prefix: text(live.username_prefix),
                groups_claim: text(live.groups_claim),
                groups_prefix: text(live.groups_prefix),
                required_claims: live.required_claims.into_iter().flatten().collect(),
            },
            tags: live.tags.into_iter().flatten().collect(),
        }))
    }

    fn claim(&self, live: &LiveIdentityProvider) -> Claim {
        Claim::from_tags(&live.tags)
    }

    fn busy(&self, live: &LiveIdentityProvider) -> Option<String> {
        live.status.as_ref().filter(|status| **status != ConfigStatus::Active).map(ToString::to_string)
    }

    async fn set_owner_tag(&self, live: &LiveIdentityProvider, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, live: &LiveIdentityProvider, job: &Job) -> Result<()> {
        let config =
            IdentityProviderConfig::builder().r#type("oidc").name(&live.settings.name).build().aws()?;
        let request = self.aws.eks().disassociate_identity_provider_config().cluster_name(&self.cluster);
        let reply =
            when_idle(request.identity_provider_config(config).send().aws().await).unless(NOT_FOUND)?;
        self.await_update(reply.and_then(|reply| reply.update), job).await
    }
}

#[async_trait]
impl Part for IdentityProvider {
    type Remote = IdentityProviderAt;

    fn remote(&self) -> &IdentityProviderAt {
        &self.at
    }

    fn compare(&self, live: &LiveIdentityProvider, comparison: &mut Comparison) {
        if live.status == Some(ConfigStatus::Deleting) {
            return comparison.departs("is DELETING");
        }
        comparison.field("settings", &self.settings, &live.settings);
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let settings = self.settings.clone();
        let claims = Some(settings.required_claims).filter(|claims| !claims.is_empty());
        let oidc = OidcIdentityProviderConfigRequest::builder()
            .identity_provider_config_name(settings.name)
            .issuer_url(settings.issuer_url)
            .client_id(settings.client_id)
            .set_username_claim(settings.username_claim)
            .set_username_prefix(settings.username_prefix)
            .set_groups_claim(settings.groups_claim)
            .set_groups_prefix(settings.groups_prefix)
            .set_required_claims(claims.map(|claims| claims.into_iter().collect()));
        let request = self.at.aws.eks().associate_identity_provider_config().cluster_name(&self.at.cluster);
        let request = request.set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        let reply = when_idle(request.oidc(oidc.build().aws()?).send().aws().await)?;
        self.at.await_update(reply.update, job).await
    }

    async fn update(&self, live: &LiveIdentityProvider, job: &Job) -> Result<()> {
        if live.settings == self.settings {
            return retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await;
        }
        self.at.delete(live, job).await?;
        self.create(job).await
    }
}
