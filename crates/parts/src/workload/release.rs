//! A Helm release. Reading, repairing and deleting it work from its record, with no chart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use eks_chart::{Chart, Values};
use eks_engine::{Claim, Comparison, Error, Field, Job, NoteEdit, Notepad, OwnerTag, Part, Remote, Result};
use eks_helm::{Deployment, Extras, Labels, Record, Releases, Source};
use eks_kube::changes::Changes;

use super::credentials::PodCredentials;
use super::registry::{at_chart, blame, fetch_chart};
use super::secret_values::SecretValues;
use crate::clients::{Aws, HelmResult};
use crate::tags::TagChanges;
use crate::{FromReference, digest, fields};

pub const VERSION: Field = Field::new("version");
const KIND: &str = "helm-release";
/// A digest of where the chart came from, which Helm's record does not say.
const SOURCE_LABEL: &str = "terraform-provider-eks/source";
/// How long a dry run retries transient errors by itself.
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct ReleaseAt {
    pub aws: Aws,
    pub cluster: String,
    pub namespace: String,
    pub name: String,
    /// Whether to refuse early if uninstalling the release would delete other people's objects. A resource that removes
    /// those objects itself turns this off. The uninstall still checks.
    pub guarded: bool,
    /// Whether an observation also reads the release's objects. Only a comparison needs them.
    pub is_compared: bool,
}

pub struct LiveRelease {
    pub record: Record,
    /// How its objects differ from its manifest.
    drift: Vec<String>,
}

#[derive(Clone)]
pub struct Release {
    pub at: ReleaseAt,
    /// A release that exists keeps its version if the source admits that version.
    pub source: Source,
    /// The version that is installed again if the release has disappeared and the source admits that version.
    pub former_version: Option<String>,
    pub values: Values,
    pub secret_values: SecretValues,
    /// Without a `chart_digest`, the chart's files are not compared.
    pub extras: Extras,
    pub skip_crds: bool,
    /// Takes over CRDs of its manifest that belong to no release.
    pub adopt_crds: bool,
    pub wait: bool,
    /// What its pods are checked for. Under IRSA they need no check: the annotation precedes them.
    pub credentials: Vec<PodCredentials>,
    /// At the plan of a replacement, the releases of this cluster that are uninstalled first.
    pub predecessors: Vec<ReleaseAt>,
}

/// Whether the provider has yet to deploy a revision of this release.
pub fn is_installed_by_helm(record: &Record) -> bool {
    !record.labels.contains_key(SOURCE_LABEL)
}

impl FromReference for ReleaseAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, namespace, name] = fields(reference, KIND)?;
        Some(Self::new(aws, cluster, namespace, name))
    }
}

impl ReleaseAt {
    pub fn new(aws: &Aws, cluster: &str, namespace: &str, name: &str) -> Self {
        let [cluster, namespace, name] = [cluster, namespace, name].map(str::to_owned);
        Self { aws: aws.clone(), cluster, namespace, name, guarded: true, is_compared: true }
    }

    async fn releases(&self) -> Result<Releases> {
        Ok(self.aws.kube(&self.cluster).await?.releases.clone())
    }

    /// The latest revision. Its objects are not read.
    pub async fn record(&self) -> Result<Option<Record>> {
        self.releases().await?.current(&self.namespace, &self.name).helm().await
    }
}

#[async_trait]
impl Remote for ReleaseAt {
    type Live = LiveRelease;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}/{}", self.cluster, self.namespace, self.name)
    }

    fn title(&self) -> String {
        format!("release {}/{}", self.namespace, self.name)
    }

    async fn observe(&self) -> Result<Option<LiveRelease>> {
        let Some(kube) = self.aws.find_kube(&self.cluster).await? else { return Ok(None) };
        let Some(record) = kube.releases.current(&self.namespace, &self.name).helm().await? else {
            return Ok(None);
        };
        let drift = if self.is_compared { kube.releases.drift(&record).helm().await? } else { Vec::new() };
        Ok(Some(LiveRelease { record, drift }))
    }

    async fn confirms(&self, claim: Option<&Claim>) -> Result<bool> {
        let Some(kube) = self.aws.find_kube(&self.cluster).await? else { return Ok(claim.is_none()) };
        let labels = kube.releases.current_labels(&self.namespace, &self.name).helm().await?;
        Ok(labels.as_ref().map(Claim::from_tags).as_ref() == claim)
    }

    fn leads(&self, live: &LiveRelease) -> Vec<String> {
        live.record.leads()
    }

    async fn follow(&self, leads: &[String]) {
        if let Ok(releases) = self.releases().await {
            releases.prefetch(leads).await;
        }
    }

    fn claim(&self, live: &LiveRelease) -> Claim {
        Claim::from_tags(&live.record.labels)
    }

    fn notepad(&self, live: &LiveRelease) -> Option<Notepad> {
        Some(Notepad::in_labels(&live.record.labels))
    }

    async fn write_note(&self, _: &LiveRelease, edit: NoteEdit) -> Result<()> {
        let remove: Vec<_> = edit.remove.iter().map(String::as_str).collect();
        self.releases().await?.set_labels(&self.namespace, &self.name, &edit.set, &remove).helm().await
    }

    async fn set_owner_tag(&self, _: &LiveRelease, owner_tag: Option<&OwnerTag>) -> Result<()> {
        let TagChanges { remove, set } = TagChanges::of_owner(owner_tag);
        let remove: Vec<_> = remove.iter().map(String::as_str).collect();
        self.releases().await?.set_labels(&self.namespace, &self.name, &set, &remove).helm().await
    }

    async fn guard(&self, live: &LiveRelease) -> Result<()> {
        let blockers = match self.guarded {
            true => self.releases().await?.blockers(&live.record).helm().await?,
            false => Vec::new(),
        };
        match blockers.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::new(format!("deleting it would destroy other objects: {}", blockers.join("; ")))
                    .advise("Delete those first."))
            }
        }
    }

    async fn delete(&self, _: &LiveRelease, job: &Job) -> Result<()> {
        let releases = self.releases().await?;
        for reason in releases.uninstall(&self.namespace, &self.name, job.deadline().into()).helm().await? {
            job.warn(format!(
                "{} leaves a CRD behind: {reason}. Delete it with kubectl when nothing needs it.",
                self.title()
            ));
        }
        Ok(())
    }
}

