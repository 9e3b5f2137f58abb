//! Answers the plugin's calls for a resource by running the lifecycle's operations.

use async_trait::async_trait;
use eks_engine::{Leads, Reads};
use eks_plugin::schema::Schema;
use eks_plugin::{Configurable, Diagnostics, ImportTarget, Plan, Resource, Value, ValueExt};

use super::private::Private;
use super::report::report;
use super::resource::Lifecycle;
use super::{identity, resume, spelling, state, stub, verdict};
use crate::schema::{terraform_schema, upgrade, validate};

impl Configurable for Lifecycle {
    fn name(&self) -> &'static str {
        self.definition.name()
    }

    fn schema(&self) -> Schema {
        terraform_schema(self.definition.description(), &self.state_type)
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::<state::Common>(config, diagnostics);
        self.definition.validate(config, diagnostics);
    }
}

#[async_trait]
impl Resource for Lifecycle {
    fn upgrade(&self, state: Value) -> Value {
        upgrade(&self.state_type, state)
    }

    async fn read(&self, state: Value, private: &mut Vec<u8>, diagnostics: &mut Diagnostics) -> Value {
        // The provider block depends on a resource that this plan has yet to create.
        if self.connection.session().is_err() {
            return state;
        }
        let (reads, mut earlier) = (Reads::of_refresh(), Private::decode(private));
        let refreshed = match stub::is_stub(&state) {
            true => reads.scope(self.refresh_stub(&state, diagnostics)).await,
            false => reads.scope(self.refresh_following(&state, &mut earlier.leads, diagnostics)).await,
        };
        let Ok(refreshed) =
            refreshed.map_err(|error| report(diagnostics, "read", self.definition.name(), error))
        else {
            return state;
        };
        let before_drift =
            verdict::record_drift(&self.state_type, &earlier.before_drift(), &state, &refreshed);
        *private = Private::for_state(&before_drift, earlier.leads);
        self.unplanned.add(&refreshed);
        self.relay.pass(refreshed.at("parts"), reads);
        refreshed
    }

    fn private_after_failure(&self, planned: &[u8]) -> Vec<u8> {
        let planned = Private::decode(planned);
        Private::for_state(&planned.before_drift(), planned.leads)
    }

    async fn plan_destroy(&self, prior: Value, diagnostics: &mut Diagnostics) {
        self.guard_destroy(&prior)
            .await
            .unwrap_or_else(|error| report(diagnostics, "destroy", self.definition.name(), error));
    }

    async fn plan(
        &self,
        prior: Value,
        config: Value,
        private: &mut Vec<u8>,
        diagnostics: &mut Diagnostics,
    ) -> Plan {
        let mut carried = Private::decode(private);
        let reads = self.relay.take(prior.at("parts"));
        let plan = match stub::is_stub(&prior) {
            true => reads.scope(self.propose_for_stub(&prior, &config, diagnostics)).await,
            false => reads.scope(self.propose_guarded(&prior, &config, &mut carried, diagnostics)).await,
        };
        if plan.as_ref().is_ok_and(|plan| plan.state != prior) {
            self.relay.pass(&config, reads);
        }
        carried.has_prior_state |= !prior.is_null();
        if let Ok(plan) = &plan {
            carried.successor = (!carried.has_prior_state).then(|| resume::identity(&plan.state, &config));
        }
        *private = carried.encode();
        let plan = plan
            .map(|plan| Plan { state: spelling::as_written(&self.state_type, plan.state, &config), ..plan });
        plan.map_err(|error| report(diagnostics, "plan", self.definition.name(), error)).unwrap_or_default()
    }

    async fn apply(
        &self,
        prior: Value,
        planned: Value,
        config: Value,
        private: &mut Vec<u8>,
        diagnostics: &mut Diagnostics,
    ) -> Value {
        let carried = Private::decode(private);
        *private = Private::for_state(&Value::Null, carried.leads.clone());
        if spelling::is_respelling(&self.state_type, &prior, &planned) {
            return planned;
        }
        let _running = self.connection.peers.start();
        if planned.is_null() && self.keep_for_successor(&prior, &carried, diagnostics) {
            return Value::Null;
        }
        let mut state = prior.clone();
        if stub::is_stub(&prior) {
            let found = match planned.is_null() {
                true => Err(stub::refuse_destroy()),
                false => self.take_in(&prior, &planned, &config).await,
            };
            let Ok(found) =
                found.map_err(|error| report(diagnostics, "move to", self.definition.name(), error))
            else {
                return prior;
            };
            state = found;
        }
        let (verb, result) = match (prior.is_null(), planned.is_null()) {
            (_, true) => ("destroy", self.destroy(&mut state, diagnostics).await.map(|()| Leads::new())),
            (true, _) => ("create", self.create(&mut state, &planned, &config, diagnostics).await),
            _ => ("update", self.update(&mut state, &planned, &config, diagnostics).await),
        };
        match result {
            Ok(leads) => *private = Private::for_state(&Value::Null, leads),
            Err(error) => report(diagnostics, verb, self.definition.name(), error),
        }
        self.catch_up(diagnostics).await;
        state
    }

    async fn import(&self, target: ImportTarget<'_>, diagnostics: &mut Diagnostics) -> Value {
        let found = match target {
            ImportTarget::Id(id) => self.find(id).await,
            ImportTarget::Identity(identity) => self.find_by_identity(&identity).await,
        };
        found
            .map_err(|error| report(diagnostics, "import", self.definition.name(), error))
            .unwrap_or_default()
    }

    fn identity(&self, state: &Value) -> Value {
        identity::of_state(state)
    }

    fn move_from(&self, source_type: &str, source: &Value, diagnostics: &mut Diagnostics) -> Value {
        let stub = stub::for_move(self.definition.predecessors(), source_type, source);
        stub.map_err(|error| report(diagnostics, "move to", self.definition.name(), error))
            .unwrap_or_default()
    }
}
