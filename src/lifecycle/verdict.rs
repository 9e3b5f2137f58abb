//! Decides whether a fault that a plan finds is an error or a warning.
//!
//! Terraform makes an ordinary plan before every destroy, and an error in that plan blocks the destroy. So a fault is
//! an error only if a change of the configuration causes it. A read writes drift back into the state, which makes an
//! unchanged configuration look changed, so the read also records the values that it overwrites.

use eks_engine::{Error, ErrorKind, Result};
use eks_plugin::{Value, ValueExt};

use crate::schema::{Attribute, Type};

/// The code of a [`not_yet`](Error::not_yet) error whose remedy this run has already planned. It needs no warning.
pub const PLANNED: &str = "Planned";
/// The entry in which a read records why it could not build the resource's graph.
pub(super) const PREREQUISITE: &str = "drift.prerequisite";

/// What a plan knows besides the prior state.
#[derive(Default)]
pub(super) struct Past {
    /// The applied values of the arguments that drift has overwritten. If the resource has disappeared, all its
    /// arguments.
    pub before_drift: Value,
    /// The state of the resource that this plan replaces, or null.
    pub predecessor: Value,
}

fn arguments(state_type: &Type) -> impl Iterator<Item = &Attribute> {
    state_type.attributes().iter().filter(|attribute| attribute.settable || attribute.name == "tags_all")
}

/// [`Past::before_drift`] after a read that has turned `prior` into `refreshed`.
pub(super) fn record_drift(state_type: &Type, earlier: &Value, prior: &Value, refreshed: &Value) -> Value {
    let mut record = Value::Null;
    // An import has never been applied.
    if super::state::is_imported(prior) {
        return record;
    }
    for argument in arguments(state_type) {
        let name = argument.name;
        let applied = recorded(earlier, name).unwrap_or(prior.at(name));
        if refreshed.is_null() || !argument.means_the_same(applied, refreshed.at(name)) {
            record.set(name, applied.clone());
        }
    }
    record
}

/// A recorded null stands for an argument that was omitted.
fn recorded<'a>(record: &'a Value, name: &str) -> Option<&'a Value> {
    record.entries().find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// Judges the faults of one plan. Each method returns the error, or else the warning to give, if any.
pub(super) struct Verdict<'a> {
    pub state_type: &'a Type,
    pub prior: &'a Value,
    pub planned: &'a Value,
    pub past: &'a Past,
}

impl Verdict<'_> {
    pub fn on_review(&self, fault: Error) -> Result<Option<Error>> {
        match fault.kind {
            ErrorKind::Stopped => Err(fault),
            ErrorKind::NotYet => {
                Ok((!fault.is(PLANNED)).then(|| may_yet_be_fixed(fault, !self.past.predecessor.is_null())))
            }
            _ if self.is_requested(&fault) => Err(fault),
            _ => Ok(Some(fault.advise(
                "This does not block `terraform destroy`, but an apply that changes this resource will fail.",
            ))),
        }
    }

    /// Without a blueprint the outputs are unknown. If this is the plan that an apply repeats, and the first plan
    /// knew them, a warning would end in Terraform's "inconsistent final plan" and hide the cause.
    pub fn on_blueprint(&self, fault: Error) -> Result<Option<Error>> {
        let is_update = !self.prior.is_null() && self.planned != self.prior;
        let is_news = is_update && self.prior.at(PREREQUISITE).is_null();
        let has_lost_its_cluster = self.state_type.parent_argument().is_some_and(|name| {
            fault.attribute.as_deref() == Some(name) && self.planned.at(name) == self.prior.at(name)
        }) && !fault.is(PLANNED);
        match fault.kind {
            ErrorKind::NotYet if is_news && has_lost_its_cluster => {
                Err(fault.advise("That has changed since the resource was last read; plan again."))
            }
            ErrorKind::NotYet => self.on_review(fault),
            _ if is_news && !blames_an_argument(&fault) => Err(fault),
            _ => self.on_review(fault),
        }
    }

    /// Whether the configuration, and not drift, leads to `fault`.
    fn is_requested(&self, fault: &Error) -> bool {
        let Past { before_drift, predecessor } = self.past;
        if !predecessor.is_null() || self.prior.is_null() && before_drift.is_null() {
            return true;
        }
        let is_edited = |argument: &Attribute| {
            let (name, planned) = (argument.name, self.planned.at(argument.name));
            let is_left_to_us = argument.computed.is_some() && planned.is_null();
            let is_current = !self.prior.is_null() && argument.means_the_same(self.prior.at(name), planned);
            let is_as_applied =
                recorded(before_drift, name).is_some_and(|old| argument.means_the_same(old, planned));
            !(is_left_to_us || is_current || is_as_applied)
        };
        let blamed = fault.attribute.as_deref().and_then(|path| path.split('.').next());
        let has_drifted = |name: &&str| !self.prior.is_null() && recorded(before_drift, name).is_some();
        let drifted = blamed.filter(has_drifted);
        arguments(self.state_type).filter(|it| drifted.is_none_or(|name| it.name == name)).any(is_edited)
    }
}

/// Judges a fault in a plan that uses defaults for its unknown arguments. Those defaults may have caused the fault, so
/// it is left to the apply's own plan. Only a service that fails or denies access gets a warning now.
pub(super) fn with_unknowns(fault: Error) -> Result<Option<Error>> {
    match fault.kind {
        ErrorKind::Stopped => Err(fault),
        ErrorKind::Fatal | ErrorKind::Transient(_) if fault.code.is_some() => {
            Ok(Some(may_yet_be_fixed(fault, false)))
        }
        _ => Ok(None),
    }
}

/// Whether the fault lies in the arguments, and not in a service that has failed or denied access.
pub(super) fn blames_an_argument(fault: &Error) -> bool {
    fault.kind == ErrorKind::Fatal && fault.code.is_none() && fault.attribute.is_some()
}

pub(super) fn may_yet_be_fixed(fault: Error, is_replacement: bool) -> Error {
    let otherwise = match is_replacement {
        true => "destroy this resource and then fail to create its replacement",
        false => "fail before it changes this resource",
    };
    fault.advise(format!(
        "If this apply takes care of that first, ignore this warning. Otherwise the apply will {otherwise}."
    ))
}

/// `-refresh=false` makes Terraform skip the ordinary plan before a destroy.
pub(super) fn with_way_to_destroy(error: Error) -> Error {
    match error.kind {
        ErrorKind::Stopped => error,
        _ => error.advise("To destroy in spite of this error, run `terraform destroy -refresh=false`."),
    }
}
