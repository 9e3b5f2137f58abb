//! A Terraform provider with one resource per EKS job.
//!
//! Each resource in `resources` declares its attributes with [`schema`] and turns its arguments into a graph of
//! [parts](eks_parts). `lifecycle` answers Terraform's calls for all resources, using the connection that [`provider`]
//! opens. [`catalog()`] lists every type.

mod actions;
mod arguments;
mod catalog;
mod data_sources;
pub mod discover;
mod ephemeral_resources;
mod functions;
mod lifecycle;
pub mod provider;
mod resources;
pub mod schema;

pub use catalog::catalog;
