//! YAML as Helm and Kubernetes read and write it: version 1.1, limited to what JSON can hold.

mod read;
pub(crate) mod scalar;
mod size;
pub(crate) mod write;

pub use read::{Document, MAX_ALIAS_BYTES, MAX_DEPTH, Reader};
use serde_json::Value;
pub(crate) use size::measure;

use crate::Result;

/// The documents of a manifest or a CRD file, without the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    let values = Reader::new(text).map(|document| Ok(document?.value));
    values.filter(|value| !matches!(value, Ok(Value::Null))).collect()
}

/// The first document, or null. What follows it is not read.
pub(crate) fn first_document(text: &str) -> Result<Value> {
    Reader::new(text).next().map_or(Ok(Value::Null), |document| Ok(document?.value))
}

/// A scalar where Helm expects a string: `1.5` and `true` count as their text.
pub(crate) fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Writes a value that was read from YAML or JSON, so that Kubernetes reads the same value from the text.
pub fn text(value: &Value) -> Option<String> {
    write::to_yaml(&crate::template::Value::from_object(value), write::Dialect::Pretty)
        .ok()
        .map(|text| text + "\n")
}
