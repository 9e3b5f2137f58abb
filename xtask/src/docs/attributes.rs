//! A page's tables of arguments and attributes, from the schema as Terraform reports it.

use eks_sandbox::Json;
use serde_json::Value;

/// Every resource has these attributes, so one guide explains them and their keys.
const IN_STATE_GUIDE: [&str; 3] = ["parts", "drift", "ownership"];

pub fn sections(block: &Value) -> Vec<String> {
    let mut rows = Vec::new();
    collect_rows(block, "", &mut rows);
    let (outputs, arguments): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.is_output);
    let section = |(heading, rows): (&str, Vec<Row>)| {
        let rows = Vec::from_iter(rows.into_iter().map(|row| row.text)).join("\n");
        (!rows.is_empty())
            .then(|| format!("## {heading}\n\n| Name | Type | Description |\n|---|---|---|\n{rows}"))
    };
    [("Arguments", arguments), ("Attributes", outputs)].into_iter().filter_map(section).collect()
}

/// A function's parameters in their order, and its result.
pub fn signature(function: &Value) -> String {
    let rows = function["parameters"].items().iter().map(|parameter| {
        let kind = if parameter["type"] == "dynamic" { "object" } else { parameter["type"].text() };
        format!("| `{}` | {kind} | {} |\n", parameter["name"].text(), parameter["description"].text())
    });
    format!(
        "## Parameters\n\n| Name | Type | Description |\n|---|---|---|\n{}\n## Result\n\n{}",
        String::from_iter(rows),
        function["description"].text()
    )
}

struct Row {
    is_output: bool,
    text: String,
}

/// A row for each attribute and block, the required first, each followed by those within it.
fn collect_rows(object: &Value, prefix: &str, rows: &mut Vec<Row>) {
    let mut attributes: Vec<_> =
        object["attributes"].fields().chain(object["block_types"].fields()).collect();
    attributes.sort_by_key(|(name, attribute)| (attribute["required"] != true, *name));
    for (name, attribute) in attributes {
        let (block, nested) = (&attribute["block"], &attribute["nested_type"]);
        let description = if block.is_null() { attribute } else { block }["description"].text();
        // A nested argument is dynamic to Terraform. Its description ends in its type and a table of its keys.
        let (description, keys) = description.split_once("\n\nType: ").unwrap_or((description, ""));
        let (kind, step) = match (attribute["nesting_mode"].text(), nested["nesting_mode"].text()) {
            ("single", _) => ("block".to_owned(), "."),
            ("list", _) => ("block, repeatable".to_owned(), "."),
            (_, "single") => ("object".to_owned(), "."),
            _ if attribute["type"] == "dynamic" => (keys.lines().next().unwrap_or("any").to_owned(), ""),
            (_, "") => (type_name(&attribute["type"]), ""),
            (_, collection) => (format!("{collection} of objects"), "[*]."),
        };
        let flags =
            ["required", "sensitive", "write_only"].into_iter().filter(|flag| attribute[flag] == true);
        let flags: String = flags.map(|flag| format!(", {}", flag.replace('_', "-"))).collect();
        let description = description.replace('|', "\\|");
        if prefix.is_empty() && IN_STATE_GUIDE.contains(&name.as_str()) {
            let link = format!("See [`{name}`](../guides/state.md#{name}).");
            rows.push(Row { is_output: true, text: format!("| `{name}` | {kind} | {description} {link} |") });
            continue;
        }
        rows.push(Row {
            is_output: attribute["computed"] == true && attribute["optional"] != true,
            text: format!("| `{prefix}{name}` | {kind}{flags} | {description} |"),
        });
        let keys = keys.lines().filter(|line| line.starts_with("| `"));
        rows.extend(keys.map(|line| Row { is_output: false, text: line.to_owned() }));
        collect_rows(if block.is_null() { nested } else { block }, &format!("{prefix}{name}{step}"), rows);
    }
}

/// `["set", "string"]` as `set(string)`.
fn type_name(kind: &Value) -> String {
    match kind.as_str() {
        Some(plain) => plain.to_owned(),
        None => format!("{}({})", kind[0].text(), type_name(&kind[1])),
    }
}
