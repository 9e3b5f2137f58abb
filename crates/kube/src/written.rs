//! Finds the objects that people have written, as opposed to those of charts, add-ons and controllers.

use futures::future::join_all;
use serde_json::{Map, Value, json};

use crate::fields::{annotation, entries, is_terminating, items, label, text};
use crate::{Api, Detail, Live, Resource, Result};

/// How the field managers of kubectl's creating commands and of Terraform's providers for Kubernetes start.
const AUTHORS: [&str; 6] = [
    "HashiCorp",
    "Terraform",
    "kubectl-client-side-apply",
    "kubectl-create",
    "terraform-provider-kubectl",
    "terraform-provider-kubernetes",
];
/// How the managers start whose objects stay theirs, whoever has edited them since.
const INSTALLERS: [&str; 5] =
    ["eks", "helm", "kube-apiserver", "terraform-provider-eks", "terraform-provider-helm"];
/// These kinds are numerous, and nobody keeps them in a configuration.
const PASSING_KINDS: [&str; 8] =
    ["ControllerRevision", "EndpointSlice", "Endpoints", "Event", "Lease", "Node", "Pod", "ReplicaSet"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The labels and annotations with which Helm, Flux, Argo CD and EKS mark what they maintain.
const PROGRAM_MARKS: [&str; 5] = [
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "eks.amazonaws.com/component",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
];

#[derive(Default)]
pub struct Written {
    /// Each has only the fields that its authors own. A Secret has none, and its data is not read.
    pub objects: Vec<Live>,
    /// The kinds that could not be searched, each with the cause.
    pub failures: Vec<(String, String)>,
}

pub fn is_maintained_by_a_program(object: &Value) -> bool {
    PROGRAM_MARKS.iter().any(|mark| label(object, mark).or(annotation(object, mark)).is_some())
        || label(object, "app.kubernetes.io/managed-by") == Some("eks")
        || managers(object).any(|entry| entry["manager"] == "argocd-controller")
}

impl Api {
    /// A kind whose server or webhook is down does not hide the others.
    pub async fn written_objects(&self) -> Result<Written> {
        let discovery = self.discovery(None).await?;
        let kinds = Vec::from_iter(
            discovery.preferred().filter(|it| it.stored && !PASSING_KINDS.contains(&it.kind.as_str())),
        );
        let searches = kinds.iter().map(|resource| async {
            match discovery.down.contains(&resource.api_version) {
                true => Err("its API is unavailable".to_owned()),
                false => self.written_of(resource).await.map_err(|error| error.to_string()),
            }
        });
        let mut written = Written::default();
        for (resource, found) in kinds.iter().zip(join_all(searches).await) {
            match found {
                Ok(objects) => written.objects.extend(objects),
                Err(cause) => {
                    written.failures.push((format!("{} of {}", resource.kind, resource.api_version), cause))
                }
            }
        }
        Ok(written)
    }

    async fn written_of(&self, resource: &Resource) -> Result<Vec<Live>> {
        let mut found = Vec::new();
        for listed in self.list(resource, "", &[], Detail::Metadata).await?.iter().filter(|it| is_written(it))
        {
            let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|it| text(listed, it));
            let mut body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}});
            if !namespace.is_empty() {
                body["metadata"]["namespace"] = namespace.into();
            }
            if (&*resource.api_version, &*resource.kind) != ("v1", "Secret") {
                let Some(whole) = self.get(&resource.address(namespace, name), Detail::Whole).await? else {
                    continue;
                };
                let fields =
                    Vec::from_iter(managers(&whole).filter(|it| is_author(it)).map(|it| &it["fieldsV1"]));
                add_to(&mut body, owned(&whole, &fields));
            }
            found.push(Live::new(resource, body));
        }
        Ok(found)
    }
}

fn managers(object: &Value) -> impl Iterator<Item = &Value> {
    items(object, "/metadata/managedFields").iter().filter(|entry| entry["subresource"].is_null())
}

fn is_author(entry: &Value) -> bool {
    entry["manager"] == "kubectl" || AUTHORS.iter().any(|author| text(entry, "/manager").starts_with(author))
}

