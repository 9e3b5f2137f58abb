//! The ConfigMap aws-auth. A row and its record are written together, and only if the ConfigMap has not changed since
//! it was read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eks_engine::{Edits, Error, KEY_PREFIX, Reads, Result};

use super::Principal;
use super::config_map::SharedConfigMap;
use super::entry::LiveEntry;
use super::rows::{Row, Rows, parse_list};
use crate::clients::Aws;
use crate::digest;

const ROLES: &str = "mapRoles";
const USERS: &str = "mapUsers";
const ACCOUNTS: &str = "mapAccounts";

/// The end of the key of the annotation that has the owner tag of an owned row.
pub(super) const OWNER: &str = "owner";

/// How long a new access entry may take to reach every API server.
const ENTRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct AwsAuth {
    map: Arc<SharedConfigMap>,
    roles: Arc<Rows>,
    users: Arc<Rows>,
    accounts: Vec<String>,
}

/// A name for the principal's row that fits in an annotation's key.
pub(super) fn row_name(principal: &Principal) -> String {
    format!("row-{}", digest([principal.identity()]))
}

pub(super) fn row_key(principal: &Principal, suffix: &str) -> String {
    format!("{KEY_PREFIX}{}.{suffix}", row_name(principal))
}

/// Waits until a new access entry works, so that the row that it replaces is not removed too early.
pub(super) async fn await_successor(entry: &LiveEntry) {
    let age = entry.created.and_then(|created| SystemTime::try_from(created).ok()?.elapsed().ok());
    tokio::time::sleep(ENTRY_DELAY.saturating_sub(age.unwrap_or_default())).await;
}

impl AwsAuth {
    /// `None` if the cluster is gone. A ConfigMap that does not exist reads as empty.
    pub async fn read(aws: &Aws, cluster: &str) -> Result<Option<Self>> {
        let read = Self::download(aws, cluster);
        // If each of a refresh's rows read all rows, its cost would grow with the square of their number.
        if Reads::is_refresh() { aws.once(&format!("aws-auth {cluster}"), read).await } else { read.await }
    }

    async fn download(aws: &Aws, cluster: &str) -> Result<Option<Self>> {
        let Some(map) = SharedConfigMap::read(aws, cluster, "aws-auth").await? else { return Ok(None) };
        let malformed = |list: &'static str| {
            move |why: String| {
                Error::new(format!("{list} of the ConfigMap kube-system/aws-auth is malformed: {why}"))
                    .advise("It was left as it is. Repair it with `kubectl -n kube-system edit configmap aws-auth`.")
            }
        };
        let text = |list| map.get(list).unwrap_or_default();
        let accounts = parse_list(text(ACCOUNTS)).map_err(malformed(ACCOUNTS))?;
        Ok(Some(Self {
            roles: Rows::parse("rolearn", text(ROLES)).map_err(malformed(ROLES))?.into(),
            users: Rows::parse("userarn", text(USERS)).map_err(malformed(USERS))?.into(),
            accounts: accounts
                .iter()
                .map(|id| format!("account {}", id.to_string().trim_matches('"')))
                .collect(),
            map: map.into(),
        }))
    }

    pub(super) async fn require(aws: &Aws, cluster: &str) -> Result<Self> {
        Self::read(aws, cluster).await?.ok_or_else(|| Error::new(format!("cluster {cluster:?} is gone")))
    }

    pub fn row(&self, principal: &Principal) -> Option<Row> {
        self.list_of(principal).1.find(&principal.in_aws_auth())
    }

    pub(crate) fn everyone(&self) -> Vec<String> {
        let arns = self.roles.arns().chain(self.users.arns()).map(str::to_owned);
        arns.chain(self.accounts.iter().cloned()).collect()
    }

    pub(super) fn annotations(&self) -> &BTreeMap<String, String> {
        self.map.annotations()
    }

    /// Sets or removes the principal's row, and edits the annotations.
    pub(super) async fn write(
        &self,
        principal: &Principal,
        row: Option<&Row>,
        annotations: Edits,
    ) -> Result<()> {
        let (list, rows) = self.list_of(principal);
        let mut data = Edits::new();
        if self.row(principal).as_ref() != row {
            let text = rows.with(&principal.in_aws_auth(), row);
            data.insert(list.to_owned(), Some(text).filter(|text| !text.is_empty()));
        }
        self.map.write(data, annotations).await
    }

    fn list_of(&self, principal: &Principal) -> (&'static str, &Rows) {
        if principal.is_role() { (ROLES, &self.roles) } else { (USERS, &self.users) }
    }
}
