//! `cargo xtask docs`: the manual's reference pages in the Terraform Registry's layout, and the generated parts of the
//! guide to permissions.

mod attributes;
mod diagram;
mod page;
mod permissions;

use std::{
    collections::BTreeMap,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use eks_sandbox::{Json, PROVIDER_SOURCE, Sandbox};
use serde_json::Value;

use crate::{cargo, tools};

#[derive(clap::Args)]
pub struct Options {
    /// Fail if a page is out of date, and write nothing
    #[arg(long)]
    pub check: bool,
    /// Use this executable in place of a new build
    #[arg(long, value_name = "PATH")]
    pub provider: Option<PathBuf>,
}

struct Section {
    /// Its key in `terraform providers schema -json`.
    schemas: &'static str,
    /// Its folder in `src/`.
    source: &'static str,
    /// Its folder in `docs/`.
    folder: &'static str,
    label: &'static str,
}

const SECTIONS: [Section; 5] = [
    Section { schemas: "resource_schemas", source: "resources", folder: "resources", label: "Resource" },
    Section {
        schemas: "data_source_schemas",
        source: "data_sources",
        folder: "data-sources",
        label: "Data Source",
    },
    Section {
        schemas: "ephemeral_resource_schemas",
        source: "ephemeral_resources",
        folder: "ephemeral-resources",
        label: "Ephemeral Resource",
    },
    Section { schemas: "action_schemas", source: "actions", folder: "actions", label: "Action" },
    Section { schemas: "functions", source: "functions", folder: "functions", label: "Function" },
];

pub fn run(options: &Options) -> Result<()> {
    tools::install()?;
    let provider = options.provider.clone().map_or_else(|| cargo::build_provider(false), Ok)?;
    let sandbox = Sandbox::builder().try_start()?;
    let printed = sandbox.terraform(provider).try_run(&["providers", "schema", "-json"]);
    let schemas: Value = serde_json::from_str(&printed.map_err(|output| anyhow!("{output}"))?.stdout)?;

    update(cargo::workspace_root(), &pages(&schemas["provider_schemas"][PROVIDER_SOURCE])?, options)
}

/// Writes the pages that differ, and removes those of types that are gone.
fn update(root: &Path, pages: &BTreeMap<PathBuf, String>, options: &Options) -> Result<()> {
    let may_change = |path: &Path| {
        ensure!(!options.check, "{} is out of date; run `cargo xtask docs`", path.display());
        println!("updating {}", path.display());
        Ok(())
    };
    for (path, page) in pages {
        let file = root.join(path);
        if !fs::read_to_string(&file).is_ok_and(|current| current == *page) {
            may_change(path)?;
            fs::create_dir_all(file.parent().context("a page has no folder")?)?;
            fs::write(file, page)?;
        }
    }
    for path in SECTIONS.iter().flat_map(|section| pages_in(root, section.folder)) {
        if !pages.contains_key(&path) {
            may_change(&path)?;
            fs::remove_file(root.join(path))?;
        }
    }
    Ok(())
}

/// The paths from `root` of the pages in a folder of `docs/`.
fn pages_in(root: &Path, folder: &str) -> Vec<PathBuf> {
    let folder = Path::new("docs").join(folder);
    let entries = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| folder.join(entry.file_name())));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths
}

/// A list of the guides, from the front matter that the registry names them by.
fn guides() -> Result<String> {
    let mut list = "## Guides\n\n".to_owned();
    for path in pages_in(cargo::workspace_root(), "guides") {
        let text = fs::read_to_string(cargo::workspace_root().join(&path))?;
        let front_matter = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let field = |key: &str| {
            let value = front_matter?.0.lines().find_map(|line| line.strip_prefix(key))?;
            Some(value.trim().trim_matches('"'))
        };
        let title = field("page_title:").with_context(|| format!("{} has no page_title", path.display()))?;
        let description = field("description:").map(|text| format!(": {text}")).unwrap_or_default();
        writeln!(list, "- [{title}]({}){description}", path.strip_prefix("docs")?.display())?;
    }
    Ok(list)
}

fn pages(provider: &Value) -> Result<BTreeMap<PathBuf, String>> {
    let index = page::render("EKS Provider", "provider", &provider["provider"]["block"], &guides()?)?;
    let guide = fs::read_to_string(cargo::workspace_root().join(permissions::GUIDE))?;
    let mut pages = BTreeMap::from([
        ("docs/index.md".into(), index),
        (permissions::GUIDE.into(), permissions::fill_guide(&guide)?),
    ]);
    for Section { schemas, source, folder, label } in SECTIONS {
        for (type_name, schema) in provider[schemas].fields() {
            let (title, name) = (format!("{type_name} ({label})"), type_name.trim_start_matches("eks_"));
            let text =
                page::render(&title, &format!("{source}/{name}"), schema.get("block").unwrap_or(schema), "")?;
            pages.insert(format!("docs/{folder}/{name}.md").into(), text);
        }
    }
    Ok(pages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_fails_on_a_page_that_is_missing_edited_or_left_over() {
        let root = tempfile::tempdir().unwrap();
        let pages = BTreeMap::from([("docs/resources/addon.md".into(), "# Addon".to_owned())]);
        let run = |check| {
            update(root.path(), &pages, &Options { check, provider: None }).map_err(|error| error.to_string())
        };
        let is_found_and_repaired = |name: &str| {
            for _ in 0..2 {
                assert!(run(true).unwrap_err().starts_with(&format!("docs/resources/{name} is out of date")));
            }
            run(false).and_then(|()| run(true)).unwrap();
        };

        is_found_and_repaired("addon.md");
        for name in ["addon.md", "gone.md"] {
            fs::write(root.path().join("docs/resources").join(name), "by hand").unwrap();
            is_found_and_repaired(name);
        }
    }
}
