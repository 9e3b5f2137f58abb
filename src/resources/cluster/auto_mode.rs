//! Auto Mode: its arguments, the role of its nodes, and what it needs of the cluster's role.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, Result};
use eks_parts::cluster::compute::AutoMode;
use eks_parts::cluster::field;
use eks_parts::cluster::terms::strings;
use eks_policy::{Statement, trust};

use crate::lifecycle::{Context, Review};
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::schema::{Draft, Problems, arguments, choice};

pub const NODE_ROLE: &str = "auto_mode.node_role";
pub const NODE_ROLE_LABEL: &str = "auto-mode-nodes";
pub const NODE_POLICIES: [&str; 2] =
    ["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"];
pub const CLUSTER_POLICIES: [&str; 4] = [
    "AmazonEKSComputePolicy",
    "AmazonEKSBlockStoragePolicy",
    "AmazonEKSLoadBalancingPolicy",
    "AmazonEKSNetworkingPolicy",
];

arguments! {
    pub struct AutoModeArguments {
        /// Whether EKS runs the cluster's nodes, block storage and load balancers. If it has never been set, an existing
        /// cluster keeps its setting.
        pub enabled: Option<bool> => mirrors(field::AUTO_MODE),
        /// The built-in pools: any of `general-purpose` and `system`. Leave it empty to use only pools of your own.
        pub node_pools: BTreeSet<BuiltInPool> => default(["general-purpose", "system"]).mirrors(field::NODE_POOLS),
        /// The IAM role of the nodes. EKS cannot switch the built-in pools to another role.
        pub node_role: RoleChoice,
    }
    rules: AutoModeArguments::rules
}

choice! {
    pub enum BuiltInPool {
        GeneralPurpose = "general-purpose",
        System = "system",
    }
}

impl AutoModeArguments {
    fn rules(auto_mode: &Draft<Self>, problems: &mut Problems) {
        let has_pools = auto_mode.node_pools.as_ref().is_some_and(|pools| pools.len() != 2);
        let has_role =
            auto_mode.node_role.as_ref().is_some_and(|it| it.arn.is_some() || !it.own.is_untouched());
        if auto_mode.enabled == Some(None) && (has_pools || has_role) {
            problems.refuse("enabled", "is required with node_pools and node_role; set it");
        }
    }

    pub fn is_on(&self) -> bool {
        self.enabled == Some(true)
    }

    /// The roles outlast Auto Mode, because EKS still needs them while it deletes the instances and load balancers.
    pub fn has_roles(&self, prior: &PriorRole) -> bool {
        self.enabled.is_some_and(|is_on| is_on || prior.arn.is_some())
    }

    pub fn wanted(&self, role: Option<&PlacedRole>) -> Option<AutoMode> {
        let node_role_arn = role.map(|role| role.arn.to_string());
        self.enabled.map(|is_on| AutoMode { is_on, node_pools: strings(&self.node_pools), node_role_arn })
    }

    pub fn place_role(
        &self,
        graph: &mut Graph,
        context: &Context,
        cluster: &str,
        prior: PriorRole,
    ) -> Result<Option<PlacedRole>> {
        if !self.has_roles(&prior) {
            return Ok(None);
        }
        let account = context.aws.account();
        let needs = RoleNeeds {
            attribute: NODE_ROLE,
            prior,
            naming: &Naming::new(&account.region, cluster),
            label: NODE_ROLE_LABEL,
            purpose: format!("the Auto Mode nodes of EKS cluster {cluster}"),
            trust: trust::service(account.partition.service_principal("ec2")),
            statements: Vec::new(),
            attached: NODE_POLICIES.map(|name| account.partition.managed_policy(name)).into(),
            detached: Vec::new(),
        };
        self.node_role.place(graph, context, needs).map(Some)
    }
}

/// `is_managed` says whether the state has Auto Mode on, with roles that an apply would delete.
pub fn review(
    wanted: Option<&AutoMode>,
    live: &AutoMode,
    is_managed: bool,
    review: &mut Review,
) -> Result<()> {
    let Some(wanted) = wanted else {
        let error =
            Error::new("Auto Mode is on, and removing this argument would delete the roles that it needs");
        let remedy = "Keep enabled = true. To turn Auto Mode off and terminate its nodes, apply enabled = false first.";
        return if live.is_on && is_managed { Err(error.advise(remedy).at("auto_mode")) } else { Ok(()) };
    };
    if live.is_on && !wanted.is_on {
        let warning = "turning Auto Mode off terminates all of its nodes and deletes its load balancers. Its volumes \
                       stay, and no other node can mount them.";
        review.warn("auto_mode.enabled", warning);
        return Ok(());
    }
    if let Some(role) =
        live.node_role_arn.as_ref().filter(|role| Some(*role) != wanted.node_role_arn.as_ref())
        && !wanted.node_pools.is_empty()
    {
        return Err(Error::new(format!("EKS cannot change the role of the built-in pools from {role}"))
            .advise(format!("Keep its name and path, or set node_role = {{ arn = {role:?} }}."))
            .at(NODE_ROLE));
    }
    let removed = Vec::from_iter(&live.node_pools - &wanted.node_pools);
    if !removed.is_empty() {
        review.warn(
            "auto_mode.node_pools",
            format!("EKS drains and terminates the nodes of {}", removed.join(" and ")),
        );
    }
    Ok(())
}

/// AWS's managed policies allow only EKS's own tags. These let a node class, a StorageClass or an Ingress add others.
pub fn custom_tags(context: &Context) -> Vec<Statement> {
    let of_cluster = |statement: Statement| {
        statement.when(
            "StringEquals",
            "aws:RequestTag/eks:eks-cluster-name",
            ["${aws:PrincipalTag/eks:eks-cluster-name}"],
        )
    };
    let has_tag = |statement: Statement, key: &str| {
        statement.when("StringLike", format!("aws:RequestTag/eks:{key}"), ["*"])
    };
    let partition = context.aws.account().partition;
    let compute =
        Statement::allow(["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"]).on(["*"]);
    let storage = Statement::allow(["ec2:CreateSnapshot", "ec2:CreateVolume"])
        .on(["snapshot", "volume"].map(|kind| format!("arn:{partition}:ec2:*:*:{kind}/*")));
    let others = Statement::allow([
        "ec2:CreateSecurityGroup",
        "elasticloadbalancing:CreateListener",
        "elasticloadbalancing:CreateLoadBalancer",
        "elasticloadbalancing:CreateRule",
        "elasticloadbalancing:CreateTargetGroup",
    ]);
    let statements = [
        has_tag(has_tag(compute, "kubernetes-node-class-name"), "kubernetes-node-pool-name").sid("TagNodes"),
        has_tag(Statement::allow(["ec2:CreateNetworkInterface"]).on(["*"]), "kubernetes-cni-node-name")
            .sid("TagInterfaces"),
        storage.sid("TagVolumes"),
        others.on(["*"]).sid("TagLoadBalancers"),
    ];
    statements.map(of_cluster).into()
}
