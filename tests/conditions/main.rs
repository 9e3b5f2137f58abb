//! The provider under real Terraform while AWS, the cluster or a repository gives it a hard time.

mod denial;
mod downloads;
mod expiry;
mod lateness;
mod paging;
mod races;
mod restart;
mod secrets;
mod staleness;
mod throttling;

use std::sync::Mutex;

use eks_sandbox::{ACCOUNT, Conditions, Examples, Json, Sandbox, Workspace, provider_policy, url_encode};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const QUICKSTART: &str = include_str!("../../examples/quickstart/main.tf");
const DNS: &str = "eks_externaldns.public";

/// The quickstart, `others.tf`, and the first example of each resource that neither has.
fn every_resource() -> String {
    let mut hcl = [QUICKSTART, include_str!("others.tf")].concat();
    for examples in Examples::of_resources().unwrap() {
        if !hcl.contains(&format!("resource {:?}", examples.type_name)) {
            hcl += &examples.all[0].hcl();
        }
    }
    hcl
}

/// Runs a test that must leave the inventory as it found it. Its sandbox then serves the next one.
fn leaving_nothing(test: impl FnOnce(&Sandbox, &Workspace)) {
    static IDLE: Mutex<Vec<Sandbox>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().unwrap().pop();
    let sandbox = idle.unwrap_or_else(Sandbox::start);
    // Starts the control plane, which on a loaded machine the provider would not wait for.
    sandbox.kubectl(&["version"]);
    let before = sandbox.inventory();
    test(&sandbox, &sandbox.terraform(PROVIDER));
    sandbox.assert_inventory(&before);

    sandbox.set_conditions(Conditions::default());
    // A cluster's log group outlasts its destroy, and would spare the next test the requests that create it.
    let logs = |action, input| sandbox.aws().json("logs", action, input);
    for group in logs("DescribeLogGroups", json!({}))["logGroups"].items() {
        logs("DeleteLogGroup", json!({"logGroupName": group["logGroupName"]}));
    }
    sandbox.take_requests();
    sandbox.take_condition_hits();
    IDLE.lock().unwrap().push(sandbox);
}

/// ExternalDNS alone, with further `arguments`.
fn dns(arguments: &str) -> String {
    format!(
        r#"resource "eks_externaldns" "public" {{
             cluster_name = var.cluster_name
             zone_ids     = [var.zone_id]
             chart        = {{ repository = var.chart_repository }}
             {arguments}
           }}
           "#
    )
}

/// Each of `expected` is among the sandbox's hits since they were last taken.
#[track_caller]
fn assert_struck(sandbox: &Sandbox, expected: &[impl AsRef<str>]) {
    let hits = sandbox.take_condition_hits();
    let spared = Vec::from_iter(expected.iter().map(AsRef::as_ref).filter(|hit| !hits.contains(*hit)));
    assert!(spared.is_empty(), "{spared:?} are not among {hits:#?}");
}

/// The revision and status of every release, as Helm sees them.
fn releases(sandbox: &Sandbox) -> Vec<String> {
    let listing: Value = serde_json::from_str(&sandbox.helm(&["list", "-A", "-o", "json"])).unwrap();
    let describe = |it: &Value| ["name", "revision", "status"].map(|field| it[field].text()).join(" ");
    listing.items().iter().map(describe).collect()
}

/// A role that has the provider's permissions and administers the cluster. It may assume itself.
struct Deployer<'a>(&'a Sandbox);

impl<'a> Deployer<'a> {
    fn admit(sandbox: &'a Sandbox) -> Self {
        let (aws, user) = (sandbox.aws(), format!("arn:aws:iam::{ACCOUNT}:user/sandbox"));
        let arn = aws.add_role("deployer", &[&user, ACCOUNT], &provider_policy(&["sts:AssumeRole"]));
        aws.rest("eks", "POST", "/clusters/sandbox/access-entries", json!({ "principalArn": arn }));
        let policy = json!({
            "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
            "accessScope": { "type": "cluster" },
        });
        aws.rest("eks", "POST", &format!("{}/access-policies", Self::entry()), policy);
        Self(sandbox)
    }

    fn entry() -> String {
        format!("/clusters/sandbox/access-entries/{}", url_encode(&Self::arn()))
    }

    fn arn() -> String {
        format!("arn:aws:iam::{ACCOUNT}:role/deployer")
    }

    fn provider_block() -> String {
        format!("provider \"eks\" {{\n  assume_role {{ role_arn = {:?} }}\n}}\n", Self::arn())
    }

    /// Puts a new session into the environment, and gives its secret key and token.
    fn log_in(sandbox: &Sandbox, terraform: &Workspace) -> [String; 2] {
        let session =
            sandbox.aws().query("sts", "AssumeRole", &[("RoleArn", &Self::arn()), ("RoleSessionName", "ci")]);
        let [key, secret, token] = ["AccessKeyId", "SecretAccessKey", "SessionToken"]
            .map(|field| session["Credentials"][field].text());
        terraform.env("AWS_ACCESS_KEY_ID", key).env("AWS_SECRET_ACCESS_KEY", secret);
        terraform.env("AWS_SESSION_TOKEN", token);
        [secret, token].map(str::to_owned)
    }

    fn dismiss(self) {
        self.0.aws().rest("eks", "DELETE", &Self::entry(), Value::Null);
        self.0.aws().remove_role("deployer");
    }
}
