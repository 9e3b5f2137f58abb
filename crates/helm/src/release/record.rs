//! Helm's record of one revision.

use std::fmt;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eks_chart::{Chart, File, Rendered, Values};
use eks_kube::fields::{items, text};
use eks_kube::{CRD, Object};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::manifest::{parse_files, parse_objects};
use super::{Deployment, Extras, Labels};
use crate::{Error, Result};

const MAX_RECORD_BYTES: u64 = 128 << 20;
/// Our additions to Helm's format, which Helm ignores: the CRDs that were applied from the chart's `crds/`, and
/// from its subcharts'.
pub(super) const APPLIED_CRDS: &str = "applied_crds";
pub(super) const APPLIED_SUBCHART_CRDS: &str = "applied_subchart_crds";
/// Two more additions: the [`Extras`], and the values without the secret ones, if there are secret ones.
const EXTRAS: &str = "extras";
const PUBLIC_VALUES: &str = "public_config";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    Unknown,
}

impl Status {
    const NAMES: [(Self, &str); 8] = [
        (Self::Deployed, "deployed"),
        (Self::Superseded, "superseded"),
        (Self::Failed, "failed"),
        (Self::PendingInstall, "pending-install"),
        (Self::PendingUpgrade, "pending-upgrade"),
        (Self::PendingRollback, "pending-rollback"),
        (Self::Uninstalling, "uninstalling"),
        (Self::Uninstalled, "uninstalled"),
    ];

