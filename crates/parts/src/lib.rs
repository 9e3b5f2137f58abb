//! Clients for AWS and Kubernetes, and the kinds of part: where each lives, how to read it, what it should be and how
//! to write it. This is the only crate that may name an AWS SDK, and it knows nothing of Terraform.

pub mod access;
pub mod added_tags;
pub mod addon;
pub mod capability;
pub mod clients;
pub mod cluster;
pub mod controllers;
mod ec2;
pub mod iam;
pub mod inventory;
pub mod karpenter;
mod locate;
pub mod manifest;
mod names;
pub mod network;
pub mod nodes;
mod reference;
pub mod security_group;
mod tagging;
pub mod tags;
pub mod teardown;
pub mod text;
pub mod upgrade;
pub mod vpc;
pub mod workload;

pub use locate::{DestroyOptions, locate};
pub use names::{are_namesakes, digest};
pub use reference::{FromReference, fields};
