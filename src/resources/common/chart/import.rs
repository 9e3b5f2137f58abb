//! Finds the arguments of a running controller. Its release names its service account, and that names its role.

use std::collections::BTreeMap;
use std::sync::Arc;

use eks_engine::{Claim, Error, Remote, Result};
use eks_helm::Record;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::iam::pod_identity::AssociationAt;
use eks_parts::iam::policy;
use eks_parts::iam::role::{LiveRole, RoleAt};
use eks_parts::workload::controller::POD_ROLE_ANNOTATION;
use eks_parts::workload::release_search::find_release;
use eks_parts::workload::service_account::{ROLE_ANNOTATION, ServiceAccountAt};
use eks_policy::{RoleArn, ServiceAccount};
use serde_json::{Value as Json, json};

use super::arguments::ChartArguments;
use super::catalog::Description;
use super::installation::{Installation, naming};
use crate::lifecycle::ImportId;
use crate::resources::common::identity::{self, WorkloadIdentity};
use crate::resources::common::role::{self, RoleChoice};
use crate::schema::Stored;

/// A release that is being imported. The resource takes out of `values` whatever its own arguments describe.
pub struct ReleaseImport {
    aws: Aws,
    pub cluster: Arc<Cluster>,
    pub record: Record,
    account: ServiceAccount,
    pub(super) description: &'static Description,
    installation: Stored<Installation>,
    /// See [`Imported::parts`](crate::lifecycle::Imported::parts).
    pub parts: BTreeMap<String, String>,
    policy_documents: Option<BTreeMap<String, String>>,
    /// The values that are left at the end become the argument `values`.
    pub values: Json,
}

/// The imported arguments that every controller has.
pub struct ImportedInstallation {
    pub cluster_name: Option<String>,
    pub installation: Stored<Installation>,
    pub parts: BTreeMap<String, String>,
    /// The output of that name. It is empty for a role that runs on policies which the provider has not written.
    pub policy_documents: Option<BTreeMap<String, String>>,
}

impl ReleaseImport {
    /// Finds the controller's release by `CLUSTER`, `CLUSTER/NAME` or `CLUSTER/NAMESPACE/NAME`. If several releases
    /// have the name, the one in the controller's default namespace is chosen.
    pub async fn release(aws: &Aws, id: &ImportId, description: &'static Description) -> Result<Self> {
        let (chart, usual) = (&description.chart.name, &description.namespace);
        let (cluster, rest) = id.cluster_and_rest()?;
        let cluster = aws.cluster(&cluster).await?;
        let record = find_release(&*aws.kube(&cluster.name).await?, rest, chart, usual).await?;
        let deployments = record.objects.iter().filter(|object| object.kind == "Deployment");
        let mut accounts = deployments
            .filter_map(|each| each.body["spec"]["template"]["spec"]["serviceAccountName"].as_str());
        let account = ServiceAccount::new(&record.namespace, accounts.next().unwrap_or("default"))
            .map_err(|why| Error::new(why.to_string()))?;

        let installation = Stored::<Installation> {
            namespace: Some(record.namespace.clone()),
            service_account: Some(account.name.clone()),
            chart: Stored::<ChartArguments> {
                name: Some(record.chart_name.clone()),
                version: Some(record.chart_version.clone()),
                release_name: Some(record.name.clone()),
                ..Default::default()
            },
            ..Default::default()
        };
        let (aws, values, parts) = (aws.clone(), Json::Object(record.values.clone()), BTreeMap::new());
        let mut found = Self {
            aws,
            cluster,
            record,
            account,
            description,
            installation,
            parts,
            values,
            policy_documents: None,
        };
        let paths = &description.paths;
        found.take(&format!("{}/name", paths.service_account));
        found.take_if(&format!("{}/create", paths.service_account), true);
        found.take(&below(&paths.pod_annotations, POD_ROLE_ANNOTATION));
        found.take_equal("", &description.defaults);
        Ok(found)
    }

    /// Removes and returns the value at a JSON pointer, or null. Mappings that become empty are removed too.
    pub fn take(&mut self, pointer: &str) -> Json {
        let Some((parent, key)) = pointer.rsplit_once('/') else { return Json::Null };
        let Some(Json::Object(siblings)) = self.values.pointer_mut(parent) else { return Json::Null };
        let Some(taken) = siblings.shift_remove(&key.replace("~1", "/")) else { return Json::Null };
        if siblings.is_empty() {
            self.take(parent);
        }
        taken
    }

    /// Removes a value that the resource would set by itself.
    pub fn take_if(&mut self, pointer: &str, ours: impl Into<Json>) {
        if self.values.pointer(pointer) == Some(&ours.into()) {
            self.take(pointer);
        }
    }

