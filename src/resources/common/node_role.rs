//! A node's role, and its access to the cluster.

use std::ops::Deref;

use eks_engine::{Error, Graph, PartId, Result};
use eks_parts::access::AwsAuth;
pub use eks_parts::access::NodeKind;
use eks_parts::access::entry::EntryAt;
use eks_parts::access::node_entry::NodeEntry;
use eks_parts::access::node_row::{NodeRow, NodeRowAt};
use eks_parts::clients::Cluster;
use eks_parts::cluster::terms::AuthenticationMode;
use eks_policy::presets::{self, Arguments};
use eks_policy::{Account, RoleArn, Statement, trust};

use super::naming::Naming;
use super::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::lifecycle::Context;
use crate::schema::{Draft, Flat, Problems, arguments};

const POLICIES: [&str; 2] = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly"];
/// AWS has no managed policy for the CNI on IPv6.
pub const IPV4_CNI_POLICY: &str = "AmazonEKS_CNI_Policy";

arguments! {
    pub struct NodeRoleChoice {
        pub choice: Flat<RoleChoice>,
        /// Whether the role gets the permissions of the VPC CNI. Set it to `false` if the `vpc-cni` add-on has a role of
        /// its own, or if the cluster uses another CNI.
        pub cni_policy: bool => default(true),
    }
    rules: NodeRoleChoice::rules
}

impl NodeRoleChoice {
    fn rules(role: &Draft<Self>, problems: &mut Problems) {
        if role.choice.as_ref().is_some_and(|choice| choice.arn.is_some()) && role.cni_policy == Some(false) {
            problems.refuse(
                "cni_policy",
                "a role that you bring is not changed; remove cni_policy, or remove arn",
            );
        }
    }
}

impl Deref for NodeRoleChoice {
    type Target = RoleChoice;

    fn deref(&self) -> &RoleChoice {
        &self.choice
    }
}

pub struct NodeRole<'a> {
    /// The attribute that contains the role's arguments. The parts are named after it.
    pub attribute: &'a str,
    pub prior: PriorRole,
    pub naming: &'a Naming,
    /// The word in a generated name that says what the role is for.
    pub label: &'a str,
    /// Which nodes these are, for the role's description.
    pub nodes: String,
    pub kind: NodeKind,
    /// The ARNs of managed policies to attach besides those of every node.
    pub extra_policies: Vec<String>,
}

/// Adds the role, unless the user brought one, and its access entry or row of aws-auth, which nodes wait for. When the
/// cluster's mode changes, the engine creates the entry before it releases the row.
pub fn place(
    graph: &mut Graph,
    context: &Context,
    cluster: &Cluster,
    choice: &NodeRoleChoice,
    node: NodeRole,
) -> Result<(PlacedRole, PartId)> {
    let account = context.aws.account();
    let policies =
        POLICIES.into_iter().chain((choice.cni_policy && !cluster.is_ipv6).then_some(IPV4_CNI_POLICY));
    let needs = RoleNeeds {
        attribute: node.attribute,
        prior: node.prior,
        naming: node.naming,
        label: node.label,
        purpose: format!("{} in EKS cluster {}", node.nodes, cluster.name),
        trust: trust::service(account.partition.service_principal("ec2")),
        statements: if choice.cni_policy && cluster.is_ipv6 { ipv6_cni(account)? } else { Vec::new() },
        attached: policies
            .map(|name| account.partition.managed_policy(name))
            .chain(node.extra_policies)
            .collect(),
        detached: Vec::from_iter(
            (!choice.cni_policy).then(|| account.partition.managed_policy(IPV4_CNI_POLICY)),
        ),
    };
    let role = choice.place(graph, context, needs)?;
    let (at, kind) = (EntryAt::new(&context.aws, &cluster.name, (&role.arn).into()), node.kind);
    let access = if cluster.authentication_mode == AuthenticationMode::ConfigMap {
        graph
            .add(format!("{}.aws_auth", node.attribute), NodeRow { at: NodeRowAt(at), kind })
            .after(role.part)
            .id()
    } else {
        let entry = NodeEntry { at, kind, is_own_role: role.part.is_some() };
        graph.add(format!("{}.access_entry", node.attribute), entry).after(role.part).id()
    };
    Ok((role, access))
}

/// Refuses a role that the cluster already maps to anything but this kind of node.
pub async fn review(context: &Context, cluster: &Cluster, role: &RoleArn, kind: NodeKind) -> Result<()> {
    if role.account() != context.aws.account().id {
        let error = Error::new(format!("{role} is in another account than the cluster"));
        return Err(error.advise("Nodes need a role of the cluster's account."));
    }
    let (at, mode) = (EntryAt::new(&context.aws, &cluster.name, role.into()), &cluster.authentication_mode);
    let entry = NodeEntry { at: at.clone(), kind, is_own_role: false };
    if *mode != AuthenticationMode::ConfigMap && (entry.check().await? || *mode == AuthenticationMode::Api) {
        return Ok(());
    }
    // A new entry would override the role's row.
    match AwsAuth::read(&context.aws, &cluster.name).await {
        Ok(aws_auth) => aws_auth.map_or(Ok(()), |live| NodeRowAt(at).check(kind, &live)),
        Err(error) if *mode == AuthenticationMode::ConfigMap => Err(error),
        // If the cluster supports access entries, an unreadable aws-auth must not block the nodes.
        Err(_) => Ok(()),
    }
}

/// On IPv6, the CNI's permissions are in the role's own policy.
pub fn has_cni_policy<'a>(
    cluster: &Cluster,
    role: &RoleArn,
    attached: impl IntoIterator<Item = &'a String>,
) -> bool {
    let ending =
        if cluster.is_ipv6 { format!("{}-permissions", role.name()) } else { IPV4_CNI_POLICY.to_owned() };
    attached.into_iter().any(|policy| policy.ends_with(&ending))
}

pub fn ipv6_cni(account: &Account) -> Result<Vec<Statement>> {
    let arguments = Arguments::default().with_bool("ipv6", true);
    let statements = presets::find("vpc_cni").and_then(|preset| preset.statements(account, &arguments));
    statements.map_err(|why| Error::new(why.to_string()))
}
