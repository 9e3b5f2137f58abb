use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use eks_parts::clients::ClusterName;
use eks_parts::karpenter::api::DISCOVERY_TAG;
use eks_parts::karpenter::schema::{quantity, seconds};
use eks_policy::limits::ROLE_NAME_LENGTH;

use super::ami_family::AmiFamily;
use super::requirements::{self, CapacityType, Requirement};
use crate::arguments::ids::{SecurityGroupId, SubnetId};
use crate::provider::TagKey;
use crate::resources::common::chart::ValuesYaml;
use crate::resources::common::node::{Disk, LabelKey, Labels, Metadata, Taint, VolumeType};
use crate::schema::{Between, Draft, Later, Problems, arguments, check_name, choice, outputs, parsed, text};

const DISK_GIB: i32 = 100;

arguments! {
    pub struct KarpenterNodepool {
        /// The name of the cluster that Karpenter runs in.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The name of the pool, and of its node class.
        pub name: PoolName => replaces(),
        /// The name of the nodes' IAM role. Use the `node_role_name` of `eks_karpenter_install`, or with `auto_mode` the
        /// `auto_mode_node_role_name` of `eks_cluster`.
        pub node_role_name: NodeRoleName,
        /// Whether the pool is one of EKS Auto Mode, which needs no installation of Karpenter.
        pub auto_mode: bool => replaces(),
        /// How instances may be bought: any of `on-demand`, `spot` and `reserved`. Karpenter chooses the cheapest.
        /// Defaults to `on-demand`.
        pub capacity_types: BTreeSet<CapacityType>,
        /// The range of vCPUs that an instance may have.
        pub cpu: Range,
        /// The range of memory that an instance may have, in GiB.
        pub memory_gib: Range,
        /// Further conditions that instances must meet, such as their architecture, family or zone.
        pub requirements: Vec<Requirement>,
        /// Limits on the total resources of all the pool's nodes, such as `{ cpu = 1000, memory = "4000Gi" }`.
        pub limits: BTreeMap<LabelKey, Quantity>,
        /// When Karpenter removes nodes, or replaces them with cheaper ones.
        pub consolidation: Consolidation,
        /// Kubernetes labels for the nodes.
        pub labels: Labels,
        /// Kubernetes taints for the nodes.
        pub taints: Vec<Taint>,
        /// The family of the nodes' AMI: `AL2023`, `AL2`, `Bottlerocket`, `Windows2019`, `Windows2022`, `Windows2025`,
        /// `Ubuntu` or `Custom`. Not every version of Karpenter supports every family.
        pub ami_family: Option<AmiFamily>,
        /// The release of the family's AMIs, such as `v20251201`. Pinning a release needs Karpenter 1.0 or later. With
        /// `latest`, Karpenter replaces the nodes whenever AWS publishes a new AMI.
        pub ami_version: AmiVersion => default("latest"),
        /// The nodes' root volume, or their data volume on Bottlerocket.
        pub disk: Disk => within("size_gib", |size| size.default(DISK_GIB)),
        /// Options for the nodes' instance metadata service.
        pub metadata: Metadata,
        /// The ids of the subnets to launch nodes in. Defaults to the subnets with the discovery tag. If no subnet has
        /// that tag, the cluster's private subnets are used.
        pub subnet_ids: BTreeSet<SubnetId>,
        /// The ids of the nodes' security groups. Defaults to the groups with the discovery tag. If no group has that
        /// tag, the cluster's security group is used.
        pub security_group_ids: BTreeSet<SecurityGroupId>,
        /// The key of the discovery tag, whose value is the cluster's name.
        pub discovery_tag: TagKey => default(DISCOVERY_TAG),
        /// YAML to merge over the pool's `spec`. Mappings are merged, lists are replaced, and `null` removes a field.
        pub pool_overrides: Option<ValuesYaml>,
        /// YAML to merge over the node class's `spec`. Mappings are merged, lists are replaced, and `null` removes a
        /// field.
        pub class_overrides: Option<ValuesYaml>,
        /// Whether an apply waits until the pool and its node class are Ready. Karpenter reports that only from version
        /// 1.0.
        pub wait: bool => default(true),
        /// Whether a destroy deletes pods that a disruption budget or an annotation would protect indefinitely, and
        /// terminates the pool's instances if Karpenter does not. Apply this argument before you destroy.
        pub force_destroy: bool,
    }
    rules: KarpenterNodepool::rules
}

outputs! {
    pub struct Outputs {
        /// If omitted, a new pool gets `AL2023`, or `AL2` if Karpenter does not support `AL2023`, and keeps that
        /// family. Null with `auto_mode`.
        pub ami_family: Later<Option<String>> => stable(),
        /// The API version in which the pool is written, such as `karpenter.sh/v1`.
        pub api_version: Later<String> => stable_with("node_pool"),
        /// The tags that the node class gives to instances. They equal `tags_all`, except that a change of the
        /// provider's `default_tags` is deferred until another change replaces the nodes.
        pub instance_tags: Later<BTreeMap<String, String>>,
        /// The metadata hop limit that the provider has written into the node class. Null if Karpenter's default
        /// applies.
        pub resolved_hop_limit: Later<Option<i64>>,
    }
}

