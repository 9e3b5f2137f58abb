//! Handles `moved` blocks from other providers' resources.
//!
//! Terraform asks for the new state before it configures the provider, so a move yields only a [stub](super::stub). The
//! refresh then imports the stub's id. If the id lacks its cluster, the plan imports it, because only the plan has the
//! configuration.

use std::collections::BTreeMap;

use eks_engine::{Error, Ledger, Reading, Result};
use eks_plugin::{Diagnostics, Plan, Value, ValueExt};

use super::context::Phase;
use super::import_id::ImportId;
use super::mirrors::mirrored_arguments;
use super::plan::with_write_only;
use super::predecessor::SOME_CLUSTER;
use super::report::warn;
use super::resource::{Lifecycle, Operation};
use super::state;
use super::verdict::Past;
use crate::schema::{Output, Type};

impl Lifecycle {
    pub(super) async fn refresh_stub(&self, stub: &Value, diagnostics: &mut Diagnostics) -> Result<Value> {
        match stub.at("id").as_str().is_some_and(|id| id.starts_with(SOME_CLUSTER)) {
            true => Ok(stub.clone()),
            false => self.arrive(stub, &Value::Null, diagnostics).await,
        }
    }

    /// Plans against what is live, though Terraform knows only the stub.
    pub(super) async fn propose_for_stub(
        &self,
        stub: &Value,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan> {
        let found = self.arrive(stub, config, diagnostics).await?;
        let Plan { state: planned, replace } =
            self.propose(&found, config, &Past::default(), diagnostics).await?;
        if let Some(path) = replace.first().map(ToString::to_string) {
            let live = self.state_type.with_defaults(&found).at(&path).json();
            let error =
                Error::new(format!("what is being moved has {live}, and any other value replaces it"));
            return Err(error.advise("Move it as it is, and change it afterwards.").at(path));
        }
        if self.all_known(config) {
            // What fails here has been reported by the plan itself.
            let reading = self.read_as_planned(&found, &planned, config).await.ok();
            reading
                .into_iter()
                .for_each(|reading| warn(diagnostics, changes(&self.state_type, &found, reading)));
        }
        Ok(Plan { state: planned, replace })
    }

    /// The state that an apply starts from. It leaves out the parts that the arguments do not ask for, because no plan
    /// has shown them and they may belong to another resource.
    pub(super) async fn take_in(&self, stub: &Value, planned: &Value, config: &Value) -> Result<Value> {
        let mut found = self.arrive(stub, planned, &mut Diagnostics::default()).await?;
        let wanted = self.read_as_planned(&found, planned, config).await?.ledger.parts;
        let mut parts = state::strings(found.at("parts"));
        parts.retain(|_, reference| wanted.values().any(|entry| entry.reference == *reference));
        found.set("parts", parts.encode());
        // A failed update saves this state, and the live value may contain what the configuration keeps write-only.
        for (secret, _) in config.entries().filter(|(_, value)| !value.is_null()) {
            if let Some(plain) = secret.strip_suffix("_wo") {
                found.set(plain, planned.at(plain).clone());
            }
        }
        Ok(found)
    }

    /// Imports and refreshes the object that `stub` names. `arguments` supply a cluster or a region that the stub
    /// lacks.
    async fn arrive(&self, stub: &Value, arguments: &Value, diagnostics: &mut Diagnostics) -> Result<Value> {
        let needed = |name: &str| {
            Error::new("is needed to find what is being moved, and is not known")
                .advise("Set it to a value that is known at plan.")
                .at(name)
        };
        let mut id = stub.at("id").as_str().unwrap_or_default().to_owned();
        if let Some(rest) = id.strip_prefix(SOME_CLUSTER) {
            let argument = self.state_type.cluster_argument().map_or("", |(name, _)| name);
            let cluster = arguments.at(argument).as_str().ok_or_else(|| needed(argument))?;
            id = format!("{cluster}/{rest}");
        }
        let region = if stub.at("region").is_null() { arguments.at("region") } else { stub.at("region") };
        if !region.is_known() {
            return Err(needed("region"));
        }
        // Another account may have an object of the same name.
        self.context(stub, stub, Phase::Read)?;

        let not_found = |error: Error| {
            error
                .about(format!("looking for the moved {id:?}"))
                .advise("If it is gone, take it out of the state with `terraform state rm`.")
        };
        let mut found = self.find_in(&ImportId(id.clone()), region.as_str()).await.map_err(not_found)?;
        found.set("region", region.clone());
        let mut found = self.refresh(&found, diagnostics).await?;
        if found.is_null() {
            return Err(not_found(Error::new("it does not exist")));
        }
        if !arguments.is_null() {
            self.leave_unnamed_parts(&mut found, arguments);
        }
        Ok(found)
    }

    /// An import keeps a role or a queue whose name the configuration omits. A move brings only one object, and its
    /// role or queue may belong to another resource. So a move takes those over only if the configuration names them.
    fn leave_unnamed_parts(&self, found: &mut Value, arguments: &Value) {
        let mut parts = state::strings(found.at("parts"));
        for (path, _) in self.state_type.paths().iter().filter(|(path, _)| arguments.at(path).is_null()) {
            let Some(attribute) = path.strip_suffix(".name") else { continue };
            parts.retain(|part, _| !attribute.ends_with(part.as_str()));
        }
        found.set("parts", parts.encode());
    }

    /// Compares the live objects with the planned arguments.
    async fn read_as_planned(&self, found: &Value, planned: &Value, config: &Value) -> Result<Reading> {
        let known = with_write_only(&self.state_type, planned, config).without_unknowns();
        let arguments = self.arguments_in(&known)?;
        let (context, run) = (self.context(&known, found, Phase::Plan)?, self.run(&known, Operation::Read)?);
        let blueprint = run.retry(|| arguments.blueprint(&context)).await?;
        let locate = arguments.locator(&context);
        eks_engine::read(&blueprint.graph, &Ledger::default(), &locate, &run).await
    }
}

/// A warning that lists the changes which the plan would have shown for an ordinary state.
fn changes(root: &Type, found: &Value, mut reading: Reading) -> Error {
    let arguments = mirrored_arguments(root, &mut reading).into_iter().filter(|(_, live)| live.is_some());
    let mut lines: BTreeMap<_, _> = arguments.map(|(path, _)| (path, "changed".to_owned())).collect();
    lines.extend(reading.drift);
    let lines: String = lines.iter().map(|(name, what)| format!("\n  {name}: {what}")).collect();
    Error::new(format!(
        "the plan cannot show how {} differs from what is live. The apply will make these changes:\n{lines}",
        found.at("id").json()
    ))
}
