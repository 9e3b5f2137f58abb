//! Checks what needs no cluster in the plan of a resource whose cluster, or another input, does not exist yet.

use eks_engine::{ErrorKind, Result};
use eks_plugin::{Value, ValueExt};

use super::context::Phase;
use super::resource::{Lifecycle, Operation};
use super::verdict::blames_an_argument;

impl Lifecycle {
    /// Only a mistake in the arguments is an error. The apply's own plan repeats every check. Returns the outputs that
    /// are known already.
    pub(super) async fn review_early(&self, config: &Value) -> Result<Vec<(&'static str, Value)>> {
        if self.connection.session().is_err() || !config.at("region").is_known() {
            return Ok(Vec::new());
        }
        let unknown =
            Vec::from_iter(config.entries().filter(|(_, it)| !it.is_known()).map(|(name, _)| &**name));
        let mut known = config.clone();
        unknown.iter().for_each(|name| known.set(name, Value::Null));
        // The arguments decode only with a cluster's name, which no check here uses.
        if let Some(parent) = self.state_type.parent_argument().filter(|parent| unknown.contains(parent)) {
            known.set(parent, Value::String("unknown".to_owned()));
        }
        let (context, run) =
            (self.context(&known, &Value::Null, Phase::Plan)?, self.run(&known, Operation::Read)?);
        let checked = run.retry(|| async {
            self.definition.review_without_cluster(&context.aws, config).await?;
            let Ok(arguments) = self.arguments_in(&known) else { return Ok(Vec::new()) };
            arguments.fetch_sources(&context, &unknown).await?;
            arguments.outputs_without_cluster(&context.aws, &unknown)
        });
        match checked.await {
            Err(fault) if blames_an_argument(&fault) || fault.kind == ErrorKind::Stopped => Err(fault),
            outputs => Ok(outputs.unwrap_or_default()),
        }
    }
}
