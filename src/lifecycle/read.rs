use std::collections::BTreeMap;

use eks_engine::{Error, ErrorKind, Graph, Leads, Ledger, Locate, Reading, Result, Run};
use eks_plugin::{Diagnostics, Value, ValueExt};

use super::context::{Context, Phase};
use super::definition::AnyBlueprint;
use super::mirrors::mirrored_arguments;
use super::report::warn;
use super::resource::{Lifecycle, Operation};
use super::state::{self, Common};
use super::unlisted;
use super::verdict::blames_an_argument;
use crate::schema::Output;

impl Lifecycle {
    /// Returns the state with the live values, or null if no part is left.
    pub(super) async fn refresh(&self, prior: &Value, diagnostics: &mut Diagnostics) -> Result<Value> {
        self.refresh_following(prior, &mut Leads::new(), diagnostics).await
    }

    /// As [`refresh`](Self::refresh). It follows the leads of an earlier run, and replaces them with its own.
    pub(super) async fn refresh_following(
        &self,
        prior: &Value,
        leads: &mut Leads,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value> {
        let arguments = self.arguments_in(prior)?;
        let (context, run) = (self.context(prior, prior, Phase::Read)?, self.run(prior, Operation::Read)?);
        let locate = arguments.locator(&context);
        let lookups = futures::future::join(
            unlisted::whole_ledger(&arguments, &context, prior, &run),
            run.retry(|| arguments.blueprint(&context)),
        );
        let (listed, earlier_leads, mut state) = (state::ledger(prior), std::mem::take(leads), prior.clone());
        let read = Box::pin(async {
            let (ledger, blueprint) = eks_engine::read_ahead(&listed, &locate, lookups).await;
            let ledger = ledger?;
            match blueprint {
                Ok(mut blueprint) => {
                    if self.definition.can_generate_name() {
                        blueprint.graph.hold_back_a_tag();
                    }
                    let reading = read_into(&mut state, &mut blueprint, &ledger, &locate, &run).await;
                    *leads = blueprint.graph.leads();
                    reading
                }
                Err(missing) if missing.kind == ErrorKind::NotYet || is_outdated(&missing, prior) => {
                    read_without_blueprint(missing, &ledger, &locate, &run).await
                }
                Err(error) => Err(error),
            }
        });
        let mut reading = eks_engine::follow_leads(&earlier_leads, &listed, &locate, read).await?;
        if reading.ledger.parts.is_empty() {
            return Ok(Value::Null);
        }

        let mirrored = mirrored_arguments(&self.state_type, &mut reading);
        let mut drift = reading.drift;
        for (path, live) in mirrored {
            if let Some(live) = live {
                self.write_back(&mut state, &context, &path, Value::from_json(live), &mut drift);
            }
        }
        reading.warnings.into_iter().for_each(|warning| warn(diagnostics, Error::new(warning)));
        state.set("drift", drift.encode());
        state::store_ledger(&mut state, &reading.ledger, &context.aws.account().id);
        Ok(state)
    }

    /// Writes a live value into its attribute. If the value is not valid there, the difference goes into `drift`
    /// instead, because a state that does not decode could not even be destroyed.
    pub(super) fn write_back(
        &self,
        state: &mut Value,
        context: &Context,
        path: &str,
        live: Value,
        drift: &mut BTreeMap<String, String>,
    ) {
        let mut changed = state.clone();
        if path == "tags" {
            let own = context.tags.own(state::strings(&live), &state::strings(state.at("tags")));
            let keeps_null = own.is_empty() && state.at("tags").is_null();
            changed.set("tags", if keeps_null { Value::Null } else { own.encode() });
            changed.set("tags_all", live);
        } else {
            changed.set(path, live);
        }
        if self.arguments_in(&changed).is_ok() && state::arguments_in::<Common>(&changed).is_ok() {
            *state = changed;
        } else {
            drift.insert(path.to_owned(), "changed".to_owned());
        }
    }
}

/// Compares the parts with `blueprint`, and writes the outputs that they give into `state`.
async fn read_into(
    state: &mut Value,
    blueprint: &mut AnyBlueprint,
    ledger: &Ledger,
    locate: Locate<'_>,
    run: &Run,
) -> Result<Reading> {
    let (predicted, is_first) = (blueprint.outputs(), state.at("id").is_null());
    let reading = eks_engine::read(&blueprint.graph, ledger, locate, run).await?;
    // Only a plan may change an output that can be predicted. An import has no value for it yet.
    for (name, value) in blueprint.outputs().entries().filter(|(_, value)| value.is_known()) {
        if !predicted.at(name).is_known() || is_first {
            state.set(name, value.clone());
        }
    }
    if is_first {
        state.set("id", blueprint.id().encode());
    }
    Ok(reading)
}

/// Without the cluster there is no blueprint to compare with, so this only finds which parts still exist.
async fn read_without_blueprint(
    missing: Error,
    ledger: &Ledger,
    locate: Locate<'_>,
    run: &Run,
) -> Result<Reading> {
    let mut reading = eks_engine::read(&Graph::default(), ledger, locate, run).await?;
    let gone = ledger.parts.keys().filter(|name| !reading.ledger.parts.contains_key(*name));
    reading.drift = gone.map(|name| (name.clone(), "missing".to_owned())).collect();
    reading.drift.insert("prerequisite".to_owned(), missing.message);
    Ok(reading)
}

/// Whether arguments that were once applied no longer fit what exists. That is drift, and must not block a destroy.
fn is_outdated(fault: &Error, prior: &Value) -> bool {
    blames_an_argument(fault) && !prior.at("id").is_null()
}
