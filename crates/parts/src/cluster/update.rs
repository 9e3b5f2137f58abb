//! Changes to a cluster. EKS takes one kind of change per request, and one request at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_sdk_eks::types::builders::VpcConfigRequestBuilder;
use aws_sdk_eks::types::{
    self, EncryptionConfig, KubernetesNetworkConfigRequest, LogSetup, Logging, Provider,
    UpdateAccessConfigRequest, UpdateStatus, VpcConfigRequest,
};
use eks_engine::{Comparison, Error, Field, Job, Mapped, Outcome, Progress, Result};

use super::field::{self, ClusterApi};
use super::live::{self, Configuration, LiveCluster, NOT_FOUND};
use super::terms::{AuthenticationMode, KubernetesVersion, LogType, strings};
use crate::clients::{Aws, AwsResult};

pub const IN_USE: &str = "ResourceInUseException";

/// One request.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Mapped(Field),
    Version(KubernetesVersion),
    Logging,
    Placement,
    Encryption(String),
    Mode(AuthenticationMode),
    AutoMode,
    RemoteNetworks,
    Endpoint,
}

impl Step {
    fn subject(&self) -> &'static str {
        match self {
            Self::Mapped(field) => field.name(),
            Self::Version(_) => "version",
            Self::Logging => "log_types",
            Self::Placement => "subnet_ids and security_group_ids",
            Self::Encryption(_) => "encryption",
            Self::Mode(_) => "authentication_mode",
            Self::AutoMode => "auto_mode",
            Self::RemoteNetworks => "hybrid",
            Self::Endpoint => "endpoint_access and public_access_cidrs",
        }
    }
}

/// The requests to send. Changes that cannot be undone or can lock someone out come last, so that they do not happen if
/// an earlier change fails.
fn steps(wanted: &Configuration, live: &Configuration) -> Vec<Step> {
    let mut changes = Comparison::default();
    wanted.compare(live, &mut changes);
    let changed = |fields: &[Field]| fields.iter().any(|field| changes.includes(*field));
    let passes =
        |mode| (live.authentication_mode < mode && mode <= wanted.authentication_mode).then_some(mode);
    let steps = [
        changed(&[field::LOG_TYPES]).then_some(Step::Logging),
        wanted.kms_key_arn.clone().filter(|_| changed(&[field::ENCRYPTION])).map(Step::Encryption),
        passes(AuthenticationMode::ApiAndConfigMap).map(Step::Mode),
        passes(AuthenticationMode::Api).map(Step::Mode),
        changed(&[field::AUTO_MODE, field::NODE_POOLS]).then_some(Step::AutoMode),
        changed(&[field::NODE_CIDRS, field::POD_CIDRS]).then_some(Step::RemoteNetworks),
        changed(&[field::ENDPOINT_ACCESS, field::PUBLIC_ACCESS_CIDRS]).then_some(Step::Endpoint),
    ];
    let placement = changed(&[field::SUBNET_IDS, field::SECURITY_GROUP_IDS]).then_some(Step::Placement);
    // EKS upgrades by one minor version at a time. A rollback is a single step.
    let ends = live.version.zip(wanted.version).filter(|(from, to)| from != to);
    let versions = ends.into_iter().flat_map(|(from, to)| to.minor.min(from.minor + 1)..=to.minor);
    let versions = versions.map(|minor| Step::Version(KubernetesVersion { minor }));
    placement.into_iter().chain(versions).chain(steps.into_iter().flatten()).collect()
}

pub struct Updater<'a> {
    pub aws: &'a Aws,
    pub name: &'a str,
    pub wanted: &'a Configuration,
    pub mapped: &'a Mapped<ClusterApi>,
    pub forces_upgrade: bool,
}

