//! What runs in a cluster: releases, their namespaces and their service accounts.

pub mod controller;
pub mod credentials;
mod defaults;
pub mod namespace;
pub mod registry;
pub mod release;
pub mod release_search;
pub mod restart;
pub mod secret_values;
pub mod service_account;
pub mod shared;
pub(crate) mod takeover;
