//! Terraform's private data. It carries facts from a read to the plan, and from a plan to the second plan and the
//! delete of a replacement. A state keeps `before_drift` and `leads`.

use eks_engine::Leads;
use eks_plugin::{Value, ValueExt};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Private {
    /// The first plan had a prior state, so a second plan without one is that of a replacement. A tainted
    /// resource has no first plan.
    pub has_prior_state: bool,
    /// That prior state, until the second plan takes it.
    prior: Json,
    /// The first plan knew of the replacement, and has warned of it.
    pub is_forced_replacement: bool,
    /// See [`Past`](super::verdict::Past).
    before_drift: Json,
    /// They only let the next refresh start some requests early, so they may be missing or outdated.
    pub leads: Leads,
    /// The planned state of a create, for the delete of the tainted resource that it may replace.
    pub successor: Option<Json>,
}

impl Private {
    /// A first plan gets empty bytes, which decode to the default.
    pub fn decode(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    /// The private data of a state. For most resources it is empty.
    pub fn for_state(before_drift: &Value, leads: Leads) -> Vec<u8> {
        match before_drift.is_null() && leads.is_empty() {
            true => Vec::new(),
            false => Self { before_drift: to_json(before_drift), leads, ..Self::default() }.encode(),
        }
    }

    pub fn before_drift(&self) -> Value {
        Value::from_json(self.before_drift.clone())
    }

    pub fn set_prior(&mut self, prior: &Value) {
        self.prior = to_json(prior);
    }

    pub fn take_prior(&mut self) -> Value {
        Value::from_json(self.prior.take())
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}

fn to_json(value: &Value) -> Json {
    serde_json::from_str(&value.json()).unwrap_or_default()
}
