//! The IAM OIDC provider that lets a cluster's pods assume roles.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use eks_engine::{AssignedId, Claim, Comparison, Error, Job, Outcome, OwnerTag, Part, Remote, Result};
use eks_policy::OidcProviderArn;
use eks_policy::trust::AUDIENCE;

use super::live::LiveCluster;
use crate::clients::{Aws, AwsResult};
use crate::tagging::{from_iam, retag_iam, to_iam};
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields};

const KIND: &str = "oidc-provider";
const NOT_FOUND: &str = "NoSuchEntity";

/// The provider's ARN contains the issuer, which EKS assigns. So the ARN is unknown until the cluster is up, and the
/// provider of a deleted cluster stays in the ledger until it is deleted too.
#[derive(Clone)]
pub struct OidcProviderAt {
    pub aws: Aws,
    /// The cluster's part assigns it, with [`arn_for`].
    pub arn: AssignedId<OidcProviderArn>,
}

pub struct LiveOidcProvider {
    arn: String,
    pub audiences: BTreeSet<String>,
    tags: BTreeMap<String, String>,
}

/// Audiences that someone else has added stay.
pub struct OidcProvider {
    pub at: OidcProviderAt,
    /// The audiences besides STS's, and those that the previous apply wanted.
    pub audiences: BTreeSet<String>,
    pub former_audiences: BTreeSet<String>,
    pub tags: WantedTags,
}

/// The ARN that the provider of `cluster` has, or would have.
pub fn arn_for(aws: &Aws, cluster: &LiveCluster) -> Option<OidcProviderArn> {
    let issuer = cluster.oidc_issuer.as_ref().filter(|_| !cluster.is_leaving())?;
    OidcProviderArn::for_issuer(aws.account(), issuer).ok()
}

impl FromReference for OidcProviderAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse().ok();
        let is_ours = arn.is_some() || fields::<1>(reference, KIND).is_some();
        is_ours.then(|| Self { aws: aws.clone(), arn: AssignedId::new(arn) })
    }
}

impl OidcProviderAt {
    async fn retag(&self, arn: &str, changes: TagChanges) -> Result<()> {
        let iam = self.aws.iam();
        retag_iam!(
            changes,
            iam.untag_open_id_connect_provider().open_id_connect_provider_arn(arn),
            iam.tag_open_id_connect_provider().open_id_connect_provider_arn(arn)
        )
    }
}

#[async_trait]
impl Remote for OidcProviderAt {
    type Live = LiveOidcProvider;

    fn reference(&self) -> String {
        self.arn.get().map_or_else(|| format!("{KIND}:none"), |arn| arn.to_string())
    }

    fn title(&self) -> String {
        "the IAM OIDC provider".to_owned()
    }

    async fn observe(&self) -> Result<Option<LiveOidcProvider>> {
        let Some(arn) = self.arn.get().map(|arn| arn.to_string()) else { return Ok(None) };
        let request = self.aws.iam().get_open_id_connect_provider().open_id_connect_provider_arn(&arn);
        Ok(request.send().aws().await.unless(NOT_FOUND)?.map(|provider| LiveOidcProvider {
            arn,
            audiences: provider.client_id_list().iter().cloned().collect(),
            tags: from_iam(provider.tags),
        }))
    }

    fn claim(&self, live: &LiveOidcProvider) -> Claim {
        Claim::from_tags(&live.tags)
    }

    async fn set_owner_tag(&self, live: &LiveOidcProvider, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.retag(&live.arn, TagChanges::of_owner(owner_tag)).await.retry_on(NOT_FOUND, "")
    }

    async fn delete(&self, live: &LiveOidcProvider, _: &Job) -> Result<()> {
        let request =
            self.aws.iam().delete_open_id_connect_provider().open_id_connect_provider_arn(&live.arn);
        request.send().aws().await.unless(NOT_FOUND).map(drop)
    }
}

impl OidcProvider {
    fn wanted(&self) -> BTreeSet<String> {
        self.audiences.iter().cloned().chain([AUDIENCE.to_owned()]).collect()
    }

    fn retired(&self, live: &LiveOidcProvider) -> BTreeSet<String> {
        &(&self.former_audiences & &live.audiences) - &self.wanted()
    }
}

#[async_trait]
impl Part for OidcProvider {
    type Remote = OidcProviderAt;

    fn remote(&self) -> &OidcProviderAt {
        &self.at
    }

    fn compare(&self, live: &LiveOidcProvider, comparison: &mut Comparison) {
        for audience in &self.wanted() - &live.audiences {
            comparison.differs(format!("lacks the audience {audience}"));
        }
        for audience in self.retired(live) {
            comparison.differs(format!("still has the audience {audience}"));
        }
        self.tags.compare(&live.tags, comparison);
    }

    /// IAM fetches the thumbprint itself.
    async fn create(&self, job: &Job) -> Result<()> {
        let arn = self.at.arn.get().ok_or_else(|| Error::new("EKS gives the cluster no OIDC issuer"))?;
        let request =
            self.at.aws.iam().create_open_id_connect_provider().url(format!("https://{}", arn.issuer()));
        let request = request
            .set_client_id_list(Some(Vec::from_iter(self.wanted())))
            .set_tags(to_iam(self.tags.with_owner_tag(&job.owner_tag))?);
        let reply = request.send().aws().await.retry_on("EntityAlreadyExists", "");
        self.at.aws.forget_lookups();
        reply
            .advise_on("LimitExceeded", "Delete the providers of clusters that are gone, or raise the quota.")
            .map(drop)
    }

    async fn update(&self, live: &LiveOidcProvider, _: &Job) -> Result<()> {
        for audience in &self.wanted() - &live.audiences {
            let request = self.at.aws.iam().add_client_id_to_open_id_connect_provider().client_id(audience);
            request.open_id_connect_provider_arn(&live.arn).send().aws().await?;
        }
        for audience in self.retired(live) {
            let request =
                self.at.aws.iam().remove_client_id_from_open_id_connect_provider().client_id(audience);
            request.open_id_connect_provider_arn(&live.arn).send().aws().await?;
        }
        self.at.aws.forget_lookups();
        self.at.retag(&live.arn, self.tags.changes(&live.tags)).await
    }
}
