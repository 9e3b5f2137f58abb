//! The mocked AWS: moto, behind an endpoint that implements what moto lacks or gets wrong.
//!
//! A request passes through `endpoint`, `authorization`, `consistency` and `services`, in this order. All of them work on
//! the data in `cloud` and `state`.

mod arn;
mod authorization;
mod autoscaling;
mod call;
mod capacity;
mod client;
mod clock;
mod cloud;
mod consistency;
mod ec2;
mod ecr;
pub mod eks;
mod endpoint;
mod error;
mod iam;
pub mod identity;
mod images;
mod logs;
mod network;
pub mod nodes;
mod protocol;
mod roles;
mod route53;
mod scope;
pub mod seed;
mod services;
mod sqs;
mod state;
mod sts;
mod user_data;
mod xml;

pub use self::{
    authorization::Policy,
    autoscaling::Membership,
    client::Aws,
    cloud::Cloud,
    error::{AwsError, AwsResult},
    scope::{ACCOUNT, Scope},
    state::State,
};
