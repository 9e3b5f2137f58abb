//! Finds the arguments of a running ExternalDNS from its release's values.

use eks_engine::{Error, Result};
use eks_parts::clients::Aws;
use eks_parts::controllers::zones::EVERY_ZONE;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::arguments::{Domain, ExternalDns, Outputs, OwnerId, SHARED_OWNER, TxtPrefix};
use super::flags;
use super::values::region_variables;
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::chart::catalog::EXTERNAL_DNS;
use crate::resources::common::chart::{ImportedInstallation, ReleaseImport};
use crate::schema::Stored;

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<ExternalDns>> {
    let mut found = ReleaseImport::release(aws, id, &EXTERNAL_DNS).await?;
    let mut arguments = Stored::<ExternalDns> { role: found.role().await?, ..Default::default() };
    found.take_if("/provider", "aws");
    found.take_if("/provider/name", "aws");
    found.take_items("/env", |variable| region_variables(aws).contains(variable));

    // A value that is not a valid argument stays in `values`, which override the arguments.
    let owner = flags::chosen(&found.values, flags::OWNER).unwrap_or_else(|| SHARED_OWNER.to_owned());
    if owner.parse::<OwnerId>().is_ok() {
        found.take("/txtOwnerId");
        arguments.owner_id = Some(owner);
    }
    if let Some(prefix) =
        flags::chosen(&found.values, flags::PREFIX).filter(|it| it.parse::<TxtPrefix>().is_ok())
    {
        found.take("/txtPrefix");
        arguments.txt_prefix = Some(prefix);
    }
    let is_domain = |domain: &Json| domain.as_str().is_some_and(|domain| domain.parse::<Domain>().is_ok());
    if found.values["domainFilters"]
        .as_array()
        .is_some_and(|all| !all.is_empty() && all.iter().all(is_domain))
    {
        arguments.domains = take_as(&mut found, "/domainFilters")?;
    }
    arguments.sync_policy = take_as(&mut found, "/policy")?;
    arguments.sources = take_as(&mut found, "/sources")?;

    let zone_ids = flags::take(&mut found.values, flags::ZONE);
    if !zone_ids.is_empty() {
        arguments.zone_ids = Some(zone_ids);
        flags::take(&mut found.values, flags::PARENT_ZONES);
    } else if arguments.domains.is_none() {
        arguments.zone_ids = Some(vec![EVERY_ZONE.to_owned()]);
    }
    [arguments.zone_type, arguments.assume_role_arn] = [flags::ZONE_TYPE, flags::ROLE]
        .map(|flag| flags::take(&mut found.values, flag).pop().filter(|value| !value.is_empty()));
    found.take_if("/extraArgs", json!([]));
    let ImportedInstallation { cluster_name, installation, parts, policy_documents } = found.finish();
    let outputs = Stored::<Outputs> { policy_documents, ..Default::default() };
    Ok(Imported {
        parts,
        outputs,
        ..Imported::new(Stored::<ExternalDns> { cluster_name, installation, ..arguments })
    })
}

fn take_as<T: DeserializeOwned>(found: &mut ReleaseImport, pointer: &str) -> Result<Option<T>> {
    serde_json::from_value(found.take(pointer)).map_err(|why| {
        Error::new(format!("the release's value at {pointer} does not fit its argument: {why}"))
    })
}
