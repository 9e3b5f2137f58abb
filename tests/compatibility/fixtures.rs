//! Each folder of `fixtures/` is a release: configurations, the states that it wrote, and the world that it left.
//!
//! This build applies the configurations, and must leave the same world. The release's states then take the place
//! of its own. `docs/guides/compatibility.md` says how to add a folder.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use eks_sandbox::{Examples, add_roles_named_in, assert_examples_are_gone};

use crate::spelling::assert_updates_only_the_state;
use crate::world::World;
use crate::*;

/// Names the executable that writes the states of a folder that has no `world.json` yet.
const RECORDER: &str = "RECORD_FIXTURES_WITH";
/// The configurations whose nested arguments are spelt in a way that their state did not record: a set in another
/// order, and a list from a typed variable.
const RESPELT: [&str; 2] = ["0.1.0/eks_access.tf", "0.1.0/eks_karpenter_install.tf"];

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn releases() -> Vec<PathBuf> {
    children(&Path::new(REPOSITORY).join("tests/compatibility/fixtures"))
}

/// In the order in which they are applied.
fn configurations(release: &Path) -> Vec<PathBuf> {
    children(release).into_iter().filter(|path| path.extension().is_some_and(|it| it == "tf")).collect()
}

fn state_path(configuration: &Path) -> PathBuf {
    configuration.with_extension("tfstate.json")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path)
        .unwrap_or_else(|why| panic!("{}: {why}; record it with {RECORDER}=PROVIDER", path.display()))
}

fn covered_types() -> BTreeSet<String> {
    let mut covered = BTreeSet::new();
    for configuration in releases().iter().flat_map(|release| configurations(release)) {
        let state: Value = serde_json::from_str(&read(&state_path(&configuration))).unwrap();
        covered.extend(state["resources"].items().iter().map(|resource| resource["type"].text().to_owned()));
    }
    covered
}

#[test]
fn every_resource_has_a_state() {
    let resources = Examples::of_resources().unwrap().into_iter().map(|examples| examples.type_name);
    assert_eq!(covered_types(), BTreeSet::from_iter(resources));
}

#[test]
fn released_states_open_whole_without_a_write_and_are_destroyed() {
    releases().iter().for_each(|release| check(release));
}

/// Replaces what the folder holds with the standard example of each resource that has no state in another folder,
/// numbered in the order of their applies.
fn write_examples(release: &Path) {
    children(release).iter().for_each(|path| fs::remove_file(path).unwrap());
    let (covered, resources) = (covered_types(), Examples::of_resources().unwrap());
    let new = resources.iter().filter(|examples| !covered.contains(&examples.type_name));
    for (number, examples) in (1..).zip(new) {
        let path = release.join(format!("{number:02}-{}.tf", examples.type_name));
        fs::write(path, examples.standard().unwrap().hcl()).unwrap();
    }
}

fn check(release: &Path) {
    let world_path = release.join("world.json");
    let recorder = env::var_os(RECORDER).filter(|_| !world_path.exists());
    if recorder.is_some() {
        write_examples(release);
    }
    let (sandbox, configurations) = (Sandbox::start(), configurations(release));
    sandbox.aws().query("iam", "CreateUser", &[("UserName", "developer")]);
    add_roles_named_in(sandbox.aws(), &String::from_iter(configurations.iter().map(|path| read(path))));
    let before = sandbox.inventory();

    let has_plain_roles = release.ends_with("0.1.0");
    let apply = |configuration: &PathBuf| {
        let terraform = sandbox.terraform(recorder.as_deref().unwrap_or(PROVIDER.as_ref()));
        if has_plain_roles {
            let released = serde_json::from_str(&read(&state_path(configuration))).unwrap();
            terraform.write_file("names_override.tf", role_names::pinning(&released));
        }
        terraform.write(read(configuration)).apply();
        assert_no_secret(&sandbox, &terraform.state_file().to_string());
        terraform.state_file()
    };
    let states: Vec<_> = configurations.iter().map(apply).collect();
    if has_plain_roles {
        role_names::remove_generated_descriptions(&sandbox);
    }
    let world = World::observe(&sandbox, &before, &states);
    if recorder.is_some() {
        for (configuration, state) in configurations.iter().zip(&states) {
            fs::write(state_path(configuration), format!("{state:#}\n")).unwrap();
        }
        fs::write(&world_path, format!("{:#}\n", json!(world))).unwrap();
    }

    let released: World = serde_json::from_str(&read(&world_path)).unwrap();
    let facts = released.facts.iter().map(|fact| released.translate(fact, &world));
    let mut lost: Vec<_> = facts.filter(|fact| !world.facts.contains(fact)).collect();
    lost.retain(|fact| !values::restore(&sandbox, fact));
    assert!(lost.is_empty(), "{} left {lost:#?}\nThis build leaves {:#?}", release.display(), world.facts);

    sandbox.take_requests();
    let open = |configuration: &PathBuf| {
        let state = released.translate(&read(&state_path(configuration)), &world);
        let terraform = sandbox.terraform(PROVIDER);
        terraform.write(read(configuration)).write_file("terraform.tfstate", state);
        assert_opens_whole(&sandbox, &terraform, configuration);
        terraform
    };
    let workspaces: Vec<_> = configurations.iter().map(open).collect();
    assert_no_writes(&sandbox);

    workspaces.iter().rev().for_each(|terraform| drop(terraform.destroy()));
    assert_examples_are_gone(&sandbox, &before);
}

