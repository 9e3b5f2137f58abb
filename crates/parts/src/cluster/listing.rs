//! What EKS runs on a cluster.

use aws_sdk_eks::types::{FargateProfile, Nodegroup};
use eks_engine::{Error, Outcome, Result};
use futures::future::try_join_all;

use crate::clients::{Aws, AwsResult};

const NOT_FOUND: &str = "ResourceNotFoundException";

pub async fn addon_names(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    aws.eks().list_addons().cluster_name(cluster).into_paginator().items().send().try_collect().aws().await
}

pub async fn node_group_names(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let listing = aws.eks().list_nodegroups().cluster_name(cluster).into_paginator().items().send();
    listing.try_collect().aws().await
}

pub async fn fargate_profile_names(aws: &Aws, cluster: &str) -> Result<Vec<String>> {
    let listing = aws.eks().list_fargate_profiles().cluster_name(cluster).into_paginator().items().send();
    listing.try_collect().aws().await
}

/// A group that is deleted meanwhile is left out.
pub(crate) async fn node_groups(aws: &Aws, cluster: &str) -> Result<Vec<Nodegroup>> {
    let groups = node_group_names(aws, cluster).await?.into_iter().map(|name| async {
        let request = aws.eks().describe_nodegroup().cluster_name(cluster).nodegroup_name(name);
        Ok::<_, Error>(request.send().aws().await.unless(NOT_FOUND)?.and_then(|reply| reply.nodegroup))
    });
    Ok(try_join_all(groups).await?.into_iter().flatten().collect())
}

/// A profile that is deleted meanwhile is left out.
pub(crate) async fn fargate_profiles(aws: &Aws, cluster: &str) -> Result<Vec<FargateProfile>> {
    let profiles = fargate_profile_names(aws, cluster).await?.into_iter().map(|name| async {
        let request = aws.eks().describe_fargate_profile().cluster_name(cluster).fargate_profile_name(name);
        Ok::<_, Error>(request.send().aws().await.unless(NOT_FOUND)?.and_then(|reply| reply.fargate_profile))
    });
    Ok(try_join_all(profiles).await?.into_iter().flatten().collect())
}
