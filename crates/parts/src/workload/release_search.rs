//! Finds the release that an import id means.

use std::collections::BTreeSet;

use eks_engine::{Error, Result};
use eks_helm::Record;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::clients::{HelmResult, Kube, KubeResult};

/// Finds the release of `chart` that `wanted` names as `NAME` or `NAMESPACE/NAME`, or else the only release of that
/// chart. If several have the same name, the one in the `usual` namespace is chosen.
pub async fn find_release(kube: &Kube, wanted: Option<&str>, chart: &str, usual: &str) -> Result<Record> {
    let is_wanted = |namespace: &str, name: &str| {
        wanted.is_none_or(|wanted| wanted == name || wanted.split_once('/') == Some((namespace, name)))
    };
    let releases = release_names(kube).await?;
    let mut records = Vec::new();
    for (namespace, name) in releases.iter().filter(|(namespace, name)| is_wanted(namespace, name)) {
        records.extend(kube.releases.current(namespace, name).helm().await?);
    }
    // A mirror may have renamed the chart, so another chart name is accepted if the id includes the namespace.
    records.retain(|record| record.chart_name == chart || wanted.is_some_and(|wanted| wanted.contains('/')));
    if wanted.is_some() && records.iter().any(|record| record.namespace == usual) {
        records.retain(|record| record.namespace == usual);
    }
    if records.len() > 1 {
        let names =
            Vec::from_iter(records.iter().map(|record| format!("{}/{}", record.namespace, record.name)));
        let several =
            Error::new(format!("the cluster has several releases of {chart}: {}", names.join(", ")));
        return Err(several.advise("Import one as CLUSTER/NAMESPACE/NAME."));
    }
    records.pop().ok_or_else(|| {
        let named = wanted.map(|name| format!(" named {name:?}")).unwrap_or_default();
        Error::new(format!("the cluster has no release of {chart}{named}"))
            .advise("`helm list --all-namespaces` shows its releases; the id is CLUSTER/NAME or CLUSTER/NAMESPACE/NAME.")
    })
}

/// The namespace and the name of every release in the cluster.
pub async fn release_names(kube: &Kube) -> Result<BTreeSet<(String, String)>> {
    let in_effect = ListParams::default().labels("owner=helm,status notin (superseded,uninstalled)");
    let secrets = Api::<core::Secret>::all(kube.client.clone()).list_metadata(&in_effect).kube().await?;
    Ok(secrets
        .iter()
        .filter_map(|secret| Some((secret.namespace()?, secret.labels().get("name")?.clone())))
        .collect())
}
