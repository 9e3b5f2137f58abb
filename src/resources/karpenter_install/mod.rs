//! `eks_karpenter_install`: Karpenter's install guide as one resource, for whichever version is chosen.

mod arguments;
mod blueprint;
mod crds;
mod fargate;
mod import;
mod interruption;
mod review;
mod upgrade;
mod versions;

use std::time::Duration;

pub use arguments::KarpenterInstall;
use arguments::Outputs;
use async_trait::async_trait;
use blueprint::KarpenterParts;
use crds::CRD_PART;
use eks_engine::Result;
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::karpenter::fleet::Fleet;
use interruption::PlacedQueue;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, Predecessor, ResourceType, Review,
};
use crate::resources::common::chart::Installed;
use crate::resources::common::chart::candidates::releases_of_chart;
use crate::resources::common::chart::catalog::KARPENTER;
use crate::resources::common::predecessors;

#[async_trait]
impl ResourceType for KarpenterInstall {
    const NAME: &str = "eks_karpenter_install";
    const DESCRIPTION: &str =
        "Karpenter with its roles, its interruption queue and its CRDs, all of one version.";
    const TIMEOUT: Duration = Duration::from_secs(30 * 60);
    const PREDECESSORS: &[Predecessor] = &[Predecessor {
        type_name: predecessors::HELM_RELEASE,
        origin: |release| predecessors::release_of(&KARPENTER, release),
    }];

    type Outputs = Outputs;
    type Design = KarpenterParts;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;
        let (graph, design) = self.design(context, &cluster).await?;
        let KarpenterParts { version, node_role, instance_profile, queue, controller_role, release, .. } =
            design.clone();
        self.announce(context, &cluster, &node_role).await?;
        // A newer version may be published before the apply.
        let is_settled = context.phase == Phase::Apply || self.installation.source(context).version.is_some();
        let version = version.filter(|_| is_settled);
        Ok(Blueprint::new(self.install().id(&cluster), graph, design, move || Outputs {
            controller_role_arn: controller_role.arn.to_string(),
            controller_role_name: controller_role.arn.name().to_owned(),
            node_role_arn: node_role.arn.to_string(),
            node_role_name: node_role.arn.name().to_owned(),
            instance_profile_name: version.as_ref().map(|_| instance_profile.clone()).into(),
            queue_name: queue.as_ref().map(|queue| queue.arn.resource().to_owned()),
            queue_arn: queue.as_ref().map(|queue| queue.arn.to_string()),
            queue_url: PlacedQueue::url(queue.as_ref()),
            policy_documents: version.as_ref().map(|_| controller_role.documents.clone()).into(),
            installed: Installed::of(&release),
        }))
    }

    async fn review(&self, context: &Context, design: &KarpenterParts, review: &mut Review) -> Result<()> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;
        self.review_design(context, &cluster, design, review).await
    }

    fn replacement_warning(&self) -> Option<String> {
        Some(match self.force_destroy {
            true => "Replacing Karpenter deletes every pool and terminates all of its nodes, since force_destroy is set.",
            false => "Replacing Karpenter destroys it first, which is refused while it has nodes or pools.",
        }.to_owned())
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        match self.installation.fetch(context, unknown).await? {
            Some(controller) if !unknown.iter().any(|name| name.starts_with("crd_chart")) => {
                let passwords = [&self.crd_chart_password, &self.crd_chart_password_wo];
                self.crd_chart.fetch(context, &controller, passwords).await
            }
            _ => Ok(()),
        }
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        let Fleet { force, crds, .. } = self.fleet(context);
        // The part `nodes` already refuses the destroy while the CRDs have objects, or deletes those objects.
        let unguarded_release = context.prior_parts().contains_key("nodes").then_some(CRD_PART);
        DestroyOptions { force, crds, unguarded_release, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        releases_of_chart(aws, cluster, &KARPENTER.chart.name).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
