//! A managed node group as EKS describes it.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::{self, CapacityTypes, Nodegroup, NodegroupStatus, TaintEffect};
use serde::Serialize;

use super::repair::RepairRules;
use super::warm_pool::WarmPool;
use crate::nodes::field::LABELS;
use crate::nodes::image::ImageRelease;
use crate::nodes::launch_template::TemplateVersion;
use crate::nodes::sizes::Sizes;

/// Each effect as Kubernetes spells it, and as EKS does.
const EFFECTS: [(&str, TaintEffect); 3] = [
    ("NoSchedule", TaintEffect::NoSchedule),
    ("PreferNoSchedule", TaintEffect::PreferNoSchedule),
    ("NoExecute", TaintEffect::NoExecute),
];

pub struct LiveGroup {
    pub arn: String,
    pub status: NodegroupStatus,
    /// What EKS reports as wrong with it, each with its code.
    pub issues: Vec<String>,
    pub auto_scaling_group: Option<String>,
    pub ami_type: String,
    pub release: ImageRelease,
    pub template: Option<TemplateVersion>,
    pub role_arn: String,
    pub subnet_ids: BTreeSet<String>,
    /// Empty if its template chooses.
    pub instance_types: Vec<String>,
    pub is_spot: bool,
    pub is_capacity_block: bool,
    /// Only a group without a template has these two.
    pub disk_gib: Option<i32>,
    pub key_name: Option<String>,
    pub sizes: Sizes,
    pub taints: BTreeSet<Taint>,
    /// `None` if it is given as a percentage.
    pub max_unavailable: Option<i32>,
    pub tags: BTreeMap<String, String>,
    pub(super) unmodelled: Unmodelled,
    pub(super) described: Nodegroup,
}

/// What no argument has to decide. It stays through updates, and passes to a group that replaces this one.
#[derive(Clone, Default)]
pub(super) struct Unmodelled {
    pub update: Option<types::NodegroupUpdateConfig>,
    pub repair: Option<types::NodeRepairConfig>,
    pub warm_pool: Option<types::WarmPoolConfig>,
}

/// Serializes in the form of the argument `taints`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Taint {
    pub key: String,
    /// Never empty.
    pub value: Option<String>,
    pub effect: String,
}

impl Taint {
    fn read(taint: &types::Taint) -> Option<Self> {
        let (effect, _) = EFFECTS.into_iter().find(|(_, effect)| Some(effect) == taint.effect())?;
        let value = taint.value.clone().filter(|value| !value.is_empty());
        Some(Self { key: taint.key.clone()?, value, effect: effect.to_owned() })
    }

    pub(super) fn request(&self) -> types::Taint {
        let effect = EFFECTS.into_iter().find(|(name, _)| *name == self.effect).map(|(_, effect)| effect);
        types::Taint::builder().key(&self.key).set_value(self.value.clone()).set_effect(effect).build()
    }
}

impl LiveGroup {
    pub fn labels(&self) -> BTreeMap<String, String> {
        (LABELS.read)(&self.described)
    }

    pub fn warm_pool(&self) -> Option<WarmPool> {
        self.unmodelled.warm_pool.as_ref().and_then(WarmPool::read)
    }

    pub fn repair_rules(&self) -> RepairRules {
        self.unmodelled.repair.as_ref().filter(|_| self.repairs()).map(RepairRules::read).unwrap_or_default()
    }

    pub fn repairs(&self) -> bool {
        self.unmodelled.repair.as_ref().is_some_and(|config| config.enabled == Some(true))
    }

    pub fn max_unavailable_percent(&self) -> Option<i32> {
        self.unmodelled.update.as_ref()?.max_unavailable_percentage
    }

    pub(super) fn read(group: Nodegroup) -> Self {
        let issues = group.health().into_iter().flat_map(|health| health.issues()).map(|issue| {
            let code = issue.code().map_or("Unknown", |code| code.as_str());
            format!("{code}: {}", issue.message().unwrap_or_default().trim_end_matches('.'))
        });
        let size = |pick: fn(&types::NodegroupScalingConfig) -> Option<i32>| {
            group.scaling_config().and_then(pick).unwrap_or_default()
        };
        Self {
            described: group.clone(),
            issues: issues.collect(),
            auto_scaling_group: group
                .resources()
                .and_then(|it| it.auto_scaling_groups().first()?.name.clone()),
            ami_type: group.ami_type().map(|name| name.as_str().to_owned()).unwrap_or_default(),
            is_spot: group.capacity_type == Some(CapacityTypes::Spot),
            is_capacity_block: group.capacity_type == Some(CapacityTypes::CapacityBlock),
            sizes: Sizes {
                min: size(|sizes| sizes.min_size),
                max: size(|sizes| sizes.max_size),
                desired: size(|sizes| sizes.desired_size),
            },
            taints: group.taints().iter().filter_map(Taint::read).collect(),
            max_unavailable: group.update_config().map_or(Some(1), |update| update.max_unavailable),
            unmodelled: Unmodelled {
                update: group.update_config,
                repair: group.node_repair_config,
                warm_pool: group.warm_pool_config,
            },
            template: group.launch_template.map(|template| TemplateVersion {
                number: template.version().and_then(|number| number.parse().ok()),
                is_latest: template.version() == Some("$Latest"),
                id: template.id.unwrap_or_default(),
                name: template.name.unwrap_or_default(),
            }),
            arn: group.nodegroup_arn.unwrap_or_default(),
            status: group.status.unwrap_or(NodegroupStatus::Creating),
            release: ImageRelease { version: group.version.unwrap_or_default(), name: group.release_version },
            role_arn: group.node_role.unwrap_or_default(),
            subnet_ids: group.subnets.into_iter().flatten().collect(),
            instance_types: group.instance_types.unwrap_or_default(),
            disk_gib: group.disk_size,
            key_name: group.remote_access.and_then(|access| access.ec2_ssh_key),
            tags: group.tags.into_iter().flatten().collect(),
        }
    }

    /// Its status, with the health issues that explain it.
    pub(super) fn condition(&self) -> String {
        match self.issues.is_empty() {
            true => self.status.to_string(),
            false => format!("{} ({})", self.status, self.issues.join("; ")),
        }
    }
}
