//! Addons. Three of them run a workload, and `vpc-cni` also owns the ConfigMap `amazon-vpc-cni`.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    addon_catalog, addon_software,
    cluster::{Addon, Cluster},
    pod_identity,
    record::{Record, in_use, not_found, page, require, seconds_now},
    update::Subject,
};
use crate::{
    aws::{Aws, AwsResult, roles},
    kube::{
        Api,
        objects::{VPC_CNI, config_map, initial_vpc_cni_settings},
    },
    text::{Json, uuid},
};

const VPC_CNI_ADDON: &str = "vpc-cni";

/// How soon `vpc-cni` undoes a direct edit of its ConfigMap.
const REVERT_PERIOD: Duration = Duration::from_secs(1);

/// Each key of the ConfigMap, and the setting that it comes from.
const CONFIG_MAP_KEYS: &[(&str, &str)] = &[
    ("enable-network-policy-controller", "enableNetworkPolicy"),
    ("enable-windows-ipam", "enableWindowsIpam"),
    ("enable-windows-prefix-delegation", "enableWindowsPrefixDelegation"),
    ("warm-prefix-target", "warmWindowsPrefixTarget"),
    ("warm-ip-target", "warmWindowsIPTarget"),
    ("minimum-ip-target", "minimumWindowsIPTarget"),
];

pub fn answer(aws: &Aws, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    let name = input["addonName"].text();
    match action {
        "ListAddons" => return page(input, "addons", cluster.addons.keys().cloned()),
        "CreateAddon" if cluster.addons.contains_key(name) => return Err(in_use("Addon already exists.")),
        "CreateAddon" => {
            let offer = addon_catalog::find(name)?;
            let version = offer.resolve(cluster.version(), &input["addonVersion"])?;
            let own = json!({
                "addonArn": cluster.scope.arn("eks", &format!("addon/{}/{name}/{}", cluster.name, uuid())),
                "addonVersion": version,
                "namespaceConfig": input["namespaceConfig"].or(json!({"namespace": offer.namespace})),
                "status": "CREATING",
                "health": {"issues": []},
                "modifiedAt": seconds_now(),
            });
            let mut body = input
                .picked(&["addonName", "clusterName"])
                .overlaid(&own)
                .overlaid(&settings(aws, cluster, input)?);
            let associations = input["podIdentityAssociations"].items();
            body["podIdentityAssociations"] = pod_identity::replace_owned(aws, cluster, &body, associations)?;
            let overwrite = input["resolveConflicts"] == "OVERWRITE";
            let addon = Addon {
                record: Record::new(body, input)?,
                overwrite,
                preserve: false,
                written: Instant::now(),
            };
            cluster.addons.insert(name.into(), addon);
        }
        _ => {}
    }
    let mut changes = Value::Null;
    if action == "UpdateAddon" {
        changes = settings(aws, cluster, input)?;
        // An update without a role removes the add-on's role.
        changes["serviceAccountRoleArn"] = input["serviceAccountRoleArn"].clone();
    }
    let missing = || not_found(format!("No addon: {name} found in cluster: {}", cluster.name));
    let addon = cluster.addons.get_mut(name).ok_or_else(missing)?;
    match action {
        "UpdateAddon" => {
            let status = addon.record.status();
            if !["ACTIVE", "DEGRADED"].contains(&status) {
                return Err(in_use(format!(
                    "Addon {name} cannot be updated as it is currently in {status} state"
                )));
            }
            if let Some(associations) = input.get("podIdentityAssociations") {
                let body = addon.record.body.clone();
                changes["podIdentityAssociations"] =
                    pod_identity::replace_owned(aws, cluster, &body, associations.items())?;
            }
            cluster.addons.entry(name.into()).and_modify(|addon| addon.record.enter("UPDATING"));
            return cluster.updates.start(Subject::Addon(name.into()), "AddonUpdate", changes);
        }
        "DeleteAddon" => {
            addon.preserve = input["preserve"].is_true();
            addon.record.enter("DELETING");
            cluster.updates.forget(&Subject::Addon(name.into()));
        }
        _ => {}
    }
    Ok(json!({"addon": addon.record.body}))
}

