//! `eks_manifest`: any Kubernetes objects, applied server-side in a safe order.

mod arguments;
mod blueprint;
mod content;
mod documents;
mod import;
mod order;
mod review;
mod revisions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use arguments::Manifest;
use arguments::Outputs;
use async_trait::async_trait;
use blueprint::Listed;
use content::{Content, identity};
pub use documents::YamlObjects;
use eks_engine::{Error, Result};
use eks_kube::Object;
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_plugin::{Diagnostics, Value, ValueExt};
use revisions::Earlier;
use serde_json::json;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, Predecessor, ResourceType, Review,
};
use crate::schema::decode;

pub struct Design {
    cluster: String,
    listed: Vec<Listed>,
    earlier: Earlier,
}

#[async_trait]
impl ResourceType for Manifest {
    const NAME: &str = "eks_manifest";
    const DESCRIPTION: &str =
        "Any Kubernetes objects, from YAML or HCL, or patches of objects that others own.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] = &[import::KUBERNETES_MANIFEST, import::KUBECTL_MANIFEST];

    type Outputs = Outputs;
    type Design = Design;

    /// Needs no cluster.
    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let objects = self.content.by_key().map_err(Error::new)?;
        let earlier = Earlier {
            objects: context.prior_arguments::<Content>().and_then(|it| it.by_key().ok()).unwrap_or_default(),
            revisions: context.prior::<Outputs>().revisions.unwrap_or_default(),
            is_imported: context.is_imported(),
        };
        let (revisions, listed) =
            (earlier.revise(&objects, self.show_values), self.list(context, &objects, &earlier));
        // An import of one object also takes over the others that have the same owner.
        let id = format!("{}/{}", self.cluster_name, listed.first().map(Listed::id).unwrap_or_default());
        let graph = self.graph(context, &listed);
        // A review reads some objects too, but their status may change before the apply.
        let shows_status = matches!(context.phase, Phase::Read | Phase::Apply);
        let design = Design { cluster: self.cluster_name.to_string(), listed: listed.clone(), earlier };
        Ok(Blueprint::new(id, graph, design, move || Outputs {
            revisions: revisions.clone(),
            status: statuses(&listed).filter(|_| shows_status).into(),
        }))
    }

    async fn review(&self, context: &Context, design: &Design, review: &mut Review) -> Result<()> {
        match context.changing {
            true => review::review(context, &design.cluster, &design.listed, &design.earlier, review).await,
            false => Ok(()),
        }
    }

    /// The id names the first object, which other content may not have.
    fn renewed(old: &Value, new: &Value, _: &Value) -> Vec<&'static str> {
        let first = |state| objects_in(state).into_values().min_by_key(|object| order::Tier::of(object));
        let is_kept =
            ["yaml", "plain_yaml", "objects", "namespace"].iter().all(|name| old.at(name) == new.at(name))
                || first(old).zip(first(new)).is_some_and(|(old, new)| old.is_same(&new));
        if is_kept { Vec::new() } else { vec!["id"] }
    }

    /// Two manifests are the same resource if they share an object.
    fn is_same_resource(old: &Value, new: &Value) -> bool {
        let [old, new] = [old, new].map(objects_in);
        let old = BTreeSet::from_iter(old.values().map(|object| identity(object)));
        new.values().any(|object| old.contains(&identity(object)))
    }

    fn import_id(design: &Design) -> Option<String> {
        Some(review::import_id(&design.cluster, &design.listed))
    }

    fn destroy_options(&self, _: &Context) -> DestroyOptions {
        DestroyOptions { force: self.force_destroy, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        import::candidates(aws, cluster).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}

/// The objects of a state or a plan. There are none if they are unknown or invalid.
fn objects_in(state: &Value) -> BTreeMap<String, Arc<Object>> {
    decode::<Content>(state, &mut Diagnostics::default()).and_then(|it| it.by_key().ok()).unwrap_or_default()
}

/// `None` before the objects have been read.
fn statuses(listed: &[Listed]) -> Option<BTreeMap<String, String>> {
    let status = |it: &Listed| {
        let live = it.location.latest()?;
        Some((it.key.clone(), live.body.get("status").unwrap_or(&json!({})).to_string()))
    };
    Some(BTreeMap::from_iter(listed.iter().filter_map(status)))
        .filter(|found| !found.is_empty() || listed.is_empty())
}
