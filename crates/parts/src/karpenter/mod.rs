//! The parts that Karpenter needs, and the objects that it creates.

pub mod api;
mod blockers;
pub mod compatibility;
mod drain;
pub mod event_rule;
pub mod fleet;
pub mod launched;
pub mod nodes;
pub mod object;
pub mod passing;
pub mod queue;
mod readiness;
pub mod schema;
pub mod spot_role;
pub mod surroundings;
