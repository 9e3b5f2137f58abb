//! Records [postponed](super::postponed) work, and does it once the objects that it waits for have been released.

use std::sync::PoisonError;

use eks_engine::{Conflict, Error, Result};
use eks_plugin::{Diagnostics, Value};

use super::postponed::Postponed;
use super::report::warn;
use super::resource::Lifecycle;
use super::reviewed::Reviewed;
use super::state;

impl Lifecycle {
    pub(super) fn postpone(&self, work: Postponed) {
        if !work.awaited.is_empty() {
            self.postponed.lock().unwrap_or_else(PoisonError::into_inner).push(work);
        }
    }

    /// Arranges for the resource with this `state` to take the `withheld` bindings once they are released.
    pub(super) fn postpone_bindings(
        &self,
        withheld: Vec<Conflict>,
        state: &Value,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) {
        if !withheld.is_empty() {
            let warning = Error::new(format!("{} stays with another resource for now", titles(&withheld)));
            let advice = "If this apply destroys or changes that resource, this one takes over then. \
                          Otherwise keep it in only one of the two, or the next apply fails.";
            warn(diagnostics, warning.advise(advice));
        }
        self.postpone(Postponed { was_refused: false, ..Postponed::refused(withheld, state, state, config) });
    }

    /// Does the work whose objects have all been released. A failure is only a warning, because the work belongs to
    /// another resource.
    pub(super) async fn catch_up(&self, diagnostics: &mut Diagnostics) {
        while let Some(work) = self.take_due() {
            let subject = titles(&work.awaited);
            let warning = match self.carry_out(&work).await {
                Ok(()) if !work.was_refused => continue,
                Ok(()) => Error::new(format!(
                    "{subject} has passed to the resource that failed earlier in this apply"
                ))
                .advise("Apply again to record that in the state."),
                Err(error) => Error::new(format!("{subject} could not pass to its next resource. {error}"))
                    .advise("Apply again."),
            };
            warn(diagnostics, warning);
        }
    }

    fn take_due(&self) -> Option<Postponed> {
        let mut postponed = self.postponed.lock().unwrap_or_else(PoisonError::into_inner);
        let is_released = |conflict: &Conflict| self.connection.peers.has_released(&conflict.reference);
        let index = postponed.iter().position(|work| work.awaited.iter().all(is_released))?;
        Some(postponed.swap_remove(index))
    }

    async fn carry_out(&self, Postponed { state, planned, config, .. }: &Postponed) -> Result<()> {
        let Reviewed { arguments, context, run, blueprint } = self.reviewed(state, planned, config).await?;
        if context.is_new() {
            return eks_engine::create_for_next_apply(&blueprint.graph, &run).await;
        }
        let locate = arguments.locator(&context);
        eks_engine::update(&blueprint.graph, &mut state::ledger(state), &locate, &run).await
    }
}

fn titles(conflicts: &[Conflict]) -> String {
    Vec::from_iter(conflicts.iter().map(|conflict| conflict.title.as_str())).join(", ")
}
