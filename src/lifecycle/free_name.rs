//! Chooses a generated name: the first of a fixed series that is free, or that an unfinished create has used.
//!
//! Terraform does not tell a create that it replaces a resource under create_before_destroy, so a name that is taken
//! must not be an error.

use eks_engine::{Result, Run};
use eks_plugin::{Value, ValueExt};

use super::context::Context;
use super::definition::{AnyArguments, AnyBlueprint};
use super::resource::Lifecycle;

impl Lifecycle {
    /// The outputs to plan. If the first name is taken, the apply chooses one, since a delete may come first.
    pub(super) async fn outputs_under_free_name(
        &self,
        arguments: &AnyArguments,
        context: &mut Context,
        blueprint: &AnyBlueprint,
        run: &Run,
    ) -> Result<Value> {
        let mut outputs = blueprint.outputs();
        if !context.is_new() || !arguments.generates_name() {
            return Ok(outputs);
        }
        // A name that this same apply has taken was free when the saved plan was made, and that plan must stay valid.
        let taken = blueprint.graph.names_taken(run).await?;
        if taken.iter().all(|conflict| self.connection.peers.has_created(&conflict.reference)) {
            return Ok(outputs);
        }
        context.names_passed_over += 1;
        let under_next_name = run.retry(|| arguments.blueprint(context)).await?.outputs();
        for (name, value) in under_next_name.entries() {
            if value != outputs.at(name) {
                outputs.set(name, Value::Unknown);
            }
        }
        Ok(outputs)
    }

    /// The blueprint to apply.
    pub(super) async fn blueprint_under_free_name(
        &self,
        arguments: &AnyArguments,
        context: &mut Context,
        run: &Run,
    ) -> Result<AnyBlueprint> {
        let mut passed_over = Vec::new();
        loop {
            let blueprint = run.retry(|| arguments.blueprint(context)).await?;
            if !context.is_new() || !arguments.generates_name() {
                return Ok(blueprint);
            }
            // If the same conflict comes again, it is about a name that the user has set. The create reports it.
            let taken = blueprint.graph.names_taken(run).await?;
            if taken.iter().all(|conflict| passed_over.contains(conflict)) {
                return Ok(blueprint);
            }
            passed_over.extend(taken);
            context.names_passed_over += 1;
        }
    }
}
