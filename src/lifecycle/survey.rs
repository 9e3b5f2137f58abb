//! Finds everything on a cluster that can be imported. Each object belongs to the first type in the catalog that takes it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use eks_engine::{ErrorKind, Reads, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_plugin::{Diagnostics, Value, ValueExt, is_write_only};
use futures::{StreamExt, stream};

use super::candidate::{Candidate, Found, OTHER_TYPE};
use super::context::Phase;
use super::import_id::ImportId;
use super::resource::Lifecycle;
use super::state;
use crate::provider::Connection;

const TIMEOUT: Duration = Duration::from_secs(300);
/// Terraform's default parallelism.
const IMPORTS_AT_ONCE: usize = 10;

impl Lifecycle {
    async fn candidates(&self, aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>> {
        self.connection.run(TIMEOUT).retry(|| self.definition.candidates(aws, cluster, earlier)).await
    }

    /// `None` if the object has been deleted since it was listed.
    async fn examine(&self, aws: &Aws, candidate: &Candidate) -> Result<Option<Found>> {
        let imported = self.find_in(&ImportId(candidate.id.clone()), Some(&aws.account().region)).await?;
        let mut state = self.refresh(&imported, &mut Diagnostics::default()).await?;
        if state.is_null() {
            return Ok(None);
        }
        candidate.arguments.iter().for_each(|(name, value)| state.set(name, value.clone()));

        let arguments = self.arguments_in(&state)?;
        let locate = arguments.locator(&self.context(&state, &state, Phase::Read)?);
        let parts = state::strings(state.at("parts")).into_iter();
        let owned =
            parts.filter(|(name, reference)| locate(name, reference).is_ok_and(|part| part.is_owned()));
        let owned = owned.map(|(_, reference)| reference).collect();

        let mut configuration = Value::Null;
        let shown = self
            .state_type
            .attributes()
            .iter()
            .filter(|it| it.settable && !it.sensitive && !is_write_only(it.name));
        shown.for_each(|argument| configuration.set(argument.name, state.at(argument.name).clone()));
        Ok(Some(Found {
            type_name: self.definition.name(),
            title: candidate.title.clone(),
            state,
            configuration,
            owned,
        }))
    }
}

#[derive(Default)]
pub struct Inventory {
    pub found: Vec<Found>,
    /// What is left out and why, each with the type that it is about.
    pub remarks: Vec<(&'static str, String)>,
    /// The title of the resource that owns each object, by the object's reference.
    owners: HashMap<String, String>,
    /// The titles that no later type may list.
    settled: HashSet<String>,
}

impl Inventory {
    /// Lists `found` unless an earlier resource owns any of its objects.
    fn admit(&mut self, found: Found) {
        let owners = Vec::from_iter(found.owned.iter().filter_map(|object| self.owners.get(object)));
        let title = &found.title;
        match owners.first() {
            Some(_) if owners.len() == found.owned.len() => {}
            Some(owner) => {
                let remark = format!("{title} is not listed; some of its objects belong to {owner}");
                self.remarks.push((found.type_name, remark));
            }
            None => {
                self.owners.extend(found.owned.iter().map(|object| (object.clone(), title.clone())));
                self.settled.insert(title.clone());
                self.found.push(found);
            }
        }
    }
}

pub struct Survey {
    connection: Arc<Connection>,
    types: Vec<Lifecycle>,
}

impl Survey {
    pub fn new(connection: &Arc<Connection>, types: Vec<Lifecycle>) -> Self {
        Self { connection: connection.clone(), types }
    }

    pub fn type_names(&self) -> Vec<&'static str> {
        self.types.iter().map(|each| each.definition.name()).collect()
    }

    /// All the list blocks of a query share one survey of each cluster.
    pub async fn of_cluster(&self, name: &str, region: Option<&str>) -> Result<Arc<Inventory>> {
        let aws = self.connection.session()?.region(region);
        let cluster = self.connection.run(TIMEOUT).retry(|| aws.cluster(name)).await?;
        let survey = Reads::of_refresh().scope(self.take(&aws, &cluster));
        // A failure is shared too, so that each list block does not wait for it again.
        aws.once(&format!("survey {name}"), async { Ok(survey.await.map(Arc::new)) }).await?
    }

    async fn take(&self, aws: &Aws, cluster: &Cluster) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for each in &self.types {
            let type_name = each.definition.name();
            let listed = each.candidates(aws, cluster, &inventory.found).await;
            let mut candidates = listed.map_err(|error| error.about(format!("looking for {type_name}")))?;
            candidates.retain(|candidate| !inventory.settled.contains(&candidate.title));
            for Candidate { title, obstacle, .. } in candidates.extract_if(.., |it| it.obstacle.is_some()) {
                let remark = format!("{title} is not listed; {}", obstacle.unwrap_or_default());
                inventory.remarks.push((type_name, remark));
                inventory.settled.insert(title);
            }
            let imports = Vec::from_iter(candidates.iter().map(|candidate| each.examine(aws, candidate)));
            let results: Vec<_> = stream::iter(imports).buffered(IMPORTS_AT_ONCE).collect().await;
            for (Candidate { title, .. }, result) in candidates.iter().zip(results) {
                match result {
                    Ok(found) => found.into_iter().for_each(|found| inventory.admit(found)),
                    Err(error) if matches!(error.kind, ErrorKind::Stopped | ErrorKind::Transient(_)) => {
                        return Err(error.about(title));
                    }
                    Err(error) if error.is(OTHER_TYPE) => {}
                    Err(error) => {
                        let remark = format!("{title} is not listed as an {type_name}; {error}");
                        inventory.remarks.push((type_name, remark));
                    }
                }
            }
        }
        Ok(inventory)
    }
}
