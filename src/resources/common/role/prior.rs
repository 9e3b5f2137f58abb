//! What a state says about one of its resource's roles.

use std::collections::BTreeMap;

use eks_policy::RoleArn;

use super::arguments::RoleChoice;
use crate::lifecycle::Context;
use crate::schema::Stored;

#[derive(Default)]
pub struct PriorRole {
    pub arguments: Stored<RoleChoice>,
    /// The output that has the role's ARN.
    pub arn: Option<String>,
    /// The output that has the policies which the provider wrote for it, if the resource has such an output.
    pub policy_documents: Option<BTreeMap<String, String>>,
}

impl PriorRole {
    pub fn new(arguments: Stored<RoleChoice>, arn: Option<String>) -> Self {
        Self { arguments, arn, policy_documents: None }
    }

    pub fn with_documents(self, policy_documents: Option<BTreeMap<String, String>>) -> Self {
        Self { policy_documents, ..self }
    }

    /// Whether the role was imported with policies of its own, and does not get the provider's yet.
    pub(super) fn keeps_own_policies(&self, context: &Context) -> bool {
        self.policy_documents.as_ref().is_some_and(BTreeMap::is_empty) && context.leaves_as_found()
    }

    /// The role that the resource has created or imported.
    pub(super) fn own(&self, context: &Context) -> Option<RoleArn> {
        self.arn.as_ref().filter(|arn| self.arguments.arn.is_none() && context.owns(arn))?.parse().ok()
    }
}
