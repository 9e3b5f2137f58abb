//! A VPC's flow log, with its log group and its role.

use eks_engine::{Remote, Result};
use eks_parts::cluster::log_group::{LogGroup, LogGroupAt};
use eks_parts::vpc::flow_log::WantedFlowLog;
use eks_policy::{Document, Principal, Statement};

use super::arguments::{Outputs, Vpc};
use super::blueprint::Builder;
use super::slots;
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PriorRole, RoleNeeds};

pub fn log_group_name(key: &str) -> String {
    format!("/aws/vpc/{key}/flow-logs")
}

impl Builder<'_> {
    /// The range is in the digest, because a renamed VPC keeps its key and a new VPC may then have the same one.
    pub fn naming(&self) -> Naming {
        Naming::new(&self.context.aws.account().region, &self.network.key).and([self.layout.cidr])
    }

    /// Returns the ARN of its role.
    pub async fn add_flow_log(&mut self) -> Result<String> {
        let (context, account) = (self.context, self.context.aws.account());
        let log_group = log_group_name(&self.network.key);
        let at = LogGroupAt::named(&context.aws, log_group.clone());
        let trust = Statement::allow(["sts:AssumeRole"])
            .principals(Principal::Service, ["vpc-flow-logs.amazonaws.com"])
            .when("StringEquals", "aws:SourceAccount", [&account.id])
            .when("ArnLike", "aws:SourceArn", [account.arn("ec2", "vpc-flow-log/*")]);
        let writing = ["logs:CreateLogStream", "logs:DescribeLogStreams", "logs:PutLogEvents"];
        let needs = RoleNeeds {
            attribute: "flow_log_role",
            prior: PriorRole::new(
                context.prior::<Vpc>().flow_log_role,
                context.prior::<Outputs>().flow_log_role_arn,
            ),
            naming: &self.naming(),
            label: "flow-logs",
            purpose: format!("the flow logs of VPC {}", self.vpc.name),
            trust: Document::new([trust]),
            statements: vec![
                Statement::allow(writing).on([format!("{}:*", at.reference())]),
                Statement::allow(["logs:DescribeLogGroups"]).on(["*"]),
            ],
            attached: Vec::new(),
            detached: Vec::new(),
        };
        let role = self.vpc.flow_log_role.place(&mut self.graph, context, needs)?;
        let retention_days = self.vpc.flow_log_retention_days.map(|days| days.0);
        let group = self
            .graph
            .add(
                "flow_log_group",
                LogGroup { at, retention_days, kms_key_arn: None, tags: context.tags.clone() },
            )
            .id();

        let wanted = (WantedFlowLog { log_group, role_arn: role.arn.to_string() }, self.named(""));
        let earlier = role.part.into_iter().chain([group]).collect();
        self.network.add_after(&mut self.graph, slots::FLOW_LOG, wanted, earlier).await?;
        Ok(role.arn.to_string())
    }
}
