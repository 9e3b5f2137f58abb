use std::process::Stdio;
use std::time::Duration;

use eks_sandbox::{When, eventually};

use crate::*;

/// A service, a request that is held back, and what a refresh must send without its answer.
const SENT_TOGETHER: [(&str, &str, &[&str]); 7] = [
    ("iam", "GetPolicy", &["iam GetPolicyVersion"]),
    ("sqs", "GetQueueUrl", &["sqs GetQueueAttributes", "sqs ListQueueTags"]),
    ("events", "DescribeRule", &["events ListTargetsByRule", "events ListTagsForResource"]),
    ("kms", "DescribeKey", &["kms GetKeyRotationStatus", "kms ListResourceTags"]),
    ("logs", "DescribeLogGroups", &["logs ListTagsForResource"]),
    ("eks", "DescribeNodegroup", &["ec2 DescribeImages"]),
    ("eks", "DescribeAccessEntry", &["iam GetUser", "eks ListAssociatedAccessPolicies"]),
];

#[test]
fn a_refresh_does_not_wait_for_what_the_last_run_has_found_out_and_repeats_no_request() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let cluster = r#"resource "eks_cluster" "prod" {
      name       = "prod"
      subnet_ids = var.subnet_ids
      encryption = { enabled = true }
      log_types  = ["api"]
    }
    "#;
    let karpenter = resource("eks_karpenter_install", "main", &chart("", "1.14.1"));
    let group = resource("eks_nodegroup", "apps", "subnet_ids = var.subnet_ids");
    let user = sandbox.aws().query("iam", "CreateUser", &[("UserName", "auditor")])["User"]["Arn"].take();
    let policies = r#"policies = [{ name = "AmazonEKSViewPolicy" }]"#;
    let access = resource("eks_access", "auditor", &format!("principal_arn = {user}\n{policies}"));
    terraform.write([cluster, &karpenter, &group, &access].concat()).apply();

    let held = SENT_TOGETHER.map(|(service, action, _)| sandbox.inject(When::action(service, action).hold()));
    let early = Vec::from_iter(SENT_TOGETHER.iter().flat_map(|(.., requests)| *requests).map(|request| {
        let (service, action) = request.split_once(' ').unwrap();
        (request, sandbox.inject(When::action(service, action).delay(Duration::ZERO)))
    }));
    let applying = terraform.spawn_apply();
    early.iter().for_each(|(_, sent)| sent.wait_until_hit());
    drop(held);
    applying.wait().unwrap().assert_contains("No changes");

    let rules = sandbox.aws().json("events", "ListRules", json!({}))["Rules"].items().len();
    for (request, sent) in early {
        assert_eq!(sent.hits(), if request.starts_with("events") { rules } else { 1 }, "{request}");
    }
}

#[test]
fn a_pool_and_its_class_are_read_together_with_their_crds_and_their_drift_is_seen() {
    let sandbox = Sandbox::start();
    // In the pool's own stack, the install's refresh would wait for the held CRDs, and the pool's for the install's.
    let (platform, pools) = (sandbox.terraform(PROVIDER), sandbox.terraform(PROVIDER));
    let install = chart("", "1.14.1") + "discovery = { subnet_ids = var.subnet_ids }";
    platform.write(resource("eks_karpenter_install", "main", &install)).apply();
    let role = platform.state("eks_karpenter_install.main")["node_role_name"].take();
    let pool = format!("name = \"apps\"\nnode_role_name = {role}");
    pools.write(resource("eks_karpenter_nodepool", "apps", &pool)).apply();

    let crds = sandbox.inject(When::action("kubernetes", "GET customresourcedefinitions").hold());
    let object = |path| When::service("kubernetes").containing(path);
    let early =
        [object("nodepools/apps"), object("ec2nodeclasses/apps"), When::action("ec2", "DescribeTags")]
            .map(|request| sandbox.inject(request.delay(Duration::ZERO)));
    let applying = pools.spawn_apply();
    early.iter().for_each(|sent| sent.wait_until_hit());
    drop(crds);
    applying.wait().unwrap().assert_contains("No changes");
    assert_eq!(early.map(|sent| sent.hits()), [1, 1, 1]);

    sandbox.kubectl(&["patch", "nodepool/apps", "--type=merge", r#"--patch={"spec":{"weight":7}}"#]);
    let drift = pools.plan().change("eks_karpenter_nodepool.apps")["before"]["drift"].to_string();
    assert!(drift.contains("spec.weight changed"), "{drift}");
}

#[test]
fn a_refresh_sends_64_requests_to_a_cluster_at_once_also_from_a_shell_that_allows_few_open_files() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let yaml = r#"yaml = join("\n---\n", [for n in range(70) : jsonencode({
      apiVersion = "v1", kind = "ConfigMap", metadata = { name = "many-${n}", namespace = "default" }
    })])"#;
    terraform.write(resource("eks_manifest", "many", yaml)).apply();

    let held = sandbox.inject(When::service("kubernetes").containing("configmaps/many-").hold());
    let mut shell = sandbox.command_with_provider("sh", PROVIDER.as_ref());
    shell.args(["-c", "ulimit -S -n 32 && exec terraform plan -detailed-exitcode"]);
    let mut planning = shell.current_dir(terraform.directory()).stdout(Stdio::null()).spawn().unwrap();
    eventually("64 requests are waiting", || held.hits() >= 64 || planning.try_wait().unwrap().is_some());
    let waiting = held.hits();
    drop(held);
    assert_eq!(planning.wait().unwrap().code(), Some(0));
    assert!(waiting >= 64, "only {waiting} requests were sent together");
}
