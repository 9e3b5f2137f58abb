//! Terraform taints a resource whose create failed, and replaces it. The replacement resumes that create.

use std::sync::PoisonError;

use eks_engine::Error;
use eks_plugin::{Diagnostics, Value, ValueExt};
use serde_json::Value as Json;

use super::private::Private;
use super::report::warn;
use super::resource::Lifecycle;
use super::state;

/// Stands for an unknown value. It equals no value of an attribute that identifies a resource.
const UNKNOWN: &str = "(known after apply)";

/// The values that identify the resource which a create is planned for, in a form that private data can store. An
/// omitted argument that AWS chooses is left out, because a resumed create keeps AWS's choice.
pub(super) fn identity(planned: &Value, config: &Value) -> Json {
    let is_left_to_aws =
        |name: &str, value| name != "name" && value == &Value::Unknown && config.at(name).is_null();
    let told = planned.entries().filter(|(name, value)| !is_left_to_aws(name, *value));
    told.map(|(name, value)| (name.clone(), describe(value))).collect()
}

fn describe(planned: &Value) -> Json {
    match planned {
        Value::Unknown => UNKNOWN.into(),
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(describe).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), describe(value))).collect(),
    }
}

impl Lifecycle {
    /// Whether to skip a delete. It is skipped for a failed create that the same resource is about to resume.
    pub(super) fn keep_for_successor(
        &self,
        prior: &Value,
        private: &Private,
        diagnostics: &mut Diagnostics,
    ) -> bool {
        let is_resumed = private.successor.as_ref().is_some_and(|successor| self.is_same(prior, successor));
        if !is_resumed || !state::ledger(prior).is_unfinished {
            return false;
        }
        self.unfinished.lock().unwrap_or_else(PoisonError::into_inner).push(prior.clone());
        let warning = Error::new(format!(
            "{} {} is resumed, not deleted",
            self.definition.name(),
            prior.at("id").json()
        ));
        warn(
            diagnostics,
            warning.advise(
                "Its create had not finished. If this apply stops before it creates the resource, apply again \
                 before you destroy: until then, no state lists its objects.",
            ),
        );
        true
    }

    /// The state of the failed create that `planned` resumes, or null.
    pub(super) fn take_unfinished(&self, planned: &Value, config: &Value) -> Value {
        let successor = identity(planned, config);
        let mut unfinished = self.unfinished.lock().unwrap_or_else(PoisonError::into_inner);
        let index = unfinished.iter().position(|prior| self.is_same(prior, &successor));
        index.map(|index| unfinished.swap_remove(index)).unwrap_or_default()
    }

    fn is_same(&self, prior: &Value, successor: &Json) -> bool {
        let mut planned = prior.clone();
        Value::from_json(successor.clone())
            .entries()
            .for_each(|(name, value)| planned.set(name, value.clone()));
        self.replacing(prior, &planned).is_empty() && self.definition.is_same_resource(prior, &planned)
    }
}
