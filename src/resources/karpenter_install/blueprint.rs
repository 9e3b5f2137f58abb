//! The parts of an install, in the order of Karpenter's install guide.

use eks_engine::{Error, Graph, Result, Seen};
use eks_parts::FromReference;
use eks_parts::clients::Cluster;
use eks_parts::karpenter::api::PROVISIONERS;
use eks_parts::karpenter::fleet::Fleet;
use eks_parts::karpenter::spot_role::SpotRole;
use eks_parts::nodes::instance_profile::{InstanceProfile, InstanceProfileAt};
use eks_parts::workload::controller::Controller;
use eks_parts::workload::release::{LiveRelease, Release, ReleaseAt};
use eks_policy::karpenter::{self as policy, NEWEST, Scope};
use eks_policy::{Document, RoleArn, Statement, trust};
use futures::try_join;
use semver::Version;
use serde_json::Value as Json;

use super::arguments::{KarpenterInstall, Outputs};
use super::crds::CRD_PART;
use super::interruption::PlacedQueue;
use super::versions::{self, Era, INSTANCE_PROFILE_KEY, Row};
use crate::lifecycle::{Context, Phase};
use crate::resources::common::chart::catalog::KARPENTER;
use crate::resources::common::chart::{Installed, at_pointer, merged};
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::naming::Naming;
use crate::resources::common::node_role::{self, NodeKind, NodeRole};
use crate::resources::common::planned_karpenter::PlannedKarpenter;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::resources::common::{shared_tags, windows_support};

pub const PROFILE_PART: &str = "instance_profile";
pub const PROFILE_NAME_LENGTH: usize = 128;

/// The parts of an install that the review and the outputs need.
#[derive(Clone)]
pub struct KarpenterParts {
    /// `None` while the version is not known. The parts are then those of the newest version, and the outputs that
    /// depend on the version are unknown.
    pub version: Option<Version>,
    pub node_role: PlacedRole,
    pub instance_profile: Option<String>,
    pub queue: Option<PlacedQueue>,
    pub controller_role: PlacedRole,
    pub crds: Option<Release>,
    pub controller: Controller,
    pub release: Seen<LiveRelease>,
}

