//! The parts around a cluster's control plane, and its outputs.

use std::collections::BTreeSet;
use std::sync::Arc;

use eks_engine::{AssignedId, Graph, PartId, Remote, Result, Seen, setting};
use eks_parts::access::NodeKind;
use eks_parts::access::entry::EntryAt;
use eks_parts::access::node_entry::NodeEntry;
use eks_parts::added_tags::{AddedTags, Tagged};
use eks_parts::cluster::control_plane::ClusterAt;
use eks_parts::cluster::identity_provider::{IdentityProvider, IdentityProviderAt};
use eks_parts::cluster::key::{Key, KeyAt};
use eks_parts::cluster::live::LiveCluster;
use eks_parts::cluster::log_group::{LogGroup, LogGroupAt};
use eks_parts::cluster::oidc_provider;
use eks_parts::cluster::terms::strings;
use eks_parts::karpenter::api::DISCOVERY_TAG;
use eks_policy::{Document, Principal, Statement};

use super::arguments::{EksCluster, Outputs};
use super::{auto_mode, hybrid};
use crate::lifecycle::{Context, Phase};
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{self, PlacedRole, PriorRole, RoleNeeds};

pub const CLUSTER: &str = "cluster";
const KEY: &str = "key";
const IDENTITY_PROVIDER: &str = "identity_provider";
const GROUP_TAGS: &str = "security_group_tags";
const AUTO_MODE_ENTRY: &str = "auto_mode.access_entry";
const HYBRID_ENTRY: &str = "hybrid.access_entry";
/// Disassociating an identity provider first would take half an hour, and nodes need their entries to the end.
pub const DELETED_WITH_CLUSTER: &[&str] = &[IDENTITY_PROVIDER, GROUP_TAGS, AUTO_MODE_ENTRY, HYBRID_ENTRY];
pub const ROLE_LABEL: &str = "cluster";
pub const ROLE_POLICY: &str = "AmazonEKSClusterPolicy";

pub struct Roles {
    pub cluster: PlacedRole,
    pub auto_mode: Option<PlacedRole>,
    pub hybrid: Option<PlacedRole>,
}

impl EksCluster {
    pub fn at(&self, context: &Context) -> ClusterAt {
        ClusterAt {
            aws: context.aws.clone(),
            name: self.name.to_string(),
            may_change: context.phase == Phase::Apply,
        }
    }

    pub fn key_at(&self, context: &Context) -> KeyAt {
        let known_arn = context.prior::<Outputs>().kms_key_arn;
        let was_ours = context.prior_parts().contains_key(KEY)
            || context.prior_arguments::<Self>().is_some_and(|prior| prior.encryption.creates_key());
        KeyAt {
            aws: context.aws.clone(),
            cluster: self.name.to_string(),
            arn: AssignedId::new(known_arn.filter(|_| was_ours)),
            owner: context.owner().filter(|_| was_ours),
            reads_policy: self.key_administrators(context).is_some(),
        }
    }

    fn key_administrators(&self, context: &Context) -> Option<BTreeSet<String>> {
        let listed = |it: &Self| {
            Some(strings::<BTreeSet<_>>(&it.encryption.administrators)).filter(|all| !all.is_empty())
        };
        setting(listed(self), context.applied_arguments().as_ref().and_then(listed), BTreeSet::new())
    }

    fn prior_auto_mode_role(context: &Context) -> PriorRole {
        PriorRole::new(
            context.prior::<Self>().auto_mode.node_role,
            context.prior::<Outputs>().auto_mode_node_role_arn,
        )
    }

    pub fn place_auto_mode_role(&self, graph: &mut Graph, context: &Context) -> Result<Option<PlacedRole>> {
        self.auto_mode.place_role(graph, context, &self.name, Self::prior_auto_mode_role(context))
    }

    pub fn place_roles(&self, graph: &mut Graph, context: &Context) -> Result<Roles> {
        let cluster = self.place_role(graph, context)?;
        let prior = PriorRole::new(
            context.prior::<Self>().hybrid.node_role,
            context.prior::<Outputs>().hybrid_node_role_arn,
        );
        let hybrid = self.hybrid.place_role(graph, context, &self.name, prior)?;
        if hybrid.is_none() && context.is_imported() {
            role::hand_over(graph, context, hybrid::NODE_ROLE);
            graph.hand_over(HYBRID_ENTRY);
        }
        Ok(Roles { cluster, auto_mode: self.place_auto_mode_role(graph, context)?, hybrid })
    }

    /// Adds the parts that give nodes and users access to the `cluster`.
    pub fn place_access(&self, graph: &mut Graph, context: &Context, roles: &Roles, cluster: PartId) {
        let auto_mode = roles.auto_mode.as_ref().filter(|_| self.auto_mode.is_on());
        for (name, kind, role) in [
            (AUTO_MODE_ENTRY, NodeKind::AutoMode, auto_mode),
            (HYBRID_ENTRY, NodeKind::Hybrid, roles.hybrid.as_ref()),
        ] {
            if let Some(role) = role {
                let at = EntryAt::new(&context.aws, &self.name, (&role.arn).into());
                graph
                    .add(name, NodeEntry { at, kind, is_own_role: role.part.is_some() })
                    .after([cluster])
                    .after(role.part);
            }
        }
        if let Some(given) = &self.identity_provider {
            let at = IdentityProviderAt { aws: context.aws.clone(), cluster: self.name.to_string() };
            let provider = IdentityProvider { at, settings: given.settings(), tags: context.tags.clone() };
            graph.add(IDENTITY_PROVIDER, provider).after([cluster]);
        } else if context.is_imported() {
            graph.hand_over(IDENTITY_PROVIDER);
        }
    }

