//! The cluster itself.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_eks::types::{
    ClusterStatus, CreateAccessConfigRequest, FargateProfileStatus, KubernetesNetworkConfigRequest,
    NodegroupStatus,
};
use eks_engine::{
    AssignedId, Claim, Comparison, Error, Job, Mapped, NoteEdit, Notepad, Outcome, OwnerTag, Part, Remote,
    Result,
};
use eks_policy::{Arn, RoleArn};

use super::compute::AutoMode;
use super::fargate;
use super::field::{ClusterApi, DELETION_PROTECTION};
use super::live::{self, Configuration, LiveCluster, NOT_FOUND};
use super::terms::{Cidr, IpFamily};
use super::update::{self, IN_USE, Updater};
use crate::clients::{Aws, AwsResult};
use crate::cluster::listing;
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, capability};

/// Fragments of the errors that EKS returns while a new role is not visible to it yet.
const ROLE_NOT_READY: [&str; 5] = [
    "does not exist",
    "Error in role params",
    "Role could not be assumed",
    "doesn't have the Amazon EKS Managed Policies",
    "IAM role's policy must include",
];

#[derive(Clone)]
pub struct ClusterAt {
    pub aws: Aws,
    pub name: String,
    /// Whether this run may change the cluster. If not, the cluster is described only once per run.
    pub may_change: bool,
}

pub struct ControlPlane {
    pub at: ClusterAt,
    pub configuration: Configuration,
    pub mapped: Mapped<ClusterApi>,
    /// The ARN of the key that this resource creates for the cluster.
    pub own_key: Option<AssignedId<String>>,
    pub role_arn: RoleArn,
    pub ip_family: IpFamily,
    pub service_cidr: Option<Cidr>,
    /// These two apply only at create.
    pub installs_addons: bool,
    pub admits_creator: bool,
    /// Whether EKS upgrades the cluster in spite of its insights.
    pub forces_upgrade: bool,
    pub tags: WantedTags,
}

impl FromReference for ClusterAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let arn = reference.parse::<Arn>().ok().filter(|arn| arn.service() == "eks")?;
        let name = arn.resource().strip_prefix("cluster/")?.to_owned();
        Some(Self { aws: aws.clone(), name, may_change: true })
    }
}

#[async_trait]
impl Remote for ClusterAt {
    type Live = Arc<LiveCluster>;

    const MAY_VETO: bool = true;

    fn reference(&self) -> String {
        self.aws.account().arn("eks", format!("cluster/{}", self.name))
    }

