//! A Terraform or OpenTofu working directory in the sandbox.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use flate2::read::DeflateDecoder;
use serde_json::Value;

use super::{
    provider_policy::provider_policy,
    run::{Output, Running, succeeded},
};
use crate::{
    PROVIDER_SOURCE, Sandbox, When,
    process::lock,
    text::{Json, random_hex},
};

const VARIABLES: &[(&str, &str)] = &[
    ("cluster_name", "string"),
    ("vpc_id", "string"),
    ("subnet_ids", "list(string)"),
    ("zone_id", "string"),
    ("chart_repository", "string"),
];

/// Each `try_` method returns a failed command's output as `Err`. The method without `try_` panics with that output.
pub struct Workspace<'a> {
    sandbox: &'a Sandbox,
    program: &'static str,
    provider: PathBuf,
    directory: PathBuf,
    environment: Mutex<Vec<(String, Option<String>)>>,
    initialized: AtomicBool,
}

#[derive(Debug)]
pub struct Plan {
    pub changed: bool,
    /// The output of `terraform show -json`. It is null in [`Workspace::assert_no_changes`].
    pub json: Value,
    /// The plan and its warnings, as a user reads them.
    pub output: Output,
}

impl Plan {
    /// A resource's `actions`, `before`, `after` and `after_unknown`.
    #[track_caller]
    pub fn change(&self, address: &str) -> &Value {
        match self.json["resource_changes"].items().iter().find(|change| change["address"] == address) {
            Some(found) => &found["change"],
            None => panic!("{address} is not in the plan of {}", self.output),
        }
    }

    /// A resource's planned actions, such as `["update"]`, `["no-op"]` or `["delete", "create"]`.
    #[track_caller]
    pub fn actions(&self, address: &str) -> Vec<&str> {
        self.change(address)["actions"].texts()
    }
}

