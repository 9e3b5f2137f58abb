//! Arguments, and groups of parts, that several resources share.

pub mod chart;
pub mod identity;
pub mod missing;
pub mod naming;
pub mod node;
pub mod node_group;
pub mod node_role;
pub mod omissions;
pub mod planned_karpenter;
pub mod predecessors;
pub mod role;
pub mod rules;
pub mod shared_tags;
pub mod windows_support;
