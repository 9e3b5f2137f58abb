//! Fails the plan of a destroy or a replacement that is certain to fail, before anything is deleted.
//!
//! A replacement shows in one of three ways. If an argument forces it, the first plan knows. If the user passes
//! `-replace`, only a second plan, which has no prior state, reveals it. If the resource is tainted, a read is followed
//! by a plan that looks like a create. Terraform drops the warnings of a second plan, but not its errors.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use eks_engine::{Error, ErrorKind, Result};
use eks_plugin::{Diagnostics, Plan, Value, ValueExt};

use super::context::Phase;
use super::plan::carry_over;
use super::private::Private;
use super::report::warn;
use super::resource::{Lifecycle, Operation};
use super::verdict::{PREREQUISITE, Past, may_yet_be_fixed, record_drift, with_way_to_destroy};
use super::{state, stub};

impl Lifecycle {
    /// Fails if destroying `state` would be refused whatever else the apply does.
    pub(super) async fn guard_destroy(&self, state: &Value) -> Result<()> {
        if stub::is_stub(state) {
            return Err(stub::refuse_destroy());
        }
        if self.connection.session().is_err() {
            return Ok(());
        }
        let arguments = self.arguments_in(state)?;
        let (context, run) = (self.context(state, state, Phase::Plan)?, self.run(state, Operation::Read)?);
        let locate = arguments.locator(&context);
        eks_engine::check_destroy(&state::ledger(state), &locate, &run).await
    }

    /// [`propose`](Self::propose), with the checks and the warnings of a replacement.
    pub(super) async fn propose_guarded(
        &self,
        prior: &Value,
        config: &Value,
        private: &mut Private,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let mut past = Past { before_drift: private.before_drift(), predecessor: private.take_prior() };
        if !prior.is_null() {
            self.unplanned.remove(prior);
            private.set_prior(prior);
            let past = Past { predecessor: Value::Null, ..past };
            let plan = self.propose(prior, config, &past, diagnostics).await.map_err(with_way_to_destroy)?;
            self.relay_warning_of_cluster(prior, diagnostics).await?;
            private.is_forced_replacement = !plan.replace.is_empty();
            if private.is_forced_replacement {
                self.warn_of_replacement(prior, config, diagnostics).await;
            }
            return Ok(plan);
        }

        let is_second_plan = !past.predecessor.is_null();
        if !is_second_plan && let Some(tainted) = self.tainted(config) {
            match self.is_resumed(&tainted, config) {
                // Nothing is deleted, so the plan is judged like that of a resource that has disappeared.
                true => {
                    past.before_drift = record_drift(&self.state_type, &Value::Null, &tainted, &Value::Null)
                }
                false => past.predecessor = tainted,
            }
        }
        let old = &past.predecessor;
        if !old.is_null() {
            self.guard_destroy(old).await.map_err(|error| error.about("it cannot be replaced"))?;
            match self.check_successor(old, config, is_second_plan).await {
                Err(error) if error.kind == ErrorKind::NotYet => {}
                checked => checked.map_err(with_way_to_destroy)?,
            }
            match self.replacement_warning(old) {
                Some(warning) if !is_second_plan => warn(diagnostics, warning),
                Some(warning) if !private.is_forced_replacement => {
                    *lock(&*self.relayed(old, old.at("id")).await?) = Some(warning);
                }
                _ => {}
            }
        }
        self.propose(prior, config, &past, diagnostics).await.map_err(with_way_to_destroy)
    }

    fn replacement_warning(&self, old: &Value) -> Option<Error> {
        self.arguments_in(old).ok()?.replacement_warning().map(Error::new)
    }

    /// Gives the warnings that the second plan will find, because Terraform drops them there. The second plan reports
    /// its own errors.
    async fn warn_of_replacement(&self, old: &Value, config: &Value, diagnostics: &mut Diagnostics) {
        self.replacement_warning(old).into_iter().for_each(|warning| warn(diagnostics, warning));
        match self.check_successor(old, config, true).await {
            Err(doubt) if doubt.kind == ErrorKind::NotYet => warn(diagnostics, may_yet_be_fixed(doubt, true)),
            Err(_) => return,
            Ok(()) => {}
        }
        let past = Past { predecessor: old.clone(), ..Past::default() };
        drop(self.propose(&Value::Null, config, &past, diagnostics).await);
    }

    /// Under `-replace`, Terraform drops the cluster's own warning. So the first resource on that cluster shows it.
    async fn relay_warning_of_cluster(&self, prior: &Value, diagnostics: &mut Diagnostics) -> Result<()> {
        let Some(cluster) = self.state_type.parent_argument() else { return Ok(()) };
        let warning = lock(&*self.relayed(prior, prior.at(cluster)).await?).take();
        warning.into_iter().for_each(|warning| warn(diagnostics, warning));
        Ok(())
    }

