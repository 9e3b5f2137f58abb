//! Terraform's plugin protocol 6: handshake, mutual TLS, gRPC service and value codec.
//!
//! Protobuf types stop here. A provider implements [`Provider`] and its companions on tf-provider's
//! schemas, values, paths and diagnostics, and hands itself to [`serve`].

mod codec;
mod crypto;
mod dynamic;
mod function;
mod key_table;
mod logging;
mod packed;
mod post_quantum;
mod server;
mod service;
mod shape;
mod tls;
mod typed;
mod value;
mod wire;

use async_trait::async_trait;
pub use crypto::install_cryptography;
pub use server::serve;
pub use tf_provider::value::{Value as Maybe, ValueAny as Value};
pub use tf_provider::{AttributePath, Diagnostic, Diagnostics, schema};
pub use value::ValueExt;

mod proto {
    tonic::include_proto!("tfplugin6");

    pub mod controller {
        tonic::include_proto!("plugin");
    }
}

/// tf-provider's own constructors add a backtrace to the user's message when `RUST_BACKTRACE` is set.
pub fn diagnostic(
    summary: impl Into<String>,
    detail: impl Into<String>,
    attribute: AttributePath,
) -> Diagnostic {
    Diagnostic { summary: summary.into().into(), detail: detail.into().into(), attribute }
}

/// tf-provider's schema has no write-only flag, so Terraform's naming convention is used instead.
pub fn is_write_only(attribute: &str) -> bool {
    attribute.ends_with("_wo")
}

/// Anything with a schema and a configuration.
pub trait Configurable: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn schema(&self) -> schema::Schema;

    /// Checks `config` without a network; any part of it may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);
}

#[async_trait]
pub trait Provider: Configurable {
    async fn configure(&self, config: Value, diagnostics: &mut Diagnostics);

    /// Asks every running operation to return its state so far.
    fn stop(&self);

    /// Terraform has no more calls to make, and waits for this one before it ends the process.
    async fn shut_down(&self) {}

    fn catalog(&self) -> Catalog;
}

/// Every type that a provider serves.
pub struct Catalog {
    pub resources: Vec<Box<dyn Resource>>,
    /// The identity of every resource. An import must give its required attributes.
    pub identity: schema::Schema,
    /// Each has the name of the resource that it lists.
    pub list_resources: Vec<Box<dyn Listing>>,
    pub actions: Vec<Box<dyn Action>>,
    pub functions: Vec<Box<dyn Function>>,
    pub data_sources: Vec<Box<dyn Query>>,
    pub ephemeral_resources: Vec<Box<dyn Query>>,
}

/// A managed resource. A null state is one that does not exist.
#[async_trait]
pub trait Resource: Configurable {
    /// Brings a state of an older schema version up to date. Attributes that the schema lacks are dropped afterwards.
    fn upgrade(&self, state: Value) -> Value {
        state
    }

    /// Data left in `private` is stored in the state, and is passed to the next read and the next plan.
    async fn read(&self, state: Value, private: &mut Vec<u8>, diagnostics: &mut Diagnostics) -> Value;

    /// The part of a plan's private data that the state keeps if the apply fails.
    fn private_after_failure(&self, _planned: &[u8]) -> Vec<u8> {
        Vec::new()
    }

    /// Plans a create or an update. Data left in `private` is passed to the apply, and to the second plan of a
    /// replacement. It is never stored in the state.
    async fn plan(
        &self,
        prior: Value,
        config: Value,
        private: &mut Vec<u8>,
        diagnostics: &mut Diagnostics,
    ) -> Plan;

    /// Plans a destroy that is not part of a replacement. An error stops Terraform before it deletes anything.
    async fn plan_destroy(&self, _prior: Value, _diagnostics: &mut Diagnostics) {}

    /// Returns what exists afterwards, also after a failure. The delete that starts a replacement gets the
    /// `private` data of the successor's plan. After a success, the state keeps what is left in `private`.
    async fn apply(
        &self,
        prior: Value,
        planned: Value,
        config: Value,
        private: &mut Vec<u8>,
        diagnostics: &mut Diagnostics,
    ) -> Value;

    async fn import(&self, target: ImportTarget<'_>, diagnostics: &mut Diagnostics) -> Value;

    /// Null if `state` does not tell yet.
    fn identity(&self, state: &Value) -> Value;

    /// Converts the state of another resource type to this type. The provider may not be configured yet.
    fn move_from(&self, source_type: &str, source: &Value, diagnostics: &mut Diagnostics) -> Value;
}

pub enum ImportTarget<'a> {
    Id(&'a str),
    Identity(Value),
}

#[derive(Default)]
pub struct Plan {
    pub state: Value,
    /// The attributes whose change makes Terraform replace the resource.
    pub replace: Vec<AttributePath>,
}

/// A data source or an ephemeral resource.
#[async_trait]
pub trait Query: Configurable {
    async fn read(&self, config: Value, diagnostics: &mut Diagnostics) -> Value;
}

/// Finds existing objects for `terraform query`.
#[async_trait]
pub trait Listing: Configurable {
    /// Each result is a name to show, and the state that an import and a refresh would give.
    async fn list(&self, config: Value, diagnostics: &mut Diagnostics) -> Vec<(String, Value)>;
}

/// Shows the user what an action is doing.
pub type Announce = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

/// Something that an apply does once, and that leaves no state.
#[async_trait]
pub trait Action: Configurable {
    /// Any part of `config` may be unknown.
    async fn plan(&self, config: Value, diagnostics: &mut Diagnostics);

    async fn invoke(&self, config: Value, announce: Announce, diagnostics: &mut Diagnostics);
}

/// A function. Its schema has an attribute for each parameter, and the attribute [`RESULT`].
pub trait Function: Configurable {
    /// In the order of a call.
    fn parameters(&self) -> Vec<&'static str>;

    /// `arguments` are by parameter, and are all known.
    fn call(&self, arguments: &Value, diagnostics: &mut Diagnostics) -> Value;
}

pub const RESULT: &str = "result";
