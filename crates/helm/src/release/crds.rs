//! The CRDs in a chart's `crds/`. Several releases may ship the same CRD, so none of them owns it.

use std::collections::BTreeSet;

use eks_kube::changes::is_kept;
use eks_kube::fields::{annotation, is_terminating, text};
use eks_kube::{CRD, Detail, Live, Object, Resource, Write};
use serde_json::Value;

use super::operation::Operation;
use super::ownership::Owner;
use super::record::Document;
use super::{Record, Status};
use crate::{Error, Result};

/// The annotation on a CRD that did not exist before we applied it.
const INSTALLED: &str = "terraform-provider-eks/installed";

impl Operation<'_> {
    /// Installs and upgrades the CRDs, except those that belong to the manifest of some release.
    pub(super) async fn apply_crds(&self, crds: &[Object]) -> Result<()> {
        let mut writes = Vec::new();
        for (crd, live) in crds.iter().zip(self.api.find_all(crds).await?) {
            let body = live.as_ref().map(|live| &live.body);
            if body.is_some_and(|body| crd.kind != CRD || !matches!(self.owner(body), Owner::Nobody)) {
                continue;
            }
            let mut crd = crd.clone();
            if crd.kind == CRD && body.is_none_or(|body| is_terminating(body) || is_installed(body)) {
                crd.body["metadata"]["annotations"][INSTALLED] = "true".into();
            }
            writes.push(Write::new(crd, live));
        }
        self.apply(writes).await.map(drop)
    }

    /// Deletes the CRDs that we installed, that have no objects and that no other release ships. `records` are all
    /// revisions, oldest first. Returns a message for each CRD that stays although no other release ships it.
    pub(super) async fn delete_crds(&self, records: &[Record]) -> Result<Vec<String>> {
        let Some(latest) = records.last().filter(|latest| !latest.skips_crds()) else {
            return Ok(Vec::new());
        };
        let names: BTreeSet<_> = records.iter().flat_map(|record| record.document.applied_crds()).collect();
        let mut installed = Vec::new();
        for name in names {
            let address = Resource::crds().address("", name);
            let body = self.api.get(&address, Detail::Whole).await?;
            let is_ours = |body: &Value| {
                is_installed(body) && !is_kept(body) && matches!(self.owner(body), Owner::Nobody)
            };
            installed.extend(body.filter(is_ours).map(|body| Live { address, body }));
        }
        if installed.is_empty() {
            return Ok(Vec::new());
        }
        let others = match self.other_releases().await {
            // An identity that may not read other namespaces' Secrets cannot tell whether the CRDs are still needed.
            Err(Error::Kubernetes(error)) if error.has_code(403) => return Ok(vec![error.to_string()]),
            listed => listed?,
        };
        for other in others {
            installed.retain(|crd| !other.ships(text(&crd.body, "/metadata/name"), &latest.chart_name));
        }
        self.delete(installed).await
    }

    /// The records in effect of every other release in the cluster, including those of the Helm CLI. Releases that are
    /// being uninstalled do not count. Otherwise two that are uninstalled together would each keep the CRDs for the
    /// other.
    async fn other_releases(&self) -> Result<Vec<Document>> {
        let query = [("labelSelector", "owner=helm,status!=superseded")];
        let secrets = self.api.list(&Resource::core("Secret"), "", &query, Detail::Whole).await?;
        let is_ended_by = |secret: &Value, later: &Value| {
            let revision = |secret| text(secret, "/metadata/labels/version").parse::<u32>().ok();
            let status = Status::parse(text(later, "/metadata/labels/status"));
            matches!(status, Status::Uninstalling | Status::Uninstalled)
                && ["/metadata/namespace", "/metadata/labels/name"]
                    .iter()
                    .all(|at| text(secret, at) == text(later, at))
                && revision(secret) <= revision(later)
        };
        let in_effect =
            secrets.iter().filter(|secret| !secrets.iter().any(|later| is_ended_by(secret, later)));
        // Helm also skips a record that it cannot read.
        Ok(in_effect.filter_map(|secret| Document::decode(secret).ok()).collect())
    }
}

fn is_installed(crd: &Value) -> bool {
    annotation(crd, INSTALLED).is_some()
}
