//! Auto Mode: the rules of its three switches, its CRDs, its built-in pools, and the status of pools and classes.
//! The mock launches no node.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, access, record::require};
use crate::{
    aws::{Aws, AwsResult, arn, roles},
    charts::definition,
    karpenter::{condition, conditions},
    kube::Api,
    text::Json,
};

pub const NODE_POLICY: &str = "AmazonEKSAutoNodePolicy";
const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const CLASSES: &str = "/apis/eks.amazonaws.com/v1/nodeclasses";
const BUILT_IN_POOLS: [&str; 2] = ["general-purpose", "system"];
/// The fields of a NodeClass in the user guide. The API server drops or refuses any other.
const CLASS_FIELDS: &str = "advancedCompute advancedNetworking advancedSecurity capacityReservationSelectorTerms \
    certificateBundles instanceProfile networkPolicy networkPolicyEventLogs placementGroupSelector \
    podSecurityGroupSelectorTerms podSubnetSelectorTerms role securityGroupSelectorTerms snatPolicy \
    subnetSelectorTerms tags";

fn switches(request: &Value) -> [&Value; 3] {
    [
        &request["computeConfig"]["enabled"],
        &request["storageConfig"]["blockStorage"]["enabled"],
        &request["kubernetesNetworkConfig"]["elasticLoadBalancing"]["enabled"],
    ]
}

pub fn is_named_in(request: &Value) -> bool {
    request.get("computeConfig").is_some() || switches(request).iter().any(|switch| !switch.is_null())
}

/// Validates a request against the cluster's description, and returns the fields that it changes.
pub fn changes(aws: &Aws, cluster: &Value, request: &Value) -> AwsResult {
    let [compute, storage, balancing] = switches(request);
    require(
        compute.is_boolean() && compute == storage && compute == balancing,
        "For EKS Auto Mode, please ensure that all required configs, including computeConfig, \
         kubernetesNetworkConfig, and blockStorage are all either fully enabled or fully disabled.",
    )?;
    let (is_on, config) = (compute.is_true(), &request["computeConfig"]);
    let (pools, role) = (config["nodePools"].texts(), &config["nodeRoleArn"]);
    require(is_on || pools.is_empty(), "When Compute Config is disabled, nodePools must be empty.")?;
    require(pools.iter().all(|pool| BUILT_IN_POOLS.contains(pool)), "Invalid value for nodePools.")?;
    require(
        pools.is_empty() == role.is_null(),
        "When Compute Config nodeRoleArn is not null or empty, nodePool value(s) must be provided, and the reverse.",
    )?;
    let former = &cluster["computeConfig"]["nodeRoleArn"];
    require(former.is_null() || role.is_null() || former == role, "The nodeRoleArn cannot be changed.")?;
    if is_on {
        require(
            cluster["accessConfig"]["authenticationMode"] != "CONFIG_MAP",
            "EKS Auto Mode is only supported with the authentication mode API or API_AND_CONFIG_MAP.",
        )?;
        let own_role = roles::find(aws, cluster["roleArn"].text())?.unwrap_or_default();
        require(
            roles::trusts(&own_role, "eks.amazonaws.com", "sts:TagSession"),
            "The cluster's role must allow sts:TagSession for EKS Auto Mode.",
        )?;
    }
    if let Some(arn) = role.as_str() {
        let found = roles::find(aws, arn)?.unwrap_or_default();
        require(
            roles::trusts_ec2(&found, &aws.scope),
            format!("The provided nodeRoleArn {arn} is invalid."),
        )?;
    }
    let network = json!({"elasticLoadBalancing": {"enabled": is_on}});
    Ok(json!({
        "computeConfig": json!({"nodePools": pools}).overlaid(config),
        "storageConfig": request["storageConfig"],
        "kubernetesNetworkConfig": cluster["kubernetesNetworkConfig"].overlaid(&network),
    }))
}

/// Installs what the cluster's configuration asks for, once for each configuration, and reports on pools and classes.
pub fn tick(aws: &Aws, cluster: &mut Cluster) -> Result<()> {
    if !cluster.has_auto_mode() && cluster.installed_compute.is_null() {
        return Ok(());
    }
    let (api, config) = (cluster.plane.api()?, cluster.record.body["computeConfig"].clone());
    if cluster.installed_compute != config {
        install(aws, cluster, &api, &config)?;
        cluster.installed_compute = config;
    }
    if cluster.has_auto_mode() { report(cluster, &api) } else { Ok(()) }
}