    /// As Helm spells it.
    pub fn as_str(self) -> &'static str {
        Self::NAMES.iter().find(|(status, _)| *status == self).map_or("unknown", |(_, name)| name)
    }

    pub(super) fn parse(text: &str) -> Self {
        Self::NAMES.iter().find(|(_, name)| *name == text).map_or(Self::Unknown, |(status, _)| *status)
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    pub(super) fn has_succeeded(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One revision of a release.
#[derive(Clone)]
pub struct Record {
    pub namespace: String,
    pub name: String,
    pub revision: u32,
    pub status: Status,
    pub chart_name: String,
    pub chart_version: String,
    pub app_version: String,
    /// The chart's range of Kubernetes versions. It is empty if the chart names none.
    pub kube_version: String,
    /// The user's values, without the chart's defaults and the secret values.
    pub values: Values,
    pub extras: Extras,
    pub labels: Labels,
    /// The manifest. Hooks and `crds/` are not part of it.
    pub objects: Vec<Object>,
    pub(super) document: Document,
}

impl Record {
    pub(super) fn new(namespace: &str, name: &str, document: Document, labels: Labels) -> Result<Self> {
        let json = &document.0;
        let chart = |field: &str| text(json, &format!("/chart/metadata/{field}")).to_owned();
        let origin = format!("the manifest of release {namespace}/{name}");
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            revision: json["version"].as_u64().and_then(|number| number.try_into().ok()).unwrap_or_default(),
            status: Status::parse(text(json, "/info/status")),
            chart_name: chart("name"),
            chart_version: chart("version"),
            app_version: chart("appVersion"),
            kube_version: chart("kubeVersion"),
            values: json[PUBLIC_VALUES]
                .as_object()
                .or(json["config"].as_object())
                .cloned()
                .unwrap_or_default(),
            extras: serde_json::from_value(json[EXTRAS].clone()).unwrap_or_default(),
            labels,
            objects: parse_objects(text(json, "/manifest"), namespace, &origin)?,
            document,
        })
    }

    /// The same content as a new revision that has yet to be rolled out.
    pub(super) fn into_pending(mut self, revision: u32, status: Status, predecessor: Option<&Self>) -> Self {
        let json = &mut self.document.0;
        let first = predecessor
            .map(|record| text(&record.document.0, "/info/first_deployed"))
            .filter(|at| !at.is_empty());
        json["version"] = revision.into();
        json["apply_method"] = "ssa".into();
        json["info"] = json!({
            "first_deployed": first.map_or_else(now, str::to_owned),
            "last_deployed": now(),
            "notes": text(json, "/info/notes"),
        });
        self.document.set_status(status, "In progress");
        Self { revision, status, ..self }
    }

    /// Whether the revision was rendered from exactly this chart. Always false for a chart with subcharts, because
    /// records do not store those.
    pub(super) fn holds_chart(&self, chart: &Chart) -> bool {
        chart.dependencies.is_empty()
            && self.holds_templates(chart)
            && self.document.0["chart"]["values"].as_object().unwrap_or(&Values::new()) == &chart.values
            && self.holds_files("/chart/files", &chart.files)
    }

    /// Whether the revision has the name, the versions and the own templates of `chart`.
    pub(super) fn holds_templates(&self, chart: &Chart) -> bool {
        let metadata = &chart.metadata;
        [&self.chart_name, &self.chart_version, &self.app_version]
            == [&metadata.name, &metadata.version, &metadata.app_version]
            && self.holds_files("/chart/templates", &chart.templates)
    }

    fn holds_files(&self, pointer: &str, files: &[File]) -> bool {
        let stored = self.files(pointer);
        stored.len() == files.len() && files.iter().all(|file| stored.contains(file))
    }

    /// Whether these are the revision's values, including the secret ones.
    pub(super) fn has_values(&self, values: &Values) -> bool {
        self.document.0["config"].as_object().unwrap_or(&Values::new()) == values
    }

    /// The chart that the revision was rendered from, unless the chart has subcharts.
    pub fn chart(&self) -> Option<Chart> {
        let stored = &self.document.0["chart"];
        let chart = Chart {
            metadata: serde_json::from_value(stored["metadata"].clone()).ok()?,
            values: stored["values"].as_object().cloned().unwrap_or_default(),
            schema: stored["schema"]
                .as_str()
                .map(|schema| BASE64_STANDARD.decode(schema))
                .transpose()
                .ok()?,
            templates: self.files("/chart/templates"),
            files: self.files("/chart/files"),
            dependencies: Vec::new(),
        };
        // A chart need not list the subcharts that it has in `charts/`.
        let has_subcharts = !chart.metadata.dependencies.is_empty()
            || text(&self.document.0, "/manifest")
                .contains(&format!("# Source: {}/charts/", self.chart_name));
        (!has_subcharts && !chart.templates.is_empty()).then_some(chart)
    }

    fn files(&self, pointer: &str) -> Vec<File> {
        let file = |stored| {
            Some(File {
                name: text(stored, "/name").to_owned(),
                data: BASE64_STANDARD.decode(text(stored, "/data")).ok()?,
            })
        };
        items(&self.document.0, pointer).iter().filter_map(file).collect()
    }

    pub(super) fn was_applied_server_side(&self) -> bool {
        self.document.0["apply_method"] == "ssa"
    }

    /// The CRDs that were applied from the chart's `crds/`. Empty if Helm wrote the record.
    pub fn crd_names(&self) -> Vec<&str> {
        items(&self.document.0[APPLIED_CRDS], "").iter().filter_map(Value::as_str).collect()
    }

    /// Whether the chart has `crds/` that were left alone.
    pub(super) fn skips_crds(&self) -> bool {
        self.crd_names().is_empty() && self.document.crd_files().next().is_some()
    }

    /// The objects under the stored chart's `crds/`, if they were applied with it.
    pub(super) fn crds(&self) -> Result<Vec<Object>> {
        if self.crd_names().is_empty() {
            return Ok(Vec::new());
        }
        parse_files(Chart { files: self.files("/chart/files"), ..Chart::default() }.crds(), &self.namespace)
    }
}

/// Leaves out the values and the objects, which may hold secrets.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, name, revision, status, chart_name, chart_version, .. } = self;
        write!(f, "{namespace}/{name} revision {revision}: {chart_name} {chart_version}, {status}")
    }
}

/// A record's JSON, kept whole so that fields of other Helm versions survive our edits.
#[derive(Clone)]
pub(super) struct Document(pub Value);

