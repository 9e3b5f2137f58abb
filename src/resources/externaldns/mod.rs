//! `eks_externaldns`: ExternalDNS, with a role that can change its zones and no others.

mod annotations;
mod arguments;
mod blueprint;
mod flags;
mod import;
mod records;
mod review;
mod values;
mod versions;
mod zones;

use std::time::Duration;

pub use arguments::ExternalDns;
use arguments::{DEFAULT_TXT_PREFIX, Outputs};
use async_trait::async_trait;
use eks_engine::{ErrorKind, Graph, Result};
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::workload::controller::Controller;
use zones::Reach;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, Predecessor, ResourceType, Review,
};
use crate::resources::common::chart::Installed;
use crate::resources::common::chart::candidates::releases_of_chart;
use crate::resources::common::chart::catalog::EXTERNAL_DNS;
use crate::resources::common::naming::Naming;
use crate::resources::common::predecessors;

fn purge_warning(owner: &str) -> String {
    format!(
        "replacing it deletes every DNS record of owner {owner:?}. The names do not resolve until the new \
         controller creates them again. To keep them, first apply delete_records_on_destroy = false."
    )
}

#[async_trait]
impl ResourceType for ExternalDns {
    const NAME: &str = "eks_externaldns";
    const DESCRIPTION: &str =
        "ExternalDNS for Route 53, with a role that can change its zones and no others.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] = &[Predecessor {
        type_name: predecessors::HELM_RELEASE,
        origin: |release| predecessors::release_of(&EXTERNAL_DNS, release),
    }];

    type Outputs = Outputs;
    type Design = Controller;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;

        let reach = match self.reach(context).await {
            // The review warns of the missing zones, and the outputs that a plan shows do not depend on them.
            Err(error) if error.kind == ErrorKind::NotYet && context.phase == Phase::Plan => {
                Reach::placeholder()
            }
            reach => reach?,
        };
        // The same apply may create or delete a zone at, under or above a domain.
        let names_found_zones = self.scope().zone_ids.is_empty() && self.assume_role_arn.is_none();
        let is_settled = !names_found_zones || matches!(context.phase, Phase::Read | Phase::Apply);

        let mut graph = Graph::default();
        let (role, controller) = self.design(&mut graph, context, &cluster, &reach).await?;
        let mut ready = self.install().prepare(&mut graph, context, &cluster, &role)?;
        // A destroy runs in reverse: first the controller, then its records, and only then the role.
        if self.delete_records_on_destroy {
            ready = vec![graph.add("records", self.records(context)).after(ready).id()];
        }
        let release = graph.add("release", controller.clone()).after(ready).mirrors("chart").seen();

        let owner_id =
            self.owner_id.as_deref().map_or_else(|| self.registry(&context.aws).owner_id, str::to_owned);
        let txt_prefix = self.resolve_txt_prefix(context).await?;
        let is_prefix_known = self.txt_prefix.is_some() || !context.is_new() || context.phase == Phase::Apply;
        Ok(Blueprint::new(self.install().id(&cluster), graph, controller, move || Outputs {
            owner_id: owner_id.clone(),
            txt_prefix: is_prefix_known.then(|| txt_prefix.clone()).into(),
            role_arn: role.arn.to_string(),
            role_name: role.arn.name().to_owned(),
            policy_arn: role.policy_arns.first().cloned(),
            policy_documents: is_settled.then(|| role.documents.clone()).into(),
            installed: Installed::of(&release),
        }))
    }

    async fn review(&self, context: &Context, design: &Controller, review: &mut Review) -> Result<()> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;
        // A plan's blueprint tolerates missing zones, so they are reported here.
        self.reach(context).await?;
        if context.changing {
            self.review_ownership(context, review)?;
            self.review_annotations(context, &cluster, review).await?;
            self.review_zone_ids(context, review).await?;
        }
        self.install().review(context, &cluster, design, review).await
    }

    fn replacement_warning(&self) -> Option<String> {
        let chosen = flags::chosen(&self.installation.given_values(), flags::OWNER);
        let owner = chosen.as_deref().or(self.owner_id.as_deref())?;
        if self.delete_records_on_destroy {
            return Some(purge_warning(owner));
        }
        let is_digest =
            |end: &str| end.len() == Naming::SUFFIX && end.bytes().all(|it| it.is_ascii_hexdigit());
        let of_owner = owner.rsplit('-').next().is_some_and(is_digest).then(|| {
            format!(
                "existing records will be orphaned if its successor gets another owner id. A generated one follows \
                 the cluster, the namespace and the release's name; to keep this one, set owner_id = {owner:?}."
            )
        });
        // The state may have a prefix that the configuration leaves out.
        let prefix = self.txt_prefix.as_deref().filter(|it| !["", DEFAULT_TXT_PREFIX].contains(it));
        let of_prefix = prefix.map(|prefix| {
            format!("the successor takes over existing records only if you set txt_prefix = {prefix:?}.")
        });
        [of_owner, of_prefix].into_iter().flatten().reduce(|first, second| format!("{first} Also, {second}"))
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        self.installation.fetch(context, unknown).await.map(drop)
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        DestroyOptions { dns_records: self.records(context).purge, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        releases_of_chart(aws, cluster, &EXTERNAL_DNS.chart.name).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
