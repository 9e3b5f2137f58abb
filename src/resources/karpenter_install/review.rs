//! Checks an install before anything is written.

use eks_engine::{Error, ErrorKind, Remote, Result};
use eks_parts::clients::Cluster;
use eks_parts::cluster::terms::KubernetesVersion;
use eks_parts::karpenter::api::{Found, sample};
use eks_parts::karpenter::surroundings::{self, Workload};
use eks_parts::karpenter::{compatibility, nodes};
use eks_parts::workload::release::{Release, ReleaseAt};
use eks_policy::RoleArn;
use eks_policy::karpenter::NEWEST;
use futures::{join, try_join};
use semver::Version;

use super::arguments::{KarpenterInstall, Outputs};
use super::blueprint::{KarpenterParts, installed_version, node_kind};
use super::versions::{self, REGRESSIONS};
use super::{crds, upgrade};
use crate::lifecycle::{Context, Phase, Review};
use crate::resources::common::{node_role, shared_tags, windows_support};

impl KarpenterInstall {
    pub(super) async fn review_design(
        &self,
        context: &Context,
        cluster: &Cluster,
        design: &KarpenterParts,
        review: &mut Review,
    ) -> Result<()> {
        let KarpenterParts { version, node_role, crds, controller, .. } = design;
        let version = version.clone().unwrap_or(NEWEST);
        self.review_version(context, cluster, &version, review);
        self.review_overrides(context, cluster, review);
        if !context.changing {
            return self.install().review(context, cluster, controller, review).await;
        }

        let (aws, at) = (&context.aws, controller.release.at.clone());
        self.refuse_pod_identity_on_fargate(context).await?;
        if cluster.has_auto_mode && (version.major, version.minor) < (1, 1) {
            let error = Error::new(format!(
                "Karpenter {version} cannot run beside EKS Auto Mode, whose CRDs it shares"
            ));
            return Err(error.advise("Use 1.1 or later.").at("chart.version"));
        }
        crds.iter().try_for_each(|crds| crds::refuse_a_move(context, &crds.at.reference()))?;
        let installed = installed_version(context);
        if let Some(installed) = installed.as_ref().filter(|installed| **installed != version) {
            upgrade::check_move(aws, &cluster.name, installed, &version).await?;
        }
        let controller_is_fit = async {
            // The same apply may be about to give the provider access to the cluster.
            let mut workloads =
                surroundings::workloads(aws, &cluster.name).await.map_err(|error| match context.phase {
                    Phase::Plan if error.kind != ErrorKind::Stopped => error.of_kind(ErrorKind::NotYet),
                    _ => error,
                })?;
            if self.windows_nodes {
                windows_support::review(context, cluster, review).await?;
            }
            workloads.retain(|it| !controller.release.predecessors.iter().any(|old| it.belongs_to(old)));
            review_neighbours(&workloads, &at, installed.is_none(), review)?;
            self.install().review(context, cluster, controller, review).await
        };
        // An error about the controller is the most useful, so it is reported first even if it is found last.
        let (first, second) =
            join!(controller_is_fit, self.review_needs(context, cluster, crds.as_ref(), &node_role.arn));
        first.and(second)
    }

    /// Checks what the controller relies on: its CRDs, the discovery tags and the nodes' role.
    async fn review_needs(
        &self,
        context: &Context,
        cluster: &Cluster,
        crds: Option<&Release>,
        node_role: &RoleArn,
    ) -> Result<()> {
        let crds_are_fit = async {
            let Some(crds) = crds else { return Ok(()) };
            let version = crds.source.version.as_deref().and_then(versions::parse).unwrap_or(NEWEST);
            upgrade::check_stored_versions(&context.aws, &cluster.name, &version).await?;
            crds.dry_run("crd_chart").await
        };
        let found = self.discovery.resource_ids(cluster);
        let tags_are_free = shared_tags::check(context, found, &self.discovery.tag, &cluster.name);
        let role_is_fit = node_role::review(context, cluster, node_role, node_kind(self.windows_nodes).0);
        try_join!(
            crds_are_fit,
            self.interruption_queue.review(context),
            async { tags_are_free.await.map_err(|error| error.at("discovery")) },
            async { role_is_fit.await.map_err(|error| error.at("node_role")) },
            keep_nodes_their_role(context, cluster, node_role),
        )
        .map(drop)
    }

