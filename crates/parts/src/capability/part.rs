//! Reads, creates, updates and deletes a capability.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_eks::operation::update_capability::builders::UpdateCapabilityFluentBuilder;
use aws_sdk_eks::types::{
    CapabilityDeletePropagationPolicy, CapabilityStatus as Status, CapabilitySummary, UpdateStatus,
};
use eks_engine::{
    Claim, Comparison, Error, Job, NoteEdit, Notepad, Outcome, OwnerTag, Part, Progress, Remote, Result,
};

use super::configuration::Configuration;
use crate::clients::{Aws, AwsResult, unless_denied};
use crate::cluster::live::NOT_FOUND;
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields};

const KIND: &str = "capability";

#[derive(Clone)]
pub struct CapabilityAt {
    pub aws: Aws,
    pub cluster: String,
    pub name: String,
}

pub struct LiveCapability {
    pub arn: String,
    pub kind: String,
    pub role_arn: String,
    pub configuration: Configuration,
    pub server_url: Option<String>,
    status: Status,
    issues: Vec<String>,
    pub tags: BTreeMap<String, String>,
}

pub struct Capability {
    pub at: CapabilityAt,
    pub kind: String,
    pub role_arn: String,
    pub configuration: Configuration,
    pub tags: WantedTags,
}

/// The name of the cluster's capability of this type, of which it has at most one.
pub async fn name_of_type(aws: &Aws, cluster: &str, kind: &str) -> Result<Option<String>> {
    let mut all = list(aws, cluster).await?.into_iter();
    Ok(all.find(|it| it.r#type().is_some_and(|each| each.as_str() == kind)).and_then(|it| it.capability_name))
}

/// The names of the capabilities that are not being deleted. There are none for a caller that may not list them.
pub async fn remaining(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let all = unless_denied(list(aws, cluster).await)?.into_iter().flatten();
    Ok(all.filter(|it| it.status != Some(Status::Deleting)).filter_map(|it| it.capability_name).collect())
}

pub(crate) async fn list(aws: &Aws, cluster: &str) -> Result<Vec<CapabilitySummary>> {
    aws.eks()
        .list_capabilities()
        .cluster_name(cluster)
        .into_paginator()
        .items()
        .send()
        .try_collect()
        .aws()
        .await
}

impl LiveCapability {
    fn condition(&self) -> String {
        self.issues.iter().fold(format!("is {}", self.status), |all, issue| format!("{all}: {issue}"))
    }
}

impl FromReference for CapabilityAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, name] = fields(reference, KIND)?.map(str::to_owned);
        Some(Self { aws: aws.clone(), cluster, name })
    }
}

#[async_trait]
impl Remote for CapabilityAt {
    type Live = LiveCapability;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}", self.cluster, self.name)
    }

    fn title(&self) -> String {
        format!("capability {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<LiveCapability>> {
        let request =
            self.aws.eks().describe_capability().cluster_name(&self.cluster).capability_name(&self.name);
        let reply = request.send().aws().await.unless(NOT_FOUND)?;
        Ok(reply.and_then(|reply| reply.capability).map(|live| LiveCapability {
            kind: live.r#type().map(|kind| kind.as_str().to_owned()).unwrap_or_default(),
            configuration: live.configuration().map(Configuration::read).unwrap_or_default(),
            server_url: live.configuration().and_then(|it| it.argo_cd()?.server_url.clone()),
            issues: live
                .health()
                .iter()
                .flat_map(|it| it.issues())
                .filter_map(|it| it.message.clone())
                .collect(),
            arn: live.arn.unwrap_or_default(),
            role_arn: live.role_arn.unwrap_or_default(),
            status: live.status.unwrap_or(Status::Creating),
            tags: live.tags.into_iter().flatten().collect(),
        }))
    }

    fn claim(&self, live: &LiveCapability) -> Claim {
        Claim::from_tags(&live.tags)
    }

    fn notepad(&self, live: &LiveCapability) -> Option<Notepad> {
        Some(Notepad::in_tags(&live.tags))
    }

    async fn write_note(&self, live: &LiveCapability, edit: NoteEdit) -> Result<()> {
        retag_eks(&self.aws, &live.arn, edit.into()).await
    }

    fn busy(&self, live: &LiveCapability) -> Option<String> {
        matches!(live.status, Status::Creating | Status::Updating | Status::Deleting)
            .then(|| live.status.to_string())
    }

    fn has_failed(&self, live: &LiveCapability) -> bool {
        live.status == Status::CreateFailed
    }

    async fn set_owner_tag(&self, live: &LiveCapability, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, _: &LiveCapability, job: &Job) -> Result<()> {
        let request =
            self.aws.eks().delete_capability().cluster_name(&self.cluster).capability_name(&self.name);
        when_ready(request.send().aws().await).unless(NOT_FOUND)?;
        job.wait("it to be deleted", || async {
            match self.observe().await? {
                Some(live) if live.status == Status::DeleteFailed => {
                    Err(Error::new(format!("it {}", live.condition())))
                }
                Some(live) => Ok(Progress::Waiting(live.status.to_string())),
                None => Ok(Progress::Done(())),
            }
        })
        .await
    }
}

