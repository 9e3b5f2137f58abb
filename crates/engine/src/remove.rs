use std::collections::BTreeMap;
use std::time::Instant;

use futures::future::{join_all, try_join_all};

use crate::ledger::Leftover;
use crate::{Claim, Graph, Job, Ledger, Locate, Object, Owner, OwnerTag, Result, Run, notes};

/// Deletes every part in `ledger`, last stage first. After a failure the ledger lists what is left.
pub async fn destroy(ledger: &mut Ledger, locate: Locate<'_>, run: &Run) -> Result<()> {
    // Under create_before_destroy, the successor of a failed create has taken over what it wants.
    let taken_over = ledger.owner.as_ref().zip(run.peers()).and_then(|(it, peers)| peers.record_destroy(it));
    ledger.parts.retain(|_, entry| taken_over.as_ref().is_none_or(|it| !it.contains(&entry.reference)));

    let mut removal = Removal::new(&Graph::default(), ledger, locate)?;
    removal.look(run).await?;
    notes::recover(&Graph::default(), &mut removal.leftovers, ledger, locate, run).await?;
    let claims: Vec<_> = removal.leftovers.iter().filter_map(|left| left.object.0.claim()).collect();
    let owner = ledger.owner.clone().unwrap_or_else(|| Owner::succeeding(&claims));
    let is_in_another_state = |claim: &Claim| {
        claim.succeeds(&owner) && claim.owner_tag().is_some_and(|owner_tag| !owner_tag.creating)
    };
    if !removal.imported && claims.iter().any(is_in_another_state) {
        // The new owner has inherited the shared edits and the cleanup steps along with the objects.
        ledger.parts.clear();
        run.warn("another resource has imported or resumed this one, so it was left alone".to_owned());
        return Ok(());
    }
    let job = Job { owner_tag: OwnerTag { owner, creating: false }, run: run.clone() };
    removal.guard(&job).await?;
    removal.run(ledger, &job).await
}

/// Deletes an object that the service failed to create, under the owner id of the create that asked for it.
pub(crate) async fn delete_failed(object: &Object, run: &Run) -> Result<()> {
    let Some(Claim::Owned(Some(owner_tag))) = object.0.claim() else { return Ok(()) };
    let job = Job { owner_tag, run: run.clone() };
    let deleted = async {
        job.retry(|| object.0.guard()).await?;
        Removal::default().delete(object, &job).await
    };
    deleted.await.map_err(|error| error.about(object.0.title()))
}

/// Removes the parts of a ledger that a graph does not want.
#[derive(Default)]
pub(crate) struct Removal {
    pub leftovers: Vec<Leftover>,
    handed_over: Vec<String>,
    /// Imported objects do not have our owner tag yet. By importing them, the user has said that they are ours.
    imported: bool,
}

impl Removal {
    pub fn new(graph: &Graph, ledger: &Ledger, locate: Locate) -> Result<Self> {
        let leftovers = ledger.leftovers(graph, locate)?;
        Ok(Self { leftovers, handed_over: graph.handed_over.clone(), imported: ledger.owner.is_none() })
    }

    pub async fn look(&self, run: &Run) -> Result<()> {
        try_join_all(self.leftovers.iter().map(|left| left.object.look(run))).await.map(drop)
    }

    /// Splits off the bindings that another operation is waiting for, so that they can be released first. Otherwise two
    /// resources that swap their bindings would wait for each other.
    pub fn take_awaited(&mut self, run: &Run) -> Self {
        let is_awaited =
            |left: &mut Leftover| run.peers().is_some_and(|it| it.awaits(&left.object.0.reference()));
        let leftovers = self.leftovers.extract_if(.., is_awaited).collect();
        Self { leftovers, handed_over: self.handed_over.clone(), imported: self.imported }
    }

