//! Annotates a release's service accounts and their pods after rendering, so that it does not matter how the chart
//! lays out its values.

use std::collections::{BTreeMap, BTreeSet};

use eks_chart::Rendered;
use eks_kube::Object;
use eks_kube::changes::WORKLOADS;
use eks_kube::fields::{annotation, text};
use serde_json::Value;

use super::{AccountAnnotations, Deployment, Record};
use crate::{Error, Result};

/// `previous` is the revision whose pods are running. Fails if the chart does not create one of the accounts.
pub(super) fn annotate(
    rendered: &mut Rendered,
    deployment: &Deployment,
    previous: Option<&Record>,
) -> Result<()> {
    let mut accounts = deployment.extras.accounts.clone();
    if accounts.is_empty() {
        return Ok(());
    }
    for (name, wanted) in &mut accounts {
        let is_running = |record: &Record| record.runs_as(name, wanted, deployment.takes_over);
        if previous.is_some_and(|record| is_running(record) && !record.annotates_pods(name, wanted)) {
            wanted.on_pods.clear();
        }
    }
    let mut created = BTreeSet::new();
    rendered.post_render(|object| annotate_object(object, &deployment.namespace, &accounts, &mut created));
    match accounts.into_keys().find(|name| !created.contains(name)) {
        Some(account) => Err(Error::NoAccount {
            chart: deployment.chart.metadata.name.clone(),
            account: format!("{}/{account}", deployment.namespace),
            created: created.into_iter().collect(),
        }),
        None => Ok(()),
    }
}

/// Returns whether `object` has changed. Adds each service account that it finds to `created`.
fn annotate_object(
    object: &mut Value,
    namespace: &str,
    accounts: &BTreeMap<String, AccountAnnotations>,
    created: &mut BTreeSet<String>,
) -> bool {
    if text(object, "/kind").ends_with("List")
        && let Some(Value::Array(items)) = object.get_mut("items")
    {
        let changed = items.iter_mut().map(|item| annotate_object(item, namespace, accounts, created));
        return changed.filter(|is_changed| *is_changed).count() > 0;
    }
    if !["", namespace].contains(&text(object, "/metadata/namespace")) {
        return false;
    }
    if object["apiVersion"] == "v1" && object["kind"] == "ServiceAccount" {
        let name = text(object, "/metadata/name").to_owned();
        let is_changed = accounts.get(&name).is_some_and(|wanted| add(object, &wanted.on_account));
        created.insert(name);
        return is_changed;
    }
    let wanted = account_of(object).and_then(|name| accounts.get(name));
    wanted.zip(object.pointer_mut("/spec/template")).is_some_and(|(wanted, pod)| add(pod, &wanted.on_pods))
}

/// The service account that a workload's pods run as.
fn account_of(workload: &Value) -> Option<&str> {
    let pod = &workload["spec"]["template"]["spec"];
    let account = pod["serviceAccountName"].as_str().or(pod["serviceAccount"].as_str());
    account.filter(|_| WORKLOADS.contains(&text(workload, "/kind")))
}

/// Leaves malformed metadata for the API server to refuse.
fn add(object: &mut Value, annotations: &BTreeMap<String, String>) -> bool {
    let is_mapping = |value: &Value| value.is_object() || value.is_null();
    let is_changed = !annotations.is_empty()
        && [&*object, &object["metadata"], &object["metadata"]["annotations"]].into_iter().all(is_mapping);
    for (key, value) in annotations.iter().filter(|_| is_changed) {
        object["metadata"]["annotations"][key] = value.as_str().into();
    }
    is_changed
}

impl Record {
    /// The manifest's service accounts in the release's namespace.
    pub fn accounts(&self) -> impl Iterator<Item = &Object> {
        let accounts = self.objects.iter().filter(|object| object.kind == "ServiceAccount");
        accounts.filter(|account| account.namespace.as_ref() == Some(&self.namespace))
    }

    /// The value of an annotation of one of those accounts.
    pub fn account_annotation(&self, account: &str, key: &str) -> Option<&str> {
        annotation(&self.accounts().find(|it| it.name == account)?.body, key)
    }

    /// Whether the account's pods need no restart to get the wanted role. A role that no annotation on the account binds
    /// cannot be seen in a revision of Helm's. The apply then replaces only the pods that lack credentials.
    pub(super) fn runs_as(&self, account: &str, wanted: &AccountAnnotations, is_helms: bool) -> bool {
        if wanted.on_account.is_empty() {
            let is_bound = is_helms || self.extras.accounts.get(account) == Some(wanted);
            return is_bound && self.accounts().any(|it| it.name == account);
        }
        wanted.on_account.iter().all(|(key, value)| self.account_annotation(account, key) == Some(value))
    }

    fn annotates_pods(&self, account: &str, wanted: &AccountAnnotations) -> bool {
        let workloads = self.objects.iter().filter(|object| account_of(&object.body) == Some(account));
        let mut templates = workloads.map(|workload| &workload.body["spec"]["template"]);
        templates.any(|template| wanted.on_pods.keys().any(|key| annotation(template, key).is_some()))
    }
}
