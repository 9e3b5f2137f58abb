//! A release's records, one Secret for each revision.

use eks_kube::fields::{entries, text};
use eks_kube::{Address, Detail, Live, Resource};
use futures::future::try_join_all;
use serde_json::{Map, Value, json};

use super::operation::Operation;
use super::record::Document;
use super::{Labels, Record, Status};
use crate::{Error, Result};

/// As many as the Helm CLI keeps.
const MAX_HISTORY: usize = 10;
const HELMS_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

/// A record that has not been decoded.
pub(super) struct Revision {
    pub number: u32,
    pub status: Status,
    secret: Live,
}

impl Revision {
    pub fn labels(&self) -> Labels {
        let custom = entries(&self.secret.body["metadata"]["labels"])
            .filter(|(key, _)| !HELMS_LABELS.contains(&key.as_str()));
        custom.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    }
}

/// Oldest first.
pub(super) struct History(pub Vec<Revision>);

impl History {
    /// The latest revision, unless `helm uninstall --keep-history` left it.
    pub fn latest(&self) -> Option<&Revision> {
        self.0.last().filter(|revision| revision.status != Status::Uninstalled)
    }

    pub fn next_number(&self) -> u32 {
        self.0.last().map_or(1, |revision| revision.number.saturating_add(1))
    }

    /// The revisions whose objects may exist: the last one that succeeded, and all attempts since.
    pub fn in_effect(&self) -> &[Revision] {
        let settled =
            |revision: &Revision| revision.status.has_succeeded() || revision.status == Status::Uninstalled;
        let Some(at) = self.0.iter().rposition(settled) else { return &self.0 };
        let since = &self.0[at + 1..];
        match self.0[at].status {
            Status::Uninstalled => since,
            Status::Superseded if since.iter().any(|revision| revision.status == Status::Uninstalling) => {
                since
            }
            _ => &self.0[at..],
        }
    }
}

