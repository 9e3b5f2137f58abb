//! The settings of the API server, the scheduler and the controller manager. EKS merges an update into the others.

use std::collections::BTreeMap;

use aws_sdk_eks::types::{
    Cluster, HorizontalPodAutoscalerControllerConfigRequest, KubeApiServerConfigRequest,
    KubeControllerManagerConfigRequest, KubeSchedulerConfigRequest, NodeResourcesFitConfig,
    PodGcControllerConfigRequest, ResourceWeight, ScoringStrategy, ServiceNodePortRange,
};
use eks_engine::{Field, Mapping};
use serde::Serialize;

use super::field::ClusterApi;
use crate::karpenter::schema::seconds;

pub const EVENT_TTL: Field = Field::new("control_plane_settings.event_ttl_minutes");
pub const NODE_PORTS: Field = Field::new("control_plane_settings.node_ports");
pub const SCORING: Field = Field::new("control_plane_settings.scoring");
pub const HPA_SYNC: Field = Field::new("control_plane_settings.hpa_sync_seconds");
pub const TERMINATED_PODS: Field = Field::new("control_plane_settings.terminated_pod_threshold");

pub const DEFAULT_EVENT_TTL: i32 = 60;
pub const DEFAULT_NODE_PORTS: PortRange = PortRange { min: 30_000, max: 32_767 };
pub const DEFAULT_HPA_SYNC: i32 = 15;
pub const DEFAULT_TERMINATED_PODS: i32 = 12_500;

/// This and [`Scoring`] serialize in the form of their arguments.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct PortRange {
    pub min: i32,
    pub max: i32,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Scoring {
    pub strategy: String,
    pub weights: BTreeMap<String, i32>,
}

impl Default for Scoring {
    fn default() -> Self {
        Self {
            strategy: "LeastAllocated".to_owned(),
            weights: ["cpu", "memory"].map(|it| (it.to_owned(), 1)).into(),
        }
    }
}

/// Builds a mapping from how to read a value, and how to edit the request's configuration of one component.
macro_rules! setting {
    ($get:ident, $set:ident: $config:ident, read: $read:expr, write: $write:expr) => {
        Mapping {
            read: $read,
            create: |request, wanted| {
                let mut config = request.$get().clone().unwrap_or_else(|| $config::builder().build());
                $write(&mut config, wanted);
                request.$set(config)
            },
            update: |request, wanted, _| {
                let mut config = $config::builder().build();
                $write(&mut config, wanted);
                request.$set(config)
            },
        }
    };
}

pub const KEEPS_EVENTS: Mapping<ClusterApi, i32> = setting!(
    get_kube_api_server_config, kube_api_server_config: KubeApiServerConfigRequest,
    read: |cluster| {
        let ttl = cluster.kube_api_server_config().and_then(|it| it.event_ttl());
        in_seconds(ttl).map_or(DEFAULT_EVENT_TTL, |seconds| seconds / 60)
    },
    write: |config: &mut KubeApiServerConfigRequest, minutes| config.event_ttl = Some(format!("{minutes}m"))
);

pub const OPENS_PORTS: Mapping<ClusterApi, PortRange> = setting!(
    get_kube_api_server_config, kube_api_server_config: KubeApiServerConfigRequest,
    read: |cluster| {
        let range = cluster.kube_api_server_config().and_then(|it| it.service_node_port_range());
        range.map_or(DEFAULT_NODE_PORTS, |it| PortRange { min: it.min_port, max: it.max_port })
    },
    write: |config: &mut KubeApiServerConfigRequest, range: &PortRange| {
        let ports = ServiceNodePortRange::builder().min_port(range.min).max_port(range.max);
        config.service_node_port_range = Some(ports.build());
    }
);

pub const SCORES: Mapping<ClusterApi, Scoring> = setting!(
    get_kube_scheduler_config, kube_scheduler_config: KubeSchedulerConfigRequest,
    read: read_scoring,
    write: write_scoring
);

pub const SYNCS_AUTOSCALERS: Mapping<ClusterApi, i32> = setting!(
    get_kube_controller_manager_config, kube_controller_manager_config: KubeControllerManagerConfigRequest,
    read: |cluster| {
        let config = cluster.kube_controller_manager_config().and_then(|it| it.horizontal_pod_autoscaler_controller_config());
        in_seconds(config.and_then(|it| it.horizontal_pod_autoscaler_sync_period())).unwrap_or(DEFAULT_HPA_SYNC)
    },
    write: |config: &mut KubeControllerManagerConfigRequest, seconds| {
        let period = HorizontalPodAutoscalerControllerConfigRequest::builder();
        let period = period.horizontal_pod_autoscaler_sync_period(format!("{seconds}s"));
        config.horizontal_pod_autoscaler_controller_config = Some(period.build());
    }
);

pub const COLLECTS_PODS: Mapping<ClusterApi, i32> = setting!(
    get_kube_controller_manager_config, kube_controller_manager_config: KubeControllerManagerConfigRequest,
    read: |cluster| {
        let config = cluster.kube_controller_manager_config().and_then(|it| it.pod_gc_controller_config());
        config.and_then(|it| it.terminated_pod_gc_threshold).unwrap_or(DEFAULT_TERMINATED_PODS)
    },
    write: |config: &mut KubeControllerManagerConfigRequest, count: &i32| {
        let threshold = PodGcControllerConfigRequest::builder().terminated_pod_gc_threshold(*count);
        config.pod_gc_controller_config = Some(threshold.build());
    }
);

fn in_seconds(duration: Option<&str>) -> Option<i32> {
    seconds(duration?)?.try_into().ok()
}

fn read_scoring(cluster: &Cluster) -> Scoring {
    let mut scoring = Scoring::default();
    let Some(live) =
        cluster.kube_scheduler_config().and_then(|it| it.node_resources_fit()?.scoring_strategy())
    else {
        return scoring;
    };
    if let Some(strategy) = live.r#type() {
        scoring.strategy = strategy.as_str().to_owned();
    }
    if !live.resources().is_empty() {
        scoring.weights = live.resources().iter().filter_map(|it| it.name.clone().zip(it.weight)).collect();
    }
    scoring
}

fn write_scoring(config: &mut KubeSchedulerConfigRequest, scoring: &Scoring) {
    let weights = scoring
        .weights
        .iter()
        .map(|(name, weight)| ResourceWeight::builder().name(name).weight(*weight).build());
    let strategy = ScoringStrategy::builder()
        .r#type(scoring.strategy.as_str().into())
        .set_resources(Some(weights.collect()));
    config.node_resources_fit =
        Some(NodeResourcesFitConfig::builder().scoring_strategy(strategy.build()).build());
}
