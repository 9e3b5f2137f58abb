//! Describes how one set of objects differs from another, for a plan. Any text in an object may be a secret, so only
//! numbers, booleans, images and resource quantities are shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Object;
use crate::fields::entries;

const FIELDS_SHOWN: usize = 10;
const OBJECTS_SHOWN: usize = 40;
/// The kinds whose pods keep running until their template changes.
pub const WORKLOADS: [&str; 3] = ["DaemonSet", "Deployment", "StatefulSet"];
/// These change on every object with the chart's version, and say nothing else.
const VERSION_LABELS: [&str; 2] =
    ["metadata.labels.helm.sh/chart", "metadata.labels.app.kubernetes.io/version"];

/// A field's path, and its old and new value. A missing field is null.
pub type FieldChange<'a> = (String, &'a Value, &'a Value);

#[derive(Debug, Default)]
pub struct Changes {
    /// For each object that is added, changed or deleted, its name and then a line for each field.
    objects: Vec<String>,
    /// The names of the workloads whose pods are replaced.
    pub restarted: Vec<String>,
    pub deleted: Vec<String>,
}

impl Changes {
    pub fn between<'a>(
        old: impl IntoIterator<Item = &'a Object>,
        new: impl IntoIterator<Item = &'a Object>,
    ) -> Self {
        let keyed =
            |object: &'a Object| ((&object.kind, object.group(), &object.namespace, &object.name), object);
        let (mut old, mut changes) = (BTreeMap::from_iter(old.into_iter().map(keyed)), Self::default());
        for (key, object) in new.into_iter().map(keyed) {
            match old.remove(&key) {
                Some(former) => changes.add_update(former, object),
                None => changes.objects.push(format!("+ {object}")),
            }
        }
        for object in old.into_values().filter(|object| !is_kept(&object.body)) {
            changes.objects.push(format!("- {object}"));
            changes.deleted.push(object.to_string());
        }
        changes
    }

    fn add_update(&mut self, old: &Object, new: &Object) {
        let mut fields = changed_fields(&old.body, &new.body);
        fields.retain(|(path, ..)| !VERSION_LABELS.contains(&path.as_str()));
        if fields.is_empty() {
            return;
        }
        let rolls = WORKLOADS.contains(&new.kind.as_str())
            && new.body["spec"]["updateStrategy"]["type"] != "OnDelete";
        if rolls && old.body["spec"]["template"] != new.body["spec"]["template"] {
            self.restarted.push(new.to_string());
        }
        let lines = fields.iter().take(FIELDS_SHOWN).map(|field| describe(field, new.is_secret()));
        let lines = lines.chain(more(fields.len(), FIELDS_SHOWN));
        self.objects.push(lines.fold(format!("~ {new}"), |all, line| format!("{all}\n      {line}")));
    }

    /// Indented, so that Terraform does not wrap the lines. It is empty if nothing changes.
    pub fn listing(&self) -> String {
        let shown =
            self.objects.iter().take(OBJECTS_SHOWN).cloned().chain(more(self.objects.len(), OBJECTS_SHOWN));
        shown.map(|object| format!("\n  {object}")).collect()
    }
}

/// Whether Helm leaves the object when its release no longer has it. Helm ignores the value's case and spaces.
pub fn is_kept(object: &Value) -> bool {
    let policy = object["metadata"]["annotations"]["helm.sh/resource-policy"].as_str();
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("and {} more", count - shown))
}

fn describe((path, old, new): &FieldChange, is_secret: bool) -> String {
    let is_public_text = path.ends_with("].image")
        || ["].resources.requests.", "].resources.limits."].iter().any(|it| path.contains(it));
    let is_shown = |value: &Value| match value {
        Value::String(_) => is_public_text,
        other => !other.is_array() && !other.is_object(),
    };
    match (old, new) {
        _ if !is_secret && is_shown(old) && is_shown(new) => format!("{path}: {old} -> {new}"),
        (Value::Null, _) => format!("{path} is added"),
        (_, Value::Null) => format!("{path} is removed"),
        _ => format!("{path} changes"),
    }
}

/// The innermost fields that differ.
pub fn changed_fields<'a>(old: &'a Value, new: &'a Value) -> Vec<FieldChange<'a>> {
    let mut changes = Vec::new();
    collect(old, new, "", &mut changes);
    changes
}

fn collect<'a>(old: &'a Value, new: &'a Value, path: &str, changes: &mut Vec<FieldChange<'a>>) {
    let both = |is_kind: fn(&Value) -> bool| [old, new].iter().all(|value| is_kind(value) || value.is_null());
    let keys = BTreeSet::from_iter(entries(old).chain(entries(new)).map(|(key, _)| key));
    let length =
        [old, new].iter().filter_map(|value| Some(value.as_array()?.len())).max().unwrap_or_default();
    if old == new {
    } else if both(Value::is_object) && !keys.is_empty() {
        let dot = if path.is_empty() { "" } else { "." };
        keys.into_iter().for_each(|key| collect(&old[key], &new[key], &format!("{path}{dot}{key}"), changes));
    } else if both(Value::is_array) && length > 0 {
        (0..length).for_each(|index| collect(&old[index], &new[index], &format!("{path}[{index}]"), changes));
    } else {
        changes.push((path.to_owned(), old, new));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_that_helm_keeps_is_not_deleted_however_the_policy_is_spelt() {
        for (policy, deleted) in [("keep", 0), (" Keep", 0), ("delete", 1)] {
            let metadata = json!({"name": "a", "annotations": {"helm.sh/resource-policy": policy}});
            let old = vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})];
            assert_eq!(
                Changes::between(&Object::from_documents(old, "shop").unwrap(), &[]).deleted.len(),
                deleted
            );
        }
    }

    #[test]
    fn no_text_is_shown_but_an_image_or_a_quantity() {
        let objects = |number: u8, other: Value| {
            let text = format!("hunter{number}");
            let container =
                json!({"image": format!("web:{number}"), "env": [{"value": text}], "args": other});
            let spec = json!({"replicas": number, "template": {"spec": {"containers": [container]}}});
            let documents = vec![
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}),
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "data": {"pin": number}}),
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-{number}")}}),
            ];
            Object::from_documents(documents, "shop").unwrap()
        };
        let changes = Changes::between(&objects(1, json!(["hunter1"])), &objects(2, json!({"a": "hunter2"})));
        let expected = r#"
  ~ Deployment shop/web
      spec.replicas: 1 -> 2
      spec.template.spec.containers[0].args changes
      spec.template.spec.containers[0].env[0].value changes
      spec.template.spec.containers[0].image: "web:1" -> "web:2"
  ~ Secret shop/key
      data.pin changes
  + ConfigMap shop/map-2
  - ConfigMap shop/map-1"#;
        assert_eq!(changes.listing(), expected);
        assert_eq!([changes.restarted, changes.deleted], [["Deployment shop/web"], ["ConfigMap shop/map-1"]]);
    }
}
