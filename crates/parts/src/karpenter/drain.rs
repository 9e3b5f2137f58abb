//! Waits while Karpenter drains nodes, reports what blocks them, and removes them by force if asked to.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use eks_engine::{Error, Progress, Result, Run};

use super::api::{Found, sample};
use super::blockers::{self, Blocker};
use super::{nodes, surroundings};
use crate::clients::Aws;

/// A working controller reacts to a deletion within this time, even if it has to elect a leader first.
pub const REACTION_TIME: Duration = Duration::from_secs(20);
/// The same destroy may be deleting the budget, or the pods that it protects.
const DEADLOCK_PATIENCE: Duration = Duration::from_secs(120);

fn time_left(run: &Run) -> Duration {
    run.deadline().saturating_duration_since(Instant::now())
}

/// Detects that a condition has been true at every poll for some time.
struct Persistence {
    patience: Duration,
    since: Mutex<Option<Instant>>,
}

impl Persistence {
    /// `patience` is limited to a third of the time that the run has left.
    fn new(patience: Duration, run: &Run) -> Self {
        Self { patience: patience.min(time_left(run) / 3), since: Mutex::default() }
    }

    fn has_lasted(&self, is_true: bool) -> bool {
        let mut since = self.since.lock().unwrap_or_else(PoisonError::into_inner);
        *since = is_true.then(|| since.unwrap_or_else(Instant::now));
        since.is_some_and(|since| since.elapsed() >= self.patience)
    }
}

/// Waits until the controller has removed the nodes that `list` finds. Fails early if a disruption budget can
/// never allow an eviction.
pub async fn await_drained<F>(aws: &Aws, cluster: &str, list: impl Fn() -> F + Sync, run: &Run) -> Result<()>
where
    F: Future<Output = Result<Vec<Found>>> + Send,
{
    let deadlock = Persistence::new(DEADLOCK_PATIENCE, run);
    run.wait("Karpenter to drain its nodes", || async {
        let left = list().await?;
        if left.is_empty() {
            return Ok(Progress::Done(()));
        }
        let blockers = blockers::of(aws, cluster, &left).await?;
        let nodes = sample(left.iter().map(Found::title));
        let causes = match blockers.is_empty() {
            true => "No pod blocks the drain, so check that the controller runs".to_owned(),
            false => blockers::describe(&blockers),
        };
        if deadlock.has_lasted(blockers.iter().any(|blocker| blocker.is_deadlock)) {
            return Err(Error::new(format!("Karpenter cannot drain {nodes}. {causes}")).advise(
                "Relax or delete the budget, or give its pods other nodes, and destroy again. To delete the pods \
                 despite the budget, set force_destroy = true on this pool and apply that first.",
            ));
        }
        Ok(Progress::Waiting(format!("{nodes}. {causes}")))
    })
    .await
}

/// A forced removal. It lets the controller work while it makes progress, and then deletes objects and finalizers itself.
pub struct Force<'a> {
    aws: &'a Aws,
    cluster: &'a str,
    run: &'a Run,
    /// With `None`, the controller has all the time that it needs.
    grace: Option<Mutex<Grace>>,
    stuck: Persistence,
}

/// The time that the controller has to finish deletions. Once that is over, it does not start again.
struct Grace {
    end: Instant,
    latest_progress: Instant,
    left: usize,
}

impl Grace {
    /// A controller shows that it works by removing objects, or by starting to drain a node.
    fn is_over(&mut self, left: &[Found]) -> bool {
        let is_draining = left.iter().any(|each| each.kind == nodes::NODE && each.is_terminating());
        if is_draining || left.len() != self.left {
            (self.latest_progress, self.left) = (Instant::now(), left.len());
        } else if self.latest_progress.elapsed() > REACTION_TIME {
            self.end = Instant::now();
        }
        Instant::now() >= self.end
    }
}

impl<'a> Force<'a> {
    pub async fn new(aws: &'a Aws, cluster: &'a str, run: &'a Run) -> Result<Self> {
        let is_running = surroundings::has_running_controller(aws, cluster).await?;
        // A third of the time is kept for the rest of the destroy.
        let end = Instant::now() + if is_running { time_left(run) * 2 / 3 } else { Duration::ZERO };
        let grace = Mutex::new(Grace { end, latest_progress: Instant::now(), left: 0 });
        Ok(Self { grace: Some(grace), ..Self::sparing_finalizers(aws, cluster, run) })
    }

    pub fn sparing_finalizers(aws: &'a Aws, cluster: &'a str, run: &'a Run) -> Self {
        Self { aws, cluster, run, grace: None, stuck: Persistence::new(REACTION_TIME, run) }
    }

    /// Deletes what `list` finds, and the pods that would block the drain indefinitely.
    pub async fn clear<F>(&self, list: impl Fn() -> F + Sync) -> Result<()>
    where
        F: Future<Output = Result<Vec<Found>>> + Send,
    {
        let look = || async {
            let left = list().await?;
            if left.is_empty() {
                return Ok(Progress::Done(()));
            }
            let is_overdue = self
                .grace
                .as_ref()
                .is_some_and(|it| it.lock().map_or(true, |mut grace| grace.is_over(&left)));
            for each in &left {
                if !each.is_terminating() && (is_overdue || each.kind != nodes::NODE) {
                    each.delete().await?;
                } else if is_overdue {
                    each.remove_finalizers(|_| true).await?;
                }
            }
            let mut blockers = blockers::of(self.aws, self.cluster, &left).await?;
            blockers.retain(Blocker::is_indefinite);
            if self.stuck.has_lasted(!blockers.is_empty()) {
                for blocker in blockers {
                    blocker.delete_pod().await?;
                }
            }
            Ok(Progress::Waiting(sample(left.iter().map(Found::title))))
        };
        self.run.wait("its objects to be deleted", look).await
    }
}
