//! The errors of this crate. No message contains a token or the value of a Secret.

use std::fmt;

use kube::core::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A document is not a valid Kubernetes object.
    #[error("{0}")]
    Invalid(String),

    #[error(transparent)]
    Request(Box<RequestError>),

    /// A dry run failed. If `is_permanent` is false, a change in the cluster could make the object valid. If
    /// `blames_live` is true, the object is valid but the live object cannot be changed into it.
    #[error("the cluster would refuse {object}: {reason}")]
    Refused { object: String, reason: String, is_permanent: bool, blames_live: bool },

    #[error("timed out: {}. Remove the cause, or allow more time", shortened_list(.pending))]
    Timeout { pending: Vec<String> },

    /// A workload ended in a state from which it does not recover.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the same call may succeed a little later, with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Request(request) if request.transient)
    }

    /// Whether a write was refused for want of something that a controller may be about to provide.
    pub fn awaits_the_cluster(&self) -> bool {
        [
            "the cluster does not serve",
            "failed calling webhook",
            "being terminated",
            "error looking up service account",
        ]
        .iter()
        .any(|words| self.mentions(words))
    }

    /// The HTTP status code, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.code() == Some(code)
    }

    /// The API server's answer, unredacted. It may quote any value of the object that was sent.
    pub fn status(&self) -> Option<&Status> {
        if let Self::Request(request) = self { request.status.as_deref() } else { None }
    }

    /// Why a request failed.
    pub(crate) fn reason(&self) -> Option<&str> {
        if let Self::Request(request) = self { Some(&request.reason) } else { None }
    }

    pub(crate) fn mentions(&self, words: &str) -> bool {
        self.reason().is_some_and(|reason| reason.contains(words))
    }
}

/// A request to the API server that failed.
#[derive(thiserror::Error)]
#[error("cannot {action}: {reason}")]
pub struct RequestError {
    pub(crate) action: String,
    pub(crate) reason: String,
    pub(crate) transient: bool,
    pub(crate) status: Option<Box<Status>>,
    /// The client's error, if the connection failed.
    pub(crate) source: Option<Cause>,
}

/// Leaves out the status, which may quote secrets.
impl fmt::Debug for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A client's middleware wraps an error in this type to say that retrying the request cannot help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PermanentError(#[source] pub Cause);

/// Why a connection failed, and whether the failure is transient.
pub fn connection_failure(error: &(dyn std::error::Error + 'static)) -> (String, bool) {
    // The outer layers of an HTTP client say only "error sending request".
    let mut reason = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string) {
        if !reason.contains(&cause) {
            reason = format!("{reason}: {cause}");
        }
    }
    let transient = !error.is::<PermanentError>()
        && !["invalid peer certificate", "proxy authorization required"].iter().any(|s| reason.contains(s));
    (reason, transient)
}

/// Joins the first twelve items for a message, and counts the rest.
pub fn shortened_list(items: &[String]) -> String {
    shortened(items, "; ")
}

/// Like [`shortened_list`], for items that have no comma of their own.
pub fn shortened_names(names: &[String]) -> String {
    shortened(names, ", ")
}

fn shortened(items: &[String], separator: &str) -> String {
    const SHOWN: usize = 12;
    let shown = items[..items.len().min(SHOWN)].join(separator);
    if items.len() > SHOWN { format!("{shown}{separator}and {} more", items.len() - SHOWN) } else { shown }
}
