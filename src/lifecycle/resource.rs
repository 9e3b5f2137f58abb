//! The struct on which every operation is implemented, and what all operations need.

use std::sync::{Arc, LazyLock, Mutex};

use eks_engine::{Error, Result, Run};
use eks_plugin::{Value, ValueExt};

use super::context::{Context, Phase};
use super::definition::{AnyArguments, Definition, definition_of};
use super::postponed::Postponed;
use super::relay::Relay;
use super::resource_type::ResourceType;
use super::state::{self, Bookkeeping, Common};
use super::unplanned::Unplanned;
use crate::provider::Connection;
use crate::schema::{Argument, Attribute, Output, Type};

/// Serves one type of resource to Terraform.
pub struct Lifecycle {
    pub(super) definition: &'static dyn Definition,
    pub(super) connection: Arc<Connection>,
    pub(super) state_type: LazyLock<Type, Box<dyn FnOnce() -> Type + Send>>,
    pub(super) unplanned: Unplanned,
    /// The states of failed creates whose delete was skipped, until their successors resume them.
    pub(super) unfinished: Mutex<Vec<Value>>,
    pub(super) postponed: Mutex<Vec<Postponed>>,
    pub(super) relay: Relay,
}

impl Lifecycle {
    pub fn new<R: ResourceType>(connection: &Arc<Connection>) -> Self {
        let definition = definition_of::<R>();
        Self {
            definition,
            connection: connection.clone(),
            state_type: LazyLock::new(Box::new(|| state_type(definition))),
            unplanned: Unplanned::default(),
            unfinished: Mutex::default(),
            postponed: Mutex::default(),
            relay: Relay::default(),
        }
    }

    pub(super) fn arguments_in(&self, value: &Value) -> Result<AnyArguments> {
        self.definition.decode(value)
    }

    /// The context for an operation that turns `prior` into `state`. For a read or a destroy, the two are the same.
    pub(super) fn context(&self, state: &Value, prior: &Value, phase: Phase) -> Result<Context> {
        let session = self.connection.session()?;
        let aws = session.region(state.at("region").as_str());
        let ours = &aws.account().id;
        if let Some(theirs) = prior.at("ownership.account_id").as_str().filter(|theirs| theirs != ours) {
            let error =
                Error::new(format!("its parts are in account {theirs}, but the credentials are for {ours}"));
            return Err(error
                .advise("Use that account's credentials, or `terraform state rm` to forget the resource."));
        }
        let tags = session.wanted_tags(state::strings(state.at("tags_all")));
        let tags = tags.preferring(state::strings(state.at("tags")).into_keys());
        let is_kept = |it: &Attribute| it.means_the_same(prior.at(it.name), state.at(it.name));
        Ok(Context {
            is_as_imported: state::is_imported(prior)
                && phase != Phase::PlanWithUnknowns
                && self.definition.arguments_type().attributes().iter().all(is_kept),
            aws,
            tags,
            phase,
            changing: phase == Phase::Apply,
            is_destroy: false,
            prior: prior.clone(),
            predecessor: Value::Null,
            names_passed_over: 0,
        })
    }

    /// A run that times out after `timeouts.{operation}` of `state`.
    pub(super) fn run(&self, state: &Value, operation: Operation) -> Result<Run> {
        let timeouts = state::arguments_in::<Common>(state)?.timeouts;
        let chosen = match operation {
            Operation::Create => timeouts.create,
            Operation::Read => Some(timeouts.read),
            Operation::Update => timeouts.update,
            Operation::Delete => timeouts.delete,
        };
        Ok(self.connection.run(chosen.map_or(self.definition.timeout(), |span| span.0)))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Create,
    Read,
    Update,
    Delete,
}

/// The type of a state, with all its attributes. An output with an argument's name makes that argument computed.
fn state_type(definition: &dyn Definition) -> Type {
    let mut attributes: Vec<Attribute> = Vec::new();
    for group in [
        definition.arguments_type(),
        Common::value_type(),
        definition.outputs_type(),
        Bookkeeping::value_type(),
    ] {
        for attribute in group.attributes().iter().cloned() {
            attribute.merge_into(&mut attributes);
        }
    }
    let mut root = Attribute::new("", "", Type::Object(attributes));
    for operation in ["timeouts.create", "timeouts.update", "timeouts.delete"] {
        root = root.within(operation, |mut timeout| {
            timeout.description += &format!(" Defaults to `\"{}m\"`.", definition.timeout().as_secs() / 60);
            timeout
        });
    }
    root.value_type
}
