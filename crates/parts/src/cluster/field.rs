//! The fields of a cluster and of its log group that arguments mirror.

use aws_sdk_eks::operation::create_cluster::builders::CreateClusterFluentBuilder;
use aws_sdk_eks::operation::update_cluster_config::builders::UpdateClusterConfigFluentBuilder;
use aws_sdk_eks::types;
use eks_engine::{Api, Field, Mapping};

pub const VERSION: Field = Field::new("version");
pub const SUBNET_IDS: Field = Field::new("subnet_ids");
pub const SECURITY_GROUP_IDS: Field = Field::new("security_group_ids");
pub const ENDPOINT_ACCESS: Field = Field::new("endpoint_access");
pub const PUBLIC_ACCESS_CIDRS: Field = Field::new("public_access_cidrs");
pub const LOG_TYPES: Field = Field::new("log_types");
pub const AUTHENTICATION_MODE: Field = Field::new("authentication_mode");
pub const ENCRYPTION: Field = Field::new("encryption");
pub const AUTO_MODE: Field = Field::new("auto_mode.enabled");
pub const NODE_POOLS: Field = Field::new("auto_mode.node_pools");
pub const NODE_CIDRS: Field = Field::new("hybrid.node_cidrs");
pub const POD_CIDRS: Field = Field::new("hybrid.pod_cidrs");
pub const LOG_KMS_KEY_ARN: Field = Field::new("log_kms_key_arn");
pub const LOG_RETENTION_DAYS: Field = Field::new("log_retention_days");

/// Each field that changes gets an `UpdateClusterConfig` of its own.
pub struct ClusterApi;

impl Api for ClusterApi {
    type Described = types::Cluster;
    type Create = CreateClusterFluentBuilder;
    type Update = UpdateClusterConfigFluentBuilder;
}

pub const DELETION_PROTECTION: Mapping<ClusterApi, bool> = Mapping {
    read: |cluster| cluster.deletion_protection == Some(true),
    create: |request, is_on| request.set_deletion_protection(is_on.then_some(true)),
    update: |request, is_on, _| request.deletion_protection(*is_on),
};

pub const UPGRADE_POLICY: Field = Field::new("upgrade_policy");
pub const ZONAL_SHIFT: Field = Field::new("zonal_shift");
pub const CONTROL_PLANE_TIER: Field = Field::new("control_plane_tier");

pub const DEFAULT_SUPPORT_TYPE: &str = "EXTENDED";
pub const DEFAULT_TIER: &str = "standard";

pub const SUPPORT_TYPE: Mapping<ClusterApi, String> = Mapping {
    read: |cluster| {
        let kind = cluster.upgrade_policy().and_then(|policy| policy.support_type());
        kind.map_or(DEFAULT_SUPPORT_TYPE, |kind| kind.as_str()).to_owned()
    },
    create: |request, kind| request.upgrade_policy(upgrade_policy(kind)),
    update: |request, kind, _| request.upgrade_policy(upgrade_policy(kind)),
};

pub const SHIFTS_ZONES: Mapping<ClusterApi, bool> = Mapping {
    read: |cluster| cluster.zonal_shift_config().is_some_and(|config| config.enabled == Some(true)),
    create: |request, is_on| request.zonal_shift_config(zonal_shift(*is_on)),
    update: |request, is_on, _| request.zonal_shift_config(zonal_shift(*is_on)),
};

pub const TIER: Mapping<ClusterApi, String> = Mapping {
    read: |cluster| {
        let tier = cluster.control_plane_scaling_config().and_then(|config| config.tier());
        tier.map_or(DEFAULT_TIER, |tier| tier.as_str()).to_owned()
    },
    create: |request, tier| request.control_plane_scaling_config(scaling(tier)),
    update: |request, tier, _| request.control_plane_scaling_config(scaling(tier)),
};

fn upgrade_policy(kind: &str) -> types::UpgradePolicyRequest {
    types::UpgradePolicyRequest::builder().support_type(kind.into()).build()
}

fn zonal_shift(is_on: bool) -> types::ZonalShiftConfigRequest {
    types::ZonalShiftConfigRequest::builder().enabled(is_on).build()
}

fn scaling(tier: &str) -> types::ControlPlaneScalingConfig {
    types::ControlPlaneScalingConfig::builder().tier(tier.into()).build()
}