impl KarpenterNodepool {
    fn auto_mode_rules(pool: &Draft<Self>, problems: &mut Problems) {
        let disk = pool.disk.as_ref();
        let decided = [
            ("ami_family", matches!(pool.ami_family, Some(Some(_)))),
            ("ami_version", pool.ami_version.as_deref().is_some_and(|version| version != "latest")),
            ("metadata", pool.metadata.as_ref().is_some_and(|metadata| metadata.hop_limit.is_some())),
            ("disk.type", disk.is_some_and(|disk| disk.r#type != VolumeType::Gp3)),
            ("disk.encrypted", disk.is_some_and(|disk| !disk.encrypted)),
        ];
        for (attribute, _) in decided.into_iter().filter(|(_, is_set)| *is_set) {
            problems.refuse(attribute, "EKS decides this in Auto Mode; remove it");
        }
        let ranges = [
            ("disk.size_gib", disk.and_then(|it| it.size_gib).map(|it| it.0), 1..=59_000),
            ("disk.iops", disk.and_then(|it| it.iops).map(|it| it.0), 3000..=16_000),
            ("disk.throughput", disk.and_then(|it| it.throughput).map(|it| it.0), 125..=1000),
        ];
        for (attribute, _, range) in
            ranges.into_iter().filter(|(_, given, range)| given.is_some_and(|it| !range.contains(&it)))
        {
            problems.refuse(
                attribute,
                format!("is out of Auto Mode's range; use {} to {}", range.start(), range.end()),
            );
        }
        if let Some(name) =
            pool.name.as_deref().filter(|name| ["default", "general-purpose", "system"].contains(name))
        {
            problems.refuse(
                "name",
                format!("EKS keeps {name:?} for a built-in pool or class; choose another name"),
            );
        }
        for requirement in pool.requirements.iter().flatten() {
            if let Some(label) = requirement.key.strip_prefix("karpenter.k8s.aws/") {
                let why = format!(
                    "Auto Mode's nodes have no label {}; write eks.amazonaws.com/{label}",
                    requirement.key
                );
                problems.refuse("requirements", why);
            }
        }
    }

    fn rules(pool: &Draft<Self>, problems: &mut Problems) {
        if pool.auto_mode == Some(true) {
            Self::auto_mode_rules(pool, problems);
        }
        if let (Some(Some(family)), Some(version)) = (pool.ami_family, &pool.ami_version)
            && (family.is_windows() || family == AmiFamily::Custom)
            && &**version != "latest"
        {
            let why = format!(
                "Karpenter cannot pin {family} images by a version; set amiSelectorTerms in class_overrides"
            );
            problems.refuse("ami_version", why);
        }
        if let Some(given) = &pool.requirements {
            // The overrides can choose another family.
            let family = pool.ami_family.filter(|_| matches!(pool.class_overrides, Some(None)));
            let capacity_types = Vec::from_iter(pool.capacity_types.iter().flatten().copied());
            requirements::check(given, family.flatten(), &capacity_types, problems);
        }
        let is_windows = pool.ami_family.flatten().is_some_and(AmiFamily::is_windows);
        if is_windows && pool.disk.as_ref().and_then(|disk| disk.size_gib).is_some_and(|size| size.0 < 50) {
            problems
                .warn("disk.size_gib", "Windows images come on 50 GiB, and a smaller disk may not launch");
        }
    }
}

arguments! {
    pub struct Range {
        /// The smallest value that is allowed.
        pub min: Option<Between<0, 1_000_000>>,
        /// The largest value that is allowed.
        pub max: Option<Between<1, 1_000_000>>,
    }
    rules: Range::rules
}

impl Range {
    fn rules(range: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(Between(min))), Some(Some(Between(max)))) = (range.min, range.max)
            && min > max
        {
            problems.refuse("min", format!("{min} is above max, {max}, so no instance fits; lower it"));
        }
    }
}

arguments! {
    pub struct Consolidation {
        /// Which nodes Karpenter may consolidate: `WhenEmptyOrUnderutilized`, `WhenEmpty`, or from Karpenter 1.14
        /// `Balanced`. The provider translates `WhenEmptyOrUnderutilized` for versions that have another name for it.
        pub policy: Policy => default("WhenEmptyOrUnderutilized"),
        /// How long a node's pods must stay unchanged before the node may be consolidated, such as `30s` or `1h`, or
        /// `Never`. Defaults to `1m`. Before Karpenter 1.0, the delay applies only to `WhenEmpty`.
        pub after: Option<Delay>,
    }
}

choice! {
    pub enum Policy {
        WhenEmptyOrUnderutilized = "WhenEmptyOrUnderutilized",
        WhenUnderutilized = "WhenUnderutilized",
        WhenEmpty = "WhenEmpty",
        Balanced = "Balanced",
    }
}

#[derive(Clone, PartialEq)]
pub enum Delay {
    Never,
    For { text: String, seconds: u32 },
}

impl FromStr for Delay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match seconds(text) {
            Some(seconds) => Ok(Self::For { text: text.to_owned(), seconds }),
            None if text == "Never" => Ok(Self::Never),
            None => Err(format!(r#"{text:?} is not a delay; write it like "30s", "1h30m" or "Never""#)),
        }
    }
}

parsed!(Delay);

text! {
    /// Must be valid both as an object's name and as a label's value.
    pub struct PoolName = |name| {
        check_name(name, 1..=63, "-.")?;
        let is_label = |label: &str| !label.is_empty() && label.trim_matches('-') == label;
        match name.split('.').all(is_label) && name == name.to_ascii_lowercase() {
            true => Ok(()),
            false => Err(format!("{name:?} must be in lower case, and start and end with a letter or a digit")),
        }
    };

    pub struct NodeRoleName = |name| match name.starts_with("arn:") {
        true => Err(format!("{name:?} is an ARN; give only the role's name")),
        false => check_name(name, 1..=ROLE_NAME_LENGTH, "+=,.@_-"),
    };

    pub struct AmiVersion = |version| check_name(version, 1..=20, ".-");

    pub struct Quantity = |text| match quantity(text) {
        Some(amount) if amount.is_finite() && amount >= 0.0 => Ok(()),
        _ => Err(format!("{text:?} is not a quantity; write it like \"100\" or \"400Gi\"")),
    };
}
