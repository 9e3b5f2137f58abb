//! What EKS itself needs for an upgrade: no failing insight, and free addresses.

use aws_sdk_eks::types::{Category, InsightStatusValue, InsightSummary, InsightsFilter};
use eks_engine::Result;

use super::finding::{Finding, Subject};
use crate::clients::AwsResult;
use crate::cluster::terms::KubernetesVersion;
use crate::ec2::filter;

/// EKS creates new network interfaces for the upgraded control plane.
const NEEDED_ADDRESSES: i32 = 5;
/// Other checks read these from the live cluster, while an insight can be a day old.
const CHECKED_LIVE: [&str; 2] = ["version skew", "add-on version compatibility"];

pub(super) async fn insights(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let filter = InsightsFilter::builder().categories(Category::UpgradeReadiness).build();
    let request = subject.aws.eks().list_insights().cluster_name(subject.cluster).filter(filter);
    let all = request.into_paginator().items().send().try_collect().aws().await?;
    let finding = |insight: &InsightSummary| {
        let (name, status) = (insight.name()?, insight.insight_status()?);
        let version: KubernetesVersion = insight.kubernetes_version()?.parse().ok()?;
        let applies = subject.current < version && version <= subject.target;
        if !applies || CHECKED_LIVE.iter().any(|words| name.to_lowercase().contains(words)) {
            return None;
        }
        let reason = status.reason().unwrap_or_default().trim_end_matches('.');
        let problem = format!("EKS's insight {name:?} for {version} says: {reason}");
        let remedy = format!(
            "`aws eks describe-insight --cluster-name {} --id {}` has the details.",
            subject.cluster,
            insight.id()?
        );
        match status.status()? {
            InsightStatusValue::Error => Some(Finding::error(problem, remedy)),
            InsightStatusValue::Warning => Some(Finding::warning(problem, remedy)),
            _ => None,
        }
    };
    Ok(all.iter().filter_map(finding).collect())
}

/// EKS does not say which of the subnets it will use.
pub(super) async fn addresses(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let request = subject.aws.ec2().describe_subnets().filters(filter("subnet-id", subject.subnet_ids));
    let subnets = request.into_paginator().items().send().try_collect().aws().await?;
    let free =
        Vec::from_iter(subnets.iter().filter_map(|it| it.subnet_id().zip(it.available_ip_address_count)));
    let scarce = free
        .iter()
        .filter(|(_, count)| *count < NEEDED_ADDRESSES)
        .map(|(id, count)| format!("{id} has {count}"));
    let scarce = Vec::from_iter(scarce);
    let problem = format!("EKS needs up to {NEEDED_ADDRESSES} free addresses, and {}", scarce.join(" and "));
    let remedy = "Free some, or change subnet_ids to subnets that have room.";
    Ok(match scarce.len() {
        0 => Vec::new(),
        _ if free.iter().map(|(_, count)| count).sum::<i32>() < NEEDED_ADDRESSES => {
            vec![Finding::error(problem, remedy)]
        }
        _ => vec![Finding::warning(problem, remedy)],
    })
}
