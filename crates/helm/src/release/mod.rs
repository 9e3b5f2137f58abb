//! Releases in a cluster.

mod accounts;
mod admission;
mod crds;
mod deployment;
mod extras;
mod hooks;
mod injection;
mod leads;
mod manifest;
mod name;
mod objects;
mod operation;
mod ownership;
mod provided;
mod record;
mod releases;
mod render;
mod repair;
mod rollout;
mod store;
mod takeover;
mod uninstall;
mod webhooks;

pub use deployment::{Deployment, Labels};
pub use extras::{AccountAnnotations, Extras, chart_digest};
pub use injection::Injection;
pub use name::check_release_name;
pub use record::{Record, Status};
pub use releases::Releases;
