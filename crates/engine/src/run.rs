//! The one retry loop and the one wait loop.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio_util::sync::CancellationToken;

use crate::{Error, ErrorKind, OwnerTag, Peers, Reads, Result};

/// Jitter adds up to 100%, so the pauses grow from 20–40 ms to 5–10 s.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_secs(5))
    .with_factor(1.4)
    .with_jitter()
    .without_max_times();
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The time that one Terraform operation has, and the signal that ends it early.
#[derive(Clone)]
pub struct Run {
    deadline: Instant,
    stop: CancellationToken,
    warnings: Arc<Mutex<Vec<String>>>,
    /// What the run has most recently waited for.
    awaited: Arc<Mutex<Option<String>>>,
    peers: Option<Arc<Peers>>,
    audience: Option<Audience>,
}

type Audience = Arc<dyn Fn(&str) + Send + Sync>;

/// The result of one poll.
pub enum Progress<T> {
    Done(T),
    /// Describes what was seen instead. The timeout error quotes it.
    Waiting(String),
}

impl Run {
    pub fn new(timeout: Duration, stop: CancellationToken) -> Self {
        let deadline = Instant::now() + timeout.min(LONGEST_TIMEOUT);
        Self {
            deadline,
            stop,
            warnings: Arc::default(),
            awaited: Arc::default(),
            peers: None,
            audience: None,
        }
    }

    /// Lets the run coordinate with the other operations of the same Terraform command.
    pub fn among(self, peers: &Arc<Peers>) -> Self {
        Self { peers: Some(peers.clone()), ..self }
    }

    /// Tells `audience` what the run is doing, besides the log.
    pub fn watched_by(self, audience: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { audience: Some(Arc::new(audience)), ..self }
    }

    /// Says what the run does next.
    pub fn announce(&self, step: &str) {
        tracing::info!("{step}");
        self.audience.iter().for_each(|audience| audience(step));
    }

    pub(crate) fn peers(&self) -> Option<&Peers> {
        self.peers.as_deref()
    }

    /// A short run that ignores interrupts, to put the state in order after a failure.
    pub fn wrap_up() -> Self {
        Self::new(Duration::from_secs(10), CancellationToken::new())
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Shows a warning when the apply or destroy ends. A repeated warning is shown once.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A function that logs what a wait is seeing, and keeps that for the error of an interrupted run. Call it at each
    /// change.
    pub fn wait_reporter(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let run = self.clone();
        move |state| {
            run.announce(&format!("waiting: {state}"));
            *run.awaited.lock().unwrap_or_else(PoisonError::into_inner) = Some(state.to_owned());
        }
    }

    /// Repeats `step` while it fails with a transient error.
    pub async fn retry<T, F>(&self, mut step: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut pacer = self.pacer();
        loop {
            match self.unless_stopped(step()).await {
                Err(error) => pacer.after_failure(error).await?,
                done => return done,
            }
        }
    }

    /// Polls `look` until it is done, and retries transient errors. `what` completes the words "waiting for".
    pub async fn wait<T, F>(&self, what: &str, mut look: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Progress<T>>>,
    {
        let mut pacer = self.pacer();
        loop {
            match self.retry(&mut look).await? {
                Progress::Done(value) => return Ok(value),
                Progress::Waiting(seen) => pacer.while_waiting(what, &seen).await?,
            }
        }
    }

    /// Polls `look` until it finds something, and gives `None` if `patience` runs out first. This is how a step
    /// waits for its own write to show.
    pub async fn poll_for<T, F>(
        &self,
        what: &str,
        patience: Duration,
        mut look: impl FnMut() -> F,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let (mut pacer, started) = (self.pacer(), Instant::now());
        loop {
            match self.retry(&mut look).await? {
                None if started.elapsed() < patience => {
                    pacer.while_waiting(what, "it does not show yet").await?
                }
                found => return Ok(found),
            }
        }
    }

    pub async fn unless_stopped<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let stopped = || {
            let error = Error::new("interrupted; apply again to continue").of_kind(ErrorKind::Stopped);
            Err(match &*self.awaited.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(state) => error.advise(format!("The latest wait saw this: {state}")),
                None => error,
            })
        };
        self.stop.run_until_cancelled(step).await.unwrap_or_else(stopped)
    }

    pub(crate) fn pacer(&self) -> Pacer<'_> {
        Pacer { run: self, pauses: PAUSES.build(), failing_since: BTreeMap::new(), reported: String::new() }
    }
}

/// Spaces out the attempts of one loop, with jitter, and says when to give up.
pub(crate) struct Pacer<'a> {
    run: &'a Run,
    pauses: ExponentialBackoff,
    /// By patience, so that a long throttling does not use up the few seconds of a lost connection.
    failing_since: BTreeMap<Duration, Instant>,
    reported: String,
}

impl Pacer<'_> {
    /// Pauses if `error` is worth another attempt, and returns it if not.
    pub async fn after_failure(&mut self, error: Error) -> Result<()> {
        let ErrorKind::Transient(patience) = error.kind else { return Err(error) };
        let failing_for = self.failing_since.entry(patience).or_insert_with(Instant::now).elapsed();
        if failing_for >= patience || self.is_late() {
            return Err(error.advise(format!("Retried for {} s.", failing_for.as_secs())));
        }
        tracing::debug!("retrying: {error}");
        self.sleep().await
    }

    pub async fn while_waiting(&mut self, what: &str, seen: &str) -> Result<()> {
        if self.is_late() {
            let error = Error::new(format!("timed out waiting for {what}; last seen: {seen}"));
            return Err(error.advise("If it only needs more time, raise `timeouts`."));
        }
        self.failing_since.clear();
        if self.reported != seen {
            self.run.wait_reporter()(&format!("{seen}, while waiting for {what}"));
            seen.clone_into(&mut self.reported);
        }
        self.sleep().await
    }

    fn is_late(&self) -> bool {
        Instant::now() >= self.run.deadline
    }

    async fn sleep(&mut self) -> Result<()> {
        let left = self.run.deadline.saturating_duration_since(Instant::now());
        let pause = self.pauses.next().map_or(left, |pause| pause.min(left));
        let sleep = async {
            tokio::time::sleep(pause).await;
            Reads::forget_current();
            Ok(())
        };
        self.run.unless_stopped(sleep).await
    }
}

/// A run that writes, with the owner tag that it puts on the objects that it creates.
pub struct Job {
    pub owner_tag: OwnerTag,
    pub(crate) run: Run,
}

impl Job {
    /// The id under which this job is recorded as a user of shared edits.
    pub fn user_id(&self) -> &str {
        self.owner_tag.owner.stable_id()
    }
}

impl Deref for Job {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}
