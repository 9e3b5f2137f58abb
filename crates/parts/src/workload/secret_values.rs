//! A release's write-only values, which must not appear in an error.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_chart::Values;
use eks_engine::Error;
use serde_json::Value as Json;

/// Empty during a read, which does not have the configuration.
#[derive(Clone, Default)]
pub struct SecretValues(pub Values);

impl SecretValues {
    /// A template or the API server may quote a value as it is, with escapes, or in base64.
    pub(super) fn hide_in(&self, error: Error) -> Error {
        Error { message: self.hidden_in(&error.message), ..error }
    }

    pub fn hidden_in(&self, message: &str) -> String {
        let mut texts = Vec::new();
        self.0.values().for_each(|value| collect(value, &mut texts));
        // Hiding shorter texts would garble the message.
        texts.retain(|text| text.len() > 2);
        let spellings = |text: &String| {
            let quoted = Json::from(text.as_str()).to_string();
            [text.clone(), quoted[1..quoted.len() - 1].to_owned(), STANDARD.encode(text)]
        };
        let mut spellings = Vec::from_iter(texts.iter().flat_map(spellings));
        spellings.sort_by_key(|text| std::cmp::Reverse(text.len()));
        spellings.iter().fold(message.to_owned(), |message, text| message.replace(text, "(hidden)"))
    }
}

fn collect(value: &Json, texts: &mut Vec<String>) {
    match value {
        Json::String(text) => texts.push(text.clone()),
        Json::Number(number) => texts.push(number.to_string()),
        Json::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Json::Object(fields) => fields.values().for_each(|field| collect(field, texts)),
        Json::Null | Json::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_spelling_of_each_value_is_hidden() {
        let values = json!({"a": {"b": ["hunter\"2"]}, "pin": 4711, "on": true});
        let secret = SecretValues(values.as_object().unwrap().clone());
        let error = Error::new(r#"hunter"2, "hunter\"2", aHVudGVyIjI= and 4711 are not true"#);
        assert_eq!(
            secret.hide_in(error).message,
            r#"(hidden), "(hidden)", (hidden) and (hidden) are not true"#
        );
    }
}
