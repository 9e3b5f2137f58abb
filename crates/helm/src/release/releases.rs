//! The public operations on a cluster's releases.

use std::time::Duration;

use eks_kube::changes::Changes;
use eks_kube::{Api, Cluster, Reporter};
use futures::future::join_all;
use tokio::time::Instant;

use super::name::is_dns_label;
use super::operation::{DIAGNOSIS_RESERVE, Operation};
use super::ownership::HELM;
use super::{Deployment, Injection, Labels, Record, check_release_name, leads, webhooks};
use crate::{Error, Result};

/// How long a call without a deadline retries transient errors.
const BRIEF_RETRIES: Duration = Duration::from_secs(5);

/// The releases of one cluster.
#[derive(Clone)]
pub struct Releases {
    cluster: Cluster,
    injections: Vec<Injection>,
    provided_crds: &'static [&'static str],
    predecessors: Vec<String>,
    reporter: Option<Reporter>,
}

impl Releases {
    /// Sends no request.
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, injections: Vec::new(), provided_crds: &[], predecessors: Vec::new(), reporter: None }
    }

    /// Tells `reporter` what each wait sees.
    pub fn reporting_to(self, reporter: Reporter) -> Self {
        Self { reporter: Some(reporter), ..self }
    }

    /// Leaves the CRDs of these names to whoever operates the cluster.
    pub fn with_provided_crds(self, provided_crds: &'static [&'static str]) -> Self {
        Self { provided_crds, ..self }
    }

    /// The same releases, but a deploy or a repair also makes sure that the pods get the variables of `injections`.
    pub fn expecting(&self, injections: Vec<Injection>) -> Self {
        Self { injections, ..self.clone() }
    }

    /// The same releases, but [`dry_run`](Self::dry_run) assumes that the `predecessors` have been uninstalled. Each
    /// is given as `NAMESPACE/NAME`.
    pub fn succeeding(&self, predecessors: Vec<String>) -> Self {
        Self { predecessors, ..self.clone() }
    }

    /// The latest revision, whatever its status. Finding it takes one request.
    pub async fn current(&self, namespace: &str, name: &str) -> Result<Option<Record>> {
        self.briefly(namespace, name)?.current().await
    }

    /// The custom labels of the [`current`](Self::current) revision, which is not downloaded.
    pub async fn current_labels(&self, namespace: &str, name: &str) -> Result<Option<Labels>> {
        self.briefly(namespace, name)?.current_labels().await
    }

    /// Sends the requests that [`drift`](Self::drift) sends for a record with these [leads](Record::leads).
    pub async fn prefetch(&self, leads: &[String]) {
        let api = self.brief_api();
        join_all(leads.iter().map(|lead| leads::prefetch(&api, lead))).await;
    }

    /// A message for each difference between the record and the cluster. Reads each object once, concurrently.
    pub async fn drift(&self, record: &Record) -> Result<Vec<String>> {
        self.briefly(&record.namespace, &record.name)?.drift(record).await
    }

    /// Installs or upgrades the release. If it already has exactly this chart and these values, it is only repaired and
    /// gets no new revision.
    ///
    /// A failed upgrade is rolled back. A failed install stays, with the status `failed`.
    pub async fn deploy(&self, deployment: Deployment) -> Result<Record> {
        Box::pin(
            self.operation(&deployment.namespace, &deployment.name, deployment.deadline)?.deploy(&deployment),
        )
        .await
    }

    /// Fails as [`deploy`](Self::deploy) would before its first write, or if a dry run finds an object invalid. Writes
    /// nothing. The namespace may be missing.
    ///
    /// Returns what an upgrade would change, which is nothing for an install.
    pub async fn dry_run(&self, deployment: &Deployment) -> Result<Changes> {
        let operation = self.operation(&deployment.namespace, &deployment.name, deployment.deadline)?;
        Box::pin(operation.dry_run(deployment)).await
    }

    /// Restores what the latest record describes, without needing the chart. A deployed release keeps its revision. A
    /// release in any other status is rolled out again as a new revision.
    pub async fn repair(&self, namespace: &str, name: &str, wait: bool, deadline: Instant) -> Result<Record> {
        Box::pin(self.operation(namespace, name, deadline)?.repair(wait)).await
    }

    /// Finishes a deployed release that did not change: replaces the pods that missed the [injection](Self::expecting)
    /// and, with `wait`, waits until its webhooks can answer.
    pub async fn settle(&self, record: &Record, wait: bool, deadline: Instant) -> Result<()> {
        let operation =
            self.operation(&record.namespace, &record.name, deadline)?.reserving(DIAGNOSIS_RESERVE);
        Box::pin(operation.enforce_injection(record, wait)).await?;
        if wait { operation.await_webhooks(record).await } else { Ok(()) }
    }

    /// The webhook configurations that fail open because no pod has answered them yet.
    pub async fn open_webhooks(&self, record: &Record) -> Result<Vec<String>> {
        let configurations: Vec<_> = record.webhook_configurations().cloned().collect();
        let lives = self.brief_api().find_all(&configurations).await?;
        Ok(lives.into_iter().flatten().filter(webhooks::fails_open).map(|live| live.address.label).collect())
    }

    /// A line for each Deployment that counts as ready although one of its pods cannot run.
    pub async fn shortfalls(&self, record: &Record) -> Result<Vec<String>> {
        let api = self.brief_api();
        let mut lines = Vec::new();
        for object in record.objects.iter().filter(|object| object.kind == "Deployment") {
            if let Some(live) = api.find(object).await? {
                lines.extend(api.shortfall(&live).await?);
            }
        }
        Ok(lines)
    }

    /// Adds and removes custom labels without a new revision. Older revisions are relabelled too, because `helm
    /// rollback` restores their labels.
    pub async fn set_labels(&self, namespace: &str, name: &str, set: &Labels, remove: &[&str]) -> Result<()> {
        self.briefly(namespace, name)?.set_labels(set, remove).await
    }

    /// Why `uninstall` would refuse: a message for each CRD or namespace that contains objects of others.
    pub async fn blockers(&self, record: &Record) -> Result<Vec<String>> {
        self.briefly(&record.namespace, &record.name)?.blockers(std::slice::from_ref(record)).await
    }

    /// The objects that deleting `namespace` would destroy, apart from those that every namespace has.
    pub async fn namespace_contents(&self, namespace: &str) -> Result<Vec<String>> {
        let api = self.brief_api();
        let mut contents = api.contents(namespace, &|_| false).await?;
        let unreadable = api.unreadable_apis().await?;
        contents
            .extend(unreadable.iter().map(|name| format!("whatever the API {name} stores, which is down")));
        Ok(contents)
    }

    /// Ends the deletion of a [stalled](eks_kube::is_stalled_namespace) namespace if that is safe. Returns whether
    /// it was.
    pub async fn finish_namespace_deletion(&self, namespace: &serde_json::Value) -> Result<bool> {
        Ok(self.brief_api().finish_deletion(namespace).await?)
    }

    /// Deletes the release's objects, waits until they are gone, and then deletes its records. Succeeds if the release
    /// does not exist. Returns a message for each CRD that we installed and that has to stay.
    pub async fn uninstall(&self, namespace: &str, name: &str, deadline: Instant) -> Result<Vec<String>> {
        Box::pin(self.operation(namespace, name, deadline)?.reserving(DIAGNOSIS_RESERVE).uninstall()).await
    }

    fn brief_api(&self) -> Api {
        self.cluster.api(HELM, Instant::now() + BRIEF_RETRIES)
    }

    fn briefly<'a>(&'a self, namespace: &'a str, name: &'a str) -> Result<Operation<'a>> {
        self.operation(namespace, name, Instant::now() + BRIEF_RETRIES)
    }

    fn operation<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
        deadline: Instant,
    ) -> Result<Operation<'a>> {
        check_release_name(name)?;
        if !is_dns_label(namespace) {
            return Err(Error::Invalid(format!(
                "{namespace:?} is not a namespace: use lower-case letters, digits and '-'"
            )));
        }
        let (injections, provided_crds) = (&self.injections[..], self.provided_crds);
        let predecessors = &self.predecessors[..];
        Ok(Operation {
            api: self.cluster.api(HELM, deadline).reporting_to(self.reporter.clone()),
            namespace,
            name,
            injections,
            provided_crds,
            predecessors,
        })
    }
}
