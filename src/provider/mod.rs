//! The provider block, and the connection that it gives the resources.

mod after_reply;
mod config;
mod connection;
mod session;
mod tags;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use config::Config;
pub use config::{AccountId, Region};
pub use connection::Connection;
use eks_plugin::schema::Schema;
use eks_plugin::{Catalog, Configurable, Diagnostics, Provider, Value, ValueExt, diagnostic};
pub use tags::{TagKey, Tags, tag_map};

use crate::schema::{Argument, attribute_path, decode, terraform_schema, validate};

const DESCRIPTION: &str = "One resource per EKS job, with no kubeconfig and no other program.";

pub struct Eks {
    connection: Arc<Connection>,
    catalog: fn(&Arc<Connection>) -> Catalog,
}

impl Eks {
    pub fn connection(&self) -> &Arc<Connection> {
        &self.connection
    }

    pub fn new(catalog: fn(&Arc<Connection>) -> Catalog) -> Self {
        Self { connection: Arc::default(), catalog }
    }
}

impl Configurable for Eks {
    fn name(&self) -> &'static str {
        "eks"
    }

    fn schema(&self) -> Schema {
        terraform_schema(DESCRIPTION, &Config::value_type())
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::<Config>(config, diagnostics);
    }
}

#[async_trait]
impl Provider for Eks {
    async fn configure(&self, config: Value, diagnostics: &mut Diagnostics) {
        if !config.is_known() {
            return;
        }
        let Some(config) = decode::<Config>(&config, diagnostics) else { return };
        match config.open(&self.connection.run(Duration::from_secs(120))).await {
            Ok(session) => drop(self.connection.session.set(session)),
            Err(error) => {
                let path = attribute_path(error.attribute.as_deref().unwrap_or_default());
                diagnostics.add_error(diagnostic("Cannot configure the eks provider", error.message, path));
            }
        }
    }

    fn stop(&self) {
        self.connection.stop.cancel();
    }

    async fn shut_down(&self) {
        self.connection.after_reply.finish().await;
    }

    fn catalog(&self) -> Catalog {
        (self.catalog)(&self.connection)
    }
}
