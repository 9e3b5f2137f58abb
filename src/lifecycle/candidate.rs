//! What a survey of a cluster tries to import, and what it has found.

use eks_plugin::{Value, ValueExt};

/// The code of an import's error which says that the object is for another type of resource.
pub const OTHER_TYPE: &str = "OtherType";

pub struct Candidate {
    /// How messages name the object. Of the types that have a candidate with the same title, the first that imports it
    /// lists it.
    pub title: String,
    pub id: String,
    /// Arguments that the import leaves out and that a configuration needs, by name.
    pub arguments: Vec<(&'static str, Value)>,
    /// Why it is not to be listed, although the user may expect it.
    pub obstacle: Option<String>,
}

impl Candidate {
    pub fn new(title: String, id: String) -> Self {
        Self { title, id, arguments: Vec::new(), obstacle: None }
    }

    /// One for each name, with the id `CLUSTER/NAME`.
    pub fn named(noun: &str, cluster: &str, names: impl IntoIterator<Item = String>) -> Vec<Self> {
        names
            .into_iter()
            .map(|name| Self::new(format!("{noun} {name}"), format!("{cluster}/{name}")))
            .collect()
    }
}

#[derive(Clone)]
pub struct Found {
    pub type_name: &'static str,
    pub title: String,
    /// As after an import and a refresh.
    pub state: Value,
    /// The arguments that are set.
    pub configuration: Value,
    /// The references of the objects that no other resource can have.
    pub(super) owned: Vec<String>,
}

impl Found {
    /// Whether an argument, an output or a part has exactly this text.
    pub fn mentions(&self, text: &str) -> bool {
        fn has(value: &Value, text: &str) -> bool {
            match value {
                Value::List(items) => items.iter().any(|item| has(item, text)),
                Value::Map(entries) => entries.values().any(|entry| has(entry, text)),
                other => other.as_str() == Some(text),
            }
        }
        has(&self.state, text)
    }

    /// The texts in the list at `path`.
    pub fn texts(&self, path: &str) -> Vec<String> {
        let Value::List(items) = self.state.at(path) else { return Vec::new() };
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}
