//! Finds the object behind a reference, whatever its kind.

use async_trait::async_trait;
use eks_engine::{AssignedId, Claim, Error, Job, Object, Owner, Remote, Result};

use crate::access::own_entry::OwnEntryAt;
use crate::access::own_row::OwnRowAt;
use crate::added_tags::AddedTagsAt;
use crate::addon::own::OwnAddonAt;
use crate::clients::Aws;
use crate::cluster::key::KeyAt;
use crate::controllers::dns_records::{DnsRecords, OwnedRecords};
use crate::controllers::load_balancers::LoadBalancers;
use crate::karpenter::fleet::Fleet;
use crate::karpenter::object::ObjectAt;
use crate::manifest::AppliedAt;
use crate::nodes::auto_scaling_group::AutoScalingGroupAt;
use crate::nodes::drain::Drain;
use crate::teardown::step::Leftovers;
use crate::vpc::Network;
use crate::workload::release::ReleaseAt;
use crate::{
    FromReference, access, addon, capability, cluster, iam, karpenter, manifest, network, nodes,
    security_group, vpc, workload,
};

/// What a resource's arguments say about deleting its parts. Apart from these, a destroy needs only references.
#[derive(Default)]
pub struct DestroyOptions {
    /// Whether to delete what workloads still depend on: Karpenter, a pool, the load balancer controller, or a
    /// manifest's namespace or CRD.
    pub force: bool,
    /// Whether the provider may delete its own last access to the cluster.
    pub allow_lockout: bool,
    /// Whether an add-on's software keeps running.
    pub preserve: bool,
    /// Whether an add-on's role is deleted with it, so that software that keeps running must stop using the role.
    pub unbinds: bool,
    /// How self-managed nodes are drained.
    pub drain: Option<Drain>,
    /// The DNS records to delete. Without this, none are.
    pub dns_records: Option<OwnedRecords>,
    /// Finds a cluster's key if it has lost its alias.
    pub key_arn: Option<String>,
    /// Finds a cluster's key if it never got its alias.
    pub key_owner: Option<Owner>,
    /// The release of Karpenter's CRDs, if it is deleted too.
    pub crds: Option<ReleaseAt>,
    /// The name of a release that may be deleted while its CRDs have objects, because another part guards or deletes
    /// those.
    pub unguarded_release: Option<&'static str>,
    /// The VPC in which a cluster's controllers may have left objects.
    pub vpc_id: Option<String>,
    /// The names of the parts that AWS deletes with the resource's main object, which is about to be deleted.
    pub deleted_with_it: &'static [&'static str],
    /// Finds the parts of a VPC.
    pub network: Option<Network>,
}

/// An object that needs no call, by its reference.
#[derive(Clone)]
struct Gone(String);

#[async_trait]
impl Remote for Gone {
    type Live = ();

    fn reference(&self) -> String {
        self.0.clone()
    }

    fn title(&self) -> String {
        self.0.clone()
    }

    async fn observe(&self) -> Result<Option<()>> {
        Ok(None)
    }

    fn claim(&self, _: &()) -> Claim {
        Claim::Cleanup
    }

    async fn delete(&self, _: &(), _: &Job) -> Result<()> {
        Ok(())
    }
}

/// One entry of a state's `parts`.
struct Search<'a> {
    aws: &'a Aws,
    name: &'a str,
    reference: &'a str,
    options: &'a DestroyOptions,
}

