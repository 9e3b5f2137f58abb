use std::collections::BTreeMap;

use eks_engine::{Error, ErrorKind, Result};
use eks_kube::shortened_names;
use eks_plugin::{Diagnostics, Plan, Value, ValueExt, is_write_only};

use super::context::Phase;
use super::forecast::Forecast;
use super::report::{Review, warn};
use super::resource::{Lifecycle, Operation};
use super::state;
use super::verdict::{Past, Verdict, with_unknowns};
use crate::schema::{Attribute, Follows, Output, Type, attribute_path};

#[derive(Default)]
struct Prediction {
    /// Null if none can be predicted yet.
    outputs: Value,
    forecast: Option<Forecast>,
}

impl Lifecycle {
    pub(super) async fn propose(
        &self,
        prior: &Value,
        config: &Value,
        past: &Past,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let mut planned = carry_over(&self.state_type, prior, config);
        self.plan_common(&mut planned, config);

        let replace =
            if prior.is_null() { Vec::new() } else { self.replacing_in_plan(prior, &planned, config) };
        if !replace.is_empty() {
            // Terraform now plans again, as for a new resource.
            return Ok(Plan {
                state: planned,
                replace: replace.iter().map(|path| attribute_path(path)).collect(),
            });
        }

        let earlier_warnings = diagnostics.warnings.len();
        let Prediction { outputs: predicted, forecast } =
            self.predict(prior, &planned, config, past, diagnostics).await?;
        let is_reviewed = !predicted.is_null() && self.all_known(config);
        let is_early = !is_reviewed && prior.is_null() && past.before_drift.is_null();
        let early_outputs = if is_early { self.review_early(config).await? } else { Vec::new() };
        let finished = |mut state: Value| {
            early_outputs.into_iter().for_each(|(name, value)| state.set(name, value));
            Ok(Plan { state, replace: Vec::new() })
        };
        let is_uprooted = self.follow_cluster(prior, &planned, &predicted).await?;
        if predicted.is_null() && (prior.is_null() || planned != *prior) {
            // An earlier plan may have shown outputs while an argument was unknown. They must stay known if the object
            // that the argument names turns out to be missing.
            let blamed =
                diagnostics.warnings.get(earlier_warnings).map(|warning| warning.attribute.to_string());
            let blamed = blamed.filter(|path| !path.is_empty() && planned.at(path) != prior.at(path));
            if let Some(path) = blamed.as_deref().or(self.state_type.parent_argument())
                && let Some(state) = self.plan_without(path, prior, &planned, config, past).await?
            {
                return finished(state);
            }
        }
        let agrees = predicted.entries().all(|(name, value)| !value.is_known() || value == prior.at(name));
        let agrees = agrees && !self.moves_with_upgrade(&planned);
        if is_uprooted || !(planned == *prior && agrees) {
            let is_cosmetic = agrees && self.is_cosmetic(prior, &planned);
            let is_renewed = !self.renewed(prior, &planned, config).is_empty();
            self.plan_outputs(prior, &mut planned, config, &predicted);
            if let Some(forecast) = forecast.filter(|_| !is_uprooted && !is_renewed) {
                forecast.apply(prior, &mut planned, is_cosmetic);
            }
        }
        finished(planned)
    }

    /// `planned` with the outputs that a plan shows while the argument at `path` is unknown, if it can predict any.
    async fn plan_without(
        &self,
        path: &str,
        prior: &Value,
        planned: &Value,
        config: &Value,
        past: &Past,
    ) -> Result<Option<Value>> {
        if matches!(config.at(path), Value::Null | Value::Unknown) {
            return Ok(None);
        }
        let (mut partial, mut unknown) = (planned.clone(), config.clone());
        [&mut partial, &mut unknown].into_iter().for_each(|value| value.set(path, Value::Unknown));
        let predicted =
            self.predict(prior, &partial, &unknown, past, &mut Diagnostics::default()).await?.outputs;
        if predicted.is_null() {
            return Ok(None);
        }
        self.plan_outputs(prior, &mut partial, &unknown, &predicted);
        partial.set(path, planned.at(path).clone());
        Ok(Some(partial))
    }

    fn plan_common(&self, planned: &mut Value, config: &Value) {
        planned.set("drift", BTreeMap::<String, String>::new().encode());
        let Ok(session) = self.connection.session() else {
            // An unknown region would replace the resource. If the region turns out to differ, the apply stops.
            if planned.at("region").is_null() {
                planned.set("region", Value::Unknown);
            }
            planned.set("tags_all", Value::Unknown);
            return;
        };
        if config.at("region").is_null() {
            planned.set("region", session.region(None).account().region.encode());
        }
        let tags = config.at("tags");
        let all = session.tags_all(state::strings(tags));
        planned.set("tags_all", if tags.is_known() { all.encode() } else { Value::Unknown });
    }

