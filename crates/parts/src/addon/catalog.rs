//! The versions of an add-on that EKS offers, and the schemas of their configuration.

use std::collections::BTreeMap;

use eks_engine::{Error, Outcome, Result};

use super::managed::NOT_FOUND;
use crate::clients::{Aws, AwsResult};

const LISTING: &str = "`aws eks describe-addon-versions` lists those that it has.";

/// What EKS offers for one Kubernetes version.
#[derive(Clone)]
pub struct Offer {
    /// Newest first.
    pub versions: Vec<String>,
    pub newest: String,
    pub default: String,
    /// The namespace that the add-on is installed in.
    pub namespace: String,
}

/// How a version is configured.
#[derive(Clone, Default)]
pub struct Description {
    pub schema: Option<String>,
    /// The ARNs of the policies that EKS recommends, by the name of the service account that needs them.
    pub policies: BTreeMap<String, Vec<String>>,
}

/// Orders versions such as `v1.19.6-eksbuild.10` by their numbers.
pub fn rank(version: &str) -> Vec<u64> {
    version.split(|each: char| !each.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

pub async fn offer(aws: &Aws, addon: &str, kubernetes: &str) -> Result<Offer> {
    aws.once(&format!("add-on {addon} for {kubernetes}"), async {
        let request = aws.eks().describe_addon_versions().addon_name(addon).kubernetes_version(kubernetes);
        let listed = request.into_paginator().items().send().try_collect().aws().await?;
        let (mut versions, mut default) = (Vec::new(), None);
        for offered in listed.iter().flat_map(|addon| addon.addon_versions()) {
            let mut fits = offered.compatibilities().iter();
            if fits.any(|fit| fit.default_version && fit.cluster_version() == Some(kubernetes)) {
                default = offered.addon_version.clone();
            }
            versions.extend(offered.addon_version.clone());
        }
        versions.sort_by_key(|version| std::cmp::Reverse(rank(version)));
        let Some(newest) = versions.first().cloned() else {
            // The same apply may upgrade the cluster, which helps only if some version of Kubernetes has the add-on.
            require_known(aws, addon).await?;
            let error = Error::not_yet(format!("EKS has no add-on {addon:?} for Kubernetes {kubernetes}"));
            return Err(error.advise(LISTING).at("name"));
        };
        let namespace =
            listed.iter().find_map(|addon| addon.default_namespace()).unwrap_or("kube-system").to_owned();
        Ok(Offer { namespace, default: default.unwrap_or_else(|| newest.clone()), newest, versions })
    })
    .await
}

/// Fails unless EKS has the add-on for some version of Kubernetes.
pub async fn require_known(aws: &Aws, addon: &str) -> Result<()> {
    let anywhere = aws.eks().describe_addon_versions().addon_name(addon).send().aws().await?;
    match anywhere.addons().is_empty() && anywhere.next_token.is_none() {
        true => Err(Error::new(format!("EKS has no add-on {addon:?}")).advise(LISTING).at("name")),
        false => Ok(()),
    }
}

/// It is empty if EKS gives none for this version.
pub async fn describe(aws: &Aws, addon: &str, version: &str) -> Result<Description> {
    aws.once(&format!("schema of {addon} {version}"), async {
        let reply =
            aws.eks().describe_addon_configuration().addon_name(addon).addon_version(version).send().await;
        let Some(reply) = reply.aws().unless(NOT_FOUND)? else { return Ok(Description::default()) };
        let accounts = reply.pod_identity_configuration.into_iter().flatten();
        let policies = accounts.filter_map(|it| {
            Some((it.service_account?, it.recommended_managed_policies.unwrap_or_default()))
        });
        Ok(Description { schema: reply.configuration_schema, policies: policies.collect() })
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_number_and_not_by_text() {
        let ascending =
            ["v1.9.3-eksbuild.2", "v1.9.3-eksbuild.10", "v1.10.0-eksbuild.1", "v2.0.0-eksbuild.1"];
        assert!(ascending.map(rank).is_sorted());
    }
}
