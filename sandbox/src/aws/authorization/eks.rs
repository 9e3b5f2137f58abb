//! Authorizes requests to EKS, and the calls that EKS makes on the caller's behalf.

use serde_json::{Value, json};

use super::{
    Keys,
    check::{Check, Resource},
    ec2,
    iam::service_linked_role,
    services::kms_key,
    tags_of,
};
use crate::{
    aws::{AwsError, AwsResult, arn, eks::ARN_FIELDS},
    process::lock,
    text::Json,
};

const EKS: &str = "eks.amazonaws.com";
const PODS: &str = "pods.eks.amazonaws.com";

/// The parameter that names an object of a cluster, the object's type in ARNs, and the field with its ARN.
const OBJECTS: &[(&str, &str, &str)] = &[
    ("nodegroupName", "nodegroup", "nodegroupArn"),
    ("addonName", "addon", "addonArn"),
    ("fargateProfileName", "fargateprofile", "fargateProfileArn"),
    ("capabilityName", "capability", "arn"),
    ("associationId", "podidentityassociation", "associationArn"),
    ("principalArn", "access-entry", "accessEntryArn"),
];

pub fn authorize(check: &Check) -> AwsResult<()> {
    let (action, input) = (check.action, check.input);
    let keys = Keys::default()
        .with("eks:accessEntryType", (action == "CreateAccessEntry").then(|| entry_type(input)))
        .with("eks:accessScope", input["accessScope"]["type"].as_str())
        .with("eks:authenticationMode", input["accessConfig"]["authenticationMode"].as_str())
        .with("eks:kubernetesGroups", input["kubernetesGroups"].texts())
        .with("eks:kubernetesVersion", input["version"].as_str())
        .with("eks:namespaces", input["accessScope"]["namespaces"].texts())
        .with("eks:policyArn", input["policyArn"].as_str())
        .with("eks:principalArn", input["principalArn"].as_str())
        .with("eks:username", input["username"].as_str());
    let creates = action.starts_with("Create") || action == "AssociateIdentityProviderConfig";
    let tagging = creates.then_some("eks:TagResource");
    check.require_with_tagging(tagging, &keys, || subject(check))?;

    let pass = |parameter: &str, service| {
        input[parameter].as_str().map_or(Ok(()), |it| check.pass_role(it, service))
    };
    match action {
        "CreateCluster" => {
            pass("roleArn", EKS)?;
            pass_auto_mode_role(check)?;
            check.ensure_service_linked_role(EKS).map_err(|_| cannot_create_role(EKS))?;
            encrypt(check)
        }
        "UpdateClusterConfig" => pass_auto_mode_role(check),
        "CreateCapability" | "UpdateCapability" => pass("roleArn", "capabilities.eks.amazonaws.com"),
        "AssociateEncryptionConfig" => encrypt(check),
        "CreateNodegroup" => {
            pass("nodeRole", EKS)?;
            service_role(check, "eks-nodegroup.amazonaws.com")?;
            check.require_on_role("iam:GetRole", input["nodeRole"].text())?;
            check.require_on_role("iam:ListAttachedRolePolicies", input["nodeRole"].text())?;
            check.require("ec2:DescribeSubnets", &Keys::default(), Resource::any)?;
            launch(check)
        }
        "UpdateNodegroupVersion" => launch(check),
        "CreateFargateProfile" => {
            pass("podExecutionRoleArn", EKS)?;
            service_role(check, "eks-fargate.amazonaws.com")
        }
        "CreateAddon" | "UpdateAddon" => {
            pass("serviceAccountRoleArn", EKS)?;
            let associations = input["podIdentityAssociations"].items();
            associations.iter().try_for_each(|it| check.pass_role(it["roleArn"].text(), PODS))
        }
        "CreatePodIdentityAssociation" | "UpdatePodIdentityAssociation" => pass("roleArn", PODS),
        "CreateAccessEntry" if entry_type(input) != "STANDARD" => pass("principalArn", EKS),
        _ => Ok(()),
    }
}

