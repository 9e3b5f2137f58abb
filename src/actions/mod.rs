//! One folder per action.

pub mod restart_release;
pub mod roll_nodegroup;
