//! A role and the managed policies that carry its permissions.

mod arguments;
pub mod import;
mod presets;
mod prior;

use std::collections::{BTreeMap, BTreeSet};

pub use arguments::{RoleArguments, RoleChoice, RoleWithPresets};
use eks_engine::{Error, Graph, PartId, Result};
use eks_parts::digest;
use eks_parts::iam::field::GENERATED;
use eks_parts::iam::policy::{Policy, PolicyAt};
use eks_parts::iam::role::{Role, RoleAt};
use eks_parts::tags::WantedTags;
use eks_policy::limits::{MANAGED_POLICY_SIZE, ROLE_NAME_LENGTH};
use eks_policy::{Document, Invalid, RoleArn, Statement, pack, without_new_additions};
pub use presets::{PresetArguments, Presets, find_preset};
pub use prior::PriorRole;

use super::naming::Naming;
use crate::lifecycle::Context;
use crate::provider::tag_map;

/// What a resource needs of a role, whatever the user's arguments add.
pub struct RoleNeeds<'a> {
    /// The attribute that contains the role's arguments, or empty at the top level. The parts are named after it.
    pub attribute: &'a str,
    pub prior: PriorRole,
    pub naming: &'a Naming,
    /// The word in a generated name that says what the role is for.
    pub label: &'a str,
    /// What the role is for, to follow "For" in its description.
    pub purpose: String,
    pub trust: Document,
    pub statements: Vec<Statement>,
    /// The ARNs of managed policies to attach.
    pub attached: Vec<String>,
    /// The ARNs of policies that earlier arguments attached. They are detached unless they are still wanted.
    pub detached: Vec<String>,
}

#[derive(Clone)]
pub struct PlacedRole {
    pub arn: RoleArn,
    /// Whether the state has this same role.
    pub is_kept: bool,
    /// `None` for a role that the user brought.
    pub part: Option<PartId>,
    /// The policies that are created for the role. Empty for a role that the user brought.
    pub policy_arns: Vec<String>,
    /// The JSON of its statements by policy name, also for a role that the user brought.
    pub documents: BTreeMap<String, String>,
}

impl RoleChoice {
    /// Adds the role to `graph`, unless the user brought one.
    pub fn place(&self, graph: &mut Graph, context: &Context, needs: RoleNeeds) -> Result<PlacedRole> {
        match &self.arn {
            Some(arn) => needs.place_brought(graph, context, arn),
            None => self.own.place(graph, context, context.tags.with(tag_map(&self.tags)), needs),
        }
    }
}

impl RoleNeeds<'_> {
    pub fn place_brought(&self, graph: &mut Graph, context: &Context, arn: &RoleArn) -> Result<PlacedRole> {
        // If `arn` names the role that the resource created, the role and its policies are kept and no longer managed.
        let (parts, name) = (context.prior_parts(), self.part_name());
        if parts.get(name) == Some(&arn.to_string()) {
            hand_over(graph, context, name);
        }
        // The same applies to a role that an unfinished update has created, which is listed under another name.
        if parts.values().any(|reference| *reference == arn.to_string()) {
            let policy = format!(":policy{}{}-permissions", arn.path(), arn.name());
            let brought = parts.iter().filter(|(_, it)| **it == arn.to_string() || it.contains(&policy));
            brought.for_each(|(part, _)| graph.hand_over(part));
        }
        let documents = policies(arn, self, self.statements_in_force(context))?;
        let documents = documents.into_iter().map(|(name, document)| (name, document.to_json())).collect();
        Ok(PlacedRole {
            arn: arn.clone(),
            is_kept: self.prior.arn == Some(arn.to_string()),
            part: None,
            policy_arns: Vec::new(),
            documents,
        })
    }
}