    /// Removes each of the values in the mapping `ours` that the release has too.
    fn take_equal(&mut self, pointer: &str, ours: &Json) {
        for (key, value) in ours.as_object().into_iter().flatten() {
            match value {
                Json::Object(_) => self.take_equal(&below(pointer, key), value),
                _ => self.take_if(&below(pointer, key), value.clone()),
            }
        }
    }

    /// Removes the items of a list that `is_ours` picks.
    pub fn take_items(&mut self, pointer: &str, is_ours: impl Fn(&Json) -> bool) {
        if let Some(Json::Array(items)) = self.values.pointer_mut(pointer) {
            items.retain(|item| !is_ours(item));
        }
        self.take_if(pointer, json!([]));
    }

    /// Finds the pods' role. A role that only these pods use is imported with its arguments, and any other only by its
    /// ARN.
    pub async fn role(&mut self) -> Result<Stored<RoleChoice>> {
        self.take(&below(
            &format!("{}/annotations", self.description.paths.service_account),
            ROLE_ANNOTATION,
        ));
        let Some(arn) = self.role_arn().await? else { return Ok(Default::default()) };
        let at = RoleAt { aws: self.aws.clone(), arn };
        let live = if at.arn.account() == self.aws.account().id { at.observe().await? } else { None };
        match live {
            Some(live) if self.is_sole_user(&at, &live)? => self.role_arguments(&at, &live).await,
            _ => Ok(role::import::brought(at.arn)),
        }
    }

    pub fn finish(mut self) -> ImportedInstallation {
        // JSON is YAML, and no string in it can be taken for a number or a boolean.
        self.installation.values = (self.values != json!({})).then(|| vec![format!("{:#}", self.values)]);
        ImportedInstallation {
            cluster_name: Some(self.cluster.name.clone()),
            installation: self.installation,
            parts: self.parts,
            policy_documents: self.policy_documents,
        }
    }

    /// EKS prefers an association to an annotation.
    async fn role_arn(&mut self) -> Result<Option<RoleArn>> {
        let (aws, cluster) = (self.aws.clone(), self.cluster.name.clone());
        let association = AssociationAt { aws, cluster, service_account: self.account.clone() };
        let arn = if let Some(live) = association.observe().await? {
            self.installation.workload_identity = Some(WorkloadIdentity::PodIdentity.to_string());
            self.parts.extend(identity::untagged_parts([(&association, &live)]));
            Some(live.role_arn)
        } else {
            let AssociationAt { aws, cluster, service_account: account } = association;
            ServiceAccountAt { aws, cluster, account }.annotated_role().await?
        };
        let unusable = |why| Error::new(format!("the role of service account {}: {why}", self.account));
        arn.map(|arn| arn.parse::<RoleArn>().map_err(unusable)).transpose()
    }

    /// Whether the role was created with the release, or trusts only the release's service account.
    fn is_sole_user(&self, at: &RoleAt, live: &LiveRole) -> Result<bool> {
        if let claim @ Claim::Owned(Some(_)) = at.claim(live) {
            return Ok(claim.has_owner_of(&Claim::from_tags(&self.record.labels)));
        }
        let provider = self.aws.oidc_provider_arn(&self.cluster)?;
        let (key, subject) = (format!("{}:sub", provider.issuer()), self.account.subject());
        let is_only = |json: &Json, text: &str| json == text || *json == json!([text]);
        let is_ours = |statement: &Json| {
            let tests =
                ["StringEquals", "StringLike"].map(|operator| &statement["Condition"][operator][&key]);
            statement["Principal"].as_object().is_some_and(|principals| principals.len() == 1)
                && is_only(&statement["Principal"]["Federated"], &provider.to_string())
                && tests.iter().any(|test| is_only(test, &subject))
        };
        let trust: Json = serde_json::from_str(&live.trust).unwrap_or_default();
        Ok(match &trust["Statement"] {
            Json::Array(statements) => statements.iter().all(is_ours),
            statement => is_ours(statement),
        })
    }

    async fn role_arguments(&mut self, at: &RoleAt, live: &LiveRole) -> Result<Stored<RoleChoice>> {
        let arn = live.arn.parse().unwrap_or_else(|_| at.arn.clone());
        let naming =
            naming(&self.aws.account().region, &self.cluster.name, &self.record.namespace, &self.record.name);
        let policy_arns = policy::not_created_with(&self.aws, &live.attached, &at.claim(live)).await?;
        let has_only_others =
            policy_arns.len() == live.attached.len() && !(live.attached.is_empty() && live.inline.is_empty());
        self.policy_documents = has_only_others.then(BTreeMap::new);
        Ok(role::import::with_grants(
            role::import::named(&arn, &naming, &self.description.role_label),
            live,
            policy_arns,
        ))
    }
}

/// The JSON pointer to `key` in the mapping at `pointer`.
fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('/', "~1"))
}