    /// The slot that stores a warning about the resource `id` in the region of `state`. A cluster's id is its name.
    async fn relayed(&self, state: &Value, id: &Value) -> Result<Arc<Mutex<Option<Error>>>> {
        let (Ok(session), Some(id)) = (self.connection.session(), id.as_str()) else {
            return Ok(Arc::default());
        };
        let aws = session.region(state.at("region").as_str());
        aws.once(&format!("warning about replacing {id}"), async { Ok(Arc::default()) }).await
    }

    /// The state of the tainted resource that `config` describes.
    fn tainted(&self, config: &Value) -> Option<Value> {
        let session = self.connection.session().ok()?;
        let region = session.region(config.at("region").as_str()).account().region.clone();
        let is_meant = |old: &&Value| {
            config.at("region").is_known()
                && old.at("region").as_str() == Some(&region)
                && self.has_identity_of(old, config)
                && self.definition.is_same_resource(old, config)
        };
        self.unplanned.states().iter().find(is_meant).cloned()
    }

    /// Whether `tainted` is the state of a create that did not finish, which the next apply takes over.
    fn is_resumed(&self, tainted: &Value, config: &Value) -> bool {
        state::ledger(tainted).is_unfinished
            && self.replacing(tainted, &carry_over(&self.state_type, tainted, config)).is_empty()
    }

    /// Whether `config` describes the resource whose state is `old`. A generated name is not in the configuration, so a
    /// resource with such a name never matches.
    fn has_identity_of(&self, old: &Value, config: &Value) -> bool {
        if !old.at("name").is_null() {
            return ["name"]
                .into_iter()
                .chain(self.state_type.parent_argument())
                .all(|name| old.at(name) == config.at(name));
        }
        let (old, new) = (self.state_type.with_defaults(old), self.state_type.with_defaults(config));
        let mut replacing =
            self.state_type.paths().into_iter().filter(|(path, it)| it.replaces && path != "region");
        replacing.all(|(path, attribute)| attribute.value_type.same(old.at(&path), new.at(&path)))
    }

    /// Fails if the resource that `config` describes could not be created after `old` is destroyed. An
    /// [`ErrorKind::NotYet`] error means only that the create might fail.
    async fn check_successor(&self, old: &Value, config: &Value, checks_names: bool) -> Result<()> {
        // If the old resource's cluster is gone, destroying that resource loses nothing.
        if self.connection.session().is_err() || !old.at(PREREQUISITE).is_null() {
            return Ok(());
        }
        let unknown =
            Vec::from_iter(config.entries().filter(|(_, it)| !it.is_known()).map(|(name, _)| &**name));
        let mut known = config.clone();
        unknown.iter().for_each(|name| known.set(name, old.at(name).clone()));
        let Ok(arguments) = self.arguments_in(&known) else { return Ok(()) };
        let (context, run) =
            (self.context(&known, &Value::Null, Phase::Plan)?, self.run(&known, Operation::Read)?);

        let refuse = |error: Error, remedy: &str| match error.kind {
            ErrorKind::Stopped => error,
            _ => error.of_kind(ErrorKind::Fatal).advise(format!(
                "The apply would destroy this resource and then fail to create its replacement. {remedy}"
            )),
        };
        let fetched = run.retry(|| arguments.fetch_sources(&context, &unknown)).await;
        fetched.map_err(|error| {
            refuse(error, "If this apply publishes the chart, apply that first with -target.")
        })?;

        if !checks_names
            || arguments.generates_name()
            || !self.all_known(config)
            || unknown.contains(&"region")
        {
            return Ok(());
        }
        // The plan itself reports what is wrong with the blueprint.
        let Ok(blueprint) = run.retry(|| arguments.blueprint(&context)).await else { return Ok(()) };
        match eks_engine::check_create(&blueprint.graph, &state::ledger(old), &run).await {
            Err(error) if error.kind == ErrorKind::Taken => {
                Err(refuse(error, "Choose another name, or delete that object first."))
            }
            // The same apply may be about to grant the access that this check needs.
            Err(error) if !matches!(error.kind, ErrorKind::NotYet | ErrorKind::Stopped) => Ok(()),
            checked => checked,
        }
    }
}

fn lock(slot: &Mutex<Option<Error>>) -> MutexGuard<'_, Option<Error>> {
    slot.lock().unwrap_or_else(PoisonError::into_inner)
}
