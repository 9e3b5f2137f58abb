//! The limits of node repair, and the conditions that it treats in another way.

use aws_sdk_eks::types::{NodeRepairConfig, NodeRepairConfigOverrides};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct RepairRules {
    pub max_unhealthy: Option<i32>,
    pub max_unhealthy_percent: Option<i32>,
    pub max_parallel: Option<i32>,
    pub max_parallel_percent: Option<i32>,
    pub overrides: Vec<RepairOverride>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct RepairOverride {
    pub condition: String,
    pub reason: String,
    pub wait_minutes: i32,
    pub action: String,
}

impl RepairRules {
    pub(super) fn read(config: &NodeRepairConfig) -> Self {
        let overrides = config.node_repair_config_overrides().iter().map(|it| RepairOverride {
            condition: it.node_monitoring_condition.clone().unwrap_or_default(),
            reason: it.node_unhealthy_reason.clone().unwrap_or_default(),
            wait_minutes: it.min_repair_wait_time_mins.unwrap_or_default(),
            action: it.repair_action().map(ToString::to_string).unwrap_or_default(),
        });
        Self {
            max_unhealthy: config.max_unhealthy_node_threshold_count,
            max_unhealthy_percent: config.max_unhealthy_node_threshold_percentage,
            max_parallel: config.max_parallel_nodes_repaired_count,
            max_parallel_percent: config.max_parallel_nodes_repaired_percentage,
            overrides: overrides.collect(),
        }
    }

    /// Repairs that are on, with these rules.
    pub(super) fn request(&self) -> NodeRepairConfig {
        let overrides = self.overrides.iter().map(|it| {
            NodeRepairConfigOverrides::builder()
                .node_monitoring_condition(&it.condition)
                .node_unhealthy_reason(&it.reason)
                .min_repair_wait_time_mins(it.wait_minutes)
                .repair_action(it.action.as_str().into())
                .build()
        });
        NodeRepairConfig::builder()
            .enabled(true)
            .set_max_unhealthy_node_threshold_count(self.max_unhealthy)
            .set_max_unhealthy_node_threshold_percentage(self.max_unhealthy_percent)
            .set_max_parallel_nodes_repaired_count(self.max_parallel)
            .set_max_parallel_nodes_repaired_percentage(self.max_parallel_percent)
            .set_node_repair_config_overrides(crate::nodes::field::any(overrides))
            .build()
    }
}
