//! What any resource with a release does in a cluster that is small, late, busy or partly down, under real Terraform.

mod adversity;
mod any_chart;
mod catalog;
mod credentials;
mod invalid;
mod one_node;
mod refusals;
mod restart_action;

use eks_sandbox::Sandbox;

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");

/// A controller on the sandbox's cluster, from the sandbox's repository.
fn resource(kind: &str, arguments: &str) -> String {
    let own = match kind {
        "eks_externaldns" => "zone_ids = [var.zone_id]",
        "eks_karpenter_install" => "discovery = { subnet_ids = var.subnet_ids }",
        _ => "",
    };
    format!(
        r#"resource "{kind}" "this" {{
             cluster_name = var.cluster_name
             chart        = {{ repository = var.chart_repository }}
             {own}
             {arguments}
           }}
           "#
    )
}

/// A sandbox whose control plane runs, and its inventory.
fn start() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::start();
    sandbox.kubectl(&["version"]);
    let inventory = sandbox.inventory();
    (sandbox, inventory)
}
