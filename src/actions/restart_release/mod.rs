//! The action `eks_restart_release`: new pods for a release's workloads, with no new revision.

use async_trait::async_trait;
use eks_engine::{Result, Run};
use eks_parts::clients::{Aws, ClusterName};
use eks_parts::workload::restart::Restart;

use crate::lifecycle::ActionType;
use crate::resources::common::chart::{Namespace, ReleaseName};
use crate::schema::arguments;

arguments! {
    pub struct RestartRelease {
        /// The name of the release's cluster.
        cluster_name: ClusterName,
        /// The namespace of the Helm release.
        namespace: Namespace,
        /// The name of the Helm release.
        name: ReleaseName,
        /// Whether the action waits until the new pods are ready.
        wait: bool => default(true),
    }
}

impl RestartRelease {
    async fn restart(&self, aws: &Aws) -> Result<Restart> {
        Restart::of_release(aws, &self.cluster_name, &self.namespace, &self.name).await
    }
}

#[async_trait]
impl ActionType for RestartRelease {
    const NAME: &str = "eks_restart_release";
    const DESCRIPTION: &str =
        "Restarts the pods of a Helm release's Deployments, StatefulSets and DaemonSets.";

    async fn foresee(&self, aws: &Aws) -> Result<String> {
        Ok(format!("this restarts the pods of {}", self.restart(aws).await?))
    }

    async fn invoke(&self, aws: &Aws, run: &Run) -> Result<()> {
        run.retry(|| self.restart(aws)).await?.run(self.wait, run).await
    }
}
