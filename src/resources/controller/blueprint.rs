//! The parts of a controller from the catalog: what it needs in AWS, its role, and its release.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, PartId, Remote, Result};
use eks_parts::cluster::log_group::{LogGroup, LogGroupAt};
use eks_parts::karpenter::event_rule::{Rule, RuleAt};
use eks_parts::karpenter::queue::{FoundPolicy, Queue, QueueAt};
use eks_policy::{Invalid, ServiceAccount};
use serde_json::Value as Json;

use super::arguments::{CatalogController, Outputs};
use super::catalog::Account;
use super::facts::Facts;
use crate::lifecycle::{Context, Phase};
use crate::resources::common::chart::AnyRelease;
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::schema::omitted;

/// Where the charts that have `image_tags` take the tag.
pub const IMAGE_TAG: &str = "/image/tag";
const QUEUE_NAME_LENGTH: usize = 80;
const RULE_NAME_LENGTH: usize = 64;

/// The parts that the release waits for, and what they tell it.
pub struct Surroundings {
    pub parts: Vec<PartId>,
    pub facts: Facts,
}

impl CatalogController {
    /// Adds the log group, if the entry has one, and returns its name.
    pub fn place_log_group(
        &self,
        graph: &mut Graph,
        context: &Context,
        around: &mut Surroundings,
    ) -> Option<String> {
        let name = around.facts.fill(self.entry().log_group.as_ref()?);
        let at = LogGroupAt::named(&context.aws, name.clone());
        around.facts.add("log_group_name", &name);
        around.facts.add("log_group_arn", at.reference());
        let retention_days = self.log_retention_days.map(|days| days.0);
        around.parts.push(
            graph
                .add(
                    "log_group",
                    LogGroup { at, retention_days, kms_key_arn: None, tags: context.tags.clone() },
                )
                .id(),
        );
        Some(name)
    }

    /// Adds the queue and its rules, if the entry has events, and returns the queue's URL.
    pub fn place_queue(
        &self,
        graph: &mut Graph,
        context: &Context,
        naming: &Naming,
        around: &mut Surroundings,
    ) -> Result<Option<String>> {
        if self.entry().events.is_empty() {
            return Ok(None);
        }
        let (aws, account) = (&context.aws, context.aws.account());
        let name = naming.labelled(self.name.as_str(), QUEUE_NAME_LENGTH);
        let arn = account.arn("sqs", &name);
        let at = QueueAt {
            aws: aws.clone(),
            arn: arn.parse().map_err(|why: Invalid| Error::new(why.to_string()))?,
        };
        let queue = graph
            .add(
                "queue",
                Queue {
                    at,
                    kms_key_id: None,
                    found_policy: FoundPolicy::Replaced,
                    tags: context.tags.clone(),
                },
            )
            .id();
        for (label, pattern) in &self.entry().events {
            let at = RuleAt { aws: aws.clone(), name: naming.labelled(label, RULE_NAME_LENGTH) };
            let rule =
                Rule { at, pattern: pattern.clone(), queue_arn: arn.clone(), tags: context.tags.clone() };
            around.parts.push(graph.add(format!("rule.{label}"), rule).after([queue]).id());
        }
        let url = format!(
            "https://sqs.{}.{}/{}/{name}",
            account.region,
            account.partition.dns_suffix(),
            account.id
        );
        around.facts.add("queue_arn", arn);
        around.facts.add("queue_url", &url);
        Ok(Some(url))
    }

    /// The tag for the cluster's `version`, unless the user's values set one. A running controller keeps its patch
    /// release, so that a newer catalog restarts nothing.
    pub fn image_tag(&self, context: &Context, version: &str) -> Option<String> {
        let (tags, given) = (&self.entry().image_tags, Json::Object(self.release_arguments.given_values()));
        if tags.is_empty() || given.pointer(IMAGE_TAG).is_some() {
            return None;
        }
        let running =
            context.prior::<Outputs>().image_tag.filter(|tag| tag.starts_with(&format!("v{version}.")));
        Some(running.or_else(|| tags.get(version).cloned()).unwrap_or_else(|| format!("v{version}.0")))
    }

