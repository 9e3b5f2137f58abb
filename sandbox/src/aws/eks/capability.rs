//! Capabilities. EKS gives each one's role an access entry. The mock runs no Argo CD, ACK or kro.

use serde_json::{Value, json};

use super::{
    Cluster, access,
    record::{Record, in_use, invalid_request, not_found, page, require, require_name, without_keys},
    update::Subject,
};
use crate::{
    aws::{Aws, AwsResult, roles},
    text::{Json, random_hex, uuid},
};

/// Each type, and the access policy that EKS gives to its role.
const TYPES: [(&str, &str); 3] = [
    ("ACK", "AmazonEKSACKPolicy"),
    ("ARGOCD", "AmazonEKSArgoCDClusterPolicy"),
    ("KRO", "AmazonEKSKROPolicy"),
];

pub fn answer(aws: &Aws, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    let name = input["capabilityName"].text();
    match action {
        "ListCapabilities" => {
            let summary = |record: &Record| record.body.picked(&["capabilityName", "arn", "type", "status"]);
            return page(input, "capabilities", cluster.capabilities.values().map(summary));
        }
        "CreateCapability" => {
            let record = create(aws, cluster, name, input)?;
            cluster.capabilities.insert(name.into(), record);
        }
        _ => {}
    }
    let record = cluster.capabilities.get_mut(name);
    let record = record.ok_or_else(|| not_found(format!("No capability found for name: {name}.")))?;
    let is_busy = ["CREATING", "UPDATING"].contains(&record.status());
    match action {
        "UpdateCapability" | "DeleteCapability" if is_busy => {
            Err(in_use(format!("{name} is {}.", record.status())))
        }
        "UpdateCapability" => {
            input["roleArn"].as_str().map_or(Ok(()), |arn| check_role(aws, arn))?;
            let mut changes = input.picked(&["roleArn"]);
            changes["configuration"] = updated(&record.body["configuration"], &input["configuration"]);
            record.enter("UPDATING");
            cluster.updates.start(Subject::Capability(name.into()), "CapabilityUpdate", changes)
        }
        _ => {
            if action == "DeleteCapability" {
                record.enter("DELETING");
            }
            Ok(json!({"capability": record.body}))
        }
    }
}

fn create(aws: &Aws, cluster: &Cluster, name: &str, input: &Value) -> AwsResult<Record> {
    require_name(name, 100)?;
    let kind = input["type"].text();
    require(TYPES.iter().any(|(known, _)| *known == kind), format!("The type {kind} is not valid."))?;
    require(input["deletePropagationPolicy"] == "RETAIN", "The deletePropagationPolicy must be RETAIN.")?;
    if !cluster.has_access_entries() {
        return Err(invalid_request("Capabilities need the authentication mode API or API_AND_CONFIG_MAP."));
    }
    if cluster.capabilities.iter().any(|(other, record)| other == name || record.body["type"] == kind) {
        return Err(in_use("The cluster already has a capability of this name or type."));
    }
    check_role(aws, input["roleArn"].text())?;
    let mut configuration = input["configuration"].or(json!({}));
    require(
        (kind == "ARGOCD") == configuration["argoCd"]["awsIdc"]["idcInstanceArn"].is_string(),
        "Argo CD, and no other type, needs an awsIdc configuration.",
    )?;
    if let Some(argo_cd) = configuration.get_mut("argoCd") {
        let host = argo_cd["endpointPrefix"].or(random_hex(16));
        let url = format!("https://{}.eks-capabilities.{}.amazonaws.com", host.text(), cluster.scope.region);
        argo_cd["serverUrl"] = url.into();
        argo_cd["namespace"] = argo_cd["namespace"].or("argocd");
        argo_cd["awsIdc"]["idcRegion"] = argo_cd["awsIdc"]["idcRegion"].or(cluster.scope.region.clone());
    }
    let resource = format!("capability/{}/{}/{name}/{}", cluster.name, kind.to_lowercase(), uuid());
    let own = json!({
        "arn": cluster.scope.arn("eks", &resource),
        "status": "CREATING",
        "configuration": configuration,
        "health": {"issues": []},
    });
    let given =
        input.picked(&["capabilityName", "clusterName", "type", "roleArn", "deletePropagationPolicy"]);
    Record::new(given.overlaid(&own), input)
}

fn check_role(aws: &Aws, arn: &str) -> AwsResult<()> {
    let role = roles::find(aws, arn)?.unwrap_or_default();
    let allows = |action| roles::trusts(&role, "capabilities.eks.amazonaws.com", action);
    require(
        allows("sts:AssumeRole") && allows("sts:TagSession"),
        "The trust policy for the provided role is invalid. The policy must include sts:AssumeRole and \
         sts:TagSession actions granting access to the AWS service capabilities.eks.amazonaws.com",
    )
}

fn updated(current: &Value, request: &Value) -> Value {
    let mut configuration = current.clone();
    for (software, edit) in request.fields() {
        let plain = without_keys(edit, &json!(["rbacRoleMappings"]));
        configuration[software] = configuration[software].or(json!({})).overlaid(&plain);
    }
    if let Some(edit) = request["argoCd"].get("rbacRoleMappings") {
        let (added, removed) =
            (grants(&edit["addOrUpdateRoleMappings"]), grants(&edit["removeRoleMappings"]));
        let mut all = grants(&current["argoCd"]["rbacRoleMappings"]);
        all.retain(|grant| !added.contains(grant) && !removed.contains(grant));
        configuration["argoCd"]["rbacRoleMappings"] = [all, added].concat().into();
    }
    configuration
}

/// A mapping for each identity.
fn grants(mappings: &Value) -> Vec<Value> {
    let split = |mapping: &Value| {
        let identities = mapping["identities"].items().iter();
        Vec::from_iter(identities.map(|identity| json!({"role": mapping["role"], "identities": [identity]})))
    };
    mappings.items().iter().flat_map(split).collect()
}

pub fn tick(aws: &Aws, cluster: &mut Cluster) -> AwsResult<()> {
    for name in Vec::from_iter(cluster.capabilities.keys().cloned()) {
        let (subject, Some(record)) =
            (Subject::Capability(name.clone()), cluster.capabilities.get_mut(&name))
        else {
            continue;
        };
        let former_role = record.body["roleArn"].text().to_owned();
        if record.is_done("CREATING") {
            record.settle();
        } else if let Some(update) =
            cluster.updates.in_progress(&subject).filter(|it| it.record.is_done("InProgress"))
        {
            update.succeed(record);
        } else if record.is_done("DELETING") {
            cluster.capabilities.remove(&name);
            cluster.updates.forget(&subject);
        } else {
            continue;
        }
        let body = cluster.capabilities.get(&name).map(|record| record.body.clone()).unwrap_or_default();
        let role = body["roleArn"].text();
        if role != former_role && cluster.own_entries.extract_if(.., |arn| *arn == former_role).count() > 0 {
            cluster.entries.remove(&former_role);
        }
        let Some((_, policy)) = TYPES.iter().find(|(kind, _)| body["type"] == *kind) else { continue };
        if access::create(aws, cluster, &json!({"principalArn": role})).is_ok() {
            cluster.own_entries.push(role.into());
        }
        access::grant_everywhere(cluster, role, policy)?;
    }
    Ok(())
}
