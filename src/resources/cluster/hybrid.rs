//! Hybrid nodes: their networks and their role.

use std::collections::BTreeSet;

use eks_engine::{Graph, Result};
use eks_parts::cluster::compute::RemoteNetworks;
use eks_parts::cluster::field;
use eks_parts::cluster::terms::Cidr;
use eks_parts::security_group::rule::{Direction, Peer, Rule};
use eks_parts::security_group::rules::Rules;
use eks_policy::{Account, Arn, Document, Principal, Statement};

use crate::lifecycle::Context;
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::schema::{Draft, Problems, arguments, text};

pub const NODE_ROLE: &str = "hybrid.node_role";
pub const RULE_DESCRIPTION: &str = "Hybrid nodes and their pods";
const MOST_RANGES: usize = 15;
const SSM_POLICY: &str = "AmazonSSMManagedInstanceCore";

arguments! {
    pub struct Hybrid {
        /// The private IPv4 ranges that contain the nodes. If they have never been set, an existing cluster keeps its
        /// ranges.
        pub node_cidrs: BTreeSet<Cidr> => mirrors(field::NODE_CIDRS),
        /// The ranges of the pods on those nodes. The control plane needs them to reach webhooks there.
        pub pod_cidrs: BTreeSet<Cidr> => mirrors(field::POD_CIDRS),
        /// The IAM role of the nodes. The provider gives it access to the cluster, even if it is your own role.
        pub node_role: RoleChoice,
        /// The ARN of an IAM Roles Anywhere trust anchor whose certificates may assume the role. If omitted, the role is
        /// for Systems Manager's hybrid activations.
        pub trust_anchor_arn: Option<TrustAnchorArn>,
    }
    rules: Hybrid::rules
}

text! {
    pub struct TrustAnchorArn = |text| match text.parse::<Arn>() {
        Ok(arn) if arn.service() == "rolesanywhere" && arn.resource().starts_with("trust-anchor/") => Ok(()),
        _ => Err(format!("{text:?} is not a trust anchor; write arn:aws:rolesanywhere:REGION:ACCOUNT:trust-anchor/ID")),
    };
}

impl Hybrid {
    fn rules(hybrid: &Draft<Self>, problems: &mut Problems) {
        let shared: Cidr = "100.64.0.0/10".parse().expect("it is a range");
        let mut earlier = Vec::<Cidr>::new();
        for (attribute, cidrs) in [("node_cidrs", &hybrid.node_cidrs), ("pod_cidrs", &hybrid.pod_cidrs)] {
            if cidrs.as_ref().is_some_and(|cidrs| cidrs.len() > MOST_RANGES) {
                return problems
                    .refuse(attribute, format!("EKS takes at most {MOST_RANGES} ranges; merge some"));
            }
            for cidr in cidrs.iter().flatten() {
                if !cidr.is_private() && !shared.0.contains(&cidr.0) {
                    let why =
                        format!("{cidr} must lie in 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or {shared}");
                    problems.refuse(attribute, why);
                } else if let Some(other) = earlier.iter().find(|other| other.overlaps(&cidr.0)) {
                    problems.refuse(attribute, format!("{cidr} overlaps {other}; use separate ranges"));
                }
                earlier.push(*cidr);
            }
        }
        let has_others = hybrid.pod_cidrs.as_ref().is_some_and(|cidrs| !cidrs.is_empty())
            || matches!(hybrid.trust_anchor_arn, Some(Some(_)));
        if has_others && hybrid.node_cidrs.as_ref().is_some_and(BTreeSet::is_empty) {
            problems.refuse(
                "node_cidrs",
                "is required with pod_cidrs and trust_anchor_arn; list the nodes' ranges",
            );
        }
    }

    pub fn networks(&self) -> Option<RemoteNetworks> {
        let networks = RemoteNetworks { nodes: self.node_cidrs.clone(), pods: self.pod_cidrs.clone() };
        (!self.node_cidrs.is_empty()).then_some(networks)
    }

    pub fn ranges(&self) -> impl Iterator<Item = &Cidr> {
        self.node_cidrs.iter().chain(&self.pod_cidrs)
    }

    /// The rules that let the nodes and their pods reach a private endpoint.
    pub fn ingress(&self) -> Rules {
        let rule = |cidr: &Cidr| {
            Rule::new(Direction::Ingress, "tcp", (Some(443), Some(443)), Peer::Range(cidr.to_string()))
        };
        self.ranges().map(|cidr| (rule(cidr), Some(RULE_DESCRIPTION.to_owned()))).collect()
    }

    pub fn place_role(
        &self,
        graph: &mut Graph,
        context: &Context,
        cluster: &str,
        prior: PriorRole,
    ) -> Result<Option<PlacedRole>> {
        if self.node_cidrs.is_empty() {
            return Ok(None);
        }
        let account = context.aws.account();
        let (policy, uses_ssm) =
            (|name| account.partition.managed_policy(name), self.trust_anchor_arn.is_none());
        let of_cluster = [account.arn("eks", format!("cluster/{cluster}"))];
        let mut statements = vec![
            Statement::allow(["eks:DescribeCluster", "eks:ListAccessEntries"])
                .on(&of_cluster)
                .sid("FindCluster"),
            Statement::allow(["eks-auth:AssumeRoleForPodIdentity"]).on(&of_cluster).sid("PodIdentity"),
        ];
        // `nodeadm uninstall` deregisters the node.
        let instances = [account.arn("ssm", "managed-instance/*")];
        let of_node = |statement: Statement| statement.when("ArnLike", "ssm:SourceInstanceARN", &instances);
        if uses_ssm {
            statements.push(
                of_node(Statement::allow(["ssm:DescribeInstanceInformation"]).on(["*"])).sid("FindNode"),
            );
            statements.push(
                of_node(Statement::allow(["ssm:DeregisterManagedInstance"]).on(&instances)).sid("Deregister"),
            );
        }
        let needs = RoleNeeds {
            attribute: NODE_ROLE,
            prior,
            naming: &Naming::new(&account.region, cluster),
            label: "hybrid-nodes",
            purpose: format!("the hybrid nodes of EKS cluster {cluster}"),
            trust: self.trust(account),
            statements,
            attached: ["AmazonEC2ContainerRegistryPullOnly"]
                .into_iter()
                .chain(uses_ssm.then_some(SSM_POLICY))
                .map(policy)
                .collect(),
            detached: vec![policy(SSM_POLICY)],
        };
        self.node_role.place(graph, context, needs).map(Some)
    }

    fn trust(&self, account: &Account) -> Document {
        let by = |service: &str, actions: &[&str], source: String| {
            Statement::allow(actions)
                .principals(Principal::Service, [account.partition.service_principal(service)])
                .when("ArnEquals", "aws:SourceArn", [source])
        };
        let Some(anchor) = &self.trust_anchor_arn else {
            let statement = by("ssm", &["sts:AssumeRole"], account.arn("ssm", "*"));
            return Document::new([statement.when("StringEquals", "aws:SourceAccount", [&account.id])]);
        };
        // A node's name is its session's name, so that must be the one in its certificate.
        let assume = by("rolesanywhere", &["sts:AssumeRole"], anchor.to_string());
        Document::new([
            by("rolesanywhere", &["sts:TagSession", "sts:SetSourceIdentity"], anchor.to_string()),
            assume.when("StringEquals", "sts:RoleSessionName", ["${aws:PrincipalTag/x509Subject/CN}"]),
        ])
    }
}
