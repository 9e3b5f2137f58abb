//! A session with AWS, its clients by region, and connections to clusters.

mod aws;
mod aws_error;
mod cluster;
pub mod cluster_change;
mod credentials;
mod environment;
mod gate;
mod kube;
mod network;
pub mod options;
mod session;
mod shared_reads;
mod token;
mod transport;

pub use aws::Aws;
pub use aws_error::{AwsResult, unless_denied};
pub use cluster::{Cluster, ClusterName};
pub use kube::{HelmResult, Kube, KubeResult};
pub use session::Session;
pub use token::Token;