fn pass_auto_mode_role(check: &Check) -> AwsResult<()> {
    check.input["computeConfig"]["nodeRoleArn"].as_str().map_or(Ok(()), |role| check.pass_role(role, EKS))
}

fn entry_type(input: &Value) -> &str {
    input["type"].as_str().unwrap_or("STANDARD")
}

/// The resource of a request. For a create it is the cluster, and otherwise it is the object that the request names.
fn subject<'a>(check: &Check) -> Resource<'a> {
    let (input, mut state) = (check.input, lock(&check.cloud.state));
    let described = |arn: &str, body: Option<&Value>| {
        let tags = body.map(|body| tags_of(&body["tags"])).unwrap_or_default();
        Resource::new(arn).tagged(|| tags)
    };
    if let Some(arn) = input["resourceArn"].as_str() {
        let is_meant = |body: &&Value| ARN_FIELDS.iter().any(|field| body[field] == arn);
        let records = state.clusters.iter_mut().flat_map(|cluster| cluster.records());
        return described(arn, records.map(|(_, record)| &record.body).find(is_meant));
    }
    let Some(name) = input["clusterName"].as_str() else { return Resource::any() };
    let cluster = state.clusters.iter_mut().find(|cluster| cluster.is(check.scope, name));
    let object = OBJECTS.iter().find(|(parameter, ..)| input[parameter].is_string());
    let Some((parameter, kind, field)) = object.filter(|_| !check.action.starts_with("Create")) else {
        let arn = check.scope.arn("eks", &format!("cluster/{name}"));
        return described(&arn, cluster.map(|cluster| &cluster.record.body));
    };
    let records = cluster.map(|cluster| cluster.records()).unwrap_or_default();
    let mut bodies = records.iter().map(|(_, record)| &record.body);
    match bodies.find(|body| body[parameter] == input[parameter] && body[field].is_string()) {
        Some(body) => described(body[field].text(), Some(body)),
        None => {
            let object = arn::name_of(input[parameter].text());
            Resource::new(check.scope.arn("eks", &format!("{kind}/{name}/{object}/*")))
        }
    }
}

/// EKS looks for a service-linked role before it creates the role.
fn service_role(check: &Check, service: &str) -> AwsResult<()> {
    let name = service_linked_role(service);
    check.require_on_role("iam:GetRole", name).map_err(|_| {
        let what = format!("Failed to validate if SLR: {name} already exists");
        invalid_request(format!("{what} due to missing permissions for 'iam:GetRole'"))
    })?;
    check.ensure_service_linked_role(service).map_err(|_| cannot_create_role(service))
}

fn cannot_create_role(service: &str) -> AwsError {
    let what = format!("Failed to create service linked role: {}", service_linked_role(service));
    invalid_request(format!("{what} due to missing permissions for 'iam:CreateServiceLinkedRole'"))
}

fn encrypt(check: &Check) -> AwsResult<()> {
    for config in check.input["encryptionConfig"].items() {
        for action in ["kms:DescribeKey", "kms:CreateGrant"] {
            check
                .require(action, &Keys::default(), || kms_key(check, config["provider"]["keyArn"].text()))?;
        }
    }
    Ok(())
}

fn launch(check: &Check) -> AwsResult<()> {
    let (input, template) = (check.input, &check.input["launchTemplate"]);
    if template.is_null() {
        return Ok(());
    }
    check.require("ec2:DescribeLaunchTemplateVersions", &Keys::default(), Resource::any)?;
    let template = json!({
        "LaunchTemplateId": template["id"],
        "LaunchTemplateName": template["name"],
        "Version": template["version"],
    });
    ec2::launch(check, "RunInstances", &json!({"LaunchTemplate": template, "SubnetId": input["subnets"]}))
        .map_err(|_| {
            invalid_request("You are not authorized to launch instances with this launch template.".into())
        })
}

fn invalid_request(message: String) -> AwsError {
    AwsError::new(400, "InvalidRequestException", message)
}