fn install(aws: &Aws, cluster: &mut Cluster, api: &Api, config: &Value) -> Result<()> {
    definitions().try_for_each(|crd| api.apply(&crd))?;
    let (pools, role) = (config["nodePools"].texts(), config["nodeRoleArn"].text());
    if pools.is_empty() {
        api.delete(&format!("{CLASSES}/default"))?;
    } else {
        let spec = json!({"role": arn::name_of(role)});
        let kind = json!({"apiVersion": "eks.amazonaws.com/v1", "kind": "NodeClass"});
        api.apply(&kind.overlaid(&json!({"metadata": {"name": "default"}, "spec": spec})))?;
        if access::create(aws, cluster, &json!({"principalArn": role, "type": "EC2"})).is_ok() {
            access::grant_everywhere(cluster, role, NODE_POLICY)?;
        }
    }
    let class = json!({"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"});
    BUILT_IN_POOLS.iter().try_for_each(|name| match pools.contains(name) {
        true => api.apply(&json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": name},
            "spec": {"template": {"spec": {"nodeClassRef": class}}},
        })),
        false => api.delete(&format!("{POOLS}/{name}")),
    })
}

/// EKS overwrites the CRDs for pools and claims with its own.
fn definitions() -> impl Iterator<Item = Value> {
    let kinds = [
        ("karpenter.sh", "NodePool", "nodepools"),
        ("karpenter.sh", "NodeClaim", "nodeclaims"),
        ("eks.amazonaws.com", "NodeClass", "nodeclasses"),
    ];
    kinds.into_iter().map(|(group, kind, plural)| {
        let mut crd = definition(&(group, kind, plural, &["v1"], "Cluster"));
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["description"] = "Managed by EKS.".into();
        if kind == "NodeClass" {
            schema["properties"] = json!({"spec": class_schema()});
        }
        crd
    })
}

fn class_schema() -> Value {
    let anything = |field| (field, json!({"x-kubernetes-preserve-unknown-fields": true}));
    let mut fields: Value = CLASS_FIELDS.split_whitespace().map(anything).collect();
    let between = |least: u32, most: u32| json!({"type": "integer", "minimum": least, "maximum": most});
    fields["ephemeralStorage"] = json!({"type": "object", "properties": {
        "size": {"type": "string"},
        "iops": between(3000, 16_000),
        "throughput": between(125, 1000),
        "kmsKeyID": {"type": "string"},
    }});
    json!({"type": "object", "properties": fields})
}

/// A class is ready once its role has an access entry of type `EC2` with Auto Mode's policy.
fn report(cluster: &Cluster, api: &Api) -> Result<()> {
    let set = |collection: &str, object: &Value, kind: &str, failure| {
        let all = conditions(object, &[(kind, failure)]);
        let path = format!("{collection}/{}/status", object["metadata"]["name"].text());
        match object["status"]["conditions"] == all {
            true => Ok(()),
            false => api.patch(&path, &json!({"status": {"conditions": all}})),
        }
    };
    let classes = api.list(CLASSES)?;
    for class in &classes {
        let may_join = cluster.entries.iter().any(|(arn, entry)| {
            class["spec"]["role"] == arn::name_of(arn)
                && entry.record.body["type"] == "EC2"
                && entry.policies.keys().any(|policy| arn::name_of(policy) == NODE_POLICY)
        });
        let failure = ("UnauthorizedNodeRole", "The role is unauthorized to join nodes to the cluster");
        set(CLASSES, class, "InstanceProfileReady", (!may_join).then_some(failure))?;
    }
    for pool in api.list(POOLS)? {
        let reference = &pool["spec"]["template"]["spec"]["nodeClassRef"];
        if reference["kind"] == "NodeClass" {
            let class = classes.iter().find(|class| class["metadata"]["name"] == reference["name"]);
            let is_ready = class.is_some_and(|class| condition(class, "Ready")["status"] == "True");
            set(
                POOLS,
                &pool,
                "NodeClassReady",
                (!is_ready).then_some(("NodeClassNotReady", "The class is not ready")),
            )?;
        }
    }
    Ok(())
}
