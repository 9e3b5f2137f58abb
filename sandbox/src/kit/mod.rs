//! The helpers that tests drive the sandbox with. A step that fails panics with everything that the program printed.

mod auto_mode;
mod examples;
mod external_changes;
mod inventory;
mod network_inventory;
mod permissions;
mod provider_policy;
mod run;
mod workspace;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

pub use self::{
    examples::{
        Configuration, Example, Examples, ObservedPart, add_roles_named_in, assert_examples_are_gone,
    },
    inventory::Changes,
    permissions::halves,
    provider_policy::{IamStatement, KubernetesAccess, Permissions, provider_policy},
    run::{Output, Running},
    workspace::{Plan, Workspace},
};
use crate::Sandbox;

impl Sandbox {
    /// An empty Terraform configuration that runs the provider at this path, under the policy of
    /// crates/parts/permissions.toml.
    #[track_caller]
    pub fn terraform(&self, provider: impl AsRef<Path>) -> Workspace<'_> {
        Workspace::new(self, "terraform", provider.as_ref())
    }

    /// Like [`Sandbox::terraform`], but with OpenTofu.
    #[track_caller]
    pub fn tofu(&self, provider: impl AsRef<Path>) -> Workspace<'_> {
        Workspace::new(self, "tofu", provider.as_ref())
    }

    /// Like [`Sandbox::terraform`], but with the oldest Terraform that the provider supports.
    #[track_caller]
    pub fn oldest_terraform(&self, provider: impl AsRef<Path>) -> Workspace<'_> {
        Workspace::new(self, "terraform-oldest", provider.as_ref())
    }

    /// Runs any program with the sandbox's environment. Returns an `Err` if the program fails.
    #[track_caller]
    pub fn try_run(&self, program: &str, arguments: &[&str]) -> Result<Output, Output> {
        Running::start(self.command(program).args(arguments)).wait()
    }

    /// Runs `kubectl` as an administrator, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        // kubectl's default timeout of 32 seconds is too short for a control plane to start on a busy machine.
        run::succeeded(self.try_run("kubectl", &[&["--request-timeout=180s"], arguments].concat())).stdout
    }

    /// `kubectl get … -o json`. A named object that does not exist is null.
    #[track_caller]
    pub fn kubectl_get(&self, arguments: &[&str]) -> Value {
        let ignore = ["get", "--output=json", "--ignore-not-found"];
        serde_json::from_str(&self.kubectl(&[&ignore, arguments].concat())).unwrap_or_default()
    }

    /// `kubectl apply` of YAML or JSON.
    #[track_caller]
    pub fn kubectl_apply(&self, manifest: &str) {
        let file = tempfile::NamedTempFile::new_in(self.directory()).expect("cannot create a file");
        std::fs::write(&file, manifest).expect("cannot write the manifest");
        self.kubectl(&["apply", "--validate=false", "--filename", &file.path().to_string_lossy()]);
    }

    /// Runs Helm 4, and returns what it printed.
    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> String {
        run::succeeded(self.try_run("helm", arguments)).stdout
    }

    #[track_caller]
    pub fn helm3(&self, arguments: &[&str]) -> String {
        run::succeeded(self.try_run("helm3", arguments)).stdout
    }
}

/// Waits for something that the sandbox does in the background, and panics if it never happens.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(200));
    }
}
