//! Lists what a cluster has, by name, for a survey of what can be imported.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_sdk_autoscaling::types::Filter;
use eks_engine::{ErrorKind, Result};
use eks_kube::{FieldManager, Written};
use futures::future::try_join_all;
use percent_encoding::percent_decode_str;
use tokio::time::Instant;

use crate::access::{AwsAuth, Principal, entry};
use crate::capability;
use crate::clients::{Aws, AwsResult, Cluster, HelmResult, KubeResult};
use crate::cluster::listing;
use crate::cluster::terms::AuthenticationMode;
use crate::ec2::filter;
use crate::network::layout;
use crate::nodes::auto_scaling_group::cluster_tag;
use crate::nodes::fleet::tags_of;
use crate::workload::release_search::release_names;
use crate::workload::shared::FIELD_MANAGER;
use crate::workload::takeover;

/// How long the listing of a cluster's objects retries its requests.
const PATIENCE: Duration = Duration::from_secs(30);

/// Managed groups, and the Auto Scaling groups that have the cluster's tag and are not behind a managed group.
pub async fn node_groups(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let mut names = listing::node_group_names(aws, cluster).await?;
    let tagged = Filter::builder().name("tag-key").values(cluster_tag(cluster).0).build();
    let groups =
        aws.autoscaling().describe_auto_scaling_groups().filters(tagged).into_paginator().items().send();
    let groups = groups.try_collect().aws().await?.into_iter();
    let self_managed = groups.filter(|group| !tags_of(group).contains_key("eks:nodegroup-name"));
    names.extend(self_managed.filter_map(|group| group.auto_scaling_group_name));
    Ok(names)
}

pub async fn capabilities(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    Ok(capability::list(aws, cluster).await?.into_iter().filter_map(|it| it.capability_name).collect())
}

/// Those that have an access entry, or a row of aws-auth if the cluster has no entries.
pub async fn principals(aws: &Aws, cluster: &Cluster) -> Result<Vec<Principal>> {
    if cluster.authentication_mode != AuthenticationMode::ConfigMap {
        return entry::principals(aws, &cluster.name).await;
    }
    let rows =
        AwsAuth::read(aws, &cluster.name).await?.map(|aws_auth| aws_auth.everyone()).unwrap_or_default();
    Ok(BTreeSet::from_iter(rows).iter().filter_map(|arn| arn.parse().ok()).collect())
}

/// The names of the account's roles that trust the cluster's issuer, or that one of its Pod Identity associations has.
pub async fn workload_roles(aws: &Aws, cluster: &Cluster) -> Result<Vec<String>> {
    let eks = aws.eks();
    let listing =
        eks.list_pod_identity_associations().cluster_name(&cluster.name).into_paginator().items().send();
    // An add-on manages the associations that it owns.
    let associations = listing.try_collect().aws().await?.into_iter().filter(|it| it.owner_arn.is_none());
    let described = associations.map(|listed| {
        let request = eks.describe_pod_identity_association().cluster_name(&cluster.name);
        request.set_association_id(listed.association_id).send().aws()
    });
    let described = try_join_all(described).await?.into_iter();
    let associated = BTreeSet::from_iter(described.filter_map(|reply| reply.association?.role_arn));

    let provider = aws.oidc_provider_arn(cluster).ok().map(|arn| arn.to_string());
    let roles = aws.iam().list_roles().into_paginator().items().send().try_collect().aws().await?;
    let roles = roles.into_iter().filter(|role| {
        let trust =
            percent_decode_str(role.assume_role_policy_document().unwrap_or_default()).decode_utf8_lossy();
        associated.contains(&role.arn) || provider.as_ref().is_some_and(|provider| trust.contains(provider))
    });
    Ok(roles.map(|role| role.role_name).collect())
}

#[derive(Clone)]
pub struct Release {
    pub namespace: String,
    pub name: String,
    /// Empty if its record cannot be read.
    pub chart: String,
    /// Why a generated configuration must not take it over.
    pub obstacle: Option<String>,
}

pub async fn releases(aws: &Aws, cluster: &str) -> Result<Vec<Release>> {
    aws.once(&format!("releases {cluster}"), async {
        let kube = aws.kube(cluster).await?;
        let mut releases = Vec::new();
        // A record holds a whole chart, so only one is decoded at a time.
        for (namespace, name) in release_names(&kube).await? {
            let (chart, obstacle) = match kube.releases.current(&namespace, &name).helm().await {
                Ok(Some(record)) => (record.chart_name.clone(), takeover::obstacle(&record)),
                Ok(None) => continue,
                Err(error) if error.kind == ErrorKind::Fatal => (String::new(), Some(error.message)),
                Err(error) => return Err(error),
            };
            releases.push(Release { namespace, name, chart, obstacle });
        }
        Ok(releases)
    })
    .await
}

/// Why the cluster's VPC is not the cluster's alone, so that a destroy must not delete it.
pub async fn sharing_of_vpc(aws: &Aws, cluster: &Cluster) -> Result<Option<String>> {
    let described = aws.ec2().describe_vpcs().filters(filter("vpc-id", [&cluster.vpc_id]));
    let Some(vpc) = described.into_paginator().items().send().try_next().aws().await? else {
        return Ok(None);
    };
    if let Some(owner) = vpc.owner_id().filter(|owner| *owner != aws.account().id) {
        return Ok(Some(format!("it belongs to account {owner}")));
    }
    if vpc.is_default == Some(true) {
        return Ok(Some("it is the region's default VPC".to_owned()));
    }
    let groups = layout::contents(aws, &cluster.vpc_id).await?.security_groups;
    let mut clusters = groups.iter().filter_map(|(_, tags)| tags.get("aws:eks:cluster-name"));
    Ok(clusters.find(|name| **name != cluster.name).map(|other| format!("cluster {other:?} uses it too")))
}

/// The objects that kubectl or another Terraform provider has created, each with only the fields that were written.
pub async fn written_objects(aws: &Aws, cluster: &str) -> Result<Written> {
    let api =
        aws.kube(cluster).await?.cluster.api(FieldManager::new(FIELD_MANAGER), Instant::now() + PATIENCE);
    api.written_objects().kube().await
}
