//! The function `split_yaml`: a manifest's objects one by one, under keys that stay when the file changes.

use std::collections::BTreeMap;

use eks_chart::yaml;
use eks_engine::{Error, Result};
use eks_kube::Object;

use crate::lifecycle::FunctionType;
use crate::resources::manifest::YamlObjects;
use crate::schema::arguments;

arguments! {
    pub struct SplitYaml {
        /// Kubernetes objects as YAML, in any number of documents.
        yaml: YamlObjects,
    }
}

impl FunctionType for SplitYaml {
    const NAME: &str = "split_yaml";
    const DESCRIPTION: &str = "Splits YAML with several Kubernetes objects into one document for each.";
    const RETURNS: &str = "A map of each object's YAML. An object's key is `KIND.GROUP/NAMESPACE/NAME`, without the group \
                           or the namespace if it names none.";

    type Result = BTreeMap<String, String>;

    fn call(self) -> Result<Self::Result> {
        let mut documents = BTreeMap::new();
        for object in self.yaml.0 {
            let key = key_of(&object);
            let refuse = |why: &str| Error::new(format!("{key} {why}")).at("yaml");
            let text = yaml::text(&object.body).ok_or_else(|| refuse("cannot be written as YAML"))?;
            if documents.insert(key.clone(), text).is_some() {
                return Err(refuse("is there twice; remove one of the two"));
            }
        }
        Ok(documents)
    }
}

fn key_of(object: &Object) -> String {
    let kind = [&object.kind, object.group()].join(".");
    let steps = [kind.trim_end_matches('.'), object.namespace.as_deref().unwrap_or_default(), &object.name];
    Vec::from_iter(steps.into_iter().filter(|step| !step.is_empty())).join("/")
}
