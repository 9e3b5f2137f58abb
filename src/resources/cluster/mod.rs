//! `eks_cluster`: a control plane with its role, key, log group and IAM OIDC provider.

mod arguments;
mod auto_mode;
mod blueprint;
mod feature_review;
mod hybrid;
mod identity_provider;
mod import;
mod review;
mod settings;
mod upgrade;

use std::time::Duration;

pub use arguments::EksCluster;
use arguments::Outputs;
use async_trait::async_trait;
use blueprint::{CLUSTER, DELETED_WITH_CLUSTER};
use eks_engine::{AssignedId, Graph, Remote, Result, setting};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::control_plane::ControlPlane;
use eks_parts::cluster::live::Configuration;
use eks_parts::cluster::oidc_provider::{self, OidcProvider, OidcProviderAt};
use eks_parts::cluster::terms::{AuthenticationMode, strings};
use eks_parts::security_group::cluster_rules::ClusterRules;
use eks_parts::security_group::rule::Direction;
use eks_parts::security_group::rules::WantedRules;
use eks_parts::teardown::step::Leftovers;
use eks_parts::{DestroyOptions, access};

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::missing::warn_if_missing;
use crate::resources::common::{predecessors, rules};

#[async_trait]
impl ResourceType for EksCluster {
    const NAME: &str = "eks_cluster";
    const DESCRIPTION: &str = "An EKS cluster with its role, IAM OIDC provider, log group and KMS key.";
    const TIMEOUT: Duration = Duration::from_secs(90 * 60);
    const PREDECESSORS: &[Predecessor] = &[predecessors::CLUSTER];

    type Outputs = Outputs;
    type Design = ();

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (aws, at) = (&context.aws, self.at(context));
        let live = at.observe().await?;
        let oidc_arn = AssignedId::new(live.as_ref().and_then(|live| oidc_provider::arn_for(aws, live)));

        let mut graph = Graph::default();
        let (roles, applied) = (self.place_roles(&mut graph, context)?, context.applied_arguments::<Self>());
        let (key, own_key) = self.place_key(&mut graph, context).unzip();
        let log_group = self.place_log_group(&mut graph, context);
        let former_networks = applied.as_ref().and_then(|applied| applied.hybrid.networks());
        let configuration = Configuration {
            auto_mode: self.auto_mode.wanted(roles.auto_mode.as_ref()),
            remote_networks: setting(self.hybrid.networks(), former_networks, Default::default()),
            ..self.configuration()
        };
        let control_plane = ControlPlane {
            at,
            configuration,
            mapped: self.mapped_with_options(applied.as_ref()),
            own_key,
            role_arn: roles.cluster.arn.clone(),
            ip_family: self.ip_family,
            service_cidr: self.service_cidr,
            installs_addons: self.bootstrap_addons.unwrap_or(!self.auto_mode.is_on()),
            admits_creator: self.creator_admin,
            forces_upgrade: self.force_upgrade,
            tags: context.tags.mirrored(),
        };
        let earlier =
            [roles.cluster.part, roles.auto_mode.as_ref().and_then(|role| role.part), key, log_group];
        let cluster = graph.add(CLUSTER, control_plane).after(earlier.into_iter().flatten()).mirrors("");
        let cluster = cluster.assigns(&oidc_arn, {
            let aws = aws.clone();
            move |live| oidc_provider::arn_for(&aws, live)
        });
        let (cluster, seen) = (cluster.id(), cluster.seen());
        graph.add("leftovers", Leftovers::of_cluster(aws, &self.name));
        graph.raise(cluster, 1);
        let mut rules =
            if self.endpoint_access.is_private() { self.hybrid.ingress() } else { Default::default() };
        rules.extend(rules::expand(Direction::Ingress, &self.ingress));
        if !self.ingress.is_empty() || !rules.is_empty() {
            let wanted = WantedRules { rules, ..WantedRules::default() };
            graph.add("ingress", ClusterRules { cluster: self.at(context), wanted }).after([cluster]);
        }

        let at = OidcProviderAt { aws: aws.clone(), arn: oidc_arn };
        let oidc_provider = OidcProvider {
            at,
            audiences: strings(&self.oidc_audiences),
            former_audiences: strings(applied.iter().flat_map(|applied| &applied.oidc_audiences)),
            tags: context.tags.clone(),
        };
        graph.add("oidc_provider", oidc_provider).after([cluster]);
        self.place_access(&mut graph, context, &roles, cluster);
        self.place_group_tags(&mut graph, context, cluster);
        if let Some(administrator) =
            aws.cluster_role().filter(|_| self.mode() != AuthenticationMode::ConfigMap)
        {
            let entry = access::admin_entry(aws, &self.name, administrator);
            graph.add("provider_access", entry).after([cluster]);
        }
        Ok(Blueprint::new(self.name.to_string(), graph, (), self.outputs(context, roles, seen)))
    }

    async fn review(&self, context: &Context, _: &(), review: &mut Review) -> Result<()> {
        match context.changing {
            true => {
                review::review(self, context, review).await.map_err(|error| warn_if_missing(context, error))
            }
            false => Ok(()),
        }
    }

    fn replacement_warning(&self) -> Option<String> {
        Some(format!(
            "cluster \"{}\" will be deleted with everything that runs in it, and created again. EKS cannot change a \
             cluster's name, region, ip_family or service_cidr, and a value that is not known yet counts as changed.\n\n\
             Do not apply this plan if it shows the cluster as +/- (create replacement and then destroy) under the same \
             name. Terraform passes create_before_destroy on to the cluster from any resource that depends on it. The \
             apply would then destroy what runs on the cluster, and fail because the name is taken. Remove \
             create_before_destroy from those resources first.",
            self.name
        ))
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        DestroyOptions {
            key_arn: self.key_at(context).arn.get(),
            key_owner: context.owner(),
            vpc_id: context.prior::<Outputs>().vpc_id,
            deleted_with_it: if context.is_destroy { DELETED_WITH_CLUSTER } else { &[] },
            ..DestroyOptions::default()
        }
    }

    async fn candidates(_: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(vec![Candidate::new(format!("cluster {}", cluster.name), cluster.name.clone())])
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
