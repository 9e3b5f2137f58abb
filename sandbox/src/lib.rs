//! A mocked AWS and a real Kubernetes control plane on loopback, for the demo, the tests and the benchmark.
//!
//! Every call blocks, and works on any thread, inside an async runtime or not.
//!
//! ```no_run
//! # const PROVIDER: &str = "";
//! let sandbox = eks_sandbox::Sandbox::start();
//! let before = sandbox.inventory();
//! let terraform = sandbox.terraform(PROVIDER);
//! terraform.write(r#"
//!     resource "eks_irsa_role" "web" {
//!       cluster_name     = var.cluster_name
//!       name             = "web"
//!       service_accounts = ["shop:web"]
//!     }"#);
//! terraform.apply();
//! let role = sandbox.aws().query("iam", "GetRole", &[("RoleName", "web")]);
//! assert_eq!(role["Role"]["Arn"], terraform.state("eks_irsa_role.web")["arn"]);
//! terraform.assert_no_changes();
//! terraform.destroy();
//! assert_eq!(sandbox.inventory(), before);
//! ```

mod aws;
mod charts;
mod conditions;
mod config_files;
mod environment;
mod host;
mod karpenter;
mod kit;
mod kube;
mod load_balancer_controller;
mod net;
mod process;
mod sandbox;
mod text;
pub mod tools;
mod traffic;
mod versions;

pub use self::{
    aws::{
        ACCOUNT, Aws, AwsError,
        seed::{ClusterOptions, Network},
    },
    charts::{Charts, Login, catalog_entries, every_controller},
    conditions::{Conditions, Truncation},
    config_files::PROVIDER_SOURCE,
    kit::{
        Changes, Configuration, Example, Examples, IamStatement, KubernetesAccess, ObservedPart, Output,
        Permissions, Plan, Running, Workspace, add_roles_named_in, assert_examples_are_gone, eventually,
        halves, provider_policy,
    },
    kube::MISSING_IMAGE,
    process::Process,
    sandbox::{Builder, Sandbox},
    text::{Json, url_decode, url_encode, wildcard_matches},
    traffic::{Fault, Injected, LoggedRequest, When},
};
