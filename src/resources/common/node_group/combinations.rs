//! The combinations of a group's arguments that EKS or Auto Scaling would refuse.

use super::arguments::{CapacityType, Group};
use crate::schema::Problems;

const MANAGED_INSTANCE_TYPES: usize = 20;
const MANAGED_TAINTS: usize = 50;
const MANAGED_KEY_LENGTH: usize = 63;
const RESERVED_BY_EKS: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];

impl Group {
    /// The rules that depend on who manages the group, if that is known.
    pub fn rules_for(&self, managed: Option<bool>, problems: &mut Problems) {
        self.purchase_rules(problems);
        if self.node_repair_rules.wanted().is_some() && self.node_repair != Some(true) {
            problems.refuse("node_repair_rules", "needs node_repair = true; set that, or remove the rules");
        }
        match managed {
            Some(true) => self.managed_rules(problems),
            Some(false) => {
                let given = [
                    ("node_repair", self.node_repair == Some(true)),
                    ("warm_pool", self.pool().flatten().is_some()),
                    ("capacity_type", self.capacity_type == CapacityType::CapacityBlock),
                    ("update.max_unavailable_percent", self.update.max_unavailable_percent.is_some()),
                ];
                for (attribute, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
                    problems
                        .refuse(attribute, "only a managed group has it; remove it, or set managed = true");
                }
                if self.launch_template.is_some() && self.node_role.arn.is_none() {
                    let why = "is required with your own launch template; set it to the role in the template's profile";
                    problems.refuse("node_role.arn", why);
                }
                let flags = [("labels", self.labels.is_empty()), ("taints", self.taints.is_empty())];
                self.refuse_beside_template(flags.into_iter().filter(|it| !it.1).map(|it| it.0), problems);
            }
            None => {}
        }
    }

    /// Refuses the arguments that only the provider's own launch template could carry, including those that are `given`.
    pub fn template_rules<'a>(&self, given: impl IntoIterator<Item = &'a str>, problems: &mut Problems) {
        let hardware = &self.hardware;
        let own = [
            ("ami_id", self.ami_id.is_some()),
            ("disk", !self.disk.is_default()),
            ("volumes", !hardware.volumes.is_empty()),
            ("placement_group", hardware.placement_group.is_some()),
            ("placement_strategy", hardware.placement_strategy.is_some()),
            ("capacity_reservation", hardware.capacity_reservation.is_some()),
            ("metadata", self.metadata.hop_limit.is_some()),
            ("security_group_ids", !self.security_group_ids.is_empty()),
            ("key_name", self.key_name.is_some()),
            ("update.trigger", self.update.trigger.is_some()),
        ];
        let own = own.into_iter().filter_map(|(attribute, is_set)| is_set.then_some(attribute));
        self.refuse_beside_template(own.chain(given), problems);
    }

    fn refuse_beside_template<'a>(&self, attributes: impl Iterator<Item = &'a str>, problems: &mut Problems) {
        for attribute in attributes.filter(|_| self.launch_template.is_some()) {
            problems.refuse(attribute, "conflicts with launch_template; set it in that template instead");
        }
    }

    fn purchase_rules(&self, problems: &mut Problems) {
        let reservation = self.hardware.capacity_reservation.as_deref();
        match self.capacity_type {
            CapacityType::OnDemand => return,
            CapacityType::Spot if reservation.is_some() => {
                problems
                    .refuse("capacity_reservation", "Spot instances use no reservation; keep one of them");
            }
            CapacityType::CapacityBlock if self.launch_template.is_none() => {
                if reservation.is_none_or(|target| target.starts_with("arn:")) {
                    problems.refuse("capacity_reservation", "CAPACITY_BLOCK needs the block's id; set it");
                }
                if self.instance_types.len() != 1 {
                    problems.refuse("instance_types", "CAPACITY_BLOCK needs the block's one type; list it");
                }
                if self.hardware.has_placement() {
                    problems.refuse(
                        "capacity_type",
                        "a Capacity Block takes no placement group; remove that group",
                    );
                }
            }
            _ => {}
        }
        if self.pool().flatten().is_some() {
            problems.refuse("warm_pool", "Auto Scaling keeps only On-Demand instances warm; use ON_DEMAND");
        }
    }

    /// Refuses a kubelet flag of the user's that would replace the taints.
    pub fn refuse_taint_flag(&self, attribute: &str, problems: &mut Problems) {
        if !self.taints.is_empty() {
            let why = "its --register-with-taints would override the argument taints; list all taints in that argument";
            problems.refuse(attribute, why);
        }
    }

    /// What EKS refuses in a managed group, though Kubernetes would take it.
    fn managed_rules(&self, problems: &mut Problems) {
        if self.spot.wanted().is_some() {
            problems
                .refuse("spot", "EKS decides this for a managed group; remove it, or set managed = false");
        }
        for (key, value) in &self.labels {
            if let Some(prefix) = RESERVED_BY_EKS.iter().find(|prefix| key.starts_with(**prefix)) {
                problems
                    .refuse("labels", format!("EKS reserves {prefix} in a managed group; rename \"{key}\""));
            } else if value.is_empty() {
                problems
                    .refuse("labels", format!("a managed group takes no empty value; give \"{key}\" one"));
            }
        }
        let label_keys = self.labels.keys().map(|key| ("labels", key));
        for (attribute, key) in label_keys.chain(self.taints.iter().map(|taint| ("taints", &taint.key))) {
            if key.len() > MANAGED_KEY_LENGTH {
                let why = format!(
                    "a managed group takes keys of {MANAGED_KEY_LENGTH} characters; shorten \"{key}\""
                );
                problems.refuse(attribute, why);
            }
        }
        for (attribute, count, limit) in [
            ("instance_types", self.instance_types.len(), MANAGED_INSTANCE_TYPES),
            ("taints", self.taints.len(), MANAGED_TAINTS),
        ] {
            if count > limit {
                problems.refuse(
                    attribute,
                    format!("has {count} items, and a managed group takes {limit}; remove some"),
                );
            }
        }
    }
}
