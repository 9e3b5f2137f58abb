//! Whether Karpenter can launch instances with a pool's node role.

use eks_engine::{Error, ErrorKind, Result};
use eks_parts::access::NodeKind;
use eks_parts::access::entry::EntryAt;
use eks_parts::clients::unless_denied;
use eks_parts::karpenter::passing::{self, Passing};
use eks_parts::karpenter::surroundings;
use serde_json::Value as Json;

use super::arguments::KarpenterNodepool;
use crate::lifecycle::{Context, Phase, Review};
use crate::resources::common::planned_karpenter::PlannedKarpenter;

impl KarpenterNodepool {
    /// `is_installed` says whether the cluster has Karpenter's CRDs.
    pub(super) async fn review_role(&self, context: &Context, is_installed: bool) -> Result<()> {
        let (name, attribute) = match self.class_override("role") {
            _ if self.auto_mode || self.class_override("instanceProfile").is_some() => return Ok(()),
            Some(Json::String(name)) => (name.as_str(), "class_overrides"),
            _ => (&*self.node_role_name, "node_role_name"),
        };
        let may_gain_permission = match PlannedKarpenter::of(&context.aws, &self.cluster_name).await? {
            Some(PlannedKarpenter::Known { node_role_name, has_other_permissions, .. })
                if !node_role_name.eq_ignore_ascii_case(name) =>
            {
                has_other_permissions
            }
            None if is_installed => false,
            // An install provides the role, or may yet be planned.
            _ => return Ok(()),
        };
        let checked = unless_denied(self.check_role(context, name, may_gain_permission).await).map(drop);
        checked.map_err(|error| match (error.kind, context.phase) {
            // The plan has passed, so this apply has probably just written something that IAM does not show yet.
            (ErrorKind::Fatal | ErrorKind::NotYet, Phase::Apply) => {
                error.transient_for(Error::PROPAGATION / 4).at(attribute)
            }
            _ => error.at(attribute),
        })
    }

    async fn check_role(&self, context: &Context, name: &str, may_gain_permission: bool) -> Result<()> {
        let aws = &context.aws;
        let Some(role) = surroundings::role_arn(aws, name).await? else {
            return Err(Error::new(format!("role {name:?} does not exist, so the pool could launch no node")).advise(
                "Use the node_role_name of eks_karpenter_install. If this apply creates the role, refer to an attribute \
                 that is unknown until then, such as the id of its aws_iam_role.",
            ));
        };
        let Some((controller, live)) = passing::controller_role(aws, &self.cluster_name).await? else {
            return Ok(());
        };
        let passing = Passing::of(aws, &live).await?;
        if passing.may_allow(&role) {
            return Ok(());
        }
        let error = Error::new(format!(
            "Karpenter's role {:?} may not pass role {name:?} to instances, so the pool could launch no node",
            controller.name()
        ));
        let remedy = format!(
            "Use the node_role_name of eks_karpenter_install, or first allow {controller} iam:PassRole on {role}."
        );
        Err(error.advise(remedy).of_kind(if may_gain_permission {
            ErrorKind::NotYet
        } else {
            ErrorKind::Fatal
        }))
    }

    /// A Windows node whose role is mapped for Linux joins the cluster, but DNS does not work for its pods.
    pub(super) async fn review_windows(&self, context: &Context, review: &mut Review) -> Result<()> {
        let role = surroundings::role_arn(&context.aws, &self.node_role_name).await?;
        let Some(role) = role else { return Ok(()) };
        let entry = EntryAt::new(&context.aws, &self.cluster_name, (&role).into()).read().await?;
        if entry.is_some_and(|entry| entry.mapping.kind == NodeKind::Linux.entry_type()) {
            let warning = format!(
                "the cluster maps role {:?} for Linux nodes, so pods on Windows nodes cannot resolve \
                 names. Set windows_nodes = true in eks_karpenter_install.",
                &*self.node_role_name
            );
            review.warn("node_role_name", warning);
        }
        Ok(())
    }
}
