//! The action `eks_roll_nodegroup`: new nodes for a group, with nothing else changed.

use async_trait::async_trait;
use eks_engine::{Result, Run};
use eks_parts::clients::{Aws, ClusterName};
use eks_parts::nodes::drain::Drain;
use eks_parts::nodes::renewal::Renewal;

use crate::lifecycle::ActionType;
use crate::resources::common::node_group::part_name;
use crate::schema::{Between, Span, arguments};

arguments! {
    pub struct RollNodegroup {
        /// The name of the group's cluster.
        cluster_name: ClusterName,
        /// The group's name, which is the `name` of an `eks_nodegroup` or an `eks_windows_nodegroup`.
        name: String,
        /// For a self-managed group, how many nodes are replaced at a time. EKS rolls a managed group at the pace of the
        /// group's own `update`.
        max_unavailable: Between<1, 100> => default(1),
        /// For a self-managed group, how long to wait for a node's pods to be evicted. EKS waits 15 minutes.
        drain_timeout: Span => default("15m"),
        /// Whether to terminate a node even if its pods have not been evicted in time.
        force: bool,
    }
}

impl RollNodegroup {
    async fn renewal(&self, aws: &Aws) -> Result<Renewal> {
        let drain = Drain { timeout: self.drain_timeout.0, force: self.force };
        let generated = part_name(aws, &self.cluster_name, &self.name);
        Renewal::of_group(aws, &self.cluster_name, [&self.name, &generated], drain).await
    }
}

#[async_trait]
impl ActionType for RollNodegroup {
    const NAME: &str = "eks_roll_nodegroup";
    const DESCRIPTION: &str =
        "Replaces every node of a node group with a new one that has the same settings.";

    async fn foresee(&self, aws: &Aws) -> Result<String> {
        Ok(format!("this replaces {}", self.renewal(aws).await?))
    }

    async fn invoke(&self, aws: &Aws, run: &Run) -> Result<()> {
        run.retry(|| self.renewal(aws)).await?.run(self.max_unavailable.0, run).await
    }
}
