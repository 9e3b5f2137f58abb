//! EKS's calls on one add-on, for the resource that owns it and for those that edit it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use aws_sdk_eks::types::{
    AddonIssueCode, AddonPodIdentityAssociations, AddonStatus, ResolveConflicts, UpdateStatus,
};
use eks_engine::{Error, Lock, Outcome, Progress, Result, Run, lock};
use futures::future::try_join_all;

use super::configuration::{self, Values};
use super::readiness::has_linux_node;
use crate::clients::{Aws, AwsResult};
use crate::iam::pod_identity::await_role;

pub(super) const NOT_FOUND: &str = "ResourceNotFoundException";
/// After this long, EKS has applied an add-on's objects or reported a conflict, and is only waiting for the pods.
const APPLYING_TAKES: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct AddonAt {
    pub aws: Aws,
    pub cluster: String,
    pub name: String,
}

/// What an update sets. Every update sends all of it, because EKS removes a role that an update leaves out.
#[derive(Clone, PartialEq)]
pub struct Setup {
    pub version: String,
    pub values: Values,
    pub role_arn: Option<String>,
    /// With `None`, the associations stay as they are, or have not been read.
    pub associations: Option<Associations>,
}

/// The role of each of an add-on's Pod Identity associations, by the name of its service account.
pub type Associations = BTreeMap<String, String>;

pub(super) fn request_for(
    associations: Option<&Associations>,
) -> Result<Option<Vec<AddonPodIdentityAssociations>>> {
    let one = |(account, role)| {
        AddonPodIdentityAssociations::builder().service_account(account).role_arn(role).build().aws()
    };
    associations.map(|all| all.iter().map(one).collect()).transpose()
}

pub struct LiveAddon {
    pub(super) arn: String,
    pub setup: Setup,
    pub namespace: Option<String>,
    pub association_arns: Vec<String>,
    pub(super) status: AddonStatus,
    /// Its health issues, each with its code.
    pub(super) issues: Vec<String>,
    /// Its only issue is that its pods do not run.
    lacks_replicas: bool,
    pub tags: BTreeMap<String, String>,
}

impl LiveAddon {
    pub(super) fn is_changing(&self) -> bool {
        matches!(self.status, AddonStatus::Creating | AddonStatus::Updating | AddonStatus::Deleting)
    }

    pub(super) fn condition(&self) -> String {
        [self.status.to_string()].iter().chain(&self.issues).cloned().collect::<Vec<_>>().join("; ")
    }
}

impl AddonAt {
    pub async fn read(&self) -> Result<Option<LiveAddon>> {
        let request = self.aws.eks().describe_addon().cluster_name(&self.cluster).addon_name(&self.name);
        let reply = request.send().aws().await.unless(NOT_FOUND)?;
        let Some(addon) = reply.and_then(|reply| reply.addon) else { return Ok(None) };
        let values = configuration::parse(addon.configuration_values.as_deref().unwrap_or_default())
            .map_err(|why| Error::new(why).about(format!("the live configuration of {}", self.name)))?;
        let issues = addon.health.and_then(|health| health.issues).unwrap_or_default();
        let lacks_replicas = !issues.is_empty()
            && issues.iter().all(|issue| issue.code == Some(AddonIssueCode::InsufficientNumberOfReplicas));
        let issues =
            issues.iter().map(|issue| in_words(issue.code().map(|code| code.as_str()), issue.message()));
        Ok(Some(LiveAddon {
            arn: addon.addon_arn.unwrap_or_default(),
            setup: Setup {
                version: addon.addon_version.unwrap_or_default(),
                values,
                role_arn: addon.service_account_role_arn,
                associations: None,
            },
            namespace: addon.namespace_config.and_then(|config| config.namespace),
            association_arns: addon.pod_identity_associations.unwrap_or_default(),
            status: addon.status.unwrap_or(AddonStatus::Creating),
            issues: issues.collect(),
            lacks_replicas,
            tags: addon.tags.into_iter().flatten().collect(),
        }))
    }

