//! One folder per data source.

pub mod cluster;
pub mod cluster_api_manifest;
pub mod upgrade_readiness;
pub mod vpc;
