//! `eks_access`, `eks_addon`, and what they share with node groups, under real Terraform and checked
//! through EKS, IAM and `kubectl`.

mod addon_roles;
mod addons;
mod aws_auth;
mod entries;
mod killed;
mod permission_sets;
mod refusals;
mod successors;
mod windows;

use eks_sandbox::{Json, Sandbox, eventually, url_encode};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const CALLER: &str = "arn:aws:iam::123456789012:user/sandbox";
const ADMIN: &str = r#"policies = [{ name = "AmazonEKSClusterAdminPolicy" }]"#;

fn on_cluster(kind: &str, label: &str, arguments: &str) -> String {
    format!("resource {kind:?} {label:?} {{\n cluster_name = var.cluster_name\n{arguments}\n}}\n")
}

fn access(label: &str, principal: &str, arguments: &str) -> String {
    on_cluster("eks_access", label, &format!("principal_arn = {principal:?}\n{arguments}"))
}

fn addon(name: &str, arguments: &str) -> String {
    on_cluster("eks_addon", name, &format!("name = {name:?}\n{arguments}"))
}

/// A request about the sandbox's cluster. What does not exist is null.
fn eks(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> Value {
    let reply = sandbox.aws().try_rest("eks", method, &format!("/clusters/sandbox/{path}"), body);
    if method == "GET" { reply.unwrap_or_default() } else { reply.unwrap() }
}

fn entry_path(principal: &str) -> String {
    format!("access-entries/{}", url_encode(principal))
}

fn entry(sandbox: &Sandbox, principal: &str) -> Value {
    eks(sandbox, "GET", &entry_path(principal), Value::Null)["accessEntry"].take()
}

/// The namespaces of each of the principal's access policies.
fn policies(sandbox: &Sandbox, principal: &str) -> Value {
    let listed = eks(sandbox, "GET", &format!("{}/access-policies", entry_path(principal)), Value::Null);
    let named = listed["associatedAccessPolicies"].items().iter().map(|policy| {
        (policy["policyArn"].text().rsplit('/').next().unwrap(), policy["accessScope"]["namespaces"].clone())
    });
    named.collect()
}

fn live_addon(sandbox: &Sandbox, name: &str) -> Value {
    eks(sandbox, "GET", &format!("addons/{name}"), Value::Null)["addon"].take()
}

fn configuration(sandbox: &Sandbox, name: &str) -> Value {
    serde_saphyr::from_str(live_addon(sandbox, name)["configurationValues"].as_str().unwrap_or("{}")).unwrap()
}

fn config_map(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.kubectl_get(&["configmap", name, "--namespace=kube-system"])["data"].take()
}

fn write_config_map(sandbox: &Sandbox, name: &str, data: Value) {
    let patch = json!({ "data": data }).to_string();
    if config_map(sandbox, name).is_null() {
        sandbox.kubectl(&["create", "configmap", name, "--namespace=kube-system"]);
    }
    sandbox.kubectl(&[
        "patch",
        "configmap",
        name,
        "--namespace=kube-system",
        "--type=merge",
        "--patch",
        &patch,
    ]);
}

fn change_mode(sandbox: &Sandbox, mode: &str) {
    eks(sandbox, "POST", "update-config", json!({ "accessConfig": { "authenticationMode": mode } }));
    eventually("the mode has changed", || sandbox.cluster()["accessConfig"]["authenticationMode"] == mode);
}

/// Creates a role that EC2 may assume, and gives its ARN.
fn make_role(sandbox: &Sandbox, path: &str, name: &str) -> String {
    let trust = r#"{"Version":"2012-10-17","Statement":[
        {"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;
    let role = [("Path", path), ("RoleName", name), ("AssumeRolePolicyDocument", trust)];
    sandbox.aws().query("iam", "CreateRole", &role)["Role"]["Arn"].text().to_owned()
}

fn remake_role(sandbox: &Sandbox, path: &str, name: &str) {
    sandbox.aws().query("iam", "DeleteRole", &[("RoleName", name)]);
    make_role(sandbox, path, name);
}

/// Where the first request for `action` with `detail` stands in the log.
fn position(sandbox: &Sandbox, action: &str, detail: &str) -> usize {
    let found = sandbox.requests().iter().position(|it| it.action == action && it.detail.contains(detail));
    found.unwrap_or_else(|| panic!("there was no {action}"))
}
