//! The quotas and validations of IAM that moto lacks. They are checked before moto sees a request.

use std::{collections::HashMap, sync::LazyLock};

use quick_xml::escape::unescape;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{Aws, AwsError, AwsResult, call::Call, roles};
use crate::text::{Json, one_or_many, url_decode, url_encode};

const TRUST_POLICY_SIZE: usize = 2048;
const MANAGED_POLICY_SIZE: usize = 6144;
const INLINE_POLICIES_SIZE: usize = 10_240;
const POLICIES_PER_ROLE: usize = 10;

/// Each parameter that holds a name, and its greatest length.
const NAMES: &[(&str, usize)] = &[("RoleName", 64), ("PolicyName", 128), ("InstanceProfileName", 128)];

pub const SERVICE_LINKED_ROLES: &[(&str, &str)] = &[
    ("spot.amazonaws.com", "AWSServiceRoleForEC2Spot"),
    ("eks.amazonaws.com", "AWSServiceRoleForAmazonEKS"),
    ("eks-nodegroup.amazonaws.com", "AWSServiceRoleForAmazonEKSNodegroup"),
    ("eks-fargate.amazonaws.com", "AWSServiceRoleForAmazonEKSForFargate"),
    ("autoscaling.amazonaws.com", "AWSServiceRoleForAutoScaling"),
    ("elasticloadbalancing.amazonaws.com", "AWSServiceRoleForElasticLoadBalancing"),
];

#[derive(Default)]
pub struct Iam {
    /// The last spelling of each role's name, by its ARN in lower case. IAM ignores case and moto does not.
    spellings: HashMap<String, String>,
}

impl Iam {
    /// Checks a request. Returns the reply, or `None` if moto should answer the request.
    pub fn screen(&mut self, aws: &Aws, call: &Call) -> AwsResult<Option<Value>> {
        let input = &call.input;
        let iam = |action, parameters: &[(&str, &str)]| aws.try_query("iam", action, parameters);
        let role = ("RoleName", input["RoleName"].text());
        let policy = ("PolicyArn", input["PolicyArn"].text());
        let get_profile =
            || iam("GetInstanceProfile", &[("InstanceProfileName", input["InstanceProfileName"].text())]);
        check_fields(input)?;
        match call.action.as_str() {
            "CreateRole" => {
                check_trust(aws, input["AssumeRolePolicyDocument"].text())?;
                check_boundary(aws, input)?;
                self.claim_name(aws, role.1)?;
            }
            "UpdateAssumeRolePolicy" => check_trust(aws, input["PolicyDocument"].text())?,
            "PutRolePermissionsBoundary" => check_boundary(aws, input)?,
            "CreatePolicy" | "CreatePolicyVersion" => {
                within_quota("PolicySize", size(input["PolicyDocument"].text()), MANAGED_POLICY_SIZE)?;
            }
            "PutRolePolicy" => check_inline_size(aws, input)?,
            "AttachRolePolicy" => {
                let attached = iam("ListAttachedRolePolicies", &[role])?;
                let attached = attached["AttachedPolicies"].items();
                // moto would count a repeated attachment twice.
                if attached.iter().any(|known| known["PolicyArn"] == policy.1) {
                    return Ok(Some(json!({})));
                }
                within_quota("PoliciesPerRole", attached.len() + 1, POLICIES_PER_ROLE)?;
            }
            "DeletePolicy" => {
                let conflict = |message| Err(AwsError::new(409, "DeleteConflict", message));
                if iam("GetPolicy", &[policy])?["Policy"]["AttachmentCount"].number() > Some(0) {
                    return conflict("Cannot delete a policy attached to entities.");
                }
                if iam("ListPolicyVersions", &[policy])?["Versions"].items().len() > 1 {
                    return conflict(
                        "This policy has more than one version. Before you delete a policy, you must \
                         delete the policy's versions.",
                    );
                }
            }
            "RemoveRoleFromInstanceProfile" => {
                let profile = get_profile()?;
                if profile["InstanceProfile"]["Roles"][0]["RoleName"] != role.1 {
                    return Err(AwsError::new(
                        404,
                        "NoSuchEntity",
                        format!("The role with name {} cannot be found.", role.1),
                    ));
                }
            }
            "ListInstanceProfileTags" => {
                let profile = get_profile()?;
                let tag = |tag: &Value| json!({"Key": tag["Key"], "Value": tag["Value"].text()});
                let tags: Value = profile["InstanceProfile"]["Tags"].items().iter().map(tag).collect();
                return Ok(Some(json!({"Tags": tags, "IsTruncated": false})));
            }
            "AddClientIDToOpenIDConnectProvider" | "RemoveClientIDFromOpenIDConnectProvider" => {
                return change_audiences(aws, call).map(Some);
            }
            "UpdateRole" => return update_role(aws, input).map(Some),
            "CreateServiceLinkedRole" => return create_service_linked_role(aws, input),
            _ => {}
        }
        Ok(None)
    }