impl Document {
    pub fn new(
        deployment: &Deployment,
        rendered: &Rendered,
        own_crds: &[Object],
        subchart_crds: &[Object],
    ) -> Self {
        let files = |files: &[File]| -> Value {
            files.iter().map(|file| json!({"name": file.name, "data": base64(&file.data)})).collect()
        };
        let hooks = rendered.hooks.iter().map(|hook| {
            json!({
                "name": hook.manifest.name(),
                "kind": hook.manifest.kind(),
                "path": hook.manifest.source,
                "manifest": hook.manifest.text,
                "events": hook.events,
                "weight": hook.weight,
                "delete_policies": hook.delete_policies,
                "last_run": {"phase": ""},
            })
        });
        let chart = &deployment.chart;
        let mut document = Self(json!({
            "name": deployment.name,
            "namespace": deployment.namespace,
            "info": {"notes": rendered.notes},
            "chart": {
                "metadata": chart.metadata,
                "values": chart.values,
                "schema": chart.schema.as_deref().map(base64),
                "templates": files(&chart.templates),
                "files": files(&chart.files),
            },
            "manifest": rendered.manifest(),
            "hooks": hooks.collect::<Value>(),
            APPLIED_CRDS: crd_names(own_crds),
            APPLIED_SUBCHART_CRDS: crd_names(subchart_crds),
        }));
        document.set_inputs(deployment);
        document
    }

    pub fn set_inputs(&mut self, deployment: &Deployment) {
        self.0["config"] = deployment.all_values().into();
        self.0[PUBLIC_VALUES] = json!((!deployment.secret_values.is_empty()).then_some(&deployment.values));
        self.0[EXTRAS] = json!(deployment.extras);
    }

    pub fn applied_crds(&self) -> impl Iterator<Item = &str> {
        let lists = [APPLIED_CRDS, APPLIED_SUBCHART_CRDS].map(|field| items(&self.0[field], ""));
        lists.into_iter().flatten().filter_map(Value::as_str)
    }

    /// Whether the release may depend on this CRD from the `crds/` of `chart`. Helm does not store subcharts, so a
    /// release that has `chart` as a subchart counts too.
    pub fn ships(&self, crd: &str, chart: &str) -> bool {
        let names_it = |file| {
            let content = BASE64_STANDARD.decode(text(file, "/data")).unwrap_or_default();
            String::from_utf8_lossy(&content).contains(crd)
        };
        self.applied_crds().any(|name| name == crd)
            || self.crd_files().any(names_it)
            || items(&self.0, "/chart/metadata/dependencies")
                .iter()
                .any(|dependency| dependency["name"] == chart)
    }

    fn crd_files(&self) -> impl Iterator<Item = &Value> {
        items(&self.0, "/chart/files").iter().filter(|file| text(file, "/name").starts_with("crds/"))
    }

    pub fn set_status(&mut self, status: Status, description: &str) {
        self.0["info"]["status"] = status.as_str().into();
        self.0["info"]["description"] = description.into();
    }

    /// The value for a Secret's `data`: gzipped, base64-encoded as Helm does, and base64-encoded again for the API.
    pub fn encode(&self) -> String {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        let compressed = gzip.write_all(self.0.to_string().as_bytes()).and_then(|()| gzip.finish());
        base64(base64(&compressed.expect("writing to memory cannot fail")).as_bytes())
    }

    pub fn decode(secret: &Value) -> Result<Self> {
        let corrupt = |reason: &str| Error::Corrupt {
            secret: format!("{}/{}", text(secret, "/metadata/namespace"), text(secret, "/metadata/name")),
            reason: reason.to_owned(),
        };
        let bytes = BASE64_STANDARD
            .decode(text(secret, "/data/release"))
            .and_then(|inner| BASE64_STANDARD.decode(inner));
        let mut bytes = bytes.map_err(|_| corrupt("it is not base64"))?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let compressed = std::mem::take(&mut bytes);
            let mut gzip = GzDecoder::new(&compressed[..]).take(MAX_RECORD_BYTES);
            gzip.read_to_end(&mut bytes).map_err(|_| corrupt("its gzip is damaged"))?;
        }
        let json: Value = serde_json::from_slice(&bytes).map_err(|_| corrupt("it is not JSON"))?;
        if !json["info"].is_object()
            || !json["version"].is_u64()
            || !items(&json, "/hooks").iter().all(Value::is_object)
        {
            return Err(corrupt("it lacks a release's fields"));
        }
        Ok(Self(json))
    }
}

pub(super) fn crd_names(objects: &[Object]) -> Value {
    objects.iter().filter(|crd| crd.kind == CRD).map(|crd| crd.name.as_str()).collect()
}

pub(super) fn now() -> String {
    jiff::Timestamp::now().to_string()
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}