impl RoleArguments {
    /// Adds the role and its policies to `graph`.
    pub fn place(
        &self,
        graph: &mut Graph,
        context: &Context,
        tags: WantedTags,
        needs: RoleNeeds,
    ) -> Result<PlacedRole> {
        let (aws, part) = (&context.aws, needs.part_name());
        let arn = match needs.prior.own(context).filter(|existing| self.fit(existing)) {
            Some(existing) => existing,
            None => RoleArn::new(aws.account(), self.path_or_root(), &self.name(&needs))
                .map_err(|why| needs.refuse(&why))?,
        };

        let (mut documents, mut policy_arns, mut earlier) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut next = BTreeMap::from_iter(policies(&arn, &needs, needs.statements.clone())?);
        for (name, document) in policies(&arn, &needs, needs.statements_in_force(context))? {
            let next_document = next.remove(&name);
            let policy_arn = aws.account().iam_arn(format!("policy{}{name}", arn.path()));
            let at =
                PolicyAt { aws: aws.clone(), arn: policy_arn.parse().map_err(|why| needs.refuse(&why))? };
            documents.insert(name, document.to_json());
            policy_arns.push(policy_arn);
            let policy = Policy { at, document, next_document, tags: context.tags.clone() };
            earlier.push(graph.add(format!("{part}.policy.{}", policy_arns.len()), policy).id());
        }

        let prior = &needs.prior.arguments.own;
        let own_policies = context.prior_parts().into_iter().filter(|(name, _)| is_part_of(name, part));
        let former_arns = prior.policy_arns.iter().flatten().cloned().chain(own_policies.map(|(_, arn)| arn));
        let role = Role {
            at: RoleAt { aws: aws.clone(), arn: arn.clone() },
            mapped: self.mapped(),
            default_description: self
                .description
                .as_ref()
                .is_none_or(|text| text.is_empty())
                .then(|| format!("For {}.{GENERATED}", needs.purpose)),
            permissions_boundary: self.permissions_boundary.as_ref().map(ToString::to_string),
            policy_arns: self.policy_arns.iter().map(ToString::to_string).collect(),
            built_in_arns: policy_arns.iter().chain(&needs.attached).cloned().collect(),
            inline_policies: self
                .inline_policies
                .iter()
                .map(|(name, json)| (name.to_string(), json.text.clone()))
                .collect(),
            former_arns: former_arns.chain(needs.detached.iter().cloned()).collect::<BTreeSet<_>>(),
            former_inline: prior.inline_policies.iter().flatten().map(|(name, _)| name.clone()).collect(),
            is_imported: context.is_imported(),
            trust: needs.trust.clone(),
            tags: tags.ignoring_case(),
        };
        let placed = graph.add(part, role).after(earlier).mirrors(needs.attribute);
        let is_kept = needs.prior.arn == Some(arn.to_string());
        Ok(PlacedRole { arn, is_kept, part: Some(placed.id()), policy_arns, documents })
    }

    /// The path is in the digest because IAM cannot move a role: a new path needs a new name.
    fn name(&self, needs: &RoleNeeds) -> String {
        let naming = needs.naming.and([self.path_or_root()]);
        match (&self.name, &self.name_prefix) {
            (Some(name), _) => name.to_string(),
            (None, Some(prefix)) => naming.and([needs.label]).prefixed(prefix),
            (None, None) => naming.labelled(needs.label, ROLE_NAME_LENGTH),
        }
    }
}

impl RoleNeeds<'_> {
    fn part_name(&self) -> &str {
        if self.attribute.is_empty() { "role" } else { self.attribute }
    }

    /// A statement that an earlier release of the provider did not write waits for the resource's next change.
    fn statements_in_force(&self, context: &Context) -> Vec<Statement> {
        let written =
            Vec::from_iter(self.prior.policy_documents.iter().flatten().map(|(_, json)| json.as_str()));
        match context.changing || written.is_empty() {
            _ if self.prior.keeps_own_policies(context) => Vec::new(),
            true => self.statements.clone(),
            false => without_new_additions(&self.statements, &written),
        }
    }

    fn refuse(&self, why: &Invalid) -> Error {
        Error::new(why.to_string()).at(self.attribute)
    }
}

/// The statements as named documents. A single document keeps its name and gets new versions. Several documents are
/// named by their content, so that a statement that moves between them is granted by the new documents before the old
/// ones are deleted.
fn policies(
    role: &RoleArn,
    needs: &RoleNeeds,
    statements: Vec<Statement>,
) -> Result<Vec<(String, Document)>> {
    let documents = pack(statements, MANAGED_POLICY_SIZE).map_err(|why| needs.refuse(&why))?;
    let is_single = documents.len() == 1;
    let named = documents.into_iter().map(|document| match is_single {
        true => (format!("{}-permissions", role.name()), document),
        false => (format!("{}-permissions-{}", role.name(), digest([document.to_json()])), document),
    });
    Ok(named.collect())
}

/// Keeps the role at `attribute` and its policies, and stops managing them.
pub fn hand_over(graph: &mut Graph, context: &Context, attribute: &str) {
    context
        .prior_parts()
        .keys()
        .filter(|part| is_part_of(part, attribute))
        .for_each(|part| graph.hand_over(part));
}

/// Whether `part` is the role `role` or one of its policies.
fn is_part_of(part: &str, role: &str) -> bool {
    part.strip_prefix(role).is_some_and(|rest| rest.is_empty() || rest.starts_with(".policy."))
}
