//! Creates and updates a graph's objects until they match their parts. Both create and update use this.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::graph::Node;
use crate::{Claim, Error, ErrorKind, Graph, Job, Ledger, Result, Run};

pub(crate) struct Convergence<'a> {
    pub graph: &'a Graph,
    pub job: &'a Job,
    ledger: Mutex<&'a mut Ledger>,
    /// Each part's claim before this job wrote. A stale read may show it again after a takeover.
    first_claims: Vec<Option<Claim>>,
    /// Whether this job may have created each part's object. A new object can be visible before its tags are.
    may_be_new: Vec<AtomicBool>,
}

/// The latest write to a part that the service accepted.
#[derive(Clone, Copy)]
enum Written {
    Nothing,
    Created(Instant),
    Updated(Instant),
}

/// What to do after one observation of a part.
enum Next {
    Done,
    Write,
    /// The service is working on the object. Wait until the deadline if necessary.
    Wait(String),
    /// The service does not show our write yet.
    Propagate(Instant, String),
}

impl<'a> Convergence<'a> {
    /// Every object of `graph` has been observed, and those that exist are `job`'s to take.
    pub fn new(graph: &'a Graph, job: &'a Job, ledger: &'a mut Ledger) -> Self {
        let first_claims = graph.nodes.iter().map(|node| node.object.0.claim()).collect();
        let may_be_new = graph.nodes.iter().map(|_| AtomicBool::new(false)).collect();
        Self { graph, job, ledger: Mutex::new(ledger), first_claims, may_be_new }
    }

