//! What all of EC2's kinds of part have in common: filters, tags and the meaning of its errors.

mod tagged;
mod tags;

use std::time::Duration;

use aws_sdk_ec2::types::{Filter, UnsuccessfulItem};
use eks_engine::{Error, Result};
pub use tagged::Tagged;
pub use tags::{RECORD, RecordedTags, recorded_in, retag, specification};

/// The states of an instance that nobody has terminated.
pub const ALIVE: [&str; 4] = ["pending", "running", "stopping", "stopped"];

/// How long AWS may take to release what a deleted object has used, such as a load balancer's network interfaces.
pub const RELEASE: Duration = Duration::from_secs(20 * 60);

const IN_USE: [&str; 6] = [
    "DependencyViolation",
    "InvalidCidrBlock.InUse",
    "InvalidGroup.InUse",
    "InvalidIPAddress.InUse",
    "InvalidNetworkInterface.InUse",
    "ResourceInUse",
];

/// Unlike a list of ids, a filter leaves out what does not exist.
pub fn filter(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Filter {
    let values = values.into_iter().map(|value| value.to_string());
    Filter::builder().name(name).set_values(Some(values.collect())).build()
}

/// Every kind has its own code, and some have two.
fn is_not_found(error: &Error) -> bool {
    error.code.as_deref().is_some_and(|code| code.ends_with("NotFound"))
}

pub fn is_in_use(error: &Error) -> bool {
    IN_USE.iter().any(|code| error.is(code))
}

/// The outcome of a write to an object that was just seen or created. Other servers of EC2 may not know it yet.
pub fn written<T>(reply: Result<T>) -> Result<()> {
    match reply {
        Err(error) if is_not_found(&error) => Err(error.transient_for(Error::PROPAGATION)),
        other => other.map(drop),
    }
}

/// The outcome of a delete.
pub fn deleted<T>(reply: Result<T>) -> Result<()> {
    match reply {
        Err(error) if is_not_found(&error) => Ok(()),
        Err(error) if is_in_use(&error) => Err(error.transient_for(RELEASE)),
        other => other.map(drop),
    }
}

/// A call that takes several objects succeeds, and lists those for which it has failed.
pub fn each_succeeded(action: &str, unsuccessful: &[UnsuccessfulItem]) -> Result<()> {
    let Some(failure) = unsuccessful.iter().find_map(UnsuccessfulItem::error) else { return Ok(()) };
    let (code, message) = (failure.code().unwrap_or_default(), failure.message().unwrap_or_default());
    Err(Error::new(format!("ec2:{action} failed with {code}: {message}")).with_code(code))
}
