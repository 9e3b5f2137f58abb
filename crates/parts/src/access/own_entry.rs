//! An access entry with one owner, and exactly the policies that the owner lists.

use std::collections::BTreeSet;

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Job, OwnerTag, Part, Remote, Result, Users};
use serde_json::{Value as Json, json};

use super::entry::{EntryAt, LiveEntry, Mapping, Policies, STANDARD};
use super::field;
use super::lockout::{self, Way};
use super::node_entry;
use crate::FromReference;
use crate::clients::Aws;
use crate::tags::{TagChanges, WantedTags};

const KIND: &str = "access-entry";

#[derive(Clone)]
pub struct OwnEntryAt {
    pub entry: EntryAt,
    pub allow_lockout: bool,
}

pub struct OwnEntry {
    pub at: OwnEntryAt,
    pub kind: String,
    pub username: Option<String>,
    pub groups: BTreeSet<String>,
    pub policies: Policies,
    pub tags: WantedTags,
}

/// The policies in the form of the argument `policies`.
fn as_argument(policies: &Policies) -> Vec<Json> {
    let spelt = policies.iter().map(|(name, namespaces)| {
        json!({ "name": name, "namespaces": Some(namespaces).filter(|namespaces| !namespaces.is_empty()) })
    });
    spelt.collect()
}

impl FromReference for OwnEntryAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        Some(Self { entry: EntryAt::parse(aws, reference, KIND)?, allow_lockout: false })
    }
}

#[async_trait]
impl Remote for OwnEntryAt {
    type Live = LiveEntry;

    const MAY_VETO: bool = true;

    fn reference(&self) -> String {
        self.entry.reference(KIND)
    }

    fn title(&self) -> String {
        self.entry.title()
    }

    async fn observe(&self) -> Result<Option<LiveEntry>> {
        self.entry.read().await
    }

    fn leads(&self, live: &LiveEntry) -> Vec<String> {
        vec![live.mapping.kind.clone()]
    }

    async fn follow(&self, leads: &[String]) {
        if let [entry_type] = leads {
            drop(self.entry.principal_and_policies(entry_type).await);
        }
    }

    fn claim(&self, live: &LiveEntry) -> Claim {
        Claim::from_tags(&live.mapping.tags)
    }

    async fn set_owner_tag(&self, live: &LiveEntry, owner_tag: Option<&OwnerTag>) -> Result<()> {
        self.entry.retag(live, TagChanges::of_owner(owner_tag)).await
    }

    async fn veto(&self, live: &LiveEntry) -> Result<()> {
        self.guard(live).await
    }

    async fn guard(&self, _: &LiveEntry) -> Result<()> {
        if self.allow_lockout { Ok(()) } else { lockout::check(&self.entry, Way::Entry).await }
    }

    /// If nodes have come to need the entry, it is handed over to them instead.
    async fn delete(&self, live: &LiveEntry, _: &Job) -> Result<()> {
        let nodes = Users::read_inline(node_entry::KIND, &live.mapping.tags);
        if !nodes.anyone_stays() {
            return self.entry.delete().await;
        }
        self.entry.retag(live, TagChanges { remove: Vec::new(), set: nodes.as_introduced() }).await?;
        self.set_owner_tag(live, None).await
    }
}

#[async_trait]
impl Part for OwnEntry {
    type Remote = OwnEntryAt;

    fn remote(&self) -> &OwnEntryAt {
        &self.at
    }

    fn compare(&self, live: &LiveEntry, comparison: &mut Comparison) {
        if live.is_stale {
            comparison.differs("it is tied to an earlier principal of this name");
        }
        comparison.field("type", &self.kind, &live.mapping.kind);
        if self.kind == STANDARD {
            comparison.mirror(field::USERNAME, &self.username, &self.username_in(live));
            comparison.mirror(field::GROUPS, &self.groups, &live.mapping.groups);
        }
        comparison.mirror(field::POLICIES, &as_argument(&self.policies), &as_argument(&live.policies));
        self.tags.compare(&live.mapping.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        self.at.entry.create(self.mapping(job)).await
    }

    /// Grants before it revokes, so that a change leaves no moment without access.
    async fn update(&self, live: &LiveEntry, job: &Job) -> Result<()> {
        let entry = &self.at.entry;
        if live.is_stale || live.mapping.kind != self.kind {
            let (mut mapping, unwanted) = (self.mapping(job), self.tags.changes(&live.mapping.tags).remove);
            let kept = live.mapping.tags.clone().into_iter().filter(|(key, _)| !unwanted.contains(key));
            mapping.tags = kept.chain(mapping.tags).collect();
            return entry.renew(mapping, &self.policies).await;
        }
        for (name, namespaces) in &self.policies {
            if live.policies.get(name) != Some(namespaces) {
                entry.associate(name, namespaces).await.map_err(|error| error.about(name).at("policies"))?;
            }
        }
        if self.kind == STANDARD
            && (self.username_in(live) != self.username || live.mapping.groups != self.groups)
        {
            entry.remap(self.username.as_ref(), &self.groups).await?;
        }
        for name in live.policies.keys().filter(|name| !self.policies.contains_key(*name)) {
            entry.disassociate(name).await?;
        }
        entry.retag(live, self.tags.changes(&live.mapping.tags)).await
    }
}

impl OwnEntry {
    fn mapping(&self, job: &Job) -> Mapping {
        Mapping {
            kind: self.kind.clone(),
            username: self.username.clone(),
            groups: self.groups.clone(),
            tags: self.tags.with_owner_tag(&job.owner_tag),
        }
    }

    /// The default counts as no username, unless the user has spelt it out.
    fn username_in(&self, live: &LiveEntry) -> Option<String> {
        let default = self.at.entry.principal.default_username();
        live.mapping.username.clone().filter(|name| self.username.is_some() || *name != default)
    }
}
