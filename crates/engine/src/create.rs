use futures::future::{join_all, try_join};

use crate::converge::Convergence;
use crate::graph::Node;
use crate::ledger::spare_wanted;
use crate::release_wait::ReleaseWait;
use crate::remove::{Removal, delete_failed};
use crate::{Claim, Error, ErrorKind, Graph, Job, Ledger, Locate, Owner, OwnerTag, Result, Run};

/// Creates the objects of `graph`, or takes over those of a create that was killed.
///
/// Whatever the result, `ledger` lists what the state must keep. If it lists nothing, this resource has no objects.
/// After a failure, the owner tags still say that the create is unfinished.
pub async fn create(graph: &Graph, ledger: &mut Ledger, run: &Run) -> Result<()> {
    create_and_remove(graph, ledger, Removal::default(), run).await
}

/// Finishes the failed create that left `ledger`, and removes the parts that `graph` no longer wants.
pub async fn resume(graph: &Graph, ledger: &mut Ledger, locate: Locate<'_>, run: &Run) -> Result<()> {
    let removal = Removal::new(graph, ledger, locate)?;
    create_and_remove(graph, ledger, removal, run).await
}

/// Creates objects that no state can record now. They stay tagged as unfinished, so the next create takes them over.
pub async fn create_for_next_apply(graph: &Graph, run: &Run) -> Result<()> {
    let mut ledger = Ledger::default();
    let job = begin(graph, &mut ledger, &mut Removal::default(), run).await?;
    Convergence::new(graph, &job, &mut ledger).run().await
}

async fn create_and_remove(
    graph: &Graph,
    ledger: &mut Ledger,
    mut removal: Removal,
    run: &Run,
) -> Result<()> {
    let job = begin(graph, ledger, &mut removal, run).await?;
    let convergence = Convergence::new(graph, &job, ledger);
    let mut converged = convergence.run().await;
    if converged.is_ok() {
        let mut rest = convergence.edit_ledger(|ledger| ledger.clone());
        spare_wanted(&mut removal.leftovers, graph);
        converged = removal.run(&mut rest, &job).await;
        convergence.edit_ledger(|ledger| *ledger = rest);
    }
    if converged.is_ok() {
        converged = graph.await_last(&job).await;
    }
    if let Err(error) = converged {
        // This only drops from the ledger what another run has taken over. The first failure is the one to report.
        drop(kept(&convergence, &Run::wrap_up()).await);
        return Err(error);
    }
    match finish(&convergence, run).await {
        // Every part works by now. Stopping with some owner tags finished would taint the resource, and the next apply
        // would delete it.
        Err(error) if error.kind == ErrorKind::Stopped => finish(&convergence, &Run::wrap_up()).await?,
        finished => finished?,
    }
    if let Some((node, peers)) = graph.held_back().zip(run.peers()) {
        peers.board().held_back.insert(node.object.0.reference());
    }
    convergence.edit_ledger(|ledger| {
        ledger.is_unfinished = false;
        graph.nodes.iter().filter(|node| node.is_placeholder).for_each(|node| ledger.forget(&node.object));
    });
    Ok(())
}

/// Checks names, chooses the owner id and runs the guards. It writes only to delete objects whose creation failed.
async fn begin(graph: &Graph, ledger: &mut Ledger, removal: &mut Removal, run: &Run) -> Result<Job> {
    try_join(graph.look_for_new(run), removal.look(run)).await?;
    spare_wanted(&mut removal.leftovers, graph);
    await_names(graph, ledger.owner.as_ref(), run).await?;
    let owner = ledger.owner.clone().unwrap_or_else(|| Owner::succeeding(&graph.unfinished()));
    let job = Job { owner_tag: OwnerTag { owner: owner.clone(), creating: true }, run: run.clone() };
    if let Some(peers) = run.peers() {
        peers.record_create(&owner, graph.references());
    }
    while let Some(node) = graph.nodes.iter().find(|node| has_failed(node)) {
        delete_failed(&node.object, run).await?;
        // Deleting one object can delete another: EKS deletes a node group's access entry with the group.
        graph.look(run).await?;
    }
    try_join(removal.guard(&job), graph.prepare(run)).await?;
    (ledger.owner, ledger.is_unfinished) = (Some(owner), true);
    Ok(job)
}

