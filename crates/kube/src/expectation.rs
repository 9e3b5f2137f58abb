//! Waits for a condition or a field that the caller names.

use std::fmt;
use std::str::FromStr;

use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::conditions::is_current;
use crate::fields::{items, text};
use crate::{Address, Api, Backoff, Detail, Error, Result};

const LONGEST_PATH: usize = 256;
/// The time that the parser takes grows exponentially with nesting.
const MOST_BRACKETS: usize = 6;

/// A JSONPath expression, as RFC 9535 or kubectl writes it.
#[derive(Clone)]
pub struct FieldPath(String);

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
        let bare = bare.strip_prefix('$').unwrap_or(bare);
        let path = format!("${}{bare}", if bare.starts_with(['.', '[']) { "" } else { "." });
        if text.len() > LONGEST_PATH || text.matches(['[', '(']).count() > MOST_BRACKETS {
            return Err(format!(
                "is too long; use at most {LONGEST_PATH} characters and {MOST_BRACKETS} pairs of brackets"
            ));
        }
        match Value::Null.query(&path) {
            Ok(_) => Ok(Self(path)),
            Err(_) => Err(format!(
                "{text:?} is not a JSONPath; write it like \"status.phase\" or \"metadata.labels['example.com/a']\""
            )),
        }
    }
}

#[derive(Clone)]
pub enum Expectation {
    /// Type and status are compared without regard to case, as kubectl does.
    Condition { name: String, status: String },
    /// Without a value, any value that is not empty will do.
    Field { path: FieldPath, value: Option<String> },
}

impl Expectation {
    /// Why `object` does not meet this, or `None` if it does. Never quotes a field, which may be a secret.
    fn shortfall(&self, object: &Value) -> Option<String> {
        match self {
            Self::Condition { name, status } => {
                let mut conditions = items(object, "/status/conditions").iter();
                match conditions
                    .find(|it| text(it, "/type").eq_ignore_ascii_case(name) && is_current(object, it))
                {
                    Some(found) if text(found, "/status").eq_ignore_ascii_case(status) => None,
                    Some(found) => {
                        let reasons = ["/status", "/reason", "/message"].map(|field| text(found, field));
                        Some(format!(
                            "it is {}",
                            Vec::from_iter(reasons.into_iter().filter(|it| !it.is_empty())).join(": ")
                        ))
                    }
                    None => Some("its controller has not reported that condition".to_owned()),
                }
            }
            Self::Field { path, value } => {
                let is_empty =
                    |found: &&Value| [Value::Null, "".into(), Value::Array(Vec::new())].contains(found);
                let found =
                    Vec::from_iter(object.query(&path.0).into_iter().flatten().filter(|it| !is_empty(it)));
                let spelling =
                    |found: &Value| found.as_str().map_or_else(|| found.to_string(), str::to_owned);
                match found.iter().any(|found| value.as_ref().is_none_or(|value| spelling(found) == *value)) {
                    true => None,
                    false if found.is_empty() => Some("the field is not set".to_owned()),
                    false => Some("the field has another value".to_owned()),
                }
            }
        }
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition { name, status } => write!(f, "the condition {name} = {status}"),
            Self::Field { path, .. } => write!(f, "the expected {}", path.0.trim_start_matches(['$', '.'])),
        }
    }
}

impl Api {
    /// Polls the object until it meets `expectation`.
    pub async fn wait_for(&self, address: &Address, expectation: &Expectation) -> Result<()> {
        let (mut backoff, mut reported) = (Backoff::until(self.deadline), String::new());
        loop {
            let deleted =
                || Error::Failed(format!("{} was deleted before it had {expectation}", address.label));
            let object = self.get(address, Detail::Whole).await?.ok_or_else(deleted)?;
            let Some(why) = expectation.shortfall(&object) else { return Ok(()) };
            let state = format!("{} lacks {expectation}; {why}", address.label);
            self.report(state.clone(), &mut reported);
            if !backoff.pause().await {
                return Err(Error::Timeout { pending: vec![state] });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_found_in_each_notation_and_stale_conditions_do_not_count() {
        let conditions = json!([
            {"type": "Ready", "status": "True", "observedGeneration": 1},
            {"type": "Synced", "status": "False", "reason": "Denied"},
        ]);
        let object = json!({"metadata": {"generation": 2}, "status": {"count": 3, "hosts": [], "conditions": conditions}});
        let field = |path: &str, value: Option<&str>| {
            Expectation::Field { path: path.parse().unwrap(), value: value.map(str::to_owned) }
                .shortfall(&object)
        };
        for path in ["status.count", ".status.count", "{.status.count}", "$.status['count']"] {
            assert_eq!((field(path, Some("3")), field(path, None)), (None, None), "{path}");
        }
        assert_eq!(field("status.conditions[?(@.type=='Synced')].reason", Some("Denied")), None);
        assert_eq!(field("status.count", Some("4")).unwrap(), "the field has another value");
        assert_eq!(field("status.hosts", None).unwrap(), "the field is not set");
        assert!("status.[".parse::<FieldPath>().is_err());

        let condition = |name: &str, status: &str| {
            Expectation::Condition { name: name.into(), status: status.into() }.shortfall(&object)
        };
        assert_eq!(condition("synced", "false"), None);
        assert_eq!(condition("Synced", "True").unwrap(), "it is False: Denied");
        assert!(condition("Ready", "True").is_some());
    }
}
