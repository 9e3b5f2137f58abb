//! The middleware for every request to a cluster. It adds the token, renews it after a 401, and retries after a 429.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use eks_engine::{Error, ErrorKind, Reads};
use eks_kube::{PermanentError, Throttle};
use futures::FutureExt;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use kube::client::Body;
use tower::BoxError;

use super::aws_error::{UNREACHABLE, causes, our_cause};
use super::shared_reads::{is_final, request_key};
use super::{Cluster, Token};

/// A throttled request is retried here, because a step of many requests would never finish if each 429 restarted it.
const THROTTLED_PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(6);

/// How long a new cluster's endpoint may be unreachable after EKS reports the cluster as `ACTIVE`.
const ENDPOINT_STARTUP: Duration = Duration::from_secs(5 * 60);
/// EKS does not say when a cluster became `ACTIVE`, so this covers a slow create plus `ENDPOINT_STARTUP`.
const NEW_FOR: Duration = Duration::from_secs(30 * 60);
/// Once the endpoint has been unreachable for this long, later steps fail quickly instead of each waiting again.
const GIVE_UP_AFTER: Duration = Duration::from_secs(ENDPOINT_STARTUP.as_secs() + 60);

pub struct Gate {
    anonymous: kube::Client,
    token: Token,
    cluster: Arc<Cluster>,
    has_answered: AtomicBool,
    throttle: Throttle,
    first_failure: OnceLock<Instant>,
}

impl Gate {
    pub fn client(anonymous: kube::Client, token: Token, cluster: Arc<Cluster>) -> kube::Client {
        let gate = Arc::new(Self {
            anonymous,
            token,
            cluster,
            has_answered: AtomicBool::new(false),
            throttle: Throttle::default(),
            first_failure: OnceLock::new(),
        });
        let service = tower::service_fn(move |request| gate.clone().answer(request));
        kube::Client::new(service, "default")
    }

    async fn answer(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let (address, body) = (head.uri.to_string(), body.collect_bytes().await?.to_vec());
        let is_read = match head.method {
            // Discovery is cached for the whole process, under the time at which it was asked for.
            Method::GET => !address.contains("watch=true") && !["/api", "/apis"].contains(&head.uri.path()),
            _ => address.contains("dryRun=All"),
        };
        let Some(reads) = Reads::current().filter(|_| is_read) else { return self.send(head, body).await };
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let fields =
            [&*self.cluster.endpoint, head.method.as_str(), &address, header(ACCEPT), header(CONTENT_TYPE)];
        let key = request_key(&fields, &body);
        let send = async move {
            let (head, body) = self.send(head, body).await?.into_parts();
            Ok(Response::from_parts(head, body.collect_bytes().await?))
        };
        let send = send.map(|answer| answer.map_err(copyable)).boxed();
        let answer = reads.share(key, send, |it| it.as_ref().is_ok_and(|it| is_final(it.status().as_u16())));
        answer.await.map(|response| response.map(Body::from)).map_err(marked)
    }

    async fn send(&self, head: Parts, body: Vec<u8>) -> Result<Response<Body>, BoxError> {
        // For an eviction, 429 means that a disruption budget refuses it.
        let is_eviction = head.uri.path().ends_with("/eviction");
        let (mut is_renewed, mut pauses) = (false, THROTTLED_PAUSES.build());
        loop {
            if let Err(pause) = self.throttle.admit().await {
                return still_throttled(pause);
            }
            let response = self.send_once(Request::from_parts(head.clone(), body.clone().into())).await?;
            let status = response.status();
            match status {
                StatusCode::UNAUTHORIZED if !is_renewed => {
                    Box::pin(self.token.renew()).await.map_err(marked)?;
                    is_renewed = true;
                }
                StatusCode::TOO_MANY_REQUESTS if !is_eviction => {
                    let asked = self.throttle.note(response.headers());
                    let Some(pause) = pauses.next() else { return Ok(response) };
                    if asked.is_none_or(|asked| asked.is_zero()) {
                        tokio::time::sleep(pause).await;
                    }
                }
                _ => return Ok(response),
            }
        }
    }

    async fn send_once(&self, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let token = self.token.get().await.map_err(marked)?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, bearer);
        let response = self.anonymous.send(request).await.map_err(|error| self.unreachable(&error))?;
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(response)
    }

    fn unreachable(&self, error: &kube::Error) -> Error {
        let Cluster { name, endpoint, has_public_endpoint, created, .. } = &*self.cluster;
        let remedy = match has_public_endpoint {
            true => "Check that its public_access_cidrs let this machine in.",
            false => {
                "Its endpoint is private: run Terraform inside its VPC, or set kubernetes.proxy_url in the provider block \
                 to an HTTP or SOCKS5 proxy there, such as `ssh -D` to a bastion."
            }
        };
        let subject = format!("cluster {name:?} cannot be reached at {endpoint}");
        let error = Error::new(causes(error)).about(subject).advise(remedy);
        // An endpoint that has answered before is reachable in principle, so it gets time to recover.
        if self.has_answered.load(Ordering::Relaxed) {
            return error.transient_for(Error::PROPAGATION);
        }
        let is_new = created.elapsed().unwrap_or_default() < NEW_FOR;
        match is_new && self.first_failure.get_or_init(Instant::now).elapsed() < GIVE_UP_AFTER {
            true => error
                .advise("The cluster is new, so its endpoint may also need more time.")
                .transient_for(ENDPOINT_STARTUP),
            false => error.transient_for(UNREACHABLE),
        }
    }
}

/// A request's failure in a form that can be copied for each step that waits for it.
fn copyable(error: BoxError) -> Error {
    our_cause(&*error).unwrap_or_else(|| Error::new(causes(&*error)).transient_for(UNREACHABLE))
}

/// Marks a permanent failure, such as one to get a token, so that the request is not retried until its timeout.
fn marked(error: Error) -> BoxError {
    match error.kind {
        ErrorKind::Transient(_) => error.into(),
        _ => PermanentError(error.into()).into(),
    }
}

/// Repeats the server's 429 without sending a request. The caller retries for as long as its timeout allows.
fn still_throttled(pause: Duration) -> Result<Response<Body>, BoxError> {
    let code = StatusCode::TOO_MANY_REQUESTS;
    let status = serde_json::json!({
        "status": "Failure",
        "code": code.as_u16(),
        "reason": "TooManyRequests",
        "message": format!("the API server is busy, and asks for {} more seconds before the next request", pause.as_secs()),
    });
    Ok(Response::builder().status(code).body(status.to_string().into_bytes().into())?)
}
