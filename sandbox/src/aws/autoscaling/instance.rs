//! An instance of an Auto Scaling group.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{aws::images::Image, kube::Api};

/// How long an instance is pending, or terminating.
const TRANSITION: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    Pending,
    InService,
    Terminating,
}

pub struct Instance {
    pub id: String,
    pub zone: String,
    pub private_dns_name: String,
    pub plan: Plan,
    pub lifecycle: Lifecycle,
    pub since: Instant,
    pub protected: bool,
    pub membership: Membership,
}

impl Instance {
    pub fn description(&self, group: &str) -> Value {
        json!({
            "InstanceId": self.id,
            "AutoScalingGroupName": group,
            "InstanceType": self.plan.instance_type,
            "AvailabilityZone": self.zone,
            "LifecycleState": format!("{:?}", self.lifecycle),
            "HealthStatus": "Healthy",
            "LaunchTemplate": self.plan.template,
            "ProtectedFromScaleIn": self.protected,
        })
    }

    pub fn has_finished(&self, lifecycle: Lifecycle) -> bool {
        self.lifecycle == lifecycle && self.since.elapsed() >= TRANSITION
    }
}

/// What an instance is launched with.
pub struct Plan {
    /// The launch template's id, name and version number. It is null for a managed group without a template.
    pub template: Value,
    pub image_id: String,
    /// This is `None` for an image that was registered with moto.
    pub image: Option<Image>,
    pub instance_type: String,
    pub user_data: String,
    pub profile: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub data: Value,
}

/// Whether an instance has joined its cluster as a node.
pub enum Membership {
    Booting,
    /// The cluster has refused the node, and the kubelet keeps trying.
    Refused {
        reason: String,
        first: Instant,
        last: Instant,
    },
    Joined(Api),
}
