//! Applies, compares, waits for and deletes Kubernetes objects of any kind.
//!
//! A [`Cluster`] lasts for a whole run and caches discovery. Each operation takes an [`Api`] from it, which writes
//! as one [`FieldManager`] and retries transient errors until a deadline. Objects are plain JSON, which the functions
//! in [`fields`] read.
//!
//! | Task | Call |
//! |---|---|
//! | Parse a manifest | [`Object::from_documents`] |
//! | Read | [`Api::find`], [`Api::get`], [`Api::list`] |
//! | Find drift | [`drift::compare`], or [`drift::differences`] if the caller owns every field |
//! | Validate | [`Api::dry_run`], or [`crd_schema::conform`] without a request |
//! | Write | [`Api::apply`] for server-side apply, or [`Api::create_or_replace`] |
//! | Change some fields and restore them later | [`Api::preview`], then [`edits`] |
//! | Wait | [`Api::wait`], [`Api::wait_until_settled`] for any kind, or [`Api::wait_for`] |
//! | Delete | [`Api::cascade`] to learn what else would be deleted, then [`Api::delete_and_confirm`] |
//!
//! Any future may be dropped at any point. Repeating the call finishes the work.

mod api;
mod apply;
mod backoff;
mod cascade;
pub mod changes;
pub mod conditions;
pub mod crd_schema;
mod delete;
mod deployment;
mod diagnose;
mod discovery;
pub mod drift;
mod dry_run;
mod duplicates;
pub mod edits;
mod error;
mod expectation;
mod failure;
pub mod fields;
mod manager;
mod namespace;
mod object;
pub mod quantity;
mod read;
mod ready;
mod resource;
mod settle;
mod stale_defaults;
mod throttle;
mod update;
mod written;

pub use api::{Api, Cluster, Reporter};
pub use apply::Write;
pub use backoff::{Backoff, retry};
pub use discovery::Discovery;
pub use error::{
    Error, PermanentError, RequestError, Result, connection_failure, shortened_list, shortened_names,
};
pub use expectation::{Expectation, FieldPath};
pub use manager::FieldManager;
pub use namespace::is_stalled_namespace;
pub use object::{Live, Object};
pub use read::Detail;
pub use ready::Goal;
pub use resource::{Address, CRD, Resource, display_name};
pub use throttle::Throttle;
pub use written::{Written, is_maintained_by_a_program};
