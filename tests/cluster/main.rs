//! Clusters, Fargate profiles, network tags and the data sources under real Terraform, checked through
//! AWS's API and `kubectl`.

mod access;
mod auto_mode;
mod capabilities;
mod fargate;
mod features;
mod key_without_alias;
mod killed_swap;
mod killed_tags;
mod lifecycle;
mod network;
mod options;
mod protection;
mod proxy;
mod refusals;
mod replaced;
mod resume;

use eks_sandbox::{Json, Output, Sandbox, Workspace};
use serde_json::Value;

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const PROD: &str = "eks_cluster.prod";

/// The cluster `prod`, on the sandbox's private subnets unless `arguments` name others.
fn prod(arguments: &str) -> String {
    let subnets = if arguments.contains("subnet_ids") { "" } else { "subnet_ids = var.subnet_ids" };
    format!("resource \"eks_cluster\" \"prod\" {{\n name = \"prod\"\n {subnets}\n{arguments}\n}}\n")
}

fn eks(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> Value {
    sandbox.aws().rest("eks", method, path, body)
}

fn describe(sandbox: &Sandbox) -> Value {
    eks(sandbox, "GET", "/clusters/prod", Value::Null)["cluster"].take()
}

fn security_group(sandbox: &Sandbox, name: &str) -> String {
    let parameters = [("GroupName", name), ("GroupDescription", name), ("VpcId", &sandbox.network().vpc_id)];
    sandbox.aws().query("ec2", "CreateSecurityGroup", &parameters)["groupId"].text().to_owned()
}

/// The actions of the requests since the last call that pass `keep`.
fn take_actions(sandbox: &Sandbox, keep: impl Fn(&eks_sandbox::LoggedRequest) -> bool) -> Vec<String> {
    sandbox.take_requests().into_iter().filter(keep).map(|request| request.action).collect()
}

#[track_caller]
fn refused_plan(terraform: &Workspace, hcl: impl AsRef<str>) -> Output {
    terraform.write(hcl).try_run(&["plan"]).expect_err("the plan was not refused")
}

fn sorted(list: &Value) -> Vec<&str> {
    let mut texts = list.texts();
    texts.sort_unstable();
    texts
}
