use eks_sandbox::{ACCOUNT, Login, Workspace};

use crate::by_hand::{DNS_VERSION, READ_S3};
use crate::*;

const WEB: &str = "eks_irsa_role.web";
const DNS: &str = "eks_externaldns.dns";
const KARPENTER: &str = "eks_karpenter_install.main";
const ROLES: [&str; 4] = ["web", "dns", "karpenter", "karpenter-nodes"];
const DNS_VALUES: &str = r#"{ logLevel = "debug", resources = { limits = { cpu = 0.5 } } }"#;

fn configuration(dns_role: &str, dns_values: &str) -> String {
    format!(
        r#"
        resource "eks_irsa_role" "web" {{
          cluster_name     = var.cluster_name
          name             = "web"
          service_accounts = ["shop:web"]
          policy_arns      = [{READ_S3:?}]
        }}
        resource "eks_externaldns" "dns" {{
          cluster_name = var.cluster_name
          chart        = {{ repository = var.chart_repository }}
          domains      = ["example.com"]
          role         = {dns_role}
          values       = [yamlencode({dns_values})]
        }}
        resource "eks_karpenter_install" "main" {{
          cluster_name       = var.cluster_name
          chart              = {{ repository = var.chart_repository }}
          namespace          = "kube-system"
          node_role          = {{ name = "karpenter-nodes" }}
          values             = ["replicas: 1"]
        }}
        "#
    )
}

#[test]
fn a_role_externaldns_and_karpenter_move_in_and_out_again_and_no_pod_restarts() {
    let sandbox = Sandbox::start();
    by_hand::irsa_role(&sandbox);
    by_hand::external_dns(&sandbox, "helm");
    by_hand::karpenter(&sandbox, "helm3");
    let (terraform, before) = (sandbox.terraform(PROVIDER), running(&sandbox));

    imports_without_a_write(&sandbox, &terraform);
    terraform.apply();
    assert!(
        sandbox.requests().iter().all(|request| request.service != "charts"),
        "each keeps the chart that it runs"
    );
    assert_eq!(running(&sandbox), before);
    terraform.assert_no_changes();
    let state = terraform.state(KARPENTER);
    assert_eq!([&state["controller_role_name"], &state["queue_name"]], ["karpenter", "interruptions"]);
    assert_eq!(ROLES.map(|role| is_claimed(&sandbox, role)), [true; 4]);
    let values = release_values(&sandbox, "external-dns", "external-dns");
    assert_eq!([&values["txtOwnerId"], &values["logLevel"]], ["legacy", "debug"]);
    assert_eq!(release_values(&sandbox, "kube-system", "karpenter")["replicas"], 1);

    hands_over_a_role(&sandbox, &terraform);
    assert_eq!(running(&sandbox), before);
    lets_go(&sandbox, &terraform);
    assert_eq!(running(&sandbox), before);
    helm_carries_on(&sandbox);
}

