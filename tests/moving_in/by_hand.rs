//! What a team has before it has this provider, created with plain AWS calls and Helm.

use std::fs;

use eks_sandbox::{ACCOUNT, Json, Login, Sandbox};
use serde_json::{Value, json};

pub const READ_S3: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
pub const DNS_VERSION: &str = "1.19.0";
pub const KARPENTER_VERSION: &str = "1.13.0";

/// A trust policy for service accounts, each as `namespace:name`.
pub fn trust_in(sandbox: &Sandbox, accounts: &[&str]) -> Value {
    let issuer = sandbox.cluster()["identity"]["oidc"]["issuer"].text().replace("https://", "");
    let subjects = Vec::from_iter(accounts.iter().map(|account| format!("system:serviceaccount:{account}")));
    policy(json!({
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": format!("arn:aws:iam::{ACCOUNT}:oidc-provider/{issuer}")},
        "Condition": {"StringEquals": {format!("{issuer}:sub"): subjects}},
    }))
}

pub fn trust_in_service(service: &str) -> Value {
    policy(
        json!({"Action": ["sts:AssumeRole", "sts:TagSession"], "Principal": {"Service": format!("{service}.amazonaws.com")}}),
    )
}

fn policy(mut statement: Value) -> Value {
    statement["Effect"] = "Allow".into();
    json!({"Version": "2012-10-17", "Statement": [statement]})
}

/// Gives its ARN. It has the tag `team = platform`.
pub fn role(sandbox: &Sandbox, name: &str, trust: Value) -> String {
    let parameters = [
        ("RoleName", name),
        ("AssumeRolePolicyDocument", &trust.to_string()),
        ("Description", "Made by hand"),
        ("Tags.member.1.Key", "team"),
        ("Tags.member.1.Value", "platform"),
    ];
    sandbox.aws().query("iam", "CreateRole", &parameters)["Role"]["Arn"].text().to_owned()
}

fn grant(sandbox: &Sandbox, role: &str, action: &str, resource: &str) {
    let document = policy(json!({"Action": action, "Resource": resource})).to_string();
    let parameters = [("RoleName", role), ("PolicyName", "old"), ("PolicyDocument", &document)];
    sandbox.aws().query("iam", "PutRolePolicy", &parameters);
}

/// Installs `chart` under its own name, with `helm` or `helm3`.
fn install(sandbox: &Sandbox, helm: &str, [namespace, chart, version]: [&str; 3], values: Value) {
    let file = sandbox.directory().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    let repository = sandbox.charts().http(Login::Anonymous);
    let source = ["--repo", &repository, "--version", version, "--values", file.to_str().unwrap()];
    let command = ["install", chart, chart, "--namespace", namespace, "--create-namespace"];
    sandbox.try_run(helm, &[&command[..], &source].concat()).unwrap();
}

fn account_with(role: &str) -> Value {
    json!({"annotations": {"eks.amazonaws.com/role-arn": role}})
}

/// The role `web`, for `shop:web`.
pub fn irsa_role(sandbox: &Sandbox) {
    role(sandbox, "web", trust_in(sandbox, &["shop:web"]));
    sandbox.aws().query("iam", "AttachRolePolicy", &[("RoleName", "web"), ("PolicyArn", READ_S3)]);
}

/// With the role `dns`, and the owner id `legacy`.
pub fn external_dns(sandbox: &Sandbox, helm: &str) {
    let arn = role(sandbox, "dns", trust_in(sandbox, &["external-dns:external-dns"]));
    grant(sandbox, "dns", "route53:ChangeResourceRecordSets", "*");
    let values = json!({
        "serviceAccount": account_with(&arn),
        "txtOwnerId": "legacy",
        "domainFilters": ["example.com"],
        "logLevel": "debug",
        "resources": {"limits": {"cpu": 0.5}},
    });
    install(sandbox, helm, ["external-dns", "external-dns", DNS_VERSION], values);
}

/// With the role `shared`, which another service account uses too. Gives that role's ARN.
pub fn load_balancer_controller(sandbox: &Sandbox, helm: &str) -> String {
    let trust = trust_in(sandbox, &["kube-system:aws-load-balancer-controller", "shop:edge"]);
    let arn = role(sandbox, "shared", trust);
    let values = json!({"serviceAccount": account_with(&arn), "clusterName": sandbox.cluster_name()});
    install(sandbox, helm, ["kube-system", "aws-load-balancer-controller", "3.4.0"], values);
    arn
}

/// With the roles `karpenter` and `karpenter-nodes`, the queue `interruptions` and the rule `spot`.
pub fn karpenter(sandbox: &Sandbox, helm: &str) {
    let (aws, nodes) = (sandbox.aws(), role(sandbox, "karpenter-nodes", trust_in_service("ec2")));
    crate::eks(sandbox, "POST", "access-entries", json!({"principalArn": nodes, "type": "EC2_LINUX"}));
    let controller = role(sandbox, "karpenter", trust_in(sandbox, &["kube-system:karpenter"]));
    grant(sandbox, "karpenter", "iam:PassRole", &nodes);
    // An import that changes no argument leaves the controller with these permissions.
    let work =
        policy(json!({"Action": ["ec2:*", "ssm:GetParameter", "iam:*InstanceProfile*"], "Resource": "*"}));
    let work = [("RoleName", "karpenter"), ("PolicyName", "work"), ("PolicyDocument", &work.to_string())];
    aws.query("iam", "PutRolePolicy", &work);

    aws.json("sqs", "CreateQueue", json!({"QueueName": "interruptions"}));
    let queue = format!("arn:aws:sqs:{}:{ACCOUNT}:interruptions", sandbox.region());
    let pattern = json!({"source": ["aws.ec2"], "detail-type": ["EC2 Spot Instance Interruption Warning"]});
    aws.json("events", "PutRule", json!({"Name": "spot", "EventPattern": pattern.to_string()}));
    aws.json("events", "PutTargets", json!({"Rule": "spot", "Targets": [{"Id": "1", "Arn": queue}]}));

    install(sandbox, helm, ["kube-system", "karpenter-crd", KARPENTER_VERSION], json!({}));
    let values = json!({
        "serviceAccount": account_with(&controller),
        "settings": {"clusterName": sandbox.cluster_name(), "interruptionQueue": "interruptions"},
        "replicas": 1,
    });
    install(sandbox, helm, ["kube-system", "karpenter", KARPENTER_VERSION], values);
}
