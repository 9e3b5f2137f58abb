//! A template's versions, and what this provider has noted in their descriptions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use aws_sdk_ec2::types::{LaunchTemplateVersion, ResponseLaunchTemplateData};

use super::Launch;

const FINGERPRINT: &str = "terraform-provider-eks ";
const ORIGIN: &str = "based on version ";
const KEPT_USER_DATA: &str = "with its user data for ";
const DECIDED: &str = "without its ";
const INHERITS: &str = "as before";

pub struct LiveTemplate {
    pub id: String,
    pub latest: i64,
    pub(super) default: i64,
    pub(super) versions: BTreeMap<i64, NumberedLaunch>,
    pub(super) tags: BTreeMap<String, String>,
}

pub(super) struct NumberedLaunch {
    /// `None` for a version that was written elsewhere.
    pub note: Option<Note>,
    pub launch: Launch,
    pub data: ResponseLaunchTemplateData,
}

/// The description of a version that this provider wrote.
pub(super) struct Note {
    pub fingerprint: String,
    /// The imported version whose other fields it keeps.
    pub origin: Option<i64>,
    /// If it has the imported user data, the [purpose](super::KeptUserData::purpose) that this serves.
    pub user_data_purpose: Option<String>,
    /// The optional fields that an argument decides or once did, and that the origin therefore does not supply.
    pub decided: BTreeSet<String>,
    /// Whether nodes from the earlier versions without a note count as having this version's fingerprint.
    pub inherits: bool,
}

/// The version that a group launches from, or that an instance came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateVersion {
    pub id: String,
    pub name: String,
    /// `None` for `$Latest` and `$Default`.
    pub number: Option<i64>,
    pub is_latest: bool,
}

/// What a running node must have been launched with, or else be replaced.
#[derive(Clone)]
pub struct Standard {
    pub fingerprint: String,
    /// The hop limit is not part of the fingerprint, so that setting the value that the nodes already have replaces no
    /// node.
    pub includes_hop_limit: bool,
    /// Whether the arguments are those that an import has found, so that the running nodes count as current.
    pub is_as_imported: bool,
}

impl LiveTemplate {
    pub fn number(&self, version: &TemplateVersion) -> i64 {
        version.number.unwrap_or(if version.is_latest { self.latest } else { self.default })
    }

    pub fn launch(&self, number: i64) -> Option<&Launch> {
        self.versions.get(&number).map(|version| &version.launch)
    }

    /// Whether nodes launched from `origin` meet `standard`.
    pub fn is_current(&self, origin: Option<&TemplateVersion>, standard: &Standard) -> bool {
        // A version of a deleted template counts as older than all the versions of this one.
        let number =
            origin.filter(|origin| origin.id == self.id).map_or(0, |origin| origin.number.unwrap_or(0));
        let mut later = self.versions.range(number..);
        let Some((noted, note, version)) =
            later.find_map(|(noted, it)| Some((*noted, it.note.as_ref()?, it)))
        else {
            return standard.is_as_imported && self.ours().next().is_none();
        };
        let hop_limit = self.launch(number).unwrap_or(&version.launch).hop_limit;
        let has_hop_limit =
            self.ours().next().is_some_and(|(_, newest)| newest.launch.hop_limit == hop_limit);
        (noted == number || note.inherits)
            && note.fingerprint == standard.fingerprint
            && (has_hop_limit || !standard.includes_hop_limit)
    }

    /// The versions that this provider wrote, the newest first.
    pub(super) fn ours(&self) -> impl Iterator<Item = (&Note, &NumberedLaunch)> {
        self.versions.values().rev().filter_map(|version| Some((version.note.as_ref()?, version)))
    }
}

impl NumberedLaunch {
    pub fn read(version: LaunchTemplateVersion) -> Option<(i64, Self)> {
        let note = version.version_description().and_then(Note::read);
        let data = version.launch_template_data?;
        Some((version.version_number?, Self { note, launch: Launch::read(&data), data }))
    }
}

impl Note {
    fn read(description: &str) -> Option<Self> {
        let clauses: Vec<_> = description.strip_prefix(FINGERPRINT)?.split(", ").collect();
        let after = |start: &str| clauses.iter().find_map(|clause| clause.strip_prefix(start));
        Some(Self {
            fingerprint: (*clauses.first()?).to_owned(),
            origin: after(ORIGIN).and_then(|number| number.parse().ok()),
            user_data_purpose: after(KEPT_USER_DATA).map(str::to_owned),
            decided: after(DECIDED).into_iter().flat_map(|list| list.split(' ')).map(str::to_owned).collect(),
            inherits: clauses.contains(&INHERITS),
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses = [
            Some(format!("{FINGERPRINT}{}", self.fingerprint)),
            self.origin.map(|number| format!("{ORIGIN}{number}")),
            self.user_data_purpose.as_ref().map(|purpose| format!("{KEPT_USER_DATA}{purpose}")),
            (!self.decided.is_empty())
                .then(|| format!("{DECIDED}{}", Vec::from_iter(self.decided.iter().cloned()).join(" "))),
            self.inherits.then(|| INHERITS.to_owned()),
        ];
        f.write_str(&Vec::from_iter(clauses.into_iter().flatten()).join(", "))
    }
}
