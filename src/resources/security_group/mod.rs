//! `eks_security_group`: a security group with its rules.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{AssignedId, Claim, Error, Graph, Remote, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::network::layout;
use eks_parts::security_group::group::{Group, GroupAt};
use eks_parts::security_group::rule::{Direction, Rule};
use eks_parts::security_group::rules::{LiveRule, Rules, WantedRules};

use crate::arguments::ids::{SecurityGroupId, VpcId};
use crate::lifecycle::{Blueprint, Candidate, Context, Found, ImportId, Imported, ResourceType, Review};
use crate::resources::common::rules::{self, PUNCTUATION, RuleArguments};
use crate::schema::{Stored, arguments, check_name, outputs, text};

const DEFAULT_DESCRIPTION: &str = "Managed by Terraform";
/// No quota of EC2's can be raised above this.
const MOST_RULES: usize = 1000;

arguments! {
    pub struct SecurityGroup {
        /// The id of the group's VPC.
        vpc_id: VpcId => replaces(),
        /// The group's name, which is unique in its VPC.
        name: GroupName => replaces(),
        /// The group's description. EC2 cannot change it.
        description: Option<GroupDescription> => replaces(),
        /// The inbound rules.
        ingress: Vec<RuleArguments>,
        /// The outbound rules. If omitted, all outbound traffic is allowed. With `[]`, none is.
        egress: Option<Vec<RuleArguments>>,
    }
}

text! {
    pub struct GroupName = |name| match name.to_lowercase() {
        reserved if reserved == "default" || reserved.starts_with("sg-") => {
            Err(format!("EC2 keeps {name:?} for itself; use a name that is not \"default\" and does not start with sg-"))
        }
        _ if name.trim() != name => Err(format!("{name:?} starts or ends with a space, which EC2 would drop; remove it")),
        _ => check_name(name, 1..=255, PUNCTUATION),
    };

    pub struct GroupDescription = |text| check_name(text, 1..=255, PUNCTUATION);
}

outputs! {
    pub struct Outputs {
        /// If omitted, a new group gets `Managed by Terraform`, and an existing group keeps its description.
        description: String => stable(),
    }
}

impl SecurityGroup {
    fn all_rules(&self) -> Rules {
        let mut all = rules::expand(Direction::Ingress, &self.ingress);
        all.extend(rules::expand(Direction::Egress, self.egress.as_deref().unwrap_or_default()));
        all
    }
}

#[async_trait]
impl ResourceType for SecurityGroup {
    const NAME: &str = "eks_security_group";
    const DESCRIPTION: &str = "A security group with its rules.";
    const TIMEOUT: Duration = Duration::from_secs(20 * 60);

    type Outputs = Outputs;
    type Design = ();

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let imported = context.prior_arguments::<Self>().filter(|_| context.is_imported());
        let description = self.description.as_deref().unwrap_or(DEFAULT_DESCRIPTION).to_owned();
        let group = Group {
            at: GroupAt {
                aws: context.aws.clone(),
                vpc_id: self.vpc_id.to_string(),
                name: self.name.to_string(),
            },
            description: description.clone(),
            rules: WantedRules {
                rules: self.all_rules(),
                adopted: imported.iter().flat_map(|prior| prior.all_rules().into_keys()).collect(),
            },
            has_default_egress: self.egress.is_none(),
            tags: context.tags.clone(),
        };
        let (mut graph, id) = (Graph::default(), AssignedId::new(context.id()));
        graph.add("security_group", group).assigns(&id, |live| Some(live.rules.group_id.clone()));
        let outputs = move || Outputs { description: description.clone() };
        Ok(Blueprint::new(self.name.to_string(), graph, (), outputs).with_assigned_id(move || id.get()))
    }

    async fn review(&self, context: &Context, _: &(), _: &mut Review) -> Result<()> {
        let all = self.all_rules();
        for (path, direction) in [("ingress", Direction::Ingress), ("egress", Direction::Egress)] {
            let count = all.keys().filter(|rule| rule.direction == direction).count();
            if count > MOST_RULES {
                let error = Error::new(format!(
                    "it stands for {count} rules, and no group can have more than {MOST_RULES}"
                ));
                return Err(error.advise("Merge ranges, or use several groups.").at(path));
            }
        }
        if !context.is_new() {
            return Ok(());
        }
        layout::check_vpc_exists(&context.aws, &self.vpc_id).await.map_err(|error| error.at("vpc_id"))
    }

    fn replacement_warning(&self) -> Option<String> {
        Some(format!(
            "security group \"{}\" will be deleted and created again. EC2 cannot change a group's name, description \
             or VPC, and the apply will fail while anything uses the group. A group that is in use can be replaced \
             only under a new name and with create_before_destroy.",
            self.name
        ))
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>> {
        // EKS owns the cluster's own group.
        let named = earlier.iter().flat_map(|found| {
            ["security_group_ids", "discovery.security_group_ids"].map(|it| found.texts(it))
        });
        let ids = named.flatten().filter(|id| Some(id) != cluster.security_group_id.as_ref());
        let mut candidates = Vec::new();
        for id in BTreeSet::from_iter(ids) {
            // EC2 cannot delete a VPC's default group.
            if GroupAt::of_id(aws, &id).await?.is_some_and(|group| group.name != "default") {
                candidates.push(Candidate::new(format!("security group {id}"), id));
            }
        }
        Ok(candidates)
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        let id: SecurityGroupId = id.0.parse().map_err(Error::new)?;
        let missing = || Error::new(format!("{id} does not exist in {}", aws.account().region));
        let at = GroupAt::of_id(aws, &id).await?.ok_or_else(missing)?;
        let live = at.observe().await?.ok_or_else(missing)?;

        // In a group that the provider has managed, a rule without its tag is someone else's.
        let (was_ours, defaults) = (at.claim(&live) != Claim::Owned(None), Rule::default_egress());
        let is_own = |rule: &Rule, it: &LiveRule| {
            it.is_tagged || defaults.contains(rule) || !was_ours && !it.is_of_controller()
        };
        let own = live
            .rules
            .rules
            .iter()
            .filter(|(rule, it)| rule.direction == Direction::Egress && is_own(rule, it));
        let has_default_egress = live.rules.rules.contains_key(&defaults[0])
            && own.into_iter().all(|(rule, it)| defaults.contains(rule) && it.description.is_none());
        Ok(Imported {
            tags: Some(live.own_tags()).filter(|tags| !tags.is_empty()),
            ..Imported::new(Stored::<Self> {
                vpc_id: Some(at.vpc_id),
                name: Some(at.name),
                description: Some(live.description().to_owned()),
                ingress: Some(rules::discover(Direction::Ingress, &live.rules, is_own)),
                egress: (!has_default_egress)
                    .then(|| rules::discover(Direction::Egress, &live.rules, is_own)),
            })
        })
    }
}
