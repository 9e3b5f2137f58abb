//! The changes that cannot be made to a group in place, and so need a new group.

use eks_parts::nodes::fleet::Mix;
use eks_parts::nodes::image::{AMI_TYPES, AmiType};
use eks_plugin::{Value, ValueExt};

use super::arguments::Group;
use super::bootstrap::OWN_BOOTSTRAP;
use crate::resources::common::role::RoleChoice;
use crate::schema::{Argument, Type};

const ROLE_IDENTITY: [&str; 4] =
    ["node_role.arn", "node_role.name", "node_role.name_prefix", "node_role.path"];
/// The arguments that need a launch template. A group that was created without one cannot change them.
const IN_TEMPLATE: [&str; 15] = [
    "disk",
    "volumes",
    "efa",
    "placement_group",
    "placement_strategy",
    "capacity_reservation",
    "metadata.hop_limit",
    "security_group_ids",
    "key_name",
    "pre_bootstrap",
    "post_bootstrap",
    "node_config",
    "bottlerocket_settings",
    "max_pods",
    "update.trigger",
];
/// Auto Scaling would replace instances to reach a new mix, without draining them.
const MIX: [&str; 2] = ["on_demand.base", "on_demand.percent"];
/// What no group can change, managed or not.
const ALWAYS_FIXED: [&str; 4] = ["name_prefix", "capacity_type", "ami_type", "managed"];
const TEMPLATE_ID: &str = "launch_template.id";
/// The computed attributes that get new values in a new group.
const OF_GROUP: [&str; 8] = [
    "id",
    "name",
    "kubernetes_version",
    "autoscaling_group_name",
    "resolved_ami_id",
    "release_version",
    "latest_ami_id",
    "latest_release_version",
];

/// The arguments that a generated name depends on, besides those that always replace the resource.
pub fn identity() -> impl Iterator<Item = &'static str> {
    ["subnet_ids", "instance_types", "os_version", "edition"]
        .into_iter()
        .chain(ALWAYS_FIXED)
        .chain(OWN_BOOTSTRAP)
        .chain(["on_demand", TEMPLATE_ID])
        .chain(ROLE_IDENTITY)
}

/// The arguments whose change from `old` to `new` needs a new group.
pub fn causes(old: &Value, new: &Value) -> Vec<&'static str> {
    let group_type = Group::value_type();
    let changed = |path: &&str| match group_type.paths().into_iter().find(|(known, _)| known == path) {
        Some((_, attribute)) => !attribute.value_type.same(old.at(path), new.at(path)),
        None if is_unset(old.at(path)) => !is_unset(new.at(path)),
        None => !Type::String.same(old.at(path), new.at(path)),
    };
    let mut fixed = Vec::from(ALWAYS_FIXED);
    // An import knows the name and not its prefix.
    let named = old.at("name").as_str().zip(new.at("name_prefix").as_str());
    if old.at("name_prefix").is_null() && named.is_some_and(|(name, prefix)| name.starts_with(prefix)) {
        fixed.retain(|path| *path != "name_prefix");
    }
    // Release 0.1.0 did not store the default.
    if old.at("ami_type").is_null() && [None, Some(AMI_TYPES[0].name)].contains(&new.at("ami_type").as_str())
    {
        fixed.retain(|path| *path != "ami_type" || !new.at(path).is_known());
    }
    // The review refuses a configuration that leaves out the Capacity Block of an imported group.
    let capacity_types = [old, new].map(|it| it.at("capacity_type").as_str());
    if old.at("ownership.id").is_null() && capacity_types == [Some("CAPACITY_BLOCK"), Some("ON_DEMAND")] {
        fixed.retain(|path| *path != "capacity_type");
    }
    if *old.at("managed") == Value::Bool(false) {
        // The review refuses a configuration that leaves out the mix of an imported group.
        let is_given = !old.at("ownership.id").is_null() || MIX.iter().any(|path| !new.at(path).is_null());
        if mix(old) == mix(new) {
            fixed.retain(|path| *path != "capacity_type");
        } else if is_given {
            fixed.extend(MIX);
        }
        fixed.retain(changed);
        return fixed;
    }
    fixed.push("subnet_ids");
    // The user takes over the group's template, which may name the image and the instance type.
    let takes_template =
        old.at(TEMPLATE_ID).is_null() && !new.at(TEMPLATE_ID).is_null() && keeps_template(old, new);
    if !takes_template {
        fixed.push(TEMPLATE_ID);
    }
    let leaves_type = takes_template && *new.at("instance_types") == Value::List(Vec::new());
    if !leaves_type && !Type::Set(Type::String.into()).same(&instance_types(old), &instance_types(new)) {
        fixed.push("instance_types");
    }
    if !RoleChoice::keeps("node_role", old, new) {
        fixed.extend(ROLE_IDENTITY);
    }
    match (has_own_bootstrap(old), has_own_bootstrap(new)) {
        (true, true) => {}
        (true, false) if takes_template => {}
        (false, false) => fixed.extend(["os_version", "edition"]),
        _ => fixed.extend(OWN_BOOTSTRAP),
    }
    if old.at("launch_template_name").is_null() {
        fixed.extend(IN_TEMPLATE);
    }
    fixed.sort_unstable();
    fixed.dedup();
    fixed.retain(changed);
    fixed
}

