//! The two traits that a kind of part implements.

use async_trait::async_trait;

use crate::{Claim, Comparison, Job, NoteEdit, Notepad, OwnerTag, Result, Users};

/// Where an object lives. That is enough to find or delete the object, so a destroy works from the ledger alone,
/// whatever has become of the arguments or the cluster.
///
/// A method that fails with a transient error is called again after a fresh `observe`.
#[async_trait]
pub trait Remote: Clone + Send + Sync + 'static {
    type Live: Send + Sync + 'static;

    /// Whether [`claim`](Self::claim) gives [`Claim::Owned`].
    const OWNED: bool = true;

    /// Whether it has a [`veto`](Self::veto). A plan to destroy reads only the parts that do.
    const MAY_VETO: bool = false;

    /// The ARN or object reference in `parts`. It is known before the object exists, unless it contains an
    /// [`AssignedId`](crate::AssignedId) or something else that an observation completes.
    fn reference(&self) -> String;

    /// How messages name the object: `role "web"`.
    fn title(&self) -> String;

    /// Reads, and never writes. Only the service's own "not found" is `None`.
    async fn observe(&self) -> Result<Option<Self::Live>>;

    fn claim(&self, live: &Self::Live) -> Claim;

    /// Whether a read that is cheaper than [`observe`](Self::observe) shows this claim, or for `None` that the object is
    /// missing. If so, the engine keeps its earlier observation, so a kind that can be [`busy`](Self::busy) cannot use this.
    async fn confirms(&self, _claim: Option<&Claim>) -> Result<bool> {
        Ok(false)
    }

    /// What an observation had to find out before it could read the rest, such as the objects that a release lists.
    fn leads(&self, _live: &Self::Live) -> Vec<String> {
        Vec::new()
    }

    /// Sends the requests for the leads of an earlier observation, so that [`Reads`](crate::Reads) has their answers.
    async fn follow(&self, _leads: &[String]) {}

    /// The record of who needs the edit, if the object is [shared](crate::Shared).
    fn users(&self, _live: &Self::Live) -> Users {
        Users::default()
    }

    /// Why the object accepts no writes just now, such as `CREATING`. The engine waits until it does.
    fn busy(&self, _live: &Self::Live) -> Option<String> {
        None
    }

    /// Whether the service failed to create the object. A resumed create deletes such an object first.
    fn has_failed(&self, _live: &Self::Live) -> bool {
        false
    }

    /// Sets or removes the owner tag. It is called only for an owned object.
    async fn set_owner_tag(&self, _live: &Self::Live, _owner_tag: Option<&OwnerTag>) -> Result<()> {
        Ok(())
    }

    /// Where an update can note the parts that it is about to add. It must be something that [`observe`](Self::observe)
    /// reads anyway, and that can change without restarting anything.
    fn notepad(&self, _live: &Self::Live) -> Option<Notepad> {
        None
    }

    /// Edits the note. It is called only for an object that has a [`notepad`](Self::notepad).
    async fn write_note(&self, _live: &Self::Live, _edit: NoteEdit) -> Result<()> {
        Ok(())
    }

    /// Refuses a deletion that would do harm. Every guard runs before anything is deleted.
    async fn guard(&self, _live: &Self::Live) -> Result<()> {
        Ok(())
    }

    /// Fails the plan of a destroy that would be refused whatever else the same apply deletes first. It does not
    /// replace the [`guard`](Self::guard), since things may change after the plan.
    async fn veto(&self, _live: &Self::Live) -> Result<()> {
        Ok(())
    }

    /// Deletes an owned object, or releases a shared edit. The engine then observes the result.
    async fn delete(&self, live: &Self::Live, job: &Job) -> Result<()>;
}

pub(crate) type Live<P> = <<P as Part>::Remote as Remote>::Live;

/// An object as the arguments describe it.
#[async_trait]
pub trait Part: Send + Sync + 'static {
    type Remote: Remote;

    fn remote(&self) -> &Self::Remote;

    /// Records each way in which `live` differs in meaning from what is wanted.
    fn compare(&self, live: &Live<Self>, comparison: &mut Comparison);

    /// What [`compare`](Self::compare) finds, so that an update need not compare a field again.
    fn changes(&self, live: &Live<Self>) -> Comparison {
        let mut comparison = Comparison::default();
        self.compare(live, &mut comparison);
        comparison
    }

    /// A digest of all that is wanted of the object. While it stays, so does the output that has the part's name.
    fn inputs(&self) -> Option<String> {
        None
    }

    /// The users of a shared object whose edit conflicts with this one. The engine ignores this resource's own id.
    fn conflicting_users(&self, _live: &Live<Self>) -> Vec<String> {
        Vec::new()
    }

    /// Whether a binding belongs to a resource whose generated name differs from this one's only in its digest.
    fn is_with_namesake(&self, _live: &Live<Self>) -> bool {
        false
    }

    /// Checks for anything that would make the writes fail. Every part is prepared before any part writes.
    async fn prepare(&self, _live: Option<&Live<Self>>) -> Result<()> {
        Ok(())
    }

    /// Creates the object, with `job.owner_tag` on it from the first call. Any difference that remains is left to
    /// [`update`](Self::update).
    async fn create(&self, job: &Job) -> Result<()>;

    /// Removes the differences. On a shared object, also records `job.user_id()`.
    async fn update(&self, live: &Live<Self>, job: &Job) -> Result<()>;

    /// Waits until the parts that come after this one can rely on it.
    async fn await_ready(&self, _live: &Live<Self>, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Runs on an owned part after a create has converged every part, and before this part's owner tag is finished.
    async fn conclude_create(&self, _job: &Job) -> Result<()> {
        Ok(())
    }
}

/// A part that has no object of its own, and only acts in a destroy.
pub trait CleanupStep: Remote<Live = ()> {}

#[async_trait]
impl<S: CleanupStep> Part for S {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, _: &(), _: &mut Comparison) {}

    async fn create(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    async fn update(&self, _: &(), _: &Job) -> Result<()> {
        Ok(())
    }
}
