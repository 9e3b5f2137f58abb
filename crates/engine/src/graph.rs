use std::collections::BTreeSet;

use futures::future::try_join_all;

use crate::tracked::{AnyPart, Tracked};
use crate::{AssignedId, Job, Object, Part, Remote, Result, Run, Seen};

/// The parts of one resource and their order. A part can only follow parts added before it, so
/// there are no cycles.
#[derive(Default)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) handed_over: Vec<String>,
    pub(crate) holds_back_a_tag: bool,
}

pub(crate) struct Node {
    pub name: String,
    pub object: Object,
    pub part: Box<dyn AnyPart>,
    pub after: Vec<usize>,
    /// The length of the longest chain of parts before it.
    pub stage: u32,
    /// The path of the arguments that its fields mirror.
    pub mirrors: Option<String>,
    pub is_binding: bool,
    pub is_placeholder: bool,
    pub keeps_resource: bool,
    pub may_vanish: bool,
    pub is_awaited_last: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct PartId(usize);

/// A part that has just been added to a graph.
pub struct Placed<'a, Live> {
    graph: &'a mut Graph,
    index: usize,
    seen: Seen<Live>,
}

impl Graph {
    /// Adds `part` under `name`, its key in `parts` and `drift`.
    pub fn add<P: Part>(
        &mut self,
        name: impl Into<String>,
        part: P,
    ) -> Placed<'_, <P::Remote as Remote>::Live> {
        let seen = Seen::default();
        self.nodes.push(Node {
            name: name.into(),
            object: Object(Box::new(Tracked { inner: part.remote().clone(), seen: seen.clone() })),
            part: Box::new(Tracked { inner: part, seen: seen.clone() }),
            after: Vec::new(),
            stage: 0,
            mirrors: None,
            is_binding: false,
            is_placeholder: false,
            keeps_resource: false,
            may_vanish: false,
            is_awaited_last: false,
        });
        Placed { index: self.nodes.len() - 1, graph: self, seen }
    }

    /// Hands the ledger's part `name` over to the user. Its owner tag is removed, and its object is not deleted.
    pub fn hand_over(&mut self, name: impl Into<String>) {
        self.handed_over.push(name.into());
    }

    pub fn part_named(&self, name: &str) -> Option<PartId> {
        self.nodes.iter().position(|node| node.name == name).map(PartId)
    }

    /// Moves `part` to `stage` unless it has a later one. A destroy then deletes it before the parts of earlier stages,
    /// although a create does not wait for those. Call this before any part is placed after `part`.
    pub fn raise(&mut self, PartId(index): PartId, stage: u32) {
        self.nodes[index].stage = self.nodes[index].stage.max(stage);
    }

    pub(crate) fn references(&self) -> BTreeSet<String> {
        self.nodes.iter().map(|node| node.object.0.reference()).collect()
    }

    pub(crate) async fn look(&self, run: &Run) -> Result<()> {
        try_join_all(self.nodes.iter().map(|node| node.object.look(run))).await.map(drop)
    }

    /// As [`look`](Self::look), for objects that are probably missing.
    pub(crate) async fn look_for_new(&self, run: &Run) -> Result<()> {
        try_join_all(self.nodes.iter().map(|node| node.object.look_for_new(run))).await.map(drop)
    }

    pub(crate) async fn prepare(&self, run: &Run) -> Result<()> {
        let prepared = self.nodes.iter().map(|node| async {
            run.retry(|| node.part.prepare()).await.map_err(|error| error.about(node.object.0.title()))
        });
        try_join_all(prepared).await.map(drop)
    }

    pub(crate) async fn await_last(&self, job: &Job) -> Result<()> {
        let awaited = self.nodes.iter().filter(|node| node.is_awaited_last).map(|node| async {
            job.retry(|| node.part.await_ready(job)).await.map_err(|error| error.about(node.object.0.title()))
        });
        try_join_all(awaited).await.map(drop)
    }
}

impl<Live> Placed<'_, Live> {
    /// Makes the part wait for the `earlier` parts. On destroy, it is deleted before them.
    pub fn after(self, earlier: impl IntoIterator<Item = PartId>) -> Self {
        for PartId(index) in earlier {
            let stage = self.graph.nodes[index].stage + 1;
            let node = &mut self.graph.nodes[self.index];
            node.after.push(index);
            node.stage = node.stage.max(stage);
        }
        self
    }

    /// Binds the part's [mirrored fields](crate::Comparison::mirror) to the arguments under `path`, which is empty for
    /// the top level.
    pub fn mirrors(self, path: &str) -> Self {
        self.graph.nodes[self.index].mirrors = Some(path.to_owned());
        self
    }

    /// Makes the part a *binding*: something that only one resource can have at a time and that passes between
    /// resources, such as the role of a service account.
    pub fn binding(self) -> Self {
        self.graph.nodes[self.index].is_binding = true;
        self
    }

    /// Leaves the part out of the ledger of a finished create, for [`conclude`](crate::conclude()) to delete. A
    /// placeholder carries the owner tag of a resource that owns nothing else, so that the next create finds the shared
    /// edits of a killed one.
    pub fn placeholder(self) -> Self {
        self.graph.nodes[self.index].is_placeholder = true;
        self
    }

    /// Keeps the resource in the state for as long as this object exists, even if nothing on it names the resource.
    pub fn keeps_resource(self) -> Self {
        self.graph.nodes[self.index].keeps_resource = true;
        self
    }

    /// Lets a create succeed although the object has deleted itself by the end, as a finished Job may.
    pub fn may_vanish(self) -> Self {
        self.graph.nodes[self.index].may_vanish = true;
        self
    }

    /// Waits for the part to be ready only after the unwanted parts are deleted, because they may be in its way.
    pub fn awaited_last(self) -> Self {
        self.graph.nodes[self.index].is_awaited_last = true;
        self
    }

    /// Sets `id` from each observation that finds this part's object. It can be the object's own id, or an id that
    /// follows from the object, as an OIDC provider's ARN follows from its cluster.
    pub fn assigns<T: Clone + Send + 'static>(
        self,
        id: &AssignedId<T>,
        read: impl Fn(&Live) -> Option<T> + Send + 'static,
    ) -> Self {
        let id = id.clone();
        self.seen.watch(move |live| id.set(read(live)));
        self
    }

    pub fn id(&self) -> PartId {
        PartId(self.index)
    }

    pub fn seen(&self) -> Seen<Live> {
        self.seen.clone()
    }
}
