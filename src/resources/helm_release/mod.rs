//! `eks_helm_release`: any Helm chart, with IAM roles for its service accounts.

mod arguments;

use std::collections::BTreeMap;
use std::time::Duration;

pub use arguments::HelmRelease;
use arguments::{Chart, Outputs};
use async_trait::async_trait;
use eks_engine::{Error, Graph, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::workload::controller::Controller;
use eks_parts::workload::registry::fetch_chart;
use eks_policy::ServiceAccount;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Origin, Predecessor, ResourceType, Review,
};
use crate::resources::common::chart::candidates::releases;
use crate::resources::common::chart::{AnyRelease, FoundRelease, Installed, role_arns};
use crate::resources::common::predecessors;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleNeeds, RoleWithPresets};
use crate::schema::Stored;

#[async_trait]
impl ResourceType for HelmRelease {
    const NAME: &str = "eks_helm_release";
    const DESCRIPTION: &str = "A release of any Helm chart, with IAM roles for its service accounts.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] = &[Predecessor {
        type_name: predecessors::HELM_RELEASE,
        origin: |release| Ok(Origin::in_configured_cluster(&predecessors::release_name(release)?, None)),
    }];

    type Outputs = Outputs;
    type Design = Controller;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let release = AnyRelease {
            arguments: &self.release_arguments,
            cluster: context.aws.cluster(&self.cluster_name).await?,
            namespace: &self.namespace,
            name: &self.name,
            source: self.source(),
            skip_crds: self.chart.skip_crds,
            former_roles: context.prior::<Outputs>().role_arns.unwrap_or_default(),
        };
        let mut graph = Graph::default();
        let roles = self.place_roles(&mut graph, context, &release)?;
        let (controller, seen) =
            release.place(&mut graph, context, &roles, Default::default(), Vec::new()).await;

        let id = format!("{}/{}/{}", self.cluster_name, self.namespace, self.name);
        Ok(Blueprint::new(id, graph, controller, move || Outputs {
            role_arns: role_arns(&roles),
            installed: Installed::of(&seen),
        }))
    }

    async fn review(&self, context: &Context, design: &Controller, review: &mut Review) -> Result<()> {
        let reviewed = self.release_arguments.review(context, design, review).await;
        reviewed.map_err(|error| match error.attribute.as_deref() {
            Some("chart.release_name") => error.at("name"),
            _ => error,
        })
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        if !unknown.iter().any(|name| name.starts_with("chart")) {
            fetch_chart(&context.aws, &self.source()).await?;
        }
        Ok(())
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        releases(aws, cluster, |_| Some(String::new())).await
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        let (cluster, rest) = id.cluster_and_rest()?;
        let (namespace, name) = rest.and_then(|rest| rest.split_once('/')).ok_or_else(|| {
            Error::new(format!(
                "{:?} is not an id; write CLUSTER/NAMESPACE/NAME, with an optional @REGION",
                id.0
            ))
        })?;
        let found = FoundRelease::at(aws, &*aws.cluster(&cluster).await?, namespace, name).await?;
        let mut roles = BTreeMap::new();
        for (account, _, arn) in &found.bindings {
            let choice = found.role(arn.clone(), account, &[]).await?;
            roles.insert(account.to_owned(), Stored::<RoleWithPresets> { choice, ..Default::default() });
        }
        let arguments = Stored::<Self> {
            cluster_name: Some(cluster.to_string()),
            name: Some(name.to_owned()),
            namespace: Some(namespace.to_owned()),
            chart: Stored::<Chart> {
                name: Some(found.record.chart_name.clone()),
                version: Some(found.record.chart_version.clone()),
                ..Default::default()
            },
            release_arguments: found.arguments(found.record.values.clone()),
            roles: Some(roles),
        };
        Ok(Imported { parts: found.parts, ..Imported::new(arguments) })
    }
}

impl HelmRelease {
    fn place_roles(
        &self,
        graph: &mut Graph,
        context: &Context,
        release: &AnyRelease,
    ) -> Result<Vec<(ServiceAccount, PlacedRole)>> {
        let (aws_account, naming) = (context.aws.account(), release.naming(context));
        let former = context.prior_arguments::<Self>().map(|prior| prior.roles).unwrap_or_default();
        let mut stored = context.prior::<Self>().roles.unwrap_or_default();
        let mut placed = Vec::new();
        for (name, role) in &self.roles {
            let (account, attribute) = (release.account(name)?, format!("roles.{name}"));
            let identity = self.release_arguments.workload_identity;
            let needs = RoleNeeds {
                attribute: &attribute,
                prior: PriorRole::new(
                    stored.remove(&account.name).unwrap_or_default().choice,
                    release.former_roles.get(&account.name).cloned(),
                ),
                naming: &naming,
                label: name,
                purpose: format!("the service account {account} in EKS cluster {}", release.cluster.name),
                trust: identity.trust(context, &release.cluster, std::slice::from_ref(&account))?,
                statements: role.presets.statements(aws_account, &format!("{attribute}.presets"))?,
                attached: role.presets.managed_policies(aws_account),
                detached: former
                    .get(name)
                    .map(|it| it.presets.managed_policies(aws_account))
                    .unwrap_or_default(),
            };
            placed.push((account, role.choice.place(graph, context, needs)?));
        }
        Ok(placed)
    }
}
