//! The arguments that tune the Kubernetes control plane.

use std::collections::BTreeMap;

use eks_engine::{Mapped, setting};
use eks_parts::cluster::field::ClusterApi;
use eks_parts::cluster::live::LiveCluster;
use eks_parts::cluster::settings::{self as api, PortRange, Scoring};
use serde_json::json;

use crate::schema::{Between, Draft, Problems, Stored, arguments, choice};

arguments! {
    pub struct ControlPlaneSettings {
        /// How many minutes Kubernetes keeps events. EKS's default is 60.
        event_ttl_minutes: Option<Between<10, 60>> => mirrors(api::EVENT_TTL),
        /// The ports that NodePort services may use.
        node_ports: Option<NodePorts> => mirrors(api::NODE_PORTS),
        /// How the scheduler ranks the nodes that a pod fits on.
        scoring: Option<ScoringArguments> => mirrors(api::SCORING),
        /// How many seconds pass between two evaluations of a HorizontalPodAutoscaler. Any value but the default, 15,
        /// needs a provisioned tier.
        hpa_sync_seconds: Option<Between<10, 15>> => mirrors(api::HPA_SYNC),
        /// How many terminated pods Kubernetes keeps. Any value but the default, 12500, needs a provisioned tier.
        terminated_pod_threshold: Option<Between<10_000, 12_500>> => mirrors(api::TERMINATED_PODS),
    }
}

arguments! {
    pub struct NodePorts {
        /// The lowest port.
        min: Between<10_260, 32_767> => default(api::DEFAULT_NODE_PORTS.min),
        /// The highest port.
        max: Between<10_260, 32_767> => default(api::DEFAULT_NODE_PORTS.max),
    }
    rules: NodePorts::rules
}

arguments! {
    pub struct ScoringArguments {
        /// `LeastAllocated` spreads pods over the nodes, and `MostAllocated` packs them onto few.
        strategy: ScoringStrategy => default("LeastAllocated"),
        /// The weight of each resource: any of `cpu`, `memory`, `nvidia.com/gpu`, `aws.amazon.com/neuron` and
        /// `aws.amazon.com/neuroncore`.
        weights: BTreeMap<ScoredResource, Between<1, 100>> => default(json!({"cpu": 1, "memory": 1})),
    }
    rules: ScoringArguments::rules
}

choice! {
    pub enum ScoringStrategy {
        LeastAllocated = "LeastAllocated",
        MostAllocated = "MostAllocated",
    }
}

choice! {
    pub enum ScoredResource {
        Cpu = "cpu",
        Memory = "memory",
        Gpu = "nvidia.com/gpu",
        Neuron = "aws.amazon.com/neuron",
        NeuronCore = "aws.amazon.com/neuroncore",
    }
}

impl NodePorts {
    fn rules(ports: &Draft<Self>, problems: &mut Problems) {
        if let Some((min, max)) = ports.min.zip(ports.max).filter(|(min, max)| min > max) {
            problems.refuse("min", format!("{} is above max, {}; lower it", min.0, max.0));
        }
    }
}

impl ScoringArguments {
    fn rules(scoring: &Draft<Self>, problems: &mut Problems) {
        if scoring.weights.as_ref().is_some_and(BTreeMap::is_empty) {
            problems.refuse("weights", "is empty; give a resource a weight, or leave it out");
        }
    }
}

/// The arguments as EKS's API has them.
#[derive(Default)]
pub struct Values {
    event_ttl: Option<i32>,
    node_ports: Option<PortRange>,
    scoring: Option<Scoring>,
    hpa_sync: Option<i32>,
    terminated_pods: Option<i32>,
}

impl ControlPlaneSettings {
    pub fn values(&self) -> Values {
        Values {
            event_ttl: self.event_ttl_minutes.map(|it| it.0),
            node_ports: self.node_ports.as_ref().map(|it| PortRange { min: it.min.0, max: it.max.0 }),
            scoring: self.scoring.as_ref().map(|it| Scoring {
                strategy: it.strategy.to_string(),
                weights: it.weights.iter().map(|(name, weight)| (name.to_string(), weight.0)).collect(),
            }),
            hpa_sync: self.hpa_sync_seconds.map(|it| it.0),
            terminated_pods: self.terminated_pod_threshold.map(|it| it.0),
        }
    }
}

impl Values {
    /// The values that differ from EKS's defaults.
    pub fn of(live: &LiveCluster) -> Self {
        Self {
            event_ttl: Some(live.get(api::KEEPS_EVENTS)).filter(|it| *it != api::DEFAULT_EVENT_TTL),
            node_ports: Some(live.get(api::OPENS_PORTS)).filter(|it| *it != api::DEFAULT_NODE_PORTS),
            scoring: Some(live.get(api::SCORES)).filter(|it| *it != Scoring::default()),
            hpa_sync: Some(live.get(api::SYNCS_AUTOSCALERS)).filter(|it| *it != api::DEFAULT_HPA_SYNC),
            terminated_pods: Some(live.get(api::COLLECTS_PODS))
                .filter(|it| *it != api::DEFAULT_TERMINATED_PODS),
        }
    }

    pub fn is_empty(&self) -> bool {
        let numbers = [self.event_ttl, self.hpa_sync, self.terminated_pods];
        numbers == [None; 3] && self.node_ports.is_none() && self.scoring.is_none()
    }

    /// The argument that needs a provisioned tier, if one does.
    pub fn needing_tier(&self) -> Option<&'static str> {
        let fields = [
            (api::HPA_SYNC, self.hpa_sync, api::DEFAULT_HPA_SYNC),
            (api::TERMINATED_PODS, self.terminated_pods, api::DEFAULT_TERMINATED_PODS),
        ];
        let needing = fields.into_iter().find(|(_, given, default)| given.is_some_and(|it| it != *default));
        needing.map(|(field, ..)| field.name())
    }

    pub fn add_to(self, mapped: &mut Mapped<ClusterApi>, applied: Self) {
        let event_ttl = setting(self.event_ttl, applied.event_ttl, api::DEFAULT_EVENT_TTL);
        mapped.add_setting(api::EVENT_TTL, api::KEEPS_EVENTS, event_ttl);
        let node_ports = setting(self.node_ports, applied.node_ports, api::DEFAULT_NODE_PORTS);
        mapped.add_setting(api::NODE_PORTS, api::OPENS_PORTS, node_ports);
        mapped.add_setting(
            api::SCORING,
            api::SCORES,
            setting(self.scoring, applied.scoring, Scoring::default()),
        );
        let hpa_sync = setting(self.hpa_sync, applied.hpa_sync, api::DEFAULT_HPA_SYNC);
        mapped.add_setting(api::HPA_SYNC, api::SYNCS_AUTOSCALERS, hpa_sync);
        let terminated_pods =
            setting(self.terminated_pods, applied.terminated_pods, api::DEFAULT_TERMINATED_PODS);
        mapped.add_setting(api::TERMINATED_PODS, api::COLLECTS_PODS, terminated_pods);
    }

    pub fn stored(self) -> Stored<ControlPlaneSettings> {
        let (strategy, weights) = self.scoring.map(|it| (it.strategy, it.weights)).unzip();
        let (min, max) = self.node_ports.map(|it| (it.min, it.max)).unzip();
        Stored::<ControlPlaneSettings> {
            event_ttl_minutes: self.event_ttl,
            node_ports: Stored::<NodePorts> { min, max },
            scoring: Stored::<ScoringArguments> { strategy, weights },
            hpa_sync_seconds: self.hpa_sync,
            terminated_pod_threshold: self.terminated_pods,
        }
    }
}
