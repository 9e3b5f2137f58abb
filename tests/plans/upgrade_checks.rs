use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_sandbox::{ClusterOptions, eventually};
use flate2::write::GzEncoder;

use crate::*;

const CLUSTER: &str = "eks_cluster.main";

fn start(version: &str) -> Sandbox {
    Sandbox::builder()
        .cluster(ClusterOptions { version: version.into(), ..ClusterOptions::named("sandbox") })
        .start()
}

/// The sandbox's cluster, which has to be imported.
fn cluster(sandbox: &Sandbox, version: &str, arguments: &str) -> String {
    let subnets = if arguments.contains("subnet_ids") { "" } else { "subnet_ids = var.subnet_ids" };
    let role = &sandbox.cluster()["roleArn"];
    format!(
        "resource \"eks_cluster\" \"main\" {{\n name = var.cluster_name\n version = {version:?}\n \
         role = {{ arn = {role} }}\n{subnets}\n{arguments}\n}}\n"
    )
}

fn on_cluster(kind: &str, label: &str, arguments: &str) -> String {
    resource(kind, label, arguments).replace("var.cluster_name", "eks_cluster.main.id")
}

/// A release as Helm stores it. No API server of the sandbox would accept its object.
fn record_old_release(sandbox: &Sandbox) {
    let release = json!({
        "name": "legacy", "namespace": "default", "version": 1, "info": {"status": "deployed"},
        "chart": {"metadata": {"apiVersion": "v2", "name": "legacy", "version": "1.0.0", "kubeVersion": "< 1.33.0-0"}},
        "manifest": "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata:\n  name: legacy\n",
    });
    let mut zipped = GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(release.to_string().as_bytes()).unwrap();
    let labels = json!({"owner": "helm", "name": "legacy", "status": "deployed", "version": "1"});
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
        "metadata": {"name": "sh.helm.release.v1.legacy.v1", "namespace": "default", "labels": labels},
        "stringData": {"release": STANDARD.encode(zipped.finish().unwrap())},
    });
    sandbox.kubectl_apply(&secret.to_string());
}

#[test]
fn each_check_stops_the_upgrade_before_any_write_unless_it_is_forced() {
    let sandbox = start("1.31");
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(cluster(&sandbox, "1.31", "")).import(CLUSTER, "sandbox");
    let group = on_cluster("eks_nodegroup", "old", "name = \"old\"\nsubnet_ids = var.subnet_ids");
    terraform.write(cluster(&sandbox, "1.31", "") + &group).apply();

    sandbox.add_insight("sandbox", "1.32", "ERROR", "Deprecated API usage detected");
    for name in ["kube-proxy", "metrics-server"] {
        eks(&sandbox, "POST", "sandbox/addons", json!({"addonName": name, "resolveConflicts": "OVERWRITE"}));
        // An add-on installs its software when it leaves this status, which must be before the test replaces it.
        let live = || eks(&sandbox, "GET", &format!("sandbox/addons/{name}"), Value::Null);
        eventually("the add-on is installed", || live()["addon"]["status"] != "CREATING");
    }
    record_old_release(&sandbox);
    let mut proxy = shop("kube-proxy:v1.31.2-eksbuild.3", 1, json!({"nowhere": "true"}));
    proxy["spec"].as_object_mut().unwrap().remove("replicas");
    (proxy["kind"], proxy["metadata"]) =
        (json!("DaemonSet"), json!({"name": "kube-proxy", "namespace": "kube-system"}));
    sandbox.kubectl(&["delete", "daemonset/kube-proxy", "--namespace=kube-system"]);
    sandbox.kubectl_apply(&proxy.to_string());
    sandbox.kubectl_apply(&shop("shop", 1, json!({"kubernetes.io/os": "linux"})).to_string());
    sandbox.kubectl_apply(&budget_of_shop(1).to_string());
    eventually("the budget covers the pod", || {
        sandbox.kubectl_get(&["pdb/shop"])["status"]["expectedPods"] == 1
    });

    sandbox.take_requests();
    let refusal = terraform.write(cluster(&sandbox, "1.35", "") + &group).try_apply().unwrap_err();
    let error = refusal.errors().concat();
    for words in [
        "cluster \"sandbox\" is not ready for 1.35",
        "Deprecated API usage detected",
        "node group \"old\" would be on 1.31, more than 3 minor versions behind 1.35",
        "1 of the nodes of group \"old\" would be on 1.31",
        "the add-on kube-proxy would be on 1.31",
        "the pods of kube-proxy would be on 1.31",
        "go only as far as 1.34 now",
        "the add-on metrics-server v0.1.31",
        "the chart legacy 1.0.0 needs Kubernetes < 1.33.0-0",
        "uses flowcontrol.apiserver.k8s.io/v1beta3, which 1.32 has removed",
        "the disruption budget default/shop never allows an eviction",
    ] {
        assert!(error.contains(words), "{words:?} is not in {refusal}");
    }
    assert!(sandbox.requests().iter().all(|request| !request.mutating));

    let readiness = r#"data "eks_upgrade_readiness" "next" { cluster_name = var.cluster_name }
                       output "next" { value = data.eks_upgrade_readiness.next }"#;
    let reader = sandbox.terraform(PROVIDER);
    reader.write(readiness).apply();
    let next = reader.output("next");
    assert_eq!(next.picked(&["version", "ready"]), json!({"version": "1.32", "ready": false}));
    let checks = next["findings"].items().iter().map(|finding| finding["check"].text());
    assert_eq!(Vec::from_iter(checks), ["insights", "add-ons", "releases", "budgets"]);

    let forced = terraform.write(cluster(&sandbox, "1.32", "force_upgrade = true") + &group).apply();
    forced.assert_contains("does not stop the upgrade").assert_contains("node group \"old\" stays on 1.31");
    assert_eq!(sandbox.cluster()["version"], "1.32");
}

