//! A [`ResourceType`] with its types erased, so that the executable has the lifecycle once and not once per resource.
//!
//! Each method is described on [`ResourceType`].

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::{Entry, Graph, Object, Owner, Result, Run};
use eks_parts::clients::{Aws, Cluster};
use eks_plugin::{Diagnostics, Value, ValueExt};

use super::candidate::{Candidate, Found};
use super::context::Context;
use super::import_id::ImportId;
use super::predecessor::Predecessor;
use super::report::Review;
use super::resource_type::{Blueprint, Imported, ResourceType};
use super::state::{self, Bookkeeping, Common, Ownership};
use crate::schema::{Later, Output, Plain, Stored, Type, validate};

/// What a type of resource can tell without any arguments.
#[async_trait]
pub(super) trait Definition: Send + Sync {
    fn name(&self) -> &'static str;
    fn description(&self) -> &'static str;
    fn timeout(&self) -> Duration;
    fn predecessors(&self) -> &'static [Predecessor];
    fn can_generate_name(&self) -> bool;
    fn arguments_type(&self) -> Type;
    fn outputs_type(&self) -> Type;
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);
    fn decode(&self, value: &Value) -> Result<AnyArguments>;
    fn follows_upgrade(&self, arguments: &Value) -> bool;
    fn also_replacing(&self, old: &Value, new: &Value) -> Vec<&'static str>;
    fn renewed(&self, old: &Value, new: &Value, config: &Value) -> Vec<&'static str>;
    fn is_same_resource(&self, old: &Value, new: &Value) -> bool;
    async fn review_without_cluster(&self, aws: &Aws, config: &Value) -> Result<()>;
    async fn candidates(&self, aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>>;
    /// Returns what the import has found as a state.
    async fn discover(&self, aws: &Aws, id: &ImportId) -> Result<Value>;
}

pub(super) type AnyArguments = Box<dyn Arguments>;
type Locator = Box<dyn Fn(&str, &str) -> Result<Object> + Send + Sync>;

/// The decoded arguments of one resource.
#[async_trait]
pub(super) trait Arguments: Send + Sync {
    fn generates_name(&self) -> bool;
    fn replacement_warning(&self) -> Option<String>;
    fn outputs_without_cluster(&self, aws: &Aws, unknown: &[&str]) -> Result<Vec<(&'static str, Value)>>;
    /// Finds the objects behind the resource's `parts`.
    fn locator(&self, context: &Context) -> Locator;
    async fn blueprint(&self, context: &Context) -> Result<AnyBlueprint>;
    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()>;
    async fn unlisted_parts(
        &self,
        context: &Context,
        owner: &Owner,
        run: &Run,
    ) -> Result<Vec<(String, Entry)>>;
}

/// A blueprint's design, with the arguments that it was made from.
#[async_trait]
pub(super) trait Design: Send + Sync {
    fn import_id(&self) -> Option<String>;
    async fn review(&self, context: &Context, review: &mut Review) -> Result<()>;
}

pub(super) struct AnyBlueprint {
    id: String,
    assigned_id: Option<Box<dyn Fn() -> Option<String> + Send + Sync>>,
    pub graph: Graph,
    pub design: Box<dyn Design>,
    outputs: Box<dyn Fn() -> Value + Send + Sync>,
}

impl AnyBlueprint {
    pub fn has_assigned_id(&self) -> bool {
        self.assigned_id.is_some()
    }

    pub fn id(&self) -> String {
        self.assigned_id.as_ref().and_then(|id| id()).unwrap_or_else(|| self.id.clone())
    }

    pub fn outputs(&self) -> Value {
        let mut outputs = (self.outputs)();
        if let Some(id) = &self.assigned_id {
            outputs.set("id", Later::from(id()).encode());
        }
        outputs
    }
}

pub(super) fn definition_of<R: ResourceType>() -> &'static dyn Definition {
    &PhantomData::<R>
}

