//! The data source `eks_upgrade_readiness`: what an upgrade of a cluster would break.

use async_trait::async_trait;
use eks_engine::{Error, Result};
use eks_parts::clients::{Aws, ClusterName};
use eks_parts::cluster::terms::KubernetesVersion;
use eks_parts::cluster::{live, versions};
use eks_parts::upgrade::{self, Severity};

use crate::lifecycle::{DataSource, Review};
use crate::schema::{arguments, outputs};

arguments! {
    pub struct UpgradeReadiness {
        /// The cluster's name.
        cluster_name: ClusterName,
        /// The Kubernetes version to check for, such as `"1.36"`.
        version: Option<KubernetesVersion>,
    }
}

outputs! {
    pub struct Readiness {
        /// Defaults to the minor version after the cluster's, if EKS offers it. A version that the cluster has reached
        /// has no findings.
        version: String,
        /// The version that the cluster runs.
        current_version: String,
        /// Whether no finding is an error.
        ready: bool,
        /// What the checks have found.
        findings: Vec<Finding>,
    }
}

outputs! {
    pub struct Finding {
        /// The check: `insights`, `addresses`, `nodes`, `kube-proxy`, `add-ons`, `releases` or `budgets`.
        check: String,
        /// `error` or `warning`. A check that could not run gives a warning.
        severity: String,
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    }
}

#[async_trait]
impl DataSource for UpgradeReadiness {
    const NAME: &str = "eks_upgrade_readiness";
    const DESCRIPTION: &str = "What an upgrade of a cluster's Kubernetes version would break.";

    type Outputs = Readiness;

    async fn answer(&self, aws: &Aws, _: &mut Review) -> Result<Readiness> {
        let name = &*self.cluster_name;
        let live = live::describe_once(aws, name).await?;
        let Some((current, subnet_ids)) =
            live.and_then(|it| Some((it.configuration.version?, it.configuration.subnet_ids.clone())))
        else {
            let error = Error::new(format!("cluster {name:?} does not exist in {}", aws.account().region));
            return Err(error.advise("Check the name, the region and the account.").at("cluster_name"));
        };
        let offered = versions::offered(aws).await?;
        let exists =
            |version: &KubernetesVersion| offered.as_ref().is_none_or(|all| all.contains_key(version));
        if let Some(version) = self.version.filter(|version| *version > current && !exists(version)) {
            let error = Error::new(format!("EKS does not offer Kubernetes {version}"));
            return Err(error.advise("Omit version to check for the next one.").at("version"));
        }
        let next = Some(KubernetesVersion { minor: current.minor + 1 }).filter(exists);
        let target = self.version.or(next).unwrap_or(current);
        let found = match target > current {
            true => upgrade::findings(aws, name, (current, target), &subnet_ids).await?,
            false => Vec::new(),
        };
        let ready = found.iter().all(|(_, finding)| finding.severity != Severity::Error);
        let findings = found.into_iter().map(|(check, finding)| Finding {
            check: check.to_owned(),
            severity: if finding.severity == Severity::Error { "error" } else { "warning" }.to_owned(),
            problem: finding.problem,
            remedy: finding.remedy,
        });
        Ok(Readiness {
            version: target.to_string(),
            current_version: current.to_string(),
            ready,
            findings: findings.collect(),
        })
    }
}