    pub async fn associations(&self, live: &LiveAddon) -> Result<Associations> {
        let described = live.association_arns.iter().map(|arn| async move {
            let request = self.aws.eks().describe_pod_identity_association().cluster_name(&self.cluster);
            let request = request.association_id(arn.rsplit('/').next().unwrap_or_default());
            let association =
                request.send().aws().await.unless(NOT_FOUND)?.and_then(|reply| reply.association);
            Ok::<_, Error>(association.and_then(|it| it.service_account.zip(it.role_arn)))
        });
        Ok(try_join_all(described).await?.into_iter().flatten().collect())
    }

    /// EKS has no compare-and-swap, so a writer takes this lock before it reads.
    pub(super) async fn lock(&self) -> Lock {
        lock(self.aws.account().arn("eks", format!("addon/{}/{}", self.cluster, self.name))).await
    }

    /// Whether a change that began at `since` is only waiting for a node, which the same apply may still create.
    pub(super) async fn awaits_nodes(&self, live: &LiveAddon, since: Instant) -> bool {
        let is_quiet = live.issues.is_empty() && live.is_changing() && since.elapsed() > APPLYING_TAKES;
        // Add-ons are managed through EKS alone, so an unreachable cluster is not an error.
        (live.lacks_replicas || is_quiet)
            && !has_linux_node(&self.aws, &self.cluster).await.unwrap_or(is_quiet)
    }

    /// Asks EKS to update the add-on to `setup`, and waits for the outcome.
    pub(super) async fn change(&self, setup: Setup, conflicts: ResolveConflicts, run: &Run) -> Result<()> {
        let request = self.aws.eks().update_addon().cluster_name(&self.cluster).addon_name(&self.name);
        let request = request
            .addon_version(setup.version)
            .configuration_values(configuration::to_json(&setup.values))
            .set_service_account_role_arn(setup.role_arn)
            .set_pod_identity_associations(request_for(setup.associations.as_ref())?)
            .resolve_conflicts(conflicts);
        let id = when_free(request.send().aws().await)?.update.and_then(|update| update.id);
        let started = Instant::now();
        run.wait(&format!("the update of add-on {}", self.name), || async {
            let request = self.aws.eks().describe_update().name(&self.cluster).addon_name(&self.name);
            let reply = request.set_update_id(id.clone()).send().aws().await.retry_on(NOT_FOUND, "")?;
            let Some(update) = reply.update else { return Ok(Progress::Waiting("no update".to_owned())) };
            match &update.status {
                Some(UpdateStatus::Successful) => Ok(Progress::Done(())),
                Some(UpdateStatus::Failed | UpdateStatus::Cancelled) => {
                    let errors = update.errors().iter();
                    let errors = errors
                        .map(|it| in_words(it.error_code().map(|code| code.as_str()), it.error_message()));
                    Err(failed("update", &errors.collect::<Vec<_>>()))
                }
                _ if started.elapsed() < APPLYING_TAKES => Ok(Progress::Waiting("in progress".to_owned())),
                _ => Ok(match self.read().await? {
                    Some(live) if !self.awaits_nodes(&live, started).await => {
                        Progress::Waiting(live.condition())
                    }
                    _ => Progress::Done(()),
                }),
            }
        })
        .await
    }
}

/// Retries while the add-on or its cluster is busy with another change, or while a new role is not visible yet.
pub(super) fn when_free<T>(result: Result<T>) -> Result<T> {
    let result = await_role(result).retry_on("InvalidParameterException", "does not exist");
    result.map_err(|error| {
        if error.is("ResourceInUseException") { error.transient_for(Duration::MAX) } else { error }
    })
}

pub(super) fn failed(action: &str, reasons: &[String]) -> Error {
    let error = Error::new(format!("EKS could not {action} the add-on: {}", reasons.join("; ")));
    match error.message.contains("ConfigurationConflict") {
        true => error.advise("To overwrite the conflicting fields, set resolve_conflicts = \"OVERWRITE\"."),
        false => error,
    }
}

fn in_words(code: Option<&str>, message: Option<&str>) -> String {
    format!("{}: {}", code.unwrap_or("Unknown"), message.unwrap_or("no reason given"))
}
