//! The Auto Scaling group of self-managed nodes.

mod part;
mod remote;
mod tags;

pub use part::AutoScalingGroup;
pub use remote::AutoScalingGroupAt;
pub use tags::{NODE_TEMPLATE, cluster_tag, retag_group};
