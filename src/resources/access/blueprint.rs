//! The part that gives the access: an access entry or a row of aws-auth.

use eks_engine::{Error, Graph, OWNER_KEY, Result};
use eks_parts::access::entry::{EntryAt, STANDARD};
use eks_parts::access::own_entry::{OwnEntry, OwnEntryAt};
use eks_parts::access::own_row::{OwnRow, OwnRowAt};
use eks_parts::access::{Principal, Row, permission_set};

use super::arguments::{Access, MASTERS};
use crate::lifecycle::{Context, Phase};

pub const SHARED_ENTRY: &str = "shared_entry";

impl Access {
    pub async fn principal(&self, context: &Context) -> Result<Principal> {
        let found = match (&self.principal_arn, &self.permission_set) {
            (Some(principal), _) => return Ok(principal.clone()),
            (None, Some(name)) => permission_set::role(&context.aws, name).await,
            (None, None) => Err(Error::new("no principal is given").advise("Set it, or set principal_arn.")),
        };
        found.map_err(|error| error.at("permission_set"))
    }

    fn entry_at(&self, context: &Context, principal: &Principal) -> EntryAt {
        EntryAt::new(&context.aws, &self.cluster_name, principal.clone())
    }

    /// Drift is written back to the arguments only if they describe the row literally.
    pub fn place_row(&self, graph: &mut Graph, context: &Context, principal: &Principal) {
        let row = Row::for_nodes(self.r#type.0).unwrap_or_else(|| Row {
            username: self
                .username
                .as_ref()
                .map_or_else(|| principal.default_username(), ToString::to_string),
            groups: self
                .plain_groups()
                .into_iter()
                .chain(self.is_admin().then(|| MASTERS.to_owned()))
                .collect(),
        });
        let at = OwnRowAt { entry: self.entry_at(context, principal), allow_lockout: self.allow_lockout };
        let placed = graph.add("aws_auth", OwnRow { at, row });
        if self.r#type.0 == STANDARD && self.policies.is_empty() {
            placed.mirrors("");
        }
    }

    pub fn place_entry(&self, graph: &mut Graph, context: &Context, principal: &Principal) {
        let entry = OwnEntry {
            at: OwnEntryAt { entry: self.entry_at(context, principal), allow_lockout: self.allow_lockout },
            kind: self.r#type.0.to_owned(),
            username: self.username.as_ref().map(ToString::to_string),
            groups: self.plain_groups(),
            policies: self.all_policies(),
            tags: context.tags.mirrored(),
        };
        let placed = graph.add("access_entry", entry);
        if !self.has_masters() {
            placed.mirrors("");
        }
    }

    /// Whether the resource only makes the provider's own identity an administrator, and that identity is one already,
    /// as a cluster's creator is. The resource then relies on the existing entry and does not take it over.
    pub async fn shares_entry(&self, context: &Context, principal: &Principal) -> Result<bool> {
        let is_plain =
            self.username.is_none() && self.plain_groups().is_empty() && self.all_policies().len() == 1;
        if !(is_plain && self.is_admin()) {
            return Ok(false);
        }
        let parts = context.prior_parts();
        let is_claimed = parts.contains_key("access_entry");
        let is_imported = context.phase == Phase::Read && !context.has_id();
        let is_ours =
            [Principal::of_provider, Principal::of_caller].iter().any(|who| principal.is(who(&context.aws)));
        if parts.contains_key(SHARED_ENTRY) || is_claimed || is_imported || !is_ours {
            return Ok(parts.contains_key(SHARED_ENTRY));
        }
        let entry = self.entry_at(context, principal).read().await?;
        Ok(entry.is_some_and(|entry| entry.is_admin() && !entry.mapping.tags.contains_key(OWNER_KEY)))
    }
}