    fn review_version(&self, context: &Context, cluster: &Cluster, version: &Version, review: &mut Review) {
        let mut warn = |warning: String| review.warn("chart.version", warning);
        let kubernetes = cluster.version.parse::<KubernetesVersion>().ok();
        if (version.major, version.minor) > (NEWEST.major, NEWEST.minor) {
            warn(format!(
                "Karpenter {version} is newer than this provider knows. It gets the permissions, the values and \
                 the rules of {}.{}; upgrade the provider, or check upstream's upgrade guide for what else it needs.",
                NEWEST.major, NEWEST.minor
            ));
        }
        let supported = compatibility::supported_by(&version.to_string());
        // During an upgrade, the cluster's plan has reported a Karpenter that is too old.
        let is_reported = context.aws.cluster_change(&cluster.name).upgrade.is_some();
        if let Some((kubernetes, supported)) =
            kubernetes.zip(supported).filter(|(it, all)| !all.contains(&it.minor) && !is_reported)
        {
            let remedy = compatibility::first_for(kubernetes.minor)
                .map(|first| format!(" Karpenter {first} supports it."));
            warn(format!(
                "Karpenter {version} supports Kubernetes 1.{} to 1.{}, and cluster {:?} runs {kubernetes}.{}",
                supported.start(),
                supported.end(),
                cluster.name,
                remedy.unwrap_or_default()
            ));
        }
        if let Some((_, why)) = REGRESSIONS.iter().find(|(regressed, _)| regressed == version) {
            warn(format!("upstream advises against Karpenter {version}; {why}. Choose a later patch."));
        }
        let crds = self.crd_chart.version.as_deref().and_then(versions::parse);
        let is_apart = |crds: &Version| (crds.major, crds.minor) != (version.major, version.minor);
        if let Some(crds) = crds.filter(|crds| self.crd_chart.enabled && is_apart(crds)) {
            let warning = format!(
                "the CRDs of {crds} are not those of Karpenter {version}. The controller may fail to start; \
                 give both charts the same version."
            );
            review.warn("crd_chart.version", warning);
        }
    }

    fn review_overrides(&self, context: &Context, cluster: &Cluster, review: &mut Review) {
        if let (Some(given), Ok(own)) = (&self.oidc_provider_arn, context.aws.oidc_provider_arn(cluster))
            && *given != own
        {
            let warning = format!(
                "{given} is not the provider of cluster {:?}, so the controller may be unable to assume its \
                 role. Omit it to use {own}.",
                cluster.name
            );
            review.warn("oidc_provider_arn", warning);
        }
    }
}

/// Two Karpenters would compete for the same pools, and destroying either would terminate the other's nodes.
fn review_neighbours(all: &[Workload], ours: &ReleaseAt, is_new: bool, review: &mut Review) -> Result<()> {
    let running = || all.iter().filter(|each| !each.is_scaled_to_zero());
    if let Some(autoscaler) = running().find(|each| each.is_cluster_autoscaler()) {
        let warning = format!(
            "cluster-autoscaler is running, as {}. It and Karpenter will both launch nodes for the same pods; \
             scale it to zero once Karpenter has a pool.",
            autoscaler.title()
        );
        review.warn("cluster_name", warning);
    }
    match running().find(|each| is_new && each.is_karpenter() && !each.belongs_to(ours)) {
        Some(other) => {
            Err(Error::not_yet(format!("Karpenter already runs in this cluster, as {}", other.title()))
                .advise(format!("Remove it, or take it over by importing with the id {:?}.", ours.cluster))
                .at("cluster_name"))
        }
        None => Ok(()),
    }
}

/// Refuses a new node role while nodes use the old one. The old role loses its access to the cluster, and so would
/// those nodes.
async fn keep_nodes_their_role(context: &Context, cluster: &Cluster, role: &RoleArn) -> Result<()> {
    let former = context.prior::<Outputs>().node_role_arn.and_then(|arn| arn.parse::<RoleArn>().ok());
    let Some(former) = former.filter(|former| former.name() != role.name()) else { return Ok(()) };
    let nodes = nodes::all(&context.aws, &cluster.name).await?;
    if nodes.is_empty() {
        return Ok(());
    }
    let error = Error::new(format!(
        "role {:?} cannot be replaced while Karpenter's nodes run with it: {}",
        former.name(),
        sample(nodes.iter().map(Found::title))
    ));
    Err(error.advise("Keep the role, or delete the pools first.").at("node_role"))
}
