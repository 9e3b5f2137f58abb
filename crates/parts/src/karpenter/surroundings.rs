//! Looks up the other objects in the cluster and the account that affect Karpenter.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::Filter;
use eks_engine::{Outcome, Remote, Result};
use eks_kube::fields::label;
use eks_kube::{Live, Resource};
use eks_policy::{RoleArn, ServiceAccount};
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::api::{api_of, list_all, release_of};
use crate::clients::{Aws, AwsResult};
use crate::cluster::listing;
use crate::cluster::selector::Selector;
use crate::nodes::instance_profile::InstanceProfileAt;
use crate::workload::release::ReleaseAt;

/// A Deployment, in any namespace.
pub struct Workload(Live);

pub async fn workloads(aws: &Aws, cluster: &str) -> Result<Vec<Workload>> {
    let Some(api) = api_of(aws, cluster).await? else {
        return Ok(Vec::new());
    };
    let deployments = Resource::regular("apps/v1", "Deployment", true);
    Ok(list_all(&api, &deployments, "").await?.into_iter().map(Workload).collect())
}

pub async fn has_running_controller(aws: &Aws, cluster: &str) -> Result<bool> {
    Ok(workloads(aws, cluster).await?.iter().any(|each| each.is_karpenter() && each.is_available()))
}

impl Workload {
    pub fn title(&self) -> String {
        self.0.address.label.clone()
    }

    pub fn belongs_to(&self, release: &ReleaseAt) -> bool {
        release_of(&self.0.body)
            .is_some_and(|(namespace, name)| namespace == release.namespace && name == release.name)
    }

    pub fn is_karpenter(&self) -> bool {
        let label = |key: &str| label(&self.0.body, key).unwrap_or_default();
        let chart_version = label("helm.sh/chart").strip_prefix("karpenter-").unwrap_or_default();
        label("app.kubernetes.io/name") == "karpenter"
            || chart_version.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
    }

    pub fn is_cluster_autoscaler(&self) -> bool {
        let containers = self.0.body["spec"]["template"]["spec"]["containers"].as_array();
        let mut images = containers.into_iter().flatten().filter_map(|container| container["image"].as_str());
        self.0.name().ends_with("cluster-autoscaler")
            || images.any(|image| image.contains("cluster-autoscaler"))
    }

    pub fn service_account(&self) -> Option<ServiceAccount> {
        let name = self.0.body["spec"]["template"]["spec"]["serviceAccountName"].as_str()?;
        ServiceAccount::new(self.0.namespace(), name).ok()
    }

    pub fn is_scaled_to_zero(&self) -> bool {
        self.0.body["spec"]["replicas"] == 0
    }

    fn is_available(&self) -> bool {
        let available = self.0.body["status"]["availableReplicas"].as_u64().unwrap_or_default();
        available > 0 && !self.is_scaled_to_zero()
    }
}

/// The names of the instance profiles that contain a role.
pub async fn instance_profiles_of(aws: &Aws, role: &str) -> Result<BTreeSet<String>> {
    let lookup = async {
        let listing = aws.iam().list_instance_profiles_for_role().role_name(role).into_paginator();
        let profiles = listing.items().send().try_collect().aws().await.unless("NoSuchEntity")?;
        Ok(profiles.into_iter().flatten().map(|profile| profile.instance_profile_name).collect())
    };
    aws.once(&format!("instance profiles of {role}"), lookup).await
}

/// The ARN of a role, with its path.
pub async fn role_arn(aws: &Aws, name: &str) -> Result<Option<RoleArn>> {
    let reply = aws.iam().get_role().role_name(name).send().aws().await.unless("NoSuchEntity")?;
    Ok(reply.and_then(|reply| reply.role?.arn.parse().ok()))
}

/// The name of the role in an instance profile.
pub async fn role_in(aws: &Aws, profile: &str) -> Result<Option<String>> {
    let live = InstanceProfileAt { aws: aws.clone(), name: profile.to_owned() }.observe().await?;
    Ok(live.and_then(|live| Some(live.role?.name().to_owned())))
}

/// The ids of the EC2 resources that have a tag.
pub async fn tagged(aws: &Aws, key: &str, value: &str) -> Result<Vec<String>> {
    let filter = |name, value| Filter::builder().name(name).values(value).build();
    let listing = aws.ec2().describe_tags().filters(filter("key", key)).filters(filter("value", value));
    let tags = listing.into_paginator().items().send().try_collect().aws().await?;
    Ok(tags.into_iter().filter_map(|tag| tag.resource_id).collect())
}

/// The document of a managed policy.
pub async fn policy_document(aws: &Aws, arn: &str) -> Result<Json> {
    let policy = aws.iam().get_policy().policy_arn(arn).send().aws().await?.policy;
    let request = aws.iam().get_policy_version().policy_arn(arn);
    let reply =
        request.set_version_id(policy.and_then(|policy| policy.default_version_id)).send().aws().await?;
    let encoded = reply.policy_version.and_then(|version| version.document).unwrap_or_default();
    Ok(serde_json::from_str(&percent_decode_str(&encoded).decode_utf8_lossy()).unwrap_or_default())
}

/// The name of a Fargate profile that would run pods with these labels.
pub async fn fargate_profile_for(
    aws: &Aws,
    cluster: &str,
    namespace: &str,
    labels: &BTreeMap<String, String>,
) -> Result<Option<String>> {
    let profiles = listing::fargate_profiles(aws, cluster).await?.into_iter();
    let takes = |selector| Selector::from(selector).takes(namespace, labels);
    let mut selecting = profiles.filter(|profile| profile.selectors().iter().cloned().any(takes));
    Ok(selecting.find_map(|profile| profile.fargate_profile_name))
}
