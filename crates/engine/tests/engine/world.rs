//! A mocked service in memory, with owned and shared objects, whose writes can be made to fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use eks_engine::{
    Claim, Comparison, Error, Field, Job, NoteEdit, Notepad, Object, OwnerTag, Part, Remote, Result,
};
use tokio::sync::Notify;

pub const SIZE: Field = Field::new("size");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse,
    LoseReply,
    /// The write takes effect and the caller hangs, to be killed or interrupted.
    Hang,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    pub size: u32,
    pub owner_tag: Option<OwnerTag>,
    pub user_ids: BTreeSet<String>,
    pub tags: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct State {
    pub things: BTreeMap<String, Thing>,
    pub writes: Vec<String>,
    /// The number of the write that goes wrong, and how.
    pub fault: Option<(usize, Fault)>,
    /// How many reads after each write still show what was there before it.
    pub lag: usize,
    /// How many reads after a create show the object without its owner tag.
    pub tag_lag: usize,
    stale: BTreeMap<String, (usize, Option<Thing>)>,
    pub unreadable: bool,
    pub guarded: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct World {
    state: Arc<Mutex<State>>,
    pub hung: Arc<Notify>,
}

impl World {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn owned(&self, name: &str, size: u32) -> Wanted<true> {
        Wanted { at: At { world: self.clone(), name: name.to_owned() }, size }
    }

    /// Names of shared objects start with `shared`.
    pub fn shared(&self, name: &str) -> Wanted<false> {
        Wanted { at: At { world: self.clone(), name: name.to_owned() }, size: 0 }
    }

    pub fn locate(&self) -> impl Fn(&str, &str) -> Result<Object> + Sync {
        |_: &str, name: &str| match name.starts_with("shared") {
            true => Ok(Object::new(self.shared(name).at)),
            false => Ok(Object::new(self.owned(name, 0).at)),
        }
    }

    async fn write(
        &self,
        verb: &str,
        name: &str,
        change: impl FnOnce(&mut Option<Thing>) -> Result<()>,
    ) -> Result<()> {
        tokio::task::yield_now().await;
        let fault = {
            let mut state = self.state();
            let fault = state.fault.filter(|(at, _)| *at == state.writes.len()).map(|(_, fault)| fault);
            state.writes.push(format!("{verb} {name}"));
            if fault == Some(Fault::Refuse) {
                return Err(Error::new("refused"));
            }
            let before = state.things.get(name).cloned();
            let mut thing = before.clone();
            change(&mut thing)?;
            state.things.remove(name);
            state.things.extend(thing.map(|thing| (name.to_owned(), thing)));
            let stale = match state.things.get(name) {
                Some(new) if before.is_none() && state.tag_lag > 0 => {
                    (state.tag_lag, Some(Thing { owner_tag: None, ..new.clone() }))
                }
                _ => (state.lag, before),
            };
            state.stale.insert(name.to_owned(), stale);
            fault
        };
        match fault {
            Some(Fault::LoseReply) => Err(Error::new("no answer").transient_for(Error::PROPAGATION)),
            Some(Fault::Hang) => {
                self.hung.notify_one();
                std::future::pending().await
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct At<const OWNED: bool> {
    world: World,
    name: String,
}

pub struct Wanted<const OWNED: bool> {
    at: At<OWNED>,
    size: u32,
}

impl<const OWNED: bool> At<OWNED> {
    async fn edit(&self, verb: &str, change: impl FnOnce(&mut Thing)) -> Result<()> {
        let edit =
            |thing: &mut Option<Thing>| thing.as_mut().map(change).ok_or_else(|| Error::new("not found"));
        self.world.write(verb, &self.name, edit).await
    }
}

#[async_trait]
impl<const OWNED: bool> Remote for At<OWNED> {
    type Live = Thing;

    const OWNED: bool = OWNED;

    fn reference(&self) -> String {
        self.name.clone()
    }

    fn title(&self) -> String {
        format!("thing {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<Thing>> {
        let mut state = self.world.state();
        if state.unreadable {
            return Err(Error::new("denied"));
        }
        if let Some((left @ 1.., before)) = state.stale.get_mut(&self.name) {
            *left -= 1;
            return Ok(before.clone());
        }
        Ok(state.things.get(&self.name).cloned())
    }

    fn claim(&self, live: &Thing) -> Claim {
        if OWNED { Claim::Owned(live.owner_tag.clone()) } else { Claim::Shared(live.user_ids.clone()) }
    }

    async fn confirms(&self, claim: Option<&Claim>) -> Result<bool> {
        // Only roles have a cheaper read, so that both ways are tested.
        Ok(self.name.starts_with("role") && self.observe().await?.map(|it| self.claim(&it)).as_ref() == claim)
    }

    async fn set_owner_tag(&self, _: &Thing, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.edit("tag", |thing| thing.owner_tag = owner_tag.cloned()).await
    }

    fn notepad(&self, live: &Thing) -> Option<Notepad> {
        match self.name.as_str() {
            "release" => Some(Notepad::in_labels(&live.tags)),
            "shared-vpc" => Some(Notepad::in_tags(&live.tags).outlasting_its_part()),
            name => name.starts_with("role").then(|| Notepad::in_tags(&live.tags)),
        }
    }

    async fn write_note(&self, _: &Thing, NoteEdit { set, remove }: NoteEdit) -> Result<()> {
        let write = |thing: &mut Thing| {
            thing.tags.retain(|key, _| !remove.contains(key));
            thing.tags.extend(set);
        };
        self.edit("note", write).await
    }

    async fn guard(&self, _: &Thing) -> Result<()> {
        if self.world.state().guarded.contains(&self.name) { Err(Error::new("in use")) } else { Ok(()) }
    }

    async fn delete(&self, _: &Thing, job: &Job) -> Result<()> {
        let delete = |thing: &mut Option<Thing>| {
            thing.take_if(|thing| {
                thing.user_ids.remove(job.user_id());
                thing.user_ids.is_empty()
            });
            Ok(())
        };
        self.world.write("delete", &self.name, delete).await
    }
}

#[async_trait]
impl<const OWNED: bool> Part for Wanted<OWNED> {
    type Remote = At<OWNED>;

    fn remote(&self) -> &At<OWNED> {
        &self.at
    }

    fn compare(&self, live: &Thing, comparison: &mut Comparison) {
        comparison.mirror(SIZE, &self.size, &live.size);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let new = Thing {
            size: self.size,
            owner_tag: OWNED.then(|| job.owner_tag.clone()),
            user_ids: (!OWNED).then(|| job.user_id().to_owned()).into_iter().collect(),
            tags: BTreeMap::new(),
        };
        let create = |thing: &mut Option<Thing>| match thing.replace(new) {
            Some(_) => Err(Error::new("exists").transient_for(Error::PROPAGATION)),
            None => Ok(()),
        };
        self.at.world.write("create", &self.at.name, create).await
    }

    async fn update(&self, _: &Thing, job: &Job) -> Result<()> {
        let update = |thing: &mut Thing| {
            thing.size = self.size;
            thing.user_ids.extend((!OWNED).then(|| job.user_id().to_owned()));
        };
        self.at.edit("update", update).await
    }
}
