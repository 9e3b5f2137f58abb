//! The list of every type that the provider serves.

use std::sync::Arc;

use eks_plugin::{Catalog, Listing, Resource};

use crate::lifecycle::{Call, Invocation, Lifecycle, List, Lookup, Survey, identity_schema};
use crate::provider::Connection;
use crate::{actions, data_sources, ephemeral_resources, functions, resources};

macro_rules! resources {
    ($($module:ident::$resource:ident,)+) => {
        fn resources(connection: &Arc<Connection>) -> Vec<Lifecycle> {
            vec![$(Lifecycle::new::<resources::$module::$resource>(connection),)+]
        }
    };
}

// A survey goes through the resources in this order, so each comes before those that could import a part of it.
resources! {
    cluster::EksCluster,
    vpc::Vpc,
    network_tags::NetworkTags,
    nodegroup::Nodegroup,
    windows_nodegroup::WindowsNodegroup,
    fargate_profile::FargateProfile,
    addon::Addon,
    capability::EksCapability,
    karpenter_install::KarpenterInstall,
    karpenter_nodepool::KarpenterNodepool,
    load_balancer_controller::LoadBalancerController,
    externaldns::ExternalDns,
    controller::CatalogController,
    helm_release::HelmRelease,
    irsa_role::IrsaRole,
    access::Access,
    security_group::SecurityGroup,
    manifest::Manifest,
}

pub fn survey(connection: &Arc<Connection>) -> Survey {
    Survey::new(connection, resources(connection))
}

pub fn catalog(connection: &Arc<Connection>) -> Catalog {
    let survey = Arc::new(survey(connection));
    let list = |type_name| Box::new(List { type_name, survey: survey.clone() }) as Box<dyn Listing>;
    Catalog {
        resources: resources(connection).into_iter().map(|it| Box::new(it) as Box<dyn Resource>).collect(),
        identity: identity_schema(),
        list_resources: survey.type_names().into_iter().map(list).collect(),
        actions: vec![
            Box::new(Invocation::<actions::restart_release::RestartRelease>::new(connection)),
            Box::new(Invocation::<actions::roll_nodegroup::RollNodegroup>::new(connection)),
        ],
        functions: vec![
            Box::new(Call::<functions::preset_policy::PresetPolicy>::default()),
            Box::new(Call::<functions::split_yaml::SplitYaml>::default()),
        ],
        data_sources: vec![
            Box::new(Lookup::<data_sources::cluster::ClusterData>::new(connection)),
            Box::new(Lookup::<data_sources::cluster_api_manifest::ClusterApiManifest>::new(connection)),
            Box::new(Lookup::<data_sources::upgrade_readiness::UpgradeReadiness>::new(connection)),
            Box::new(Lookup::<data_sources::vpc::VpcData>::new(connection)),
        ],
        ephemeral_resources: vec![Box::new(Lookup::<ephemeral_resources::cluster_auth::ClusterAuth>::new(
            connection,
        ))],
    }
}
