//! Everything that `eks_nodegroup` and `eks_windows_nodegroup` share.

mod arguments;
mod blueprint;
mod bootstrap;
mod capacity_review;
mod combinations;
mod consequences;
mod given_template;
mod group_tags;
mod hardware;
pub mod import;
mod import_review;
mod launch;
mod linux_settings;
mod nodes;
mod outputs;
mod repair_rules;
pub mod replacement;
mod review;
mod spot;
mod user_data;
mod warm_pool;

use std::time::Duration;

pub use arguments::{CapacityType, DEFAULT_OS_VERSION, Group};
pub use blueprint::LaunchSource;
pub use blueprint::part_name;
pub use bootstrap::Bootstrap;
pub use linux_settings::LinuxSettings;
pub use nodes::{Nodes, Start};
pub use outputs::Outputs;
pub use review::review_without_cluster;

/// A roll takes minutes per node. If a node does not join or drain, the roll fails much sooner than this.
pub const TIMEOUT: Duration = Duration::from_secs(3 * 3600);