impl Updater<'_> {
    pub async fn run(&self, live: &LiveCluster, job: &Job) -> Result<()> {
        for step in self.steps(live) {
            let changed = async {
                match self.send(&step, live).await {
                    Ok(Some(id)) => job.wait("the update", || progress(self.aws, self.name, &id)).await,
                    Ok(None) => Ok(()),
                    // An update whose reply was lost may have ended since `live` was seen.
                    Err(refusal) => match live::describe(self.aws, self.name).await? {
                        Some(now) if !self.steps(&now).contains(&step) => Ok(()),
                        _ => when_idle(Err(refusal)),
                    },
                }
            };
            changed.await.map_err(|error| error.about(format!("changing {}", step.subject())))?;
        }
        Ok(())
    }

    fn steps(&self, live: &LiveCluster) -> Vec<Step> {
        let mut changes = Comparison::default();
        self.mapped.compare(&live.described, &mut changes);
        // A cluster can give up extended support only after its upgrade to a version in standard support. It can
        // leave a provisioned tier only after the settings that need that tier.
        let comes_late = |field: &Field| {
            *field == field::UPGRADE_POLICY && live.takes_extended_support()
                || *field == field::CONTROL_PLANE_TIER && live.is_provisioned()
        };
        let (late, early): (Vec<_>, Vec<_>) = self.mapped.changed(&changes).into_iter().partition(comes_late);
        let [early, late] = [early, late].map(|fields| fields.into_iter().map(Step::Mapped));
        early.chain(steps(self.wanted, &live.configuration)).chain(late).collect()
    }

    /// Returns the id of the update.
    async fn send(&self, step: &Step, live: &LiveCluster) -> Result<Option<String>> {
        let (eks, wanted) = (self.aws.eks(), self.wanted);
        let request = eks.update_cluster_config().name(self.name);
        let request = match step {
            Step::Version(version) => {
                let request = eks.update_cluster_version().name(self.name).version(version.to_string());
                let reply = request.set_force(self.forces_upgrade.then_some(true)).send().aws().await?;
                return Ok(reply.update.and_then(|update| update.id));
            }
            Step::Encryption(key_arn) => {
                let request = eks.associate_encryption_config().cluster_name(self.name);
                let reply = request.encryption_config(encryption(key_arn)).send().aws().await?;
                return Ok(reply.update.and_then(|update| update.id));
            }
            Step::Mapped(field) => self.mapped.update(request, &live.described, &[*field]),
            Step::Logging => request.logging(logging(&wanted.log_types, &live.configuration.log_types)),
            Step::Placement => request.resources_vpc_config(placement(wanted).build()),
            Step::Mode(next) => request
                .access_config(UpdateAccessConfigRequest::builder().authentication_mode(mode(*next)).build()),
            Step::AutoMode => {
                let auto_mode = wanted.auto_mode.clone().unwrap_or_default();
                let network = KubernetesNetworkConfigRequest::builder()
                    .elastic_load_balancing(auto_mode.load_balancing());
                let request = request.compute_config(auto_mode.compute()).storage_config(auto_mode.storage());
                request.kubernetes_network_config(network.build())
            }
            Step::RemoteNetworks => {
                let [wanted, live] =
                    [wanted, &live.configuration].map(|it| it.remote_networks.clone().unwrap_or_default());
                request.remote_network_config(wanted.request(&live))
            }
            Step::Endpoint => {
                request.resources_vpc_config(with_endpoint(VpcConfigRequest::builder(), wanted).build())
            }
        };
        Ok(request.send().aws().await?.update.and_then(|update| update.id))
    }
}

/// Polls the update. The cluster's own status lags, and may never leave `ACTIVE`.
pub(super) async fn progress(aws: &Aws, name: &str, id: &str) -> Result<Progress<()>> {
    let reply = aws.eks().describe_update().name(name).update_id(id).send().aws().await;
    let update = reply.retry_on(NOT_FOUND, "")?.update;
    match update.as_ref().and_then(|update| Some((update.status()?, update.errors()))) {
        Some((UpdateStatus::Successful, _)) => Ok(Progress::Done(())),
        Some((status @ (UpdateStatus::Failed | UpdateStatus::Cancelled), errors)) => {
            let reasons = errors.iter().filter_map(|error| error.error_message());
            Err(Error::new(
                reasons
                    .fold(format!("update {id} ended as {status}"), |all, reason| format!("{all}: {reason}")),
            ))
        }
        _ => Ok(Progress::Waiting(format!("update {id} is in progress"))),
    }
}

