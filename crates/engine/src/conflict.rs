//! Finds the objects that a graph wants and that belong to someone else.

use futures::future::try_join_all;

use crate::graph::Node;
use crate::{Claim, Error, ErrorKind, Graph, Job, OWNER_KEY, Owner, OwnerTag, Peers, Result, Run};

/// A wanted object that belongs to someone else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub reference: String,
    pub title: String,
}

impl Graph {
    /// Observes the owned objects other than bindings, and returns those that a create could not take over.
    pub async fn names_taken(&self, run: &Run) -> Result<Vec<Conflict>> {
        let is_named = |node: &Node| node.object.0.is_owned() && !node.is_binding;
        let named = self.nodes.iter().filter(|node| is_named(node));
        try_join_all(named.map(|node| node.object.look_for_new(run))).await?;
        let just_created = self.nodes.iter().filter(|node| node.is_just_created(run));
        let taken = self.taken_from_create(None).into_iter().chain(just_created);
        Ok(taken.filter(|node| is_named(node)).map(Node::conflict).collect())
    }

    /// Observes the bindings. If all of them belong to a resource that this one may be replacing, removes them from the
    /// graph and returns them.
    pub async fn withhold_bindings(&mut self, run: &Run) -> Result<Vec<Conflict>> {
        let bindings = Vec::from_iter((0..self.nodes.len()).filter(|index| self.nodes[*index].is_binding));
        try_join_all(bindings.iter().map(|index| self.nodes[*index].object.look(run))).await?;
        let taken = Vec::from_iter(self.taken_from_create(None).into_iter().map(Node::conflict));
        let can_wait = |index: &usize| {
            let node = &self.nodes[*index];
            node.part.is_with_namesake()
                && taken.contains(&node.conflict())
                && !self.nodes.iter().any(|later| later.after.contains(index))
        };
        if !bindings.iter().all(can_wait) {
            return Ok(Vec::new());
        }
        let withheld = bindings.into_iter().rev().map(|index| {
            let later = self.nodes.iter_mut().flat_map(|node| &mut node.after).filter(|it| **it > index);
            later.for_each(|later| *later -= 1);
            self.nodes.remove(index).conflict()
        });
        Ok(withheld.collect())
    }

    /// The reference and the title of each binding.
    pub fn bindings(&self) -> impl Iterator<Item = (String, String)> {
        let bindings = self.nodes.iter().filter(|node| node.is_binding);
        bindings.map(|node| (node.object.0.reference(), node.object.0.title()))
    }

    /// The objects that, when last observed, belonged neither to `owner` nor to an unfinished create.
    pub fn conflicts(&self, owner: Option<&Owner>) -> Vec<Conflict> {
        self.taken_from_create(owner).into_iter().map(Node::conflict).collect()
    }

    /// The claims of the objects whose create has not finished. A binding that follows other parts does not count: an
    /// earlier create of this resource would have left those parts too.
    pub(crate) fn unfinished(&self) -> Vec<Claim> {
        let counted = self.nodes.iter().filter(|node| !node.is_binding || node.after.is_empty());
        let claims = counted.filter_map(|node| node.object.0.claim());
        claims.filter(|claim| claim.owner_tag().is_some_and(|owner_tag| owner_tag.creating)).collect()
    }

    /// The objects that a create must not take over. A finished object can be taken over if another object of the same
    /// owner is unfinished, because that create stopped while it was finishing its owner tags.
    pub(crate) fn taken_from_create(&self, owner: Option<&Owner>) -> Vec<&Node> {
        let unfinished = self.unfinished();
        let successor = owner.or_else(|| Some(&unfinished.first()?.owner_tag()?.owner));
        let is_earlier_attempt = |owner_tag: &OwnerTag| {
            owner_tag.creating
                && successor.is_some_and(|successor| successor.stable_id() == owner_tag.owner.stable_id())
        };
        let is_taken = |node: &&Node| match node.object.0.claim() {
            Some(claim @ Claim::Owned(_)) => {
                !(owner.is_some_and(|owner| claim.is_of(owner))
                    || unfinished.iter().any(|other| claim.has_owner_of(other))
                    || claim.owner_tag().is_some_and(is_earlier_attempt))
            }
            _ => node.conflicting_user(successor).is_some(),
        };
        self.nodes.iter().filter(is_taken).collect()
    }
}

impl Node {
    /// Whether another create of this command has the object, and has [held back](Graph::hold_back_a_tag) its tag.
    pub(crate) fn is_just_created(&self, run: &Run) -> bool {
        let is_held_back = |peers: &Peers| peers.board().held_back.contains(&self.object.0.reference());
        self.object.0.claim().is_some() && run.peers().is_some_and(is_held_back)
    }

    /// The stable id of a resource other than `owner` whose shared edit conflicts with this part's.
    pub(crate) fn conflicting_user(&self, owner: Option<&Owner>) -> Option<String> {
        self.part
            .conflicting_users()
            .into_iter()
            .find(|user_id| owner.is_none_or(|owner| owner.stable_id() != user_id))
    }

    fn conflict(&self) -> Conflict {
        Conflict { reference: self.object.0.reference(), title: self.object.0.title() }
    }

    /// The error for an object that exists and belongs to someone else.
    pub(crate) fn refusal(&self) -> Error {
        let title = self.object.0.title();
        let in_use = || {
            let error =
                Error::new(format!("{title} is in use by another resource")).of_kind(ErrorKind::InUse);
            error.advise(
                "Keep it in only one of the two resources. If this resource replaces the other under \
                 create_before_destroy, remove that setting for one apply.",
            )
        };
        match self.object.0.claim() {
            Some(Claim::Shared(_)) => in_use().advise(format!(
                "If the other resource is no longer in any state, remove the annotation that ends in held-by.{}.",
                self.conflicting_user(None).unwrap_or_default()
            )),
            Some(Claim::Owned(Some(_))) if self.is_binding => in_use(),
            _ => Error::new(format!("{title} already exists and does not belong to this resource"))
                .of_kind(ErrorKind::Taken),
        }
    }

    /// The error for an object that the ledger lists, but that no longer names this resource as its owner or user.
    pub(crate) fn refusal_of_listed(&self, job: &Job) -> Error {
        match self.refusal() {
            error if error.kind == ErrorKind::InUse => error,
            error => error
                .advise(format!("If it only lost its tag, set {OWNER_KEY} = {} on it again.", job.owner_tag)),
        }
    }
}
