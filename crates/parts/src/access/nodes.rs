//! How a cluster knows a node's role.

use eks_engine::{Error, Outcome, Result};

use super::Principal;
use super::entry::EntryAt;
use super::rows::Row;
use crate::cluster::listing;

const NODES: &str = "system:nodes";
/// Without it, Windows pods resolve no names.
const WINDOWS_PROXY: &str = "eks:kube-proxy-windows";
const FARGATE_PROXY: &str = "system:node-proxier";

/// Each type of access entry that has an equivalent in aws-auth, with the node's name and any additional group.
const ROWS: [(&str, &str, Option<&str>); 4] = [
    ("EC2_LINUX", "{{EC2PrivateDNSName}}", None),
    ("EC2_WINDOWS", "{{EC2PrivateDNSName}}", Some(WINDOWS_PROXY)),
    ("FARGATE_LINUX", "{{SessionName}}", Some(FARGATE_PROXY)),
    ("HYBRID_LINUX", "{{SessionName}}", None),
];

impl Row {
    pub fn for_nodes(entry_type: &str) -> Option<Self> {
        let (_, name, further) = ROWS.into_iter().find(|(known, ..)| *known == entry_type)?;
        let groups = ["system:bootstrappers", NODES].into_iter().chain(further);
        Some(Self { username: format!("system:node:{name}"), groups: groups.map(str::to_owned).collect() })
    }

    /// The type of access entry that means exactly this row, if it is one for nodes.
    pub fn node_type(&self) -> Option<&'static str> {
        ROWS.into_iter()
            .map(|(entry_type, ..)| entry_type)
            .find(|it| Self::for_nodes(it).as_ref() == Some(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Linux,
    Windows,
    AutoMode,
    Hybrid,
}

impl NodeKind {
    pub fn entry_type(self) -> &'static str {
        match self {
            Self::Linux => "EC2_LINUX",
            Self::Windows => "EC2_WINDOWS",
            Self::AutoMode => "EC2",
            Self::Hybrid => "HYBRID_LINUX",
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Windows => "Windows",
            Self::AutoMode => "Auto Mode",
            Self::Hybrid => "hybrid",
        }
    }

    pub fn of_entry_type(name: &str) -> Option<Self> {
        [Self::Linux, Self::Windows, Self::AutoMode, Self::Hybrid]
            .into_iter()
            .find(|kind| kind.entry_type() == name)
    }

    pub(super) fn row(self) -> Row {
        Row::for_nodes(self.entry_type()).unwrap_or_default()
    }

    pub(super) fn of_row(row: &Row) -> Option<Self> {
        let is_node = row.groups.contains(NODES) && row.username.starts_with("system:node:");
        let kind = if row.groups.contains(WINDOWS_PROXY) { Self::Windows } else { Self::Linux };
        (is_node && !row.groups.contains(FARGATE_PROXY)).then_some(kind)
    }

    /// Refuses a role that `place` maps as `mapped`, or as no node at all.
    pub(super) fn must_be(self, mapped: Option<Self>, role: &Principal, place: &str) -> Result<()> {
        let other = match mapped {
            Some(kind) if kind == self => return Ok(()),
            Some(Self::AutoMode) => "an Auto Mode node".to_owned(),
            Some(kind) => format!("a {} node", kind.word()),
            None => "something other than an EC2 node".to_owned(),
        };
        let error =
            Error::new(format!("{role} is already mapped as {other} by {place}, and a role has one mapping"));
        Err(error.advise(format!("Give {} nodes a role of their own.", self.word())))
    }
}

/// Whether a managed node group has this role. EKS maps a role only if it is not mapped yet, so such a group may rely
/// on our mapping.
pub async fn serves_managed_group(at: &EntryAt) -> Result<bool> {
    let groups = listing::node_groups(&at.aws, &at.cluster).await.unless("ResourceNotFoundException")?;
    let mut roles = groups.iter().flatten().map(|group| group.node_role()?.parse::<Principal>().ok());
    Ok(roles.any(|role| at.principal.is(role)))
}
