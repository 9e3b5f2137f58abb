//! Gives roles the names that release 0.1.0 generated, and no description. New roles now get other names, and a role
//! that exists must keep what it has.

use crate::*;

/// An override file that spells out the generated names in `state`.
pub fn pinning(state: &Value) -> String {
    let pin = |resource: &Value| {
        let stored = &resource["instances"][0]["attributes"];
        let argument = match resource["type"].text() {
            "eks_nodegroup" | "eks_windows_nodegroup" => {
                format!("node_role = {{ name = {} }}", stored["node_role_name"])
            }
            "eks_fargate_profile" => format!("role = {{ name = {} }}", stored["role_name"]),
            "eks_irsa_role" => format!("name_prefix = null\n name = {}", stored["name"]),
            _ => return None,
        };
        Some(format!("resource {} {} {{\n {argument}\n}}\n", resource["type"], resource["name"]))
    };
    state["resources"].items().iter().filter_map(pin).collect()
}

pub fn remove_generated_descriptions(sandbox: &Sandbox) {
    for role in sandbox.aws().query("iam", "ListRoles", &[])["Roles"].items() {
        if role["Description"].text().ends_with("Created by terraform-provider-eks.") {
            sandbox.aws().query(
                "iam",
                "UpdateRole",
                &[("RoleName", role["RoleName"].text()), ("Description", "")],
            );
        }
    }
}
