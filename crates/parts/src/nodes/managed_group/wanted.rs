//! A managed node group as its arguments describe it, and when its nodes have to be replaced.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_eks::types::{LaunchTemplateSpecification, NodegroupStatus};
use eks_engine::Mapped;
use eks_policy::RoleArn;

use super::live::{LiveGroup, Taint};
use super::remote::ManagedGroupAt;
use super::repair::RepairRules;
use super::warm_pool::WarmPool;
use crate::access::node_row::NodeRowAt;
use crate::nodes::field;
use crate::nodes::handover::Handover;
use crate::nodes::image::{AmiType, ImageRelease};
use crate::nodes::launch_template::Source;
use crate::nodes::sizes::Scaling;
use crate::tags::WantedTags;

pub struct ManagedGroup {
    pub at: ManagedGroupAt,
    /// `None` for an imported group that was created without a launch template.
    pub template: Option<Source>,
    pub handover: Handover,
    pub ami_type: AmiType,
    /// `None` if the template names the image.
    pub release: Option<ImageRelease>,
    pub role: RoleArn,
    /// The role's row in aws-auth, if the cluster admits nodes through aws-auth.
    pub row: Option<NodeRowAt>,
    pub subnet_ids: BTreeSet<String>,
    pub instance_types: Vec<String>,
    pub is_spot: bool,
    pub scaling: Scaling,
    pub mapped: Mapped<field::ManagedGroupApi>,
    pub taints: BTreeSet<Taint>,
    /// With `None`, these four stay as they are.
    pub pace: Option<Pace>,
    pub repairs: Option<bool>,
    pub repair_rules: Option<RepairRules>,
    pub warm_pool: Option<Option<WarmPool>>,
    pub force: bool,
    pub waits: bool,
    pub tags: WantedTags,
    /// Whether this run has asked EKS to create it.
    pub is_requested: AtomicBool,
}

/// How many nodes EKS replaces at a time.
#[derive(Clone, Copy)]
pub enum Pace {
    Count(i32),
    Percent(i32),
}

impl ManagedGroup {
    pub(super) fn latest_template(&self) -> Option<LaunchTemplateSpecification> {
        let (id, number) = self.template.as_ref()?.version()?;
        Some(LaunchTemplateSpecification::builder().id(id).version(number.to_string()).build())
    }

    /// EKS ties a group to its template's id, and a template that is created again gets a new id.
    pub(super) fn has_lost_template(&self, live: &LiveGroup) -> bool {
        let version = self.template.as_ref().and_then(Source::version);
        version.is_some_and(|(id, _)| live.template.as_ref().is_none_or(|used| used.id != id))
    }

    /// A group whose creation has failed can only be deleted. Each run creates it again at most once.
    pub(super) fn needs_another_try(&self, live: &LiveGroup) -> bool {
        live.status == NodegroupStatus::CreateFailed && !self.is_requested.load(Ordering::Relaxed)
    }

    /// Why its nodes have to be replaced, if they do.
    pub(super) fn reason_to_roll(&self, live: &LiveGroup) -> Option<&'static str> {
        if self.release.as_ref().is_some_and(|release| release.is_newer_than(&live.release)) {
            return Some("runs an older image, so its nodes will be replaced");
        }
        let is_outdated = self.template.as_ref()?.is_outdated(live.template.as_ref());
        is_outdated.then_some("runs an outdated launch template version, so its nodes will be replaced")
    }
}