/// Controllers add finalizers and annotations to people's objects. One that has written more has made the object.
fn is_written(object: &Value) -> bool {
    let is_maker = |entry: &Value| {
        let manager = text(entry, "/manager");
        let only_annotates = entries(&entry["fieldsV1"]).all(|(field, _)| field == "f:metadata");
        let only_edits =
            is_author(entry) || manager.starts_with("kubectl") || manager == "kube-controller-manager";
        INSTALLERS.iter().any(|installer| manager.starts_with(installer)) || !(only_edits || only_annotates)
    };
    managers(object).any(is_author)
        && !managers(object).any(is_maker)
        && object["metadata"]["ownerReferences"].is_null()
        && !is_maintained_by_a_program(object)
        && !is_terminating(object)
}

/// The part of `value` that any of these sets of managed fields has.
fn owned(value: &Value, sets: &[&Value]) -> Value {
    let below = |is_wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            sets.iter().flat_map(|set| entries(set)).filter(|(key, _)| is_wanted(key)).map(|(_, set)| set),
        )
    };
    if below(&|key| key != ".").is_empty() {
        return value.clone();
    }
    match value {
        Value::Object(fields) => {
            let fields =
                fields.iter().filter(|(name, _)| *name != LAST_APPLIED).filter_map(|(name, field)| {
                    let sets = below(&|key| key.strip_prefix("f:") == Some(name));
                    (!sets.is_empty()).then(|| (name.clone(), owned(field, &sets)))
                });
            Value::Object(fields.collect())
        }
        Value::Array(items) => Value::from_iter(items.iter().filter_map(|item| {
            let sets = below(&|key| selects(key, item));
            (!sets.is_empty()).then(|| owned(item, &sets))
        })),
        other => other.clone(),
    }
}

/// An item is named by its keys, as in `k:{"name":"web"}`, or by its value, as in `v:"web"`.
fn selects(step: &str, item: &Value) -> bool {
    let parsed = |prefix| serde_json::from_str::<Value>(step.strip_prefix(prefix)?).ok();
    parsed("k:").is_some_and(|keys| entries(&keys).all(|(name, key)| item[name] == *key))
        || parsed("v:").as_ref() == Some(item)
}

fn add_to(identity: &mut Value, fields: Value) {
    for (name, field) in entries(&fields).filter(|(name, _)| *name != "status") {
        match name.as_str() {
            "metadata" => entries(field)
                .filter(|(_, value)| value.as_object().is_none_or(|map: &Map<_, _>| !map.is_empty()))
                .for_each(|(key, value)| identity["metadata"][key] = value.clone()),
            _ => identity[name] = field.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_authors_fields_and_items_are_kept() {
        let live = json!({"spec": {
            "replicas": 9,
            "selector": {"app": "web"},
            "containers": [{"name": "web", "image": "a", "stdin": true}, {"name": "injected"}],
            "finalizers": ["ours", "theirs"],
        }});
        let first = json!({"f:spec": {"f:selector": {}, "f:containers": {r#"k:{"name":"web"}"#: {".": {}, "f:name": {}}}}});
        let second = json!({"f:spec": {
            "f:containers": {r#"k:{"name":"web"}"#: {"f:image": {}}},
            "f:finalizers": {r#"v:"ours""#: {}},
        }});
        let spec = json!({"selector": {"app": "web"}, "containers": [{"name": "web", "image": "a"}], "finalizers": ["ours"]});
        assert_eq!(owned(&live, &[&first, &second]), json!({ "spec": spec }));
    }

    #[test]
    fn an_edit_does_not_make_someone_elses_object_a_written_one() {
        let with = |other: &str, field: &str| {
            let entry = |manager: &str, field: &str| json!({"manager": manager, "fieldsV1": {field: {}}});
            is_written(
                &json!({"metadata": {"managedFields": [entry("Terraform", "f:data"), entry(other, field)]}}),
            )
        };
        assert!(with("controller", "f:metadata") && with("kubectl-edit", "f:spec"));
        assert!(
            !with("argocd-controller", "f:spec")
                && !with("kube-apiserver", "f:metadata")
                && !with("eks", "f:data")
        );
    }
}
