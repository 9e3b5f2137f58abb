//! The sandbox's own client of an API server. It bypasses the cluster's endpoint and the request log.

use std::{sync::mpsc::Sender, time::Duration};

use anyhow::{Result, bail};
use http::Method;
use serde_json::Value;
use tokio::task::AbortHandle;

use crate::{net::Net, text::Json};

#[derive(Clone)]
pub struct Api {
    pub(super) net: Net,
    pub(super) http: reqwest::Client,
    pub(super) url: String,
    pub(super) token: String,
}

impl Api {
    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        self.send(self.request(Method::GET, path))
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(self.get(path)?.map(items).unwrap_or_default())
    }

    /// Lists objects with nothing but their metadata.
    pub fn list_metadata(&self, path: &str) -> Result<Vec<Value>> {
        let partial = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        Ok(self
            .send(self.request(Method::GET, path).header("accept", partial))?
            .map(items)
            .unwrap_or_default())
    }

    pub fn post(&self, path: &str, object: &Value) -> Result<()> {
        self.send(self.request(Method::POST, path).json(object)).map(drop)
    }

    /// A server-side apply by the field manager `eks`, which takes over the fields of any other manager.
    pub fn apply(&self, object: &Value) -> Result<()> {
        let path = format!("{}?fieldManager=eks&force=true", path_of(object));
        let request =
            self.request(Method::PATCH, &path).header("content-type", "application/apply-patch+yaml");
        match self.send(request.json(object))? {
            Some(_) => Ok(()),
            None => bail!("no place for {path}"),
        }
    }

    /// A merge patch, which is conditional if it has a `resourceVersion`.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        let request =
            self.request(Method::PATCH, path).header("content-type", "application/merge-patch+json");
        self.send(request.json(patch)).map(drop)
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, path)).map(drop)
    }

    /// Sends on `changed` whenever something in the collection changes, until the server ends.
    pub fn watch(&self, path: &str, changed: Sender<()>) -> AbortHandle {
        let (api, path) = (self.clone(), format!("{path}?watch=true"));
        let watching = self.net.0.spawn(async move {
            while let Ok(mut events) = api.request(Method::GET, &path).send().await {
                while events.status().is_success() && matches!(events.chunk().await, Ok(Some(_))) {
                    let _ = changed.send(());
                }
                // The collection's CRD may be missing for now.
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        watching.abort_handle()
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.token)
            .header("user-agent", "eks")
    }

    fn send(&self, request: reqwest::RequestBuilder) -> Result<Option<Value>> {
        let response = self.net.fetch(request)?;
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        match response.status().as_u16() {
            200..300 => Ok(Some(body)),
            404 => Ok(None),
            status => bail!("the API server answered {status}: {}", body["message"].text()),
        }
    }
}

fn items(mut list: Value) -> Vec<Value> {
    if let Value::Array(items) = list["items"].take() { items } else { Vec::new() }
}

/// The path of an object whose kind has a regular plural.
pub fn path_of(object: &Value) -> String {
    let (version, metadata) = (object["apiVersion"].text(), &object["metadata"]);
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace =
        metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let kind = object["kind"].text().to_lowercase();
    let ending = if kind.ends_with('s') { "es" } else { "s" };
    format!("/{root}/{version}{namespace}/{kind}{ending}/{}", metadata["name"].text())
}
