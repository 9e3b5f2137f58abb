//! A capability: Argo CD, ACK or kro, which EKS runs for a cluster.

mod configuration;
mod part;

pub use configuration::{Ack, ArgoCd, Configuration, Grant};
pub(crate) use part::list;
pub use part::{Capability, CapabilityAt, LiveCapability, name_of_type, remaining};
