//! Updates of a cluster. EKS accepts one type of update at a time, and refuses an update that changes nothing.

use serde_json::{Value, json};

use super::{
    Cluster, access, auto_mode,
    cluster_config::{self, MODES},
    control_plane_settings,
    record::{invalid, invalid_request, require},
    update::Subject,
};
use crate::{
    aws::{Aws, AwsResult},
    text::Json,
    versions::{VERSIONS, minor},
};

pub fn start(aws: &Aws, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    cluster.updates.require_idle(&Subject::Cluster)?;
    if auto_mode::is_named_in(input) {
        let changes = auto_mode::changes(aws, &cluster.record.body, input)?;
        require(
            cluster.record.body["computeConfig"] != changes["computeConfig"],
            "No changes needed for EKS Auto Mode",
        )?;
        return cluster.updates.start(Subject::Cluster, "AutoModeUpdate", changes);
    }
    let (kind, field, value) = match action {
        "UpdateClusterVersion" => {
            (version_update(cluster, input["version"].text())?, "version", input["version"].clone())
        }
        "AssociateEncryptionConfig" => {
            require(
                cluster.record.body["encryptionConfig"].is_null(),
                "Encryption is already enabled for this cluster.",
            )?;
            ("AssociateEncryptionConfig", "encryptionConfig", input["encryptionConfig"].clone())
        }
        _ => config_update(aws, cluster, input)?,
    };
    require(
        cluster.record.body[field] != value,
        format!("No changes needed for the {field} config provided"),
    )?;
    control_plane_settings::check(&cluster.record.body.overlaid(&json!({field: value})))?;
    // During any other update the cluster stays ACTIVE, as a real one may. Only the update's own status shows progress.
    if field == "version" {
        cluster.record.enter("UPDATING");
    }
    cluster.updates.start(Subject::Cluster, kind, json!({field: value}))
}

fn version_update(cluster: &Cluster, target: &str) -> AwsResult<&'static str> {
    let current = cluster.version();
    require(VERSIONS.contains(&target), format!("unsupported Kubernetes version {target}"))?;
    if cluster.previous_version.as_deref() == Some(target) {
        return Ok("VersionRollback");
    }
    require(
        minor(target) == minor(current) + 1,
        format!("Unsupported Kubernetes minor version update from {current} to {target}"),
    )?;
    match cluster
        .nodegroups
        .iter()
        .find(|(_, group)| minor(group.record.body["version"].text()) + 3 < minor(target))
    {
        Some((name, _)) => {
            Err(invalid_request(format!("Nodegroup {name} must be updated before the cluster's version")))
        }
        None => Ok("VersionUpdate"),
    }
}

fn config_update(
    aws: &Aws,
    cluster: &Cluster,
    input: &Value,
) -> AwsResult<(&'static str, &'static str, Value)> {
    let (body, vpc) = (&cluster.record.body, &input["resourcesVpcConfig"]);
    let has_any = |fields: &[&str]| fields.iter().any(|field| vpc.get(field).is_some());
    let kinds = [
        (
            "EndpointAccessUpdate",
            "resourcesVpcConfig",
            has_any(&["endpointPublicAccess", "endpointPrivateAccess", "publicAccessCidrs"]),
        ),
        ("VpcConfigUpdate", "resourcesVpcConfig", has_any(&["subnetIds", "securityGroupIds"])),
        ("LoggingUpdate", "logging", true),
        ("AccessConfigUpdate", "accessConfig", true),
        ("UpgradePolicyUpdate", "upgradePolicy", true),
        ("ZonalShiftConfigUpdate", "zonalShiftConfig", true),
        ("ControlPlaneScalingConfigUpdate", "controlPlaneScalingConfig", true),
        ("DeletionProtectionUpdate", "deletionProtection", true),
        ("RemoteNetworkConfigUpdate", "remoteNetworkConfig", true),
    ];
    let settings =
        control_plane_settings::FIELDS.map(|field| ("ControlPlaneComponentConfigUpdate", field, true));
    let mut requested = kinds
        .into_iter()
        .chain(settings)
        .filter(|(_, field, applies)| *applies && input.get(field).is_some());
    let (kind, field, _) =
        requested.next().ok_or_else(|| invalid("The type for cluster update was not provided."))?;
    require(requested.next().is_none(), "Only one type of update can be allowed.")?;
    let value = match field {
        "resourcesVpcConfig" => cluster_config::vpc_config(aws, &body[field], vpc)?,
        "logging" => cluster_config::logging(&body[field], &input[field])?,
        "upgradePolicy" => cluster_config::upgrade_policy(cluster.version(), &input[field])?,
        "accessConfig" => {
            let (from, to) = (cluster.mode(), input[field]["authenticationMode"].text());
            let is_next = MODES.windows(2).any(|step| step == [from, to]);
            require(is_next, format!("Unsupported authentication mode update from {from} to {to}"))?;
            json!({"authenticationMode": to})
        }
        "remoteNetworkConfig" => cluster_config::remote_networks(body, &input[field])?,
        _ if control_plane_settings::FIELDS.contains(&field) => body[field].overlaid(&input[field]),
        _ => input[field].clone(),
    };
    Ok((kind, field, value))
}

pub fn tick(aws: &Aws, cluster: &mut Cluster) -> AwsResult<()> {
    let version = cluster.version().to_owned();
    let Some(update) =
        cluster.updates.in_progress(&Subject::Cluster).filter(|update| update.record.is_done("InProgress"))
    else {
        return Ok(());
    };
    update.succeed(&mut cluster.record);
    match update.record.body["type"].text() {
        "VersionUpdate" => cluster.previous_version = Some(version),
        "VersionRollback" => cluster.previous_version = None,
        "AccessConfigUpdate" => access::admit_creator(aws, cluster)?,
        "AssociateIdentityProviderConfig" => cluster.identity_provider.iter_mut().for_each(|it| it.settle()),
        "DisassociateIdentityProviderConfig" => cluster.identity_provider = None,
        _ => {}
    }
    Ok(())
}
