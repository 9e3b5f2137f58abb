//! A VPC's bastion, with its security group and its role.

use eks_engine::{Error, Result};
use eks_parts::nodes::instance_profile::{InstanceProfile, InstanceProfileAt};
use eks_parts::security_group::rule::Rule;
use eks_parts::vpc::bastion::{WantedBastion, has_key_pair, image_for};
use eks_parts::vpc::group::WantedGroup;
use eks_parts::vpc::tier::Tier;
use eks_policy::limits::ROLE_NAME_LENGTH;
use eks_policy::{Document, Principal, Statement};

use super::arguments::{Bastion, Nat, Outputs, Vpc};
use super::blueprint::Builder;
use super::layout::Layout;
use super::slots;
use crate::lifecycle::Context;
use crate::resources::common::role::{PriorRole, RoleNeeds};

const LABEL: &str = "bastion";
const SESSION_MANAGER: [&str; 2] = ["ssm", "ssmmessages"];

impl Builder<'_> {
    /// Returns the ARN of its role.
    pub async fn add_bastion(&mut self, bastion: &Bastion) -> Result<String> {
        let (context, naming) = (self.context, self.naming());
        let partition = context.aws.account().partition;
        let trust = Statement::allow(["sts:AssumeRole"])
            .principals(Principal::Service, [partition.service_principal("ec2")]);
        let needs = RoleNeeds {
            attribute: "bastion_role",
            prior: PriorRole::new(
                context.prior::<Vpc>().bastion_role,
                context.prior::<Outputs>().bastion_role_arn,
            ),
            naming: &naming,
            label: LABEL,
            purpose: format!("the bastion of VPC {}", self.vpc.name),
            trust: Document::new([trust]),
            statements: Vec::new(),
            attached: vec![partition.managed_policy("AmazonSSMManagedInstanceCore")],
            detached: Vec::new(),
        };
        let role = self.vpc.bastion_role.place(&mut self.graph, context, needs)?;
        let name = naming.labelled(LABEL, ROLE_NAME_LENGTH);
        let at = InstanceProfileAt { aws: context.aws.clone(), name: name.clone() };
        let profile = InstanceProfile { at, role: role.arn.clone(), tags: context.tags.clone() };
        let profile = self.graph.add("bastion_instance_profile", profile).after(role.part).id();

        let group = WantedGroup {
            name: self.group_name(LABEL),
            description: "The bastion host",
            ingress: bastion.allowed_cidrs.iter().map(|cidr| Rule::tcp_from(cidr, 22)).collect(),
        };
        self.add(slots::BASTION_GROUP, group, LABEL).await?;

        let has_public_ip = !bastion.allowed_cidrs.is_empty();
        let tier = if has_public_ip { Tier::Public } else { Tier::Private };
        let no_subnet =
            || Error::new(format!("the VPC has no {tier} subnet for it")).at("bastion.allowed_cidrs");
        // It stays in its subnet if the zones are put in another order.
        let current = self.network.bastion_subnet(slots::BASTION).await?;
        let subnet = self
            .layout
            .in_tier(tier)
            .min_by_key(|it| current.is_none() || self.network.id_in(&it.slot) != current);
        let instance = WantedBastion {
            instance_type: bastion.instance_type().to_owned(),
            key_name: bastion.key_name.as_ref().map(ToString::to_string),
            subnet: subnet.ok_or_else(no_subnet)?.slot.clone(),
            group: slots::BASTION_GROUP.to_owned(),
            has_public_ip,
            instance_profile: name,
        };
        // Session Manager's agent waits for a long time before it tries again, so its way out has to be there.
        let way_out = self
            .network
            .ids()
            .into_keys()
            .filter(|it| it.starts_with("route_table.") || it.starts_with("endpoint.ssm"));
        let earlier = way_out.filter_map(|slot| self.graph.part_named(&slot)).chain([profile]).collect();
        let wanted = (instance, self.named(LABEL));
        self.network.add_after(&mut self.graph, slots::BASTION, wanted, earlier).await?;
        Ok(role.arn.to_string())
    }
}

impl Vpc {
    /// Checks a bastion that is about to be launched.
    pub(super) async fn review_bastion(&self, context: &Context, bastion: &Bastion) -> Result<()> {
        image_for(&context.aws, bastion.instance_type()).await?;
        match &bastion.key_name {
            Some(name) if !has_key_pair(&context.aws, name).await? => {
                let error =
                    Error::not_yet(format!("{} has no key pair \"{name}\"", context.aws.account().region));
                Err(error.advise("Create or import it, or omit the argument.").at("bastion.key_name"))
            }
            _ => Ok(()),
        }
    }

    /// An imported VPC may have a way out that the provider knows nothing of.
    pub(super) fn check_bastion_is_reachable(&self, layout: &Layout, bastion: &Bastion) -> Result<()> {
        let has_endpoints = SESSION_MANAGER.iter().all(|service| self.services().contains(service));
        if layout.nat != Nat::None || layout.is_imported || has_endpoints || !bastion.allowed_cidrs.is_empty()
        {
            return Ok(());
        }
        Err(Error::new("with nat = \"none\", Session Manager could not reach it")
            .advise(format!("Add {SESSION_MANAGER:?} to endpoints, or set allowed_cidrs for SSH."))
            .at("bastion"))
    }
}