    /// Adds the role, if the controller has one, and returns it with each of its accounts.
    pub fn place_role(
        &self,
        graph: &mut Graph,
        context: &Context,
        release: &AnyRelease,
        facts: &Facts,
    ) -> Result<Vec<(ServiceAccount, PlacedRole)>> {
        let permissions =
            self.entry().permissions.as_ref().filter(|it| !it.optional || self.preset.is_some());
        let names = self.account_names();
        if permissions.is_none() && self.role.is_none() || names.is_empty() {
            return Ok(Vec::new());
        }
        let accounts = names.iter().map(|name| release.account(name)).collect::<Result<Vec<_>>>()?;
        let (aws_account, outputs) = (context.aws.account(), context.prior::<Outputs>());
        let (mut statements, mut attached) = (Vec::new(), Vec::new());
        if let Some(permissions) = permissions {
            let (preset, arguments) =
                (permissions.preset(), facts.preset_arguments(permissions, &self.preset_arguments()));
            statements = match (context.phase, &self.preset) {
                (Phase::Plan | Phase::Apply, Some(_)) => preset
                    .statements(aws_account, &arguments)
                    .map_err(|why| Error::new(why.to_string()).at("preset"))?,
                // An import, and a role that the user brings, may lack required arguments.
                _ => preset.unchecked_statements(aws_account, &arguments),
            };
            attached.extend(
                preset.managed_policies.iter().map(|name| aws_account.partition.managed_policy(name)),
            );
        }
        let arn = release.former_roles.values().next().cloned();
        let needs = RoleNeeds {
            attribute: "role",
            prior: PriorRole::new(context.prior::<Self>().role, arn).with_documents(outputs.policy_documents),
            naming: &release.naming(context),
            label: self.name.as_str(),
            purpose: format!("{} in EKS cluster {}", self.name.as_str(), self.cluster_name),
            trust: self.release_arguments.workload_identity.trust(context, &release.cluster, &accounts)?,
            statements,
            attached,
            detached: Vec::new(),
        };
        let role = match &self.role {
            Some(role) => role.place(graph, context, needs)?,
            None => omitted::<RoleChoice>().place(graph, context, needs)?,
        };
        Ok(accounts.into_iter().map(|account| (account, role.clone())).collect())
    }

    /// The entry's values, without those that would conflict with the user's.
    pub fn defaults(&self, facts: &Facts) -> Json {
        let (entry, given) = (self.entry(), Json::Object(self.release_arguments.given_values()));
        let is_set =
            |pointer: &str| given.pointer(pointer).is_some_and(|value| !value.is_null() && value != false);
        let excluded = entry.excluded_by.iter().filter(|(theirs, _)| is_set(theirs)).map(|(_, ours)| ours);
        let is_unlisted = |account: &&Account| {
            self.service_accounts
                .as_ref()
                .is_some_and(|names| !names.iter().any(|name| **name == *account.name))
        };
        let unlisted = entry.service_accounts.iter().filter(is_unlisted).map(|account| &account.path);
        let mut defaults = facts.values(entry);
        for (parent, key) in excluded.chain(unlisted).filter_map(|pointer| pointer.rsplit_once('/')) {
            defaults.pointer_mut(parent).and_then(Json::as_object_mut).and_then(|it| it.shift_remove(key));
        }
        defaults
    }

    /// The user's accounts, or else the entry's, which the user's values may rename.
    fn account_names(&self) -> BTreeSet<String> {
        if let Some(names) = &self.service_accounts {
            return names.iter().map(ToString::to_string).collect();
        }
        let given = Json::Object(self.release_arguments.given_values());
        let renamed = |path| given.pointer(path)?.as_str().filter(|name| !name.is_empty());
        self.entry()
            .service_accounts
            .iter()
            .map(|it| renamed(&it.path).unwrap_or(&it.name).to_owned())
            .collect()
    }
}
