//! The keys and types inside nested arguments. Terraform passes those on unchecked, as dynamic values.

use eks_plugin::{AttributePath, Diagnostics, Value, ValueExt, diagnostic};

use super::{Attribute, Type};

/// Reports each unknown key, missing key and wrong type within the arguments of `root`. Returns whether there is none.
pub(super) fn check_structure(root: &Type, config: &Value, diagnostics: &mut Diagnostics) -> bool {
    let errors_before = diagnostics.errors.len();
    for argument in root.attributes() {
        let path = AttributePath::new(argument.name);
        Check { root, diagnostics }.value(&argument.value_type, config.at(argument.name), &path);
    }
    diagnostics.errors.len() == errors_before
}

/// The name among `valid` that `given` is most likely a misspelling of.
pub fn nearest<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No valid name is nearly as long, and the rest would only cost time.
    let given = String::from_iter(given.chars().take(100)).to_lowercase();
    // Edit distance alone would take `size` for a misspelling of `type`, not for the start of `size_gib`.
    let likeness = |name: &str| {
        strsim::jaro_winkler(&given, name) + strsim::normalized_damerau_levenshtein(&given, name)
    };
    valid.into_iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right)))
}

struct Check<'a> {
    root: &'a Type,
    diagnostics: &'a mut Diagnostics,
}

impl Check<'_> {
    fn value(&mut self, value_type: &Type, value: &Value, path: &AttributePath) {
        match (value_type, value) {
            (_, Value::Null | Value::Unknown)
            | (Type::String | Type::Text(_) | Type::Any, Value::String(_))
            | (Type::Number, Value::Number(_))
            | (Type::Bool, Value::Bool(_)) => {}
            (Type::List(item) | Type::Set(item), Value::List(items)) => {
                (0..).zip(items).for_each(|(index, each)| self.value(item, each, &path.clone().index(index)));
            }
            (Type::Map(item), Value::Map(entries)) => {
                entries.iter().for_each(|(key, each)| self.value(item, each, &path.clone().key(key.clone())));
            }
            (Type::Object(keys), Value::Map(_)) => self.object(keys, value, path),
            _ => self.refuse(path, format!("must be {}, not {}", expected(value_type), found(value))),
        }
    }

    fn object(&mut self, keys: &[Attribute], object: &Value, path: &AttributePath) {
        for (name, _) in object.entries().filter(|(name, _)| keys.iter().all(|key| key.name != *name)) {
            let path = path.clone().attribute(name.clone());
            self.refuse(&path, self.advice(keys, name, &path));
        }
        for key in keys {
            let (value, path) = (object.at(key.name), path.clone().attribute(key.name));
            match key.required && value.is_null() {
                true => self.refuse(&path, "is required; set it".to_owned()),
                false => self.value(&key.value_type, value, &path),
            }
        }
    }

    fn advice(&self, keys: &[Attribute], unknown: &str, path: &AttributePath) -> String {
        let path = path.to_string();
        if let Some(argument) = self.root.attributes().iter().find(|it| it.formerly == Some(path.as_str())) {
            return format!("is now the top-level argument {}; move the value there", argument.name);
        }
        let mut names = Vec::from_iter(keys.iter().map(|key| key.name));
        names.sort_unstable();
        let guess = nearest(unknown, names.iter().copied()).unwrap_or_default();
        format!("there is no such key. Did you mean {guess:?}? The valid keys are {}.", names.join(", "))
    }

    fn refuse(&mut self, path: &AttributePath, why: String) {
        self.diagnostics.add_error(diagnostic(
            format!("Invalid {path}"),
            format!("{path}: {why}"),
            path.clone(),
        ));
    }
}

fn expected(value_type: &Type) -> &'static str {
    match value_type {
        Type::String | Type::Text(_) => "a string",
        Type::Any => "any value",
        Type::Number => "a number",
        Type::Bool => "true or false",
        Type::List(_) | Type::Set(_) => "a list, written as [ ... ]",
        Type::Map(_) => "a map, written as { key = value }",
        Type::Object(_) => "an object, written as { key = value }",
    }
}

/// Names only the type, since the value may be sensitive.
fn found(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "a string",
        Value::Number(_) => "a number",
        Value::Bool(_) => "a bool",
        Value::List(_) => "a list",
        _ => "an object",
    }
}
