//! Creates and deletes clusters.

use std::{collections::BTreeMap, fs, sync::Arc};

use serde_json::{Value, json};

use super::{
    Cluster, access, auto_mode,
    cluster_config::{MODES, logging, network_config, remote_networks, upgrade_policy, vpc_config},
    control_plane_settings,
    record::{Record, in_use, invalid, invalid_request, require, require_name},
    update::{Subject, Updates},
};
use crate::{
    aws::{Aws, AwsResult, Cloud, Scope, State, identity::Identity, roles},
    karpenter,
    kube::{self, ControlPlane},
    load_balancer_controller,
    text::{Json, random_hex},
    versions::{DEFAULT_VERSION, VERSIONS},
};

pub fn create<'a>(
    cloud: &Arc<Cloud>,
    state: &'a mut State,
    scope: &Scope,
    creator: &Identity,
    input: &Value,
) -> AwsResult<&'a mut Cluster> {
    let (aws, name) = (cloud.moto(scope), input["name"].text());
    require_name(name, 100)?;
    if state.clusters.iter().any(|cluster| cluster.is(scope, name)) {
        return Err(in_use(format!("Cluster already exists with name: {name}")));
    }
    let version = input["version"].as_str().unwrap_or(DEFAULT_VERSION);
    require(VERSIONS.contains(&version), format!("unsupported Kubernetes version {version}"))?;
    let mode = input["accessConfig"]["authenticationMode"].as_str().unwrap_or(MODES[0]);
    require(MODES.contains(&mode), format!("The authenticationMode must be one of {MODES:?}."))?;
    let creator_is_admin = input["accessConfig"]["bootstrapClusterCreatorAdminPermissions"] != false;
    require(
        creator_is_admin || mode != "CONFIG_MAP",
        "bootstrapClusterCreatorAdminPermissions must be true if the authentication mode is CONFIG_MAP",
    )?;
    check_role(&aws, input["roleArn"].text())?;

    let issuer = format!(
        "https://oidc.eks.{}.{}/id/{}",
        scope.region,
        scope.dns_suffix(),
        random_hex(32).to_uppercase()
    );
    let defaults = json!({
        "securityGroupIds": [],
        "endpointPublicAccess": true,
        "endpointPrivateAccess": false,
        "publicAccessCidrs": ["0.0.0.0/0"],
    });
    let mut description = json!({
        "name": name,
        "arn": scope.arn("eks", &format!("cluster/{name}")),
        "status": "CREATING",
        "version": version,
        "platformVersion": "eks.1",
        "roleArn": input["roleArn"],
        "resourcesVpcConfig": vpc_config(&aws, &defaults, &input["resourcesVpcConfig"])?,
        "kubernetesNetworkConfig": network_config(&input["kubernetesNetworkConfig"])?,
        "logging": logging(&Value::Null, &input["logging"])?,
        "identity": {"oidc": {"issuer": issuer}},
        "accessConfig": {"authenticationMode": mode},
        "encryptionConfig": input["encryptionConfig"],
        "upgradePolicy": upgrade_policy(version, &input["upgradePolicy"])?,
        "zonalShiftConfig": input["zonalShiftConfig"],
        "controlPlaneScalingConfig": input["controlPlaneScalingConfig"].or(json!({"tier": "standard"})),
        "deletionProtection": input["deletionProtection"].or(false),
        "health": {"issues": []},
    });
    for (field, default) in control_plane_settings::defaults().fields() {
        description[field] = default.overlaid(&input[field]);
    }
    control_plane_settings::check(&description)?;
    if let Some(requested) = input.get("remoteNetworkConfig") {
        description["remoteNetworkConfig"] = remote_networks(&description, requested)?;
    }
    if auto_mode::is_named_in(input) {
        description = description.overlaid(&auto_mode::changes(&aws, &description, input)?);
        require(
            !input["computeConfig"]["enabled"].is_true() || input["bootstrapSelfManagedAddons"] == false,
            "When EKS Auto Mode is enabled, bootstrapSelfManagedAddons must be set to false.",
        )?;
    }
    let mut record = Record::new(description, input)?;
    let vpc = &mut record.body["resourcesVpcConfig"];
    vpc["clusterSecurityGroupId"] = create_security_group(&aws, name, vpc["vpcId"].text())?;

    let plane = ControlPlane::new(&cloud.host, &issuer)?;
    let served =
        karpenter::ServedCluster { cloud: Arc::downgrade(cloud), scope: scope.clone(), name: name.into() };
    plane.add_mock_controller(move |api| {
        karpenter::start(api, served.clone());
        load_balancer_controller::start(api, served.clone());
    });
    let (url, endpoint) = kube::endpoint::open(cloud, &plane, scope, name)?;
    record.body["endpoint"] = url.into();
    record.body["certificateAuthority"] = json!({"data": plane.authority_data()});
    let mut cluster = Cluster {
        scope: scope.clone(),
        name: name.into(),
        record,
        identity_webhook: kube::IdentityWebhook::add_to(&plane, &cloud.host, &scope.region),
        plane,
        endpoint,
        creator: creator_is_admin.then(|| creator.principal()),
        entries: BTreeMap::new(),
        own_entries: Vec::new(),
        associations: BTreeMap::new(),
        nodegroups: BTreeMap::new(),
        addons: BTreeMap::new(),
        fargate_profiles: BTreeMap::new(),
        capabilities: BTreeMap::new(),
        identity_provider: None,
        installed_compute: Value::Null,
        insights: Vec::new(),
        updates: Updates::default(),
        previous_version: None,
    };
    if cluster.has_access_entries() {
        access::admit_creator(&aws, &mut cluster)?;
    }
    state.clusters.push(cluster);
    write_kubeconfig(cloud, &state.clusters)?;
    let newest = state.clusters.len() - 1;
    Ok(&mut state.clusters[newest])
}

