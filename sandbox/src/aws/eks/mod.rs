//! EKS, written from its API reference and user guide.

mod access;
mod addon;
mod addon_catalog;
mod addon_software;
mod authentication;
mod auto_mode;
mod capability;
mod cluster;
mod cluster_config;
mod cluster_lifecycle;
mod cluster_update;
mod control_plane_settings;
mod fargate;
mod identity_provider;
mod node_access;
mod nodegroup;
mod nodegroup_lifecycle;
mod pod_identity;
mod record;
mod routes;
mod update;

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};

use self::record::{in_use, not_found, page};
pub use self::{
    authentication::{authenticate, map_principal},
    cluster::Cluster,
    cluster_lifecycle::create as create_cluster,
    routes::decode,
};
use super::{AwsError, AwsResult, Cloud, State, call::Call, network};
use crate::{
    process::lock,
    text::Json,
    versions::{DEFAULT_VERSION, VERSIONS, is_in_extended_support},
};

/// The fields in which the descriptions of EKS objects have their own ARNs.
pub const ARN_FIELDS: [&str; 7] = [
    "arn",
    "identityProviderConfigArn",
    "accessEntryArn",
    "associationArn",
    "nodegroupArn",
    "addonArn",
    "fargateProfileArn",
];

/// Answers a request to EKS. A request that is repeated with the same `clientRequestToken` gets the first reply again.
pub fn answer(cloud: &Arc<Cloud>, state: &mut State, call: &Call) -> AwsResult {
    let request = call
        .input
        .get("clientRequestToken")
        .map(|_| format!("{:?} {} {}", call.scope, call.action, call.input));
    if let Some(first) = request.as_ref().and_then(|request| state.answered.get(request)) {
        return Ok(first.clone());
    }
    let output = dispatch(cloud, state, call)?;
    state.answered.extend(request.map(|request| (request, output.clone())));
    Ok(output)
}

fn dispatch(cloud: &Arc<Cloud>, state: &mut State, call: &Call) -> AwsResult {
    let (action, input, scope) = (call.action.as_str(), &call.input, &call.scope);
    match action {
        "CreateCluster" => Ok(create_cluster(cloud, state, scope, &call.caller, input)?.description()),
        "ListClusters" => {
            let clusters = state.clusters.iter().filter(|cluster| cluster.scope == *scope);
            page(input, "clusters", clusters.map(|cluster| cluster.name.clone()))
        }
        "DescribeClusterVersions" => {
            let describe = |name: &&str| {
                json!({
                    "clusterVersion": name,
                    "defaultVersion": *name == DEFAULT_VERSION,
                    "versionStatus": if is_in_extended_support(name) { "EXTENDED_SUPPORT" } else { "STANDARD_SUPPORT" },
                })
            };
            page(input, "clusterVersions", VERSIONS.iter().map(describe))
        }
        "ListAccessPolicies" => {
            let describe = |name| json!({"name": name, "arn": access::policy_arn(scope, name)});
            page(input, "accessPolicies", access::policy_names().map(describe))
        }
        "DescribeAddonVersions" => addon_catalog::describe_versions(input),
        "DescribeAddonConfiguration" => addon_catalog::describe_configuration(scope, input),
        "TagResource" | "UntagResource" | "ListTagsForResource" => tags(state, action, input),
        _ if input.get("clusterName").is_some() => within_cluster(cloud, state, call),
        _ => Err(AwsError::not_implemented("eks", action)),
    }
}

