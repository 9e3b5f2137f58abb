//! Who may enter a cluster: access entries and aws-auth.

mod admin_entry;
mod aws_auth;
pub mod cluster_policy;
pub(super) mod config_map;
pub mod entry;
pub mod field;
mod lockout;
pub mod node_entry;
pub mod node_row;
mod nodes;
pub mod own_entry;
pub mod own_row;
pub mod permission_set;
mod principal;
mod rows;

use std::collections::BTreeSet;

pub use admin_entry::{AdminEntry, admin_entry};
pub use aws_auth::AwsAuth;
use eks_engine::Result;
pub use nodes::{NodeKind, serves_managed_group};
pub use principal::Principal;
pub use rows::Row;

use crate::clients::Aws;

/// The principals and accounts that aws-auth lets in and that have no access entry.
pub async fn unmigrated(aws: &Aws, cluster_name: &str) -> Result<Vec<String>> {
    let Some(aws_auth) = AwsAuth::read(aws, cluster_name).await? else { return Ok(Vec::new()) };
    let entries = entry::principals(aws, cluster_name).await?;
    let entries: BTreeSet<_> = entries.iter().map(Principal::identity).collect();
    let has_entry = |arn: &String| arn.parse().is_ok_and(|it: Principal| entries.contains(&it.identity()));
    Ok(aws_auth.everyone().into_iter().filter(|arn| !has_entry(arn)).collect())
}