    fn title(&self) -> String {
        format!("cluster {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<Self::Live>> {
        match self.may_change {
            true => live::describe(&self.aws, &self.name).await,
            false => live::describe_once(&self.aws, &self.name).await,
        }
    }

    fn claim(&self, live: &Self::Live) -> Claim {
        Claim::from_tags(&live.tags)
    }

    fn notepad(&self, live: &Self::Live) -> Option<Notepad> {
        Some(Notepad::in_tags(&live.tags))
    }

    async fn write_note(&self, live: &Self::Live, edit: NoteEdit) -> Result<()> {
        retag_eks(&self.aws, &live.arn, edit.into()).await
    }

    fn busy(&self, live: &Self::Live) -> Option<String> {
        (!matches!(live.status, ClusterStatus::Active | ClusterStatus::Failed))
            .then(|| live.status.to_string())
    }

    fn has_failed(&self, live: &Self::Live) -> bool {
        live.status == ClusterStatus::Failed
    }

    async fn set_owner_tag(&self, live: &Self::Live, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn veto(&self, live: &Self::Live) -> Result<()> {
        if live.is_leaving() || !(DELETION_PROTECTION.read)(&live.described) {
            return Ok(());
        }
        let remedy = "First apply deletion_protection = false with no change that replaces the cluster, after \
                      `terraform untaint` if it is tainted.";
        Err(Error::new("it has deletion protection").advise(remedy).at("deletion_protection"))
    }

    /// The same destroy may delete the node groups and the profiles first, so they are checked here and not in the
    /// veto.
    async fn guard(&self, live: &Self::Live) -> Result<()> {
        if live.is_leaving() {
            return Ok(());
        }
        self.veto(live).await?;
        match self.remaining_compute().await? {
            remaining if remaining.is_empty() => Ok(()),
            remaining => Err(Error::new(format!("it still has {}", remaining.join(", "))).advise(
                "Destroy those first. If a resource sets cluster_name to this cluster's id, Terraform \
                 destroys that resource first.",
            )),
        }
    }

    async fn delete(&self, _: &Self::Live, _: &Job) -> Result<()> {
        self.aws.note_cluster_change(&self.name, |cluster_change| cluster_change.is_deleted = true);
        let reply = self.aws.eks().delete_cluster().name(&self.name).send().aws().await;
        self.aws.forget_lookups();
        update::when_idle(reply).unless(NOT_FOUND).map(drop)
    }
}

impl ClusterAt {
    /// The node groups, Fargate profiles and capabilities that keep EKS from deleting the cluster, and are not being deleted.
    async fn remaining_compute(&self) -> Result<Vec<String>> {
        let groups = listing::node_groups(&self.aws, &self.name).await?;
        let staying =
            groups.iter().filter(|it| it.status().is_some_and(|status| *status != NodegroupStatus::Deleting));
        let mut remaining =
            Vec::from_iter(staying.filter_map(|it| Some(format!("node group {:?}", it.nodegroup_name()?))));
        for profile in fargate::profiles(&self.aws, &self.name).await? {
            if profile.observe().await?.is_some_and(|live| live.status != FargateProfileStatus::Deleting) {
                remaining.push(profile.title());
            }
        }
        let capabilities = capability::remaining(&self.aws, &self.name).await?;
        remaining.extend(capabilities.iter().map(|name| format!("capability {name:?}")));
        Ok(remaining)
    }
}

#[async_trait]
impl Part for ControlPlane {
    type Remote = ClusterAt;

    fn remote(&self) -> &ClusterAt {
        &self.at
    }

    fn compare(&self, cluster: &Arc<LiveCluster>, comparison: &mut Comparison) {
        match cluster.status {
            ClusterStatus::Deleting => comparison.departs(format!("is {}", cluster.status)),
            ClusterStatus::Failed => comparison.differs(format!("is {}", cluster.status)),
            _ => {}
        }
        for issue in &cluster.issues {
            comparison.warn(format!("EKS reports a health issue: {issue}"));
        }
        self.wanted().compare(&cluster.configuration, comparison);
        self.mapped.compare(&cluster.described, comparison);
        self.tags.compare(&cluster.tags, comparison);
    }

    /// Checks the fixed fields of a cluster that a killed create has left, since no state has its arguments.
    async fn prepare(&self, live: Option<&Arc<LiveCluster>>) -> Result<()> {
        let Some(live) = live.filter(|live| !live.is_leaving()) else { return Ok(()) };
        let fixed = [
            ("role", Some(self.role_arn.to_string()), live.role_arn.clone()),
            ("ip_family", Some(self.ip_family.to_string()), live.ip_family.to_string()),
            (
                "service_cidr",
                self.service_cidr.map(|cidr| cidr.to_string()),
                live.service_ipv4_cidr.clone().unwrap_or_default(),
            ),
        ];
        match fixed.into_iter().find(|(_, wanted, has)| wanted.as_ref().is_some_and(|wanted| wanted != has)) {
            Some((path, _, has)) => {
                Err(Error::new(format!("it exists with {has:?}, which EKS cannot change"))
                    .advise("Apply with that value first. A later change can then replace the cluster.")
                    .at(path))
            }
            None => Ok(()),
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let wanted = self.wanted();
        let vpc = update::with_endpoint(update::placement(&wanted), &wanted);
        let auto_mode = wanted.auto_mode.as_ref().filter(|auto_mode| auto_mode.is_on);
        let remote = wanted.remote_networks.as_ref().filter(|networks| !networks.nodes.is_empty());
        let network = KubernetesNetworkConfigRequest::builder()
            .set_elastic_load_balancing(auto_mode.map(AutoMode::load_balancing))
            .ip_family(self.ip_family.to_string().as_str().into())
            .set_service_ipv4_cidr(self.service_cidr.map(|cidr| cidr.to_string()));
        let access = CreateAccessConfigRequest::builder()
            .authentication_mode(update::mode(wanted.authentication_mode))
            .bootstrap_cluster_creator_admin_permissions(self.admits_creator);
        let request =
            self.at.aws.eks().create_cluster().name(&self.at.name).role_arn(self.role_arn.to_string());
        let request = self
            .mapped
            .create(request)
            .set_version(wanted.version.map(|version| version.to_string()))
            .resources_vpc_config(vpc.build())
            .kubernetes_network_config(network.build())
            .access_config(access.build())
            .bootstrap_self_managed_addons(self.installs_addons)
            .set_compute_config(auto_mode.map(AutoMode::compute))
            .set_storage_config(auto_mode.map(AutoMode::storage))
            .set_remote_network_config(remote.map(|networks| networks.request(&Default::default())))
            .set_logging(
                (!wanted.log_types.is_empty()).then(|| update::logging(&wanted.log_types, &[].into())),
            )
            .set_encryption_config(wanted.kms_key_arn.as_deref().map(|arn| vec![update::encryption(arn)]))
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        let reply = self.while_key_is_new(request.send().aws().await.map(drop)).retry_on(IN_USE, "");
        while_role_is_new(reply)
    }

    async fn update(&self, live: &Arc<LiveCluster>, job: &Job) -> Result<()> {
        if live.status == ClusterStatus::Failed {
            let why = live
                .issues
                .iter()
                .fold("EKS failed to create it".to_owned(), |all, issue| format!("{all}: {issue}"));
            return Err(Error::new(why).advise("A failed cluster cannot be repaired: replace it."));
        }
        retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await?;
        let updated = Updater {
            aws: &self.at.aws,
            name: &self.at.name,
            wanted: &self.wanted(),
            mapped: &self.mapped,
            forces_upgrade: self.forces_upgrade,
        }
        .run(live, job)
        .await;
        self.at.aws.forget_lookups();
        // The roles of Auto Mode may be new. In any other update, what does not exist is a mistake.
        let has_roles = self.configuration.auto_mode.as_ref().is_some_and(|auto_mode| auto_mode.is_on);
        self.while_key_is_new(if has_roles { while_role_is_new(updated) } else { updated })
    }

    async fn await_ready(&self, _: &Arc<LiveCluster>, _: &Job) -> Result<()> {
        self.at.aws.forget_lookups();
        Ok(())
    }
}

fn while_role_is_new(result: Result<()>) -> Result<()> {
    ROLE_NOT_READY.iter().fold(result, |result, words| result.retry_on("InvalidParameterException", words))
}

impl ControlPlane {
    /// KMS has already shown us the key that we created, so if EKS refuses its ARN, EKS does not see the key yet.
    fn while_key_is_new(&self, result: Result<()>) -> Result<()> {
        match self.own_key {
            Some(_) => result
                .retry_on("InvalidParameterException", "keyArn")
                .retry_on("InvalidRequestException", "keyArn"),
            None => result,
        }
    }

    fn wanted(&self) -> Configuration {
        let own_key = self.own_key.as_ref().and_then(AssignedId::get);
        let mut wanted = self.configuration.clone();
        wanted.kms_key_arn = wanted.kms_key_arn.or(own_key);
        wanted
    }
}
