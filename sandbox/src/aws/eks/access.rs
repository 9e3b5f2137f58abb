//! Access entries and their policies.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Entry},
    record::{Record, in_use, invalid, invalid_request, not_found, page, require, seconds_now},
};
use crate::{
    aws::{Aws, AwsError, AwsResult, Scope, arn, roles},
    text::{Json, uuid},
};

/// Each access policy, and the built-in Kubernetes role that the sandbox grants in its place.
pub const POLICIES: &[(&str, &str)] = &[
    ("AmazonEKSAdminPolicy", "admin"),
    ("AmazonEKSAdminViewPolicy", "view"),
    ("AmazonEKSClusterAdminPolicy", "cluster-admin"),
    ("AmazonEKSEditPolicy", "edit"),
    ("AmazonEKSViewPolicy", "view"),
];

/// The policies of EKS's own features, for which the sandbox grants nothing.
const FEATURE_POLICIES: [&str; 4] =
    ["AmazonEKSACKPolicy", "AmazonEKSArgoCDClusterPolicy", "AmazonEKSAutoNodePolicy", "AmazonEKSKROPolicy"];

pub fn policy_names() -> impl Iterator<Item = &'static str> {
    POLICIES.iter().map(|(name, _)| *name).chain(FEATURE_POLICIES)
}

/// Each type of entry for nodes, and the placeholder in its username.
const NODE_TYPES: &[(&str, &str)] = &[
    ("EC2_LINUX", "EC2PrivateDNSName"),
    ("EC2_WINDOWS", "EC2PrivateDNSName"),
    ("EC2", "SessionName"),
    ("FARGATE_LINUX", "SessionName"),
    ("HYBRID_LINUX", "SessionName"),
];

pub fn policy_arn(scope: &Scope, name: &str) -> String {
    format!("arn:{}:eks::aws:cluster-access-policy/{name}", scope.partition())
}

pub fn answer(aws: &Aws, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    if !cluster.has_access_entries() {
        return Err(invalid_request(
            "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform \
             this operation.",
        ));
    }
    let principal = input["principalArn"].text();
    match action {
        "ListAccessEntries" => {
            let wanted = input["associatedPolicyArn"].as_str();
            let entries =
                cluster.entries.iter().filter(|(_, e)| wanted.is_none_or(|arn| e.policies.contains_key(arn)));
            return page(input, "accessEntries", entries.map(|(arn, _)| arn.clone()));
        }
        "CreateAccessEntry" => create(aws, cluster, input)?,
        _ => {}
    }
    let entry = cluster.entries.get_mut(principal);
    let entry = entry.ok_or_else(|| not_found("The specified principalArn could not be found."))?;
    let mut output = match action {
        "CreateAccessEntry" | "DescribeAccessEntry" => return Ok(json!({"accessEntry": entry.record.body})),
        "UpdateAccessEntry" => {
            let body = &mut entry.record.body;
            check_mapping(body["type"].text(), input)?;
            for field in ["username", "kubernetesGroups"] {
                body[field] = input[field].or(body[field].take());
            }
            body["modifiedAt"] = seconds_now();
            return Ok(json!({"accessEntry": body}));
        }
        "DeleteAccessEntry" => {
            cluster.entries.remove(principal);
            cluster.own_entries.retain(|arn| arn != principal);
            return Ok(json!({}));
        }
        "DisassociateAccessPolicy" => {
            let removed = entry.policies.remove(input["policyArn"].text());
            return removed
                .map(|_| json!({}))
                .ok_or_else(|| not_found("The specified policyArn could not be found."));
        }
        "AssociateAccessPolicy" => {
            json!({"associatedAccessPolicy": associate(&cluster.scope, entry, input)?})
        }
        "ListAssociatedAccessPolicies" => {
            page(input, "associatedAccessPolicies", entry.policies.values().cloned())?
        }
        _ => return Err(AwsError::not_implemented("eks", action)),
    };
    output["clusterName"] = cluster.name.clone().into();
    output["principalArn"] = principal.into();
    Ok(output)
}

