//! New revisions: install, upgrade and rollback.

use std::time::Duration;

use eks_kube::changes::Changes;
use eks_kube::{Goal, Live, Object, Write};
use futures::future::join_all;
use tokio::time::Instant;

use super::objects::{holds_data, listed};
use super::operation::{DIAGNOSIS_RESERVE, Operation};
use super::store::History;
use super::{Deployment, Record, Status};
use crate::{Error, Result};

const ROLLBACK_RESERVE: Duration = Duration::from_secs(60);
/// The time that recording the outcome and rolling back get, even after the deadline.
const CLEANUP_GRACE: Duration = Duration::from_secs(10);

struct Action {
    pending: Status,
    before: &'static str,
    after: &'static str,
}

const INSTALL: Action =
    Action { pending: Status::PendingInstall, before: "pre-install", after: "post-install" };
const UPGRADE: Action =
    Action { pending: Status::PendingUpgrade, before: "pre-upgrade", after: "post-upgrade" };
const ROLLBACK: Action =
    Action { pending: Status::PendingRollback, before: "pre-rollback", after: "post-rollback" };

/// The content and options of a new revision.
pub(super) struct Rollout {
    pub record: Record,
    pub crds: Vec<Object>,
    pub adopt_crds: bool,
    pub wait: bool,
}