    /// The replacing attributes that change. Spelling out a default is no change.
    pub(super) fn replacing(&self, prior: &Value, planned: &Value) -> Vec<String> {
        let (old, new) = (self.state_type.with_defaults(prior), self.state_type.with_defaults(planned));
        // A role that was moved here has no region until the configuration gives it one.
        let paths = self
            .state_type
            .paths()
            .into_iter()
            .filter(|(path, _)| path != "region" || !old.at(path).is_null());
        let changed =
            paths.filter(|(path, each)| each.replaces && !each.value_type.same(old.at(path), new.at(path)));
        let also = self.definition.also_replacing(&old, &new).into_iter().map(str::to_owned);
        changed.map(|(path, _)| path).chain(also).map(|path| nearest_visible(path, prior, planned)).collect()
    }

    /// Like [`replacing`](Self::replacing), but without the changes that an update handles by creating the main object
    /// again.
    fn replacing_in_plan(&self, prior: &Value, planned: &Value, config: &Value) -> Vec<String> {
        let mut paths = self.replacing(prior, planned);
        if !self.renewed(prior, planned, config).is_empty() {
            let all = self.state_type.paths();
            paths.retain(|path| all.iter().any(|(known, each)| known == path && each.replaces));
        }
        paths
    }

    fn renewed(&self, prior: &Value, planned: &Value, config: &Value) -> Vec<&'static str> {
        if prior.is_null() {
            return Vec::new();
        }
        let mut renewed = self.definition.renewed(
            &self.state_type.with_defaults(prior),
            &self.state_type.with_defaults(planned),
            config,
        );
        renewed.retain(|name| config.at(name).is_null());
        renewed
    }

    /// Reviews the arguments, and returns what they determine.
    async fn predict(
        &self,
        prior: &Value,
        planned: &Value,
        config: &Value,
        past: &Past,
        diagnostics: &mut Diagnostics,
    ) -> Result<Prediction> {
        if self.connection.session().is_err() || !config.at("region").is_known() {
            return Ok(Prediction::default());
        }
        let mut known = with_write_only(&self.state_type, planned, config).without_unknowns();
        self.renewed(prior, planned, config).into_iter().for_each(|name| known.set(name, Value::Null));
        let phase = if self.all_known(config) { Phase::Plan } else { Phase::PlanWithUnknowns };
        let (mut context, run) = (self.context(&known, prior, phase)?, self.run(&known, Operation::Read)?);
        context.changing = planned != prior || self.moves_with_upgrade(planned);
        context.predecessor = past.predecessor.clone();
        let verdict = Verdict { state_type: &self.state_type, prior, planned, past };
        let former = match config.is_known() {
            true => self.former_outline(&context, &run).await,
            false => None,
        };
        let designed = async {
            let arguments = self.arguments_in(&known)?;
            let blueprint = run.retry(|| arguments.blueprint(&context)).await?;
            Ok((arguments, blueprint))
        };
        let (arguments, blueprint) = match designed.await {
            Ok(designed) => designed,
            Err(fault) if phase == Phase::PlanWithUnknowns => {
                with_unknowns(fault)?.into_iter().for_each(|warning| warn(diagnostics, warning));
                return Ok(Prediction::default());
            }
            Err(fault) => {
                verdict.on_blueprint(fault)?.into_iter().for_each(|warning| warn(diagnostics, warning));
                return Ok(Prediction::default());
            }
        };
        if phase == Phase::Plan {
            let reviewed = run.retry(|| async {
                let mut review = Review::default();
                match blueprint.design.review(&context, &mut review).await {
                    Err(fault) if matches!(fault.kind, ErrorKind::Transient(_)) => Err(fault),
                    outcome => Ok((review.warnings, outcome.err())),
                }
            });
            let (mut warnings, fault) = reviewed.await.unwrap_or_else(|fault| (Vec::new(), Some(fault)));
            if let Some(fault) = fault {
                warnings.extend(verdict.on_review(fault)?);
            }
            warnings.into_iter().for_each(|warning| warn(diagnostics, warning));
        }
        // The second plan of a replacement would conflict with the bindings that the first plan has reserved.
        if phase == Phase::Plan && past.predecessor.is_null() {
            self.reserve_bindings(&blueprint.graph, &context)?;
        }
        let forecast = former.map(|old| self.forecast(old, &context, planned, &blueprint));
        if let Some(deleted) = forecast.as_ref().map(|it| &it.deleted).filter(|deleted| !deleted.is_empty()) {
            warn(diagnostics, Error::new(format!("this deletes {}", shortened_names(deleted))));
        }
        let outputs = self.outputs_under_free_name(&arguments, &mut context, &blueprint, &run).await?;
        Ok(Prediction { outputs, forecast })
    }

    /// Whether the resource's own arguments are known. No output depends on the common arguments.
    pub(super) fn all_known(&self, config: &Value) -> bool {
        self.definition
            .arguments_type()
            .attributes()
            .iter()
            .all(|argument| config.at(argument.name).is_known())
    }

    fn plan_outputs(&self, prior: &Value, planned: &mut Value, config: &Value, predicted: &Value) {
        // If the unknown arguments turn out as they were, the second plan keeps every output.
        let may_be_unchanged = !prior.is_null()
            && !planned.is_known()
            && (state::is_imported(prior)
                || planned.entries().all(|(name, value)| !value.is_known() || value == prior.at(name)));
        let renewed = self.renewed(prior, planned, config);
        planned.set("parts", Value::Unknown);
        planned.set("ownership", Value::Unknown);
        if prior.is_null() {
            planned.set("id", Value::Unknown);
        } else if !predicted.at("id").is_null() {
            planned.set("id", predicted.at("id").clone());
        }
        // Generated names hash the replacing attributes, so every output depends on those attributes.
        let identity: Vec<_> = self
            .state_type
            .paths()
            .into_iter()
            .filter(|(_, each)| each.replaces)
            .map(|(path, _)| path)
            .collect();
        // Computed arguments come first, because other outputs depend on them.
        let own = self.definition.outputs_type();
        let is_own =
            |attribute: &&Attribute| own.attributes().iter().any(|output| output.name == attribute.name);
        for attribute in self.state_type.attributes().iter().filter(is_own) {
            let (name, Some(follows)) = (attribute.name, &attribute.computed) else { continue };
            if attribute.settable && !planned.at(name).is_null() {
                continue;
            }
            let inputs_known = match &follows.arguments {
                Some(paths) => paths.iter().chain(&identity).all(|path| planned.at(path).is_known()),
                None => self.all_known(config),
            };
            let value = match predicted.at(name) {
                _ if !inputs_known => Value::Unknown,
                // A list or a map can be known apart from the items that the apply creates.
                value if !predicted.is_null() && (value.is_known() || is_collection(attribute, value)) => {
                    match may_be_unchanged && value != prior.at(name) {
                        true => Value::Unknown,
                        false => value.clone(),
                    }
                }
                _ if self.stays(follows, prior, planned) => prior.at(name).clone(),
                _ => Value::Unknown,
            };
            planned.set(name, value);
        }
        renewed.into_iter().for_each(|name| planned.set(name, Value::Unknown));
    }

    fn stays(&self, follows: &Follows, prior: &Value, planned: &Value) -> bool {
        let (old, new) = (self.state_type.with_defaults(prior), self.state_type.with_defaults(planned));
        !prior.is_null()
            && follows.stable
            && follows.arguments.iter().flatten().all(|path| old.at(path) == new.at(path))
            && follows.part.is_none_or(|part| !prior.at("parts").at(part).is_null())
    }
}