#[test]
fn subnets_without_free_addresses_stop_the_upgrade() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let ec2 = |action: &str, parameters: &[(&str, &str)]| sandbox.aws().query("ec2", action, parameters);
    let subnets = [("10.0.250.0/28", "a"), ("10.0.250.16/28", "b")].map(|(range, zone)| {
        let zone = format!("{}{zone}", sandbox.region());
        let place =
            [("VpcId", &*sandbox.network().vpc_id), ("CidrBlock", range), ("AvailabilityZone", &zone)];
        ec2("CreateSubnet", &place)["subnet"]["subnetId"].text().to_owned()
    });
    let prod = |version: &str| {
        format!(
            "resource \"eks_cluster\" \"prod\" {{\nname = \"prod\"\nversion = {version:?}\nsubnet_ids = {subnets:?}\n}}"
        )
    };
    terraform.write(prod("1.34")).apply();
    for subnet in &subnets {
        let free = || {
            ec2("DescribeSubnets", &[("SubnetId.1", subnet)])["subnetSet"][0]["availableIpAddressCount"]
                .number()
        };
        (2..free().unwrap()).for_each(|_| drop(ec2("CreateNetworkInterface", &[("SubnetId", subnet)])));
    }
    refused_plan(&terraform, prod("1.35")).assert_contains("EKS needs up to 5 free addresses");
}

#[test]
fn what_the_same_apply_fixes_does_not_stop_the_upgrade() {
    let sandbox = start("1.34");
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(cluster(&sandbox, "1.34", "")).import(CLUSTER, "sandbox");
    let config = |version: &str, karpenter: &str, add_on: &str| {
        let karpenter = chart("", karpenter) + "discovery = { subnet_ids = var.subnet_ids }";
        cluster(&sandbox, version, "")
            + &on_cluster("eks_karpenter_install", "main", &karpenter)
            + &on_cluster("eks_addon", "metrics", &format!("name = \"metrics-server\"\n{add_on}"))
    };
    terraform.write(config("1.34", "1.6.0", "")).apply();

    let errors = refused_plan(&terraform, config("1.35", "1.6.0", "")).errors().concat();
    assert!(errors.contains("Karpenter 1.6.0 supports Kubernetes only up to 1.34, not 1.35"), "{errors}");
    assert!(errors.contains("does not support 1.35"), "{errors}");

    terraform.write(config("1.35", "1.9.0", "kubernetes_version = eks_cluster.main.version")).apply();
    assert_eq!(sandbox.cluster()["version"], "1.35");
    terraform.assert_no_changes();
}