/// Retries for as long as EKS is busy with something else.
pub fn when_idle<T>(reply: Result<T>) -> Result<T> {
    reply.map_err(|error| if error.is(IN_USE) { error.transient_for(Duration::MAX) } else { error })
}

pub fn placement(wanted: &Configuration) -> VpcConfigRequestBuilder {
    VpcConfigRequest::builder()
        .set_subnet_ids(Some(strings(&wanted.subnet_ids)))
        .set_security_group_ids(Some(strings(&wanted.security_group_ids)))
}

pub fn with_endpoint(request: VpcConfigRequestBuilder, wanted: &Configuration) -> VpcConfigRequestBuilder {
    let access = wanted.endpoint_access;
    request
        .endpoint_public_access(access.is_public())
        .endpoint_private_access(access.is_private())
        .set_public_access_cidrs(access.is_public().then(|| strings(&wanted.public_access_cidrs)))
}

/// A type that the request does not mention stays as it is.
pub fn logging(wanted: &BTreeSet<LogType>, live: &BTreeSet<LogType>) -> Logging {
    let setups =
        [(wanted.clone(), true), (live - wanted, false)].into_iter().filter(|(kinds, _)| !kinds.is_empty());
    let setups = setups.map(|(kinds, enabled)| {
        let kinds = kinds.iter().map(|kind| kind.to_string().as_str().into());
        LogSetup::builder().set_types(Some(kinds.collect())).enabled(enabled).build()
    });
    Logging::builder().set_cluster_logging(Some(setups.collect())).build()
}

#[expect(deprecated, reason = "clusters older than 1.28 still need `resources`")]
pub fn encryption(key_arn: &str) -> EncryptionConfig {
    EncryptionConfig::builder()
        .resources("secrets")
        .provider(Provider::builder().key_arn(key_arn).build())
        .build()
}

pub fn mode(mode: AuthenticationMode) -> types::AuthenticationMode {
    mode.to_string().as_str().into()
}

#[cfg(test)]
mod tests {
    use super::super::terms::EndpointAccess;
    use super::*;

    fn admitting(cidrs: &[&str]) -> Configuration {
        Configuration {
            version: None,
            subnet_ids: BTreeSet::new(),
            security_group_ids: BTreeSet::new(),
            endpoint_access: EndpointAccess::Public,
            public_access_cidrs: cidrs.iter().map(|cidr| cidr.parse().unwrap()).collect(),
            log_types: BTreeSet::new(),
            authentication_mode: AuthenticationMode::ConfigMap,
            kms_key_arn: None,
            auto_mode: None,
            remote_networks: None,
        }
    }

    #[test]
    fn only_the_open_range_that_eks_adds_is_no_change() {
        let live = admitting(&["0.0.0.0/0", "::/0"]);
        assert_eq!(steps(&admitting(&["0.0.0.0/0"]), &live), []);
        for wanted in [&["::/0"][..], &["203.0.113.0/24"], &["0.0.0.0/0", "2001:db8::/32"]] {
            assert_eq!(steps(&admitting(wanted), &live), [Step::Endpoint], "{wanted:?}");
        }
    }

    #[test]
    fn no_mode_is_skipped_and_the_endpoint_changes_last() {
        let live = admitting(&["0.0.0.0/0"]);
        let wanted = Configuration {
            endpoint_access: EndpointAccess::Private,
            authentication_mode: AuthenticationMode::Api,
            ..live.clone()
        };
        let modes = [AuthenticationMode::ApiAndConfigMap, AuthenticationMode::Api].map(Step::Mode);
        assert_eq!(steps(&wanted, &live), [&modes[..], &[Step::Endpoint]].concat());
    }
}