impl Operation<'_> {
    pub(super) async fn current(&self) -> Result<Option<Record>> {
        // Old revisions are large, and matter only if someone deleted the latest.
        let mut history = self.revisions(",status!=superseded", Detail::Whole).await?;
        if history.0.last().is_none_or(|latest| latest.status != Status::Deployed) {
            history = self.history().await?;
        }
        history.latest().map(|revision| self.decode(revision)).transpose()
    }

    pub(super) async fn current_labels(&self) -> Result<Option<Labels>> {
        Ok(self.revisions("", Detail::Metadata).await?.latest().map(Revision::labels))
    }

    pub(super) async fn history(&self) -> Result<History> {
        self.revisions("", Detail::Whole).await
    }

    async fn revisions(&self, filter: &str, detail: Detail) -> Result<History> {
        let selector = format!("owner=helm,name={}{filter}", self.name);
        let secrets = self
            .api
            .list(&Resource::core("Secret"), self.namespace, &[("labelSelector", &selector)], detail)
            .await?;
        let revision = |body: Value| {
            let number = text(&body, "/metadata/labels/version").parse().ok()?;
            let status = Status::parse(text(&body, "/metadata/labels/status"));
            self.is_record(&body).then(|| Revision {
                number,
                status,
                secret: Live { address: self.address(number), body },
            })
        };
        let mut revisions: Vec<_> = secrets.into_iter().filter_map(revision).collect();
        revisions.sort_by_key(|revision| revision.number);
        Ok(History(revisions))
    }

    pub(super) fn decode(&self, revision: &Revision) -> Result<Record> {
        let record = Record::new(
            self.namespace,
            self.name,
            self.without_provided(Document::decode(&revision.secret.body)?),
            revision.labels(),
        )?;
        Ok(Record { revision: revision.number, status: revision.status, ..record })
    }

    pub(super) fn decode_all(&self, revisions: &[Revision]) -> Result<Vec<Record>> {
        revisions.iter().map(|revision| self.decode(revision)).collect()
    }

    /// Stores a new revision. This also acts as a lock, because only one of two runs can create the Secret of a
    /// revision.
    pub(super) async fn store(&self, record: &Record) -> Result<()> {
        let mut labels = custom_labels(&record.labels, &[])?;
        for (key, value) in [
            ("owner", "helm"),
            ("name", self.name),
            ("version", &record.revision.to_string()),
            ("status", record.status.as_str()),
            ("createdAt", &unix_time()),
        ] {
            labels.insert(key.to_owned(), value.into());
        }
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {"name": self.secret_name(record.revision), "labels": labels},
            "data": {"release": record.document.encode()},
        });
        let address = self.address(record.revision);
        match self.api.create(&address, &secret).await {
            // The Secret is ours if an earlier attempt succeeded and only its response was lost.
            Err(error) if error.has_code(409) => match self.api.get(&address, Detail::Whole).await? {
                Some(stored) if stored["data"] == secret["data"] => Ok(()),
                Some(_) => Err(self.overtaken()),
                None => Err(error.into()),
            },
            created => Ok(created.map(drop)?),
        }
    }

    pub(super) async fn set_status(
        &self,
        record: &mut Record,
        status: Status,
        description: &str,
    ) -> Result<()> {
        record.document.set_status(status, description);
        if !self.rewrite(record.revision, record.status, status, &record.document).await? {
            return Err(self.overtaken());
        }
        record.status = status;
        Ok(())
    }

    /// Replaces the content of a revision, and keeps its status.
    pub(super) async fn replace_document(&self, record: &Record, document: &Document) -> Result<()> {
        let exists = self.rewrite(record.revision, record.status, record.status, document).await?;
        if exists { Ok(()) } else { Err(self.overtaken()) }
    }

    /// Fails if another run has marked this run's pending revision as abandoned.
    pub(super) async fn check_not_overtaken(&self, record: &Record) -> Result<()> {
        let secret =
            self.api.get(&self.address(record.revision), Detail::Metadata).await?.unwrap_or_default();
        if secret["metadata"]["labels"]["status"] == record.status.as_str() {
            Ok(())
        } else {
            Err(self.overtaken())
        }
    }

    /// Marks the revisions that killed runs left pending as failed.
    pub(super) async fn abandon_pending(&self, revisions: &[Revision]) -> Result<()> {
        for revision in revisions.iter().filter(|revision| revision.status.is_pending()) {
            tracing::warn!(release = %self, revision = revision.number, "recovering from an interrupted run");
            self.retire(revision, Status::Failed, Some("Interrupted")).await?;
        }
        Ok(())
    }

    /// Marks what was deployed before as superseded.
    pub(super) async fn supersede(&self, revisions: &[Revision]) -> Result<()> {
        for revision in revisions.iter().filter(|revision| revision.status == Status::Deployed) {
            self.retire(revision, Status::Superseded, None).await?;
        }
        Ok(())
    }

    async fn retire(&self, revision: &Revision, status: Status, description: Option<&str>) -> Result<()> {
        let mut document = Document::decode(&revision.secret.body)?;
        let description = description.unwrap_or(text(&document.0, "/info/description")).to_owned();
        document.set_status(status, &description);
        self.rewrite(revision.number, revision.status, status, &document).await.map(drop)
    }

    /// Leaves the custom labels as they are now. Returns whether the revision still exists.
    async fn rewrite(&self, number: u32, from: Status, to: Status, document: &Document) -> Result<bool> {
        let patch = json!({
            "kind": "Secret",
            "metadata": {"labels": {"status": to.as_str(), "modifiedAt": unix_time()}},
            "data": {"release": document.encode()},
        });
        let change = |secret: &Value| match Status::parse(text(secret, "/metadata/labels/status")) {
            status if status == from || status == to => Ok(Some(patch.clone())),
            _ => Err(self.overtaken()),
        };
        self.api.edit(&self.address(number), change).await
    }

    pub(super) async fn set_labels(&self, set: &Labels, remove: &[&str]) -> Result<()> {
        let labels = &custom_labels(set, remove)?;
        let history = self.revisions("", Detail::Metadata).await?;
        let (latest, older) =
            history.0.split_last().ok_or_else(|| Error::NoRelease { release: self.to_string() })?;
        // The latest is relabelled last, so that an interrupted change looks to the caller as if it had not started.
        try_join_all(older.iter().map(|revision| self.relabel(revision, labels))).await?;
        self.relabel(latest, labels).await
    }

    async fn relabel(&self, revision: &Revision, labels: &Map<String, Value>) -> Result<()> {
        if labels.iter().all(|(key, value)| revision.secret.body["metadata"]["labels"][key] == *value) {
            return Ok(());
        }
        match self.api.patch(&revision.secret.address, &json!({"metadata": {"labels": labels}})).await {
            Err(error) if error.has_code(404) => Ok(()),
            patched => Ok(patched?),
        }
    }

    /// Deletes old revisions to leave room for `added` new ones. The revision to roll back to is always kept.
    pub(super) async fn trim(&self, history: &History, added: usize) -> Result<()> {
        let fallback = history.in_effect().first().filter(|first| first.status.has_succeeded());
        let droppable =
            history.0.iter().filter(|revision| fallback.is_none_or(|kept| kept.number != revision.number));
        let excess: Vec<_> = droppable.take((history.0.len() + added).saturating_sub(MAX_HISTORY)).collect();
        try_join_all(excess.into_iter().map(|revision| self.api.delete(&revision.secret))).await?;
        Ok(())
    }

    /// Deletes all records. The latest is deleted last, so that an interruption cannot make an older revision current.
    pub(super) async fn purge(&self, history: &History) -> Result<()> {
        let Some((latest, older)) = history.0.split_last() else { return Ok(()) };
        try_join_all(older.iter().map(|revision| self.api.delete_and_confirm(&revision.secret))).await?;
        Ok(self.api.delete_and_confirm(&latest.secret).await?)
    }

    pub(super) fn is_record(&self, object: &Value) -> bool {
        let revision = text(object, "/metadata/labels/version").parse();
        object["metadata"]["namespace"] == self.namespace
            && revision.is_ok_and(|revision| object["metadata"]["name"] == self.secret_name(revision))
    }

    fn secret_name(&self, revision: u32) -> String {
        format!("sh.helm.release.v1.{}.v{revision}", self.name)
    }

    fn address(&self, revision: u32) -> Address {
        Resource::core("Secret").address(self.namespace, &self.secret_name(revision))
    }

    fn overtaken(&self) -> Error {
        Error::Overtaken { release: self.to_string() }
    }
}

/// The labels as a merge patch, in which null removes a label.
fn custom_labels(set: &Labels, remove: &[&str]) -> Result<Map<String, Value>> {
    let removed = remove.iter().map(|key| ((*key).to_owned(), Value::Null));
    let labels: Map<_, _> =
        removed.chain(set.iter().map(|(key, value)| (key.clone(), value.as_str().into()))).collect();
    match HELMS_LABELS.iter().find(|key| labels.contains_key(**key)) {
        Some(key) => {
            Err(Error::Invalid(format!("the release label {key:?} is Helm's own; choose another key")))
        }
        None => Ok(labels),
    }
}

fn unix_time() -> String {
    jiff::Timestamp::now().as_second().to_string()
}
