//! Arguments that describe nodes, for both node groups and Karpenter's pools.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::schema::{Between, Draft, Problems, arguments, check_name, choice, text};

pub type Labels = BTreeMap<LabelKey, LabelValue>;

text! {
    /// `NAME` or `DOMAIN/NAME`.
    pub struct LabelKey = |key| match key.split_once('/') {
        Some((domain, name)) => check_domain(domain).and_then(|()| check_word(name)),
        None => check_word(key),
    };

    pub struct LabelValue = |value| if value.is_empty() { Ok(()) } else { check_word(value) };
}

fn check_word(word: &str) -> Result<(), String> {
    check_name(word, 1..=63, "-_.")?;
    match word.trim_matches(['-', '_', '.']) == word {
        true => Ok(()),
        false => Err(format!("{word:?} must start and end with a letter or a digit")),
    }
}

fn check_domain(domain: &str) -> Result<(), String> {
    check_name(domain, 1..=253, "-.")?;
    let is_label = |label: &str| !label.is_empty() && label.trim_matches('-') == label;
    match domain.split('.').all(is_label) && domain == domain.to_ascii_lowercase() {
        true => Ok(()),
        false => Err(format!("{domain:?} is not a domain; write it in lower case, like \"example.com\"")),
    }
}

arguments! {
    /// Serializes with the same keys in Kubernetes and in the argument.
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
    pub struct Taint {
        /// The taint's key.
        pub key: LabelKey,
        /// The taint's value.
        pub value: Option<LabelValue>,
        /// The taint's effect: `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
        pub effect: TaintEffect,
    }
}

choice! {
    pub enum TaintEffect {
        NoSchedule = "NoSchedule",
        PreferNoSchedule = "PreferNoSchedule",
        NoExecute = "NoExecute",
    }
}

arguments! {
    /// A resource may give `size_gib` a default of its own.
    #[derive(Clone)]
    pub struct Disk {
        /// The volume's size in GiB.
        pub size_gib: Option<Between<1, 65536>>,
        /// The EBS volume type: `gp3`, `gp2`, `io1` or `io2`.
        pub r#type: VolumeType => default("gp3"),
        /// The volume's provisioned IOPS. Only for the types `gp3`, `io1` and `io2`.
        pub iops: Option<Between<100, 256_000>>,
        /// The volume's throughput in MiB/s. Only for the type `gp3`.
        pub throughput: Option<Between<125, 2000>>,
        /// Whether the volume is encrypted.
        pub encrypted: bool => default(true),
        /// The KMS key that encrypts the volume, in place of the account's default key.
        pub kms_key_id: Option<String>,
    }
    rules: Disk::rules
}

arguments! {
    #[derive(Clone)]
    pub struct Metadata {
        /// The hop limit of the instance metadata service. With 1, the default, only the node and pods on the host's
        /// network can reach the service. With 2, every pod can reach it and use the node's role. Changing it replaces
        /// the nodes.
        pub hop_limit: Option<Between<1, 64>>,
    }
}

choice! {
    pub enum VolumeType {
        Gp3 = "gp3",
        Gp2 = "gp2",
        Io1 = "io1",
        Io2 = "io2",
    }
}

impl Disk {
    pub fn is_default(&self) -> bool {
        let is_plain = self.r#type == VolumeType::Gp3 && self.encrypted && self.kms_key_id.is_none();
        is_plain && self.size_gib.is_none() && self.iops.is_none() && self.throughput.is_none()
    }

    fn rules(disk: &Draft<Self>, problems: &mut Problems) {
        match (disk.r#type, disk.iops) {
            (Some(VolumeType::Gp2), Some(Some(_))) => {
                problems.refuse("iops", "gp2 has no provisioned IOPS; remove it, or use gp3")
            }
            (Some(VolumeType::Io1 | VolumeType::Io2), Some(None)) => {
                problems.refuse("iops", "is required for io1 and io2; set it")
            }
            _ => {}
        }
        if disk.throughput.flatten().is_some() && disk.r#type.is_some_and(|kind| kind != VolumeType::Gp3) {
            problems.refuse("throughput", "only gp3 has provisioned throughput; remove it, or use gp3");
        }
        if disk.encrypted == Some(false) && matches!(disk.kms_key_id, Some(Some(_))) {
            problems.refuse("kms_key_id", "needs an encrypted disk; remove it, or set encrypted = true");
        }
    }
}
