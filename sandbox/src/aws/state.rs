//! The state of the services that the sandbox implements itself. moto keeps all other state.

use std::{collections::HashMap, time::Instant};

use serde_json::Value;

use super::{
    autoscaling::Group, capacity::Capacity, eks::Cluster, images::Images, logs::LogKeys, network::Networks,
};
use crate::conditions::Conditions;

#[derive(Default)]
pub struct State {
    pub clusters: Vec<Cluster>,
    pub groups: Vec<Group>,
    pub images: Images,
    pub(super) networks: Networks,
    pub(super) capacity: Capacity,
    pub(super) log_keys: LogKeys,
    pub conditions: Conditions,
    /// EKS's answers to requests with an idempotency token.
    pub(super) answered: HashMap<String, Value>,
    pub(super) deleted_queues: HashMap<String, Instant>,
}
