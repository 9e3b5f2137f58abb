//! One folder per resource: its arguments, and the parts that they stand for.
//!
//! No resource imports another. What several of them need is in `common`.

pub mod access;
pub mod addon;
pub mod capability;
pub mod cluster;
pub mod common;
pub mod controller;
pub mod externaldns;
pub mod fargate_profile;
pub mod helm_release;
pub mod irsa_role;
pub mod karpenter_install;
pub mod karpenter_nodepool;
pub mod load_balancer_controller;
pub mod manifest;
pub mod network_tags;
pub mod nodegroup;
pub mod security_group;
pub mod vpc;
pub mod windows_nodegroup;
