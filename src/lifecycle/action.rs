//! Actions, which do something to a resource's objects once and keep no state.

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use eks_engine::{Error, ErrorKind, Result, Run};
use eks_parts::clients::Aws;
use eks_plugin::schema::Schema;
use eks_plugin::{Action, Announce, Configurable, Diagnostics, Value, ValueExt};

use super::report::{report, warn};
use super::state;
use crate::provider::{Connection, Region};
use crate::schema::{Argument, Span, Type, arguments, terraform_schema, validate};

/// An action, as the struct of its arguments. `region` and `timeout` are added to it.
#[async_trait]
pub trait ActionType: Argument + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// Says what an invocation would do now, and writes nothing. A [`not_yet`](Error::not_yet) error is only a warning,
    /// because the same apply may create what is missing.
    async fn foresee(&self, aws: &Aws) -> Result<String>;

    async fn invoke(&self, aws: &Aws, run: &Run) -> Result<()>;
}

arguments! {
    struct Common {
        /// The cluster's AWS region. Defaults to the provider's region.
        region: Option<Region>,
        /// How long the action may take.
        timeout: Span => default("60m"),
    }
}

/// Serves the action `A` to Terraform.
pub struct Invocation<A> {
    connection: Arc<Connection>,
    action: PhantomData<A>,
}

impl<A: ActionType> Invocation<A> {
    pub fn new(connection: &Arc<Connection>) -> Self {
        Self { connection: connection.clone(), action: PhantomData }
    }

    fn prepare(&self, config: &Value) -> Result<(A, Aws, Run)> {
        let Common { region, timeout } = state::arguments_in(config)?;
        let aws = self.connection.session()?.region(region.as_deref());
        Ok((state::arguments_in(config)?, aws, self.connection.run(timeout.0)))
    }
}

impl<A: ActionType> Configurable for Invocation<A> {
    fn name(&self) -> &'static str {
        A::NAME
    }

    fn schema(&self) -> Schema {
        let attributes = [A::value_type().attributes(), Common::value_type().attributes()].concat();
        terraform_schema(A::DESCRIPTION, &Type::Object(attributes))
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate::<Common>(config, diagnostics);
        validate::<A>(config, diagnostics);
    }
}

#[async_trait]
impl<A: ActionType> Action for Invocation<A> {
    async fn plan(&self, config: Value, diagnostics: &mut Diagnostics) {
        if !config.is_known() || self.connection.session().is_err() {
            return;
        }
        let foreseen = async {
            let (action, aws, run) = self.prepare(&config)?;
            run.retry(|| action.foresee(&aws)).await
        };
        match foreseen.await {
            Ok(effect) => warn(diagnostics, Error::new(effect)),
            Err(missing) if missing.kind == ErrorKind::NotYet => {
                warn(diagnostics, missing.advise("The action fails unless this apply creates it first."));
            }
            Err(error) => report(diagnostics, "plan", A::NAME, error),
        }
    }

    async fn invoke(&self, config: Value, announce: Announce, diagnostics: &mut Diagnostics) {
        let invoked = async {
            let (action, aws, run) = self.prepare(&config)?;
            action.invoke(&aws, &run.watched_by(move |step| announce(step))).await
        };
        invoked.await.unwrap_or_else(|error| report(diagnostics, "invoke", A::NAME, error));
    }
}