fn is_collection(attribute: &Attribute, value: &Value) -> bool {
    matches!((&attribute.value_type, value), (Type::List(_), Value::List(_)) | (Type::Map(_), Value::Map(_)))
}

/// Turns `config` into the next state. Computed attributes keep their prior values, and write-only ones are null. A
/// value that still means the same keeps its old spelling, so that `==` compares by meaning. Terraform is given the new
/// spelling; see [`as_written`](super::spelling::as_written).
pub(super) fn carry_over(object: &Type, prior: &Value, config: &Value) -> Value {
    let mut planned = config.clone();
    if !matches!(config, Value::Map(_)) {
        return planned;
    }
    for attribute in object.attributes() {
        let (old, new) = (prior.at(attribute.name), config.at(attribute.name));
        let value = match &attribute.value_type {
            _ if is_write_only(attribute.name) => Value::Null,
            _ if attribute.computed.is_some() && new.is_null() => old.clone(),
            _ if !prior.is_null() && attribute.means_the_same(old, new) => old.clone(),
            nested @ Type::Object(_) => carry_over(nested, old, new),
            _ => new.clone(),
        };
        planned.set(attribute.name, value);
    }
    planned
}

/// `planned` with the write-only values, which only `config` has.
pub(super) fn with_write_only(object: &Type, planned: &Value, config: &Value) -> Value {
    let mut arguments = planned.clone();
    for name in object.attributes().iter().map(|each| each.name).filter(|name| is_write_only(name)) {
        if !config.at(name).is_null() {
            arguments.set(name, config.at(name).clone());
        }
    }
    arguments
}

/// Shortens `path` until both values contain it. Terraform ignores a replacing path that it cannot find in both.
fn nearest_visible(mut path: String, prior: &Value, planned: &Value) -> String {
    while let Some((parent, _)) = path.rsplit_once('.') {
        if [prior, planned].iter().all(|value| matches!(value.at(parent), Value::Map(_))) {
            break;
        }
        path.truncate(parent.len());
    }
    path
}