pub fn delete(cluster: &mut Cluster) -> AwsResult {
    cluster.updates.require_idle(&Subject::Cluster)?;
    if cluster.record.body["deletionProtection"].is_true() {
        return Err(invalid_request("Cluster has deletion protection enabled."));
    }
    if !cluster.nodegroups.is_empty() {
        return Err(in_use("Cluster has nodegroups attached"));
    }
    if !cluster.fargate_profiles.is_empty() {
        return Err(in_use("Cluster has Fargate profiles attached"));
    }
    if !cluster.capabilities.is_empty() {
        return Err(in_use("Cluster has capabilities attached"));
    }
    cluster.record.enter("DELETING");
    Ok(cluster.description())
}

/// Writes a context for each cluster under the cluster's name. If an older cluster has the same name, `@REGION` is
/// appended.
pub fn write_kubeconfig(cloud: &Cloud, clusters: &[Cluster]) -> anyhow::Result<()> {
    let context = |(index, cluster): (usize, &Cluster)| match clusters[..index]
        .iter()
        .any(|c| c.name == cluster.name)
    {
        true => format!("{}@{}", cluster.name, cluster.scope.region),
        false => cluster.name.clone(),
    };
    let names: Vec<_> = clusters.iter().enumerate().map(context).collect();
    let bodies = clusters.iter().map(|cluster| &cluster.record.body);
    let contexts: Vec<_> = std::iter::zip(&names, bodies)
        .map(|(name, body)| {
            (name.as_str(), body["endpoint"].text(), body["certificateAuthority"]["data"].text())
        })
        .collect();
    let file = tempfile::NamedTempFile::new_in(cloud.host.directory())?;
    fs::write(&file, kube::kubeconfig(&contexts, &cloud.host.admin_token))?;
    file.persist(cloud.host.kubeconfig())?;
    Ok(())
}

fn check_role(aws: &Aws, arn: &str) -> AwsResult<()> {
    let role =
        roles::find(aws, arn)?.ok_or_else(|| invalid(format!("Role with arn: {arn}, does not exist")))?;
    require(
        roles::trusts(&role, "eks.amazonaws.com", "sts:AssumeRole"),
        "Role could not be assumed because the trusted entity is not correct",
    )
}

fn create_security_group(aws: &Aws, cluster: &str, vpc: &str) -> AwsResult {
    let name = format!("eks-cluster-sg-{cluster}-{}", fastrand::u32(..));
    let created = aws.try_query(
        "ec2",
        "CreateSecurityGroup",
        &[
            ("GroupName", &name),
            ("GroupDescription", "EKS created security group"),
            ("VpcId", vpc),
            ("TagSpecification.1.ResourceType", "security-group"),
            ("TagSpecification.1.Tag.1.Key", &format!("kubernetes.io/cluster/{cluster}")),
            ("TagSpecification.1.Tag.1.Value", "owned"),
            ("TagSpecification.1.Tag.2.Key", "aws:eks:cluster-name"),
            ("TagSpecification.1.Tag.2.Value", cluster),
        ],
    )?;
    let id = created["groupId"].text();
    let from_itself =
        [("GroupId", id), ("IpPermissions.1.IpProtocol", "-1"), ("IpPermissions.1.Groups.1.GroupId", id)];
    aws.try_query("ec2", "AuthorizeSecurityGroupIngress", &from_itself)?;
    Ok(id.into())
}
