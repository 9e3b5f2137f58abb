use serde_json::json;

use crate::*;

const SUBNETS: &str = "subnet_ids = var.subnet_ids";

/// A resource for each case, whose error must contain the case's words.
fn assert_each_refused(terraform: &Workspace, command: &str, cases: &[(&str, String, &str)]) {
    let blocks = cases.iter().enumerate().map(|(index, (kind, arguments, _))| {
        let arguments = arguments.replace("; ", "\n");
        format!("{kind} \"case{index}\" {{\n{arguments}\n}}\n")
    });
    let output = terraform.write(blocks.collect::<String>()).try_run(&[command]).unwrap_err();
    let errors = output.errors();
    for (index, (_, arguments, words)) in cases.iter().enumerate() {
        let is_its = |error: &String| error.contains(&format!(".case{index},")) && error.contains(words);
        assert!(errors.iter().any(is_its), "{arguments} is not refused with {words:?}: {output}");
    }
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::start();
    let (network, other) = (sandbox.network(), sandbox.add_network(sandbox.region()));
    sandbox.aws().query(
        "ec2",
        "ModifyVpcAttribute",
        &[("VpcId", &other.vpc_id), ("EnableDnsHostnames.Value", "false")],
    );
    let (private, public, foreign) =
        (&network.subnet_ids[0], &network.public_subnet_ids[0], &other.subnet_ids[1]);
    let terraform = sandbox.terraform(PROVIDER);
    let cluster = |arguments: &str, words| {
        let subnets = if arguments.contains("subnet_ids") { "" } else { SUBNETS };
        (r#"resource "eks_cluster""#, format!(r#"name = "c"; {subnets}; {arguments}"#), words)
    };
    let profile = |arguments: &str, words| {
        (
            r#"resource "eks_fargate_profile""#,
            format!(r#"cluster_name = var.cluster_name; name = "p"; {arguments}"#),
            words,
        )
    };
    let tags = |arguments: &str, words| {
        (
            r#"resource "eks_network_tags""#,
            format!(r#"cluster_name = "c"; vpc_id = var.vpc_id; {arguments}"#),
            words,
        )
    };
    let manifest = |arguments: &str, words| {
        (r#"data "eks_cluster_api_manifest""#, format!("vpc_id = var.vpc_id; {arguments}"), words)
    };

    assert_each_refused(
        &terraform,
        "validate",
        &[
            cluster("version = 1.30", r#"write major and minor in quotes, like "1.34""#),
            cluster(r#"subnet_ids = ["subnet-1"]"#, "list at least two"),
            cluster(r#"endpoint_access = "open""#, r#""open" is not one of"#),
            cluster("public_access_cidrs = []", "is empty, so nobody could connect"),
            cluster(r#"public_access_cidrs = ["203.0.113.9/24"]"#, r#"write "203.0.113.0/24""#),
            cluster("log_retention_days = 10", "CloudWatch does not take 10"),
            cluster(r#"service_cidr = "8.8.0.0/16""#, "must lie in 10.0.0.0/8"),
            cluster(r#"ip_family = "ipv6"; service_cidr = "10.9.0.0/16""#, "EKS chooses the range"),
            cluster(r#"encryption = { kms_key_arn = "alias/mine" }"#, "is not the ARN of a key"),
            profile("selectors = []", "selects no pod"),
            profile(r#"selectors = [for n in range(6) : { namespace = "n${n}" }]"#, "has 6, and EKS takes 5"),
            profile(r#"selectors = [{ namespace = "Web" }]"#, "write it in lower case"),
            tags(
                r#"public_subnet_ids = ["subnet-1"]; private_subnet_ids = ["subnet-1"]"#,
                "is in public_subnet_ids too",
            ),
            manifest(&format!(r#"name = "My_Cluster"; {SUBNETS}"#), "is not a name for Cluster API"),
            manifest(r#"name = "c""#, "there is no subnet"),
            (r#"data "eks_cluster""#, String::new(), "set name or cluster_name"),
        ],
    );
    let web = r#"selectors = [{ namespace = "web" }]"#;
    assert_each_refused(
        &terraform,
        "plan",
        &[
            cluster(r#"version = "1.99""#, "EKS does not offer 1.99 in us-east-1. Use one of 1.30,"),
            cluster(&format!(r#"subnet_ids = ["{private}", "{public}"]"#), "they are all in us-east-1a"),
            cluster(&format!(r#"subnet_ids = ["{private}", "{foreign}"]"#), "Use subnets of one VPC"),
            cluster(
                &format!(r#"subnet_ids = ["{private}", "subnet-0bad"]"#),
                "subnet-0bad does not exist in us-east-1",
            ),
            cluster(r#"service_cidr = "10.0.0.0/16""#, "Choose a range outside the VPC"),
            cluster(
                r#"encryption = { kms_key_arn = "arn:aws:kms:eu-west-1:123456789012:key/1" }"#,
                "the key is in eu-west-1",
            ),
            profile(
                &format!(r#"{web}; subnet_ids = ["{public}"]"#),
                "Fargate runs pods in private subnets only",
            ),
            tags(&format!(r#"private_subnet_ids = ["{foreign}"]"#), "Use one in the expected VPC"),
            (
                r#"data "eks_cluster""#,
                r#"name = "nowhere""#.to_owned(),
                r#"cluster "nowhere" does not exist in us-east-1"#,
            ),
        ],
    );

    let without_dns = format!("subnet_ids = {}", json!(other.subnet_ids));
    let refused = terraform
        .write(prod(&format!("{without_dns}\n endpoint_access = \"both\"")))
        .try_apply()
        .unwrap_err();
    assert!(refused.errors()[0].contains("has enableDnsHostnames off"), "{refused}");

    // A cluster that was created another way.
    let imported = |arguments: &str| {
        let role = &sandbox.cluster()["roleArn"];
        prod(&format!("role = {{ arn = {role} }}\n{arguments}"))
            .replace("name = \"prod\"", "name = var.cluster_name")
    };
    terraform.write(imported("")).import(PROD, sandbox.cluster_name());
    for (arguments, words) in [
        (r#"version = "1.33""#, "EKS offers no downgrade to 1.33"),
        (r#"authentication_mode = "CONFIG_MAP""#, "cannot go back from API_AND_CONFIG_MAP to CONFIG_MAP"),
        (&without_dns, "EKS cannot move a cluster"),
    ] {
        refused_plan(&terraform, imported(arguments)).assert_contains(words);
    }
    assert_eq!(take_actions(&sandbox, |request| request.mutating), [""; 0]);
    terraform.write(imported("")).apply().assert_contains("0 added, 1 changed, 0 destroyed");
    terraform.assert_no_changes();
}
