//! Lets the requests to AWS and Kubernetes share their answers under [`Reads`].

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::{Headers, StatusCode};
use aws_smithy_types::body::SdkBody;
use eks_engine::Reads;
use futures::FutureExt;

use super::aws_error::causes;

/// Any other answer may be different if the request is repeated at once.
pub fn is_final(status: u16) -> bool {
    matches!(status, 200..300 | 404)
}

/// Joins what tells one request from another. No field but the body can contain a line break.
pub fn request_key(fields: &[&str], body: &[u8]) -> Vec<u8> {
    [fields.join("\n").as_bytes(), b"\n", body].concat()
}

/// The client of one service in one region. With a custom endpoint, the address does not name either.
pub fn for_aws(client: SharedHttpClient, service: &'static str, region: String) -> SharedHttpClient {
    http_client_fn(move |settings, runtime| {
        let connector = client.http_connector(settings, runtime);
        SharedHttpConnector::new(Sharing { connector, service, region: region.clone() })
    })
}

#[derive(Debug)]
struct Sharing {
    connector: SharedHttpConnector,
    service: &'static str,
    region: String,
}

type Answer = Result<(StatusCode, Headers, Vec<u8>), String>;

impl HttpConnector for Sharing {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Some(reads) = Reads::current() else { return self.connector.call(request) };
        let action = request.headers().get("x-amz-target").unwrap_or_default();
        let fields = [self.service, &self.region, request.method(), request.uri(), action];
        let key = request_key(&fields, request.body().bytes().unwrap_or_default());
        let connector = self.connector.clone();
        let send = async move {
            let reply = connector.call(request).await.map_err(|error| causes(&error))?;
            Ok((reply.status(), reply.headers().clone(), reply.body().bytes().unwrap_or_default().to_vec()))
        };
        HttpConnectorFuture::new(async move {
            let lasts = |answer: &Answer| answer.as_ref().is_ok_and(|(status, ..)| is_final(status.as_u16()));
            let answer = reads.share(key, send.boxed(), lasts).await;
            let (status, headers, body) = answer.map_err(|why| ConnectorError::io(why.into()))?;
            let mut reply = HttpResponse::new(status, SdkBody::from(body));
            *reply.headers_mut() = headers;
            Ok(reply)
        })
    }
}
