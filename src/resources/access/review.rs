//! Refuses access that EKS would refuse, or that would lock the provider out.

use eks_engine::{Error, Result};
use eks_parts::access::entry::{self, CLUSTER_ADMIN, STANDARD};
use eks_parts::access::{Principal, Row};

use super::arguments::Access;
use crate::lifecycle::{Context, Review};

const RESERVED_USERNAMES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

impl Access {
    pub fn review_row(&self) -> Result<()> {
        let needs_entries = |attribute: &str, what: &str| {
            let error =
                Error::not_yet(format!("{what} needs access entries, and the cluster's mode is CONFIG_MAP"));
            Err(error
                .advise("Change its mode to API_AND_CONFIG_MAP, or use groups and role bindings.")
                .at(attribute))
        };
        if self.r#type.0 != STANDARD && Row::for_nodes(self.r#type.0).is_none() {
            return needs_entries("type", self.r#type.0);
        }
        let mut policies = self.policies.iter();
        let beyond = policies.find(|policy| policy.name() != CLUSTER_ADMIN || policy.namespaces.is_some());
        beyond.map_or(Ok(()), |policy| needs_entries("policies", policy.name()))
    }

    pub async fn review_entry(&self, context: &Context, principal: &Principal) -> Result<()> {
        let refuse = |attribute: &str, why: String| Err(Error::new(why).at(attribute));
        if principal.is_service_linked() {
            return refuse(
                "principal_arn",
                "EKS gives a service-linked role no access entry; use another role".to_owned(),
            );
        }
        if self.r#type.0 != STANDARD && principal.account() != context.aws.account().id {
            return refuse(
                "principal_arn",
                "a node's role must be in the cluster's account; use one that is".to_owned(),
            );
        }
        if let Some(group) = self.plain_groups().iter().find(|group| group.starts_with("system:")) {
            return refuse(
                "groups",
                format!("an access entry cannot have the group {group:?}; use type or policies"),
            );
        }
        let username = self.username.as_deref().unwrap_or_default();
        if let Some(prefix) = RESERVED_USERNAMES.iter().find(|prefix| username.starts_with(*prefix)) {
            return refuse(
                "username",
                format!("EKS reserves names that start with {prefix:?}; choose another"),
            );
        }
        if username.split_once("{{SessionName").is_some_and(|(before, _)| !before.contains(':')) {
            return refuse(
                "username",
                "EKS requires a colon before the session name; write \"dev:{{SessionName}}\"".to_owned(),
            );
        }
        for policy in &self.policies {
            let (name, known) = (policy.name(), entry::policy_names(&context.aws).await?);
            if !known.iter().any(|known| known == name) {
                return refuse(
                    "policies",
                    format!("EKS has no access policy {name:?}; use one of {}", known.join(", ")),
                );
            }
        }
        Ok(())
    }

    pub fn review_lockout(
        &self,
        context: &Context,
        principal: &Principal,
        review: &mut Review,
    ) -> Result<()> {
        if self.allow_lockout || self.is_admin() || !principal.is(Principal::of_provider(&context.aws)) {
            return Ok(());
        }
        let was_admin = context.prior_arguments::<Self>().is_some_and(|prior| prior.is_admin());
        if self.groups.is_empty() && (was_admin || self.policies.is_empty()) {
            let error =
                Error::new("this removes the provider's own last administrator access to the cluster");
            return Err(error
                .advise("Apply it as another administrator, or set allow_lockout = true.")
                .at("policies"));
        }
        review.warn(
            "principal_arn",
            "this is the provider's own access to the cluster; the provider will have only what these groups and policies grant",
        );
        Ok(())
    }
}

impl Access {
    pub fn warn_of_lost_access(&self, context: &Context, principal: &Principal, review: &mut Review) {
        let Some(prior) = context.prior_arguments::<Self>().filter(|_| !self.is_admin()) else { return };
        let kept = self.all_policies();
        let policies = prior.all_policies().into_iter().filter_map(|(name, had)| match kept.get(&name) {
            None => Some(name),
            Some(now) if now.is_empty() || !had.is_empty() && had.is_subset(now) => None,
            Some(now) if had.is_empty() => {
                Some(format!("{name} outside {}", Vec::from_iter(now.clone()).join(", ")))
            }
            Some(now) => Some(format!("{name} in {}", Vec::from_iter(&had - now).join(", "))),
        });
        let groups = (&prior.plain_groups() - &self.plain_groups())
            .into_iter()
            .map(|group| format!("the group {group}"));
        let lost = Vec::from_iter(policies.chain(groups));
        if !lost.is_empty() {
            review.warn(
                "",
                format!("{principal} loses {} in cluster \"{}\"", lost.join(" and "), self.cluster_name),
            );
        }
    }
}