fn within_cluster(cloud: &Cloud, state: &mut State, call: &Call) -> AwsResult {
    let (action, input, aws) = (call.action.as_str(), &call.input, &cloud.moto(&call.scope));
    let name = input["clusterName"].text();
    let cluster = state.clusters.iter_mut().find(|cluster| cluster.is(&call.scope, name));
    let cluster = cluster.ok_or_else(|| not_found(format!("No cluster found for name: {name}.")))?;
    if (action.starts_with("Create") || action.starts_with("Update"))
        && ["CREATING", "DELETING"].contains(&cluster.record.status())
    {
        return Err(in_use(format!("Cluster '{name}' is not in ACTIVE status")));
    }
    match action {
        "DescribeCluster" => Ok(cluster.description()),
        "ListInsights" => page(input, "insights", cluster.insights.clone()),
        "DeleteCluster" => cluster_lifecycle::delete(cluster),
        "UpdateClusterConfig" | "UpdateClusterVersion" | "AssociateEncryptionConfig" => {
            cluster_update::start(aws, cluster, action, input)
        }
        "DescribeUpdate" | "ListUpdates" => update::answer(&cluster.updates, action, input),
        _ if action.contains("Capabilit") => capability::answer(aws, cluster, action, input),
        _ if action.contains("IdentityProvider") => identity_provider::answer(cluster, action, input),
        _ if action.contains("Access") => access::answer(aws, cluster, action, input),
        _ if action.contains("PodIdentity") => pod_identity::answer(aws, cluster, action, input),
        _ if action.contains("Addon") => addon::answer(aws, cluster, action, input),
        _ if action.contains("Fargate") => fargate::answer(aws, cluster, action, input),
        _ => nodegroup::answer(aws, &state.images, cluster, action, input),
    }
}

pub fn tags(state: &mut State, action: &str, input: &Value) -> AwsResult {
    let mut records = state.clusters.iter_mut().flat_map(Cluster::records).map(|(_, record)| record);
    let record =
        records.find(|record| ARN_FIELDS.iter().any(|field| record.body[field] == input["resourceArn"]));
    let record =
        record.ok_or_else(|| AwsError::new(404, "NotFoundException", "The resource was not found."))?;
    let bad_request = |message| AwsError::new(400, "BadRequestException", message);
    match action {
        "ListTagsForResource" => return Ok(json!({"tags": record.body["tags"]})),
        _ if input["tags"].fields().next().is_none() && input["tagKeys"].items().is_empty() => {
            return Err(bad_request("The request names no tag.".into()));
        }
        "TagResource" => record.add_tags(&input["tags"]).map_err(|error| bad_request(error.message))?,
        _ => record.body["tags"] = record::without_keys(&record.body["tags"], &input["tagKeys"]),
    }
    Ok(json!({}))
}

/// Advances every object that is being created, updated or deleted. A step that fails is tried again at the next tick.
pub fn tick(cloud: &Cloud, state: &mut State) {
    for cluster in &mut state.clusters {
        if state.conditions.deletions_linger
            && cluster.records().iter().any(|(_, record)| record.status() == "DELETING")
        {
            continue;
        }
        let aws = &cloud.moto(&cluster.scope);
        let has_its_crds = auto_mode::tick(aws, cluster).is_ok();
        if has_its_crds && cluster.record.is_done("CREATING") {
            cluster.record.settle();
            let (endpoint, delay) = (cluster.record.body["endpoint"].text(), state.conditions.endpoint_delay);
            lock(&cloud.host.conditions.endpoint_openings).insert(endpoint.into(), Instant::now() + delay);
        }
        let has_nodes = cluster.plane.has_system_node()
            || cluster.has_auto_mode()
            || !cluster.fargate_profiles.is_empty()
            || state.groups.iter().any(|group| {
                group.active().any(|instance| {
                    super::nodes::cluster_of(group, instance, std::slice::from_ref(cluster)).is_some()
                })
            });
        let _ = cluster_update::tick(aws, cluster);
        let _ = capability::tick(aws, cluster);
        let _ = addon::tick(aws, cluster, has_nodes);
        let _ = fargate::tick(aws, cluster);
        for name in cluster.nodegroups.keys().cloned().collect::<Vec<_>>() {
            let _ = nodegroup_lifecycle::tick(aws, cluster, &name, &mut state.groups);
        }
    }
    if state.conditions.deletions_linger {
        return;
    }
    let deleted: Vec<_> =
        state.clusters.extract_if(.., |cluster| cluster.record.is_done("DELETING")).collect();
    for cluster in deleted {
        let group = cluster.record.body["resourcesVpcConfig"]["clusterSecurityGroupId"].text();
        let _ = network::delete_security_group(&cloud.moto(&cluster.scope), state, group);
        let _ = cluster_lifecycle::write_kubeconfig(cloud, &state.clusters);
    }
}
