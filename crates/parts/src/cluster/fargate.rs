//! A Fargate profile. Only its tags can change, and a cluster creates or deletes one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_eks::types::{FargateProfile, FargateProfileSelector, FargateProfileStatus as Status};
use eks_engine::{
    Claim, Comparison, Error, ErrorKind, Job, Lock, NoteEdit, Notepad, Outcome, Owner, OwnerTag, Part,
    Progress, Remote, Result, Run, lock,
};
use serde::Serialize;

use super::live::NOT_FOUND;
use super::pending_pods;
use super::selector::Selector;
use super::terms::strings;
use super::update::when_idle;
use crate::clients::{Aws, AwsResult};
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields};

const KIND: &str = "fargate-profile";
/// The tag with the resource's `name`. A replacement profile has a different name in EKS.
pub const NAME_TAG: &str = "terraform-provider-eks/name";
/// A private endpoint is often unreachable for good, so an optional step waits for it only briefly.
const PRIVATE_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct ProfileAt {
    pub aws: Aws,
    pub cluster: String,
    pub name: String,
}

/// The fields that cannot change after a profile is created.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Placement {
    pub selectors: BTreeSet<Selector>,
    pub subnet_ids: BTreeSet<String>,
    pub role_arn: String,
}

pub struct LiveProfile {
    pub arn: String,
    pub status: Status,
    issues: Vec<String>,
    pub placement: Placement,
    /// In the order in which they were given.
    pub selectors: Vec<Selector>,
    pub tags: BTreeMap<String, String>,
}

pub struct Profile {
    pub at: ProfileAt,
    pub resource_name: String,
    pub placement: Placement,
    pub tags: WantedTags,
}

impl LiveProfile {
    fn new(profile: FargateProfile) -> Option<Self> {
        let selectors: Vec<_> = profile.selectors.into_iter().flatten().map(Selector::from).collect();
        let issues = profile.health.iter().flat_map(|health| health.issues());
        Some(Self {
            arn: profile.fargate_profile_arn?,
            status: profile.status?,
            issues: issues.filter_map(|issue| issue.message.clone()).collect(),
            placement: Placement {
                selectors: selectors.iter().cloned().collect(),
                subnet_ids: profile.subnets.into_iter().flatten().collect(),
                role_arn: profile.pod_execution_role_arn.unwrap_or_default(),
            },
            selectors,
            tags: profile.tags.into_iter().flatten().collect(),
        })
    }

    fn condition(&self) -> String {
        self.issues.iter().fold(format!("is {}", self.status), |all, issue| format!("{all}: {issue}"))
    }
}

pub async fn profiles(aws: &Aws, cluster: &str) -> Result<Vec<ProfileAt>> {
    let names = super::listing::fargate_profile_names(aws, cluster).await?.into_iter();
    Ok(names.map(|name| ProfileAt { aws: aws.clone(), cluster: cluster.to_owned(), name }).collect())
}

impl FromReference for ProfileAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, name] = fields(reference, KIND)?.map(str::to_owned);
        Some(Self { aws: aws.clone(), cluster, name })
    }
}

impl ProfileAt {
    /// Makes the profiles of this run take turns. Conflicts with other runs are handled by retrying.
    async fn lock(&self) -> Lock {
        lock(self.aws.account().arn("eks", format!("fargateprofile/{}", self.cluster))).await
    }

    /// Whether the profile has the owner tag of `owner`. For a new profile, this waits until its tags are visible.
    pub async fn belongs_to(&self, owner: &Owner, run: &Run) -> Result<bool> {
        let look = || async {
            let Some(live) = self.observe().await? else { return Ok(Some(false)) };
            Ok(match self.claim(&live) {
                Claim::Owned(Some(owner_tag)) => Some(owner_tag.owner == *owner),
                _ => (live.status != Status::Creating).then_some(false),
            })
        };
        Ok(run.poll_for("its owner tag", Error::PROPAGATION, look).await?.unwrap_or(false))
    }
}