fn imports_without_a_write(sandbox: &Sandbox, terraform: &Workspace) {
    sandbox.take_requests();
    terraform.write(configuration(r#"{ name = "dns" }"#, "{ logLevel = \"info\" }"));
    for (address, id) in [(WEB, "sandbox/web"), (DNS, "sandbox"), (KARPENTER, "sandbox/karpenter")] {
        terraform.import(address, id);
    }
    let careless = terraform.run(&["plan"]);
    careless.assert_contains("the running release's values change at logLevel, resources.");

    // Omitted names keep the roles and the queue that were imported.
    let plan = terraform.write(configuration("null", DNS_VALUES)).plan();
    assert_nothing_written(sandbox);
    assert_in_place(&plan, [WEB, DNS, KARPENTER]);
    assert!(!plan.output.contains("values change at"), "{}", plan.output);
    let karpenter = ["controller_role", "node_role", "queue", "rule.spot", "crd_release", "release"];
    for (address, parts) in [(WEB, &["role"][..]), (DNS, &["role", "release"]), (KARPENTER, &karpenter)] {
        let drift = &plan.change(address)["before"]["drift"];
        for part in parts {
            assert!(drift[part].text().contains("the next apply claims it"), "{part} of {address}: {drift}");
        }
    }
}

fn hands_over_a_role(sandbox: &Sandbox, terraform: &Workspace) {
    let policies = || sandbox.aws().query("iam", "ListAttachedRolePolicies", &[("RoleName", "dns")]);
    let before = policies()["AttachedPolicies"].take();
    assert_eq!(before.items().len(), 1);
    let brought = format!(r#"{{ arn = "arn:aws:iam::{ACCOUNT}:role/dns" }}"#);
    terraform.write(configuration(&brought, DNS_VALUES)).apply();
    assert!(!is_claimed(sandbox, "dns") && terraform.state(DNS)["parts"]["role"].is_null());
    assert_eq!(policies()["AttachedPolicies"], before);
}

fn lets_go(sandbox: &Sandbox, terraform: &Workspace) {
    let removed = |address| format!("removed {{\n from = {address}\n lifecycle {{ destroy = false }}\n}}\n");
    sandbox.take_requests();
    terraform.write([WEB, DNS, KARPENTER].map(removed).concat()).apply();
    assert_eq!(terraform.state_file()["resources"], json!([]));
    assert_nothing_written(sandbox);
}

fn helm_carries_on(sandbox: &Sandbox) {
    let repository = sandbox.charts().http(Login::Anonymous);
    for (helm, namespace, chart, version) in [
        ("helm3", "external-dns", "external-dns", DNS_VERSION),
        ("helm", "kube-system", "karpenter", by_hand::KARPENTER_VERSION),
    ] {
        let template = || running(sandbox)[&format!("Deployment {chart}")].to_string();
        let upgrade = |more: &[&str]| {
            let release = ["upgrade", chart, chart, "-n", namespace, "--reuse-values"];
            let source = ["--repo", &repository, "--version", version];
            sandbox.try_run(helm, &[&release[..], &source, more].concat()).unwrap();
        };
        let before = template();
        upgrade(&[]);
        assert_eq!(template(), before);
        upgrade(&["--set", "logLevel=panic"]);
        assert!(template().contains("panic") && !before.contains("panic"));
    }
}

#[test]
fn an_imported_queue_keeps_its_policy_until_someone_edits_it_also_beside_a_brought_role() {
    let sandbox = Sandbox::start();
    by_hand::karpenter(&sandbox, "helm");
    // A role that another service account uses is imported by its ARN.
    let trust = by_hand::trust_in(&sandbox, &["kube-system:karpenter", "shop:edge"]).to_string();
    sandbox.aws().query(
        "iam",
        "UpdateAssumeRolePolicy",
        &[("RoleName", "karpenter"), ("PolicyDocument", &trust)],
    );
    let url =
        sandbox.aws().json("sqs", "GetQueueUrl", json!({"QueueName": "interruptions"}))["QueueUrl"].take();
    let policy = || {
        let reply = sandbox.aws().json(
            "sqs",
            "GetQueueAttributes",
            json!({"QueueUrl": url, "AttributeNames": ["All"]}),
        );
        serde_json::from_str::<Value>(reply["Attributes"]["Policy"].text()).unwrap()
    };
    let admit = |services: &[&str]| {
        let statement = json!({"Effect": "Allow", "Principal": {"Service": services}, "Action": "sqs:SendMessage", "Resource": "*"});
        let document = json!({"Version": "2012-10-17", "Statement": [statement]});
        let request = json!({"QueueUrl": url, "Attributes": {"Policy": document.to_string()}});
        sandbox.aws().json("sqs", "SetQueueAttributes", request);
        document
    };
    let found = admit(&["events.amazonaws.com"]);

    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(import(KARPENTER, "sandbox").replace("\n}", "\n provider = eks\n}"));
    terraform.run(&["plan", "-generate-config-out=generated.tf"]);
    terraform.write(import(KARPENTER, "sandbox")).apply();
    assert!(terraform.state(KARPENTER)["controller_role"]["arn"].is_string());
    assert_eq!(policy(), found);
    terraform.assert_no_changes();

    admit(&["events.amazonaws.com", "sns.amazonaws.com"]);
    let drift = terraform.plan().change(KARPENTER)["before"]["drift"]["queue"].text().to_owned();
    assert!(drift.contains("policy changed"), "{drift}");
    terraform.apply();
    assert!(!policy().to_string().contains("sns") && policy() != found, "{}", policy());
    terraform.assert_no_changes();
}
