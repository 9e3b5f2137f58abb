use std::collections::BTreeMap;

use eks_engine::Owner;
use eks_parts::clients::Aws;
use eks_parts::tags::WantedTags;
use eks_plugin::{Value, ValueExt};

use super::state::{self, Bookkeeping, Common};
use crate::schema::{Argument, Storable, Stored, stored};

/// What a resource knows besides its arguments: its clients, its tags, its prior state and the phase of the run.
#[derive(Clone)]
pub struct Context {
    pub aws: Aws,
    /// The resource's `tags_all`.
    pub tags: WantedTags,
    pub phase: Phase,
    /// Whether the resource is being created or updated, or would be by this plan.
    pub changing: bool,
    /// Whether the resource has been imported, and its arguments are known to be exactly those that the import found.
    pub(super) is_as_imported: bool,
    /// Whether the resource is being destroyed.
    pub is_destroy: bool,
    /// How many generated names have been passed over because they are taken.
    pub(super) names_passed_over: u32,
    pub(super) prior: Value,
    /// The state of the resource that this plan replaces, or null.
    pub(super) predecessor: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The arguments come from the state.
    Read,
    /// Some arguments are unknown, and their defaults are used instead. The plan shows only the outputs that do not
    /// depend on them. Resources should skip look-ups outside AWS.
    PlanWithUnknowns,
    Plan,
    Apply,
}

impl Context {
    /// The state's values of the attributes that `T` declares. They are all null for a new resource. A resource reads a
    /// value here to keep what it resolved at create.
    pub fn prior<T: Storable<Plain: Default>>(&self) -> Stored<T> {
        stored::<T>(&self.prior)
    }

    /// The owner of the state's parts. A resource that is new or has only been imported has none.
    pub fn owner(&self) -> Option<Owner> {
        self.prior::<Bookkeeping>().ownership.id.as_deref().map(Owner::from)
    }

    /// Whether the resource has been imported, and no apply has claimed its parts yet.
    pub fn is_imported(&self) -> bool {
        state::is_imported(&self.prior)
    }

    /// Whether the objects are to stay as they are, even where the provider would have made them otherwise. That holds
    /// until the resource changes, and an apply that only takes over what an import has found is no change.
    pub fn leaves_as_found(&self) -> bool {
        !self.changing || self.is_as_imported
    }

    /// Whether the state has an id. An import gets one from its first refresh.
    pub fn has_id(&self) -> bool {
        self.id().is_some()
    }

    /// The state's `id`.
    pub fn id(&self) -> Option<String> {
        self.prior::<Bookkeeping>().id
    }

    /// The state's `tags`.
    pub fn prior_tags(&self) -> BTreeMap<String, String> {
        self.prior::<Common>().tags.unwrap_or_default()
    }

    /// The state's `tags_all`.
    pub fn prior_tags_all(&self) -> BTreeMap<String, String> {
        self.prior::<Bookkeeping>().tags_all.unwrap_or_default()
    }

    /// A number that a generated name must depend on, if the earlier names of its series are taken.
    pub fn name_suffix(&self) -> Option<u32> {
        (self.names_passed_over > 0).then_some(self.names_passed_over)
    }

    /// Whether the resource has no state yet.
    pub fn is_new(&self) -> bool {
        self.prior.is_null()
    }

    /// The arguments in the state; `None` for a new resource.
    pub fn prior_arguments<T: Argument>(&self) -> Option<T> {
        state::arguments_in(&self.prior).ok()
    }

    /// The arguments of the latest apply. An imported resource has none: its state only describes what was found.
    pub fn applied_arguments<T: Argument>(&self) -> Option<T> {
        self.prior_arguments().filter(|_| !self.is_imported())
    }

    /// The `parts` of the resource that this plan replaces. They exist now, and will be gone before the create.
    pub fn predecessor_parts(&self) -> BTreeMap<String, String> {
        state::strings(self.predecessor.at("parts"))
    }

    /// Whether the resource owns the object at `arn`, given that the user did not bring it. An object that was deleted
    /// outside Terraform still counts as owned.
    pub fn owns(&self, arn: &str) -> bool {
        self.owner().is_some() || self.prior_parts().values().any(|reference| reference == arn)
    }

    /// What the latest refresh has found to differ in a part.
    pub fn drift(&self, part: &str) -> Option<String> {
        state::strings(self.prior.at("drift")).remove(part)
    }

    /// The state's `parts`.
    pub fn prior_parts(&self) -> BTreeMap<String, String> {
        state::strings(self.prior.at("parts"))
    }
}
