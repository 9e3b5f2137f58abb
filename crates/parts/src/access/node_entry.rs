//! The access entry of a node's role, which several resources may need.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use eks_engine::{
    Claim, Comparison, Edit, Edits, Error, Job, OWNER_KEY, Part, Remote, Result, Reverted, Shared, Users,
    acquire, release,
};

use super::entry::{EntryAt, LiveEntry, Mapping, Policies};
use super::nodes::{NodeKind, serves_managed_group};
use crate::FromReference;
use crate::clients::Aws;

pub(super) const KIND: &str = "node-entry";
const AUTO_MODE_POLICY: &str = "AmazonEKSAutoNodePolicy";

#[derive(Clone)]
pub struct NodeEntry {
    pub at: EntryAt,
    pub kind: NodeKind,
    /// If the role is deleted with this resource, its entry is deleted too, even if EKS created the entry.
    pub is_own_role: bool,
}

impl FromReference for NodeEntry {
    /// Releasing the entry needs neither the kind of node nor the role's owner.
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        Some(Self { at: EntryAt::parse(aws, reference, KIND)?, kind: NodeKind::Linux, is_own_role: false })
    }
}

impl NodeEntry {
    /// Refuses an entry of another type, and returns whether there is an entry.
    pub async fn check(&self) -> Result<bool> {
        self.at.read().await?.map_or(Ok(false), |live| self.check_type(&live).map(|()| true))
    }

    /// A stale entry lets nobody in, so its type does not matter.
    fn check_type(&self, live: &LiveEntry) -> Result<()> {
        let mapped =
            if live.is_stale { Some(self.kind) } else { NodeKind::of_entry_type(&live.mapping.kind) };
        self.kind.must_be(
            mapped,
            &self.at.principal,
            &format!("an access entry of type {}", live.mapping.kind),
        )
    }

    /// A new entry can be visible before its tags are, and without them it looks like someone else's.
    async fn await_users(&self, job: &Job) -> Result<()> {
        let look =
            || async { Ok(self.at.read().await?.filter(|live| !self.users(live).user_ids.is_empty())) };
        job.poll_for("its tags", Error::PROPAGATION, look).await.map(drop)
    }

    fn lacks_policy(&self, live: &LiveEntry) -> bool {
        self.kind == NodeKind::AutoMode && !live.policies.contains_key(AUTO_MODE_POLICY)
    }

    fn mapping(&self, tags: impl IntoIterator<Item = (String, String)>) -> Mapping {
        Mapping {
            kind: self.kind.entry_type().to_owned(),
            tags: tags.into_iter().collect(),
            ..Mapping::default()
        }
    }
}

#[async_trait]
impl Remote for NodeEntry {
    type Live = LiveEntry;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        self.at.reference(KIND)
    }

    fn title(&self) -> String {
        self.at.title()
    }

    async fn observe(&self) -> Result<Option<LiveEntry>> {
        self.at.read().await
    }

    fn claim(&self, live: &LiveEntry) -> Claim {
        self.users(live).claim()
    }

    fn users(&self, live: &LiveEntry) -> Users {
        Users::read_inline(KIND, &live.mapping.tags)
    }

    async fn delete(&self, live: &LiveEntry, job: &Job) -> Result<()> {
        release(self, live, job).await
    }
}

#[async_trait]
impl Shared for NodeEntry {
    async fn record(&self, live: &LiveEntry, changes: Edits, _: &Job) -> Result<()> {
        self.at.retag(live, changes.into()).await
    }

    async fn revert(&self, live: &LiveEntry, _: Edits, _: &Job) -> Result<Reverted> {
        if live.mapping.tags.contains_key(OWNER_KEY) || serves_managed_group(&self.at).await? {
            return Ok(Reverted::Wholly);
        }
        self.at.delete().await.map(|()| Reverted::WithRecord)
    }
}

#[async_trait]
impl Edit for NodeEntry {
    fn is_there(&self, _: &LiveEntry) -> bool {
        !self.is_own_role
    }

    fn value(&self, live: &LiveEntry) -> Result<String> {
        self.check_type(live).map(|()| String::new())
    }

    async fn begin(&self, job: &Job) -> Result<()> {
        self.at
            .create(self.mapping(Users::read_inline(KIND, &BTreeMap::new()).first(job.user_id(), "")))
            .await
    }

    async fn apply(&self, live: &LiveEntry, _: Edits, job: &Job) -> Result<()> {
        if self.lacks_policy(live) && !live.is_stale {
            return self.at.associate(AUTO_MODE_POLICY, &BTreeSet::new()).await;
        }
        self.at.renew(self.mapping(live.mapping.tags.clone()), &Policies::new()).await?;
        self.await_users(job).await
    }
}

#[async_trait]
impl Part for NodeEntry {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, live: &LiveEntry, comparison: &mut Comparison) {
        comparison.field("type", self.kind.entry_type(), &live.mapping.kind);
        if self.lacks_policy(live) {
            comparison.differs(format!("it lacks {AUTO_MODE_POLICY}"));
        }
        if live.is_stale {
            comparison.differs("it is tied to an earlier role of this name");
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        acquire(self, None, job).await
    }

    async fn update(&self, live: &LiveEntry, job: &Job) -> Result<()> {
        acquire(self, Some(live), job).await
    }
}
