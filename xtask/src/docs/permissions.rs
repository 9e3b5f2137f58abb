//! What the pages and the guide say of the provider's own permissions, from crates/parts/permissions.toml.

use anyhow::{Context, Result};
use eks_sandbox::{Examples, IamStatement, Json, Permissions, halves};
use serde_json::json;

pub const GUIDE: &str = "docs/guides/permissions.md";
const END: &str = "<!-- End of generated text. -->";

/// A page's list of what its type needs. A type that only finds its cluster has none.
pub fn section(examples: &Examples) -> Option<String> {
    let needed = examples.permissions();
    (needed.statements.len() > 1).then(|| {
        format!(
            "## Required permissions\n\nThe identity that runs Terraform needs these statements of the \
             [provider's IAM policy](../guides/permissions.md#the-policy).\n\n{}\nIn Kubernetes: {}",
            statement_table(&needed),
            in_kubernetes(&needed)
        )
    })
}

/// The guide with its generated regions up to date.
pub fn fill_guide(guide: &str) -> Result<String> {
    let regions = [
        ("the table of resources", resource_table()?),
        ("the table of statements", statement_table(Permissions::all())),
        ("the policy", policy()),
    ];
    regions.into_iter().try_fold(guide.to_owned(), |guide, (name, text)| {
        let start = format!("<!-- `cargo xtask docs` generates {name}. -->");
        let around =
            guide.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
        let (before, after) = around.with_context(|| format!("{GUIDE} needs the lines {start} and {END}"))?;
        Ok(format!("{before}{start}\n\n{text}\n{END}{after}"))
    })
}

fn resource_table() -> Result<String> {
    let mut table = "| Type | Statements | In Kubernetes |\n|---|---|---|\n".to_owned();
    for (folder, label) in [("resources", ""), ("data_sources", " (data source)")] {
        for examples in Examples::under(folder)? {
            let needed = examples.permissions();
            let sids = Vec::from_iter(needed.statements.iter().map(|it| format!("`{}`", it.sid))).join(" ");
            table += &format!("| `{}`{label} | {sids} | {} |\n", examples.type_name, in_kubernetes(&needed));
        }
    }
    Ok(table)
}

fn statement_table(permissions: &Permissions) -> String {
    let rows = permissions.statements.iter().map(|IamStatement { sid, purpose, only, .. }| {
        let only = only.as_ref().map(|only| format!(". Needed only {only}")).unwrap_or_default();
        format!("| `{sid}` | {purpose}{only} |\n")
    });
    "| Statement | Needed for |\n|---|---|\n".to_owned() + &String::from_iter(rows)
}

fn in_kubernetes(permissions: &Permissions) -> String {
    match permissions.kubernetes.as_slice() {
        [] => "The provider needs no access.".into(),
        entries => Vec::from_iter(entries.iter().map(|access| access.needs.as_str())).join(" "),
    }
}

/// The whole policy as two managed policies.
fn policy() -> String {
    let all = Permissions::all();
    let (first, second) = all.statements.split_at(halves(&all.policy())[0]["Statement"].items().len());
    [first, second].map(document).join("\n")
}

/// A policy document with several actions on each line.
fn document(statements: &[IamStatement]) -> String {
    let statement = |IamStatement { sid, actions, condition, .. }: &IamStatement| {
        let lines = actions
            .chunks(3)
            .map(|line| Vec::from_iter(line.iter().map(|it| json!(it).to_string())).join(", "));
        let actions = Vec::from_iter(lines).join(",\n        ");
        let condition =
            condition.as_ref().map(|it| format!(",\n      \"Condition\": {it}")).unwrap_or_default();
        format!(
            "    {{\n      \"Sid\": {sid:?}, \"Effect\": \"Allow\", \"Resource\": \"*\",\n      \
             \"Action\": [\n        {actions}\n      ]{condition}\n    }}"
        )
    };
    let statements = Vec::from_iter(statements.iter().map(statement)).join(",\n");
    format!("```json\n{{\n  \"Version\": \"2012-10-17\",\n  \"Statement\": [\n{statements}\n  ]\n}}\n```\n")
}