/// With a generated name, the new group can exist beside the old one, so an update can replace the group. That does not
/// apply to an imported group until an apply has claimed it, because the resource must not drain it yet.
pub fn renewed(old: &Value, new: &Value, config: &Value) -> Vec<&'static str> {
    if !config.at("name").is_null() || old.at("ownership.id").is_null() || causes(old, new).is_empty() {
        return Vec::new();
    }
    let mut renewed = Vec::from(OF_GROUP);
    if old.at("launch_template_name").is_null() || !keeps_template(old, new) {
        renewed.extend(["launch_template_id", "launch_template_name"]);
    }
    if !RoleChoice::keeps("node_role", old, new) {
        renewed.extend(["node_role_arn", "node_role_name"]);
    }
    renewed
}

fn keeps_template(old: &Value, new: &Value) -> bool {
    match new.at(TEMPLATE_ID) {
        Value::Null => old.at(TEMPLATE_ID).is_null(),
        given => given == old.at("launch_template_id"),
    }
}

/// An unknown value counts as set.
fn has_own_bootstrap(arguments: &Value) -> bool {
    let is_windows = !arguments.at("os_version").is_null();
    OWN_BOOTSTRAP
        .iter()
        .filter(|path| is_windows || **path == "ami_id")
        .map(|path| arguments.at(path))
        .any(|value| !is_unset(value))
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("")
}

/// The values of [`MIX`], with their defaults.
fn mix(arguments: &Value) -> [Value; 2] {
    let is_spot = arguments.at("capacity_type").as_str().is_some_and(|it| it.eq_ignore_ascii_case("spot"));
    let Mix { base, percent } = Mix::pure(is_spot);
    [(MIX[0], base), (MIX[1], percent)].map(|(path, default)| match arguments.at(path) {
        Value::Null => Value::Number(default.into()),
        given => given.clone(),
    })
}

fn instance_types(arguments: &Value) -> Value {
    let default =
        if arguments.at("os_version").is_null() { AMI_TYPES[0].name } else { "WINDOWS_CORE_2022_x86_64" };
    let ami_type = AmiType::named(arguments.at("ami_type").as_str().unwrap_or(default));
    match (arguments.at("instance_types"), ami_type) {
        (Value::List(none), Some(ami_type)) if none.is_empty() => {
            Value::List(vec![Value::String(ami_type.default_instance_type.to_owned())])
        }
        (given, _) => given.clone(),
    }
}

pub fn warning(group: &Group) -> Option<String> {
    let metadata = match group.metadata.hop_limit {
        Some(_) => "",
        None if group.launch_template.is_some() => "",
        None => {
            " Unless metadata.hop_limit is set, pods on the new nodes cannot reach the instance metadata service."
        }
    };
    Some(format!(
        "node group {:?} cannot take this change in place, so a new group replaces it. Its nodes are deleted first, \
         regardless of their pods' disruption budgets. To have the new group ready before the old one is drained, use \
         name_prefix in place of name; after an import, apply once before you make this change.{metadata}",
        group.name.as_deref().unwrap_or_default()
    ))
}
