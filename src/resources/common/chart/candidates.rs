//! A cluster's releases, as candidates for an import.

use eks_engine::Result;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::inventory::{self, Release};

use crate::lifecycle::Candidate;

/// `id_start` gives what an id has between the cluster and the release, or `None` for a chart that is not wanted.
pub async fn releases(
    aws: &Aws,
    cluster: &Cluster,
    id_start: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Candidate>> {
    let candidate = |Release { namespace, name, chart, obstacle }| {
        let id = format!("{}/{}{namespace}/{name}", cluster.name, id_start(&chart)?);
        Some(Candidate { obstacle, ..Candidate::new(format!("release {namespace}/{name}"), id) })
    };
    Ok(inventory::releases(aws, &cluster.name).await?.into_iter().filter_map(candidate).collect())
}

pub async fn releases_of_chart(aws: &Aws, cluster: &Cluster, name: &str) -> Result<Vec<Candidate>> {
    releases(aws, cluster, |chart| (chart == name).then(String::new)).await
}
