//! The whole-stack examples: one apply from no cluster, an empty plan, and one destroy that leaves nothing.

mod cluster_api;
mod fleet;
mod karpenter_on_fargate;
mod kinds_of_cluster;
mod platform;
mod production;
mod windows_cluster;

use std::path::Path;

use eks_sandbox::{Aws, Json, Sandbox, Workspace, eventually};
use serde_json::Value;

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn source(example: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join("examples").join(example).join("main.tf")).unwrap()
}

fn workspace<'a>(sandbox: &'a Sandbox, example: &str) -> Workspace<'a> {
    sandbox.set_conditions(eks_sandbox::Conditions::late());
    let terraform = sandbox.terraform(PROVIDER);
    terraform.copy_folder(&Path::new(REPOSITORY).join("examples").join(example));
    terraform
}

fn eks(aws: &Aws, path: &str) -> Value {
    aws.rest("eks", "GET", &format!("/clusters/{path}"), Value::Null)
}

/// Deletes a cluster as someone would in the console: first what EKS wants gone before it.
fn delete_cluster(aws: &Aws, cluster: &str) {
    let delete = |path: &str| {
        aws.rest("eks", "DELETE", path, Value::Null);
        eventually(&format!("{path} is gone"), || aws.try_rest("eks", "GET", path, Value::Null).is_err());
    };
    for (kind, listing) in [("node-groups", "nodegroups"), ("fargate-profiles", "fargateProfileNames")] {
        for name in eks(aws, &format!("{cluster}/{kind}"))[listing].texts() {
            delete(&format!("/clusters/{cluster}/{kind}/{name}"));
        }
    }
    delete(&format!("/clusters/{cluster}"));
}

/// The role that a controller's service account names must trust the issuer that its cluster has now.
#[track_caller]
fn assert_runs(sandbox: &Sandbox, aws: &Aws, cluster: &str, namespace: &str) {
    let get = |kind| sandbox.kubectl_get(&[kind, "--context", cluster, "--namespace", namespace]);
    assert!(
        get("deployments")["items"][0]["status"]["readyReplicas"].as_i64() > Some(0),
        "{cluster}/{namespace}"
    );
    let accounts = get("serviceaccounts");
    let mut roles = accounts["items"]
        .items()
        .iter()
        .map(|it| &it["metadata"]["annotations"]["eks.amazonaws.com/role-arn"]);
    assert_trusts(aws, cluster, roles.find_map(Value::as_str).expect("no account has a role"));
}

#[track_caller]
fn assert_trusts(aws: &Aws, cluster: &str, role_arn: &str) {
    let role = aws.query("iam", "GetRole", &[("RoleName", role_arn.rsplit('/').next().unwrap())]);
    let trust = eks_sandbox::url_decode(role["Role"]["AssumeRolePolicyDocument"].text());
    let issuer = eks(aws, cluster)["cluster"]["identity"]["oidc"]["issuer"]
        .text()
        .replace("https://", "oidc-provider/");
    assert!(trust.contains(&issuer), "{role_arn} does not trust {issuer}: {trust}");
}

/// As [`Sandbox::assert_inventory`], but for the Spot role, which the account's other users may need.
#[track_caller]
fn assert_nothing_left(sandbox: &Sandbox, before: &[String]) {
    let spot = sandbox.inventory().into_iter().filter(|line| line.starts_with("iam role AWSServiceRoleFor"));
    sandbox.assert_inventory(&before.iter().cloned().chain(spot).collect::<Vec<_>>());
}
