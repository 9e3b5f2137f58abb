//! One folder per function.

pub mod preset_policy;
pub mod split_yaml;
