//! A cluster as EKS describes it, in whatever status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aws_sdk_eks::types::{self, ClusterStatus};
use eks_engine::{Comparison, Error, Mapping, Outcome, Reads, Result};

use super::compute::{AutoMode, RemoteNetworks};
use super::field::{self, ClusterApi};
use super::terms::{AuthenticationMode, Cidr, EndpointAccess, IpFamily, KubernetesVersion, LogType};
use crate::clients::{Aws, AwsResult};

pub const NOT_FOUND: &str = "ResourceNotFoundException";

/// What EKS can change on a cluster that exists, apart from the [mapped](super::field::ClusterApi) fields.
#[derive(Clone, Debug)]
pub struct Configuration {
    /// `None` is EKS's default at first, and any version later.
    pub version: Option<KubernetesVersion>,
    pub subnet_ids: BTreeSet<String>,
    pub security_group_ids: BTreeSet<String>,
    pub endpoint_access: EndpointAccess,
    pub public_access_cidrs: BTreeSet<Cidr>,
    pub log_types: BTreeSet<LogType>,
    pub authentication_mode: AuthenticationMode,
    pub kms_key_arn: Option<String>,
    /// With `None`, these two stay as they are.
    pub auto_mode: Option<AutoMode>,
    pub remote_networks: Option<RemoteNetworks>,
}

impl Configuration {
    /// Compares this, the wanted configuration, with the `live` one.
    pub(super) fn compare(&self, live: &Self, comparison: &mut Comparison) {
        if self.version.is_some() {
            comparison.mirror(field::VERSION, &self.version, &live.version);
        }
        comparison.mirror(field::SUBNET_IDS, &self.subnet_ids, &live.subnet_ids);
        comparison.mirror(field::SECURITY_GROUP_IDS, &self.security_group_ids, &live.security_group_ids);
        comparison.mirror(field::ENDPOINT_ACCESS, &self.endpoint_access, &live.endpoint_access);
        let admitted = if self.admits_alike(live) { self } else { live };
        comparison.mirror(
            field::PUBLIC_ACCESS_CIDRS,
            &self.public_access_cidrs,
            &admitted.public_access_cidrs,
        );
        comparison.mirror(field::LOG_TYPES, &self.log_types, &live.log_types);
        comparison.mirror(field::AUTHENTICATION_MODE, &self.authentication_mode, &live.authentication_mode);
        if let Some((wanted, live)) = self.auto_mode.as_ref().zip(live.auto_mode.as_ref()) {
            wanted.compare(live, comparison);
        }
        if let Some((wanted, live)) = self.remote_networks.as_ref().zip(live.remote_networks.as_ref()) {
            wanted.compare(live, comparison);
        }
        if self.kms_key_arn.is_some() && live.kms_key_arn.is_none() {
            comparison.differs_in(field::ENCRYPTION, "is not encrypted with its key");
        }
    }

    /// Whether the live ranges need no change. EKS keeps the ranges of a disabled public endpoint, and adds `::/0` to
    /// `0.0.0.0/0` on an IPv6 cluster.
    fn admits_alike(&self, live: &Self) -> bool {
        let is_open = |cidrs: &BTreeSet<Cidr>| cidrs.iter().all(Cidr::is_everywhere);
        let (ours, theirs) = (&self.public_access_cidrs, &live.public_access_cidrs);
        !self.endpoint_access.is_public()
            || ours == theirs
            || (is_open(theirs) && ours.is_subset(theirs) && ours.first() == theirs.first())
    }
}

pub struct LiveCluster {
    pub arn: String,
    pub status: ClusterStatus,
    pub issues: Vec<String>,
    pub configuration: Configuration,
    pub(super) described: types::Cluster,
    pub role_arn: String,
    pub vpc_id: String,
    pub ip_family: IpFamily,
    pub service_ipv4_cidr: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// This and the rest are missing until the control plane is up.
    pub endpoint: Option<String>,
    pub certificate_authority: Option<String>,
    pub oidc_issuer: Option<String>,
    pub security_group_id: Option<String>,
}

