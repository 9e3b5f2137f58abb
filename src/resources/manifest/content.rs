//! The arguments that say which objects a manifest has, and the keys under which it lists them.

use std::collections::BTreeMap;
use std::sync::Arc;

use eks_kube::Object;

use super::documents::{HclObjects, YamlObjects, check_count};
use crate::resources::common::chart::Namespace;
use crate::schema::{Draft, Problems, arguments};

arguments! {
    pub struct Content {
        /// The objects, as any number of YAML documents.
        yaml: Option<YamlObjects> => sensitive(),
        /// Like `yaml`, but plans show it, and Terraform can write it when it generates a configuration. It takes no
        /// Secret that has data. It can be combined with `yaml` and `objects`.
        plain_yaml: Option<YamlObjects>,
        /// The objects, as a list in HCL. It can be combined with `yaml`.
        objects: Option<HclObjects> => sensitive(),
        /// The namespace of the objects that need one and name none.
        namespace: Namespace => default("default"),
    }
    rules: Content::rules
}

/// What identifies an object in any API version: its group, kind, namespace and name.
pub type Identity<'a> = (&'a str, &'a str, &'a str, &'a str);

pub fn identity(object: &Object) -> Identity<'_> {
    (object.group(), &object.kind, object.namespace.as_deref().unwrap_or_default(), &object.name)
}

impl Content {
    fn rules(draft: &Draft<Self>, problems: &mut Problems) {
        let has_data = |it: &&Object| it.is_secret() && !it.body["data"].is_null();
        if let Some(secret) = draft.plain_yaml.iter().flatten().flat_map(|it| &it.0).find(has_data) {
            return problems
                .refuse("plain_yaml", format!("plans would show the data of {secret}; move it to yaml"));
        }
        let (Some(yaml), Some(plain), Some(objects)) = (&draft.yaml, &draft.plain_yaml, &draft.objects)
        else {
            return;
        };
        if yaml.is_none() && plain.is_none() && objects.is_none() {
            return problems.refuse("yaml", "there are no objects; set yaml or objects");
        }
        let Some(namespace) = &draft.namespace else { return };
        if let Err(why) = by_key([yaml, plain], objects, namespace) {
            let set = [("yaml", yaml.is_some()), ("objects", objects.is_some())]
                .into_iter()
                .find(|(_, is_set)| *is_set);
            problems.refuse(set.map_or("plain_yaml", |(name, _)| name), why);
        }
    }

    /// The objects with their namespaces, each under the shortest key that no other object has.
    pub fn by_key(&self) -> Result<BTreeMap<String, Arc<Object>>, String> {
        by_key([&self.yaml, &self.plain_yaml], &self.objects, &self.namespace)
    }
}

fn by_key(
    yaml: [&Option<YamlObjects>; 2],
    hcl: &Option<HclObjects>,
    namespace: &str,
) -> Result<BTreeMap<String, Arc<Object>>, String> {
    let mut objects = Vec::from_iter(
        yaml.into_iter().flatten().flat_map(|it| &it.0).chain(hcl.iter().flat_map(|it| &it.0)).cloned(),
    );
    check_count(&objects)?;
    for own in objects.iter_mut().filter_map(|object| object.namespace.as_mut()).filter(|own| own.is_empty())
    {
        namespace.clone_into(own);
    }
    objects.sort_by(|left, right| identity(left).cmp(&identity(right)));
    objects.dedup();
    if let Some([twice, _]) = objects.array_windows().find(|[left, right]| left.is_same(right)) {
        return Err(format!("{twice} is listed twice, differently; remove one or give it another name"));
    }

    let mut users: BTreeMap<String, usize> = BTreeMap::new();
    objects.iter().flat_map(keys).for_each(|key| *users.entry(key).or_default() += 1);
    let keyed = objects.into_iter().map(|object| {
        let [short, with_namespace, whole] = keys(&object);
        let key = [short, with_namespace].into_iter().find(|key| users[key] == 1).unwrap_or(whole);
        (key, Arc::new(object))
    });
    Ok(keyed.collect())
}

/// The object's possible keys, shortest first.
fn keys(object: &Object) -> [String; 3] {
    let (group, kind, namespace, name) = identity(object);
    let group = if group.is_empty() { "core" } else { group };
    [
        format!("{kind}/{name}"),
        format!("{kind}/{namespace}/{name}"),
        format!("{kind}.{group}/{namespace}/{name}"),
    ]
}