impl KarpenterInstall {
    pub async fn design(&self, context: &Context, cluster: &Cluster) -> Result<(Graph, KarpenterParts)> {
        let (aws, installation, mut graph) = (&context.aws, self.install(), Graph::default());
        let naming = installation.naming(aws, &cluster.name);
        let (version, defaults) = try_join!(installation.version(context), self.fargate_defaults(context))?;
        let row = Row::of(version.as_ref().unwrap_or(&NEWEST));

        // What the nodes need: a role with access to the cluster, and tagged subnets and security groups.
        let (kind, label) = node_kind(self.windows_nodes);
        // A role is mapped either for Linux or for Windows nodes, so a change of `windows_nodes` needs a new role.
        let keeps_kind =
            context.prior_arguments::<Self>().is_none_or(|it| it.windows_nodes == self.windows_nodes);
        let (arguments, outputs) = (context.prior::<Self>(), context.prior::<Outputs>());
        let prior = PriorRole::new(arguments.node_role.choice, outputs.node_role_arn.filter(|_| keeps_kind));
        let needs = NodeRole {
            attribute: "node_role",
            prior,
            naming: &naming,
            label,
            nodes: "the nodes that Karpenter launches".to_owned(),
            kind,
            extra_policies: Vec::new(),
        };
        let (node_role, access) = node_role::place(&mut graph, context, cluster, &self.node_role, needs)?;
        let (found, tag) = (self.discovery.resource_ids(cluster), &self.discovery.tag);
        let mut ready = shared_tags::place(&mut graph, context, "discovery", found, tag, &cluster.name);
        ready.push(access);
        let instance_profile = row.era.has_provisioners.then(|| {
            let at = profile_at(context, &naming);
            let profile =
                InstanceProfile { at: at.clone(), role: node_role.arn.clone(), tags: context.tags.clone() };
            ready.push(graph.add(PROFILE_PART, profile).after(node_role.part).id());
            at.name
        });
        if self.create_spot_role {
            ready.push(graph.add("spot_role", SpotRole(aws.clone())).id());
        }
        if self.windows_nodes {
            ready.extend(windows_support::place(&mut graph, context, cluster, false).await?);
        }

        // What the controller needs: a queue of interruptions, and a role.
        let queue = self.interruption_queue.place(&mut graph, context, &naming, row.events()).await?;
        ready.extend(queue.iter().flat_map(|queue| &queue.parts));
        let needs = RoleNeeds {
            attribute: "controller_role",
            naming: &naming,
            label: &KARPENTER.role_label,
            purpose: format!("the Karpenter controller in EKS cluster {}", cluster.name),
            prior: PriorRole::new(arguments.controller_role, outputs.controller_role_arn)
                .with_documents(outputs.policy_documents),
            trust: self.trust(context, cluster)?,
            statements: self.permissions(context, version.as_ref(), &node_role.arn, queue.as_ref())?,
            attached: Vec::new(),
            detached: Vec::new(),
        };
        let controller_role = self.controller_role.place(&mut graph, context, needs)?;
        let identity = installation.prepare(&mut graph, context, cluster, &controller_role)?;

        // Then the CRDs, and then the controller, which is also the order of an upgrade.
        let named = (queue.as_ref().map(|queue| queue.arn.resource()), instance_profile.as_deref());
        let mut controller =
            self.controller(context, cluster, row.era, &controller_role, named).with_defaults(defaults);
        let release = &mut controller.release;
        release.source.version = release.source.version.take().or(version.as_ref().map(Version::to_string));
        let passwords = [&self.crd_chart_password, &self.crd_chart_password_wo];
        let crds = self.crd_chart.release(release, row.era, passwords);
        ready.extend(self.crd_chart.place(&mut graph, &installation, crds.clone(), &identity));
        let placed = graph.add("release", controller.clone()).after(identity).after(ready).mirrors("chart");
        let (installed, release) = (placed.id(), placed.seen());

        // The nodes that Karpenter will launch come last, so that a destroy deletes them first.
        graph.add("nodes", self.fleet(context)).after([installed]);
        Ok((
            graph,
            KarpenterParts {
                version,
                node_role,
                instance_profile,
                queue,
                controller_role,
                crds,
                controller,
                release,
            },
        ))
    }

    fn trust(&self, context: &Context, cluster: &Cluster) -> Result<Document> {
        let (identity, accounts) = (self.installation.workload_identity, [self.install().account()?]);
        match (&self.oidc_provider_arn, identity) {
            (Some(provider), WorkloadIdentity::Irsa) => {
                Ok(trust::irsa(std::slice::from_ref(provider), &accounts))
            }
            _ => identity.trust(context, cluster, &accounts),
        }
    }

    fn permissions(
        &self,
        context: &Context,
        version: Option<&Version>,
        node_role_arn: &RoleArn,
        queue: Option<&PlacedQueue>,
    ) -> Result<Vec<Statement>> {
        let (account, version) = (context.aws.account(), &version.cloned().unwrap_or(NEWEST));
        let queue_arn = queue.map(|queue| &queue.arn);
        let scope = Scope { account, cluster_name: &self.cluster_name, node_role_arn, queue_arn };
        let mut statements = policy::controller_statements(version, &scope)
            .map_err(|why| Error::new(why.to_string()).at("chart.version"))?;

        // An install that had Provisioners keeps the permission to remove their nodes while its version supports them.
        let granted = context.prior::<Outputs>().policy_documents.unwrap_or_default();
        let had_provisioners = installed_version(context)
            .is_some_and(|it| Row::of(&it).era.node_pools.is_empty())
            || granted.values().any(|json| json.contains(PROVISIONERS.pool_label));
        let era = Row::of(version).era;
        if had_provisioners && era.has_provisioners && !era.node_pools.is_empty() {
            statements.extend(policy::provisioner_statements(&scope));
        }
        let key = self.interruption_queue.kms_key_id.as_ref().filter(|_| queue.is_some());
        statements.extend(key.map(|key| policy::queue_key_statement(account, key)));
        Ok(statements)
    }

