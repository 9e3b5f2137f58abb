//! Handles changes of spelling that keep the meaning: a comment in YAML, the order of a set, a default that is written
//! out.
//!
//! A plan always contains the configuration's spelling. Terraform would accept the prior spelling too, but not in the
//! apply's second plan if an unknown value made the first plan use the new one. So a change of spelling is an update of
//! the state alone.

use eks_plugin::{Value, ValueExt, is_write_only};

use crate::schema::{Attribute, Type};

/// `planned` with every argument as `config` spells it.
pub(super) fn as_written(root: &Type, mut planned: Value, config: &Value) -> Value {
    for argument in root.attributes().iter().filter(|each| each.settable && !is_write_only(each.name)) {
        let written = config.at(argument.name);
        if argument.computed.is_none() || !written.is_null() {
            planned.set(argument.name, written.clone());
        }
    }
    planned
}

/// Whether an update changes nothing but spelling.
pub(super) fn is_respelling(root: &Type, prior: &Value, planned: &Value) -> bool {
    let is_kept = |each: &Attribute| each.means_the_same(prior.at(each.name), planned.at(each.name));
    !prior.is_null() && !planned.is_null() && root.attributes().iter().all(is_kept)
}
