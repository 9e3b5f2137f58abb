//! Turns on EKS Auto Mode from outside Terraform.

use serde_json::json;

use crate::{Sandbox, eventually, process::lock};

impl Sandbox {
    /// Enables Auto Mode in the first cluster, with the built-in pool `system` and a node role that does not exist.
    #[track_caller]
    pub fn enable_auto_mode(&self) {
        let config = json!({"enabled": true, "nodePools": ["system"], "nodeRoleArn": "role/auto-nodes"});
        lock(&self.cloud.state).clusters[0].record.body["computeConfig"] = config.clone();
        eventually("Auto Mode is installed", || {
            lock(&self.cloud.state).clusters[0].installed_compute == config
        });
        eventually("its pool has a status", || !self.kubectl_get(&["nodepool/system"])["status"].is_null());
    }
}