#[async_trait]
impl Part for Release {
    type Remote = ReleaseAt;

    fn remote(&self) -> &ReleaseAt {
        &self.at
    }

    fn compare(&self, live: &LiveRelease, comparison: &mut Comparison) {
        let LiveRelease { record, drift } = live;
        if let Some(wanted) = &self.source.version {
            let live = if self.has_version_of(record) { wanted } else { &record.chart_version };
            comparison.mirror(VERSION, wanted, live);
        }
        comparison.field("values", &self.values, &record.values);
        comparison.field(
            "the chart's source",
            &Some(&self.source_digest()),
            &record.labels.get(SOURCE_LABEL),
        );
        self.changed_extras(record).for_each(|name| comparison.differs(format!("{name} changed")));
        drift.iter().for_each(|line| comparison.differs(line));
    }

    fn inputs(&self) -> Option<String> {
        let content = serde_json::json!([self.source.version, self.values, self.extras]);
        Some(digest([self.source_digest(), content.to_string()]))
    }

    async fn prepare(&self, live: Option<&LiveRelease>) -> Result<()> {
        let record = live.map(|live| &live.record);
        if !record.is_some_and(|record| self.is_described_by(record)) {
            self.chart(record).await?;
        }
        Ok(())
    }

    async fn create(&self, job: &Job) -> Result<()> {
        self.deploy(None, job).await.map_err(|error| self.secret_values.hide_in(error))
    }

    async fn update(&self, live: &LiveRelease, job: &Job) -> Result<()> {
        let updated = match self.is_described_by(&live.record) {
            true => self.repair(job).await,
            false => self.deploy(Some(&live.record), job).await,
        };
        updated.map_err(|error| self.secret_values.hide_in(error))
    }

    async fn await_ready(&self, live: &LiveRelease, job: &Job) -> Result<()> {
        let releases = self.releases_for(job).await?;
        releases.settle(&live.record, self.wait, job.deadline().into()).helm().await?;
        if !self.wait {
            for configuration in releases.open_webhooks(&live.record).helm().await? {
                job.warn(format!(
                    "{configuration} fails open, since no pod answers it yet. Apply again when one is ready, to \
                     give it the chart's failure policy."
                ));
            }
            return Ok(());
        }
        for shortfall in releases.shortfalls(&live.record).helm().await? {
            job.warn(format!(
                "{shortfall}. The release counts as ready, since the Deployment's strategy allows for that. \
                 Add a node that fits the pod, or ask for fewer replicas in values."
            ));
        }
        Ok(())
    }
}

impl Release {
    /// A release that has only a chart and values, and that an apply waits for.
    pub fn new(at: ReleaseAt, source: Source, values: Values) -> Self {
        Self {
            at,
            source,
            former_version: None,
            values,
            secret_values: SecretValues::default(),
            extras: Extras::default(),
            skip_crds: false,
            adopt_crds: false,
            wait: true,
            credentials: Vec::new(),
            predecessors: Vec::new(),
        }
    }

    /// If the release is going to change, fetches and renders its chart, and checks what the cluster would refuse. It
    /// writes nothing. `attribute` is the argument that describes the chart.
    pub async fn dry_run(&self, attribute: &str) -> Result<()> {
        self.dry_run_over(self.at.record().await?.as_ref(), attribute).await.map(drop)
    }

