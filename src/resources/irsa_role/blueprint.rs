//! The role, its trust policy, and the parts that bind service accounts to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use eks_engine::{Graph, Result, setting};
use eks_parts::clients::{Aws, Cluster, ClusterName};
use eks_parts::workload::namespace::NamespaceAt;
use eks_parts::workload::service_account::{self, ServiceAccountAt};
use eks_policy::{Document, Statement, trust};

use super::arguments::{IrsaRole, Outputs};
use crate::lifecycle::{Context, Phase};
use crate::resources::common::identity::{PodOptions, WorkloadIdentity};
use crate::resources::common::naming::Naming;
use crate::resources::common::role::{PlacedRole, PriorRole, RoleChoice, RoleNeeds};
use crate::schema::Stored;

/// This many of the longest accounts fit into a description.
const ACCOUNTS_IN_DESCRIPTION: usize = 2;

impl IrsaRole {
    pub async fn cluster(&self, context: &Context) -> Result<Option<Arc<Cluster>>> {
        match &self.cluster_name {
            Some(name) => context.aws.cluster(name).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn trust(&self, context: &Context, cluster: Option<&Cluster>) -> Result<Document> {
        let accounts: Vec<_> = self.service_accounts.iter().cloned().collect();
        if let (Some(cluster), WorkloadIdentity::PodIdentity) = (cluster, self.workload_identity) {
            return Ok(self.pod_options(context).trust(context, cluster, &accounts));
        }
        let mut providers = self.oidc_provider_arns.clone();
        providers.extend(cluster.map(|cluster| context.aws.oidc_provider_arn(cluster)).transpose()?);
        Ok(trust::irsa_for(self.audience(), &Vec::from_iter(providers), &accounts))
    }

    pub fn audience(&self) -> &str {
        self.audience.as_deref().unwrap_or(trust::AUDIENCE)
    }

    fn pod_options(&self, context: &Context) -> PodOptions {
        let applied = context.applied_arguments::<Self>();
        let target = |it: &Self| it.target_role_arn.as_ref().map(|arn| Some(arn.to_string()));
        PodOptions {
            target_role_arn: setting(target(self), applied.as_ref().and_then(target), None),
            disables_tags: setting(
                self.disable_session_tags,
                applied.and_then(|it| it.disable_session_tags),
                false,
            ),
        }
    }

    /// A name has room for one service account.
    fn label(&self) -> String {
        let first =
            self.service_accounts.iter().take(1).flat_map(|account| [&account.namespace, &account.name]);
        let words = first.map(|word| word.replace(['*', '?'], "").trim_matches('-').to_owned());
        Vec::from_iter(["irsa".to_owned()].into_iter().chain(words).filter(|word| !word.is_empty())).join("-")
    }

    fn purpose(&self) -> String {
        let shown = self.service_accounts.iter().take(ACCOUNTS_IN_DESCRIPTION).map(ToString::to_string);
        let more = self
            .service_accounts
            .len()
            .checked_sub(ACCOUNTS_IN_DESCRIPTION + 1)
            .map(|it| format!("{} more", it + 1));
        let accounts = match self.service_accounts.is_empty() {
            true => "no service account".to_owned(),
            false => format!("the service accounts {}", Vec::from_iter(shown.chain(more)).join(", ")),
        };
        self.cluster_name
            .as_ref()
            .map_or(accounts.clone(), |cluster| format!("{accounts} in EKS cluster {cluster}"))
    }

    /// Whether the apply of this plan may find another OIDC issuer. Any provider may replace the cluster, and only
    /// `eks_cluster` announces that. An unchanged role is not applied, so its planned trust policy cannot turn out
    /// wrong.
    pub fn may_get_new_issuer(&self, context: &Context) -> bool {
        let is_applied =
            |cluster: &ClusterName| context.changing || context.aws.cluster_change(cluster).is_planned;
        matches!(context.phase, Phase::PlanWithUnknowns | Phase::Plan)
            && self.workload_identity == WorkloadIdentity::Irsa
            && self.cluster_name.as_ref().is_some_and(is_applied)
    }

    fn statements(&self, aws: &Aws) -> Result<Vec<Statement>> {
        let mut statements = self.presets.statements(aws.account(), "presets")?;
        statements.extend(self.target_role_arn.iter().map(|target| {
            Statement::allow(["sts:AssumeRole", "sts:TagSession"]).on([target]).sid("AssumeTargetRole")
        }));
        Ok(statements)
    }

    pub fn permissions_json(&self, aws: &Aws) -> Result<Option<String>> {
        let statements = self.statements(aws)?;
        Ok((!statements.is_empty()).then(|| Document::new(statements).to_json()))
    }

    pub fn place_role(&self, graph: &mut Graph, context: &Context, trust: Document) -> Result<PlacedRole> {
        let account = context.aws.account();
        let naming = Naming::new(&account.region, self.cluster_name.as_deref().unwrap_or_default());
        let former = context.prior_arguments::<Self>().map(|prior| prior.presets.managed_policies(account));
        let (own, outputs) = (context.prior::<Self>().role, context.prior::<Outputs>());
        let arn = outputs.arn.clone().filter(|_| own.name.is_none());
        let prior = PriorRole::new(Stored::<RoleChoice> { arn, own, ..Default::default() }, outputs.arn);
        let needs = RoleNeeds {
            attribute: "",
            prior: prior.with_documents(outputs.policy_documents),
            naming: &naming
                .and(&self.service_accounts)
                .and(&self.oidc_provider_arns)
                .and(context.name_suffix()),
            label: &self.label(),
            purpose: self.purpose(),
            trust,
            statements: self.statements(&context.aws)?,
            attached: self.presets.managed_policies(account),
            detached: former.unwrap_or_default(),
        };
        match self.brought() {
            Some(arn) => needs.place_brought(graph, context, arn),
            None => self.role.place(graph, context, context.tags.mirrored(), needs),
        }
    }

    /// Adds what ties each service account to the role.
    pub fn bind(&self, graph: &mut Graph, context: &Context, cluster: &Cluster, role: &PlacedRole) {
        let (mut namespaces, options) = (BTreeMap::new(), self.pod_options(context));
        for account in self.service_accounts.iter().filter(|account| !account.is_pattern()) {
            if self.workload_identity == WorkloadIdentity::PodIdentity {
                options.associate(
                    graph,
                    context,
                    &format!("pod_identity.{account}"),
                    (cluster, account),
                    role,
                );
            }
            if self.manage_service_accounts {
                let (aws, cluster) = (context.aws.clone(), cluster.name.clone());
                let namespace = *namespaces.entry(&account.namespace).or_insert_with(|| {
                    let at = NamespaceAt {
                        aws: aws.clone(),
                        cluster: cluster.clone(),
                        name: account.namespace.clone(),
                    };
                    graph.add(format!("namespace.{}", account.namespace), at).id()
                });
                let part = service_account::ServiceAccount {
                    at: ServiceAccountAt { aws, cluster, account: account.clone() },
                    role_arn: (self.workload_identity == WorkloadIdentity::Irsa).then(|| role.arn.clone()),
                    audience: self.audience.as_ref().map(ToString::to_string),
                };
                let placed =
                    graph.add(format!("service_account.{account}"), part).after(role.part).after([namespace]);
                if self.workload_identity == WorkloadIdentity::Irsa {
                    placed.binding();
                }
            }
        }
    }
}
