//! Writing and deleting a release's objects, in order.

use eks_kube::changes::is_kept;
use eks_kube::{CRD, Goal, Live, Object, Write, drift};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::Record;
use super::operation::Operation;
use super::ownership::HELM;
use crate::Result;

impl Operation<'_> {
    /// The object as it will be applied: with the release's label and annotations, and without the fields that a
    /// controller has taken over since the revision `before` set them.
    pub(super) fn write(&self, object: &Object, live: Option<Live>, before: Option<&Record>) -> Write {
        let mut write = Write::new(self.with_release_metadata(object), live);
        if let Some((live, before)) = write.live.as_ref().zip(before)
            && let Some(old) = before.objects.iter().find(|old| old.is_same(object))
        {
            let comparison = drift::compare(old, &live.body, HELM, before.was_applied_server_side());
            comparison.taken_over.iter().for_each(|path| path.remove_from(&mut write.object.body));
            write.undo = comparison.undo(&old.body, &live.body);
        }
        write
    }

    /// Applies one kind after the other, and the objects of a kind together.
    pub(super) async fn apply(&self, mut writes: Vec<Write>) -> Result<Vec<Live>> {
        writes.sort_by_cached_key(|write| install_order(&write.object.kind));
        let batches: Vec<_> = writes.chunk_by(|a, b| a.object.kind == b.object.kind).collect();
        let mut applied = Vec::new();
        for batch in batches {
            for write in batch {
                self.await_injection(&write.object.body).await?;
            }
            // All writes end before an error is handled. Otherwise a slow write could arrive after the rollback.
            let outcomes = join_all(batch.iter().map(|write| self.api.apply(write))).await;
            let written = outcomes.into_iter().collect::<eks_kube::Result<Vec<_>>>()?;
            if batch[0].object.kind == CRD {
                self.api.wait(written.clone(), Goal::Ready).await?;
                self.api.forget_discovery().await;
            }
            applied.extend(written);
        }
        Ok(applied)
    }

    /// The recorded objects that exist, belong to this release and have no `keep` policy. If an object is listed twice,
    /// the later entry counts.
    pub(super) async fn deletable(&self, objects: &[Object]) -> Result<Vec<Live>> {
        let mut unique: Vec<Object> = Vec::new();
        for object in objects.iter().rev() {
            if !unique.iter().any(|seen| seen.is_same(object)) {
                unique.push(object.clone());
            }
        }
        unique.retain(|object| !is_kept(&object.body));
        let lives = self.api.find_all(&unique).await?.into_iter().flatten();
        Ok(lives.filter(|live| self.still_owns(&live.body) && !is_kept(&live.body)).collect())
    }

    /// The objects that deleting `live` would also delete, apart from `to_delete` and the release's records.
    pub(super) async fn cascade(&self, live: &Live, to_delete: &[Live]) -> eks_kube::Result<Option<String>> {
        let is_ours = |object: &Value| {
            self.is_record(object) || to_delete.iter().any(|ours| object["metadata"]["uid"] == ours.uid())
        };
        self.api.cascade(live, &is_ours).await
    }

    /// Deletes the objects kind by kind, and waits until each kind is gone. A CRD or namespace that contains other
    /// objects is kept. Returns a message for each one that is kept.
    pub(super) async fn delete(&self, mut to_delete: Vec<Live>) -> Result<Vec<String>> {
        to_delete.sort_by_cached_key(|live| std::cmp::Reverse(install_order(live.kind())));
        let to_delete = &to_delete;
        let batches: Vec<_> = to_delete.chunk_by(|a, b| a.kind() == b.kind()).collect();
        let mut spared = Vec::new();
        for batch in batches {
            let deletions = batch.iter().map(|live| async move {
                match self.cascade(live, to_delete).await? {
                    None if live.kind() == "Namespace" && !self.api.unreadable_apis().await?.is_empty() => {
                        tracing::warn!(
                            "{} stays, since an API that may have objects in it is down",
                            live.address.label
                        );
                        Ok(None)
                    }
                    None => self.api.delete_and_confirm(live).await.map(|()| None),
                    blocker => Ok(blocker),
                }
            });
            spared.extend(try_join_all(deletions).await?.into_iter().flatten());
            if batch[0].kind() == CRD {
                self.api.forget_discovery().await;
            }
        }
        Ok(spared)
    }

    /// Deletes the objects, and logs a warning for each one that must be kept.
    pub(super) async fn prune(&self, to_delete: Vec<Live>) -> Result<()> {
        for blocker in self.delete(to_delete).await? {
            tracing::warn!(release = %self, "not deleted: {blocker}");
        }
        Ok(())
    }
}

/// Helm's order, except that webhooks also come after custom resources. An uninstall reverses it, so webhooks are
/// deleted while their pods still answer, and custom resources while the controller of their finalizers still runs.
fn install_order(kind: &str) -> (bool, (usize, String)) {
    (kind.ends_with("WebhookConfiguration"), eks_chart::kind_order::install(kind))
}

/// Whether deleting an object of this kind loses something that applying it again does not bring back.
pub(super) fn holds_data(kind: &str) -> bool {
    [CRD, "Namespace", "PersistentVolume", "PersistentVolumeClaim"].contains(&kind)
}

pub(super) fn listed(records: &[Record]) -> Vec<Object> {
    records.iter().flat_map(|record| record.objects.iter().cloned()).collect()
}
