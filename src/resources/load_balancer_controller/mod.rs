//! `eks_load_balancer_controller`: the AWS Load Balancer Controller with its role.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{Graph, Result};
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster, ClusterName};
use eks_parts::controllers::load_balancers::LoadBalancers;
use eks_parts::teardown::step::Leftovers;
use eks_parts::workload::controller::Controller;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::chart::candidates::releases_of_chart;
use crate::resources::common::chart::catalog::LOAD_BALANCER_CONTROLLER;
use crate::resources::common::chart::{
    ImportedInstallation, Installation, Installed, PlacedController, ReleaseImport,
};
use crate::resources::common::predecessors;
use crate::resources::common::role::{PriorRole, RoleChoice};
use crate::schema::{Flat, Stored, arguments, outputs};

arguments! {
    pub struct LoadBalancerController {
        /// The name of the cluster to install the controller in.
        cluster_name: ClusterName => replaces().in_cluster(),
        installation: Flat<Installation> => installs(&LOAD_BALANCER_CONTROLLER),
        /// The controller's IAM role.
        role: RoleChoice,
        /// Whether to destroy the controller even while Ingresses, Services, Gateways or TargetGroupBindings depend on
        /// it. The provider then deletes their load balancers. Apply this argument before you destroy.
        force_destroy: bool,
    }
}

outputs! {
    pub struct Outputs {
        /// The ARN of the controller's role.
        role_arn: String => follows(RoleChoice::identity("role")).stable(),
        /// The name of the controller's role.
        role_name: String => follows(RoleChoice::identity("role")).stable(),
        /// The controller's permissions, as a map from policy name to JSON document.
        policy_documents: BTreeMap<String, String> => follows(RoleChoice::identity("role")).follows(["values"]),
        installed: Flat<Installed>,
    }
}

#[async_trait]
impl ResourceType for LoadBalancerController {
    const NAME: &str = "eks_load_balancer_controller";
    const DESCRIPTION: &str = "The AWS Load Balancer Controller, with its role, its policy and its CRDs.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] = &[Predecessor {
        type_name: predecessors::HELM_RELEASE,
        origin: |release| predecessors::release_of(&LOAD_BALANCER_CONTROLLER, release),
    }];

    type Outputs = Outputs;
    type Design = Controller;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;

        let (install, mut graph) = (self.installation.of(&LOAD_BALANCER_CONTROLLER), Graph::default());
        let outputs = context.prior::<Outputs>();
        let prior = PriorRole::new(context.prior::<Self>().role, outputs.role_arn)
            .with_documents(outputs.policy_documents);
        let PlacedController { role, controller, part, seen } =
            install.place(&mut graph, context, &cluster, (&self.role, prior))?;
        // The load balancers are deleted after the release, whose controller would create them again.
        graph.add("leftovers", Leftovers::of_load_balancer_controller(&context.aws, &cluster.name));
        graph.raise(part, 1);
        // A destroy starts with this part, which refuses it while load balancers depend on the controller.
        let guard = LoadBalancers {
            aws: context.aws.clone(),
            cluster: cluster.name.clone(),
            force: self.force_destroy,
        };
        graph.add("load_balancers", guard).after([part]);

        Ok(Blueprint::new(install.id(&cluster), graph, controller, move || Outputs {
            role_arn: role.arn.to_string(),
            role_name: role.arn.name().to_owned(),
            policy_documents: role.documents.clone(),
            installed: Installed::of(&seen),
        }))
    }

    async fn review(&self, context: &Context, design: &Controller, review: &mut Review) -> Result<()> {
        let cluster = context.aws.cluster(&self.cluster_name).await?;
        self.installation.of(&LOAD_BALANCER_CONTROLLER).review(context, &cluster, design, review).await
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        self.installation.fetch(context, unknown).await.map(drop)
    }

    fn destroy_options(&self, _: &Context) -> DestroyOptions {
        DestroyOptions { force: self.force_destroy, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        releases_of_chart(aws, cluster, &LOAD_BALANCER_CONTROLLER.chart.name).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        let mut found = ReleaseImport::release(aws, id, &LOAD_BALANCER_CONTROLLER).await?;
        found.take_provided(aws);
        let role = found.role().await?;
        let ImportedInstallation { cluster_name, installation, parts, policy_documents } = found.finish();
        Ok(Imported {
            parts,
            outputs: Stored::<Outputs> { policy_documents, ..Default::default() },
            ..Imported::new(Stored::<Self> { cluster_name, installation, role, force_destroy: None })
        })
    }
}
