//! A managed node group: EKS launches, drains and replaces its nodes.

mod live;
mod part;
mod remote;
mod repair;
mod update;
mod wanted;
mod warm_pool;

pub use live::{LiveGroup, Taint};
pub use remote::ManagedGroupAt;
pub use repair::{RepairOverride, RepairRules};
pub use wanted::{ManagedGroup, Pace};
pub use warm_pool::WarmPool;
