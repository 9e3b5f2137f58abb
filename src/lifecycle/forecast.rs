//! Keeps what an update will not change out of the plan, and names what it deletes.
//!
//! An apply plans again, and must not contradict the first plan although other resources have changed the world by then.
//! So a forecast compares the graph of the old arguments with that of the new ones, both built in the same world, and
//! applies only their difference to the state. If the apply ends with other parts, the next refresh records them.

use std::collections::BTreeMap;

use eks_engine::{Graph, Outline, Outlined, Run};
use eks_plugin::{Value, ValueExt};

use super::context::Context;
use super::definition::AnyBlueprint;
use super::resource::Lifecycle;
use super::state;

/// Changing only these leaves every output as it is, apart from that of a part with other inputs.
const COSMETIC: [&str; 3] = ["tags", "tags_all", "timeouts"];

pub(super) struct Forecast {
    old: Outline,
    new: Outline,
    /// The titles of the objects that the update deletes.
    pub deleted: Vec<String>,
}

impl Lifecycle {
    /// Whether `planned` differs from `prior` in nothing but tags and timeouts.
    pub(super) fn is_cosmetic(&self, prior: &Value, planned: &Value) -> bool {
        let mut others = self.state_type.attributes().iter().filter(|it| !COSMETIC.contains(&it.name));
        others.all(|it| prior.at(it.name) == planned.at(it.name))
    }

    /// The outline of the state's arguments. `None` unless the state lists exactly their parts. Call it before the new
    /// blueprint is built, because the latest blueprint tells other resources what is planned.
    pub(super) async fn former_outline(&self, context: &Context, run: &Run) -> Option<Outline> {
        let (prior, ledger) = (&context.prior, state::ledger(&context.prior));
        let is_listed = |(name, drift): (&String, &String)| {
            ledger.parts.contains_key(name) && drift != eks_engine::NO_LONGER_WANTED
        };
        let is_whole = ledger.owner.is_some()
            && !ledger.is_unfinished
            && state::strings(prior.at("drift")).iter().all(is_listed);
        if !context.changing || !is_whole {
            return None;
        }
        let arguments = self.arguments_in(prior).ok()?;
        let before = self.context(prior, prior, context.phase).ok()?;
        Some(run.retry(|| arguments.blueprint(&before)).await.ok()?.graph.outline())
    }

    pub(super) fn forecast(
        &self,
        old: Outline,
        context: &Context,
        planned: &Value,
        blueprint: &AnyBlueprint,
    ) -> Forecast {
        let (prior, new) = (&context.prior, blueprint.graph.outline());
        let deleted = deleted(&old, &new, &blueprint.graph, context);
        // An object whose id AWS assigns can be replaced under the same outline.
        let is_foreseeable =
            !blueprint.has_assigned_id() || self.is_cosmetic(prior, planned) && !has_drifted(prior);
        Forecast { old: if is_foreseeable { old } else { Outline::new() }, new, deleted }
    }
}

fn has_drifted(prior: &Value) -> bool {
    prior.at("drift").entries().next().is_some()
}

fn deleted(old: &Outline, new: &Outline, graph: &Graph, context: &Context) -> Vec<String> {
    let (listed, wanted) =
        (context.prior_parts(), std::collections::BTreeSet::from_iter(new.values().map(|it| &it.reference)));
    let is_deleted = |(name, part): &(&String, &Outlined)| {
        let is_gone = !wanted.contains(&part.reference) && listed.contains_key(*name);
        part.is_owned && is_gone && !graph.hands_over(name)
    };
    old.iter().filter(is_deleted).map(|(_, part)| part.title.clone()).collect()
}

impl Forecast {
    /// Makes known what stays of `parts`, `ownership` and the outputs that `planned` has as unknown.
    pub fn apply(&self, prior: &Value, planned: &mut Value, is_cosmetic: bool) {
        if self.old.is_empty() {
            return;
        }
        let unknown =
            Vec::from_iter(planned.entries().filter(|(_, it)| !it.is_known()).map(|(name, _)| name.clone()));
        for name in unknown.iter().filter(|name| !COSMETIC.contains(&name.as_str())) {
            let [old, new] =
                [&self.old, &self.new].map(|it| it.get(name).and_then(|part| part.inputs.as_ref()));
            let stays = match new {
                Some(_) => old == new && prior.at("drift").at(name).is_null(),
                None => is_cosmetic && !has_drifted(prior),
            };
            if stays {
                planned.set(name, prior.at(name).clone());
            }
        }
        let mut parts =
            self.changed(prior.at("parts"), |old, new| old.reference == new.reference, |_| Value::Unknown);
        // The repair of a part that has drifted may create another object.
        parts.extend(
            prior
                .at("drift")
                .entries()
                .map(|(name, _)| name)
                .filter(|name| self.new.contains_key(*name))
                .map(|name| (name.clone(), Value::Unknown)),
        );
        planned.set("parts", Value::Map(parts));
        let stage = |part: &Outlined| Value::Number(part.stage.into());
        planned.set("ownership", prior.at("ownership").clone());
        planned.set(
            "ownership.stages",
            Value::Map(self.changed(prior.at("ownership.stages"), |old, new| old.stage == new.stage, stage)),
        );
    }

    /// `stored`, which has a value for each part, with the values of the parts that are added, changed or removed.
    fn changed(
        &self,
        stored: &Value,
        is_same: fn(&Outlined, &Outlined) -> bool,
        value: impl Fn(&Outlined) -> Value,
    ) -> BTreeMap<String, Value> {
        let kept = stored
            .entries()
            .filter(|(name, _)| self.new.contains_key(*name) || !self.old.contains_key(*name));
        let mut all = BTreeMap::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())));
        let changed =
            self.new.iter().filter(|(name, new)| self.old.get(*name).is_none_or(|old| !is_same(old, new)));
        all.extend(changed.map(|(name, part)| (name.clone(), value(part))));
        all
    }
}

/// Terraform accepts only the values that the plan knew, so `state` keeps those of `parts` and `ownership`.
pub(super) fn keep_planned(state: &mut Value, planned: &Value) {
    let Value::Map(foreseen) = planned.at("parts") else { return };
    let actual = BTreeMap::from_iter(state.at("parts").entries());
    let part = |(name, value): (&String, &Value)| match value {
        Value::Unknown => (name.clone(), actual.get(name).map_or(Value::Null, |it| (*it).clone())),
        known => (name.clone(), known.clone()),
    };
    let parts = Value::Map(foreseen.iter().map(part).collect());
    if parts != *state.at("parts") {
        tracing::warn!("the parts differ from the plan's, and the next refresh records them");
    }
    state.set("parts", parts);
    state.set("ownership", planned.at("ownership").clone());
}
