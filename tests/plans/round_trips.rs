use std::time::Duration;

use eks_sandbox::When;

use crate::*;

/// A service, a request that is held back, and what a refresh must send without its answer.
const SENT_TOGETHER: [(&str, &str, &[&str]); 6] = [
    ("iam", "GetPolicy", &["iam GetPolicyVersion"]),
    ("sqs", "GetQueueUrl", &["sqs GetQueueAttributes", "sqs ListQueueTags"]),
    ("events", "DescribeRule", &["events ListTargetsByRule", "events ListTagsForResource"]),
    ("kms", "DescribeKey", &["kms GetKeyRotationStatus", "kms ListResourceTags"]),
    ("logs", "DescribeLogGroups", &["logs ListTagsForResource"]),
    ("eks", "DescribeNodegroup", &["ec2 DescribeImages"]),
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
    terraform.write([cluster, &karpenter, &group].concat()).apply();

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
