//! Taking over what was created another way, by `import` and by `moved`, and releasing it again.

mod by_hand;
mod generated;
mod imported;
mod moved;
mod peers;
mod platform;
mod workloads;

use std::collections::BTreeMap;

use eks_sandbox::{Json, Plan, Sandbox};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const OWNER_TAG: &str = "terraform-provider-eks/owner";

fn eks(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> Value {
    sandbox.aws().rest("eks", method, &format!("/clusters/{}/{path}", sandbox.cluster_name()), body)
}

/// All that would differ if a role were created again, a pod restarted or a node replaced.
fn running(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let objects = sandbox.kubectl_get(&["deployments,nodes", "--all-namespaces"]);
    let objects = objects["items"].items().iter().map(|object| {
        let metadata = &object["metadata"];
        let title = format!("{} {}", object["kind"].text(), metadata["name"].text());
        (title, json!([metadata["uid"], object["spec"]["template"]]))
    });
    let roles = sandbox.aws().query("iam", "ListRoles", &[]);
    // Karpenter brings the account's role for Spot.
    let roles = roles["Roles"].items().iter().filter(|role| !role["Path"].text().starts_with("/aws-service"));
    objects
        .chain(roles.map(|role| (format!("Role {}", role["RoleName"].text()), role["RoleId"].clone())))
        .collect()
}

fn role_tags(sandbox: &Sandbox, role: &str) -> BTreeMap<String, String> {
    let listing = sandbox.aws().query("iam", "ListRoleTags", &[("RoleName", role)]);
    listing["Tags"].items().iter().map(|tag| (tag["Key"].text().into(), tag["Value"].text().into())).collect()
}

fn is_claimed(sandbox: &Sandbox, role: &str) -> bool {
    role_tags(sandbox, role).contains_key(OWNER_TAG)
}

fn release_values(sandbox: &Sandbox, namespace: &str, name: &str) -> Value {
    serde_json::from_str(&sandbox.helm(&["get", "values", name, "-n", namespace, "-o", "json"])).unwrap()
}

fn import(address: &str, id: &str) -> String {
    format!("import {{\n to = {address}\n id = {id:?}\n}}\n")
}

/// Since the request log was last emptied.
#[track_caller]
fn assert_nothing_written(sandbox: &Sandbox) {
    let requests = sandbox.take_requests();
    let writes = requests.iter().filter(|request| request.mutating);
    assert_eq!(
        Vec::from_iter(writes.map(|it| format!("{} {} {}", it.service, it.action, it.detail))),
        [""; 0]
    );
}

#[track_caller]
fn assert_in_place<'a>(plan: &Plan, addresses: impl IntoIterator<Item = &'a str>) {
    for address in addresses {
        assert_eq!(plan.actions(address), ["update"], "{address} in {}", plan.output);
    }
}