pub fn create(aws: &Aws, cluster: &mut Cluster, input: &Value) -> AwsResult<()> {
    let (arn, kind) = (input["principalArn"].text(), input["type"].as_str().unwrap_or("STANDARD"));
    if cluster.entries.contains_key(arn) {
        return Err(in_use("The specified access entry resource is already in use on this cluster."));
    }
    require(
        !arn.contains(":role/aws-service-role/"),
        "The caller is not allowed to modify access entries with a principalArn value of a Service Linked \
         Role",
    )?;
    let principal = roles::find(aws, arn)?;
    let principal =
        principal.ok_or_else(|| invalid("The specified principalArn is invalid: invalid principal."))?;
    check_mapping(kind, input)?;

    let (account, name, is_role) = (arn::account_of(arn), arn::name_of(arn), arn.contains(":role/"));
    let (username, groups) = match NODE_TYPES.iter().find(|(node_type, _)| *node_type == kind) {
        Some((_, placeholder)) => {
            let is_own_role = is_role && account == cluster.scope.account;
            require(is_own_role, format!("An entry of type {kind} needs a role of the cluster's account."))?;
            (format!("system:node:{{{{{placeholder}}}}}"), json!(["system:nodes"]))
        }
        None => {
            require(kind == "STANDARD", format!("The specified type {kind} is invalid."))?;
            let session = format!(
                "arn:{}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}",
                cluster.scope.partition()
            );
            (if is_role { session } else { arn.to_owned() }, json!([]))
        }
    };
    let resource = format!(
        "access-entry/{}/{}/{account}/{name}/{}",
        cluster.name,
        if is_role { "role" } else { "user" },
        uuid()
    );
    let description = json!({
        "clusterName": cluster.name,
        "principalArn": arn,
        "accessEntryArn": cluster.scope.arn("eks", &resource),
        "type": kind,
        "username": input["username"].or(username),
        "kubernetesGroups": if kind == "STANDARD" { input["kubernetesGroups"].or(groups) } else { groups },
        "modifiedAt": seconds_now(),
    });
    let record = Record::new(description, input)?;
    let entry = Entry { record, principal_id: roles::unique_id(&principal), policies: BTreeMap::new() };
    cluster.entries.insert(arn.into(), entry);
    Ok(())
}

/// Turns the creator's implicit access into an access entry, as EKS does when access entries are enabled.
pub fn admit_creator(aws: &Aws, cluster: &mut Cluster) -> AwsResult<()> {
    let Some(creator) = cluster.creator.clone() else { return Ok(()) };
    // A creator that has been deleted gets no entry.
    let Some(principal) = roles::find_by_name(aws, &creator)? else { return Ok(()) };
    create(aws, cluster, &json!({"principalArn": principal["Arn"]}))?;
    cluster.creator = None;
    grant_everywhere(cluster, principal["Arn"].text(), "AmazonEKSClusterAdminPolicy")
}

/// Associates a policy with the principal's entry, for the whole cluster.
pub fn grant_everywhere(cluster: &mut Cluster, principal: &str, policy: &str) -> AwsResult<()> {
    let policy = policy_arn(&cluster.scope, policy);
    if let Some(entry) = cluster.entries.get_mut(principal) {
        associate(&cluster.scope, entry, &json!({"policyArn": policy, "accessScope": {"type": "cluster"}}))?;
    }
    Ok(())
}

fn check_mapping(kind: &str, input: &Value) -> AwsResult<()> {
    let (username, groups) = (input["username"].text(), input["kubernetesGroups"].texts());
    require(
        kind == "STANDARD" || (username.is_empty() && groups.is_empty()),
        format!("Setting the username or kubernetesGroups is not allowed when the type is {kind}."),
    )?;
    let reserved = ["system:", "eks:", "aws:", "amazon:", "iam:"];
    require(
        !reserved.iter().any(|prefix| username.starts_with(prefix)),
        format!("The username must not start with any of {reserved:?}."),
    )?;
    let before_session = username.split_once("{{SessionName").map(|(before, _)| before);
    require(
        before_session.is_none_or(|text| text.contains(':')),
        "The username needs a colon before {{SessionName}}.",
    )?;
    require(
        !groups.iter().any(|group| group.starts_with("system:")),
        "The kubernetes group name is invalid, it cannot start with system:",
    )
}

fn associate(scope: &Scope, entry: &mut Entry, input: &Value) -> AwsResult {
    let (arn, access) = (input["policyArn"].text(), &input["accessScope"]);
    require(
        ["STANDARD", "EC2"].contains(&entry.record.body["type"].text()),
        "This operation can only be performed on Access Entries with a type of \"STANDARD\".",
    )?;
    if !policy_names().any(|name| policy_arn(scope, name) == arn) {
        return Err(not_found("The specified policyArn could not be found."));
    }
    let namespaces = access["namespaces"].items();
    let expected = if namespaces.is_empty() { "cluster" } else { "namespace" };
    require(
        access["type"] == expected,
        "An accessScope has namespaces if, and only if, its type is namespace.",
    )?;
    let association = json!({
        "policyArn": arn,
        "accessScope": {"type": expected, "namespaces": namespaces},
        "associatedAt": seconds_now(),
        "modifiedAt": seconds_now(),
    });
    entry.policies.insert(arn.into(), association.clone());
    Ok(association)
}
