use std::collections::BTreeSet;

use eks_sandbox::{When, eventually};

use crate::*;

fn platform(version: &str) -> String {
    let follows = "kubernetes_version = eks_cluster.prod.version";
    let group = format!(
        "subnet_ids = var.subnet_ids\nmin_size = 2\nmax_size = 3\nlabels = {{ tier = \"web\" }}\n{follows}"
    );
    let after_nodes = "depends_on = [eks_nodegroup.managed]";
    let resources = [
        resource("eks_nodegroup", "managed", &format!("name = \"managed\"\n{group}")),
        resource("eks_nodegroup", "own", &format!("name = \"own\"\nmanaged = false\n{group}")),
        resource("eks_fargate_profile", "jobs", "name = \"jobs\"\nselectors = [{ namespace = \"jobs\" }]"),
        resource("eks_addon", "proxy", &format!("name = \"kube-proxy\"\n{follows}")),
        resource(
            "eks_addon",
            "metrics",
            &format!("name = \"metrics-server\"\nmost_recent = true\n{after_nodes}"),
        ),
        resource(
            "eks_karpenter_install",
            "main",
            &format!("{}discovery = {{ subnet_ids = var.subnet_ids }}\n{after_nodes}", chart("", "1.14.1")),
        ),
        resource(
            "eks_karpenter_nodepool",
            "general",
            "name = \"general\"\nnode_role_name = eks_karpenter_install.main.node_role_name",
        ),
    ];
    cluster(version) + &resources.concat().replace("var.cluster_name", "eks_cluster.prod.id")
}

fn cluster(version: &str) -> String {
    format!(
        "resource \"eks_cluster\" \"prod\" {{\n name = \"prod\"\n subnet_ids = var.subnet_ids\n version = {version:?}\n}}\n"
    )
}

fn minor(version: &Value) -> u32 {
    version.text().split('.').nth(1).unwrap().parse().unwrap()
}

fn control_plane(sandbox: &Sandbox) -> u32 {
    minor(&eks(sandbox, "GET", "prod", Value::Null)["cluster"]["version"])
}

fn get(sandbox: &Sandbox, what: &str) -> Value {
    sandbox.kubectl_get(&["--context=prod", what])
}

fn kubelets(sandbox: &Sandbox) -> BTreeSet<u32> {
    get(sandbox, "nodes")["items"]
        .items()
        .iter()
        .map(|it| minor(&it["status"]["nodeInfo"]["kubeletVersion"]))
        .collect()
}

fn add_on(sandbox: &Sandbox, name: &str) -> Value {
    eks(sandbox, "GET", &format!("prod/addons/{name}"), Value::Null)["addon"]["addonVersion"].take()
}

fn running_pods(sandbox: &Sandbox) -> usize {
    let is_running =
        |pod: &&Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
    get(sandbox, "pods")["items"].items().iter().filter(is_running).count()
}

#[test]
fn one_line_upgrades_everything_by_two_versions_within_the_skew_rules_and_a_budget() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(platform("1.34")).apply();
    let objects = [shop("shop", 4, json!({"tier": "web"})), budget_of_shop(2)];
    terraform
        .write_file("shop.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let file = terraform.directory().join("shop.json");
    sandbox.kubectl(&["--context=prod", "apply", "-f", file.to_str().unwrap()]);
    eventually("the budget covers the pods", || get(&sandbox, "pdb/shop")["status"]["currentHealthy"] == 4);

    let plan = terraform.write(platform("1.36")).plan().output;
    plan.assert_contains("this upgrades cluster \"prod\" from 1.34 to 1.35, then to 1.36");
    plan.assert_contains("this replaces the 2 nodes of group \"managed\"");
    plan.assert_contains("this replaces the 2 nodes of group \"own\"");
    plan.assert_contains("this restarts the pods of kube-proxy");
    plan.assert_contains("this restarts the pods of metrics-server");
    assert_eq!(plan.warnings().len(), 5, "{plan}");

    let (mut applying, mut seen) = (terraform.spawn(&["apply", "plan.bin"]), BTreeSet::new());
    while !applying.is_finished() {
        // The control plane is read last, so that it cannot seem to be behind.
        let mut followers = kubelets(&sandbox);
        followers.insert(minor(&add_on(&sandbox, "kube-proxy")));
        let server = control_plane(&sandbox);
        assert!(followers.iter().all(|it| (server - 3..=server).contains(it)), "{followers:?} on {server}");
        assert!(running_pods(&sandbox) >= 2);
        seen.insert(followers);
    }
    applying.wait().unwrap();
    assert!(seen.contains(&BTreeSet::from([34, 36])), "the watcher saw no roll: {seen:?}");
    eventually("the old nodes are gone", || kubelets(&sandbox) == BTreeSet::from([36]));
    assert_eq!((control_plane(&sandbox), minor(&add_on(&sandbox, "kube-proxy"))), (36, 36));
    assert!(add_on(&sandbox, "metrics-server").text().contains("1.36"));
    assert_eq!(terraform.assert_no_changes().warnings(), NOTHING);
}

#[test]
fn an_upgrade_that_is_killed_between_two_versions_resumes() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(cluster("1.34")).apply();
    terraform.write(cluster("1.36")).apply_and_kill_after(When::action("eks", "UpdateClusterVersion"));
    assert_ne!(control_plane(&sandbox), 36);
    terraform.apply();
    assert_eq!(control_plane(&sandbox), 36);
    terraform.assert_no_changes();
}
