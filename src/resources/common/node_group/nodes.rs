//! One view of the arguments of a Linux or a Windows group.

use std::sync::Arc;

use eks_parts::nodes::fleet::Mix;
use eks_parts::nodes::image::{AmiType, Family};
use eks_parts::nodes::launch_template::GivenTemplate;

use super::arguments::Group;
use super::bootstrap::Bootstrap;
use super::linux_settings::LinuxSettings;
use super::outputs::GROUP;
use crate::lifecycle::Context;
use crate::resources::common::naming::Naming;
use crate::resources::common::node_role::NodeKind;

/// The arguments of either resource.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub group: &'a Group,
    pub ami_type: AmiType,
    pub managed: bool,
    pub start: Start<'a>,
    pub prefix_delegation: bool,
    pub efa: bool,
    /// The version that `launch_template` names. It is not looked up for the arguments of a state.
    pub given: Option<&'a Arc<GivenTemplate>>,
    /// `None` if the arguments leave it to `capacity_type`.
    pub mix: Option<Mix>,
}

/// The arguments that go into the user data.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Linux(&'a LinuxSettings),
    Windows(&'a Bootstrap),
}

impl Start<'_> {
    pub fn texts(self) -> Vec<(&'static str, String)> {
        match self {
            Self::Linux(settings) => settings.texts(),
            Self::Windows(bootstrap) => bootstrap.texts().map(|(name, text)| (name, text.to_owned())).into(),
        }
    }

    /// Whether any of the arguments is set, even to an empty string.
    pub fn is_given(self) -> bool {
        match self {
            Self::Linux(settings) => !settings.texts().is_empty(),
            Self::Windows(bootstrap) => bootstrap.is_given(),
        }
    }
}

impl Nodes<'_> {
    pub fn is_windows(&self) -> bool {
        self.ami_type.family == Family::Windows
    }

    /// EKS bootstraps only the images that it chooses itself, and on Windows it accepts no arguments for that.
    pub fn is_bootstrapped_by_eks(&self) -> bool {
        let needs_own_call = matches!(self.start, Start::Windows(bootstrap) if bootstrap.needs_own_call());
        self.managed && self.own_image().is_none() && !needs_own_call
    }

    /// The id of an image that the user has chosen.
    pub fn own_image(&self) -> Option<&str> {
        self.group.ami_id.as_deref().or_else(|| self.given?.launch.image_id.as_deref())
    }

    /// The instance types that the user has chosen.
    pub fn chosen_types(group: &Group, given: Option<&Arc<GivenTemplate>>) -> Vec<String> {
        match &group.instance_types[..] {
            [] => Vec::from_iter(given.and_then(|given| given.launch.instance_type.clone())),
            listed => listed.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn instance_types(&self) -> Vec<String> {
        let chosen = Some(Self::chosen_types(self.group, self.given)).filter(|types| !types.is_empty());
        chosen.unwrap_or_else(|| vec![self.ami_type.default_instance_type.to_owned()])
    }
}

impl Nodes<'_> {
    /// Whether this update creates a new group in place of the state's.
    pub(super) fn is_successor(&self, context: &Context) -> bool {
        !context.is_new() && self.group.name.is_none()
    }

    /// Whether the group that these arguments describe was there at the latest refresh.
    pub(super) fn exists(&self, context: &Context) -> bool {
        context.prior_parts().contains_key(GROUP) && !self.is_successor(context)
    }

    /// The given or existing name. Otherwise, a generated name that changes with every argument that needs a new group.
    pub(super) fn name(&self, context: &Context) -> String {
        let group = self.group;
        if let Some(name) = &group.name {
            return name.to_string();
        }
        let role = &group.node_role;
        let naming = Naming::new(&context.aws.account().region, &group.cluster_name)
            .and(&group.subnet_ids)
            .and(self.instance_types())
            .and([self.ami_type.name, &format!("{:?}", group.capacity_type)])
            .and([self.managed, self.is_bootstrapped_by_eks()])
            .and(role.arn.iter())
            .and([role.own.name.as_deref(), role.own.name_prefix.as_deref()].map(Option::unwrap_or_default))
            .and([role.own.path_or_root()])
            .and(group.launch_template.iter().map(|template| &template.id))
            .and(context.name_suffix());
        // A successor's name differs from the old one, whichever argument has changed.
        let naming = naming.and(context.prior::<Group>().name);
        let default = if self.is_windows() { "windows-" } else { "linux-" };
        naming.prefixed(group.name_prefix.as_deref().unwrap_or(default))
    }
}

impl Nodes<'_> {
    pub(super) fn kind(&self) -> NodeKind {
        if self.is_windows() { NodeKind::Windows } else { NodeKind::Linux }
    }
}
