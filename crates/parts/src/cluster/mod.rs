//! A cluster's control plane, what it needs around it, and its Fargate profiles.

pub mod compute;
pub mod control_plane;
pub mod fargate;
pub mod field;
pub mod identity_provider;
pub mod key;
mod key_policy;
pub mod listing;
pub mod live;
pub mod log_group;
pub mod oidc_provider;
mod pending_pods;
pub mod selector;
pub mod settings;
pub mod terms;
mod update;
pub mod versions;
