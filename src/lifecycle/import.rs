use std::time::Duration;

use eks_engine::Result;
use eks_plugin::Value;

use super::import_id::ImportId;
use super::resource::Lifecycle;

const TIMEOUT: Duration = Duration::from_secs(300);

impl Lifecycle {
    /// A state with arguments and no owner. Terraform refreshes it next, which finds the parts.
    pub(super) async fn find(&self, id: &str) -> Result<Value> {
        let (id, region) = ImportId::parse(id);
        self.find_in(&id, region.as_deref()).await
    }

    pub(super) async fn find_in(&self, id: &ImportId, region: Option<&str>) -> Result<Value> {
        let aws = self.connection.session()?.region(region);
        let imported = self.connection.run(TIMEOUT).retry(|| self.definition.discover(&aws, id)).await?;
        let state = self.state_type.without_defaults(&imported);
        self.arguments_in(&state)
            .map_err(|error| error.about("the existing object has values that are not valid arguments"))?;
        Ok(state)
    }
}
