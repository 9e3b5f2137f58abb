//! What a pool of EKS Auto Mode needs, and what it cannot have.

use eks_engine::{Error, Graph, PartId, Result};
use eks_parts::access::NodeKind;
use eks_parts::access::entry::EntryAt;
use eks_parts::access::node_entry::NodeEntry;
use eks_parts::karpenter::surroundings;

use super::arguments::KarpenterNodepool;
use crate::lifecycle::{Context, Phase};

impl KarpenterNodepool {
    /// EKS gives access only to the role of the built-in pools. The role's ARN has a path, so it must be looked up.
    pub(super) async fn place_node_access(
        &self,
        graph: &mut Graph,
        context: &Context,
    ) -> Result<Option<PartId>> {
        let has_other_role =
            ["role", "instanceProfile"].iter().any(|field| self.class_override(field).is_some());
        if !self.auto_mode || has_other_role {
            return Ok(None);
        }
        let Some(role) = surroundings::role_arn(&context.aws, &self.node_role_name).await? else {
            let error = Error::not_yet(format!("role {:?} does not exist", &*self.node_role_name))
                .advise("Use the auto_mode_node_role_name of eks_cluster.")
                .at("node_role_name");
            return Err(if context.phase == Phase::Apply {
                error.transient_for(Error::PROPAGATION / 4)
            } else {
                error
            });
        };
        let at = EntryAt::new(&context.aws, &self.cluster_name, (&role).into());
        let entry = NodeEntry { at, kind: NodeKind::AutoMode, is_own_role: false };
        if context.changing {
            entry.check().await.map_err(|error| error.at("node_role_name"))?;
        }
        Ok(Some(graph.add("node_access", entry).id()))
    }
}
