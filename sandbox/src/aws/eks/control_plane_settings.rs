//! The settings of the API server, the scheduler and the controller manager. An update is merged into the others.

use serde_json::{Value, json};

use super::record::require;
use crate::{aws::AwsResult, text::Json};

pub const FIELDS: [&str; 3] = ["kubeApiServerConfig", "kubeSchedulerConfig", "kubeControllerManagerConfig"];

pub fn defaults() -> Value {
    let weights = ["cpu", "memory"].map(|name| json!({"name": name, "weight": 1}));
    json!({
        "kubeApiServerConfig": {"eventTtl": "60m", "serviceNodePortRange": {"minPort": 30_000, "maxPort": 32_767}},
        "kubeSchedulerConfig": {
            "nodeResourcesFit": {"scoringStrategy": {"type": "LeastAllocated", "resources": weights}},
        },
        "kubeControllerManagerConfig": {
            "horizontalPodAutoscalerControllerConfig": {"horizontalPodAutoscalerSyncPeriod": "15s"},
            "podGcControllerConfig": {"terminatedPodGcThreshold": 12_500},
        },
    })
}

/// Validates a cluster's description as it would be after a request.
pub fn check(cluster: &Value) -> AwsResult<()> {
    let [server, _, manager] = FIELDS.map(|field| &cluster[field]);
    let amount =
        |value: &Value, unit| value.text().strip_suffix(unit).and_then(|number| number.parse::<u32>().ok());
    require(matches!(amount(&server["eventTtl"], 'm'), Some(10..=60)), "eventTtl must be from 10m to 60m.")?;
    let [min, max] = ["minPort", "maxPort"].map(|end| server["serviceNodePortRange"][end].number());
    require(
        Some(10_260) <= min && min <= max && max <= Some(32_767),
        "The serviceNodePortRange is not valid.",
    )?;
    let period = &manager["horizontalPodAutoscalerControllerConfig"]["horizontalPodAutoscalerSyncPeriod"];
    require(matches!(amount(period, 's'), Some(10..=15)), "The sync period must be from 10s to 15s.")?;
    require(
        cluster["controlPlaneScalingConfig"]["tier"] != "standard" || *period == "15s",
        "The horizontal pod autoscaler's sync period can be changed only on a Provisioned Control Plane.",
    )
}
