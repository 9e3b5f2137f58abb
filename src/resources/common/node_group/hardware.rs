//! The arguments for further volumes, and for where instances run.

use std::collections::BTreeSet;

use eks_parts::nodes::placement_group::Strategy;
use eks_policy::Arn;

use crate::arguments::ids::{SnapshotId, check_id};
use crate::resources::common::node::Disk;
use crate::schema::{Draft, Flat, Problems, arguments, check_name, parsed, text};

/// The most volumes that any instance type takes.
const MOST_VOLUMES: usize = 128;

parsed!(Strategy);

arguments! {
    pub struct Hardware {
        /// Further EBS volumes, which are deleted with their node. An entry for one of the image's own devices takes
        /// the place of that volume. Changing them rolls the nodes.
        pub volumes: Vec<ExtraVolume>,
        /// The name of an existing placement group to launch the nodes in. Changing it rolls the nodes.
        pub placement_group: Option<PlacementGroupName>,
        /// The strategy of a placement group that the provider creates for the nodes: `cluster`, `partition` or
        /// `spread`. Conflicts with `placement_group`. Changing it rolls the nodes.
        pub placement_strategy: Option<Strategy>,
        /// The id of the capacity reservation or Capacity Block to launch the nodes in, or the ARN of a resource group
        /// of reservations. Changing it rolls the nodes.
        pub capacity_reservation: Option<ReservationTarget>,
    }
    rules: Hardware::rules
}

arguments! {
    pub struct ExtraVolume {
        /// The device's name, such as `/dev/xvdb`.
        pub device_name: DeviceName,
        pub disk: Flat<Disk>,
        /// The id of the snapshot to create the volume from. Either this or `size_gib` is required.
        pub snapshot_id: Option<SnapshotId>,
    }
    rules: ExtraVolume::rules
}

text! {
    pub struct DeviceName = |name| match name.starts_with("/dev/") || name.starts_with("xvd") {
        true => check_name(name, 4..=32, "/"),
        false => Err(format!("{name:?} is not a device; write it like \"/dev/xvdb\"")),
    };

    pub struct PlacementGroupName = |name| match name.trim().is_empty() || name.len() > 255 || !name.is_ascii() {
        true => Err(format!("{name:?} is not the name of a placement group, which has 1 to 255 ASCII characters")),
        false => Ok(()),
    };

    pub struct ReservationTarget = |text| match text.parse::<Arn>() {
        Ok(arn) if arn.service() == "resource-groups" => Ok(()),
        _ => check_id(text, "cr"),
    };
}

impl ExtraVolume {
    fn rules(volume: &Draft<Self>, problems: &mut Problems) {
        let has_no_size = volume.disk.as_ref().is_some_and(|disk| disk.size_gib.is_none());
        if has_no_size && matches!(volume.snapshot_id, Some(None)) {
            problems.refuse("size_gib", "is required for a volume without a snapshot_id; set it");
        }
    }
}

impl Hardware {
    fn rules(hardware: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(_)), Some(Some(_))) = (&hardware.placement_group, &hardware.placement_strategy) {
            problems.refuse("placement_strategy", "conflicts with placement_group; keep one of them");
        }
        let (volumes, mut devices) = (hardware.volumes.as_deref().unwrap_or_default(), BTreeSet::new());
        if let Some(volume) = volumes.iter().find(|volume| !devices.insert(&volume.device_name)) {
            problems.refuse("volumes", format!("lists {} twice; remove one", volume.device_name));
        } else if volumes.len() > MOST_VOLUMES {
            problems.refuse("volumes", format!("no instance takes more than {MOST_VOLUMES}; remove some"));
        }
    }

    pub fn has_placement(&self) -> bool {
        self.placement_group.is_some() || self.placement_strategy.is_some()
    }
}
