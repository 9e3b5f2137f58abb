//! Describes how a plan changes each object. Terraform hides the manifest itself, since it may contain Secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use eks_kube::Object;
use eks_kube::changes::changed_fields;
use serde_json::Value as Json;

use super::content::identity;

const PATHS_SHOWN: usize = 10;

/// What the state has, by key.
#[derive(Default)]
pub struct Earlier {
    pub objects: BTreeMap<String, Arc<Object>>,
    pub revisions: BTreeMap<String, String>,
    /// An import records only which objects there are.
    pub is_imported: bool,
}

impl Earlier {
    /// The value of `revisions` once the manifest has `objects`.
    pub fn revise(
        &self,
        objects: &BTreeMap<String, Arc<Object>>,
        shows_values: bool,
    ) -> BTreeMap<String, String> {
        let keys = BTreeMap::from_iter(self.objects.iter().map(|(key, object)| (identity(object), key)));
        let revise = |(key, new): (&String, &Arc<Object>)| {
            let old_key = keys.get(&identity(new)).copied().unwrap_or(key);
            let (old, latest) = (self.objects.get(old_key), self.revisions.get(old_key));
            let number = latest
                .and_then(|text| text.strip_prefix("revision ")?.split(':').next()?.parse::<u32>().ok());
            let revision = match (old, latest) {
                (Some(old), Some(latest)) if old == new => latest.clone(),
                (Some(old), None) if old == new => "revision 0: imported".to_owned(),
                _ => {
                    let change = self.describe(old.map(|old| &**old), new, shows_values && !new.is_secret());
                    format!("revision {}: {change}", number.unwrap_or_default().saturating_add(1))
                }
            };
            (key.clone(), revision)
        };
        objects.iter().map(revise).collect()
    }

    fn describe(&self, old: Option<&Object>, new: &Object, shows_values: bool) -> String {
        let (summary, before) = match old {
            None => ("added".to_owned(), &Json::Null),
            Some(_) if self.is_imported => ("applied to the imported object".to_owned(), &Json::Null),
            Some(old) if old.is_same(new) => ("changed".to_owned(), &old.body),
            Some(old) => (format!("{new} takes the place of {old}"), &Json::Null),
        };
        let changes = changed_fields(before, &new.body);
        if shows_values {
            let lines = changes.iter().map(|(path, old, new)| match old {
                Json::Null => format!("\n{path} = {new}"),
                _ => format!("\n{path} = {old} -> {new}"),
            });
            return summary + &String::from_iter(lines);
        }
        let paths =
            Vec::from_iter(changes.iter().take(PATHS_SHOWN).map(|(path, ..)| path.as_str())).join(", ");
        match changes.len() {
            _ if before.is_null() => summary,
            0..=PATHS_SHOWN => format!("{summary} {paths}"),
            count => format!("{summary} {paths} and {} more", count - PATHS_SHOWN),
        }
    }
}
