//! Parts with their types erased, each with its latest observation.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use crate::{Claim, Comparison, Job, NoteEdit, Notepad, Owner, OwnerTag, Part, Remote, Result, Run};

/// The latest observation of a part, for outputs and for the parts that come after it.
pub struct Seen<Live>(Arc<Mutex<Observed<Live>>>);

struct Observed<Live> {
    latest: Option<Arc<Live>>,
    watchers: Vec<Watcher<Live>>,
}

type Watcher<Live> = Box<dyn Fn(&Live) + Send>;

impl<Live> Seen<Live> {
    fn lock(&self) -> MutexGuard<'_, Observed<Live>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` before the first observation, and while the object does not exist.
    pub fn get(&self) -> Option<Arc<Live>> {
        self.lock().latest.clone()
    }

    fn set(&self, live: Option<Live>) {
        let mut observed = self.lock();
        if let Some(live) = &live {
            observed.watchers.iter().for_each(|watcher| watcher(live));
        }
        observed.latest = live.map(Arc::new);
    }

    /// Calls `watcher` with each observation that finds the object.
    pub(crate) fn watch(&self, watcher: impl Fn(&Live) + Send + 'static) {
        self.lock().watchers.push(Box::new(watcher));
    }
}

impl<Live> Default for Seen<Live> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Observed { latest: None, watchers: Vec::new() })))
    }
}

impl<Live> Clone for Seen<Live> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Any [`Remote`].
pub struct Object(pub(crate) Box<dyn AnyRemote>);

/// Finds the object behind a ledger entry, given its name and reference.
pub type Locate<'a> = &'a (dyn Fn(&str, &str) -> Result<Object> + Sync);

impl Object {
    pub fn new(remote: impl Remote) -> Self {
        Self(Box::new(Tracked { inner: remote, seen: Seen::default() }))
    }

    /// Whether only one resource can have it.
    pub fn is_owned(&self) -> bool {
        self.0.is_owned()
    }

    /// Observes the object, and retries transient errors.
    pub(crate) async fn look(&self, run: &Run) -> Result<()> {
        run.retry(|| self.0.refresh()).await.map_err(|error| error.about(self.0.title()))
    }

    /// As [`look`](Self::look), for an object that is probably missing.
    pub(crate) async fn look_for_new(&self, run: &Run) -> Result<()> {
        run.retry(|| self.0.refresh_unless(None)).await.map_err(|error| error.about(self.0.title()))
    }

    /// As [`look`](Self::look), but the latest observation stays if the object's claim has not changed.
    pub(crate) async fn check_claim(&self, run: &Run) -> Result<()> {
        run.retry(|| self.0.refresh_unless(self.0.claim())).await.map_err(|error| error.about(self.0.title()))
    }
}

pub(crate) struct Tracked<T, Live> {
    pub inner: T,
    pub seen: Seen<Live>,
}

/// [`Remote`] applied to the latest observation. If the object does not exist, there is nothing to tag, guard or
/// delete.
#[async_trait]
pub(crate) trait AnyRemote: Send + Sync {
    fn is_owned(&self) -> bool;
    fn reference(&self) -> String;
    fn title(&self) -> String;
    async fn refresh(&self) -> Result<()>;
    /// Observes the object unless a cheaper read [confirms](Remote::confirms) `expected`, which is `None` or its latest
    /// claim.
    async fn refresh_unless(&self, expected: Option<Claim>) -> Result<()>;
    fn leads(&self) -> Vec<String>;
    async fn follow(&self, leads: &[String]);
    fn claim(&self) -> Option<Claim>;
    /// Whether `owner` began to release the edit and did not finish. The other users no longer keep the edit for it.
    fn is_leaving(&self, owner: &Owner) -> bool;
    fn busy(&self) -> Option<String>;
    fn has_failed(&self) -> bool;
    async fn set_owner_tag(&self, owner_tag: Option<&OwnerTag>) -> Result<()>;
    fn notepad(&self) -> Option<Notepad>;
    async fn write_note(&self, edit: NoteEdit) -> Result<()>;
    async fn guard(&self) -> Result<()>;
    fn may_veto(&self) -> bool;
    async fn veto(&self) -> Result<()>;
    async fn delete(&self, job: &Job) -> Result<()>;
}

