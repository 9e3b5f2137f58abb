//! The list of every type that the provider serves.

use std::sync::Arc;

use eks_plugin::Catalog;

use crate::lifecycle::{Lifecycle, Lookup};
use crate::provider::Connection;
use crate::{data_sources, ephemeral_resources, resources};

pub fn catalog(connection: &Arc<Connection>) -> Catalog {
    Catalog {
        resources: vec![
            Box::new(Lifecycle::<resources::access::Access>::new(connection)),
            Box::new(Lifecycle::<resources::addon::Addon>::new(connection)),
            Box::new(Lifecycle::<resources::capability::EksCapability>::new(connection)),
            Box::new(Lifecycle::<resources::cluster::EksCluster>::new(connection)),
            Box::new(Lifecycle::<resources::controller::CatalogController>::new(connection)),
            Box::new(Lifecycle::<resources::externaldns::ExternalDns>::new(connection)),
            Box::new(Lifecycle::<resources::fargate_profile::FargateProfile>::new(connection)),
            Box::new(Lifecycle::<resources::helm_release::HelmRelease>::new(connection)),
            Box::new(Lifecycle::<resources::irsa_role::IrsaRole>::new(connection)),
            Box::new(Lifecycle::<resources::karpenter_install::KarpenterInstall>::new(connection)),
            Box::new(Lifecycle::<resources::karpenter_nodepool::KarpenterNodepool>::new(connection)),
            Box::new(Lifecycle::<resources::load_balancer_controller::LoadBalancerController>::new(
                connection,
            )),
            Box::new(Lifecycle::<resources::manifest::Manifest>::new(connection)),
            Box::new(Lifecycle::<resources::network_tags::NetworkTags>::new(connection)),
            Box::new(Lifecycle::<resources::nodegroup::Nodegroup>::new(connection)),
            Box::new(Lifecycle::<resources::security_group::SecurityGroup>::new(connection)),
            Box::new(Lifecycle::<resources::vpc::Vpc>::new(connection)),
            Box::new(Lifecycle::<resources::windows_nodegroup::WindowsNodegroup>::new(connection)),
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
