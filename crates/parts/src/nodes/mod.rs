//! Node groups, their launch templates and their images.

pub mod auto_scaling_group;
pub mod drain;
pub mod field;
pub mod fleet;
pub mod handover;
pub mod hardware;
pub mod image;
pub mod instance_profile;
pub mod launch_template;
pub mod managed_group;
pub mod placement_group;
pub mod powershell;
pub(crate) mod readiness;
pub mod renewal;
pub mod roll;
pub mod sizes;
