//! The release of a controller that may have been running before it was imported. Its pods must not restart for values
//! that only the provider would add, so those values are added with the next change that the user makes.

use std::borrow::Cow;

use async_trait::async_trait;
use eks_chart::Values;
use eks_engine::{Comparison, Job, Part, Result};
use eks_helm::Record;
use eks_kube::changes::Changes;
use serde_json::Value as Json;

use super::release::{LiveRelease, Release, ReleaseAt, is_installed_by_helm};

/// On the pods, so that a new role restarts them: credentials are only injected when a pod starts.
pub const POD_ROLE_ANNOTATION: &str = "terraform-provider-eks/role";

#[derive(Clone)]
pub struct Controller {
    pub release: Release,
    /// The values that the controller can run without. `None` if its pods have to restart anyway.
    pub additions: Option<Values>,
    /// Those of its values that came from [`with_defaults`](Self::with_defaults).
    pub defaults: Values,
}

impl From<Release> for Controller {
    fn from(release: Release) -> Self {
        Self { release, additions: None, defaults: Values::new() }
    }
}

impl Controller {
    /// Like [`Release::dry_run`], given the latest revision. Returns what an upgrade changes.
    pub async fn dry_run(&self, record: Option<&Record>) -> Result<Changes> {
        self.over(record).dry_run_over(record, "chart").await
    }

    /// The paths of the values that would be dropped or changed by taking over a release that Helm installed.
    pub fn overridden(&self, record: &Record) -> Vec<String> {
        if is_installed_by_helm(record) {
            let release = self.over(Some(record));
            let mut wanted = release.values.clone();
            eks_chart::values::merge(&mut wanted, release.secret_values.0.clone());
            lost(&record.values, &wanted)
        } else {
            Vec::new()
        }
    }

    fn over(&self, record: Option<&Record>) -> Cow<'_, Release> {
        let deferring = record.and_then(|record| self.deferring_defaults(record));
        deferring.map_or_else(|| self.sparing_additions(record), Cow::Owned)
    }

    pub(super) fn sparing_additions(&self, record: Option<&Record>) -> Cow<'_, Release> {
        let spared = record.zip(self.additions.as_ref()).and_then(|(record, additions)| {
            if has_role_annotation(&record.values) {
                return None;
            }
            let mut values = self.release.values.clone();
            spare(&mut values, additions, &record.values);
            (is_installed_by_helm(record) || values == record.values)
                .then(|| Release { values, ..self.release.clone() })
        });
        spared.map_or(Cow::Borrowed(&self.release), Cow::Owned)
    }
}

/// Charts take their pods' annotations at different paths.
fn has_role_annotation(values: &Values) -> bool {
    values.contains_key(POD_ROLE_ANNOTATION)
        || values.values().filter_map(Json::as_object).any(has_role_annotation)
}

/// Removes from `wanted` the `additions` that `live` lacks. A list with the same items as the live one gets the live
/// order.
pub(super) fn spare(wanted: &mut Values, additions: &Values, live: &Values) {
    let nothing = Values::new();
    wanted.retain(|key, value| {
        let (added, live) = (additions.get(key).unwrap_or(&Json::Null), live.get(key).unwrap_or(&Json::Null));
        let is_spent = match value {
            Json::Object(inner) => {
                spare(inner, added.as_object().unwrap_or(&nothing), live.as_object().unwrap_or(&nothing));
                inner.is_empty()
            }
            Json::Array(items) => {
                let (added, live) = (items_of(added), items_of(live));
                items.retain(|item| live.contains(item) || !added.contains(item));
                if items.len() == live.len() && live.iter().all(|item| items.contains(item)) {
                    *items = live.to_vec();
                }
                items.is_empty()
            }
            scalar => scalar == added,
        };
        !(is_spent && live.is_null() && !added.is_null())
    });
}

fn lost(live: &Values, wanted: &Values) -> Vec<String> {
    let paths = live.iter().flat_map(|(key, value)| match (value, wanted.get(key)) {
        (Json::Object(live), Some(Json::Object(wanted))) => {
            lost(live, wanted).into_iter().map(|path| format!("{key}.{path}")).collect()
        }
        (_, Some(same)) if same == value => Vec::new(),
        _ => vec![key.clone()],
    });
    paths.collect()
}

fn items_of(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[async_trait]
impl Part for Controller {
    type Remote = ReleaseAt;

    fn remote(&self) -> &ReleaseAt {
        &self.release.at
    }

    fn compare(&self, live: &LiveRelease, comparison: &mut Comparison) {
        self.over(Some(&live.record)).compare(live, comparison);
    }

    fn inputs(&self) -> Option<String> {
        self.release.inputs()
    }

    async fn prepare(&self, live: Option<&LiveRelease>) -> Result<()> {
        self.over(live.map(|live| &live.record)).prepare(live).await
    }

    async fn create(&self, job: &Job) -> Result<()> {
        self.release.create(job).await
    }

    async fn update(&self, live: &LiveRelease, job: &Job) -> Result<()> {
        self.over(Some(&live.record)).update(live, job).await
    }

    async fn await_ready(&self, live: &LiveRelease, job: &Job) -> Result<()> {
        self.release.await_ready(live, job).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_additions_that_the_live_release_lacks_are_left_out() {
        let object = |json: Json| json.as_object().unwrap().clone();
        let additions =
            object(json!({"region": "r", "vpc": "v", "env": ["a"], "args": ["x"], "pod": {"role": "1"}}));
        let mut wanted = object(json!({
            "region": "r", "vpc": "v", "env": ["a"], "args": ["x", "y", "z"], "pod": {"role": "1"}, "new": {}, "gone": null,
        }));
        spare(&mut wanted, &additions, &object(json!({"vpc": "old", "args": ["z", "y"]})));
        assert_eq!(wanted, object(json!({"vpc": "v", "args": ["z", "y"], "new": {}, "gone": null})));
    }
}