fn has_failed(node: &Node) -> bool {
    node.object.0.has_failed() && node.object.0.claim().is_some_and(|claim| claim.owner_tag().is_some())
}

/// Fails if a wanted object is in another resource's state, unless this same Terraform command releases it.
async fn await_names(graph: &Graph, owner: Option<&Owner>, run: &Run) -> Result<()> {
    let is_being_destroyed = |node: &&Node| {
        let owner_tag = node.object.0.claim().as_ref().and_then(Claim::owner_tag).cloned();
        owner_tag.zip(run.peers()).is_some_and(|(owner_tag, peers)| peers.is_destroying(&owner_tag.owner))
    };
    let mut wait = ReleaseWait::new(run);
    loop {
        let mut taken = graph.taken_from_create(owner);
        taken.extend(graph.nodes.iter().filter(|node| is_being_destroyed(node) || node.is_just_created(run)));
        if !wait.should_retry(&taken).await? {
            return taken.first().map_or(Ok(()), |node| Err(node.refusal()));
        }
        graph.look(run).await?;
    }
}

/// The listed objects that are still ours. Those that another run has taken over meanwhile are forgotten.
async fn kept<'a>(convergence: &Convergence<'a>, run: &Run) -> Result<Vec<&'a Node>> {
    let owner = &convergence.job.owner_tag.owner;
    let listed = |node| convergence.edit_ledger(|ledger| ledger.lists(node));
    let nodes = convergence.graph.nodes.iter().enumerate();
    let owned: Vec<_> = nodes.filter(|(_, node)| node.object.0.is_owned() && listed(node)).collect();
    let looks = owned.iter().map(|(index, node)| async {
        node.object.check_claim(run).await?;
        convergence.await_owner_tag(*index, run).await.map_err(|error| error.about(node.object.0.title()))
    });
    let mut results = join_all(looks).await;

    let (lost, kept): (Vec<_>, Vec<_>) =
        owned.into_iter().partition(|(index, _)| convergence.is_foreign(*index));
    for (_, node) in lost {
        let error =
            Error::new("another run took it over while this one was creating it; nothing was deleted");
        let error = error.of_kind(ErrorKind::Taken).about(node.object.0.title());
        if node.object.0.claim().is_some_and(|claim| claim.succeeds(owner)) {
            // The successor has inherited our shared edits too, so keeping a state could only do harm.
            convergence.edit_ledger(|ledger| ledger.parts.clear());
            return Err(error);
        }
        convergence.edit_ledger(|ledger| ledger.forget(&node.object));
        results.push(Err(error));
    }
    results.into_iter().collect::<Result<()>>()?;
    Ok(kept.into_iter().map(|(_, node)| node).collect())
}

/// Removes the `creating.` prefix from the owner tags, except one that is held back.
async fn finish(convergence: &Convergence<'_>, run: &Run) -> Result<()> {
    let kept = kept(convergence, run).await?;
    let owner = convergence.job.owner_tag.owner.clone();
    let finished = Job { owner_tag: OwnerTag { owner, creating: false }, run: run.clone() };
    let tagged = kept.iter().map(|node| async {
        let object = &node.object.0;
        match object.claim() {
            None if node.may_vanish => return Ok(()),
            None => run.retry(|| reappear(node)).await?,
            Some(_) => {}
        }
        let about_it = |error: Error| error.about(object.title());
        run.retry(|| node.part.conclude_create(&finished)).await.map_err(about_it)?;
        if convergence.graph.held_back().is_some_and(|held_back| held_back.name == node.name) {
            return Ok(());
        }
        run.retry(|| object.set_owner_tag(Some(&finished.owner_tag))).await.map_err(about_it)
    });
    join_all(tagged).await.into_iter().collect()
}

/// An eventually consistent service may report an object as missing after it has shown the object.
async fn reappear(node: &Node) -> Result<()> {
    node.object.0.refresh().await?;
    let missing = || Error::new("not found").about(node.object.0.title()).transient_for(Error::PROPAGATION);
    node.object.0.claim().map(drop).ok_or_else(missing)
}