    fn claim_name(&mut self, aws: &Aws, name: &str) -> AwsResult<()> {
        let key = aws.scope.arn("iam", &name.to_lowercase());
        if self
            .spellings
            .get(&key)
            .is_some_and(|taken| aws.try_query("iam", "GetRole", &[("RoleName", taken)]).is_ok())
        {
            return Err(AwsError::new(
                409,
                "EntityAlreadyExists",
                format!("Role with name {name} already exists."),
            ));
        }
        self.spellings.insert(key, name.into());
        Ok(())
    }
}

/// IAM percent-encodes the policy documents in its replies, and moto does not.
pub fn encode_documents(reply: &[u8]) -> String {
    static DOCUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Document>(\s*\{[^<]*)").expect("a valid pattern"));
    let encode =
        |found: &Captures| format!("Document>{}", url_encode(&unescape(&found[1]).unwrap_or_default()));
    DOCUMENT.replace_all(&String::from_utf8_lossy(reply), encode).into_owned()
}

fn check_fields(input: &Value) -> AwsResult<()> {
    let check = |field: &str, rule: &str, holds: &dyn Fn(&str) -> bool| match input[field].as_str() {
        Some(value) if !holds(value) => {
            let message = format!(
                "1 validation error detected: Value '{value}' at '{field}' failed to satisfy constraint: \
                 {rule}"
            );
            Err(AwsError::new(400, "ValidationError", message))
        }
        _ => Ok(()),
    };
    for (field, longest) in NAMES {
        check(field, &format!("Member must have length from 1 to {longest}"), &|name| {
            (1..=*longest).contains(&name.len())
        })?;
        check(field, r"Member must satisfy regular expression pattern: [\w+=,.@-]+", &|name| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c))
        })?;
    }
    check(
        "Path",
        "Member must begin and end with / and have at most 512 printable ASCII characters",
        &|path| {
            path.starts_with('/')
                && path.ends_with('/')
                && path.len() <= 512
                && path.chars().all(|c| c.is_ascii_graphic())
        },
    )?;
    check("Description", "Member must have at most 1000 characters", &|text| text.chars().count() <= 1000)?;
    check("MaxSessionDuration", "Member must have a value from 3600 to 43200", &|seconds| {
        matches!(seconds.parse(), Ok(3600..=43_200))
    })?;
    if input["Tags"].items().iter().any(|tag| tag["Key"].text().to_lowercase().starts_with("aws:")) {
        return Err(AwsError::new(
            400,
            "InvalidInput",
            "Tag keys starting with 'aws:' are reserved for internal use.",
        ));
    }
    Ok(())
}

/// IAM does not count white space.
fn size(document: &str) -> usize {
    document.chars().filter(|c| !c.is_whitespace()).count()
}

fn within_quota(quota: &str, used: usize, limit: usize) -> AwsResult<()> {
    if used > limit {
        return Err(AwsError::new(409, "LimitExceeded", format!("Cannot exceed quota for {quota}: {limit}")));
    }
    Ok(())
}

fn check_trust(aws: &Aws, document: &str) -> AwsResult<()> {
    let malformed = |message: String| Err(AwsError::new(400, "MalformedPolicyDocument", message));
    let Ok(policy) = serde_json::from_str::<Value>(document) else {
        return malformed("This policy contains invalid Json".into());
    };
    within_quota("ACLSizePerRole", size(document), TRUST_POLICY_SIZE)?;
    let statements = one_or_many(&policy["Statement"]);
    if statements.is_empty() || statements.iter().any(|statement| statement["Principal"].is_null()) {
        return malformed("Missing required field Principal".into());
    }
    for statement in statements {
        if statement.get("Resource").is_some() {
            return malformed("Has prohibited field Resource".into());
        }
        for arn in one_or_many(&statement["Principal"]["AWS"]).iter().map(Json::text) {
            let is_ours = arn.starts_with(&aws.scope.arn("iam", "")) && !arn.ends_with(":root");
            if is_ours && roles::find(aws, arn)?.is_none() {
                return malformed(format!("Invalid principal in policy: \"AWS\":\"{arn}\""));
            }
        }
    }
    Ok(())
}