    fn controller(
        &self,
        context: &Context,
        cluster: &Cluster,
        era: &Era,
        role: &PlacedRole,
        (queue, instance_profile): (Option<&str>, Option<&str>),
    ) -> Controller {
        let endpoint = self.cluster_endpoint.as_deref().unwrap_or(&cluster.endpoint);
        let ours = [
            (era.keys.cluster_name, Some(&*cluster.name)),
            (era.keys.cluster_endpoint, Some(endpoint)),
            (era.keys.queue, queue),
            (INSTANCE_PROFILE_KEY, instance_profile),
        ];
        let values = self.install().values(role, nested(&ours), &[era.keys.cluster_name]);
        // The controller can find the endpoint by itself if it can reach EKS, so an imported release may lack it.
        let additions =
            nested(&[(era.keys.cluster_endpoint, self.cluster_endpoint.is_none().then_some(endpoint))]);
        let mut controller = self.install().controller(context, cluster, role, values, additions);
        controller.release.skip_crds |= self.crd_chart.enabled;
        controller
    }

    /// Tells the pools in this run what the install is going to provide.
    pub async fn announce(&self, context: &Context, cluster: &Cluster, node_role: &PlacedRole) -> Result<()> {
        let RoleChoice { arn, own, .. } = &self.controller_role;
        let planned = match context.phase {
            Phase::Read => return Ok(()),
            Phase::PlanWithUnknowns => PlannedKarpenter::Unknown,
            Phase::Plan | Phase::Apply => PlannedKarpenter::Known {
                node_role_name: node_role.arn.name().to_owned(),
                has_other_permissions: arn.is_some()
                    || !own.policy_arns.is_empty()
                    || !own.inline_policies.is_empty(),
                discovery_tag: self.discovery.tag.to_string(),
                tagged_ids: self.discovery.resource_ids(cluster),
            },
        };
        planned.announce(&context.aws, &cluster.name).await
    }

    pub fn fleet(&self, context: &Context) -> Fleet {
        let crds = context.prior_parts().remove(CRD_PART);
        Fleet {
            aws: context.aws.clone(),
            cluster: self.cluster_name.to_string(),
            force: self.force_destroy,
            crds: crds.and_then(|reference| ReleaseAt::from_reference(&context.aws, &reference)),
        }
    }
}

pub fn installed_version(context: &Context) -> Option<Version> {
    versions::parse(&Installed::version(context)?)
}

/// The kind of the nodes' role, and the label of its generated name.
pub fn node_kind(has_windows: bool) -> (NodeKind, &'static str) {
    if has_windows { (NodeKind::Windows, "karpenter-windows") } else { (NodeKind::Linux, "karpenter-node") }
}

/// An imported profile keeps its name.
fn profile_at(context: &Context, naming: &Naming) -> InstanceProfileAt {
    let prior = context.prior_parts().remove(PROFILE_PART);
    prior.and_then(|reference| InstanceProfileAt::from_reference(&context.aws, &reference)).unwrap_or_else(
        || InstanceProfileAt {
            aws: context.aws.clone(),
            name: naming.labelled("karpenter", PROFILE_NAME_LENGTH),
        },
    )
}

/// Builds a mapping from JSON pointers and their strings.
fn nested(entries: &[(&str, Option<&str>)]) -> Json {
    Json::Object(merged(
        entries.iter().filter_map(|(pointer, text)| Some(at_pointer(pointer, (*text)?.into()))),
    ))
}