    pub(super) async fn dry_run_over(&self, record: Option<&Record>, attribute: &str) -> Result<Changes> {
        if record.is_some_and(|record| self.is_described_by(record)) {
            return Ok(Changes::default());
        }
        let checked = async {
            let deployment =
                self.deployment(record, Labels::new(), Instant::now() + DRY_RUN_PATIENCE).await?;
            let predecessors = self.predecessors.iter().map(|it| format!("{}/{}", it.namespace, it.name));
            self.at
                .releases()
                .await?
                .succeeding(predecessors.collect())
                .dry_run(&deployment)
                .await
                .or_else(blame)
        };
        checked.await.map_err(|error| self.secret_values.hide_in(at_chart(error, attribute)))
    }

    pub(super) fn has_version_of(&self, record: &Record) -> bool {
        self.source.admits(&record.chart_version)
    }

    fn changed_extras(&self, record: &Record) -> impl Iterator<Item = &'static str> {
        let (wanted, live) = (&self.extras, &record.extras);
        let changes = [
            ("the service accounts' roles", wanted.accounts != live.accounts),
            ("the write-only values", wanted.secret_version != live.secret_version),
            ("the chart's files", wanted.chart_digest.is_some() && wanted.chart_digest != live.chart_digest),
        ];
        changes.into_iter().filter_map(|(name, is_changed)| is_changed.then_some(name))
    }

    fn source_digest(&self) -> String {
        digest([self.source.repository.to_string(), self.source.name.clone(), self.skip_crds.to_string()])
    }

    /// Whether `record` has the wanted version, values and source, so that only its objects can differ.
    fn is_described_by(&self, record: &Record) -> bool {
        self.has_version_of(record)
            && self.values == record.values
            && self.changed_extras(record).next().is_none()
            && record.labels.get(SOURCE_LABEL) == Some(&self.source_digest())
    }

    /// A release that Helm installed is taken over with the chart in its record, wherever that chart came from.
    async fn chart(&self, record: Option<&Record>) -> Result<Arc<Chart>> {
        let is_taken_over = |record: &&Record| {
            is_installed_by_helm(record)
                && self.extras.chart_digest.is_none()
                && record.chart_name == self.source.name
                && self.has_version_of(record)
        };
        match record.filter(is_taken_over).and_then(Record::chart) {
            Some(chart) => Ok(Arc::new(chart)),
            None => {
                let installed = record.filter(|record| record.chart_name == self.source.name);
                self.fetch(installed.map(|record| &record.chart_version)).await
            }
        }
    }

    /// The chart in the `installed` or the former version if the source admits that, and otherwise in its newest.
    pub async fn fetch(&self, installed: Option<&String>) -> Result<Arc<Chart>> {
        let kept = installed.or(self.former_version.as_ref()).filter(|version| self.source.admits(version));
        let Some(version) = kept.cloned() else { return fetch_chart(&self.at.aws, &self.source).await };
        match fetch_chart(&self.at.aws, &Source { version: Some(version), ..self.source.clone() }).await {
            // The chart in a directory has only one version at a time.
            Err(_) if self.source.repository.is_local() => fetch_chart(&self.at.aws, &self.source).await,
            fetched => fetched,
        }
    }

    /// Makes an edit of a chart on disk a change of the release. A chart that cannot be read is left for a dry run or
    /// a deploy to report, so that it does not block a destroy.
    pub async fn following_local_chart(mut self) -> Self {
        if self.source.repository.is_local() {
            self.extras.chart_digest =
                self.fetch(None).await.ok().map(|chart| eks_helm::chart_digest(&chart));
        }
        self
    }

    /// The cluster's releases, ready to give this one's pods their credentials.
    async fn releases_for(&self, job: &Job) -> Result<Releases> {
        for credentials in &self.credentials {
            credentials.delete_former(job).await?;
        }
        Ok(self
            .at
            .releases()
            .await?
            .expecting(self.credentials.iter().map(PodCredentials::injection).collect())
            .reporting_to(Arc::new(job.wait_reporter())))
    }

    async fn repair(&self, job: &Job) -> Result<()> {
        let ReleaseAt { namespace, name, .. } = &self.at;
        self.releases_for(job)
            .await?
            .repair(namespace, name, self.wait, job.deadline().into())
            .helm()
            .await
            .map(drop)
    }

    async fn deploy(&self, record: Option<&Record>, job: &Job) -> Result<()> {
        let mut labels = TagChanges::of_owner(Some(&job.owner_tag)).set;
        labels.insert(SOURCE_LABEL.to_owned(), self.source_digest());
        let deployment = self.deployment(record, labels, job.deadline()).await?;
        self.releases_for(job).await?.deploy(deployment).helm().await.map(drop)
    }

    async fn deployment(
        &self,
        record: Option<&Record>,
        labels: Labels,
        deadline: Instant,
    ) -> Result<Deployment> {
        Ok(Deployment {
            namespace: self.at.namespace.clone(),
            name: self.at.name.clone(),
            chart: self.chart(record).await?,
            values: self.values.clone(),
            secret_values: self.secret_values.0.clone(),
            extras: self.extras.clone(),
            takes_over: record.is_some_and(is_installed_by_helm),
            labels,
            skip_crds: self.skip_crds,
            adopt_crds: self.adopt_crds,
            wait: self.wait,
            deadline: deadline.into(),
        })
    }
}
