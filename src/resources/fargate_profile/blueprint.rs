//! A profile's role, subnets and name.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, Result};
use eks_parts::clients::Aws;
use eks_parts::cluster::fargate::Placement;
use eks_parts::cluster::live;
use eks_parts::cluster::terms::strings;
use eks_parts::digest;
use eks_parts::network::layout;
use eks_parts::vpc::tier::private_in_place_of;
use eks_policy::{Account, Document, Principal, Statement};

use super::arguments::{FargateProfile, NAME_LENGTH, Outputs};
use crate::lifecycle::Context;
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleNeeds};

pub const ROLE_POLICY: &str = "AmazonEKSFargatePodExecutionRolePolicy";

pub fn naming(account: &Account, cluster: &str, name: &str) -> Naming {
    Naming::new(&account.region, cluster).and([name])
}

impl FargateProfile {
    pub fn place_role(&self, graph: &mut Graph, context: &Context) -> Result<PlacedRole> {
        let account = context.aws.account();
        let trust = Statement::allow(["sts:AssumeRole"])
            .principals(Principal::Service, [account.partition.service_principal("eks-fargate-pods")])
            .when(
                "ArnLike",
                "aws:SourceArn",
                [account.arn("eks", format!("fargateprofile/{}/*", self.cluster_name))],
            );
        let needs = RoleNeeds {
            attribute: "role",
            prior: PriorRole::new(context.prior::<Self>().role, context.prior::<Outputs>().role_arn),
            naming: &naming(account, &self.cluster_name, &self.name),
            label: &role_label(&self.name),
            purpose: format!(
                "the pods of Fargate profile {} in EKS cluster {}",
                self.name, self.cluster_name
            ),
            trust: Document::new([trust]),
            statements: Vec::new(),
            attached: vec![account.partition.managed_policy(ROLE_POLICY)],
            detached: Vec::new(),
        };
        self.role.place(graph, context, needs)
    }

    /// The listed subnets, or else the cluster's private subnets.
    pub async fn subnets(&self, aws: &Aws) -> Result<BTreeSet<String>> {
        if let Some(ids) = &self.subnet_ids {
            return Ok(strings(ids));
        }
        let cluster = aws.cluster(&self.cluster_name).await?;
        if let Some(ids) = private_in_place_of(aws, &cluster.vpc_id, &cluster.subnet_ids).await? {
            return Ok(strings(ids));
        }
        let routing = layout::routing(aws, &cluster.vpc_id).await?;
        let live = live::describe_once(aws, &cluster.name).await?;
        let ids = live.iter().flat_map(|live| &live.configuration.subnet_ids);
        let private: BTreeSet<_> = strings(ids.filter(|id| !routing.is_public(id)));
        if private.is_empty() {
            let error = Error::not_yet("Fargate needs private subnets, and all of the cluster's are public");
            return Err(error.advise("List private subnets of its VPC.").at("subnet_ids"));
        }
        Ok(private)
    }

    /// A profile cannot change, and two profiles cannot share a name. So the first profile is called `name`, and each
    /// replacement adds a digest of its selectors, subnets and role.
    pub fn profile_name(&self, context: &Context, placement: &Placement) -> String {
        let outputs = context.prior::<Outputs>();
        let (Some(prior), Some(current)) = (context.prior_arguments::<Self>(), outputs.profile_name) else {
            return self.name.to_string();
        };
        let is_unchanged = prior.selectors() == placement.selectors
            && prior.subnet_ids.is_none_or(|ids| strings::<BTreeSet<_>>(ids) == placement.subnet_ids)
            && outputs.role_arn.is_none_or(|arn| arn == placement.role_arn);
        if is_unchanged {
            return current;
        }
        let suffix = digest([&*self.name, &serde_json::json!(placement).to_string()]);
        format!("{}{suffix}", self.swapped_name_prefix())
    }

    pub fn swapped_name_prefix(&self) -> String {
        format!("{}-", &self.name[..self.name.len().min(NAME_LENGTH - Naming::SUFFIX - 1)])
    }
}

pub fn role_label(profile: &str) -> String {
    format!("fargate-{profile}")
}
