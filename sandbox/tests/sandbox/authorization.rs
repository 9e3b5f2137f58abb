//! IAM decides each request. The expected answers are model-labelled, from AWS's documentation.

use eks_sandbox::{ACCOUNT, Aws, Json, Sandbox};
use serde_json::{Value, json};

use crate::{assert_refused, create_role};

pub fn policy(statements: Value) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements})
}

pub fn allow(actions: &[&str]) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": "*"})
}

/// A client of a new role with these statements.
fn client(sandbox: &Sandbox, statements: Value) -> Aws {
    let name = format!("caller-{}", fastrand::u64(..));
    sandbox.aws().assume_role(&sandbox.aws().add_role(&name, &[ACCOUNT], &policy(statements)))
}

#[test]
fn each_service_refuses_in_its_own_words_and_a_changed_policy_counts_at_once() {
    let sandbox = Sandbox::start();
    let aws = sandbox.aws();
    let nobody = aws.assume_role(&aws.add_role("nobody", &[ACCOUNT], &policy(allow(&["s3:GetObject"]))));
    for (result, code, action) in [
        (nobody.try_query("ec2", "DescribeVpcs", &[]), "UnauthorizedOperation", "ec2:DescribeVpcs"),
        (nobody.try_query("iam", "ListRoles", &[]), "AccessDenied", "iam:ListRoles"),
        (nobody.try_query("autoscaling", "DescribeTags", &[]), "AccessDenied", "autoscaling:DescribeTags"),
        (nobody.try_json("kms", "ListKeys", json!({})), "AccessDeniedException", "kms:ListKeys"),
        (
            nobody.try_rest("eks", "GET", "/clusters/sandbox", Value::Null),
            "AccessDeniedException",
            ":cluster/sandbox",
        ),
        (
            nobody.try_rest("route53", "GET", "/2013-04-01/hostedzone", Value::Null),
            "AccessDenied",
            "ListHostedZones",
        ),
        (nobody.try_rest("s3", "PUT", "/bucket/key", Value::Null), "AccessDenied", "s3:PutObject"),
    ] {
        let error = result.unwrap_err();
        assert!(error.code == code && error.message.contains(action), "{error}");
    }
    assert!(
        nobody.query("sts", "GetCallerIdentity", &[])["Arn"].text().ends_with(":assumed-role/nobody/test")
    );

    let iam = |action, parameters: &[(&str, &str)]| aws.query("iam", action, parameters);
    let document = |actions| policy(allow(actions)).to_string();
    let create = |name, actions| {
        let created = iam("CreatePolicy", &[("PolicyName", name), ("PolicyDocument", &document(actions))]);
        created["Policy"]["Arn"].text().to_owned()
    };
    let (granted, boundary) = (create("granted", &["ec2:DescribeVpcs"]), create("boundary", &["iam:*"]));
    let (role, granted) = (("RoleName", "nobody"), ("PolicyArn", granted.as_str()));
    let describe = || nobody.try_query("ec2", "DescribeVpcs", &[]);
    iam("AttachRolePolicy", &[role, granted]);
    describe().unwrap();
    iam("PutRolePermissionsBoundary", &[role, ("PermissionsBoundary", &boundary)]);
    assert_refused(describe(), "no permissions boundary allows");
    iam("DeleteRolePermissionsBoundary", &[role]);
    describe().unwrap();
    iam(
        "CreatePolicyVersion",
        &[granted, ("PolicyDocument", &document(&["iam:*"])), ("SetAsDefault", "true")],
    );
    assert_refused(describe(), "no identity-based policy allows");

    // The session does not pass to another role of the same name.
    iam("DetachRolePolicy", &[role, granted]);
    aws.remove_role("nobody");
    aws.add_role("nobody", &[ACCOUNT], &policy(allow(&["*"])));
    assert_refused(describe(), "InvalidClientTokenId");
}

