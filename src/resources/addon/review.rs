//! Checks the version and the configuration against what EKS offers.

use eks_engine::{Error, Result};
use eks_parts::addon::catalog;
use serde_json::Value as Json;

use super::arguments::{Addon, Outputs};
use crate::lifecycle::Context;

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
