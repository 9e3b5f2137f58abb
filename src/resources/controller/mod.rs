//! `eks_controller`: a well-known controller from the catalog, with the least permissions that it needs.

mod arguments;
mod blueprint;
mod catalog;
mod facts;
mod import;

use std::time::Duration;

pub use arguments::CatalogController;
use arguments::{Outputs, PLACE};
use async_trait::async_trait;
use blueprint::{IMAGE_TAG, Surroundings};
use catalog::EntryName;
use eks_engine::{Error, ErrorKind, Graph, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::workload::controller::Controller;
use eks_parts::workload::registry::fetch_chart;
use eks_plugin::{Value, ValueExt};
use facts::{BUCKET_NAME, Facts};
use serde_json::json;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::chart::candidates::releases;
use crate::resources::common::chart::{AnyRelease, Installed, role_arns};
use crate::resources::common::predecessors;

#[async_trait]
impl ResourceType for CatalogController {
    const NAME: &str = "eks_controller";
    const DESCRIPTION: &str =
        "A well-known controller such as cert-manager, with its chart and its IAM role.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] =
        &[Predecessor { type_name: predecessors::HELM_RELEASE, origin: import::origin }];

    type Outputs = Outputs;
    type Design = Controller;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let release = AnyRelease {
            arguments: &self.release_arguments,
            cluster: context.aws.cluster(&self.cluster_name).await?,
            namespace: self.namespace(),
            name: self.release_name(),
            source: self.source()?,
            skip_crds: self.chart.skip_crds,
            former_roles: context.prior::<Outputs>().role_arns.unwrap_or_default(),
        };
        let mut facts = Facts::of(&context.aws, &release.cluster, self.namespace());
        facts.add_bucket(&self.preset_arguments());
        let image_tag = self.image_tag(context, &release.cluster.version);
        image_tag.iter().for_each(|tag| facts.add("image_tag", tag));

        let (mut graph, mut around) = (Graph::default(), Surroundings { parts: Vec::new(), facts });
        let log_group_name = self.place_log_group(&mut graph, context, &mut around);
        let queue_url = self.place_queue(&mut graph, context, &release.naming(context), &mut around)?;
        let roles = self.place_role(&mut graph, context, &release, &around.facts)?;
        let defaults = self.defaults(&around.facts);
        let (controller, seen) = release.place(&mut graph, context, &roles, defaults, around.parts).await;

        Ok(Blueprint::new(import::id_of(self), graph, controller, move || {
            let running_tag = seen.get().map(|live| {
                let tag = json!(live.record.values).pointer(IMAGE_TAG)?.as_str()?.to_owned();
                image_tag.as_ref().and(Some(tag))
            });
            Outputs {
                role_arns: role_arns(&roles),
                policy_documents: roles.first().map(|(_, role)| role.documents.clone()).unwrap_or_default(),
                queue_url: queue_url.clone(),
                log_group_name: log_group_name.clone(),
                image_tag: running_tag.into(),
                installed: Installed::of(&seen),
            }
        }))
    }

    async fn review(&self, context: &Context, design: &Controller, review: &mut Review) -> Result<()> {
        if json!(design.release.values).to_string().contains(BUCKET_NAME) {
            let error = Error::new(format!("{} needs the name of its bucket", self.name.as_str()));
            return Err(error
                .advise("List exactly one ARN without a wildcard, or set configuration.backupStorageLocation in values.")
                .at("preset.s3_bucket_arns"));
        }
        let requires = self.entry().requires.join(" and ");
        let reviewed = self.release_arguments.review(context, design, review).await;
        reviewed.map_err(|error| match error.attribute.as_deref() {
            Some("roles") => error
                .advise("List the accounts that need the role, or set [] for no role.")
                .at("service_accounts"),
            Some("values") if error.kind == ErrorKind::NotYet && !requires.is_empty() => error
                .advise(format!("This controller needs {requires}, so name those resources in depends_on.")),
            _ => error,
        })
    }

    /// Writing out the catalog's namespace or release name is no change.
    fn also_replacing(old: &Value, new: &Value) -> Vec<&'static str> {
        let Some(name) = old.at("name").as_str().and_then(|name| name.parse::<EntryName>().ok()) else {
            return Vec::new();
        };
        let is_moved = |(path, usual): &(&str, &str)| {
            let [old, new] = [old, new]
                .map(|state| if state.at(path).is_null() { Some(*usual) } else { state.at(path).as_str() });
            old != new
        };
        let usual = [name.entry().namespace.as_str(), name.as_str()];
        PLACE.into_iter().zip(usual).filter(is_moved).map(|(path, _)| path).collect()
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        if !unknown.iter().any(|name| name.starts_with("chart") || *name == "name") {
            fetch_chart(&context.aws, &self.source()?).await?;
        }
        Ok(())
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        let entry_of = |chart: &str| EntryName::all().find(|name| name.entry().chart.name == chart);
        releases(aws, cluster, |chart| Some(format!("{}/", entry_of(chart)?.as_str()))).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
