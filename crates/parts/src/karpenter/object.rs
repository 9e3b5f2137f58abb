//! A pool or a node class. The provider owns its whole spec, and leaves the labels and annotations of others alone.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use eks_engine::{
    Claim, Comparison, Error, Job, NoteEdit, Notepad, OWNER_KEY, Outcome, OwnerTag, Part, Progress, Remote,
    Result,
};
use eks_kube::Detail;
use eks_kube::fields::{finalizers, strings, text};
use serde_json::{Value as Json, json};

use super::api::{AUTO_MODE, Crd, FAMILIES, Family, Found, Served, api_of, sample};
use super::drain::{self, Force, REACTION_TIME};
use super::launched::Launched;
use super::{nodes, readiness, schema};
use crate::clients::{Aws, KubeResult};
use crate::{FromReference, fields};

/// The controller keeps this finalizer on a class until it has deleted the class's instance profile.
const CLASS_FINALIZER: &str = "karpenter.k8s.aws/termination";

#[derive(Clone)]
pub struct ObjectAt {
    pub aws: Aws,
    pub cluster: String,
    pub family: Family,
    /// The family's pool or its class.
    pub kind: Crd,
    pub name: String,
    /// Whether deleting it removes the pool's nodes even if their pods block the drain or the controller is down.
    pub force: bool,
}

#[derive(Clone)]
pub struct Object {
    pub at: ObjectAt,
    pub served: Arc<Served>,
    /// The spec, with the schema's defaults filled in.
    pub spec: Json,
    pub awaits_ready: bool,
}

fn reference_kind(family: Family, kind: Crd) -> String {
    format!("{}{}", if family == AUTO_MODE { "auto-" } else { "" }, kind.name.to_lowercase())
}

impl FromReference for ObjectAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let mut kinds = FAMILIES
            .into_iter()
            .chain([AUTO_MODE])
            .flat_map(|family| [(family, family.pool), (family, family.class)]);
        kinds.find_map(|(family, kind)| {
            let [cluster, name] = fields(reference, &reference_kind(family, kind))?.map(str::to_owned);
            Some(Self { aws: aws.clone(), cluster, family, kind, name, force: false })
        })
    }
}

impl ObjectAt {
    /// Removes the class's finalizer after a while, because a controller that is not running never would.
    async fn await_gone(&self, job: &Job) -> Result<()> {
        let started = Instant::now();
        job.wait("it to be deleted", || async {
            let Some(found) = self.observe().await?.filter(Found::is_terminating) else {
                return Ok(Progress::Done(()));
            };
            if started.elapsed() > REACTION_TIME {
                found.remove_finalizers(|finalizer| finalizer == CLASS_FINALIZER).await?;
            }
            Ok(Progress::Waiting(format!("the finalizers {}", finalizers(&found.live.body).join(", "))))
        })
        .await
    }

    async fn await_no_nodes(&self, job: &Job) -> Result<()> {
        let Self { aws, cluster, family, name, .. } = self;
        let list = || nodes::of_family(aws, cluster, family, Some(name));
        if !self.force {
            return drain::await_drained(aws, cluster, list, job).await;
        }
        // Only EKS can terminate the instances of Auto Mode.
        if *family == AUTO_MODE {
            return Force::sparing_finalizers(aws, cluster, job).clear(list).await;
        }
        Force::new(aws, cluster, job).await?.clear(list).await?;
        Launched { aws, cluster }.terminate_pool(family, name, job).await
    }
}

#[async_trait]
impl Remote for ObjectAt {
    type Live = Found;

    fn reference(&self) -> String {
        format!("{}:{}/{}", reference_kind(self.family, self.kind), self.cluster, self.name)
    }

    fn title(&self) -> String {
        format!("{} {:?}", self.kind.name, self.name)
    }

    async fn observe(&self) -> Result<Option<Found>> {
        self.kind.find(&self.aws, &self.cluster, &self.name).await
    }

    fn leads(&self, found: &Found) -> Vec<String> {
        vec![text(&found.live.body, "/apiVersion").to_owned()]
    }

    async fn follow(&self, leads: &[String]) {
        if let ([api_version], Ok(Some(api))) = (leads, api_of(&self.aws, &self.cluster).await) {
            drop(api.get(&self.kind.resource(api_version).address("", &self.name), Detail::Whole).await);
        }
    }

    fn claim(&self, found: &Found) -> Claim {
        Claim::from_tags(&strings(&found.live.body, "/metadata/labels"))
    }

    fn notepad(&self, found: &Found) -> Option<Notepad> {
        Some(Notepad::in_labels(&strings(&found.live.body, "/metadata/annotations")))
    }

