//! What every resource with a release does with that release, whatever its chart.

use eks_chart::Values;
use eks_engine::{Error, ErrorKind, Graph, PartId, Remote, Result};
use eks_helm::{Record, Source};
use eks_kube::changes::Changes;
use eks_kube::shortened_names;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::workload::controller::Controller;
use eks_parts::workload::namespace::NamespaceAt;
use eks_parts::workload::release::{Release, ReleaseAt};
use eks_parts::{FromReference, upgrade};

use crate::lifecycle::{Context, Phase, Review};

pub fn release_at(aws: &Aws, cluster: &Cluster, namespace: &str, name: &str) -> ReleaseAt {
    ReleaseAt::new(aws, &cluster.name, namespace, name)
}

/// A release that knows which releases it replaces.
pub fn new_release(
    context: &Context,
    cluster: &Cluster,
    (namespace, name): (&str, &str),
    source: Source,
    values: Values,
) -> Release {
    let at = release_at(&context.aws, cluster, namespace, name);
    let replaced = context.predecessor_parts().into_values();
    let replaced = replaced.filter_map(|reference| ReleaseAt::from_reference(&context.aws, &reference));
    let predecessors = replaced.filter(|old| old.cluster == at.cluster).collect();
    Release { predecessors, ..Release::new(at, source, values) }
}

pub fn add_namespace(graph: &mut Graph, context: &Context, cluster: &Cluster, name: &str) -> PartId {
    let at = NamespaceAt { aws: context.aws.clone(), cluster: cluster.name.clone(), name: name.to_owned() };
    graph.add("namespace", at).id()
}

/// The latest revision, for a review.
pub async fn current_record(context: &Context, controller: &Controller) -> Result<Option<Record>> {
    // The same apply may be about to give the provider access to the cluster.
    controller.release.at.record().await.map_err(|error| match context.phase {
        Phase::Plan if error.kind != ErrorKind::Stopped => error.of_kind(ErrorKind::NotYet),
        _ => error,
    })
}

fn warn_of_changes(release: &Release, changes: &Changes, review: &mut Review) {
    let listing = release.secret_values.hidden_in(&changes.listing());
    let effects = [("restarts the pods of", &changes.restarted), ("deletes", &changes.deleted)];
    let effects = effects.iter().filter(|(_, names)| !names.is_empty());
    let effects = Vec::from_iter(effects.map(|(verb, names)| format!("{verb} {}", shortened_names(names))));
    let summary = if effects.is_empty() { "restarts no pod".to_owned() } else { effects.join(", and ") };
    if !listing.is_empty() {
        review.warn(
            "",
            format!("the upgrade of {} {summary}. These objects change:\n{listing}", release.at.title()),
        );
    }
}

/// If the same plan upgrades the cluster, the chart must suit the new version.
async fn review_upgrade(context: &Context, release: &Release, record: Option<&Record>) -> Result<()> {
    let Some((upgrade, record)) = context.aws.cluster_change(&release.at.cluster).upgrade.zip(record) else {
        return Ok(());
    };
    if upgrade.is_forced || context.phase != Phase::Plan || !upgrade.awaits(context.owner().as_ref()) {
        return Ok(());
    }
    let chart = &release.fetch(Some(&record.chart_version)).await?.metadata;
    match upgrade::chart_problem((&chart.name, &chart.version), &chart.kube_version, upgrade.target) {
        Some((problem, remedy)) => Err(Error::new(problem).advise(remedy).at("chart.version")),
        None => Ok(()),
    }
}

/// Checks that the release can be installed, or upgraded from `record`.
pub async fn review_change(
    context: &Context,
    (controller, record): (&Controller, Option<&Record>),
    creates_namespace: bool,
    review: &mut Review,
) -> Result<()> {
    let overridden = record.map(|record| controller.overridden(record)).unwrap_or_default();
    if !overridden.is_empty() && !context.prior_parts().is_empty() {
        let warning = format!(
            "the running release's values change at {}. That may restart its pods; `helm get values` shows what to \
             add to the configuration to keep them.",
            overridden.join(", ")
        );
        review.warn("values", warning);
    }
    warn_of_changes(&controller.release, &controller.dry_run(record).await?, review);
    review_upgrade(context, &controller.release, record).await?;
    if creates_namespace || record.is_some() {
        return Ok(());
    }
    let ReleaseAt { aws, cluster, namespace: name, .. } = controller.release.at.clone();
    let namespace = NamespaceAt { aws, cluster, name };
    namespace.observe().await?.map(drop).ok_or_else(|| {
        let missing = Error::not_yet(format!("{} does not exist", namespace.title()));
        missing.advise("Create it, or set create_namespace = true.").at("namespace")
    })
}
