//! The arguments that Linux and Windows groups share.

use std::collections::BTreeSet;

use eks_engine::Result;
use eks_parts::DestroyOptions;
use eks_parts::clients::ClusterName;
use eks_parts::cluster::terms::KubernetesVersion;
use eks_parts::nodes::drain::Drain;
use eks_parts::nodes::sizes::Sizes;
use eks_parts::nodes::{field, managed_group};
use eks_plugin::{Value, ValueExt};

use super::hardware::Hardware;
use super::repair_rules::RepairRuleArguments;
use super::spot::Spot;
use super::warm_pool::WarmPoolArguments;
use crate::arguments::ids::{AmiId, LaunchTemplateId, SecurityGroupId, SubnetId};
use crate::lifecycle::Context;
use crate::resources::common::naming::Naming;
use crate::resources::common::node::{Disk, Labels, Metadata, Taint};
use crate::resources::common::node_role::NodeRoleChoice;
use crate::schema::{
    Argument, Between, Draft, Flat, Problems, Span, Type, arguments, check_name, stored_as_text, text,
};

pub const GROUP_TAGS: &str = "group_tags";
pub const DEFAULT_OS_VERSION: &str = "2022";
const NAME_LENGTH: usize = 63;

/// In Kubernetes' own domains, a kubelet may set only these labels, and labels under [`KUBELET_DOMAINS`].
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];

arguments! {
    pub struct Group {
        /// The name of the cluster that the nodes join.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The group's name. If you set a name, a change that needs a new group deletes the old group first.
        pub name: Option<GroupName> => replaces(),
        /// The prefix of a generated name. Conflicts with `name`. Changing it needs a new group.
        pub name_prefix: Option<GroupNamePrefix>,
        /// The ids of the subnets to launch nodes in. They must be in the cluster's VPC. In a managed group, changing
        /// them needs a new group.
        pub subnet_ids: BTreeSet<SubnetId> => required().mirrors(field::SUBNET_IDS),
        /// The instance types, with the preferred type first. Defaults to a small type that suits the image. In a
        /// managed group, changing them needs a new group.
        pub instance_types: Vec<InstanceType> => mirrors(field::INSTANCE_TYPES),
        /// How the instances are bought: `ON_DEMAND`, `SPOT` or `CAPACITY_BLOCK`. Changing it needs a new group.
        pub capacity_type: CapacityType => default("ON_DEMAND"),
        /// How a self-managed group buys Spot instances. A change applies to later launches, and replaces no node. If it
        /// has never been set, an existing group keeps its settings.
        pub spot: Spot,
        /// The minimum number of nodes. Defaults to 1, or to 0 if `desired_size` is 0.
        pub min_size: Option<Between<0, 10_000>> => mirrors(field::MIN_SIZE),
        /// The maximum number of nodes. Defaults to the largest of 2, `min_size` and `desired_size`.
        pub max_size: Option<Between<1, 10_000>> => mirrors(field::MAX_SIZE),
        /// The number of nodes to start with. Defaults to `min_size`. If an autoscaler resizes the group, the plan
        /// stays empty. If you change this value, the group is resized.
        pub desired_size: Option<Between<0, 10_000>>,
        /// The Kubernetes version of the nodes, such as `"1.36"`. Changing it rolls the nodes.
        pub kubernetes_version: Option<KubernetesVersion> => mirrors(field::KUBERNETES_VERSION),
        /// The id of your own AMI, built from an EKS-optimized AMI. Changing it rolls the nodes. In a managed group,
        /// adding or removing this argument needs a new group.
        pub ami_id: Option<AmiId>,
        /// The release of the EKS-optimized AMI to run, such as `1.35.2-20260304`. It must be one for the nodes'
        /// Kubernetes version. Changing it rolls the nodes.
        pub ami_release_version: Option<ReleaseVersion>,
        /// Whether to follow the newest EKS-optimized AMI. Each new AMI then shows in the plan, and applying that plan
        /// rolls the nodes.
        pub track_latest_ami: bool,
        /// The volume that stores containers. Its size defaults to 50 GiB on Windows and 20 GiB on Linux, or to the
        /// image's size if `ami_id` is set. Changing it rolls the nodes.
        pub disk: Disk,
        pub hardware: Flat<Hardware>,
        /// A launch template of your own, to use in place of the provider's. Changing its version rolls the nodes. In a
        /// managed group, changing its id needs a new group.
        pub launch_template: Option<TemplateChoice>,
        /// Options for the nodes' instance metadata service.
        pub metadata: Metadata,
        /// Kubernetes labels for the nodes.
        pub labels: Labels as field::LABELS,
        /// Kubernetes taints for the nodes.
        pub taints: Vec<Taint> => mirrors(field::TAINTS),
        /// The ids of security groups for the nodes, in addition to the cluster's security group. Changing them rolls
        /// the nodes.
        pub security_group_ids: BTreeSet<SecurityGroupId>,
        /// The name of an EC2 key pair for the nodes. Changing it rolls the nodes.
        pub key_name: Option<String>,
        /// The nodes' IAM role. Its policies and tags change in place. In a managed group, switching to another role
        /// needs a new group.
        pub node_role: NodeRoleChoice,
        /// Whether EKS replaces or reboots a node that stays unhealthy. Only for a managed group. If it has never been
        /// set, an existing group keeps its setting.
        pub node_repair: Option<bool> => mirrors(field::NODE_REPAIR),
        /// Limits and exceptions for `node_repair`. If they have never been set, an existing group keeps its rules.
        pub node_repair_rules: RepairRuleArguments,
        /// Instances that EKS keeps ready, so that the group grows faster. Only for a managed group. If it has never
        /// been set, an existing group keeps its pool.
        pub warm_pool: Option<WarmPoolArguments>,
        /// How nodes are replaced when the group is rolled.
        pub update: Update,
        /// Whether an apply that adds nodes waits until they are Ready. An apply that rolls the nodes always waits.
        pub wait: bool => default(true),
    }
    mapped_to: field::ManagedGroupApi,
    rules: Group::rules
}