#[test]
fn a_request_needs_each_action_that_it_depends_on() {
    let sandbox = Sandbox::start();
    let (aws, subnets) = (sandbox.aws(), &sandbox.network().subnet_ids);
    let node = create_role(aws, "node", "ec2.amazonaws.com");
    aws.query("iam", "CreateInstanceProfile", &[("InstanceProfileName", "node")]);
    aws.query("iam", "AddRoleToInstanceProfile", &[("InstanceProfileName", "node"), ("RoleName", "node")]);
    let template = [
        ("LaunchTemplateName", "nodes"),
        ("LaunchTemplateData.IamInstanceProfile.Name", "node"),
        ("LaunchTemplateData.TagSpecification.1.ResourceType", "volume"),
        ("LaunchTemplateData.TagSpecification.1.Tag.1.Key", "team"),
        ("LaunchTemplateData.TagSpecification.1.Tag.1.Value", "web"),
    ];
    aws.query("ec2", "CreateLaunchTemplate", &template);

    let (tags, tag_map) = (json!([{"Key": "team", "Value": "web"}]), json!({"team": "web"}));
    let launch = "ec2:RunInstances ec2:CreateTags iam:PassRole";
    let group = json!({"clusterName": "sandbox", "nodeRole": node, "launchTemplate": {"name": "nodes"}});
    let encrypted =
        json!({"roleArn": node, "tags": tag_map, "encryptionConfig": [{"provider": {"keyArn": "1"}}]});
    for (actions, input) in [
        ("iam:CreateRole iam:TagRole".to_owned(), json!({"RoleName": "new", "Tags": tags})),
        ("iam:AddRoleToInstanceProfile iam:PassRole".into(), json!({"InstanceProfileName": "node", "RoleName": "node"})),
        ("sqs:CreateQueue sqs:TagQueue".into(), json!({"QueueName": "new", "tags": tag_map})),
        ("events:PutRule events:TagResource".into(), json!({"Name": "new", "Tags": tags})),
        ("kms:CreateKey kms:TagResource".into(), json!({"Tags": [{"TagKey": "team", "TagValue": "web"}]})),
        ("logs:CreateLogGroup logs:TagResource".into(), json!({"logGroupName": "new", "tags": tag_map})),
        (launch.into(), json!({"LaunchTemplate": {"LaunchTemplateName": "nodes"}})),
        (
            format!("autoscaling:CreateAutoScalingGroup iam:CreateServiceLinkedRole {launch}"),
            json!({"LaunchTemplate": {"LaunchTemplateName": "nodes"}, "VPCZoneIdentifier": subnets.join(",")}),
        ),
        (
            "eks:CreateCluster eks:TagResource iam:PassRole iam:CreateServiceLinkedRole kms:DescribeKey kms:CreateGrant".into(),
            encrypted,
        ),
        (
            format!(
                "eks:CreateNodegroup iam:GetRole iam:ListAttachedRolePolicies iam:CreateServiceLinkedRole \
                 ec2:DescribeSubnets ec2:DescribeLaunchTemplateVersions {launch}"
            ),
            group,
        ),
        ("eks:CreateAccessEntry iam:PassRole".into(), json!({"principalArn": node, "type": "EC2_LINUX"})),
    ] {
        let actions = Vec::from_iter(actions.split_whitespace());
        let decide = |granted: &[&str]| {
            let caller = client(&sandbox, json!([allow(granted), allow(&["s3:GetObject"])]));
            sandbox.authorize(&caller, actions[0], &input)
        };
        decide(&actions).unwrap();
        for missing in &actions {
            let others = Vec::from_iter(actions.iter().copied().filter(|action| action != missing));
            assert!(decide(&others).is_err(), "{} is allowed without {missing}", actions[0]);
        }
    }

    let to_pods = json!({"Condition": {"StringEquals": {"iam:PassedToService": "pods.eks.amazonaws.com"}}});
    let caller = client(&sandbox, json!([allow(&["eks:*"]), allow(&["iam:PassRole"]).overlaid(&to_pods)]));
    let pass = |action, parameter: &str| sandbox.authorize(&caller, action, &json!({parameter: node}));
    pass("eks:CreatePodIdentityAssociation", "roleArn").unwrap();
    assert!(pass("eks:CreateAddon", "serviceAccountRoleArn").unwrap_err().message.contains("iam:PassRole"));
}
