//! The nodes that Karpenter has launched, as Kubernetes knows them.

use eks_engine::Result;
use eks_kube::Resource;
use futures::try_join;

use super::api::{FAMILIES, Family, Found, api_of};
use crate::clients::Aws;

pub const NODE: &str = "Node";

/// The nodes of one pool, or of all in the family, and their claims.
pub async fn of_family(aws: &Aws, cluster: &str, family: &Family, pool: Option<&str>) -> Result<Vec<Found>> {
    let Some(api) = api_of(aws, cluster).await? else {
        return Ok(Vec::new());
    };
    let node = Resource::regular("v1", NODE, false);
    let of_pool = pool.map(|pool| format!("{}={pool}", family.pool_label));
    let (nodes, claims) = try_join!(
        Found::list(family, &api, &node, of_pool.as_deref().unwrap_or(family.pool_label)),
        family.objects(family.claim, aws, cluster, of_pool.as_deref().unwrap_or_default()),
    )?;
    Ok([nodes, claims].concat())
}

/// Every node and claim.
pub async fn all(aws: &Aws, cluster: &str) -> Result<Vec<Found>> {
    let [new, old] = FAMILIES.each_ref().map(|family| of_family(aws, cluster, family, None));
    let (new, old) = try_join!(new, old)?;
    Ok([new, old].concat())
}
