//! The interface that every resource implements.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{Entry, Graph, Owner, Result, Run};
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_plugin::Value;

use super::candidate::{Candidate, Found};
use super::context::Context;
use super::import_id::ImportId;
use super::predecessor::Predecessor;
use super::report::Review;
use crate::schema::{Argument, Output, Storable, Stored};

/// A resource, as the struct of its arguments. `region`, `tags`, `timeouts`, `id`, `tags_all`, `parts`,
/// `drift` and `ownership` are added to it.
#[async_trait]
pub trait ResourceType: Argument + Storable<Plain: Default + Send> + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// The default timeout of a create, an update and a delete.
    const TIMEOUT: Duration;
    /// The types that a `moved` block can move to this resource.
    const PREDECESSORS: &[Predecessor] = &[];
    /// Whether [`generates_name`](Self::generates_name) can be true. A state does not say who chose the name.
    const CAN_GENERATE_NAME: bool = false;

    type Outputs: Output + Storable<Plain: Default + Send> + Send;
    /// What [`blueprint`](Self::blueprint) has worked out that [`review`](Self::review) needs too.
    type Design: Send + Sync;

    /// The parts that these arguments stand for. This may look things up, and must not write.
    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>>;

    /// Checks the arguments against what exists. It runs at plan once they are all known, and again before an apply
    /// writes. A [`not_yet`](eks_engine::Error::not_yet) error is only a warning at plan.
    async fn review(&self, _context: &Context, _design: &Self::Design, _review: &mut Review) -> Result<()> {
        Ok(())
    }

    /// Checks the values of `config` that are known and need no cluster. It runs in the plan of a new resource for which
    /// [`review`](Self::review) cannot run yet.
    async fn review_without_cluster(_aws: &Aws, _config: &Value) -> Result<()> {
        Ok(())
    }

    /// The outputs that are known at the same point. The arguments that `unknown` names have their defaults.
    fn outputs_without_cluster(&self, _aws: &Aws, _unknown: &[&str]) -> Result<Vec<(&'static str, Value)>> {
        Ok(Vec::new())
    }

    /// Whether an upgrade of the cluster changes a resource that has these arguments.
    fn follows_upgrade(_arguments: &Value) -> bool {
        false
    }

    /// Whether the provider generates the name. Such a name must depend on [`Context::name_suffix`].
    fn generates_name(&self) -> bool {
        false
    }

    /// The attributes that force a replacement because of this particular change. Both values have their defaults
    /// filled in, and `new` may contain unknowns.
    fn also_replacing(_old: &Value, _new: &Value) -> Vec<&'static str> {
        Vec::new()
    }

    /// The computed attributes that get new values because an update creates the resource's main object again. If there
    /// are any, that update happens instead of the replacement that [`also_replacing`](Self::also_replacing) asks for.
    /// Unless `config` sets them, they are unknown in the plan and null for the blueprint.
    fn renewed(_old: &Value, _new: &Value, _config: &Value) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether `new` describes the resource whose state is `old`, given that no replacing argument differs. Only a
    /// resource that its replacing arguments do not identify needs this. It decides whether a failed create is resumed.
    fn is_same_resource(_old: &Value, _new: &Value) -> bool {
        true
    }

    /// The id that imports the objects which a create or an update has found taken, if that is not the resource's id.
    fn import_id(_design: &Self::Design) -> Option<String> {
        None
    }

    /// What the user should know when a plan replaces the resource that has these arguments.
    fn replacement_warning(&self) -> Option<String> {
        None
    }

    /// Downloads what a create needs from outside AWS, such as a chart. A failure fails the plan of a replacement,
    /// which would otherwise delete first. The `unknown` arguments have the values of the resource that is replaced.
    async fn fetch_sources(&self, _context: &Context, _unknown: &[&str]) -> Result<()> {
        Ok(())
    }

    /// What the arguments say about deleting the resource's parts.
    fn destroy_options(&self, _context: &Context) -> DestroyOptions {
        DestroyOptions::default()
    }

    /// The objects of `owner` that a killed update may have added, for a resource that can find them by a listing.
    /// A read, an update and a destroy treat them as entries of `parts`, under these names.
    async fn unlisted_parts(
        &self,
        _context: &Context,
        _owner: &Owner,
        _run: &Run,
    ) -> Result<Vec<(String, Entry)>> {
        Ok(Vec::new())
    }

    /// The objects of `cluster` that may be importable as this resource. `earlier` is what the types before this one in
    /// the catalog have found.
    async fn candidates(aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>>;

    /// Finds the arguments of an existing object, for an import. The refresh that follows fills in the mirrored ones.
    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>>;
}

pub struct Blueprint<R: ResourceType> {
    /// The resource's `id`, which also imports it.
    pub(super) id: String,
    /// It takes the place of `id` once the object exists.
    pub(super) assigned_id: Option<Box<dyn Fn() -> Option<String> + Send + Sync>>,
    pub(super) graph: Graph,
    pub(super) design: R::Design,
    /// Called once before the parts are observed, for the plan, and again afterwards.
    pub(super) outputs: Box<dyn Fn() -> R::Outputs + Send + Sync>,
}

impl<R: ResourceType> Blueprint<R> {
    pub fn new(
        id: impl Into<String>,
        graph: Graph,
        design: R::Design,
        outputs: impl Fn() -> R::Outputs + Send + Sync + 'static,
    ) -> Self {
        Self { id: id.into(), assigned_id: None, graph, design, outputs: Box::new(outputs) }
    }

    /// For a resource whose id AWS assigns. That id is planned and refreshed like an output.
    pub fn with_assigned_id(self, id: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self { assigned_id: Some(Box::new(id)), ..self }
    }
}

/// What an import has found. Arguments that equal their default are left out of the state, and the refresh that follows
/// fills in those that a part mirrors.
pub struct Imported<R: ResourceType> {
    pub arguments: Stored<R>,
    /// What later plans must keep, such as the image that the nodes run.
    pub outputs: Stored<R::Outputs>,
    /// The references of parts that the blueprint would not find by itself, by name.
    pub parts: BTreeMap<String, String>,
    /// The `tags`, for a resource whose tags no part mirrors.
    pub tags: Option<BTreeMap<String, String>>,
    /// The owner id of an earlier resource. The imported resource takes over that resource's uses of shared edits.
    pub owner_id: Option<String>,
}

impl<R: ResourceType> Imported<R> {
    pub fn new(arguments: Stored<R>) -> Self {
        Self { arguments, outputs: Default::default(), parts: BTreeMap::new(), tags: None, owner_id: None }
    }
}