impl LiveCluster {
    pub fn get<T>(&self, mapping: Mapping<ClusterApi, T>) -> T {
        (mapping.read)(&self.described)
    }

    pub fn takes_extended_support(&self) -> bool {
        self.get(field::SUPPORT_TYPE) == field::DEFAULT_SUPPORT_TYPE
    }

    pub fn is_provisioned(&self) -> bool {
        self.get(field::TIER) != field::DEFAULT_TIER
    }

    /// `None` for a cluster that is only registered with EKS, and runs elsewhere.
    fn new(described: types::Cluster) -> Option<Self> {
        let whole = described.clone();
        let (vpc, network) = (described.resources_vpc_config?, described.kubernetes_network_config);
        let logs = described.logging.iter().flat_map(|logging| logging.cluster_logging());
        let logs = logs.filter(|setup| setup.enabled == Some(true)).flat_map(|setup| setup.types());
        let mode =
            described.access_config.and_then(|access| access.authentication_mode?.as_str().parse().ok());
        let issues = described.health.iter().flat_map(|health| health.issues());
        let mut keys = described.encryption_config.into_iter().flatten();
        let configuration = Configuration {
            version: described.version.and_then(|version| version.parse().ok()),
            subnet_ids: vpc.subnet_ids().iter().cloned().collect(),
            security_group_ids: vpc.security_group_ids().iter().cloned().collect(),
            endpoint_access: match (vpc.endpoint_public_access, vpc.endpoint_private_access) {
                (true, true) => EndpointAccess::Both,
                (true, false) => EndpointAccess::Public,
                (false, _) => EndpointAccess::Private,
            },
            public_access_cidrs: Cidr::read_all(vpc.public_access_cidrs()),
            log_types: logs.filter_map(|kind| kind.as_str().parse().ok()).collect(),
            authentication_mode: mode.unwrap_or(AuthenticationMode::ConfigMap),
            kms_key_arn: keys.find_map(|config| config.provider?.key_arn),
            auto_mode: Some(AutoMode::read(&whole)),
            remote_networks: Some(RemoteNetworks::read(&whole)),
        };
        let family = network.as_ref().and_then(|network| network.ip_family()?.as_str().parse().ok());
        Some(Self {
            arn: described.arn?,
            status: described.status?,
            issues: issues.filter_map(|issue| issue.message.clone()).collect(),
            configuration,
            described: whole,
            role_arn: described.role_arn?,
            vpc_id: vpc.vpc_id?,
            ip_family: family.unwrap_or(IpFamily::Ipv4),
            service_ipv4_cidr: network.and_then(|network| network.service_ipv4_cidr),
            tags: described.tags.into_iter().flatten().collect(),
            endpoint: described.endpoint,
            certificate_authority: described.certificate_authority.and_then(|authority| authority.data),
            oidc_issuer: described.identity.and_then(|identity| identity.oidc?.issuer),
            security_group_id: vpc.cluster_security_group_id,
        })
    }

    pub fn is_leaving(&self) -> bool {
        self.status == ClusterStatus::Deleting
    }
}

pub async fn describe(aws: &Aws, name: &str) -> Result<Option<Arc<LiveCluster>>> {
    let reply = aws.eks().describe_cluster().name(name).send().aws().await.unless(NOT_FOUND)?;
    let Some(described) = reply.and_then(|reply| reply.cluster) else { return Ok(None) };
    let elsewhere =
        || Error::new(format!("cluster {name:?} is only registered with EKS, and does not run in a VPC"));
    LiveCluster::new(described).map(|live| Some(Arc::new(live))).ok_or_else(elsewhere)
}

/// As [`describe`], with one request for a whole refresh and plan.
pub async fn describe_once(aws: &Aws, name: &str) -> Result<Option<Arc<LiveCluster>>> {
    let live = aws.once(&format!("live cluster {name}"), describe(aws, name)).await?;
    if live.is_some() && Reads::is_refresh() {
        // The same answer then serves the resources on the cluster, which Terraform reads next.
        drop(aws.cluster(name).await);
    }
    Ok(live)
}
