//! Observes, compares, converges and deletes a graph of parts.
//!
//! A resource describes what it wants as a [`Graph`] of [`Part`]s, and its state keeps a [`Ledger`]
//! of what exists. Four functions do the rest, for every kind of part: [`read`], [`create`],
//! [`update`] and [`destroy`]. The engine knows neither AWS, Kubernetes nor Terraform.

mod assigned_id;
mod comparison;
mod conclude;
mod conflict;
mod converge;
mod create;
mod error;
mod field;
mod graph;
mod ledger;
mod lock;
mod mapping;
mod notepad;
mod notes;
mod outline;
mod owner;
mod part;
mod peers;
mod plan_checks;
mod read;
mod read_ahead;
mod reads;
mod release_wait;
mod remove;
mod run;
mod shared;
mod tracked;
mod unnamed;
mod update;
mod users;

pub use assigned_id::AssignedId;
pub use comparison::Comparison;
pub use conclude::conclude;
pub use conflict::Conflict;
pub use create::{create, create_for_next_apply, resume};
pub use error::{Error, ErrorKind, Outcome, Result};
pub use field::Field;
pub use graph::{Graph, PartId, Placed};
pub use ledger::{Entry, Ledger};
pub use lock::{Lock, lock};
pub use mapping::{Api, Mapped, Mapping, setting};
pub use notepad::{NoteEdit, Notepad};
pub use outline::{Outline, Outlined};
pub use owner::{Claim, KEY_PREFIX, OWNER_KEY, Owner, OwnerTag};
pub use part::{CleanupStep, Part, Remote};
pub use peers::{Peers, Running};
pub use plan_checks::{check_create, check_destroy};
pub use read::{NO_LONGER_WANTED, Reading, read};
pub use read_ahead::{Leads, follow_leads, read_ahead};
pub use reads::Reads;
pub use remove::destroy;
pub use run::{Job, Progress, Run};
pub use shared::{Edit, Reverted, Shared, acquire, release};
pub use tracked::{Locate, Object, Seen};
pub use unnamed::{Unnamed, find_or_create};
pub use update::update;
pub use users::{Edits, Users};