/// Every stored value is still there after a refresh. The plan is empty, or else changes only the state.
fn assert_opens_whole(sandbox: &Sandbox, terraform: &Workspace, configuration: &Path) {
    let plan = terraform.plan();
    assert_no_writes(sandbox);
    for resource in terraform.state_file()["resources"].items() {
        let address = format!("{}.{}", resource["type"].text(), resource["name"].text());
        assert_kept(&terraform.state(&address), &plan.change(&address)["before"], &address);
    }
    if plan.changed {
        assert!(RESPELT.iter().any(|name| configuration.ends_with(name)), "{}", plan.output);
        let address = plan.json["resource_changes"][0]["address"].text();
        assert_updates_only_the_state(sandbox, terraform, &plan, address);
    }
}

/// `opened` may have further attributes, and may lack null ones. A set of ids is sorted by them, so its order is
/// not compared.
fn assert_kept(stored: &Value, opened: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            assert!(opened.is_object(), "{path} is lost");
            fields
                .iter()
                .for_each(|(name, value)| assert_kept(value, &opened[name], &format!("{path}.{name}")));
        }
        Value::Array(items) => {
            assert_eq!(items.len(), opened.items().len(), "{path}");
            for (item, twin) in items.iter().zip(opened.items()) {
                assert_kept(item, opened.items().iter().find(|it| *it == item).unwrap_or(twin), path);
            }
        }
        // Release 0.1.0 did not store the type that it chose.
        Value::Null if path.ends_with(".ami_type") => assert_eq!(opened, "AL2023_x86_64_STANDARD"),
        _ => assert_eq!(stored, opened, "{path}"),
    }
}

#[test]
fn chart_passwords_move_to_their_own_arguments_and_stay_hidden() {
    let sandbox = Sandbox::start();
    let path = releases()[0].join("eks_karpenter_install.tfstate.json");
    let mut state: Value = serde_json::from_str(&read(&path)).unwrap();
    let attributes = &mut state["resources"][0]["instances"][0]["attributes"];
    attributes["crd_chart"] = json!({"username": "second", "password": "crd-secret", "password_wo": null});
    attributes["chart"]["username"] = json!("first");
    attributes["chart"]["password"] = json!("chart-secret");

    for terraform in each_program(&sandbox) {
        terraform.write_file("terraform.tfstate", state.to_string());
        let printed = terraform.run(&["plan", "-refresh=false", "-out=plan.bin"]);
        assert!(!printed.contains("-secret"), "{printed}");
        let plan: Value =
            serde_json::from_str(&terraform.run(&["show", "-json", "plan.bin"]).stdout).unwrap();
        let opened = &plan["resource_changes"][0]["change"]["before"];
        assert_eq!(
            [&opened["chart_password"], &opened["crd_chart_password"]],
            ["chart-secret", "crd-secret"]
        );
        assert_eq!(opened["crd_chart"], json!({"username": "second"}));
        let keys = BTreeSet::from_iter(opened["chart"].fields().map(|(key, _)| key.as_str()));
        assert_eq!(keys, ["repository", "username", "version"].into());
    }
}

#[test]
fn a_state_from_a_newer_provider_is_refused_and_left_alone() {
    let sandbox = Sandbox::start();
    let role = r#"resource "eks_irsa_role" "web" {
      cluster_name     = var.cluster_name
      service_accounts = ["shop:web"]
    }"#;
    for terraform in each_program(&sandbox) {
        terraform.write(role).apply();
        let ours = terraform.state_file();
        let (mut newer_schema, mut newer_part) = (ours.clone(), ours.clone());
        let version = &mut newer_schema["resources"][0]["instances"][0]["schema_version"];
        *version = json!(version.number().unwrap() + 1);
        let attributes = &mut newer_part["resources"][0]["instances"][0]["attributes"];
        attributes["parts"]["later"] = json!("later:sandbox/web");
        attributes["ownership"]["stages"]["later"] = json!(0);

        sandbox.take_requests();
        for (state, refusal) in [(newer_schema, "newer provider"), (newer_part, "Upgrade the provider")] {
            terraform.write_file("terraform.tfstate", state.to_string());
            terraform.try_apply().unwrap_err().assert_contains(refusal);
            terraform
                .try_run(&["destroy", "-auto-approve", "-refresh=false"])
                .unwrap_err()
                .assert_contains(refusal);
            let kept = &terraform.state_file()["resources"][0]["instances"][0];
            let stored = &state["resources"][0]["instances"][0];
            assert_eq!(
                kept.picked(&["schema_version", "attributes"]),
                stored.picked(&["schema_version", "attributes"])
            );
        }
        assert_no_writes(&sandbox);
        terraform.write_file("terraform.tfstate", ours.to_string()).destroy();
    }
}
