//! Writes values as HCL. Every text stays text: nothing in it starts a template.

use std::fmt::Write;

use eks_plugin::{Value, ValueExt};

/// The braces of a block, with an argument for each entry of `object` that is set.
pub fn body(object: &Value) -> String {
    expression(object, 0)
}

pub fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let _ = match letter {
            '"' | '\\' => write!(escaped, "\\{letter}"),
            '\n' => write!(escaped, "\\n"),
            // Doubling the sign would be ambiguous after another such sign.
            '$' | '%' if letters.peek() == Some(&'{') => write!(escaped, "\\u{:04x}", u32::from(letter)),
            _ if letter.is_control() => write!(escaped, "\\u{:04x}", u32::from(letter)),
            _ => write!(escaped, "{letter}"),
        };
    }
    format!("\"{escaped}\"")
}

fn expression(value: &Value, depth: usize) -> String {
    let (indent, inner) = ("  ".repeat(depth), "  ".repeat(depth + 1));
    match value {
        Value::String(text) => heredoc(text, depth).unwrap_or_else(|| quoted(text)),
        Value::List(items)
            if items.iter().all(|item| item.as_str().is_some_and(|text| !text.contains('\n'))) =>
        {
            format!("[{}]", Vec::from_iter(items.iter().filter_map(Value::as_str).map(quoted)).join(", "))
        }
        Value::List(items) => {
            // A comma cannot follow the word that ends a heredoc.
            let item = |item: &Value| item.as_str().map_or_else(|| expression(item, depth + 1), quoted);
            format!(
                "[\n{}{indent}]",
                String::from_iter(items.iter().map(|it| format!("{inner}{},\n", item(it))))
            )
        }
        Value::Map(_) => {
            let set = value.entries().filter(|(_, value)| !value.is_null());
            let lines =
                set.map(|(name, value)| format!("{inner}{} = {}\n", key(name), expression(value, depth + 1)));
            match String::from_iter(lines) {
                lines if lines.is_empty() => "{}".to_owned(),
                lines => format!("{{\n{lines}{indent}}}"),
            }
        }
        other => other.json(),
    }
}

fn key(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        && !["for", "null"].contains(&name);
    if is_identifier { name.to_owned() } else { quoted(name) }
}

/// Several lines as they are, if a heredoc gives exactly them.
fn heredoc(text: &str, depth: usize) -> Option<String> {
    let is_plain =
        |line: &str| line.trim() != "EOT" && !line.trim().is_empty() && !line.contains(char::is_control);
    let fits = text.ends_with('\n')
        && !text.starts_with(char::is_whitespace)
        && !["${", "%{"].iter().any(|sign| text.contains(sign))
        && text.split_terminator('\n').all(is_plain);
    let indent = "  ".repeat(depth);
    let lines = text.lines().map(|line| format!("{indent}  {line}\n"));
    fits.then(|| format!("<<-EOT\n{}{indent}EOT", String::from_iter(lines)))
}