impl<'a> Workspace<'a> {
    #[track_caller]
    pub(super) fn new(sandbox: &'a Sandbox, program: &'static str, provider: &Path) -> Self {
        let workspace = Self {
            sandbox,
            program,
            provider: std::path::absolute(provider).expect("the provider's path is empty"),
            directory: sandbox.directory().join(format!("workspace-{}", random_hex(8))),
            environment: Mutex::default(),
            initialized: AtomicBool::new(false),
        };
        workspace.under_policy(&provider_policy(&[])).write("");
        workspace
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Replaces the configuration. If `hcl` lacks them, this adds `required_providers`, an empty provider block, and
    /// the variables `cluster_name`, `vpc_id`, `subnet_ids`, `zone_id` and `chart_repository`.
    #[track_caller]
    pub fn write(&self, hcl: impl AsRef<str>) -> &Self {
        let hcl = hcl.as_ref();
        let requirement = format!(
            "terraform {{\n  required_providers {{\n    eks = {{ source = {PROVIDER_SOURCE:?} }}\n  }}\n}}\n"
        );
        let mut blocks = vec![
            ("required_providers".to_owned(), requirement),
            (r#"provider "eks""#.to_owned(), "provider \"eks\" {}\n".to_owned()),
        ];
        for (name, kind) in VARIABLES {
            blocks.push((format!("variable {name:?}"), format!("variable {name:?} {{ type = {kind} }}\n")));
        }
        let missing: String =
            blocks.into_iter().filter(|(sign, _)| !hcl.contains(sign)).map(|(_, block)| block).collect();
        if hcl.contains("module \"") || hcl.contains("backend \"") {
            self.initialized.store(false, Ordering::Relaxed);
        }
        self.write_file("sandbox.tf", missing).write_file("main.tf", hcl)
    }

    /// Writes another file, at a path relative to the workspace.
    #[track_caller]
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.directory.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.directory)).expect("cannot create the directory");
        fs::write(path, content).expect("cannot write the file");
        self
    }

    /// Replaces the configuration with a folder's `main.tf`, and copies its other files and its modules beside that.
    #[track_caller]
    pub fn copy_folder(&self, folder: &Path) -> &Self {
        let mut pending = vec![folder.to_owned()];
        while let Some(path) = pending.pop() {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            match fs::read_dir(&path) {
                // `.terraform` and the lock file belong to the user's own runs.
                _ if name.starts_with('.') || name.contains(".tfstate") => {}
                Ok(entries) => pending.extend(entries.flatten().map(|entry| entry.path())),
                Err(_) => _ = self.write_file(&name, fs::read(&path).expect("cannot read the file")),
            }
        }
        self.write(fs::read_to_string(folder.join("main.tf")).expect("the folder has no main.tf"))
    }

    /// Sets a variable for all later commands.
    pub fn env(&self, name: &str, value: &str) -> &Self {
        lock(&self.environment).push((name.into(), Some(value.into())));
        self
    }

    /// Runs all later commands with credentials that can do only what this policy allows.
    #[track_caller]
    pub fn under_policy(&self, policy: &Value) -> &Self {
        self.sandbox
            .credentials_under(policy)
            .iter()
            .fold(self, |workspace, (name, value)| workspace.env(name, value))
    }

    /// Allows these actions besides the provider's documented policy.
    #[track_caller]
    pub fn allow(&self, actions: &[&str]) -> &Self {
        self.under_policy(&provider_policy(actions))
    }

    pub fn env_remove(&self, name: &str) -> &Self {
        lock(&self.environment).push((name.into(), None));
        self
    }

    /// Starts any command. It runs `init` first if the workspace needs that.
    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        if !self.initialized.swap(true, Ordering::Relaxed) {
            succeeded(self.start(&["init"]).wait());
        }
        self.start(arguments)
    }

    #[track_caller]
    fn start(&self, arguments: &[&str]) -> Running {
        let mut command = self.sandbox.command_with_provider(self.program, &self.provider);
        command.args(arguments).current_dir(&self.directory);
        command.envs([("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0"), ("TF_CLI_ARGS", "-no-color")]);
        for (name, value) in lock(&self.environment).iter() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Running::start(&mut command)
    }

    #[track_caller]
    pub fn try_run(&self, arguments: &[&str]) -> Result<Output, Output> {
        self.spawn(arguments).wait()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        succeeded(self.try_run(arguments))
    }

    #[track_caller]
    pub fn spawn_apply(&self) -> Running {
        self.spawn(&["apply", "-auto-approve"])
    }

    /// Applies, and kills the provider when `write` has taken effect.
    #[track_caller]
    pub fn apply_and_kill_after(&self, write: When) {
        let unanswered = self.sandbox.inject(write.times(1).hold_reply());
        let applying = self.spawn_apply();
        unanswered.wait_until_hit();
        applying.kill_provider();
        applying.wait().expect_err("the apply succeeded although its provider was killed");
    }

    #[track_caller]
    pub fn try_apply(&self) -> Result<Output, Output> {
        self.spawn_apply().wait()
    }

    #[track_caller]
    pub fn apply(&self) -> Output {
        succeeded(self.try_apply())
    }

    #[track_caller]
    pub fn try_destroy(&self) -> Result<Output, Output> {
        self.try_run(&["destroy", "-auto-approve"])
    }

    #[track_caller]
    pub fn destroy(&self) -> Output {
        succeeded(self.try_destroy())
    }

    #[track_caller]
    pub fn try_validate(&self) -> Result<Output, Output> {
        self.try_run(&["validate"])
    }

    #[track_caller]
    pub fn validate(&self) -> Output {
        succeeded(self.try_validate())
    }

    #[track_caller]
    pub fn try_import(&self, address: &str, id: &str) -> Result<Output, Output> {
        self.try_run(&["import", address, id])
    }

    #[track_caller]
    pub fn import(&self, address: &str, id: &str) -> Output {
        succeeded(self.try_import(address, id))
    }

    /// Forgets a resource, imports it, and returns what the import has read. The apply that follows may write only tags to AWS.
    #[track_caller]
    pub fn import_again(&self, address: &str, id: &str) -> Value {
        self.run(&["state", "rm", address]);
        self.import(address, id);
        let imported = self.state(address);
        self.sandbox.take_requests();
        self.apply();
        let mut writes = self.sandbox.take_requests();
        writes.retain(|request| {
            request.mutating
                && request.service != "kubernetes"
                && !request.action.to_lowercase().contains("tag")
        });
        assert_eq!(Vec::from_iter(writes.iter().map(|it| format!("{} {}", it.action, it.detail))), [""; 0]);
        self.assert_no_changes();
        imported
    }

    #[track_caller]
    pub fn try_plan(&self) -> Result<Plan, Output> {
        let plan = self.plan_without_json()?;
        let shown = self.try_run(&["show", "-json", "plan.bin"])?;
        Ok(Plan { json: serde_json::from_str(&shown.stdout).expect("the plan is not JSON"), ..plan })
    }

    #[track_caller]
    pub fn plan(&self) -> Plan {
        succeeded(self.try_plan())
    }

    #[track_caller]
    pub fn assert_no_changes(&self) -> Output {
        let plan = succeeded(self.plan_without_json());
        assert!(!plan.changed, "the plan is not empty: {}", plan.output);
        plan.output
    }

    #[track_caller]
    fn plan_without_json(&self) -> Result<Plan, Output> {
        match self.try_run(&["plan", "-detailed-exitcode", "-out=plan.bin"]) {
            Ok(output) => Ok(Plan { changed: false, json: Value::Null, output }),
            Err(output) if output.code == Some(2) => Ok(Plan { changed: true, json: Value::Null, output }),
            Err(output) => Err(output),
        }
    }

    /// The unpacked content of the latest plan file: the changes, the variables, the configuration and the states.
    #[track_caller]
    pub fn plan_file(&self) -> String {
        let zip = fs::read(self.directory.join("plan.bin")).expect("there is no plan");
        let mut unpacked = Vec::new();
        // A zip entry is a header of 30 bytes, two fields whose lengths end that header, and a deflated stream.
        for entry in (0..zip.len()).map(|at| &zip[at..]).filter(|rest| rest.starts_with(b"PK\x03\x04")) {
            let length = |at: usize| usize::from(u16::from_le_bytes([entry[at], entry[at + 1]]));
            let mut stream = DeflateDecoder::new(&entry[30 + length(26) + length(28)..]);
            stream.read_to_end(&mut unpacked).expect("cannot unpack the plan");
        }
        String::from_utf8_lossy(&unpacked).into_owned()
    }

    /// The state file, or null if there is none yet.
    pub fn state_file(&self) -> Value {
        serde_json::from_slice(&fs::read(self.directory.join("terraform.tfstate")).unwrap_or_default())
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        let outputs = &self.state_file()["outputs"];
        assert!(outputs.get(name).is_some(), "the state has no output {name}");
        outputs[name]["value"].clone()
    }

    /// The attributes of a resource, such as `eks_irsa_role.web` or `module.m.eks_addon.all["coredns"]`.
    #[track_caller]
    pub fn state(&self, address: &str) -> Value {
        let attributes = self.try_state(address);
        assert!(attributes.is_some(), "{address} is not in the state");
        attributes.unwrap_or_default()
    }

    pub fn try_state(&self, address: &str) -> Option<Value> {
        self.state_file()["resources"].items().iter().find_map(|resource| {
            let mode = if resource["mode"] == "data" { "data" } else { "" };
            let parts = [resource["module"].text(), mode, resource["type"].text(), resource["name"].text()];
            let base = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
            let instance = resource["instances"].items().iter().find(|instance| {
                let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                instance["deposed"].is_null() && format!("{base}{index}") == address
            })?;
            Some(without_types(&instance["attributes"]))
        })
    }
}

/// A state file holds a dynamic attribute as `{"type": …, "value": …}`. This keeps only the value.
fn without_types(attributes: &Value) -> Value {
    let plain = attributes.fields().map(|(name, stored)| {
        let is_dynamic = stored.fields().count() == 2 && stored.get("type").is_some();
        (name.clone(), stored.get("value").filter(|_| is_dynamic).unwrap_or(stored).clone())
    });
    plain.collect()
}
