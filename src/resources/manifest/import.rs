//! Finds the objects that an import id or a moved resource names.

use std::collections::BTreeMap;

use eks_chart::yaml;
use eks_engine::{Error, Remote, Result};
use eks_kube::{Live, Written};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::inventory;
use eks_parts::karpenter::api::{AUTO_MODE, FAMILIES, Family};
use eks_parts::manifest::{Location, PatchAt};
use eks_plugin::{Value, ValueExt};
use serde_json::json;

use super::arguments::Manifest;
use super::content::Content;
use crate::lifecycle::{Candidate, ImportId, Imported, Origin, Predecessor};
use crate::resources::common::predecessors::text;
use crate::schema::Stored;

pub const KUBERNETES_MANIFEST: Predecessor = Predecessor {
    type_name: "kubernetes_manifest",
    origin: |state| {
        // A state stores a dynamic value beside its type. `manifest` is null after an import.
        let object = state.at(if state.at("manifest").is_null() { "object.value" } else { "manifest.value" });
        let namespace = object.at("metadata.namespace").as_str();
        Ok(origin(
            text(object, "apiVersion")?,
            text(object, "kind")?,
            namespace,
            text(object, "metadata.name")?,
        ))
    },
};

pub const KUBECTL_MANIFEST: Predecessor = Predecessor {
    type_name: "kubectl_manifest",
    origin: |state| {
        let namespace = text(state, "override_namespace").or_else(|_| text(state, "namespace")).ok();
        Ok(origin(text(state, "api_version")?, text(state, "kind")?, namespace, text(state, "name")?))
    },
};

fn origin(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Origin {
    Origin::in_configured_cluster(&object_id(api_version, kind, namespace, name), None)
}

fn object_id(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> String {
    let group = api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
    format!("{kind}{group}/{}/{name}", namespace.unwrap_or_default())
}

/// Each candidate has its content, which an import does not store.
pub async fn candidates(aws: &Aws, cluster: &Cluster) -> Result<Vec<Candidate>> {
    let Written { objects, failures } = inventory::written_objects(aws, &cluster.name).await?;
    let candidate = |live: &Live| {
        let api_version = live.body["apiVersion"].as_str().unwrap_or_default();
        let id = object_id(api_version, live.kind(), Some(live.namespace()), live.name());
        let is_secret = (api_version, live.kind()) == ("v1", "Secret");
        Candidate {
            arguments: vec![("plain_yaml", yaml::text(&live.body).map(Value::String).unwrap_or_default())],
            obstacle: is_secret
                .then(|| "its data would be written to the configuration, so import it by hand".to_owned()),
            ..Candidate::new(id.replace("//", "/"), format!("{}/{id}", cluster.name))
        }
    };
    let unsearched = failures.into_iter().map(|(kind, cause)| Candidate {
        obstacle: Some(cause),
        ..Candidate::new(format!("the kind {kind}"), String::new())
    });
    let listed = objects.iter().filter(|live| !belongs_elsewhere(live) && !is_of_eks(live));
    Ok(listed.map(candidate).chain(unsearched).collect())
}

/// Whether another type of resource manages the object, or Kubernetes has created it and someone has only edited it.
fn belongs_elsewhere(live: &Live) -> bool {
    let group = live.body["apiVersion"].as_str().and_then(|it| it.split_once('/')).unwrap_or_default().0;
    let is_karpenters =
        |family: &Family| family.kinds().iter().any(|it| (it.group, it.name) == (group, live.kind()));
    FAMILIES.iter().chain([&AUTO_MODE]).any(is_karpenters)
        || matches!(
            (live.kind(), live.namespace(), live.name()),
            ("ConfigMap", "kube-system", "aws-auth" | "amazon-vpc-cni") | ("ServiceAccount", _, "default")
        )
}

/// EKS has created these with kubectl on many clusters. A destroy that deleted them would break the cluster.
fn is_of_eks(live: &Live) -> bool {
    const NAMES: [&str; 7] =
        ["aws-node", "coredns", "gp2", "kube-dns", "kube-proxy", "kube-proxy-config", "pod-identity-webhook"];
    const STARTS: [&str; 5] = ["eks:", "eks-", "eks.", "system:", "vpc-resource-"];
    const CRD_GROUPS: [&str; 4] =
        [".k8s.amazonaws.com", ".eks.amazonaws.com", ".networking.k8s.aws", ".vpcresources.k8s.aws"];
    let name = live.name();
    ["", "kube-system"].contains(&live.namespace())
        && live.kind() != "Namespace"
        && (NAMES.contains(&name)
            || STARTS.iter().any(|start| name.starts_with(start))
            || CRD_GROUPS.iter().any(|group| name.ends_with(group)))
}

/// The state gets only what identifies each object, so that an import stores no Secret's data.
pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Manifest>> {
    let (cluster, rest) = id.cluster_and_rest()?;
    let malformed = || {
        Error::new(format!(
            "{:?} is not an id; write CLUSTER/KIND[.GROUP]/[NAMESPACE/]NAME, with a comma before each further object",
            id.0
        ))
    };
    let (mut documents, mut patches) = (Vec::new(), BTreeMap::new());
    for named in rest.ok_or_else(malformed)?.split(',') {
        let (object, slot) =
            named.rsplit_once('#').map_or((named, None), |(object, slot)| (object, Some(slot)));
        let (kind, namespace, name) = match Vec::from_iter(object.trim().split('/'))[..] {
            [.., "" | "." | ".."] => return Err(malformed()),
            [kind, name] => (kind, "", name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return Err(malformed()),
        };
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let location =
            Location::resolve(aws, [&cluster, group, kind, namespace, name]).await?.ok_or_else(|| {
                Error::new(format!("the cluster serves no kind {kind:?} in the group {group:?}"))
                    .advise("Write the kind with its capitals and its group, as in Deployment.apps.")
            })?;
        let live = location
            .find()
            .await?
            .ok_or_else(|| Error::new(format!("{} does not exist", location.title())))?;
        let metadata = json!({"name": name, "namespace": live.namespace()});
        documents.push(
            json!({"apiVersion": live.body["apiVersion"], "kind": kind, "metadata": metadata}).to_string(),
        );
        patches.extend(
            slot.map(|slot| (named.to_owned(), PatchAt { location, slot: slot.to_owned() }.reference())),
        );
    }
    if !patches.is_empty() && patches.len() != documents.len() {
        return Err(Error::new("the id names both patches and whole objects; import them as two resources"));
    }
    let arguments = Stored::<Manifest> {
        cluster_name: Some(cluster.to_string()),
        content: Stored::<Content> { plain_yaml: Some(documents.join("\n---\n")), ..Default::default() },
        patch: Some(!patches.is_empty()),
        ..Default::default()
    };
    Ok(Imported { parts: patches, ..Imported::new(arguments) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubectl_manifest_is_found_in_the_namespace_that_it_was_applied_to() {
        let id = |api_version: &str, namespace: Option<&str>, overriding: Option<&str>| {
            let state = json!({
                "api_version": api_version, "kind": "Kind", "name": "a", "namespace": namespace, "override_namespace": overriding,
            });
            (KUBECTL_MANIFEST.origin)(&Value::from_json(state)).unwrap().id
        };
        assert!(id("apps/v1", Some("shop"), None).ends_with("/Kind.apps/shop/a"));
        assert!(id("v1", Some("shop"), Some("other")).ends_with("/Kind/other/a"));
        assert!(id("v1", None, None).ends_with("/Kind//a"));
    }
}
