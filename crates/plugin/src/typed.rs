//! Each type that the provider serves, with the schema that its values are decoded and encoded by.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use tf_provider::AttributePathStep;
use tf_provider::schema::Schema;
use tonic::{Response, Status};

use crate::proto::{self, DynamicValue};
use crate::shape::Shape;
use crate::{
    AttributePath, Configurable, Diagnostic, Diagnostics, Query, Resource, Value, ValueExt, codec,
    diagnostic, is_write_only, wire,
};

/// A handler with the schema of its values.
pub struct Typed<T: ?Sized> {
    pub handler: Box<T>,
    /// Terraform starts the provider three times in a plan, and most starts use few of its types.
    described: OnceLock<(Schema, Shape)>,
}

pub struct Types<T: ?Sized>(pub HashMap<&'static str, Arc<Typed<T>>>);

impl<T: Configurable + ?Sized> Typed<T> {
    pub fn new(handler: Box<T>) -> Self {
        Self { handler, described: OnceLock::new() }
    }

    fn described(&self) -> &(Schema, Shape) {
        self.described.get_or_init(|| {
            let schema = self.handler.schema();
            let shape = Shape::of_block(&schema.block);
            (schema, shape)
        })
    }

    pub fn schema(&self) -> &Schema {
        &self.described().0
    }

    pub fn shape(&self) -> &Shape {
        &self.described().1
    }

    pub fn decode(&self, value: &Option<DynamicValue>) -> Result<Value, Diagnostic> {
        self.shape().decode(bytes(value))
    }

    /// Nested arguments keep the types that they have in `models`.
    pub fn encode(&self, value: &Value, models: &[&Option<DynamicValue>]) -> Option<DynamicValue> {
        let models = Vec::from_iter(models.iter().filter_map(|model| codec::read(bytes(model)).ok()));
        Some(DynamicValue { msgpack: self.shape().encode(value, &models) })
    }

    pub async fn validate(
        &self,
        config: &Option<DynamicValue>,
        write_only_allowed: bool,
    ) -> Vec<proto::Diagnostic> {
        let validated = guarded(async |diagnostics| {
            let config = self.decode(config)?;
            if !write_only_allowed {
                refuse_write_only(&config)?;
            }
            self.handler.validate(&config, diagnostics);
            self.hide_sensitive_source(diagnostics);
            Ok(())
        });
        validated.await.1
    }

    /// Terraform prints the source of the argument that a diagnostic points at, even if that argument is sensitive.
    fn hide_sensitive_source(&self, diagnostics: &mut Diagnostics) {
        let is_sensitive = |step: &AttributePathStep| {
            let AttributePathStep::Attribute(name) = step else { return false };
            self.schema().block.attributes.get(&**name).is_some_and(|attribute| attribute.sensitive)
        };
        for diagnostic in diagnostics.errors.iter_mut().chain(&mut diagnostics.warnings) {
            if diagnostic.attribute.steps.first().is_some_and(is_sensitive) {
                diagnostic.attribute = AttributePath::root();
            }
        }
    }
}

impl Typed<dyn Resource> {
    /// Opens a stored state. Encoding it by today's schema adds new attributes as null.
    pub fn upgrade(&self, request: &proto::UpgradeRequest) -> Result<DynamicValue, Diagnostic> {
        let current = self.schema().version;
        if request.version > current {
            let detail = format!(
                "This {} was written with schema version {}, and this provider knows up to {current}. Upgrade the provider.",
                request.type_name, request.version
            );
            return Err(diagnostic("The state is from a newer provider", detail, AttributePath::root()));
        }
        let (state, model) = self.shape().decode_state(stored(&request.raw_state))?;
        let state = if request.version < current { self.handler.upgrade(state) } else { state };
        Ok(DynamicValue { msgpack: self.shape().encode(&state, &[model]) })
    }
}

impl Typed<dyn Query> {
    pub async fn read(
        &self,
        config: &Option<DynamicValue>,
    ) -> (Option<DynamicValue>, Vec<proto::Diagnostic>) {
        let (value, diagnostics) =
            guarded(async |diagnostics| Ok(self.handler.read(self.decode(config)?, diagnostics).await)).await;
        (self.encode(&value.unwrap_or_default(), &[config]), diagnostics)
    }
}

impl<T: Configurable + ?Sized> Types<T> {
    pub fn new(handlers: Vec<Box<T>>) -> Self {
        Self(handlers.into_iter().map(|handler| (handler.name(), Arc::new(Typed::new(handler)))).collect())
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Typed<T>>, Status> {
        self.0.get(name).ok_or_else(|| Status::not_found(format!("this provider has no type {name:?}")))
    }

    pub async fn validate(
        &self,
        request: proto::ValueRequest,
    ) -> Result<Response<proto::DiagnosticsReply>, Status> {
        let diagnostics = self.get(&request.type_name)?.validate(&request.value, true).await;
        Ok(Response::new(proto::DiagnosticsReply { diagnostics }))
    }

    pub fn schemas(&self) -> HashMap<String, proto::Schema> {
        self.0.iter().map(|(name, typed)| ((*name).to_owned(), wire::schema(typed.schema()))).collect()
    }
}

/// Runs one call. A panic becomes a diagnostic, so that the other resources carry on.
pub async fn guarded<T>(
    call: impl AsyncFnOnce(&mut Diagnostics) -> Result<T, Diagnostic>,
) -> (Option<T>, Vec<proto::Diagnostic>) {
    let mut diagnostics = Diagnostics::default();
    let result = AssertUnwindSafe(call(&mut diagnostics)).catch_unwind().await.unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let detail =
            format!("This is a bug in the provider; please report it: {}", text.unwrap_or("no message"));
        Err(diagnostic("The provider failed unexpectedly", detail, AttributePath::root()))
    });
    let value = result.map_err(|error| diagnostics.add_error(error)).ok();
    (value, wire::diagnostics(diagnostics))
}

/// An older Terraform would store a write-only value like any other.
fn refuse_write_only(config: &Value) -> Result<(), Diagnostic> {
    let Some((name, _)) = config.entries().find(|(name, value)| is_write_only(name) && !value.is_null())
    else {
        return Ok(());
    };
    let detail = format!("{name} is write-only, which needs Terraform or OpenTofu 1.11 or later.");
    Err(diagnostic("Write-only attributes are not supported", detail, AttributePath::new(name.clone())))
}

pub fn bytes(value: &Option<DynamicValue>) -> &[u8] {
    value.as_ref().map_or(&[], |value| &value.msgpack)
}

pub fn stored(state: &Option<proto::RawState>) -> &[u8] {
    state.as_ref().map_or(&[], |raw| &raw.json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_a_diagnostic() {
        let (value, diagnostics) = guarded::<()>(async |_| panic!("index {} out of range", 3)).await;
        assert_eq!(value, None);
        assert!(diagnostics[0].detail.contains("index 3 out of range"));
    }
}