#[async_trait]
impl Remote for ProfileAt {
    type Live = LiveProfile;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}", self.cluster, self.name)
    }

    fn title(&self) -> String {
        format!("Fargate profile {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<LiveProfile>> {
        let request = self.aws.eks().describe_fargate_profile().cluster_name(&self.cluster);
        let reply = request.fargate_profile_name(&self.name).send().aws().await.unless(NOT_FOUND)?;
        let Some(profile) = reply.and_then(|reply| reply.fargate_profile) else { return Ok(None) };
        LiveProfile::new(profile)
            .map(Some)
            .ok_or_else(|| Error::new("EKS describes it without an ARN or a status"))
    }

    fn claim(&self, live: &LiveProfile) -> Claim {
        Claim::from_tags(&live.tags)
    }

    fn notepad(&self, live: &LiveProfile) -> Option<Notepad> {
        Some(Notepad::in_tags(&live.tags))
    }

    async fn write_note(&self, live: &LiveProfile, edit: NoteEdit) -> Result<()> {
        retag_eks(&self.aws, &live.arn, edit.into()).await
    }

    fn busy(&self, live: &LiveProfile) -> Option<String> {
        matches!(live.status, Status::Creating | Status::Deleting).then(|| live.status.to_string())
    }

    async fn set_owner_tag(&self, live: &LiveProfile, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, _: &LiveProfile, job: &Job) -> Result<()> {
        let _lock = self.lock().await;
        let request = self.aws.eks().delete_fargate_profile().cluster_name(&self.cluster);
        when_idle(request.fargate_profile_name(&self.name).send().aws().await).unless(NOT_FOUND)?;
        job.wait("it to be deleted", || async {
            match self.observe().await? {
                None => Ok(Progress::Done(())),
                Some(live) if live.status == Status::DeleteFailed => {
                    Err(Error::new(format!("it {}", live.condition())))
                }
                Some(live) => Ok(Progress::Waiting(live.status.to_string())),
            }
        })
        .await
    }
}

#[async_trait]
impl Part for Profile {
    type Remote = ProfileAt;

    fn remote(&self) -> &ProfileAt {
        &self.at
    }

    fn compare(&self, live: &LiveProfile, comparison: &mut Comparison) {
        match live.status {
            Status::Active => {}
            Status::Creating => comparison.differs(live.condition()),
            _ => comparison.departs(live.condition()),
        }
        if live.placement != self.placement {
            comparison.departs("selectors, subnets or role changed");
        }
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let _lock = self.at.lock().await;
        let selectors = self.placement.selectors.iter().map(|Selector { namespace, labels }| {
            let labels = (!labels.is_empty()).then(|| labels.clone().into_iter().collect());
            FargateProfileSelector::builder().namespace(namespace).set_labels(labels).build()
        });
        let request = self.at.aws.eks().create_fargate_profile().cluster_name(&self.at.cluster);
        let request = request
            .fargate_profile_name(&self.at.name)
            .pod_execution_role_arn(&self.placement.role_arn)
            .set_subnets(Some(strings(&self.placement.subnet_ids)))
            .set_selectors(Some(selectors.collect()))
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()))
            .tags(NAME_TAG, &self.resource_name);
        when_idle(request.send().aws().await)
            .retry_on("InvalidParameterException", "Misconfigured PodExecutionRole")
            .advise_on(
                "ResourceLimitExceededException",
                "A changed profile is created before the old one is deleted, so both count against the quota: \
                 put more selectors in fewer profiles, or raise the quota.",
            )?;
        job.wait("it to become ACTIVE", || async {
            match self.at.observe().await? {
                Some(live) if live.status == Status::Active => Ok(Progress::Done(())),
                Some(live) if live.status != Status::Creating => {
                    Err(Error::new(format!("it {}", live.condition())))
                }
                _ => Ok(Progress::Waiting("CREATING".to_owned())),
            }
        })
        .await
    }

    async fn update(&self, live: &LiveProfile, job: &Job) -> Result<()> {
        // An earlier attempt has left an unusable profile under this name.
        if live.status != Status::Active || live.placement != self.placement {
            self.at.delete(live, job).await?;
            return self.create(job).await;
        }
        retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await
    }

    /// Reschedules pending pods. The profile works without that, so an unreachable cluster is not an error.
    async fn await_ready(&self, _: &LiveProfile, job: &Job) -> Result<()> {
        let ProfileAt { aws, cluster, .. } = &self.at;
        let reschedule = || async {
            let is_private = !aws.cluster(cluster).await?.has_public_endpoint;
            pending_pods::reschedule(aws, cluster, &self.placement.selectors).await.map_err(|error| {
                match error.kind {
                    ErrorKind::Transient(patience) if is_private => {
                        error.transient_for(patience.min(PRIVATE_PATIENCE))
                    }
                    _ => error,
                }
            })
        };
        match job.retry(reschedule).await {
            Err(error) if error.kind != ErrorKind::Stopped => {
                tracing::warn!(
                    "{}: pods that are Pending stay Pending until they are restarted: {error}",
                    self.at.title()
                );
                Ok(())
            }
            done => done,
        }
    }
}
