//! Computes a template's next version: the group's arguments, written over the imported version if there is one.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::RequestLaunchTemplateData;

use super::versions::{Note, NumberedLaunch};
use super::{Launch, LaunchTemplate, LiveTemplate, unmodelled};

/// A pod is one hop further from the metadata service than its node, so this keeps the node's credentials from it.
pub const DEFAULT_HOP_LIMIT: i32 = 1;
/// What release 0.1.0 gave every template.
const FORMER_HOP_LIMIT: i32 = 2;

/// The word for additional volumes among the fields that arguments have decided.
const VOLUMES: &str = "volumes";

pub(super) struct NextVersion<'a> {
    pub launch: Launch,
    pub note: Note,
    /// The imported version.
    origin: Option<&'a NumberedLaunch>,
    /// The version that has the imported user data.
    user_data_source: Option<&'a NumberedLaunch>,
}

impl NextVersion<'_> {
    pub fn request(&self) -> RequestLaunchTemplateData {
        let base = self.origin.map(|origin| unmodelled::copy(&origin.data));
        let mut base = base.unwrap_or_else(|| RequestLaunchTemplateData::builder().build());
        let imported = self.origin.map(|origin| origin.launch.capacity.clone()).unwrap_or_default();
        self.launch.capacity.write(&imported, &mut base);
        if let Some(mappings) =
            base.block_device_mappings.as_mut().filter(|_| self.note.decided.contains(VOLUMES))
        {
            let is_listed = |device: &str| self.launch.volumes.contains_key(device);
            mappings.retain(|mapping| mapping.ebs.is_none() || mapping.device_name().is_some_and(is_listed));
        }
        let mut request = self.launch.request(base);
        // User data need not be text: it may be compressed.
        if let Some(source) = self.user_data_source.filter(|it| it.launch.user_data == self.launch.user_data)
        {
            request.user_data = source.data.user_data.clone().filter(|encoded| !encoded.is_empty());
        }
        request
    }
}

