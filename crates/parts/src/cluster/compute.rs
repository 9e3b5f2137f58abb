//! The nodes that a cluster has without a node group: those of Auto Mode, and hybrid nodes.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{
    BlockStorage, Cluster, ComputeConfigRequest, ElasticLoadBalancing, RemoteNetworkConfigRequest,
    RemoteNodeNetwork, RemotePodNetwork, StorageConfigRequest,
};
use eks_engine::Comparison;

use super::field;
use super::terms::{Cidr, strings};

/// Compute, block storage and load balancing, which EKS turns on and off only together.
#[derive(Clone, Debug, Default)]
pub struct AutoMode {
    pub is_on: bool,
    pub node_pools: BTreeSet<String>,
    pub node_role_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteNetworks {
    pub nodes: BTreeSet<Cidr>,
    pub pods: BTreeSet<Cidr>,
}

impl AutoMode {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let config = cluster.compute_config().filter(|config| config.enabled == Some(true));
        config.map_or_else(Self::default, |config| Self {
            is_on: true,
            node_pools: strings(config.node_pools()),
            node_role_arn: config.node_role_arn.clone().filter(|arn| !arn.is_empty()),
        })
    }

    pub(super) fn compare(&self, live: &Self, comparison: &mut Comparison) {
        comparison.mirror(field::AUTO_MODE, &self.is_on, &live.is_on);
        if self.is_on && live.is_on {
            comparison.mirror(field::NODE_POOLS, &self.node_pools, &live.node_pools);
        }
    }

    /// EKS refuses a role without a pool, and pools while Auto Mode is off.
    pub(super) fn compute(&self) -> ComputeConfigRequest {
        let pools: Vec<_> = strings(self.node_pools.iter().filter(|_| self.is_on));
        let role = self.node_role_arn.clone().filter(|_| !pools.is_empty());
        ComputeConfigRequest::builder()
            .enabled(self.is_on)
            .set_node_pools(Some(pools))
            .set_node_role_arn(role)
            .build()
    }

    pub(super) fn storage(&self) -> StorageConfigRequest {
        StorageConfigRequest::builder()
            .block_storage(BlockStorage::builder().enabled(self.is_on).build())
            .build()
    }

    pub(super) fn load_balancing(&self) -> ElasticLoadBalancing {
        ElasticLoadBalancing::builder().enabled(self.is_on).build()
    }
}

impl RemoteNetworks {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let Some(config) = cluster.remote_network_config() else { return Self::default() };
        let nodes = config.remote_node_networks().iter().flat_map(|network| network.cidrs());
        let pods = config.remote_pod_networks().iter().flat_map(|network| network.cidrs());
        Self { nodes: Cidr::read_all(nodes), pods: Cidr::read_all(pods) }
    }

    pub(super) fn compare(&self, live: &Self, comparison: &mut Comparison) {
        comparison.mirror(field::NODE_CIDRS, &self.nodes, &live.nodes);
        comparison.mirror(field::POD_CIDRS, &self.pods, &live.pods);
    }

    /// An empty list removes the networks, and an omitted list leaves them as they are in `live`.
    pub(super) fn request(&self, live: &Self) -> RemoteNetworkConfigRequest {
        let listed = |cidrs: &BTreeSet<Cidr>| (!cidrs.is_empty()).then(|| strings(cidrs));
        let nodes = listed(&self.nodes).map(|it| RemoteNodeNetwork::builder().set_cidrs(Some(it)).build());
        let pods = listed(&self.pods).map(|it| RemotePodNetwork::builder().set_cidrs(Some(it)).build());
        RemoteNetworkConfigRequest::builder()
            .set_remote_node_networks(Some(Vec::from_iter(nodes)))
            .set_remote_pod_networks((pods.is_some() || !live.pods.is_empty()).then(|| Vec::from_iter(pods)))
            .build()
    }
}
