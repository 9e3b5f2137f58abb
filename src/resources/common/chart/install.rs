//! The parts of one controller: its role, its namespace, its Pod Identity association and its release.

use std::ops::Deref;

use eks_chart::Values;
use eks_engine::{Error, Graph, PartId, Result};
use eks_parts::clients::Cluster;
use eks_parts::workload::controller::{Controller, POD_ROLE_ANNOTATION};
use eks_parts::workload::release::Release;
use eks_parts::workload::service_account::ROLE_ANNOTATION;
use eks_policy::{ServiceAccount, Statement};
use serde_json::{Value as Json, json};

use super::catalog::Description;
use super::installation::Installation;
use super::release::{add_namespace, new_release};
use super::values::{at_pointer, merged, overlay};
use crate::lifecycle::Context;
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};

const ASSOCIATION_PART: &str = "pod_identity";

/// An [`Installation`] of one particular controller.
#[derive(Clone, Copy)]
pub struct Install<'a> {
    arguments: &'a Installation,
    pub(super) description: &'static Description,
}

impl Installation {
    pub fn of(&self, description: &'static Description) -> Install<'_> {
        Install { arguments: self, description }
    }
}

impl Deref for Install<'_> {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        self.arguments
    }
}

impl Install<'_> {
    /// The account that the pods run as, which the user's values may rename.
    pub fn account(&self) -> Result<ServiceAccount> {
        let given = self.given_account();
        let renamed = given["name"].as_str().filter(|name| !name.is_empty());
        ServiceAccount::new(&self.namespace, renamed.unwrap_or(&self.service_account))
            .map_err(|why| Error::new(why.to_string()).at("service_account"))
    }

    /// What the user's values say about the service account.
    pub fn given_account(&self) -> Json {
        self.given_values().pointer(&self.description.paths.service_account).cloned().unwrap_or_default()
    }

    /// The id that imports the release. It names the namespace unless that is the controller's usual one.
    pub fn id(&self, cluster: &Cluster) -> String {
        match *self.namespace == self.description.namespace {
            true => format!("{}/{}", cluster.name, self.chart.release_name),
            false => format!("{}/{}/{}", cluster.name, self.namespace, self.chart.release_name),
        }
    }

    /// Adds, as `role`, a role that only the controller can assume.
    pub fn place_role(
        &self,
        graph: &mut Graph,
        context: &Context,
        cluster: &Cluster,
        (role, prior): (&RoleChoice, PriorRole),
        statements: Vec<Statement>,
    ) -> Result<PlacedRole> {
        let needs = RoleNeeds {
            attribute: "role",
            naming: &self.naming(&context.aws, &cluster.name),
            prior,
            label: &self.description.role_label,
            purpose: format!("{} in EKS cluster {}", self.description.chart.name, cluster.name),
            trust: self.workload_identity.trust(context, cluster, &[self.account()?])?,
            statements,
            attached: Vec::new(),
            detached: Vec::new(),
        };
        role.place(graph, context, needs)
    }

    /// Adds the namespace and the Pod Identity association, and returns all that the release waits for.
    pub fn prepare(
        &self,
        graph: &mut Graph,
        context: &Context,
        cluster: &Cluster,
        role: &PlacedRole,
    ) -> Result<Vec<PartId>> {
        let namespace =
            self.create_namespace.then(|| add_namespace(graph, context, cluster, &self.namespace));
        let association = self.workload_identity.associate(
            graph,
            context,
            ASSOCIATION_PART,
            (cluster, &self.account()?),
            role,
        );
        Ok([role.part, namespace, association].into_iter().flatten().collect())
    }

    /// The release. The resource adds it as the part `release`, which mirrors `chart`.
    pub fn release(&self, context: &Context, cluster: &Cluster, values: Values) -> Release {
        let is_annotated = self.given_account()["create"] != false;
        let credentials =
            |account| self.workload_identity.credentials(context, (cluster, &account), is_annotated);
        let name = (&*self.namespace, &*self.chart.release_name);
        Release {
            skip_crds: self.chart.skip_crds,
            wait: self.wait,
            credentials: self.account().ok().and_then(credentials).into_iter().collect(),
            ..new_release(context, cluster, name, self.source(context), values)
        }
    }

    /// Whether a value that the running release lacks would only repeat what its chart does by itself. That is not known
    /// of another version or another service account.
    pub fn keeps_chart_defaults(&self, context: &Context) -> bool {
        let prior = context.prior::<Installation>();
        let account = prior.service_account.as_deref().unwrap_or(&self.description.chart.name);
        prior.chart.version == self.chart.version.as_ref().map(ToString::to_string)
            && *account == *self.service_account
    }

    /// Like [`release`](Self::release), but an imported release keeps running without `additions`. Those are the
    /// entries of `values` that no argument asks for.
    pub fn controller(
        &self,
        context: &Context,
        cluster: &Cluster,
        role: &PlacedRole,
        values: Values,
        additions: Json,
    ) -> Controller {
        let identity = context.prior::<Installation>().workload_identity.and_then(|text| text.parse().ok());
        let keeps_role = role.is_kept && identity.unwrap_or(WorkloadIdentity::Irsa) == self.workload_identity;
        let account = json!({ "create": true, "name": self.service_account });
        let implied = self
            .keeps_chart_defaults(context)
            .then(|| at_pointer(&self.description.paths.service_account, account));
        let additions =
            keeps_role.then(|| merged([self.restart_trigger(role), additions].into_iter().chain(implied)));
        Controller { additions, ..self.release(context, cluster, values).into() }
            .with_defaults(self.description.defaults.clone())
    }
}

impl Install<'_> {
    /// Merges the user's values over `ours` and over the values that bind the service account to `role`. At the JSON
    /// pointers in `kept`, a list keeps our items, and a null or an empty string does not erase our value.
    pub fn values(&self, role: &PlacedRole, ours: Json, kept: &[&str]) -> Values {
        let (at, pods) = (&self.description.paths.service_account, &self.description.paths.pod_annotations);
        let mut account = json!({ "create": true, "name": self.service_account });
        if self.workload_identity == WorkloadIdentity::Irsa {
            account["annotations"] = json!({ ROLE_ANNOTATION: role.arn.to_string() });
        }
        let ours = merged([at_pointer(at, account), self.restart_trigger(role), ours]);
        // Without these the pods would not get their role.
        let (name, annotations) = (format!("{at}/name"), format!("{at}/annotations"));
        overlay(
            Json::Object(ours),
            self.given_values(),
            &[&[at.as_str(), &name, &annotations, pods], kept].concat(),
        )
    }

    fn restart_trigger(&self, role: &PlacedRole) -> Json {
        let annotation = json!({ POD_ROLE_ANNOTATION: format!("{} {}", self.workload_identity, role.arn) });
        at_pointer(&self.description.paths.pod_annotations, annotation)
    }
}
