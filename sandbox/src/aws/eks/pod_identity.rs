//! Pod Identity associations.

use serde_json::{Value, json};

use super::{
    Cluster,
    record::{Record, in_use, invalid, not_found, page, require, seconds_now, without_keys},
};
use crate::{
    aws::{Aws, AwsResult, arn, roles},
    text::{Json, random_hex},
};

pub fn answer(aws: &Aws, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    if action == "ListPodIdentityAssociations" {
        let summary =
            ["clusterName", "namespace", "serviceAccount", "associationArn", "associationId", "ownerArn"];
        let found = cluster.associations.values().filter(|record| matches(record, input));
        return page(input, "associations", found.map(|record| record.body.picked(&summary)));
    }
    let id = if action == "CreatePodIdentityAssociation" {
        create(aws, cluster, input)?
    } else {
        input["associationId"].text().into()
    };
    let record =
        cluster.associations.get_mut(&id).ok_or_else(|| not_found(format!("Association not found: {id}")))?;
    require(
        action.starts_with("Describe") || record.body["ownerArn"].is_null(),
        "The association is owned by an add-on, and is changed only through that add-on.",
    )?;
    if action == "UpdatePodIdentityAssociation" {
        input["roleArn"].as_str().map_or(Ok(()), |arn| check_role(aws, arn))?;
        record.body = record.body.overlaid(&input.picked(&[
            "roleArn",
            "targetRoleArn",
            "disableSessionTags",
            "policy",
        ]));
        if record.body["targetRoleArn"] == "" {
            record.body = without_keys(&record.body, &json!(["targetRoleArn"]));
        }
        record.body["modifiedAt"] = seconds_now();
    }
    let output = json!({"association": record.body});
    if action == "DeletePodIdentityAssociation" {
        cluster.identity_webhook.announce(&output["association"], false);
        cluster.associations.remove(&id);
    }
    Ok(output)
}

/// Replaces the associations that an add-on owns, and returns their ARNs.
pub fn replace_owned(aws: &Aws, cluster: &mut Cluster, addon: &Value, wanted: &[Value]) -> AwsResult {
    let place = json!({"clusterName": cluster.name, "namespace": addon["namespaceConfig"]["namespace"]});
    let is_owned = |record: &Record| record.body["ownerArn"] == addon["addonArn"];
    for input in wanted.iter().map(|each| each.overlaid(&place)) {
        check_role(aws, input["roleArn"].text())?;
        if cluster.associations.values().any(|record| matches(record, &input) && !is_owned(record)) {
            return Err(in_use("Association already exists, and is not owned by the add-on."));
        }
    }
    for (_, record) in cluster.associations.extract_if(.., |_, record| is_owned(record)) {
        cluster.identity_webhook.announce(&record.body, false);
    }
    let own = |each: &Value| {
        let id = create(aws, cluster, &each.overlaid(&place))?;
        let record = cluster.associations.get_mut(&id).ok_or_else(|| not_found(id))?;
        record.body["ownerArn"] = addon["addonArn"].clone();
        Ok(record.body["associationArn"].clone())
    };
    wanted.iter().map(own).collect()
}

fn matches(record: &Record, input: &Value) -> bool {
    ["namespace", "serviceAccount"]
        .iter()
        .all(|field| input[field].is_null() || input[field] == record.body[field])
}

fn create(aws: &Aws, cluster: &mut Cluster, input: &Value) -> AwsResult<String> {
    for field in ["namespace", "serviceAccount"] {
        let name = input[field].text();
        let valid = !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'));
        require(valid, format!("The parameter {field} contains invalid characters."))?;
    }
    if let Some((id, _)) = cluster.associations.iter().find(|(_, record)| matches(record, input)) {
        return Err(in_use(format!("Association already exists: {id}")));
    }
    check_role(aws, input["roleArn"].text())?;
    let id = format!("a-{}", random_hex(17));
    let own = json!({
        "associationId": id,
        "associationArn": cluster.scope.arn("eks", &format!("podidentityassociation/{}/{id}", cluster.name)),
        "disableSessionTags": input["disableSessionTags"].or(false),
        "modifiedAt": seconds_now(),
    });
    let given =
        input.picked(&["clusterName", "namespace", "serviceAccount", "roleArn", "targetRoleArn", "policy"]);
    cluster.associations.insert(id.clone(), Record::new(given.overlaid(&own), input)?);
    cluster.identity_webhook.announce(input, true);
    Ok(id)
}

fn check_role(aws: &Aws, arn: &str) -> AwsResult<()> {
    require(arn::account_of(arn) == aws.scope.account, "Cross-account pass role is not allowed.")?;
    let role =
        roles::find(aws, arn)?.ok_or_else(|| invalid("Role provided in the request does not exist."))?;
    let trusted = ["sts:AssumeRole", "sts:TagSession"]
        .iter()
        .all(|action| roles::trusts(&role, "pods.eks.amazonaws.com", action));
    require(trusted, "Trust policy of the role provided is invalid.")
}
