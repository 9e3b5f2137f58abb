//! A launch template, whose versions record which of them launch equivalent nodes.
//!
//! Each version's description has a fingerprint of the arguments that cannot be applied to a running node. Nodes are
//! replaced when the fingerprint changes, and not for a new tag or a rotated certificate authority.

mod capacity;
mod launch;
mod new_version;
mod next_version;
mod part;
mod remote;
mod source;
mod unmodelled;
mod versions;
mod wanted;

pub use capacity::Capacity;
pub use launch::{Launch, Volume};
pub use next_version::DEFAULT_HOP_LIMIT;
pub use remote::LaunchTemplateAt;
pub use source::{GivenTemplate, Source};
pub use versions::{LiveTemplate, Standard, TemplateVersion};
pub use wanted::{KeptUserData, LaunchTemplate};
