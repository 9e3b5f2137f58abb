//! `eks_irsa_role` under real Terraform, checked through IAM, EKS and `kubectl`.

mod accounts;
mod bindings;
mod killed_create;
mod killed_updates;
mod lifecycle;
mod permissions;
mod refusals;
mod renames;
mod replacing;
mod session_tags;

use eks_sandbox::{Json, Sandbox, url_decode};
use serde_json::Value;

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const WEB: &str = "eks_irsa_role.web";
const READ_ONLY: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
const DENY_ALL: &str = "arn:aws:iam::aws:policy/AWSDenyAll";

/// The role `web` on the sandbox's cluster, with further `arguments`.
fn web(arguments: &str) -> String {
    format!(
        "resource \"eks_irsa_role\" \"web\" {{\n cluster_name = var.cluster_name\n name = \"web\"\n{arguments}\n}}\n"
    )
}

fn iam(sandbox: &Sandbox, action: &str, parameters: &[(&str, &str)]) -> Value {
    sandbox.aws().query("iam", action, &[&[("RoleName", "web")], parameters].concat())
}

fn role(sandbox: &Sandbox) -> Value {
    iam(sandbox, "GetRole", &[])["Role"].take()
}

fn document(encoded: &Value) -> Value {
    serde_json::from_str(&url_decode(encoded.as_str().unwrap())).unwrap()
}

fn attached(sandbox: &Sandbox) -> Vec<String> {
    let listing = iam(sandbox, "ListAttachedRolePolicies", &[]);
    let arns = listing["AttachedPolicies"]
        .items()
        .iter()
        .map(|policy| policy["PolicyArn"].as_str().unwrap().to_owned());
    let mut arns: Vec<_> = arns.collect();
    arns.sort();
    arns
}

fn tag(role: &Value, key: &str) -> Option<String> {
    let tag = role["Tags"].items().iter().find(|tag| tag["Key"] == key)?;
    tag["Value"].as_str().map(str::to_owned)
}
