//! Turns the arguments into the chart's values.

use eks_engine::{Error, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::controllers::zones::EVERY_ZONE;
use eks_parts::workload::controller::Controller;
use semver::Version;
use serde_json::{Value as Json, json};

use super::arguments::{ExternalDns, SHARED_OWNER};
use super::flags::{self, Flag};
use super::zones::Reach;
use crate::lifecycle::Context;
use crate::resources::common::role::PlacedRole;

/// The first chart in which `provider` is a mapping.
const PROVIDER_BY_NAME: Version = Version::new(1, 14, 0);
/// The first chart whose controller can work in a zone above its domain filter.
const PARENT_ZONES: Version = Version::new(1, 14, 4);

const KEPT: [&str; 5] = ["/env", "/domainFilters", "/sources", "/txtOwnerId", "/txtPrefix"];

/// The chart documents the first variable, and GovCloud needs the second.
pub fn region_variables(aws: &Aws) -> [Json; 2] {
    ["AWS_DEFAULT_REGION", "AWS_REGION"].map(|name| json!({ "name": name, "value": aws.account().region }))
}

impl ExternalDns {
    pub async fn controller(
        &self,
        context: &Context,
        cluster: &Cluster,
        role: &PlacedRole,
        reach: &Reach,
    ) -> Result<Controller> {
        let txt_prefix = self.resolve_txt_prefix(context).await?.filter(|prefix| !self.is_displaced(prefix));
        let version = self.installation.version(context).await?;
        let is_before = |first: Version| version.as_ref().is_some_and(|version| *version < first);
        if reach.has_parent && is_before(PARENT_ZONES) {
            let error =
                Error::new(format!("charts before {PARENT_ZONES} do not work in a zone above a domain"));
            return Err(error.advise("Use a newer chart, or the zone's own name.").at("domains"));
        }

        let (registry, scope) = (self.registry(&context.aws), self.scope());
        let mut ours = json!({
            "provider": if is_before(PROVIDER_BY_NAME) { json!("aws") } else { json!({ "name": "aws" }) },
            "policy": self.sync_policy,
            "txtOwnerId": registry.owner_id,
            "env": region_variables(&context.aws),
        });
        let optional = [
            ("txtPrefix", json!(txt_prefix)),
            ("domainFilters", json!(scope.domains)),
            ("sources", json!(self.sources)),
        ];
        for (key, value) in optional.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]))
        {
            ours[key] = value;
        }

        // The role can read no other zone, and the controller stops at one that it cannot read.
        let limited = reach.zone_ids.iter().filter(|_| !reach.zone_ids.contains(EVERY_ZONE));
        let zones: Vec<Flag> = limited.map(|id| (flags::ZONE, id.clone())).collect();
        // Zones that are given by id are not looked up, so any of them may be above a domain.
        let may_have_parent = reach.has_parent || !scope.zone_ids.is_empty() && !scope.domains.is_empty();
        let parents =
            (may_have_parent && !is_before(PARENT_ZONES)).then(|| (flags::PARENT_ZONES, String::new()));
        let (named, found) =
            if scope.zone_ids.is_empty() { (Vec::new(), zones) } else { (zones, Vec::new()) };
        let implied: Vec<_> = found.into_iter().chain(parents).collect();
        let chosen = [
            self.zone_type.map(|kind| (flags::ZONE_TYPE, kind.to_string())),
            self.assume_role_arn.as_ref().map(|arn| (flags::ROLE, arn.to_string())),
        ];

        let mut values = Json::Object(self.install().values(role, ours, &KEPT));
        flags::add(&mut values, &[named, implied.clone(), chosen.into_iter().flatten().collect()].concat());
        flags::deduplicate(&mut values);
        self.set_annotation_prefix(context, cluster, version.as_ref(), &mut values).await?;

        let form = if values["extraArgs"].is_object() { json!({}) } else { json!([]) };
        let mut additions =
            json!({ "env": region_variables(&context.aws), "txtOwnerId": SHARED_OWNER, "extraArgs": form });
        flags::add(&mut additions, &implied);
        if self.install().keeps_chart_defaults(context) {
            (additions["policy"], additions["provider"]) = (json!("upsert-only"), json!({ "name": "aws" }));
        }
        let values = values.as_object().cloned().unwrap_or_default();
        Ok(self.install().controller(context, cluster, role, values, additions))
    }
}
