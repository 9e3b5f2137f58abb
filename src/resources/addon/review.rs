//! Checks the version and the configuration against what EKS offers.

use eks_engine::{Error, ErrorKind, Result};
use eks_parts::addon::catalog;
use serde_json::Value as Json;

use super::arguments::{Addon, Outputs};
use crate::lifecycle::{Context, Phase, Review};

/// How many versions an error suggests.
const SUGGESTED: usize = 8;

impl Addon {
    pub async fn review_version(&self, context: &Context) -> Result<String> {
        let settled = self.settled_version(context);
        // EKS may no longer offer the installed version.
        if let Some(installed) =
            settled.as_deref().filter(|it| context.prior::<Outputs>().resolved_version.as_deref() == Some(it))
        {
            return Ok(installed.to_owned());
        }
        let offer = self.offer(context).await?;
        match settled {
            Some(version) if offer.versions.contains(&version) => Ok(version),
            Some(version) => {
                let error = Error::not_yet(format!(
                    "EKS has no {} {version} for the cluster's Kubernetes version",
                    self.name
                ));
                let newest = offer.versions[..offer.versions.len().min(SUGGESTED)].join(", ");
                Err(error.advise(format!("The newest versions that it offers are {newest}.")).at("version"))
            }
            None => Ok(if self.most_recent { offer.newest } else { offer.default }),
        }
    }

    /// Checks an add-on that keeps its version while the same plan upgrades the cluster.
    pub async fn review_upgrade(&self, context: &Context, review: &mut Review) -> Result<()> {
        let upgrade =
            context.aws.cluster_change(&self.cluster_name).upgrade.filter(|_| context.phase == Phase::Plan);
        let Some(upgrade) = upgrade else { return Ok(()) };
        let (name, target) = (&self.name, upgrade.target);
        let Some(kept) = self.settled_version(context) else { return Ok(()) };
        let remedy = "Set its kubernetes_version to the cluster's version, or choose a newer version.";
        if &**name == "kube-proxy" && !kept.starts_with(&format!("v{target}.")) {
            review.warn(
                "",
                format!("kube-proxy stays on {kept} while its cluster moves to {target}. {remedy}"),
            );
        } else if !upgrade.is_forced
            && (self.kubernetes_version.is_some()
                || context.changing && upgrade.awaits(context.owner().as_ref()))
        {
            let offer = catalog::offer(&context.aws, name, &target.to_string()).await;
            if !offer.map_err(|error| error.of_kind(ErrorKind::Fatal))?.versions.contains(&kept) {
                return Err(Error::new(format!("{name} {kept} does not support {target}"))
                    .advise(remedy)
                    .at("version"));
            }
        }
        Ok(())
    }

    pub fn warn_of_restart(&self, context: &Context, version: &str, review: &mut Review) {
        let Some((prior, installed)) =
            context.prior_arguments::<Self>().zip(context.prior::<Outputs>().resolved_version)
        else {
            return;
        };
        let is_exact = self.version.is_some() && version != installed;
        if is_exact || catalog::rank(version) > catalog::rank(&installed) {
            review.warn(
                "",
                format!("this restarts the pods of {}, to move it from {installed} to {version}", self.name),
            );
        } else if prior.values() != self.values() || prior.identity() != self.identity() {
            review.warn(
                "",
                format!("this may restart the pods of {}, because their settings change", self.name),
            );
        }
    }

    pub async fn review_configuration(&self, context: &Context, version: &str) -> Result<()> {
        let values = self.values();
        if values.is_empty() {
            return Ok(());
        }
        // EKS checks the configuration too, so a schema that we cannot read is not an error.
        let schema = catalog::describe(&context.aws, &self.name, version).await?.schema.unwrap_or_default();
        let violations =
            eks_chart::schema_violations(&schema, &Json::Object(values.clone())).unwrap_or_default();
        if !violations.is_empty() {
            let error = Error::new(format!(
                "{} {version} does not accept the configuration: {}",
                self.name,
                violations.join("; ")
            ));
            return Err(error
                .advise("`aws eks describe-addon-configuration` shows the valid values.")
                .at("configuration"));
        }
        self.at(context).check_shared(&values).await
    }
}
