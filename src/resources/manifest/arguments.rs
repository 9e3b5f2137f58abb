//! The arguments and outputs of `eks_manifest`.

use std::collections::BTreeMap;

use eks_kube::{Expectation, FieldPath};
use eks_parts::clients::ClusterName;

use super::content::Content;
use crate::schema::{Draft, Flat, Later, Problems, arguments, nearest, outputs, parsed};

arguments! {
    pub struct Manifest {
        /// The name of the cluster to apply the objects in.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        pub content: Flat<Content>,
        /// Whether to edit objects that others own, in place of creating them. A destroy restores the old values.
        pub patch: bool => replaces(),
        /// Whether an apply waits until the objects are ready.
        pub wait: bool => default(true),
        /// Conditions and fields that an apply waits for. An object that is named here is not waited for otherwise.
        pub wait_for: Vec<WaitFor>,
        /// Whether to delete an object and create it again if a field that cannot change does change. Otherwise the
        /// plan fails.
        pub recreate: bool,
        /// Whether to delete a Namespace or a CRD even if other objects are deleted with it. Apply this argument before
        /// you destroy.
        pub force_destroy: bool,
        /// Whether `revisions` shows the old and new values of the fields that change, except in Secrets. Leave it off
        /// if another kind of object contains a sensitive value.
        pub show_values: bool,
    }
    rules: Manifest::rules
}

arguments! {
    pub struct WaitFor {
        /// The object's key, such as `"Certificate/web"`. It can be omitted if there is only one object.
        pub object: Option<String>,
        /// The type of a condition in the object's status. Conflicts with `field`.
        condition: Option<String>,
        /// The status that `condition` must have. Defaults to `"True"`.
        status: Option<String>,
        /// The JSONPath of a field, such as `"status.phase"`. Conflicts with `condition`.
        field: Option<FieldPath>,
        /// The value that `field` must have. If omitted, the field must only be set.
        value: Option<String>,
    }
    rules: WaitFor::rules
}

parsed!(FieldPath);

outputs! {
    pub struct Outputs {
        /// Each object's latest change, by the object's key. A plan hides the manifest, and shows here what it changes.
        pub revisions: BTreeMap<String, String> => follows(["yaml", "plain_yaml", "objects", "namespace", "show_values"]),
        /// Each object's `status` as JSON, by the object's key.
        pub status: Later<BTreeMap<String, String>>,
    }
}

impl Manifest {
    fn rules(draft: &Draft<Self>, problems: &mut Problems) {
        if draft.patch == Some(true) && draft.recreate == Some(true) {
            problems.refuse("recreate", "a patch never deletes an object; remove recreate");
        }
        let (Some(content), Some(waits)) = (&draft.content, &draft.wait_for) else { return };
        let Ok(objects) = content.by_key() else { return };
        for wait in waits {
            match &wait.object {
                None if objects.len() != 1 => {
                    problems.refuse(
                        "wait_for",
                        "object is needed unless there is only one; set it to a key like \"Kind/name\"",
                    );
                }
                Some(key) if !objects.contains_key(key) => {
                    let guess = nearest(key, objects.keys().map(String::as_str)).unwrap_or_default();
                    problems.refuse(
                        "wait_for",
                        format!("the manifest has no object {key:?}. Did you mean {guess:?}?"),
                    );
                }
                _ => {}
            }
        }
    }
}

impl WaitFor {
    fn rules(draft: &Draft<Self>, problems: &mut Problems) {
        let is_set = |text: &Option<Option<String>>| text.as_ref().map(Option::is_some);
        match (is_set(&draft.condition), draft.field.as_ref().map(Option::is_some)) {
            (Some(true), Some(true)) => {
                problems.refuse("field", "conflicts with condition; keep one of them")
            }
            (Some(false), Some(false)) => problems.refuse("condition", "set either condition or field"),
            (Some(false), _) if is_set(&draft.status) == Some(true) => {
                problems.refuse("status", "belongs to condition; for a field, set value");
            }
            (_, Some(false)) if is_set(&draft.value) == Some(true) => {
                problems.refuse("value", "belongs to field; for a condition, set status");
            }
            _ => {}
        }
    }

    pub fn expectation(&self) -> Expectation {
        match &self.field {
            Some(path) => Expectation::Field { path: path.clone(), value: self.value.clone() },
            None => Expectation::Condition {
                name: self.condition.clone().unwrap_or_default(),
                status: self.status.clone().unwrap_or_else(|| "True".to_owned()),
            },
        }
    }
}
