//! The range of Terraform and OpenTofu, and the states that releases have written.

mod fixtures;
mod kubernetes;
mod modules;
mod oldest;
mod role_names;
mod secrets;
mod spelling;
mod values;
mod world;

use std::fs;
use std::path::Path;

use eks_sandbox::{Charts, Json, Login, Sandbox, Workspace};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The oldest Terraform, the newest, and OpenTofu.
fn each_program(sandbox: &Sandbox) -> [Workspace<'_>; 3] {
    [sandbox.oldest_terraform(PROVIDER), sandbox.terraform(PROVIDER), sandbox.tofu(PROVIDER)]
}

/// Nothing has been written since the log of requests was last taken.
#[track_caller]
fn assert_no_writes(sandbox: &Sandbox) {
    let writes: Vec<_> = sandbox.take_requests().into_iter().filter(|request| request.mutating).collect();
    assert!(writes.is_empty(), "{writes:#?}");
}

/// Neither the provider's credentials, nor a cluster's token, nor the charts' password is in `text`.
#[track_caller]
fn assert_no_secret(sandbox: &Sandbox, text: &str) {
    let (_, key) =
        sandbox.variables().into_iter().find(|(name, _)| *name == "AWS_SECRET_ACCESS_KEY").unwrap();
    for secret in [key.to_str().unwrap(), "k8s-aws-v1.", "PRIVATE KEY", Charts::PASSWORD] {
        assert!(!text.contains(secret), "{secret:?} is in {text}");
    }
}