impl LaunchTemplate {
    /// `live` is `None` for a template that has yet to be created.
    pub(super) fn next_version<'a>(&self, live: Option<&'a LiveTemplate>) -> NextVersion<'a> {
        let (number, origin) = live.and_then(|live| self.origin(live)).unzip();
        let imported = origin.map(|origin| &origin.launch);
        let mut launch = self.launch.clone();
        let decided = live.filter(|_| imported.is_some()).map(|live| self.decided(live)).unwrap_or_default();

        if let Some(imported) = imported {
            launch.tags = imported.tags.clone().into_iter().chain(launch.tags).collect();
            for (device, volume) in &mut launch.volumes {
                volume.size_gib = volume.size_gib.or_else(|| imported.volumes.get(device)?.size_gib);
                if self.devices.contains(&device.as_str()) && volume.snapshot_id.is_none() {
                    volume.snapshot_id = imported.volumes.get(device).and_then(|it| it.snapshot_id.clone());
                }
            }
            launch.capacity.inherit(&imported.capacity, &decided);
            // A managed group that was created with its instance type in the template has to keep it there.
            if self.sole_instance_type.is_some() && self.sole_instance_type == imported.instance_type {
                launch.instance_type.clone_from(&imported.instance_type);
            }
        } else if let Some((_, newest)) = live.and_then(|live| live.ours().next())
            && newest.launch.instance_profile.is_none()
            && launch.instance_type.is_none()
        {
            // The same applies to a group that release 0.1.0 imported, which recorded no origin.
            launch.instance_type =
                self.sole_instance_type.clone().filter(|it| newest.launch.instance_type.as_ref() == Some(it));
        }
        launch.tags.entry("Name".to_owned()).or_insert_with(|| self.instance_name.clone());

        match imported {
            _ if launch.hop_limit.is_some() => {}
            Some(imported) => {
                (launch.hop_limit, launch.requires_imdsv2) = (imported.hop_limit, imported.requires_imdsv2)
            }
            None if self.defers_defaults && live.is_some_and(has_former_hop_limit) => {
                launch.hop_limit = Some(FORMER_HOP_LIMIT);
            }
            None => launch.hop_limit = Some(DEFAULT_HOP_LIMIT),
        }

        let user_data_source = live.and_then(|live| self.user_data_source(live));
        if let Some((kept, source)) = self.kept_user_data.as_ref().zip(user_data_source) {
            launch.user_data = (kept.update)(&source.launch.user_data);
        }
        let note = Note {
            fingerprint: self.fingerprint.clone(),
            origin: number,
            user_data_purpose: user_data_source
                .and(self.kept_user_data.as_ref())
                .map(|kept| kept.purpose.clone()),
            decided,
            inherits: self.fits_running_nodes() && (live.is_none() || self.is_imported),
        };
        NextVersion { launch, note, origin, user_data_source }
    }

    /// The state's own version comes first, so that a change that failed and was reverted leaves no trace.
    fn decided(&self, live: &LiveTemplate) -> BTreeSet<String> {
        let of_state =
            live.ours().find(|(note, _)| Some(&note.fingerprint) == self.former_fingerprint.as_ref());
        let earlier = of_state.or_else(|| live.ours().next()).map(|(note, _)| note.decided.clone());
        let given = self.launch.capacity.given().chain(self.lists_volumes.then_some(VOLUMES));
        earlier.into_iter().flatten().chain(given.map(str::to_owned)).collect()
    }

    /// The imported version and its number. If someone has deleted that version, our newest copy of it is used.
    fn origin<'a>(&self, live: &'a LiveTemplate) -> Option<(i64, &'a NumberedLaunch)> {
        let Some((note, newest)) = live.ours().next() else {
            let number = self.version_in_use.as_ref().map_or(live.default, |used| live.number(used));
            return Some((number, live.versions.get(&number)?));
        };
        note.origin.map(|number| (number, live.versions.get(&number).unwrap_or(newest)))
    }

    /// The version to take imported user data from. The state's own version comes first, so that a change that failed
    /// and was reverted leaves no trace.
    fn user_data_source<'a>(&self, live: &'a LiveTemplate) -> Option<&'a NumberedLaunch> {
        let purpose = &self.kept_user_data.as_ref()?.purpose;
        if live.ours().next().is_none() {
            return self.origin(live).map(|(_, origin)| origin);
        }
        let keeping = || live.ours().filter(|(note, _)| note.user_data_purpose.as_ref() == Some(purpose));
        let of_state =
            keeping().find(|(note, _)| Some(&note.fingerprint) == self.former_fingerprint.as_ref());
        of_state.or_else(|| keeping().next()).map(|(_, version)| version)
    }

    /// Whether the next version cuts pods off from the metadata service, although no argument asks for that.
    pub fn lowers_hop_limit(&self, live: &LiveTemplate) -> bool {
        self.launch.hop_limit.is_none()
            && has_former_hop_limit(live)
            && self.next_version(Some(live)).launch.hop_limit == Some(DEFAULT_HOP_LIMIT)
    }

    /// The imported user data, as the next version will have it.
    pub fn imported_user_data(&self, live: &LiveTemplate) -> Option<String> {
        let next = self.next_version(Some(live));
        next.user_data_source.map(|_| next.launch.user_data)
    }

    /// Whether the next version replaces the imported user data with the provider's.
    pub fn drops_imported_user_data(&self, live: &LiveTemplate) -> bool {
        let current = match live.ours().next() {
            Some((note, newest)) => note.user_data_purpose.as_ref().map(|_| newest),
            None => self.origin(live).map(|(_, origin)| origin),
        };
        current.is_some_and(|it| !it.launch.user_data.is_empty()) && self.user_data_source(live).is_none()
    }
}

fn has_former_hop_limit(live: &LiveTemplate) -> bool {
    live.ours().next().is_some() && live.ours().all(|(_, it)| it.launch.hop_limit == Some(FORMER_HOP_LIMIT))
}
