//! `eks_vpc`: a network that is laid out for EKS.

mod addresses;
mod arguments;
mod bastion;
mod blueprint;
mod endpoints;
mod flow_logs;
mod import;
mod layout;
mod outputs;
mod slots;
mod zones;

use std::sync::Arc;
use std::time::Duration;

use arguments::Outputs;
pub use arguments::Vpc;
use async_trait::async_trait;
use blueprint::Builder;
use eks_engine::{Graph, Result};
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::inventory;
use eks_parts::vpc::{Freshness, Network, VPC};
use eks_plugin::{Value, ValueExt};
use layout::{Layout, Origin};
use outputs::Design;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Phase, ResourceType, Review,
};

#[async_trait]
impl ResourceType for Vpc {
    const NAME: &str = "eks_vpc";
    const DESCRIPTION: &str = "A VPC for EKS, with its subnets, gateways, routes and endpoints.";
    const TIMEOUT: Duration = Duration::from_secs(45 * 60);

    type Outputs = Outputs;
    type Design = Arc<Design>;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let mut network = self.network(context);
        let survey = network.survey().await?;
        // If an imported VPC has been deleted, the provider creates one of its own.
        network.is_imported &= survey.vpc.is_some();
        let zones = self.zones(context, &survey, network.is_imported).await?;
        let layout = Layout::new(self, &survey, zones, Origin::of(context, &network))?;

        let mut builder = Builder {
            vpc: self,
            context,
            network: &network,
            survey: &survey,
            layout: &layout,
            graph: Graph::default(),
        };
        let ipv6_cidr = builder.add_vpc().await?;
        builder.add_subnets().await?;
        builder.add_routes().await?;
        builder.add_endpoints().await?;
        let flow_log_role_arn = if self.flow_logs { Some(builder.add_flow_log().await?) } else { None };
        let bastion_role_arn = match &self.bastion {
            Some(bastion) => Some(builder.add_bastion(bastion).await?),
            None => None,
        };

        let mut graph = builder.graph;
        if let Some(vpc) = survey.vpc.as_ref().filter(|_| context.is_new()) {
            network.keep_strays(&mut graph, &vpc.found.id, &context.tags).await?;
        }
        let has_public_bastion =
            self.bastion.as_ref().is_some_and(|bastion| !bastion.allowed_cidrs.is_empty());
        let design = Design {
            network: network.clone(),
            layout,
            ipv6_cidr,
            has_public_bastion,
            bastion_role_arn,
            flow_log_role_arn,
        };
        let design = Arc::new(design);
        let blueprint =
            Blueprint::new(self.name.to_string(), graph, design.clone(), move || design.outputs());
        Ok(blueprint.with_assigned_id(move || network.id_in(VPC)))
    }

    async fn review(&self, context: &Context, design: &Arc<Design>, review: &mut Review) -> Result<()> {
        if !context.changing {
            return Ok(());
        }
        let wanted = design.network.ids();
        let prior = context.prior::<Outputs>().object_ids.unwrap_or_default();
        for (kind, consequence) in
            [("subnet.", "deletes the subnets"), ("address.", "releases, for good, the public addresses of")]
        {
            let lost = prior.keys().filter(|slot| slot.starts_with(kind) && !wanted.contains_key(*slot));
            let lost = Vec::from_iter(lost.map(String::as_str)).join(", ");
            if !lost.is_empty() {
                review.warn("", format!("this change to VPC \"{}\" {consequence} {lost}", self.name));
            }
        }
        let Some(bastion) = &self.bastion else { return Ok(()) };
        self.check_bastion_is_reachable(&design.layout, bastion)?;
        if design.network.id_in(slots::BASTION).is_some() {
            return Ok(());
        }
        if let Some(id) = prior.get(slots::BASTION) {
            review.warn("bastion", format!("a new instance takes the place of {id}, without its files"));
        }
        self.review_bastion(context, bastion).await
    }

    fn is_same_resource(old: &Value, new: &Value) -> bool {
        old.at("name") == new.at("name")
    }

    fn replacement_warning(&self) -> Option<String> {
        Some(format!(
            "VPC \"{}\" will be deleted and created again, and so will the clusters in it. EC2 cannot change a VPC's \
             cidr or region, and a value that is not known yet counts as changed.",
            self.name
        ))
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        DestroyOptions { network: Some(self.network(context)), ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        let obstacle = inventory::sharing_of_vpc(aws, cluster).await?;
        Ok(vec![Candidate {
            obstacle,
            ..Candidate::new(format!("VPC of {}", cluster.name), cluster.vpc_id.clone())
        }])
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}

impl Vpc {
    fn network(&self, context: &Context) -> Network {
        let freshness = match context.phase {
            Phase::Apply => Freshness::Current,
            _ if context.is_new() => Freshness::Planned,
            _ => Freshness::PerRun,
        };
        let (mut network, prior) =
            (Network::new(&context.aws, &self.name, freshness), context.prior::<Outputs>());
        if let Some(key) = context.prior_parts().values().find_map(|reference| Network::key_in(reference)) {
            network.key = key.to_owned();
        }
        network.known = Arc::new(prior.object_ids.unwrap_or_default());
        network.is_imported = prior.imported == Some(true);
        (network.owner, network.is_destroyed) = (context.owner(), context.is_destroy);
        network
    }
}