    /// Runs every guard, and writes nothing.
    pub async fn guard(&self, job: &Job) -> Result<()> {
        let is_to_be_deleted =
            |left: &&Leftover| self.is_ours(&left.object, job) && !self.handed_over.contains(&left.name);
        let guards = self.leftovers.iter().filter(is_to_be_deleted).map(|Leftover { object, .. }| async {
            job.retry(|| object.0.guard()).await.map_err(|error| error.about(object.0.title()))
        });
        try_join_all(guards).await.map(drop)
    }

    pub async fn run(&self, ledger: &mut Ledger, job: &Job) -> Result<()> {
        // A stage's cleanup steps come before its objects. If a step is interrupted, those objects keep the resource in
        // the state, and the next destroy repeats the step.
        let mut waves: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for left in &self.leftovers {
            waves.entry((left.stage, left.object.0.claim() == Some(Claim::Cleanup))).or_default().push(left);
        }
        for wave in waves.into_values().rev() {
            let results = join_all(wave.iter().map(|left| self.remove(left, job))).await;
            for (Leftover { object, .. }, _) in wave.iter().zip(&results).filter(|(_, result)| result.is_ok())
            {
                ledger.forget(object);
                // An object that was released a moment ago may already have its next owner.
                let was_released = job.peers().is_some_and(|peers| peers.has_released(&object.0.reference()));
                if matches!(object.0.claim(), Some(Claim::Owned(_)))
                    && !self.is_ours(object, job)
                    && !was_released
                {
                    let title = object.0.title();
                    job.warn(format!(
                        "{title} does not carry this resource's owner tag, so it was left alone"
                    ));
                }
            }
            results.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn is_ours(&self, object: &Object, job: &Job) -> bool {
        let imported = |claim: &Claim| self.imported && matches!(claim, Claim::Owned(_));
        object.0.claim().is_some_and(|claim| claim.is_of(&job.owner_tag.owner) || imported(&claim))
    }

    async fn remove(&self, Leftover { name, object, .. }: &Leftover, job: &Job) -> Result<()> {
        let (title, started) = (object.0.title(), Instant::now());
        tracing::info!("{name}: removing {title}");
        notes::erase(object, self.handed_over.contains(name), job).await?;
        // Since the import, another resource may have claimed the object that this one hands over.
        let owner = &job.owner_tag.owner;
        let has_our_tag = object
            .0
            .claim()
            .is_some_and(|claim| claim.is_of(owner) || self.imported && claim.succeeds(owner));
        let was_ours = self.is_ours(object, job);
        let result = match self.handed_over.contains(name) {
            true if has_our_tag => job.retry(|| object.0.set_owner_tag(None)).await,
            true => Ok(()),
            false => self.delete(object, job).await,
        };
        if let Some(peers) = job.peers().filter(|_| was_ours && result.is_ok()) {
            peers.record_release(object.0.reference());
        }
        let word = if result.is_ok() { "removed" } else { "failed to remove" };
        tracing::info!("{name}: {word} {title} in {} ms", started.elapsed().as_millis());
        result.map_err(|error| error.about(title))
    }

    /// Checks the live owner tag before each attempt, and returns when the object is seen to be gone.
    async fn delete(&self, object: &Object, job: &Job) -> Result<()> {
        let mut pacer = job.pacer();
        let mut accepted = false;
        job.retry(|| object.0.refresh_unless(object.0.claim())).await?;
        loop {
            let may_stay = matches!(object.0.claim(), Some(Claim::Abandoned | Claim::Cleanup));
            if !self.is_ours(object, job) || (accepted && may_stay) {
                return Ok(());
            }
            // A cleanup step has no object to wait for.
            let busy = object.0.busy().filter(|_| object.0.claim() != Some(Claim::Cleanup));
            if let Some(state) = busy.or_else(|| accepted.then(|| "it still exists".to_owned())) {
                pacer.while_waiting("it to be deleted", &state).await?;
            } else if let Err(error) = job.unless_stopped(object.0.delete(job)).await {
                pacer.after_failure(error).await?;
            } else {
                accepted = true;
            }
            // A deletion may have failed because of something that the earlier observation lacks.
            job.retry(|| if accepted { object.0.refresh_unless(None) } else { object.0.refresh() }).await?;
        }
    }
}
