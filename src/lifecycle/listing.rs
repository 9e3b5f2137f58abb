//! A list resource: one type's share of a cluster's survey.

use std::sync::Arc;

use async_trait::async_trait;
use eks_engine::{Error, Result};
use eks_parts::clients::ClusterName;
use eks_plugin::schema::Schema;
use eks_plugin::{Configurable, Diagnostics, Listing, Value};

use super::report::{report, warn};
use super::state;
use super::survey::{Inventory, Survey};
use crate::provider::Region;
use crate::schema::{Argument, arguments, terraform_schema, validate};

arguments! {
    struct Scope {
        /// The name of the cluster to search.
        cluster_name: ClusterName,
        /// The cluster's AWS region. Defaults to the provider's region.
        region: Option<Region>,
    }
}

pub struct List {
    pub type_name: &'static str,
    pub survey: Arc<Survey>,
}

impl List {
    async fn inventory(&self, config: &Value) -> Result<Arc<Inventory>> {
        let Scope { cluster_name, region } = state::arguments_in(config)?;
        self.survey.of_cluster(&cluster_name, region.as_deref()).await
    }
}

impl Configurable for List {
    fn name(&self) -> &'static str {
        self.type_name
    }

    fn schema(&self) -> Schema {
        let description =
            format!("Finds what a cluster has that can be imported as an `{}`.", self.type_name);
        terraform_schema(&description, &Scope::value_type())
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::<Scope>(config, diagnostics);
    }
}

#[async_trait]
impl Listing for List {
    async fn list(&self, config: Value, diagnostics: &mut Diagnostics) -> Vec<(String, Value)> {
        let inventory = self.inventory(&config).await;
        let inventory = inventory.map_err(|error| report(diagnostics, "list", self.type_name, error));
        let Inventory { found, remarks, .. } = &*inventory.unwrap_or_default();
        for (_, remark) in remarks.iter().filter(|(type_name, _)| *type_name == self.type_name) {
            warn(diagnostics, Error::new(remark));
        }
        let ours = found.iter().filter(|found| found.type_name == self.type_name);
        ours.map(|found| (found.title.clone(), found.state.clone())).collect()
    }
}