arguments! {
    pub struct Update {
        /// How many nodes are replaced at a time. The same number of new nodes must be Ready before the old ones are
        /// drained. Defaults to 1. If omitted, an imported group that has a percentage keeps that percentage.
        pub max_unavailable: Option<Between<1, 100>> => mirrors(field::MAX_UNAVAILABLE),
        /// The same as a percentage of the nodes, for EKS's rolling updates of a managed group. Conflicts with
        /// `max_unavailable`.
        pub max_unavailable_percent: Option<Between<1, 100>> => mirrors(field::MAX_UNAVAILABLE_PERCENT),
        /// How long to wait for a node's pods to be evicted. When EKS rolls a managed group, it waits 15 minutes
        /// instead.
        pub drain_timeout: Span => default("15m"),
        /// Whether to terminate a node even if its pods have not been evicted in time.
        pub force: bool,
        /// Any text. Changing it rolls the nodes.
        pub trigger: Option<String>,
    }
}

arguments! {
    pub struct TemplateChoice {
        /// The launch template's id.
        pub id: LaunchTemplateId,
        /// The number of its version, such as the `latest_version` of an `aws_launch_template`.
        pub version: Between<1, 10_000>,
    }
}

text! {
    pub struct ReleaseVersion = |release| match release.starts_with("1.") && release.contains('-') {
        true => check_name(release, 5..=64, ".-"),
        false => Err(format!("{release:?} is not a release; write it like \"1.35.2-20260304\", as in release_version")),
    };

    pub struct GroupName = |name| check_group_name(name, NAME_LENGTH);

    pub struct GroupNamePrefix = |prefix| check_group_name(prefix, NAME_LENGTH - Naming::SUFFIX);

    pub struct InstanceType = |name| match name.split_once('.') {
        Some((family, size)) if !family.is_empty() && !size.is_empty() => check_name(name, 3..=64, ".-"),
        _ => Err(format!("{name:?} is not an instance type; write it like \"m5.large\"")),
    };
}

fn check_group_name(name: &str, limit: usize) -> Result<(), String> {
    match name.starts_with(['-', '_']) {
        true => Err(format!("{name:?} must start with a letter or a digit")),
        false => check_name(name, 1..=limit, "-_"),
    }
}

/// Accepts the spellings of both EKS and Karpenter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapacityType {
    OnDemand,
    Spot,
    CapacityBlock,
}

impl CapacityType {
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_uppercase().replace('-', "_").as_str() {
            "ON_DEMAND" => Some(Self::OnDemand),
            "SPOT" => Some(Self::Spot),
            "CAPACITY_BLOCK" => Some(Self::CapacityBlock),
            _ => None,
        }
    }
}

stored_as_text!(CapacityType);