    /// EKS names the group and marks it as the cluster's. With the discovery tag, Karpenter would replace its nodes.
    pub fn place_group_tags(&self, graph: &mut Graph, context: &Context, cluster: PartId) {
        let tags = context.tags.leaving_out(|key| {
            ["Name", DISCOVERY_TAG].contains(&key) || key.starts_with("kubernetes.io/cluster/")
        });
        let begins = context.changing && !context.is_imported();
        if !tags.clone().into_map().is_empty()
            && (context.changing || context.prior_parts().contains_key(GROUP_TAGS))
        {
            let object = Tagged::SecurityGroup(self.at(context));
            graph.add(GROUP_TAGS, AddedTags::new(&context.aws, object, tags, begins)).after([cluster]);
        }
    }

    pub fn place_role(&self, graph: &mut Graph, context: &Context) -> Result<PlacedRole> {
        let account = context.aws.account();
        let trust = Statement::allow(["sts:AssumeRole", "sts:TagSession"])
            .principals(Principal::Service, [account.partition.service_principal("eks")]);
        let (prior, policy) =
            (Self::prior_auto_mode_role(context), |name| account.partition.managed_policy(name));
        let has_auto_mode = self.auto_mode.has_roles(&prior);
        let for_auto_mode = |applies: bool| auto_mode::CLUSTER_POLICIES.into_iter().filter(move |_| applies);
        let needs = RoleNeeds {
            attribute: "role",
            prior: PriorRole::new(context.prior::<Self>().role, context.prior::<Outputs>().role_arn),
            naming: &Naming::new(&account.region, &self.name),
            label: ROLE_LABEL,
            purpose: format!("the control plane of EKS cluster {}", self.name),
            trust: Document::new([trust]),
            statements: if has_auto_mode { auto_mode::custom_tags(context) } else { Vec::new() },
            attached: [ROLE_POLICY].into_iter().chain(for_auto_mode(has_auto_mode)).map(policy).collect(),
            detached: for_auto_mode(prior.arn.is_some()).map(policy).collect(),
        };
        self.role.place(graph, context, needs)
    }

    pub fn place_key(&self, graph: &mut Graph, context: &Context) -> Option<(PartId, AssignedId<String>)> {
        let at = self.key_at(context);
        if self.encryption.creates_key() {
            let arn = at.arn.clone();
            let placed = graph.add(
                KEY,
                Key { at, administrators: self.key_administrators(context), tags: context.tags.clone() },
            );
            return Some((placed.assigns(&arn, |key| Some(key.arn.clone())).id(), arn));
        }
        // If `kms_key_arn` names the key that the resource created, the key is kept and no longer managed.
        if at.arn.initial().is_some_and(|arn| self.encryption.kms_key_arn.as_deref() == Some(arn)) {
            graph.hand_over(KEY);
        }
        None
    }

    /// The log group is created before the cluster. Otherwise EKS would create one that keeps logs indefinitely.
    pub fn place_log_group(&self, graph: &mut Graph, context: &Context) -> Option<PartId> {
        let key = |it: &Self| it.log_kms_key_arn.as_ref().map(|arn| Some(arn.to_string()));
        let group = LogGroup {
            at: LogGroupAt::of_cluster(&context.aws, &self.name),
            retention_days: self.log_retention_days.map(|days| days.0),
            kms_key_arn: setting(key(self), context.applied_arguments().as_ref().and_then(key), None),
            tags: context.tags.clone(),
        };
        let is_wanted =
            !self.log_types.is_empty() || group.retention_days.is_some() || self.log_kms_key_arn.is_some();
        is_wanted.then(|| graph.add("log_group", group).mirrors("").id())
    }

    pub fn outputs(
        &self,
        context: &Context,
        Roles { cluster: role, auto_mode, hybrid }: Roles,
        seen: Seen<Arc<LiveCluster>>,
    ) -> impl Fn() -> Outputs + use<> {
        let (aws, arn, mode) = (context.aws.clone(), self.at(context).reference(), self.mode());
        move || {
            let live = seen.get();
            let live = live.as_deref();
            Outputs {
                version: live.and_then(|live| Some(live.configuration.version?.to_string())).into(),
                authentication_mode: mode.to_string(),
                service_cidr: live.map(|live| live.service_ipv4_cidr.clone()).into(),
                arn: arn.clone(),
                endpoint: live.and_then(|live| live.endpoint.clone()).into(),
                certificate_authority: live.and_then(|live| live.certificate_authority.clone()).into(),
                oidc_issuer: live.and_then(|live| live.oidc_issuer.clone()).into(),
                oidc_provider_arn: live
                    .and_then(|live| Some(oidc_provider::arn_for(&aws, live)?.to_string()))
                    .into(),
                security_group_id: live.and_then(|live| live.security_group_id.clone()).into(),
                vpc_id: live.map(|live| live.vpc_id.clone()).into(),
                role_arn: role.arn.to_string(),
                role_name: role.arn.name().to_owned(),
                kms_key_arn: live.map(|live| live.configuration.kms_key_arn.clone()).into(),
                auto_mode_node_role_arn: auto_mode.as_ref().map(|role| role.arn.to_string()),
                auto_mode_node_role_name: auto_mode.as_ref().map(|role| role.arn.name().to_owned()),
                hybrid_node_role_arn: hybrid.as_ref().map(|role| role.arn.to_string()),
                hybrid_node_role_name: hybrid.as_ref().map(|role| role.arn.name().to_owned()),
            }
        }
    }
}