impl Operation<'_> {
    pub(super) async fn deploy(&self, deployment: &Deployment) -> Result<Record> {
        let history = self.history().await?;
        let earlier = self.decode_all(history.in_effect())?;
        if let [current] = &earlier[..]
            && self.is_up_to_date(current, deployment).await?
        {
            let mut record = match deployment.takes_over {
                true => self.take_over(current, deployment).await?,
                false => current.clone(),
            };
            if deployment.labels.iter().any(|(key, value)| record.labels.get(key) != Some(value)) {
                self.set_labels(&deployment.labels, &[]).await?;
                record.labels.extend(deployment.labels.clone());
            }
            return self.restore(&history, record, deployment.wait).await;
        }
        let (record, crds) = self.render(deployment, history.next_number(), fallback(&earlier)).await?;
        let rollout = Rollout { record, crds, adopt_crds: deployment.adopt_crds, wait: deployment.wait };
        self.roll_out(&history, earlier, rollout).await
    }

    pub(super) async fn dry_run(&self, deployment: &Deployment) -> Result<Changes> {
        let history = self.history().await?;
        let earlier = self.decode_all(history.in_effect())?;
        let is_upgrade = fallback(&earlier).is_some();
        let (record, crds) = self.render(deployment, history.next_number(), fallback(&earlier)).await?;
        let action = if is_upgrade { UPGRADE } else { INSTALL };
        // A release that has a record has a namespace.
        let api = match history.0.is_empty() {
            true => self.api.checking_namespace(self.namespace).await,
            false => self.api.clone(),
        };
        let trial = Self { api, ..*self };
        let found = trial.check(&record, &action, &crds, &earlier, deployment.adopt_crds).await?;

        let keeps_chart = fallback(&earlier).is_some_and(|old| old.chart_version == record.chart_version);
        let awaits_crd = |object: &Object| crds.iter().chain(&record.objects).any(|crd| crd.defines(object));
        let changing = found.into_iter().filter(|(object, live)| {
            (keeps_chart || !awaits_crd(object)) && !self.is_current(object, live.as_ref(), &earlier)
        });
        let writes: Vec<_> = changing
            .map(|(object, live)| {
                let is_hook = !record.objects.contains(&object);
                let is_uninstalled =
                    live.as_ref().is_some_and(|live| self.belongs_to_predecessor(&live.body));
                (self.write(&object, live, earlier.first()), is_hook || is_uninstalled)
            })
            .collect();
        let dry_runs = writes.iter().map(|(write, is_replaced)| trial.api.dry_run(write, *is_replaced));
        join_all(dry_runs).await.into_iter().collect::<eks_kube::Result<()>>()?;
        // A release that is taken over as it is keeps what its chart has generated.
        let upgraded =
            fallback(&earlier).filter(|old| !(deployment.takes_over && old.can_stand_for(deployment)));
        Ok(upgraded.map(|old| Changes::between(&old.objects, &record.objects)).unwrap_or_default())
    }

    /// Whether every revision in effect has exactly this object, and it has not drifted.
    fn is_current(&self, object: &Object, live: Option<&Live>, earlier: &[Record]) -> bool {
        earlier.iter().all(|record| record.objects.contains(object))
            && earlier.first().is_some_and(|first| self.difference(first, object, live).is_none())
    }

    /// Compares the inputs and not the rendered output, because some charts generate new certificates at each
    /// rendering.
    async fn is_up_to_date(&self, current: &Record, deployment: &Deployment) -> Result<bool> {
        let wants_crds = !deployment.skip_crds && !deployment.chart.crds().is_empty();
        let is_same = current.status == Status::Deployed
            && (&current.values, &current.extras) == (&deployment.values, &deployment.extras)
            && current.has_values(&deployment.all_values())
            && current.crd_names().is_empty() != wants_crds
            && current.holds_chart(&deployment.chart);
        Ok((is_same || deployment.takes_over && current.can_stand_for(deployment))
            && self.first_unserved(&current.objects, &current.objects).await?.is_none())
    }

    /// `earlier` are the records in effect.
    pub(super) async fn roll_out(
        &self,
        history: &History,
        mut earlier: Vec<Record>,
        rollout: Rollout,
    ) -> Result<Record> {
        let Rollout { record, crds, adopt_crds, wait } = rollout;
        let fallback = fallback(&earlier).cloned();
        let (action, reserve, done) = match fallback {
            Some(_) => (UPGRADE, ROLLBACK_RESERVE, "Upgrade complete"),
            None => (INSTALL, DIAGNOSIS_RESERVE, "Install complete"),
        };
        let mut record = record.into_pending(history.next_number(), action.pending, earlier.first());
        record.labels = history
            .latest()
            .map(|latest| latest.labels())
            .into_iter()
            .flatten()
            .chain(record.labels)
            .collect();
        let found = self.check(&record, &action, &crds, &earlier, adopt_crds).await?;
        // A hook may create an object of the manifest.
        let is_all_new = found.iter().all(|(_, live)| live.is_none())
            && record.hook_objects(|event| event == action.before)?.is_empty();

        self.abandon_pending(&history.0).await?;
        self.store(&record).await?;
        self.trim(history, 1).await?;
        let forward = self.reserving(reserve);
        let outcome = match forward.apply_crds(&crds).await {
            Ok(()) => forward.converge(&mut record, &action, &earlier, is_all_new, wait).await,
            failure => failure,
        };

        // The injections apply to the new revision's pods, and may not apply to those that a rollback restores.
        let closing =
            Self { injections: &[], ..self.until(self.api.deadline.max(Instant::now() + CLEANUP_GRACE)) };
        let Err(cause) = closing.conclude(history, &mut record, outcome, done).await else {
            return Ok(record);
        };
        // If the failure could not be recorded, another run has taken over or the cluster is unreachable.
        let Some(fallback) = fallback.filter(|_| record.status == Status::Failed) else { return Err(cause) };
        let (revision, cause) = (fallback.revision, Box::new(cause));
        let mut restored =
            fallback.into_pending(record.revision.saturating_add(1), ROLLBACK.pending, Some(&record));
        restored.labels = record.labels.clone();
        earlier.push(record);
        Err(match closing.roll_back(history, restored, &earlier, revision).await {
            Ok(()) => Error::RolledBack { revision, cause },
            Err(rollback) => Error::RollbackFailed { revision, cause, rollback: Box::new(rollback) },
        })
    }

    async fn roll_back(
        &self,
        history: &History,
        mut record: Record,
        earlier: &[Record],
        to: u32,
    ) -> Result<()> {
        self.store(&record).await?;
        self.trim(history, 2).await?;
        let outcome = self.converge(&mut record, &ROLLBACK, earlier, false, false).await;
        self.conclude(history, &mut record, outcome, &format!("Rollback to {to}")).await
    }

    /// Writes the outcome into the record, and returns it.
    async fn conclude(
        &self,
        history: &History,
        record: &mut Record,
        outcome: Result<()>,
        done: &str,
    ) -> Result<()> {
        let Err(cause) = outcome else {
            self.set_status(record, Status::Deployed, done).await?;
            return self.supersede(&history.0).await;
        };
        let noted = async {
            self.check_not_overtaken(record).await?;
            self.set_status(record, Status::Failed, &format!("Failed: {cause}")).await
        };
        match noted.await {
            Err(overtaken @ Error::Overtaken { .. }) => return Err(overtaken),
            Err(error) => tracing::warn!(release = %self, %error, "the failure is not on record"),
            Ok(()) => {}
        }
        Err(cause)
    }

    /// Refuses, before any write, a revision that would fail halfway or overwrite objects of others. Returns the
    /// objects and hooks to write, each with its live object.
    async fn check(
        &self,
        record: &Record,
        action: &Action,
        crds: &[Object],
        earlier: &[Record],
        adopt_crds: bool,
    ) -> Result<Vec<(Object, Option<Live>)>> {
        let invalid = |object: &Object, problem: &str| {
            Err(Error::Invalid(format!("chart {:?} renders {object}{problem}", record.chart_name)))
        };
        for (position, object) in record.objects.iter().enumerate() {
            if object.name.is_empty() {
                return invalid(object, " with generateName, which only a hook may use");
            }
            if record.objects[..position].iter().any(|other| other.is_same(object) && other != object) {
                return invalid(object, " twice, differently; give one of them another name");
            }
        }
        let objects = [
            record.objects.clone(),
            record.hook_objects(|event| event == action.before || event == action.after)?,
        ]
        .concat();
        if let Some(object) = self.first_unserved(&objects, &[crds, &objects].concat()).await? {
            return Err(Error::Unserved {
                chart: record.chart_name.clone(),
                object: object.to_string(),
                api_version: object.api_version.clone(),
            });
        }
        let lives = self.api.find_all(&objects).await?;
        self.claim(&objects, &lives, &listed(earlier), adopt_crds)?;
        Ok(objects.into_iter().zip(lives).collect())
    }

    /// The first object whose kind neither the cluster nor one of `definitions` provides.
    async fn first_unserved<'o>(
        &self,
        objects: &'o [Object],
        definitions: &[Object],
    ) -> Result<Option<&'o Object>> {
        for object in objects {
            let is_defined = definitions.iter().any(|crd| crd.defines(object));
            if !is_defined && self.api.resource(&object.api_version, &object.kind).await?.is_none() {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    /// `is_all_new` says that none of the record's objects exists.
    async fn converge(
        &self,
        record: &mut Record,
        action: &Action,
        earlier: &[Record],
        is_all_new: bool,
        wait: bool,
    ) -> Result<()> {
        self.run_hooks(record, action.before).await?;

        let listed = listed(earlier);
        let lives = match is_all_new {
            true => vec![None; record.objects.len()],
            false => self.api.find_all(&record.objects).await?,
        };
        if action.pending == Status::PendingRollback {
            self.claim(&record.objects, &lives, &listed, false)?;
        }
        let writes = record
            .objects
            .iter()
            .zip(lives)
            .map(|(new, live)| Write {
                is_current: self.is_current(new, live.as_ref(), earlier),
                ..self.write(new, live, earlier.first())
            })
            .collect();
        let is_install = action.pending == Status::PendingInstall;
        let applied = self.apply_with_webhooks_open(record, writes, is_install).await?;
        self.replace_uninjected(&applied).await?;

        let dropped: Vec<_> =
            listed.into_iter().filter(|old| !record.objects.iter().any(|new| new.is_same(old))).collect();
        let mut dropped = self.deletable(&dropped).await?;
        // Two manifest entries may name one object, such as a cluster-scoped object with and without a namespace.
        dropped.retain(|old| applied.iter().all(|new| new.uid() != old.uid()));
        // Objects with data are deleted last, because a rollback could not restore them.
        let (last, first): (Vec<_>, Vec<_>) = dropped.into_iter().partition(|live| holds_data(live.kind()));
        self.prune_unless_overtaken(record, first).await?;
        if wait {
            self.api.wait(applied.clone(), Goal::Ready).await?;
        } else if action.pending == Status::PendingRollback {
            self.api.unblock(applied.clone()).await;
        }
        self.close_webhooks(record, &applied, wait).await?;
        self.run_hooks(record, action.after).await?;
        self.prune_unless_overtaken(record, last).await
    }

    async fn prune_unless_overtaken(&self, record: &Record, to_delete: Vec<Live>) -> Result<()> {
        if to_delete.is_empty() {
            return Ok(());
        }
        self.check_not_overtaken(record).await?;
        self.prune(to_delete).await
    }
}

/// The record to roll back to. `None` if the release was never fully installed, or is partly uninstalled.
fn fallback(earlier: &[Record]) -> Option<&Record> {
    let is_intact = earlier.iter().all(|record| record.status != Status::Uninstalling);
    earlier.first().filter(|first| is_intact && first.status.has_succeeded())
}