impl Capability {
    async fn send(&self, request: UpdateCapabilityFluentBuilder, job: &Job) -> Result<()> {
        let CapabilityAt { aws, cluster, name } = &self.at;
        let reply = when_ready(request.cluster_name(cluster).capability_name(name).send().aws().await)?;
        let request = aws.eks().describe_update().name(cluster).capability_name(name);
        let request = request.set_update_id(reply.update.and_then(|update| update.id));
        job.wait("the update", || async {
            let update = request.clone().send().aws().await.retry_on(NOT_FOUND, "")?.update;
            match update.as_ref().and_then(|update| Some((update.status()?, update.errors()))) {
                Some((UpdateStatus::Successful, _)) => Ok(Progress::Done(())),
                Some((UpdateStatus::Failed | UpdateStatus::Cancelled, errors)) => {
                    let reasons = Vec::from_iter(errors.iter().filter_map(|error| error.error_message()));
                    Err(Error::new(format!("EKS could not update it: {}", reasons.join("; "))))
                }
                _ => Ok(Progress::Waiting("it is in progress".to_owned())),
            }
        })
        .await
    }
}

#[async_trait]
impl Part for Capability {
    type Remote = CapabilityAt;

    fn remote(&self) -> &CapabilityAt {
        &self.at
    }

    fn compare(&self, live: &LiveCapability, comparison: &mut Comparison) {
        match live.status {
            Status::Deleting => return comparison.departs(live.condition()),
            Status::Degraded | Status::CreateFailed | Status::DeleteFailed => {
                comparison.warn(live.condition())
            }
            _ => {}
        }
        comparison.field("role", &self.role_arn, &live.role_arn);
        self.configuration.compare(&live.configuration, comparison);
        self.tags.compare(&live.tags, comparison);
    }

    /// The fixed fields can differ only if a create was killed and is resumed with other arguments.
    async fn prepare(&self, live: Option<&LiveCapability>) -> Result<()> {
        let fixed = |kind: &str, configuration: &Configuration| {
            let argo_cd = configuration.argo_cd.clone().map(|it| (it.namespace, it.idc_instance_arn));
            (kind.to_owned(), argo_cd)
        };
        match live.filter(|live| live.status != Status::Deleting) {
            Some(live)
                if fixed(&live.kind, &live.configuration) != fixed(&self.kind, &self.configuration) =>
            {
                Err(Error::new(
                    "it exists, and EKS cannot change its type, namespace or Identity Center instance",
                )
                .advise("First apply the arguments that it was created with, or delete it in EKS."))
            }
            _ => Ok(()),
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let request = self.at.aws.eks().create_capability().cluster_name(&self.at.cluster);
        let request = request
            .capability_name(&self.at.name)
            .r#type(self.kind.as_str().into())
            .role_arn(&self.role_arn)
            .set_configuration(self.configuration.request()?)
            .delete_propagation_policy(CapabilityDeletePropagationPolicy::Retain)
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        // EKS may also mean that another capability has this type, which no wait would change.
        while_role_is_new(request.send().aws().await).retry_on("ResourceInUseException", "").map(drop)
    }

    async fn update(&self, live: &LiveCapability, job: &Job) -> Result<()> {
        let request = || self.at.aws.eks().update_capability();
        retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await?;
        if live.role_arn != self.role_arn {
            self.send(request().role_arn(&self.role_arn), job).await?;
        }
        for update in self.configuration.updates(&live.configuration)? {
            self.send(request().configuration(update), job).await?;
        }
        Ok(())
    }

    async fn await_ready(&self, live: &LiveCapability, _: &Job) -> Result<()> {
        match live.status {
            Status::CreateFailed => Err(Error::new(format!("it {}", live.condition()))
                .advise("Correct that, and replace the resource.")),
            _ => Ok(()),
        }
    }
}

fn while_role_is_new<T>(result: Result<T>) -> Result<T> {
    result.retry_on("InvalidParameterException", "trust policy for the provided role is invalid")
}

fn when_ready<T>(result: Result<T>) -> Result<T> {
    let is_busy = |error: &Error| error.is("ResourceInUseException");
    while_role_is_new(result)
        .map_err(|error| if is_busy(&error) { error.transient_for(Duration::MAX) } else { error })
}