#[async_trait]
impl<R: Remote> AnyRemote for Tracked<R, R::Live> {
    fn is_owned(&self) -> bool {
        R::OWNED
    }

    fn reference(&self) -> String {
        self.inner.reference()
    }

    fn title(&self) -> String {
        self.inner.title()
    }

    async fn refresh(&self) -> Result<()> {
        self.seen.set(self.inner.observe().await?);
        Ok(())
    }

    async fn refresh_unless(&self, expected: Option<Claim>) -> Result<()> {
        if !self.inner.confirms(expected.as_ref()).await? {
            return self.refresh().await;
        }
        if expected.is_none() {
            self.seen.set(None);
        }
        Ok(())
    }

    fn leads(&self) -> Vec<String> {
        self.seen.get().map(|live| self.inner.leads(&live)).unwrap_or_default()
    }

    async fn follow(&self, leads: &[String]) {
        self.inner.follow(leads).await;
    }

    fn claim(&self) -> Option<Claim> {
        self.seen.get().map(|live| self.inner.claim(&live))
    }

    fn is_leaving(&self, owner: &Owner) -> bool {
        self.claim() != Some(Claim::Cleanup)
            && self.seen.get().is_some_and(|live| self.inner.users(&live).is_leaving(owner.stable_id()))
    }

    fn busy(&self) -> Option<String> {
        self.seen.get().and_then(|live| self.inner.busy(&live))
    }

    fn has_failed(&self) -> bool {
        self.seen.get().is_some_and(|live| self.inner.has_failed(&live))
    }

    async fn set_owner_tag(&self, owner_tag: Option<&OwnerTag>) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.set_owner_tag(&live, owner_tag).await
    }

    fn notepad(&self) -> Option<Notepad> {
        self.seen.get().and_then(|live| self.inner.notepad(&live))
    }

    async fn write_note(&self, edit: NoteEdit) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.write_note(&live, edit).await
    }

    async fn guard(&self) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.guard(&live).await
    }

    fn may_veto(&self) -> bool {
        R::MAY_VETO
    }

    async fn veto(&self) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.veto(&live).await
    }

    async fn delete(&self, job: &Job) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.delete(&live, job).await
    }
}

/// [`Part`] applied to the latest observation.
#[async_trait]
pub(crate) trait AnyPart: Send + Sync {
    fn compare(&self) -> Comparison;
    fn inputs(&self) -> Option<String>;
    fn conflicting_users(&self) -> Vec<String>;
    fn is_with_namesake(&self) -> bool;
    async fn prepare(&self) -> Result<()>;
    /// Creates or updates.
    async fn write(&self, job: &Job) -> Result<()>;
    async fn await_ready(&self, job: &Job) -> Result<()>;
    async fn conclude_create(&self, job: &Job) -> Result<()>;
}

#[async_trait]
impl<P: Part> AnyPart for Tracked<P, <P::Remote as Remote>::Live> {
    fn compare(&self) -> Comparison {
        self.seen.get().map(|live| self.inner.changes(&live)).unwrap_or_default()
    }

    fn inputs(&self) -> Option<String> {
        self.inner.inputs()
    }

    fn conflicting_users(&self) -> Vec<String> {
        self.seen.get().map(|live| self.inner.conflicting_users(&live)).unwrap_or_default()
    }

    fn is_with_namesake(&self) -> bool {
        self.seen.get().is_some_and(|live| self.inner.is_with_namesake(&live))
    }

    async fn prepare(&self) -> Result<()> {
        self.inner.prepare(self.seen.get().as_deref()).await
    }

    async fn write(&self, job: &Job) -> Result<()> {
        match self.seen.get() {
            Some(live) => self.inner.update(&live, job).await,
            None => self.inner.create(job).await,
        }
    }

    async fn await_ready(&self, job: &Job) -> Result<()> {
        let Some(live) = self.seen.get() else { return Ok(()) };
        self.inner.await_ready(&live, job).await
    }

    async fn conclude_create(&self, job: &Job) -> Result<()> {
        self.inner.conclude_create(job).await
    }
}