#[async_trait]
impl<R: ResourceType> Definition for PhantomData<R> {
    fn name(&self) -> &'static str {
        R::NAME
    }

    fn description(&self) -> &'static str {
        R::DESCRIPTION
    }

    fn timeout(&self) -> Duration {
        R::TIMEOUT
    }

    fn predecessors(&self) -> &'static [Predecessor] {
        R::PREDECESSORS
    }

    fn can_generate_name(&self) -> bool {
        R::CAN_GENERATE_NAME
    }

    fn arguments_type(&self) -> Type {
        R::value_type()
    }

    fn outputs_type(&self) -> Type {
        R::Outputs::value_type()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::<R>(config, diagnostics);
    }

    fn decode(&self, value: &Value) -> Result<AnyArguments> {
        Ok(Box::new(Arc::new(state::arguments_in::<R>(value)?)))
    }

    fn follows_upgrade(&self, arguments: &Value) -> bool {
        R::follows_upgrade(arguments)
    }

    fn also_replacing(&self, old: &Value, new: &Value) -> Vec<&'static str> {
        R::also_replacing(old, new)
    }

    fn renewed(&self, old: &Value, new: &Value, config: &Value) -> Vec<&'static str> {
        R::renewed(old, new, config)
    }

    fn is_same_resource(&self, old: &Value, new: &Value) -> bool {
        R::is_same_resource(old, new)
    }

    async fn review_without_cluster(&self, aws: &Aws, config: &Value) -> Result<()> {
        R::review_without_cluster(aws, config).await
    }

    async fn candidates(&self, aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>> {
        R::candidates(aws, cluster, earlier).await
    }

    async fn discover(&self, aws: &Aws, id: &ImportId) -> Result<Value> {
        Ok(R::discover(aws, id).await?.into_state(&aws.account().region))
    }
}

#[async_trait]
impl<R: ResourceType> Arguments for Arc<R> {
    fn generates_name(&self) -> bool {
        R::generates_name(self)
    }

    fn replacement_warning(&self) -> Option<String> {
        R::replacement_warning(self)
    }

    fn outputs_without_cluster(&self, aws: &Aws, unknown: &[&str]) -> Result<Vec<(&'static str, Value)>> {
        R::outputs_without_cluster(self, aws, unknown)
    }

    fn locator(&self, context: &Context) -> Locator {
        let (aws, options) = (context.aws.clone(), self.destroy_options(context));
        Box::new(move |name, reference| eks_parts::locate(&aws, name, reference, &options))
    }

    async fn blueprint(&self, context: &Context) -> Result<AnyBlueprint> {
        let Blueprint { id, assigned_id, graph, design, outputs } = R::blueprint(self, context).await?;
        let design = Box::new((self.clone(), design));
        Ok(AnyBlueprint { id, assigned_id, graph, design, outputs: Box::new(move || outputs().encode()) })
    }

    async fn fetch_sources(&self, context: &Context, unknown: &[&str]) -> Result<()> {
        R::fetch_sources(self, context, unknown).await
    }

    async fn unlisted_parts(
        &self,
        context: &Context,
        owner: &Owner,
        run: &Run,
    ) -> Result<Vec<(String, Entry)>> {
        R::unlisted_parts(self, context, owner, run).await
    }
}

#[async_trait]
impl<R: ResourceType> Design for (Arc<R>, R::Design) {
    fn import_id(&self) -> Option<String> {
        R::import_id(&self.1)
    }

    async fn review(&self, context: &Context, review: &mut Review) -> Result<()> {
        R::review(&self.0, context, &self.1, review).await
    }
}

impl<R: ResourceType> Imported<R> {
    fn into_state(self, region: &str) -> Value {
        let common = Stored::<Common> { tags: self.tags.clone(), ..Default::default() };
        let bookkeeping = Stored::<Bookkeeping> {
            region: Some(region.to_owned()),
            tags_all: self.tags,
            parts: Some(self.parts),
            ownership: Stored::<Ownership> { id: self.owner_id, ..Default::default() },
            ..Default::default()
        };
        let mut state = self.arguments.to_value();
        for group in [self.outputs.to_value(), common.to_value(), bookkeeping.to_value()] {
            group.entries().for_each(|(name, value)| state.set(name, value.clone()));
        }
        state
    }
}