/// Validates a request to create or update an add-on, and returns the fields that it sets.
fn settings(aws: &Aws, cluster: &Cluster, input: &Value) -> AwsResult {
    let offer = addon_catalog::find(input["addonName"].text())?;
    offer.resolve(cluster.version(), &input["addonVersion"])?;
    offer.parse(&input["configurationValues"])?;
    for account in input["podIdentityAssociations"].items().iter().map(|it| it["serviceAccount"].text()) {
        let is_known = offer.identities.iter().any(|(known, _)| *known == account);
        require(is_known, format!("Service account {account} is not supported for this addon."))?;
    }
    if let Some(arn) = input["serviceAccountRoleArn"].as_str() {
        require(roles::find(aws, arn)?.is_some(), format!("Role {arn} does not exist"))?;
    }
    Ok(input.picked(&["addonVersion", "configurationValues", "serviceAccountRoleArn"]))
}

pub fn tick(aws: &Aws, cluster: &mut Cluster, has_nodes: bool) -> Result<()> {
    for (name, addon) in &mut cluster.addons {
        let api = if addon_software::has_workload(name) { Some(cluster.plane.api()?) } else { None };
        let cni_api = api.as_ref().filter(|_| name == VPC_CNI_ADDON);
        let update = cluster.updates.in_progress(&Subject::Addon(name.clone()));
        let mut changed = true;
        if addon.record.is_done("CREATING") {
            if !addon.overwrite && cni_api.map_or(Ok(false), |api| has_conflict(api, addon))? {
                let message =
                    "Conflicts found when trying to apply. Will not continue due to resolve conflicts mode.";
                addon.record.report("CREATE_FAILED", "ConfigurationConflict", message);
                continue;
            }
            api.iter().try_for_each(|api| addon_software::install(api, name))?;
            addon.record.settle();
        } else if let Some(update) = update.filter(|update| update.record.is_done("InProgress")) {
            update.succeed(&mut addon.record);
        } else if addon.record.is_done("DELETING") {
            if !addon.preserve {
                api.iter().try_for_each(|api| addon_software::remove(api, name))?;
                cni_api.map_or(Ok(()), |api| api.delete(VPC_CNI))?;
            }
            addon.record.enter("DELETED");
            continue;
        } else {
            changed = false;
        }

        if !["ACTIVE", "DEGRADED"].contains(&addon.record.status()) {
            continue;
        }
        if addon_catalog::find(name)?.needs_nodes && !has_nodes {
            let message = "The add-on is unhealthy because it doesn't have the desired number of replicas.";
            addon.record.report("DEGRADED", "InsufficientNumberOfReplicas", message);
        } else {
            addon.record.settle();
        }
        if let Some(api) = cni_api.filter(|_| changed || addon.written.elapsed() >= REVERT_PERIOD) {
            api.apply(&config_map("amazon-vpc-cni", config_map_data(addon)?))?;
            addon.written = Instant::now();
        }
    }
    let deleted =
        Vec::from_iter(cluster.addons.extract_if(.., |_, addon| addon.record.status() == "DELETED"));
    for (_, addon) in deleted.iter().filter(|(_, addon)| !addon.preserve) {
        pod_identity::replace_owned(aws, cluster, &addon.record.body, &[])?;
    }
    Ok(())
}

fn config_map_data(addon: &Addon) -> AwsResult {
    let values = addon_catalog::find(VPC_CNI_ADDON)?.parse(&addon.record.body["configurationValues"])?;
    let configured = CONFIG_MAP_KEYS.iter().filter_map(|(key, setting)| {
        values.get(setting).map(|value| (*key, value.as_str().map_or(value.to_string(), String::from)))
    });
    let defaults = initial_vpc_cni_settings().overlaid(&json!({"enable-windows-prefix-delegation": "false"}));
    Ok(defaults.overlaid(&configured.collect()))
}

/// Whether someone has set a key to something other than what the addon would write.
fn has_conflict(api: &Api, addon: &Addon) -> Result<bool> {
    let (live, initial) = (api.get(VPC_CNI)?.unwrap_or_default(), initial_vpc_cni_settings());
    let differs = |(key, wanted): (&String, &Value)| {
        ![&Value::Null, wanted, &initial[key]].contains(&&live["data"][key])
    };
    Ok(config_map_data(addon)?.fields().any(differs))
}
