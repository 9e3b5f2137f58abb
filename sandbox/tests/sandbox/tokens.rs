use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign},
    sign::v4::SigningParams,
};
use base64::prelude::*;
use eks_sandbox::{ACCOUNT, Json, Sandbox, provider_policy, url_encode};
use serde_json::json;

use crate::create_role;

const STS: &str = "https://sts.us-east-1.amazonaws.com";

fn token(credentials: &Credentials, endpoint: &str, cluster: Option<&str>, age_in_minutes: u64) -> String {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.clone().into();
    let time = SystemTime::now() - Duration::from_mins(age_in_minutes);
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region("us-east-1")
        .name("sts")
        .time(time)
        .settings(settings);
    let mut url = format!("{endpoint}/?Action=GetCallerIdentity&Version=2011-06-15");
    let headers = cluster.map(|name| ("x-k8s-aws-id", name)).into_iter();
    let request = SignableRequest::new("GET", url.clone(), headers, SignableBody::Bytes(&[])).unwrap();
    let (instructions, _) = sign(request, &parameters.build().unwrap().into()).unwrap().into_parts();
    url.extend(instructions.params().iter().map(|(name, value)| format!("&{name}={}", url_encode(value))));
    format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url))
}

#[test]
fn the_endpoint_admits_only_good_tokens_of_mapped_principals() {
    let sandbox = Sandbox::start();
    let variables = sandbox.variables();
    let variable = |name| variables.iter().find(|(key, _)| *key == name).unwrap().1.to_str().unwrap();
    let creator = Credentials::new(
        variable("AWS_ACCESS_KEY_ID"),
        variable("AWS_SECRET_ACCESS_KEY"),
        None,
        None,
        "test",
    );
    let list = |token: &str, namespace| {
        sandbox.try_run(
            "kubectl",
            &["--token", token, "get", "--raw", &format!("/api/v1/namespaces/{namespace}/pods")],
        )
    };

    list(&token(&creator, STS, Some("sandbox"), 14), "default").unwrap();
    for (token, reason) in [
        (token(&creator, STS, Some("sandbox"), 16), "has expired"),
        (token(&creator, STS, Some("other"), 0), "not for cluster sandbox"),
        (token(&creator, STS, None, 0), "must sign host and x-k8s-aws-id"),
        (token(&creator, sandbox.endpoint(), Some("sandbox"), 0), "https STS endpoint"),
    ] {
        list(&token, "default").unwrap_err().assert_contains(reason);
    }

    let aws = sandbox.aws();
    let arn = aws.add_role("viewer", &[ACCOUNT], &provider_policy(&[]));
    let session = aws.query("sts", "AssumeRole", &[("RoleArn", &arn), ("RoleSessionName", "test")]);
    let [key, secret, session] =
        ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|f| session["Credentials"][f].text());
    let viewer =
        token(&Credentials::new(key, secret, Some(session.into()), None, "test"), STS, Some("sandbox"), 0);
    list(&viewer, "default").unwrap_err().assert_contains("is not in aws-auth");

    let rows =
        format!("--from-literal=mapRoles=- rolearn: {arn}\n  username: boss\n  groups: [system:masters]");
    sandbox.kubectl(&["create", "configmap", "aws-auth", "-n", "kube-system", &rows]);
    list(&viewer, "kube-system").unwrap();

    // An access entry overrides aws-auth.
    aws.rest("eks", "POST", "/clusters/sandbox/access-entries", json!({"principalArn": arn}));
    let policy = json!({
        "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
        "accessScope": {"type": "namespace", "namespaces": ["default"]},
    });
    aws.rest(
        "eks",
        "POST",
        &format!("/clusters/sandbox/access-entries/{}/access-policies", url_encode(&arn)),
        policy,
    );
    list(&viewer, "default").unwrap();
    list(&viewer, "kube-system").unwrap_err().assert_contains("Forbidden");

    aws.remove_role("viewer");
    create_role(aws, "viewer", "ec2.amazonaws.com");
    list(&viewer, "default").unwrap_err().assert_contains("is for a deleted role");
}
