//! A namespace that is created if it is missing. Only one that we made is ever written to or deleted,
//! and only when its last holder lets go and nothing of anyone else's is in it.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Holds, Job, Part, Remote, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::api::{WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::time::timeout_at;

use super::shared;
use crate::parts::{FromReference, fields};
use crate::provider::{Aws, HelmResult, KubeResult};

const KIND: &str = "namespace";
const WATCH_FOR: Duration = Duration::from_secs(30);

/// It has no settings, so it is its own part.
#[derive(Clone)]
pub struct NamespaceAt {
    pub aws: Aws,
    pub cluster: String,
    pub name: String,
}

fn holds(namespace: &core::Namespace) -> Holds {
    Holds::read("namespace", namespace.annotations())
}

impl FromReference for NamespaceAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, name] = fields(reference, KIND)?.map(str::to_owned);
        Some(Self { aws: aws.clone(), cluster, name })
    }
}

impl NamespaceAt {
    async fn api(&self) -> Result<Api<core::Namespace>> {
        Ok(Api::all(self.aws.kube(&self.cluster).await?.client.clone()))
    }

    /// Kubernetes takes five seconds even over an empty one, by when polls are seconds apart.
    async fn watch_it_go(&self, api: &Api<core::Namespace>) -> Result<()> {
        let terminating = api.get_metadata(&self.name).kube().await?;
        let only_it = WatchParams::default().fields(&format!("metadata.name={}", self.name));
        let since = terminating.resource_version().unwrap_or_default();
        let mut events = api.watch(&only_it, &since).kube().await?.boxed();
        while let Some(Ok(WatchEvent::Modified(_) | WatchEvent::Bookmark(_))) = events.next().await {}
        Ok(())
    }
}

#[async_trait]
impl Remote for NamespaceAt {
    type Live = core::Namespace;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}", self.cluster, self.name)
    }

    fn title(&self) -> String {
        format!("namespace {:?}", self.name)
    }

    async fn observe(&self) -> Result<Option<Self::Live>> {
        if self.aws.find_cluster(&self.cluster).await?.is_none() {
            return Ok(None);
        }
        self.api().await?.get_opt(&self.name).kube().await
    }

    fn claim(&self, live: &Self::Live) -> Claim {
        Some(holds(live)).filter(|holds| holds.introduced).map_or(Claim::Duty, |holds| holds.claim())
    }

    fn busy(&self, live: &Self::Live) -> Option<String> {
        live.metadata.deletion_timestamp.as_ref()?;
        let conditions = live.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let obstacles =
            conditions.filter(|each| each.status == "True").filter_map(|each| each.message.as_deref());
        Some(["Terminating"].into_iter().chain(obstacles).collect::<Vec<_>>().join("; "))
    }

    async fn delete(&self, live: &Self::Live, job: &Job) -> Result<()> {
        let (api, holds) = (self.api().await?, holds(live));
        if !holds.introduced {
            return Ok(());
        }
        let mut edits = shared::Edits::from([(holds.holder_key(job.holder()), None)]);
        if holds.ends_with(job.holder()) {
            let contents =
                self.aws.kube(&self.cluster).await?.releases.namespace_contents(&self.name).helm().await?;
            if contents.is_empty() {
                shared::delete(&api, live).await?;
                let limit = job.deadline().min(Instant::now() + WATCH_FOR);
                // Whatever becomes of the watch, the engine then looks for itself.
                let _ = timeout_at(limit.into(), self.watch_it_go(&api)).await;
                return Ok(());
            }
            tracing::warn!("{} stays, since it holds {}", self.title(), contents.join(", "));
            edits.insert(holds.introduced_key(), None);
        }
        shared::annotate(&api, live, edits).await
    }
}

#[async_trait]
impl Part for NamespaceAt {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, _: &core::Namespace, _: &mut Comparison) {}

    async fn create(&self, job: &Job) -> Result<()> {
        let mut namespace = core::Namespace::default();
        namespace.metadata.name = Some(self.name.clone());
        let holds = holds(&namespace);
        let keys = [holds.holder_key(job.holder()), holds.introduced_key()];
        namespace.annotations_mut().extend(keys.map(|key| (key, "true".to_owned())));
        shared::create(&self.api().await?, &namespace).await
    }

    async fn update(&self, live: &core::Namespace, job: &Job) -> Result<()> {
        let hold = (holds(live).holder_key(job.holder()), Some("true".to_owned()));
        shared::annotate(&self.api().await?, live, [hold].into()).await
    }
}
