//! What a reviewer reads in a plan, and the upgrade of a cluster, under real Terraform.

mod consequences;
mod new_cluster;
mod round_trips;
mod upgrade;
mod upgrade_checks;
mod waits;

use eks_sandbox::{Json, Output, Sandbox, Workspace};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const NOTHING: [&str; 0] = [];

/// A resource on the sandbox's cluster.
fn resource(kind: &str, label: &str, arguments: &str) -> String {
    format!("resource {kind:?} {label:?} {{\n cluster_name = var.cluster_name\n{arguments}\n}}\n")
}

fn chart(name: &str, version: &str) -> String {
    let name = if name.is_empty() { String::new() } else { format!("name = {name:?},") };
    format!("chart = {{ repository = var.chart_repository, {name} version = {version:?} }}\n")
}

fn eks(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> Value {
    sandbox.aws().rest("eks", method, &format!("/clusters/{path}"), body)
}

#[track_caller]
fn refused_plan(terraform: &Workspace, hcl: impl AsRef<str>) -> Output {
    terraform.write(hcl).try_run(&["plan"]).expect_err("the plan was not refused")
}

/// The Deployment `shop` on the nodes that `selector` matches.
fn shop(image: &str, replicas: u32, selector: Value) -> Value {
    let labels = json!({"app": "shop"});
    let pod = json!({"nodeSelector": selector, "containers": [{"name": "shop", "image": image}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop", "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

fn budget_of_shop(min_available: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "shop", "namespace": "default"},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": "shop"}}},
    })
}

fn manifest(object: &Value) -> String {
    resource("eks_manifest", "shop", &format!("yaml = {:?}", object.to_string()))
}
