//! Sends the SDK's requests.
//!
//! The SDK's own client always takes its random numbers from AWS-LC, which needs a tenth of a second to start unless it
//! was built with a special variable. reqwest uses the cryptography that the process has installed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use reqwest::{Certificate, Client, Proxy, redirect};
use tower::BoxError;

/// It is the SDK's limit on an attempt. A shared request outlives the attempt, and so needs a limit of its own.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Transport {
    proxies: Vec<Proxy>,
    /// The system's authorities are trusted if there are none.
    authorities: Option<Vec<Certificate>>,
    /// By whether they use TLS, and by how long they try to connect. Each is built on first use.
    clients: Mutex<HashMap<(bool, Duration), Client>>,
}

impl Transport {
    pub fn for_sdk(proxies: Vec<Proxy>, authorities: Option<Vec<Certificate>>) -> SharedHttpClient {
        let transport = Arc::new(Self { proxies, authorities, clients: Mutex::default() });
        http_client_fn(move |settings, _| {
            SharedHttpConnector::new(Connector { transport: transport.clone(), settings: settings.clone() })
        })
    }

    fn client(&self, is_secure: bool, connect_timeout: Duration) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&(is_secure, connect_timeout)) {
            return Ok(client.clone());
        }
        let builder = Client::builder().connect_timeout(connect_timeout).redirect(redirect::Policy::none());
        let builder = self.proxies.iter().cloned().fold(builder.no_proxy(), |builder, it| builder.proxy(it));
        let client = match &self.authorities {
            Some(authorities) => builder.tls_certs_only(authorities.clone()),
            // Instance metadata has no TLS, so asking it does not have to load the system's authorities.
            None if !is_secure && self.proxies.is_empty() => builder.tls_certs_only([]),
            None => builder,
        };
        Ok(clients.entry((is_secure, connect_timeout)).or_insert(client.build()?).clone())
    }
}

#[derive(Clone)]
struct Connector {
    transport: Arc<Transport>,
    settings: HttpConnectorSettings,
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let connect_timeout = self.settings.connect_timeout().unwrap_or(CONNECT_TIMEOUT);
        let client = self.transport.client(!request.uri().starts_with("http://"), connect_timeout)?;
        // None of the provider's calls streams its body.
        let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(self.settings.read_timeout().unwrap_or(ATTEMPT_TIMEOUT));
        let reply = client.execute(request).await.map_err(reqwest::Error::without_url)?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        let body = reply.bytes().await.map_err(reqwest::Error::without_url)?;
        let mut reply = HttpResponse::new(status.into(), SdkBody::from(body));
        *reply.headers_mut() = headers.try_into()?;
        Ok(reply)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.clone().send(request);
        HttpConnectorFuture::new(async {
            sent.await.map_err(|error| match error.downcast_ref().is_some_and(reqwest::Error::is_timeout) {
                true => ConnectorError::timeout(error),
                false => ConnectorError::io(error),
            })
        })
    }
}

/// It leaves out the proxies, whose addresses may contain a password.
impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connector")
    }
}
