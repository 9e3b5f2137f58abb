//! A launch template as a node group's arguments describe it.

use std::sync::Arc;

use super::launch::Launch;
use super::remote::LaunchTemplateAt;
use super::versions::TemplateVersion;
use crate::tags::WantedTags;

#[derive(Clone)]
pub struct LaunchTemplate {
    pub at: LaunchTemplateAt,
    /// What the arguments say. It has a hop limit only if they set one.
    pub launch: Launch,
    /// The devices of the image's own volumes.
    pub devices: &'static [&'static str],
    /// Whether the arguments list volumes besides the disk.
    pub lists_volumes: bool,
    /// The instances' `Name` tag, unless they get another.
    pub instance_name: String,
    /// The instance type of a managed group that has only one.
    pub sole_instance_type: Option<String>,
    /// The same user data in the form that an earlier release wrote. It is kept until another change needs a new
    /// version.
    pub former_user_data: String,
    /// `None` if the arguments have scripts, which take the place of imported user data.
    pub kept_user_data: Option<KeptUserData>,
    pub fingerprint: String,
    /// The fingerprint of the arguments in the state.
    pub former_fingerprint: Option<String>,
    /// Whether to postpone a default that has changed since the template was created, because no node is being replaced
    /// now.
    pub defers_defaults: bool,
    pub is_imported: bool,
    /// The version that a group that is being imported launches from.
    pub version_in_use: Option<TemplateVersion>,
    pub tags: WantedTags,
}

/// When and how the user data of an imported template is kept.
#[derive(Clone)]
pub struct KeptUserData {
    /// Identifies the kind of node that the user data can start. The user data is kept for as long as this stays the
    /// same.
    pub purpose: String,
    /// Brings the labels and taints in it up to date.
    pub update: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

impl LaunchTemplate {
    /// Whether the nodes that are running already count as having this fingerprint.
    pub(super) fn fits_running_nodes(&self) -> bool {
        self.former_fingerprint.as_ref() == Some(&self.fingerprint)
    }
}
