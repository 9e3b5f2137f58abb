//! `terraform-provider-eks discover`: the import blocks of everything on a cluster, for tools that have no `query`.

mod hcl;

use std::collections::HashSet;
use std::fmt::Write;

use eks_parts::clients::ClusterName;
use eks_plugin::{Diagnostics, Provider, Value, ValueExt};

use crate::catalog::{catalog, survey};
use crate::lifecycle::{Found, ImportId};
use crate::provider::Eks;

pub struct Discovery {
    /// The HCL.
    pub blocks: String,
    /// What is left out, and why.
    pub remarks: Vec<String>,
}

/// `target` is `CLUSTER` or `CLUSTER@REGION`. The credentials are those of a provider block with no arguments.
pub async fn discover(target: &str, with_resources: bool) -> Result<Discovery, String> {
    let (ImportId(cluster), region) = ImportId::parse(target);
    let cluster: ClusterName =
        cluster.parse().map_err(|why| format!("the cluster's name is not valid: {why}"))?;
    eks_plugin::install_cryptography();
    let (provider, mut block, mut diagnostics) = (Eks::new(catalog), Value::Null, Diagnostics::default());
    block.set("region", region.map(|region| Value::String(region.to_string())).unwrap_or_default());
    provider.configure(block, &mut diagnostics).await;
    if let Some(error) = diagnostics.errors.first() {
        return Err(error.detail.to_string());
    }
    let inventory =
        survey(provider.connection()).of_cluster(&cluster, None).await.map_err(|error| error.message)?;

    let (mut blocks, mut addresses) = (String::new(), HashSet::new());
    for found in &inventory.found {
        let name = free_name(found, &mut addresses);
        let [id, region] = ["id", "region"].map(|name| found.state.at(name).as_str().unwrap_or_default());
        let (type_name, id) = (found.type_name, hcl::quoted(&format!("{id}@{region}")));
        let _ = match with_resources {
            true => writeln!(
                blocks,
                "import {{\n  to = {type_name}.{name}\n  id = {id}\n}}\n\nresource \"{type_name}\" \"{name}\" {}\n",
                hcl::body(&found.configuration)
            ),
            false => writeln!(
                blocks,
                "import {{\n  provider = eks\n  to       = {type_name}.{name}\n  id       = {id}\n}}\n"
            ),
        };
    }
    blocks.pop();
    Ok(Discovery { blocks, remarks: inventory.remarks.iter().map(|(_, remark)| remark.clone()).collect() })
}

/// A name for the resource from the end of its title, which no other resource of its type has.
fn free_name(found: &Found, taken: &mut HashSet<(&'static str, String)>) -> String {
    let last = found.title.rsplit([' ', '/']).next().unwrap_or_default();
    let mut stem = last.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if !stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
        stem.insert(0, '_');
    }
    let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
    names.find(|name| taken.insert((found.type_name, name.clone()))).unwrap_or(stem.clone())
}