    pub fn edit_ledger<T>(&self, edit: impl FnOnce(&mut Ledger) -> T) -> T {
        edit(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Starts each part when the parts before it are done. After a failure, it lets the running parts finish and starts
    /// no others.
    pub async fn run(&self) -> Result<()> {
        self.take_over().await?;
        let count = self.graph.nodes.len();
        let (mut awaited, mut followers) = (vec![0_usize; count], vec![Vec::new(); count]);
        for (index, awaited) in awaited.iter_mut().enumerate() {
            for earlier in self.before(index) {
                *awaited += 1;
                followers[earlier].push(index);
            }
        }
        let mut ready = Vec::from_iter((0..count).filter(|index| awaited[*index] == 0));
        let mut running = FuturesUnordered::new();
        let mut outcome = Ok(());
        loop {
            if outcome.is_ok() {
                running
                    .extend(ready.drain(..).map(|index| async move { (index, self.converge(index).await) }));
            }
            let Some((index, result)) = running.next().await else { return outcome };
            for &follower in &followers[index] {
                awaited[follower] -= 1;
                ready.extend((awaited[follower] == 0).then_some(follower));
            }
            outcome = outcome.and(result);
        }
    }

    /// The parts that have to be done first. During a create, a shared edit also waits for one owned part, because a
    /// resumed create learns its user id from that part's owner tag.
    fn before(&self, index: usize) -> impl Iterator<Item = usize> {
        let nodes = &self.graph.nodes;
        let anchor = nodes.iter().position(|node| node.object.0.is_owned() && node.after.is_empty());
        let needs_anchor = self.job.owner_tag.creating && !nodes[index].object.0.is_owned();
        nodes[index].after.iter().copied().chain(anchor.filter(|_| needs_anchor))
    }

    /// Writes our owner tag on the objects that exist. Finished objects come first, so that if this run is killed too,
    /// the remaining objects are still tagged as unfinished.
    async fn take_over(&self) -> Result<()> {
        let mut inherited = Vec::new();
        for (node, claim) in self.graph.nodes.iter().zip(&self.first_claims) {
            if let Some(Claim::Owned(owner_tag)) = claim
                && owner_tag.as_ref() != Some(&self.job.owner_tag)
            {
                inherited.push((owner_tag.as_ref().is_some_and(|owner_tag| owner_tag.creating), node));
            }
        }
        inherited.sort_by_key(|(creating, _)| *creating);
        for (_, node) in inherited {
            self.edit_ledger(|ledger| ledger.record(node));
            let tagged = self.job.retry(|| node.object.0.set_owner_tag(Some(&self.job.owner_tag))).await;
            tagged.map_err(|error| error.about(node.object.0.title()))?;
        }
        Ok(())
    }

    /// Waits for the owner tag of an untagged object that this job may have created.
    pub async fn await_owner_tag(&self, index: usize, run: &Run) -> Result<()> {
        let (object, may_be_new) = (&self.graph.nodes[index].object.0, &self.may_be_new[index]);
        let is_untagged = || object.claim() == Some(Claim::Owned(None));
        if is_untagged() && may_be_new.load(Ordering::Relaxed) {
            let look = || async { object.refresh().await.map(|()| (!is_untagged()).then_some(())) };
            let shown = run.poll_for("its owner tag", Error::PROPAGATION, look).await?;
            may_be_new.store(shown.is_some(), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Whether the latest observation of a part shows an owner other than us.
    pub fn is_foreign(&self, index: usize) -> bool {
        let claim = self.graph.nodes[index].object.0.claim();
        matches!(&claim, Some(owned @ Claim::Owned(_)) if !owned.is_of(&self.job.owner_tag.owner))
            && claim != self.first_claims[index]
    }

    async fn converge(&self, index: usize) -> Result<()> {
        let node = &self.graph.nodes[index];
        let (title, started) = (node.object.0.title(), Instant::now());
        tracing::info!("{}: converging {title}", node.name);
        let was_listed = self.edit_ledger(|ledger| ledger.lists(node));
        let mut written = Written::Nothing;
        let result = self.settle(index, &mut written).await;
        let word = if result.is_ok() { "converged" } else { "failed to converge" };
        tracing::info!("{}: {word} {title} in {} ms", node.name, started.elapsed().as_millis());

        // A create that the service refused left nothing. Any other failure may have left an object, so it stays
        // listed.
        let refused =
            matches!((&result, written), (Err(Error { kind: ErrorKind::Fatal, .. }), Written::Nothing));
        if refused && !was_listed && node.object.0.refresh().await.is_ok() && node.object.0.claim().is_none()
        {
            self.edit_ledger(|ledger| ledger.forget(&node.object));
        }
        result.map_err(|error| error.about(title))
    }

    /// Writes until an observation agrees with the part. An accepted write is never repeated: a
    /// stale read must not cause a second policy version or node roll.
    async fn settle(&self, index: usize, written: &mut Written) -> Result<()> {
        let (node, job) = (&self.graph.nodes[index], self.job);
        let (mut pacer, started) = (job.pacer(), Instant::now());
        if self.before(index).next().is_some() {
            match node.object.0.claim() {
                Some(_) => job.retry(|| node.object.0.refresh()).await?,
                None => job.retry(|| node.object.0.refresh_unless(None)).await?,
            }
        }
        loop {
            self.await_owner_tag(index, job).await?;
            if self.is_foreign(index) {
                return Err(Error::new("another run has taken this name").of_kind(ErrorKind::Taken));
            }
            if node.conflicting_user(Some(&job.owner_tag.owner)).is_some() {
                return Err(Error::new("another resource has just taken it").of_kind(ErrorKind::InUse));
            }
            self.edit_ledger(|ledger| ledger.record(node));
            match self.next(node, *written, started) {
                Next::Done if node.is_awaited_last => return Ok(()),
                Next::Done => return job.retry(|| node.part.await_ready(job)).await,
                Next::Wait(state) => pacer.while_waiting("it to accept changes", &state).await?,
                Next::Propagate(since, seen) if since.elapsed() < Error::PROPAGATION => {
                    pacer.while_waiting("the change to show", &seen).await?;
                }
                Next::Propagate(_, seen) => {
                    let error = Error::new(format!("the change was accepted but does not show: {seen}"));
                    return Err(error.advise("Something else may be undoing it."));
                }
                Next::Write => {
                    let existed = node.object.0.claim().is_some();
                    let result = job.unless_stopped(node.part.write(job)).await;
                    // An update may delete the object and create it again, and a failure may be a lost reply.
                    let was_refused = matches!(result, Err(Error { kind: ErrorKind::Fatal, .. }));
                    self.may_be_new[index].fetch_or(!was_refused, Ordering::Relaxed);
                    match result {
                        Ok(()) if existed => *written = Written::Updated(Instant::now()),
                        Ok(()) => *written = Written::Created(Instant::now()),
                        Err(error) => pacer.after_failure(error).await?,
                    }
                }
            }
            job.retry(|| node.object.0.refresh()).await?;
        }
    }

    fn next(&self, node: &Node, written: Written, started: Instant) -> Next {
        let Some(claim) = node.object.0.claim() else {
            return match written {
                Written::Nothing => Next::Write,
                Written::Created(at) | Written::Updated(at) => Next::Propagate(at, "not found".to_owned()),
            };
        };
        if let Some(state) = node.object.0.busy() {
            return Next::Wait(state);
        }
        let is_unclaimed = claim == Claim::Abandoned || !claim.is_of(&self.job.owner_tag.owner);
        if is_unclaimed && matches!(claim, Claim::Owned(_)) {
            return Next::Propagate(started, "the owner tag from before it was taken over".to_owned());
        }
        let is_unclaimed = is_unclaimed || node.object.0.is_leaving(&self.job.owner_tag.owner);
        let difference =
            node.part.compare().summary().or_else(|| {
                is_unclaimed.then(|| "this resource is not recorded as one of its users".to_owned())
            });
        match (difference, written) {
            (None, _) => Next::Done,
            (Some(difference), Written::Updated(at)) => Next::Propagate(at, difference),
            (Some(_), _) => Next::Write,
        }
    }
}
