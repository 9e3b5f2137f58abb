//! The steps that a create and an update share before they write anything.

use eks_engine::{Result, Run};
use eks_plugin::{Value, ValueExt};

use super::context::{Context, Phase};
use super::definition::{AnyArguments, AnyBlueprint};
use super::plan::with_write_only;
use super::report::Review;
use super::resource::{Lifecycle, Operation};

/// A create or an update that has passed its review.
pub(super) struct Reviewed {
    pub arguments: AnyArguments,
    pub context: Context,
    pub run: Run,
    pub blueprint: AnyBlueprint,
}

impl Lifecycle {
    /// Terraform has just planned the change again, so most of the review's requests are answered already.
    pub(super) async fn reviewed(&self, prior: &Value, planned: &Value, config: &Value) -> Result<Reviewed> {
        self.relay.take(config).scope(self.review_change(prior, planned, config)).await
    }

    async fn review_change(&self, prior: &Value, planned: &Value, config: &Value) -> Result<Reviewed> {
        let known = with_write_only(&self.state_type, planned, config).without_unknowns();
        let arguments = self.arguments_in(&known)?;
        let mut context = self.context(&known, prior, Phase::Apply)?;
        let run = self.run(&known, if context.is_new() { Operation::Create } else { Operation::Update })?;
        let blueprint = self.blueprint_under_free_name(&arguments, &mut context, &run).await?;
        run.retry(|| async { blueprint.design.review(&context, &mut Review::default()).await }).await?;
        Ok(Reviewed { arguments, context, run, blueprint })
    }
}
