//! Terraform's validate, plan, apply, read, import and move, written once for every resource.
//!
//! A resource implements [`ResourceType`]: its arguments, and the graph of parts that they stand for. Each operation is
//! a set of methods on [`Lifecycle`] in a file of its own, and `protocol` calls them.

mod action;
mod apply;
mod bindings;
mod candidate;
mod catch_up;
mod cluster_change;
mod context;
mod definition;
mod early_review;
mod forecast;
mod free_name;
mod function;
mod guard;
mod identity;
mod import;
mod import_id;
mod listing;
mod mirrors;
mod moved;
mod plan;
mod postponed;
mod predecessor;
mod private;
mod protocol;
mod query;
mod read;
mod relay;
mod report;
mod resource;
mod resource_type;
mod resume;
mod reviewed;
mod spelling;
mod state;
mod stub;
mod survey;
mod unlisted;
mod unplanned;
mod verdict;

pub use action::{ActionType, Invocation};
pub use candidate::{Candidate, Found, OTHER_TYPE};
pub use context::{Context, Phase};
pub use function::{Call, FunctionType};
pub use identity::identity_schema;
pub use import_id::ImportId;
pub use listing::List;
pub use predecessor::{Origin, Predecessor};
pub use query::{DataSource, Lookup};
pub use report::Review;
pub use resource::Lifecycle;
pub use resource_type::{Blueprint, Imported, ResourceType};
pub use survey::Survey;
pub use verdict::PLANNED;
