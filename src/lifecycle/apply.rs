use std::collections::BTreeMap;

use eks_engine::{Error, ErrorKind, Leads, Ledger, Locate, Result, Run};
use eks_plugin::{Diagnostics, Value, ValueExt};

use super::context::{Context, Phase};
use super::definition::AnyBlueprint;
use super::mirrors::mirrored_arguments;
use super::postponed::Postponed;
use super::report::warn;
use super::resource::{Lifecycle, Operation};
use super::reviewed::Reviewed;
use super::{forecast, state, unlisted};
use crate::schema::Output;

impl Lifecycle {
    /// Afterwards `state` describes what exists, even if the create has failed.
    pub(super) async fn create(
        &self,
        state: &mut Value,
        planned: &Value,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Leads> {
        // If this create fails too, a destroy must still find what the first one has left.
        *state = self.take_unfinished(planned, config);
        let Reviewed { arguments, context, run, mut blueprint } =
            self.reviewed(&Value::Null, planned, config).await?;
        // Under create_before_destroy, the resource that this one replaces still has the bindings.
        let withheld = match config.at("name").is_null() {
            true => blueprint.graph.withhold_bindings(&run).await?,
            false => Vec::new(),
        };
        // `arguments` come from the plan, which may already show the generated name.
        if self.arguments_in(config)?.generates_name() {
            blueprint.graph.hold_back_a_tag();
        }
        let locate = arguments.locator(&context);
        let mut ledger = unlisted::whole_ledger(&arguments, &context, state, &run).await?;
        let result = match state.is_null() {
            true => eks_engine::create(&blueprint.graph, &mut ledger, &run).await,
            false => eks_engine::resume(&blueprint.graph, &mut ledger, &locate, &run).await,
        };
        *state = Value::Null;
        if result.is_ok() || !ledger.parts.is_empty() {
            *state = fill(planned, &blueprint);
            state::store_ledger(state, &ledger, &context.aws.account().id);
        }
        report_warnings(&run, diagnostics);
        match &result {
            Ok(()) => self.postpone_bindings(withheld, state, config, diagnostics),
            Err(error) if is_conflict(error) && state.is_null() => {
                self.postpone(Postponed::refused(blueprint.graph.conflicts(None), state, planned, config));
            }
            Err(_) => {}
        }
        result.map_err(|error| self.suggest_import(error, &context, &blueprint))?;
        self.warn_of_outdated_outputs(state, &blueprint.outputs(), diagnostics);
        let leads = blueprint.graph.leads();
        if let Some(owner) = ledger.owner.filter(|_| blueprint.graph.needs_conclusion()) {
            self.connection
                .after_reply
                .spawn(async move { eks_engine::conclude(&blueprint.graph, owner, &Run::wrap_up()).await });
        }
        Ok(leads)
    }

    /// `state` starts as the prior state. Afterwards it describes what exists, even if the update has failed.
    pub(super) async fn update(
        &self,
        state: &mut Value,
        planned: &Value,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Leads> {
        let Reviewed { arguments, context, run, blueprint } = self.reviewed(state, planned, config).await?;
        let locate = arguments.locator(&context);
        let mut ledger = unlisted::whole_ledger(&arguments, &context, state, &run).await?;
        let result = eks_engine::update(&blueprint.graph, &mut ledger, &locate, &run).await;
        match &result {
            Ok(()) => *state = fill(planned, &blueprint),
            Err(_) => {
                self.keep_what_was_applied(state, planned, &context, &blueprint, &ledger, &locate).await
            }
        }
        state::store_ledger(state, &ledger, &context.aws.account().id);
        if result.is_ok() {
            forecast::keep_planned(state, planned);
        }
        report_warnings(&run, diagnostics);
        if result.as_ref().is_err_and(is_conflict) {
            let conflicts = blueprint.graph.conflicts(ledger.owner.as_ref());
            self.postpone(Postponed::refused(conflicts, state, planned, config));
        }
        result.map_err(|error| self.suggest_import(error, &context, &blueprint))?;
        self.warn_of_outdated_outputs(state, &blueprint.outputs(), diagnostics);
        Ok(blueprint.graph.leads())
    }

    /// A part can be deleted between the plan and the apply, which changes its outputs. Terraform accepts only the
    /// planned values, so the state keeps those and the user is warned.
    fn warn_of_outdated_outputs(&self, state: &Value, outputs: &Value, diagnostics: &mut Diagnostics) {
        let of_parts = self
            .state_type
            .attributes()
            .iter()
            .filter_map(|each| each.computed.as_ref()?.part.and(Some(each.name)));
        let is_outdated = |name: &&str| outputs.at(name).is_known() && outputs.at(name) != state.at(name);
        let outdated = of_parts.filter(is_outdated).collect::<Vec<_>>().join(", ");
        if !outdated.is_empty() {
            let warning = Error::new(format!("{outdated} changed after the plan was made"));
            warn(diagnostics, warning.advise("Apply again to update whatever refers to the changed value."));
        }
    }

    /// After a failed update, each argument keeps its old value unless a read shows that it now has another.
    async fn keep_what_was_applied(
        &self,
        state: &mut Value,
        planned: &Value,
        context: &Context,
        blueprint: &AnyBlueprint,
        ledger: &Ledger,
        locate: Locate<'_>,
    ) {
        let Ok(mut reading) = eks_engine::read(&blueprint.graph, ledger, locate, &Run::wrap_up()).await
        else {
            return;
        };
        for (path, live) in mirrored_arguments(&self.state_type, &mut reading) {
            let applied = if path == "tags" { planned.at("tags_all") } else { planned.at(&path) };
            let value = live.map_or_else(|| applied.clone(), Value::from_json);
            if value != *state.at(&path) {
                self.write_back(state, context, &path, value, &mut BTreeMap::new());
            }
        }
    }

    fn suggest_import(&self, error: Error, context: &Context, blueprint: &AnyBlueprint) -> Error {
        if error.kind != ErrorKind::Taken {
            return error;
        }
        let region = &context.aws.account().region;
        let at_home =
            self.connection.session().is_ok_and(|session| session.region(None).account().region == *region);
        let id = blueprint.design.import_id().unwrap_or_else(|| blueprint.id());
        let id = if at_home { id } else { format!("{id}@{region}") };
        let first = if context.is_new() { "" } else { " Run `terraform state rm` for this resource first." };
        error.advise(format!(
            "Choose another name, or take it over by importing this {} with the id {id:?}.{first} If this resource replaces \
             its owner under create_before_destroy, remove that setting here and from the resources that depend on this one.",
            self.definition.name()
        ))
    }

    /// `state` ends as null, or lists the parts that are left.
    pub(super) async fn destroy(&self, state: &mut Value, diagnostics: &mut Diagnostics) -> Result<()> {
        let arguments = self.arguments_in(state)?;
        let context = Context { is_destroy: true, ..self.context(state, state, Phase::Apply)? };
        let run = self.run(state, Operation::Delete)?;
        let locate = arguments.locator(&context);
        let mut ledger = unlisted::whole_ledger(&arguments, &context, state, &run).await?;
        let result = eks_engine::destroy(&mut ledger, &locate, &run).await;
        // The same apply may go on to replace the cluster, with any provider.
        context.aws.forget_lookups();
        state::store_ledger(state, &ledger, &context.aws.account().id);
        report_warnings(&run, diagnostics);
        result?;
        *state = Value::Null;
        Ok(())
    }
}

fn is_conflict(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Taken | ErrorKind::InUse)
}

fn report_warnings(run: &Run, diagnostics: &mut Diagnostics) {
    run.take_warnings().into_iter().for_each(|warning| warn(diagnostics, Error::new(warning)));
}

/// Returns `planned` with each unknown replaced by the blueprint's output, or by null.
fn fill(planned: &Value, blueprint: &AnyBlueprint) -> Value {
    let (mut state, mut outputs) = (planned.clone(), blueprint.outputs());
    outputs.set("id", blueprint.id().encode());
    for (name, value) in outputs.entries().filter(|(name, _)| !planned.at(name).is_known()) {
        state.set(name, value.clone());
    }
    state.without_unknowns()
}