impl Argument for CapacityType {
    fn value_type() -> Type {
        Type::Text(|left, right| Self::parse(left) == Self::parse(right))
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        let text = problems.known(value, Value::as_str)?;
        Self::parse(text).or_else(|| {
            problems.invalid(format!(r#"{text:?} is not one of ["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"]"#))
        })
    }
}

impl Group {
    fn rules(group: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(_)), Some(Some(_))) = (&group.name, &group.name_prefix) {
            problems.refuse("name_prefix", "conflicts with name; keep one of them");
        }
        if let (Some(Some(min)), Some(Some(max))) = (group.min_size, group.max_size)
            && min.0 > max.0
        {
            problems.refuse(
                "min_size",
                format!("{} is above max_size, {}; lower min_size, or raise max_size", min.0, max.0),
            );
        }
        if group.subnet_ids.as_ref().is_some_and(BTreeSet::is_empty) {
            problems.refuse("subnet_ids", "is empty; list at least one subnet");
        }
        if matches!(group.ami_id, Some(Some(_))) && group.track_latest_ami == Some(true) {
            problems.refuse("track_latest_ami", "conflicts with ami_id; keep one of them");
        }
        if matches!(group.ami_release_version, Some(Some(_)))
            && (matches!(group.ami_id, Some(Some(_))) || group.track_latest_ami == Some(true))
        {
            problems.refuse(
                "ami_release_version",
                "conflicts with ami_id and track_latest_ami; keep one of them",
            );
        }
        if group
            .update
            .as_ref()
            .is_some_and(|it| it.max_unavailable.and(it.max_unavailable_percent).is_some())
        {
            problems
                .refuse("update.max_unavailable_percent", "conflicts with max_unavailable; keep one of them");
        }
        if let Some(name) = repeated(group.instance_types.iter().flatten()) {
            problems.refuse("instance_types", format!("lists {name} twice; remove one"));
        }
        if let Some((key, effect)) =
            repeated(group.taints.iter().flatten().map(|taint| (&taint.key, taint.effect)))
        {
            problems.refuse("taints", format!("has {key} twice with the effect {effect}; remove one"));
        }
        for (key, _) in group.labels.iter().flatten().filter(|(key, _)| !kubelet_may_set(key)) {
            let why = format!(
                "a kubelet that is given \"{key}\" refuses to start, so the node would never join; \
                 use a domain of your own, or node.kubernetes.io"
            );
            problems.refuse("labels", why);
        }
    }

    /// The inner `None` is a pool that is turned off.
    pub fn pool(&self) -> Option<Option<managed_group::WarmPool>> {
        self.warm_pool.as_ref().map(WarmPoolArguments::pool)
    }

    /// The default sizes adapt to the sizes that are set, and the starting size is kept within the bounds.
    pub fn sizes(&self) -> Sizes {
        let desired = self.desired_size.map(|size| size.0);
        let min = self.min_size.map_or(desired.unwrap_or(1).min(1), |size| size.0);
        let max = self.max_size.map_or(min.max(desired.unwrap_or(0)).max(2), |size| size.0);
        Sizes { min, max, desired: desired.unwrap_or(min).min(max).max(min) }
    }

    pub fn subnets(&self) -> BTreeSet<String> {
        self.subnet_ids.iter().map(ToString::to_string).collect()
    }

    pub fn node_taints(&self) -> BTreeSet<managed_group::Taint> {
        let taint = |taint: &Taint| managed_group::Taint {
            key: taint.key.to_string(),
            value: taint.value.as_deref().filter(|value| !value.is_empty()).map(str::to_owned),
            effect: taint.effect.to_string(),
        };
        self.taints.iter().map(taint).collect()
    }

    pub fn batch(&self) -> i32 {
        self.update.max_unavailable.map_or(1, |count| count.0)
    }

    pub fn drain(&self) -> Drain {
        Drain { timeout: self.update.drain_timeout.0, force: self.update.force }
    }

    pub fn destroy_options(&self, context: &Context) -> DestroyOptions {
        let deleted_with_it: &[_] = if context.is_destroy { &[GROUP_TAGS] } else { &[] };
        DestroyOptions { drain: Some(self.drain()), deleted_with_it, ..Default::default() }
    }
}

fn repeated<T: Ord + Copy>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().find(|item| !seen.insert(*item))
}

fn kubelet_may_set(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return true };
    let is_under =
        |parent: &str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    !["kubernetes.io", "k8s.io"].into_iter().any(is_under)
        || KUBELET_DOMAINS.into_iter().any(is_under)
        || KUBELET_LABELS.contains(&key)
}
