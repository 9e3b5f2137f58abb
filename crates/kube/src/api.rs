//! The connection to a cluster, and how one request is sent over it.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::{Instant, timeout};

use crate::{Discovery, Error, FieldManager, Result, failure, retry};

const CONCURRENT_REQUESTS: usize = 64;
/// The API server gives up on a request after 60 seconds.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(crate) const JSON: &str = "application/json";
pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A cluster's API server. Clones share the cache of discovery and the limit on concurrent requests.
#[derive(Clone)]
pub struct Cluster(Arc<Connection>);

pub(crate) struct Connection {
    client: kube::Client,
    slots: Semaphore,
    pub version: OnceCell<String>,
    pub discovery: Mutex<Option<Arc<Discovery>>>,
}

impl Cluster {
    /// Sends no request.
    pub fn new(client: kube::Client) -> Self {
        Self(Arc::new(Connection {
            client,
            slots: Semaphore::new(CONCURRENT_REQUESTS),
            version: OnceCell::new(),
            discovery: Mutex::default(),
        }))
    }

    /// Starts an operation. If the deadline has already passed, each request is still sent once.
    pub fn api(&self, manager: FieldManager, deadline: Instant) -> Api {
        let (cluster, started) = (self.0.clone(), Instant::now());
        Api { cluster, manager, started, deadline, reporter: None, missing_namespace: None }
    }
}

/// Access to a cluster for the length of one operation.
#[derive(Clone)]
pub struct Api {
    pub(crate) cluster: Arc<Connection>,
    pub(crate) manager: FieldManager,
    pub(crate) started: Instant,
    /// When retries and waits end.
    pub deadline: Instant,
    pub(crate) reporter: Option<Reporter>,
    /// A namespace that this operation has found missing, and does not create.
    pub(crate) missing_namespace: Option<String>,
}

/// Is told of each change in what a wait sees.
pub type Reporter = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Request<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    /// The media type and the content.
    pub body: Option<(&'a str, &'a Value)>,
    /// Completes the message "cannot …".
    pub action: &'a str,
}

impl Api {
    /// The same operation with another deadline.
    pub fn until(&self, deadline: Instant) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn reporting_to(self, reporter: Option<Reporter>) -> Self {
        Self { reporter, ..self }
    }

    /// Reports `state` unless it is the `latest` one.
    pub(crate) fn report(&self, state: String, latest: &mut String) {
        if let Some(reporter) = self.reporter.as_ref().filter(|_| state != *latest) {
            reporter(&state);
            *latest = state;
        }
    }

    pub(crate) async fn retry<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        retry(self.deadline, Error::is_transient, attempt).await
    }

    pub(crate) async fn send_once(&self, request: &Request<'_>) -> Result<Value> {
        serde_json::from_str(&self.answer_to(request).await?)
            .map_err(|_| failure::unanswered(request.action, "the answer is not JSON".into(), true))
    }

    pub(crate) async fn answer_to(&self, request: &Request<'_>) -> Result<String> {
        let failure = |reason: String, transient| failure::unanswered(request.action, reason, transient);
        let mut builder =
            http::Request::builder().method(&request.method).uri(request.path).header(ACCEPT, request.accept);
        let mut body = Vec::new();
        if let Some((media_type, value)) = request.body {
            builder = builder.header(CONTENT_TYPE, media_type);
            body = value.to_string().into_bytes();
        }
        let built = builder.body(body).map_err(|error| failure(error.to_string(), false))?;
        let _slot = self.cluster.slots.acquire().await;
        // `Client::request` is avoided because it logs any body that it cannot parse, which may be a Secret.
        match timeout(REQUEST_TIMEOUT, self.cluster.client.request_text(built)).await {
            Ok(Ok(text)) => Ok(text),
            Ok(Err(error)) => {
                Err(failure::explain(request.action, error, request.body.map(|(_, body)| body)))
            }
            Err(_) => Err(failure("the API server did not answer".into(), true)),
        }
    }

    pub(crate) async fn send(&self, request: Request<'_>) -> Result<Value> {
        self.retry(|| self.send_once(&request)).await
    }

    pub(crate) async fn read(&self, path: &str, accept: &str, action: &str) -> Result<Value> {
        self.send(Request { method: Method::GET, path, accept, body: None, action }).await
    }
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.has_code(404) => Ok(None),
        answer => answer.map(Some),
    }
}
