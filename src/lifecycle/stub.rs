//! The state of a resource that has been moved here and not imported yet. It contains only an import id.

use eks_engine::{Error, Result};
use eks_plugin::{Value, ValueExt};

use super::predecessor::{Origin, Predecessor};
use crate::schema::Output;

/// Only a stub has this entry. Its value is the type that the resource was moved from.
const MOVED_FROM: &str = "drift.moved_from";

pub(super) fn is_stub(state: &Value) -> bool {
    !state.at(MOVED_FROM).is_null()
}

pub(super) fn for_move(predecessors: &[Predecessor], source_type: &str, source: &Value) -> Result<Value> {
    let Some(predecessor) = predecessors.iter().find(|known| known.type_name == source_type) else {
        let names = Vec::from_iter(predecessors.iter().map(|known| known.type_name)).join(" or ");
        let only = if names.is_empty() { names } else { format!(", only from {names}") };
        return Err(Error::new(format!("it cannot be moved from {source_type}{only}"))
            .advise("Use a `removed` block with destroy = false, and an `import` block."));
    };
    let Origin { id, arn } = (predecessor.origin)(source)?;
    let mut stub = Value::Null;
    stub.set("id", id.encode());
    stub.set(MOVED_FROM, source_type.to_owned().encode());
    if let Some(arn) = arn {
        stub.set("region", Some(arn.region().to_owned()).filter(|region| !region.is_empty()).encode());
        stub.set("ownership.account_id", arn.account().to_owned().encode());
    }
    Ok(stub)
}

/// A stub lists no parts, so destroying it would silently leave them all behind.
pub(super) fn refuse_destroy() -> Error {
    Error::new("it has been moved here, and no apply has taken it over yet")
        .advise("Apply it first, or use `terraform state rm` to forget it and leave it running.")
}