    async fn write_note(&self, found: &Found, edit: NoteEdit) -> Result<()> {
        let patch = json!({ "metadata": { "annotations": edit.into_patch() } });
        found.api.patch(&found.live.address, &patch).kube().await
    }

    async fn set_owner_tag(&self, found: &Found, owner_tag: Option<&OwnerTag>) -> Result<()> {
        let patch = json!({ "metadata": { "labels": { OWNER_KEY: owner_tag.map(ToString::to_string) } } });
        found.api.patch(&found.live.address, &patch).kube().await
    }

    async fn guard(&self, _: &Found) -> Result<()> {
        if self.kind != self.family.class {
            return Ok(());
        }
        let mut pools = self.family.objects(self.family.pool, &self.aws, &self.cluster, "").await?;
        pools.retain(|pool| pool.live.name() != self.name && Family::class_of(pool) == Some(&self.name));
        match pools.is_empty() {
            true => Ok(()),
            false => Err(Error::new(format!("{} uses it too", sample(pools.iter().map(Found::title))))
                .advise("Give that pool another class first.")),
        }
    }

    /// Deleting the class also waits for the nodes, because an interrupted destroy may have left only the class.
    async fn delete(&self, found: &Found, job: &Job) -> Result<()> {
        if self.kind == self.family.pool {
            found.delete().await?;
            return self.await_no_nodes(job).await;
        }
        self.await_no_nodes(job).await?;
        found.delete().await?;
        self.await_gone(job).await
    }
}

impl Object {
    /// Older CRDs make a class's role immutable, so changing the role means replacing the class.
    fn needs_replacement(&self, found: &Found) -> bool {
        let rules = self.served.schema["properties"]["role"]["x-kubernetes-validations"].to_string();
        rules.contains("oldSelf") && found.spec()["role"] != self.spec["role"]
    }

    async fn require_no_nodes(&self) -> Result<()> {
        let ObjectAt { aws, cluster, family, name, .. } = &self.at;
        let nodes = nodes::of_family(aws, cluster, family, Some(name)).await?;
        if nodes.is_empty() {
            return Ok(());
        }
        let nodes = sample(nodes.iter().map(Found::title));
        Err(Error::new(format!("this version of Karpenter cannot change the role under {nodes}"))
            .advise("Add a pool of another name, and then remove this one.")
            .at("node_role_name"))
    }

    /// Creates the object, or replaces the spec of `found`.
    async fn write(&self, found: Option<&Found>, owner_tag: Option<&OwnerTag>, dry_run: bool) -> Result<()> {
        let Served { api, resource, .. } = &*self.served;
        let mut metadata = found
            .map_or_else(|| json!({ "name": self.at.name }), |found| found.live.body["metadata"].clone());
        if let Some(owner_tag) = owner_tag {
            metadata["labels"][OWNER_KEY] = owner_tag.to_string().into();
        }
        let body = json!({ "apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": self.spec });
        let address = resource.address("", &self.at.name);
        // A new CRD takes a moment to be served.
        api.create_or_replace(&address, &body, dry_run).kube().await.retry_on("NotFound", "")
    }
}

#[async_trait]
impl Part for Object {
    type Remote = ObjectAt;

    fn remote(&self) -> &ObjectAt {
        &self.at
    }

    fn compare(&self, found: &Found, comparison: &mut Comparison) {
        if found.is_terminating() {
            comparison.differs("it is being deleted");
        }
        for path in schema::differences(&self.spec, found.spec(), "spec") {
            comparison.differs(format!("{path} changed"));
        }
    }

    /// Does a dry run, so that the class is not changed if the CRD's rules then refuse the pool.
    async fn prepare(&self, found: Option<&Found>) -> Result<()> {
        let is_unchanged = |found: &Found| schema::differences(&self.spec, found.spec(), "").is_empty();
        if found.is_some_and(is_unchanged) {
            return Ok(());
        }
        if let Some(found) = found.filter(|found| self.needs_replacement(found)) {
            self.at.guard(found).await?;
            return self.require_no_nodes().await;
        }
        self.write(self.at.observe().await?.as_ref(), None, true).await
    }

    async fn create(&self, job: &Job) -> Result<()> {
        self.write(None, Some(&job.owner_tag), false).await
    }

    async fn update(&self, found: &Found, job: &Job) -> Result<()> {
        if !found.is_terminating() && !self.needs_replacement(found) {
            return self.write(Some(found), None, false).await;
        }
        self.at.delete(found, job).await?;
        self.at.await_gone(job).await?;
        self.create(job).await
    }

    async fn await_ready(&self, _: &Found, job: &Job) -> Result<()> {
        match self.awaits_ready {
            true => {
                let ObjectAt { aws, cluster, family, name, .. } = &self.at;
                readiness::await_pool(aws, cluster, family, name, job).await
            }
            false => Ok(()),
        }
    }
}
