//! Reads objects, and finds out which kinds the cluster serves.

use std::sync::Arc;

use http::Method;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::{JSON, METADATA, Request, optional};
use crate::fields::{entries, items, text};
use crate::resource::{built_in, built_in_of_group, escape, group_of};
use crate::{Address, Api, Discovery, Live, Object, Resource, Result, failure};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How much of an object to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Whole,
    Metadata,
}

impl Detail {
    fn accept(self) -> &'static str {
        if self == Self::Whole { JSON } else { METADATA }
    }
}

impl Api {
    /// `None` if the object does not exist.
    pub async fn get(&self, address: &Address, detail: Detail) -> Result<Option<Value>> {
        optional(self.read(&address.path, detail.accept(), &format!("read {}", address.label)).await)
    }

    /// Sends the request of [`get`](Self::get) once and drops the answer, for a client that keeps answers.
    pub async fn prefetch(&self, address: &Address, detail: Detail) {
        let (path, accept) = (&address.path, detail.accept());
        drop(
            self.answer_to(&Request { method: Method::GET, path, accept, body: None, action: "read ahead" })
                .await,
        );
    }

    /// Reads every page of a collection. An empty `namespace` means all namespaces.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        detail: Detail,
    ) -> Result<Vec<Value>> {
        let accept = if detail == Detail::Whole { JSON } else { METADATA_LIST };
        let action = format!("list {}", resource.plural);
        let query: String = query.iter().map(|(key, value)| format!("&{key}={}", escape(value))).collect();
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let path =
                format!("{}?limit=500{query}&continue={}", resource.collection(namespace), escape(&token));
            let page = self.read(&path, accept, &action).await?;
            all.extend_from_slice(items(&page, "/items"));
            token = text(&page, "/metadata/continue").to_owned();
            if token.is_empty() {
                return Ok(all);
            }
        }
    }

    /// As [`list`](Self::list), for the objects in all namespaces that match a label selector, which may be empty.
    pub async fn list_matching(&self, resource: &Resource, selector: &str) -> Result<Vec<Live>> {
        let objects = self.list(resource, "", &[("labelSelector", selector)], Detail::Whole).await?;
        Ok(objects.into_iter().map(|body| Live::new(resource, body)).collect())
    }

    /// The objects in a workload's namespace that match the labels of its selector.
    pub async fn selected_by(&self, workload: &Value, resource: &Resource) -> Result<Vec<Value>> {
        let labels = entries(&workload["spec"]["selector"]["matchLabels"]);
        let selector: Vec<_> =
            labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
        let query = [("labelSelector", &*selector.join(","))];
        self.list(resource, text(workload, "/metadata/namespace"), &query, Detail::Whole).await
    }

    /// The object that a manifest names, in another API version if its own is no longer served.
    pub async fn find(&self, object: &Object) -> Result<Option<Live>> {
        let resource = match self.resource(&object.api_version, &object.kind).await? {
            Some(resource) => Some(resource),
            None => self.discovery(None).await?.any_version(object.group(), &object.kind).cloned(),
        };
        let Some(resource) = resource.filter(|_| !object.name.is_empty()) else { return Ok(None) };
        if self.lacks_namespace_of(object, &resource) {
            return Ok(None);
        }
        let address = object.address(&resource);
        Ok(self.get(&address, Detail::Whole).await?.map(|body| Live { address, body }))
    }

    /// Calls [`find`](Self::find) for all the objects concurrently.
    pub async fn find_all(&self, objects: &[Object]) -> Result<Vec<Option<Live>>> {
        futures::future::try_join_all(objects.iter().map(|object| self.find(object))).await
    }

    /// The kinds that the cluster serves. A cached answer is used unless it is older than `since`.
    pub async fn discovery(&self, since: Option<Instant>) -> Result<Arc<Discovery>> {
        const ACTION: &str = "discover the cluster's APIs";
        let mut cached = self.cluster.discovery.lock().await;
        if let Some(known) = cached.as_ref().filter(|known| since.is_none_or(|since| known.asked_at >= since))
        {
            return Ok(known.clone());
        }
        let asked_at = Instant::now();
        let (core, groups) =
            tokio::try_join!(self.read("/api", AGGREGATED, ACTION), self.read("/apis", AGGREGATED, ACTION))?;
        if groups["kind"] != "APIGroupDiscoveryList" {
            return Err(failure::unanswered(ACTION, "Kubernetes 1.27 or later is needed".into(), false));
        }
        Ok(cached.insert(Arc::new(Discovery::new(asked_at, [core, groups]))).clone())
    }

    /// Empties the cache of discovery, as is needed after a CRD was created or deleted.
    pub async fn forget_discovery(&self) {
        *self.cluster.discovery.lock().await = None;
    }

    /// Looks up a kind. Returns `None` only if discovery has confirmed during this operation that it is not served.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        if let Some(resource) = built_in(api_version, kind) {
            return Ok(Some(resource));
        }
        for since in [None, Some(self.started)] {
            if let Some(resource) = self.discovery(since).await?.exact(api_version, kind) {
                return Ok(Some(resource.clone()));
            }
        }
        Ok(None)
    }

    /// Looks up a kind in its group's preferred version. Fails if the group's aggregated API is down, because its
    /// objects may still exist.
    pub async fn resource_of_group(&self, group: &str, kind: &str) -> Result<Option<Resource>> {
        if let Some(resource) = built_in_of_group(group, kind) {
            return Ok(Some(resource));
        }
        for since in [None, Some(self.started)] {
            if let Some(resource) = self.discovery(since).await?.any_version(group, kind) {
                return Ok(Some(resource.clone()));
            }
        }
        match self.discovery(None).await?.down.iter().find(|api| group_of(api) == group) {
            Some(api) => {
                Err(failure::unanswered(&format!("read {kind}"), format!("the API {api} is down"), true))
            }
            None => Ok(None),
        }
    }

    /// The API server's version, such as `v1.33.4-eks-e386d34`. It is read once in a run.
    pub async fn version(&self) -> Result<String> {
        let version = self.cluster.version.get_or_try_init(|| async {
            Ok(text(&self.read("/version", JSON, "read the cluster's version").await?, "/gitVersion")
                .to_owned())
        });
        version.await.cloned()
    }
}