fn check_boundary(aws: &Aws, input: &Value) -> AwsResult<()> {
    let boundary = input["PermissionsBoundary"].as_str();
    boundary.map_or(Ok(()), |arn| aws.try_query("iam", "GetPolicy", &[("PolicyArn", arn)]).map(drop))
}

fn check_inline_size(aws: &Aws, input: &Value) -> AwsResult<()> {
    let role = ("RoleName", input["RoleName"].text());
    let mut total = size(input["PolicyDocument"].text());
    for name in aws.try_query("iam", "ListRolePolicies", &[role])?["PolicyNames"].texts() {
        if input["PolicyName"] != name {
            let other = aws.try_query("iam", "GetRolePolicy", &[role, ("PolicyName", name)])?;
            total += size(&url_decode(other["PolicyDocument"].text()));
        }
    }
    if total > INLINE_POLICIES_SIZE {
        let message =
            format!("Maximum policy size of {INLINE_POLICIES_SIZE} bytes exceeded for role {}", role.1);
        return Err(AwsError::new(409, "LimitExceeded", message));
    }
    Ok(())
}

/// moto cannot change a provider's audiences, so the provider is created again with the same ARN.
fn change_audiences(aws: &Aws, call: &Call) -> AwsResult {
    let (arn, id) = (call.input["OpenIDConnectProviderArn"].text(), call.input["ClientID"].text());
    let provider = aws.try_query("iam", "GetOpenIDConnectProvider", &[("OpenIDConnectProviderArn", arn)])?;
    let mut audiences = provider["ClientIDList"].texts();
    audiences.retain(|other| *other != id);
    audiences.extend(call.action.starts_with("Add").then_some(id));
    let mut parameters = vec![("Url".to_owned(), format!("https://{}", provider["Url"].text()))];
    for (list, items) in [("ClientIDList", audiences), ("ThumbprintList", provider["ThumbprintList"].texts())]
    {
        parameters
            .extend(items.iter().zip(1..).map(|(item, n)| (format!("{list}.member.{n}"), item.to_string())));
    }
    for (tag, n) in provider["Tags"].items().iter().zip(1..) {
        parameters
            .extend(["Key", "Value"].map(|it| (format!("Tags.member.{n}.{it}"), tag[it].text().to_owned())));
    }
    aws.try_query("iam", "DeleteOpenIDConnectProvider", &[("OpenIDConnectProviderArn", arn)])?;
    let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    aws.try_query("iam", "CreateOpenIDConnectProvider", &parameters).map(|_| json!({}))
}

/// moto would reset the setting that the request leaves out.
fn update_role(aws: &Aws, input: &Value) -> AwsResult {
    let name = ("RoleName", input["RoleName"].text());
    let role = aws.try_query("iam", "GetRole", &[name])?;
    let setting = |field| (field, input[field].as_str().unwrap_or(role["Role"][field].text()));
    aws.try_query("iam", "UpdateRole", &[name, setting("Description"), setting("MaxSessionDuration")])?;
    Ok(json!({}))
}

fn create_service_linked_role(aws: &Aws, input: &Value) -> AwsResult<Option<Value>> {
    let Some((service, name)) =
        SERVICE_LINKED_ROLES.iter().find(|(service, _)| input["AWSServiceName"] == *service)
    else {
        return Ok(None);
    };
    let (path, trust) = (format!("/aws-service-role/{service}/"), roles::trust_policy(service));
    match aws.try_query(
        "iam",
        "CreateRole",
        &[
            ("RoleName", name),
            ("Path", &path),
            ("AssumeRolePolicyDocument", &trust),
            ("Description", input["Description"].text()),
        ],
    ) {
        Err(error) if error.code == "EntityAlreadyExists" => {
            let message = format!(
                "Service role name {name} has been taken in this account, please try a different suffix."
            );
            Err(AwsError::new(400, "InvalidInput", message))
        }
        created => created.map(Some),
    }
}