const KINDS: &[fn(&Search) -> Option<Object>] = &[
    kind::<access::AdminEntry>,
    kind::<access::cluster_policy::ClusterPolicy>,
    kind::<access::node_entry::NodeEntry>,
    kind::<access::node_row::NodeRowAt>,
    |search| search.with(|at: OwnEntryAt| OwnEntryAt { allow_lockout: search.options.allow_lockout, ..at }),
    |search| search.with(|at: OwnRowAt| OwnRowAt { allow_lockout: search.options.allow_lockout, ..at }),
    |search| {
        search.with(|at: OwnAddonAt| OwnAddonAt {
            preserve: search.options.preserve,
            unbinds: search.options.unbinds,
            ..at
        })
    },
    kind::<AddedTagsAt>,
    kind::<addon::windows::WindowsSetting>,
    kind::<capability::CapabilityAt>,
    kind::<cluster::identity_provider::IdentityProviderAt>,
    kind::<cluster::control_plane::ClusterAt>,
    kind::<cluster::fargate::ProfileAt>,
    |search| {
        search.with(|at: KeyAt| KeyAt {
            arn: AssignedId::new(search.options.key_arn.clone()),
            owner: search.options.key_owner.clone(),
            ..at
        })
    },
    kind::<cluster::log_group::LogGroupAt>,
    kind::<cluster::oidc_provider::OidcProviderAt>,
    |search| search.with(|at: DnsRecords| DnsRecords { purge: search.options.dns_records.clone(), ..at }),
    |search| search.with(|at: LoadBalancers| LoadBalancers { force: search.options.force, ..at }),
    kind::<iam::pod_identity::AssociationAt>,
    kind::<iam::policy::PolicyAt>,
    kind::<iam::role::RoleAt>,
    kind::<karpenter::event_rule::RuleAt>,
    |search| {
        search.with(|at: Fleet| Fleet {
            force: search.options.force,
            crds: search.options.crds.clone(),
            ..at
        })
    },
    |search| search.with(|at: ObjectAt| ObjectAt { force: search.options.force, ..at }),
    kind::<karpenter::queue::QueueAt>,
    kind::<karpenter::spot_role::SpotRole>,
    |search| search.with(|at: AppliedAt| AppliedAt { force: search.options.force, ..at }),
    kind::<manifest::PatchAt>,
    kind::<manifest::WaitAt>,
    kind::<network::placeholder::PlaceholderAt>,
    kind::<network::tag::TagAt>,
    |search| {
        search.with(|at: AutoScalingGroupAt| AutoScalingGroupAt {
            drain: search.options.drain.unwrap_or(at.drain),
            ..at
        })
    },
    kind::<nodes::instance_profile::InstanceProfileAt>,
    kind::<nodes::launch_template::LaunchTemplateAt>,
    kind::<nodes::managed_group::ManagedGroupAt>,
    kind::<nodes::placement_group::PlacementGroupAt>,
    kind::<security_group::cluster_rules::ClusterRules>,
    kind::<security_group::group::GroupAt>,
    |search| {
        search.with(|mut at: Leftovers| {
            (at.vpc_id, at.force) = (search.options.vpc_id.clone(), search.options.force);
            at
        })
    },
    |search| vpc::locate(search.options.network.as_ref()?, search.reference),
    kind::<workload::namespace::NamespaceAt>,
    |search| {
        search.with(|at: ReleaseAt| ReleaseAt {
            guarded: search.options.unguarded_release != Some(search.name),
            is_compared: false,
            ..at
        })
    },
    kind::<workload::service_account::ServiceAccountAt>,
];

fn kind<R: FromReference>(search: &Search) -> Option<Object> {
    search.with(|at: R| at)
}

impl Search<'_> {
    fn with<R: FromReference>(&self, options: impl FnOnce(R) -> R) -> Option<Object> {
        R::from_reference(self.aws, self.reference).map(options).map(Object::new)
    }
}

/// The object behind the entry `name` of `parts`.
pub fn locate(aws: &Aws, name: &str, reference: &str, options: &DestroyOptions) -> Result<Object> {
    if options.deleted_with_it.contains(&name) {
        return Ok(Object::new(Gone(reference.to_owned())));
    }
    let search = Search { aws, name, reference, options };
    KINDS.iter().find_map(|kind| kind(&search)).ok_or_else(|| {
        Error::new(format!("the state lists a part that this provider does not know, {reference:?}"))
            .advise("Upgrade the provider to the version that wrote the state.")
    })
}
