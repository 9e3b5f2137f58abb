//! Karpenter's kinds of object, and how a cluster serves them.

use std::sync::Arc;

use eks_engine::{Error, Outcome, Result};
use eks_kube::fields::{annotation, is_terminating, items, label, text};
use eks_kube::{Api, Detail, FieldManager, Live, Resource, crd_schema};
use futures::future::try_join_all;
use serde_json::Value as Json;
use tokio::time::Instant;

use crate::clients::{Aws, KubeResult};
use crate::workload::shared::FIELD_MANAGER;

/// The tag on the subnets and security groups of a cluster's nodes. Its value is the cluster's name.
pub const DISCOVERY_TAG: &str = "karpenter.sh/discovery";
/// EKS Auto Mode keeps its own pools, claims and nodes under Karpenter's names.
const AUTO_MODE_GROUP: &str = "eks.amazonaws.com";

/// One of Karpenter's CRDs. All of them are cluster-scoped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crd {
    pub group: &'static str,
    /// The kind of its objects.
    pub name: &'static str,
    pub plural: &'static str,
}

/// The CRDs of one generation of Karpenter's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    pub pool: Crd,
    pub class: Crd,
    pub claim: Crd,
    /// The label and tag with the pool's name, on its claims, its nodes and their instances.
    pub pool_label: &'static str,
}

/// Up to 0.32.
pub const PROVISIONERS: Family = Family {
    pool: Crd { group: "karpenter.sh", name: "Provisioner", plural: "provisioners" },
    class: Crd { group: "karpenter.k8s.aws", name: "AWSNodeTemplate", plural: "awsnodetemplates" },
    claim: Crd { group: "karpenter.sh", name: "Machine", plural: "machines" },
    pool_label: "karpenter.sh/provisioner-name",
};

/// From 0.32.
pub const NODE_POOLS: Family = Family {
    pool: Crd { group: "karpenter.sh", name: "NodePool", plural: "nodepools" },
    class: Crd { group: "karpenter.k8s.aws", name: "EC2NodeClass", plural: "ec2nodeclasses" },
    claim: Crd { group: "karpenter.sh", name: "NodeClaim", plural: "nodeclaims" },
    pool_label: "karpenter.sh/nodepool",
};

pub const AUTO_MODE: Family =
    Family { class: Crd { group: AUTO_MODE_GROUP, name: "NodeClass", plural: "nodeclasses" }, ..NODE_POOLS };

/// Karpenter's own families, the newest first.
pub const FAMILIES: [Family; 2] = [NODE_POOLS, PROVISIONERS];

/// From 1.7.
pub const OVERLAY: Crd = Crd { group: "karpenter.sh", name: "NodeOverlay", plural: "nodeoverlays" };

/// A kind in the version that the cluster stores, which is the one that needs no conversion webhook.
pub struct Served {
    pub(super) api: Api,
    pub resource: Resource,
    /// The schema of an object's `spec`.
    pub schema: Json,
    /// The versions in which objects may still be stored.
    pub stored_versions: Vec<String>,
    /// The namespace and the name of the Helm release that the CRD belongs to.
    pub release: Option<(String, String)>,
}

impl Served {
    /// The version without its group, such as `v1`.
    pub fn version(&self) -> &str {
        self.resource.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// Fills in the schema's defaults, and returns a message for each field that the schema refuses.
    pub fn conform(&self, spec: &mut Json) -> Vec<String> {
        let mut problems = Vec::new();
        crd_schema::conform(spec, &self.schema, "spec", &mut problems);
        problems
    }
}

impl Family {
    pub fn kinds(&self) -> [Crd; 3] {
        [self.pool, self.claim, self.class]
    }

    /// Whether a pool, a claim or a node is this family's. Auto Mode and Karpenter share those kinds.
    fn includes(&self, object: &Json) -> bool {
        let is_auto_mode = class_reference(object).is_some_and(|class| class["group"] == AUTO_MODE_GROUP)
            || label(object, &format!("{AUTO_MODE_GROUP}/compute-type")) == Some("auto");
        is_auto_mode == (*self == AUTO_MODE)
    }

    /// The family's objects of one kind that match a label selector, which may be empty.
    pub async fn objects(&self, kind: Crd, aws: &Aws, cluster: &str, selector: &str) -> Result<Vec<Found>> {
        match kind.served_now(aws, cluster).await? {
            Some(served) => Found::list(self, &served.api, &served.resource, selector).await,
            None => Ok(Vec::new()),
        }
    }

    /// The name of the class that a pool launches with.
    pub fn class_of(pool: &Found) -> Option<&str> {
        class_reference(&pool.live.body)?["name"].as_str()
    }
}

fn class_reference(pool_or_claim: &Json) -> Option<&Json> {
    let places = ["/spec/template/spec/nodeClassRef", "/spec/nodeClassRef", "/spec/providerRef"];
    places.iter().find_map(|place| pool_or_claim.pointer(place))
}

impl Crd {
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub(super) fn resource(&self, api_version: &str) -> Resource {
        Resource { plural: self.plural.to_owned(), ..Resource::regular(api_version, self.name, false) }
    }

    /// `None` if the cluster or the CRD does not exist. This is not cached, because an install changes the answer.
    pub async fn served_now(&self, aws: &Aws, cluster: &str) -> Result<Option<Served>> {
        let Some(api) = api_of(aws, cluster).await? else { return Ok(None) };
        let address = Resource::crds().address("", &self.crd_name());
        let Some(crd) = api.get(&address, Detail::Whole).kube().await? else { return Ok(None) };

        let stored = items(&crd, "/spec/versions").iter().find(|version| version["storage"] == true);
        let Some(stored) = stored else { return Ok(None) };
        let api_version = format!("{}/{}", self.group, text(stored, "/name"));
        let stored_versions = serde_json::from_value(crd["status"]["storedVersions"].clone());
        Ok(Some(Served {
            api,
            resource: self.resource(&api_version),
            schema: stored["schema"]["openAPIV3Schema"]["properties"]["spec"].clone(),
            stored_versions: stored_versions.unwrap_or_default(),
            release: release_of(&crd),
        }))
    }

    /// As [`served_now`](Self::served_now), but once the CRD exists the answer is cached for the run.
    pub async fn served(&self, aws: &Aws, cluster: &str) -> Result<Option<Arc<Served>>> {
        let lookup = async {
            let absent = || Error::new("no such CRD").with_code("NotServed");
            self.served_now(aws, cluster).await?.map(Arc::new).ok_or_else(absent)
        };
        aws.once(&format!("CRD {cluster} {}", self.plural), Box::pin(lookup)).await.unless("NotServed")
    }

    /// The object of this name.
    pub(super) async fn find(&self, aws: &Aws, cluster: &str, name: &str) -> Result<Option<Found>> {
        let Some(served) = self.served(aws, cluster).await? else { return Ok(None) };
        let address = served.resource.address("", name);
        let body = served.api.get(&address, Detail::Whole).kube().await?;
        Ok(body.map(|body| Found {
            api: served.api.clone(),
            kind: self.name.to_owned(),
            live: Live { address, body },
        }))
    }

    /// The objects that match a label selector, which may be empty, apart from those of Auto Mode.
    pub async fn objects(&self, aws: &Aws, cluster: &str, selector: &str) -> Result<Vec<Found>> {
        NODE_POOLS.objects(*self, aws, cluster, selector).await
    }
}

/// The namespace and the name of the Helm release that an object belongs to.
pub(super) fn release_of(object: &Json) -> Option<(String, String)> {
    let owned = |key| annotation(object, key).map(str::to_owned);
    owned("meta.helm.sh/release-namespace").zip(owned("meta.helm.sh/release-name"))
}

/// `None` if the cluster no longer exists. Each request is sent only once, because the engine retries whole steps.
pub(super) async fn api_of(aws: &Aws, cluster: &str) -> Result<Option<Api>> {
    // Without the box, the futures of the callers nest deeper than the compiler allows.
    let kube = Box::pin(aws.find_kube(cluster)).await?;
    Ok(kube.map(|kube| kube.cluster.api(FieldManager::new(FIELD_MANAGER), Instant::now())))
}

/// Every object of `kinds`.
pub async fn objects_of(aws: &Aws, cluster: &str, kinds: &[Crd]) -> Result<Vec<Found>> {
    Ok(try_join_all(kinds.iter().map(|kind| kind.objects(aws, cluster, ""))).await?.concat())
}

/// The objects in all namespaces that match a label selector. Empty if the kind is no longer served.
pub(super) async fn list_all(api: &Api, resource: &Resource, selector: &str) -> Result<Vec<Live>> {
    Ok(api.list_matching(resource, selector).kube().await.unless("NotFound")?.unwrap_or_default())
}

/// One of Karpenter's objects, or one of its nodes.
#[derive(Clone)]
pub struct Found {
    pub(super) api: Api,
    pub kind: String,
    pub(super) live: Live,
}

impl Found {
    pub(super) async fn list(
        family: &Family,
        api: &Api,
        resource: &Resource,
        selector: &str,
    ) -> Result<Vec<Self>> {
        let ours =
            list_all(api, resource, selector).await?.into_iter().filter(|live| family.includes(&live.body));
        Ok(ours.map(|live| Self { api: api.clone(), kind: resource.kind.clone(), live }).collect())
    }

    pub fn is_of(&self, family: &Family) -> bool {
        family.includes(&self.live.body)
    }

    pub fn title(&self) -> String {
        self.live.address.label.clone()
    }

    pub fn name(&self) -> &str {
        self.live.name()
    }

    /// Whether EKS, a chart or a GitOps controller maintains it.
    pub fn is_maintained_by_another(&self) -> bool {
        eks_kube::is_maintained_by_a_program(&self.live.body)
    }

    pub fn spec(&self) -> &Json {
        &self.live.body["spec"]
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        annotation(&self.live.body, key).is_some()
    }

    pub(super) fn is_terminating(&self) -> bool {
        is_terminating(&self.live.body)
    }

    pub(super) async fn delete(&self) -> Result<()> {
        self.api.delete(&self.live).kube().await.map(drop)
    }

    /// Removes the finalizers that `is_removed` selects. A conflict with another write is a transient error.
    pub(super) async fn remove_finalizers(&self, is_removed: fn(&str) -> bool) -> Result<()> {
        self.api.remove_finalizers(&self.live, is_removed).kube().await
    }
}

/// The first few of `titles`, for a message.
pub fn sample(titles: impl IntoIterator<Item = String>) -> String {
    let mut titles = titles.into_iter();
    let shown = titles.by_ref().take(20).collect::<Vec<_>>().join(", ");
    match titles.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
