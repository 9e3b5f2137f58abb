//! `eks_irsa_role`: a role that the listed service accounts, and nobody else, can assume.

mod arguments;
mod blueprint;
mod import;

use std::time::Duration;

pub use arguments::IrsaRole;
use arguments::Outputs;
use async_trait::async_trait;
use eks_engine::{Error, Graph, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::iam::oidc_provider;
use eks_parts::inventory;
use eks_plugin::{Value, ValueExt};
use eks_policy::RoleArn;
use eks_policy::limits::{POLICIES_PER_ROLE, TRUST_POLICY_SIZE};

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::predecessors;

/// What counts against IAM's quotas.
pub struct QuotaUsage {
    trust_size: usize,
    own_policies: usize,
}

#[async_trait]
impl ResourceType for IrsaRole {
    const NAME: &str = "eks_irsa_role";
    const DESCRIPTION: &str = "An IAM role for Kubernetes service accounts, through IRSA or Pod Identity.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);
    const PREDECESSORS: &[Predecessor] = &[predecessors::IAM_ROLE];
    const CAN_GENERATE_NAME: bool = true;

    type Outputs = Outputs;
    type Design = QuotaUsage;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let cluster = self.cluster(context).await?;
        let trust = self.trust(context, cluster.as_deref())?;

        let mut graph = Graph::default();
        let role = self.place_role(&mut graph, context, trust.clone())?;
        if let Some(cluster) = &cluster {
            self.bind(&mut graph, context, cluster, &role);
        }

        let is_trust_known = !self.may_get_new_issuer(context);
        let id = cluster
            .map_or_else(|| role.arn.to_string(), |cluster| format!("{}/{}", cluster.name, role.arn.name()));
        let design = QuotaUsage { trust_size: trust.size(), own_policies: role.policy_arns.len() };
        // A state that lacks the output gets it at the role's next change.
        let is_shown = context.changing
            || context.is_imported()
            || context.prior::<Outputs>().permissions_json.is_some();
        let permissions_json = self.permissions_json(&context.aws)?.filter(|_| is_shown);
        Ok(Blueprint::new(id, graph, design, move || Outputs {
            name: role.part.map(|_| role.arn.name().to_owned()),
            arn: role.arn.to_string(),
            trust_policy_json: is_trust_known.then(|| trust.to_json()).into(),
            policy_documents: role.documents.clone(),
            permissions_json: permissions_json.clone(),
        }))
    }

    fn outputs_without_cluster(&self, aws: &Aws, unknown: &[&str]) -> Result<Vec<(&'static str, Value)>> {
        if ["presets", "target_role_arn"].iter().any(|name| unknown.contains(name)) {
            return Ok(Vec::new());
        }
        Ok(vec![("permissions_json", self.permissions_json(aws)?.map_or(Value::Null, Value::String))])
    }

    async fn review(&self, context: &Context, design: &QuotaUsage, review: &mut Review) -> Result<()> {
        let cluster = self.cluster(context).await?;
        if let Some(cluster) = cluster.filter(|_| self.workload_identity == WorkloadIdentity::Irsa)
            && let Some(obstacle) = oidc_provider::obstacle(&context.aws, &cluster, self.audience()).await?
        {
            review.warn("cluster_name", obstacle);
        }
        if !context.changing {
            return Ok(());
        }
        let imported = context.prior_arguments::<Self>().filter(|_| context.is_imported());
        if let Some(target) =
            imported.and_then(|it| it.target_role_arn).filter(|_| self.target_role_arn.is_none())
        {
            let error = Error::new(format!("the pods of the imported role assume {target}"));
            return Err(error
                .advise("Set it to that ARN. You can remove it after the first apply.")
                .at("target_role_arn"));
        }
        if let Some(arn) = self.brought().filter(|arn| arn.account() != context.aws.account().id) {
            let error =
                Error::new(format!("{arn} is in another account than the cluster, which EKS refuses"));
            return Err(error.advise("Set it as target_role_arn, and remove arn.").at("arn"));
        }
        if design.trust_size > TRUST_POLICY_SIZE {
            let warning = format!(
                "the trust policy has {} characters, and IAM's default quota is {TRUST_POLICY_SIZE}. \
                 Use a pattern, split the role, or raise the quota \"Role trust policy length\".",
                design.trust_size
            );
            review.warn("service_accounts", warning);
        }
        let account = context.aws.account();
        let count =
            self.role.policy_arns.len() + design.own_policies + self.presets.managed_policies(account).len();
        if count > POLICIES_PER_ROLE {
            let warning = format!(
                "the role gets {count} managed policies, and IAM's default quota is {POLICIES_PER_ROLE}. \
                 Move one to inline_policies, or raise the quota \"Managed policies per role\"."
            );
            review.warn("policy_arns", warning);
        }
        for provider in self.oidc_provider_arns.iter().filter(|provider| provider.account() != account.id) {
            let warning = format!(
                "{provider} is in another account. STS looks for an issuer's provider in the role's own account: \
                 register https://{} in {} too, and list that provider's ARN.",
                provider.issuer(),
                account.id
            );
            review.warn("oidc_provider_arns", warning);
        }
        Ok(())
    }

    fn generates_name(&self) -> bool {
        self.role.name.is_none() && self.arn.is_none()
    }

    /// Setting or removing `arn` switches between a created role and the user's.
    fn renewed(old: &Value, _: &Value, config: &Value) -> Vec<&'static str> {
        let was_brought = old.at("name").is_null() && !old.at("arn").is_null();
        let brought = if config.at("name").is_null() { config.at("arn") } else { &Value::Null };
        match (was_brought, brought) {
            (false, Value::Null) => Vec::new(),
            (true, Value::Null) => vec!["id", "arn"],
            (true, arn) if arn == old.at("arn") => Vec::new(),
            _ => vec!["id", "name"],
        }
    }

    /// A new prefix replaces the role only if the name does not already start with it, as it may after an import. An
    /// omitted path never replaces the role.
    fn also_replacing(old: &Value, new: &Value) -> Vec<&'static str> {
        let fits = |prefix: &String| old.at("name").as_str().is_some_and(|name| name.starts_with(prefix));
        let role = old.at("arn").as_str().and_then(|arn| arn.parse::<RoleArn>().ok());
        let changes = |name: &&str| match (*name, new.at(name)) {
            (_, Value::Null) => false,
            ("path", Value::String(path)) => role.as_ref().is_some_and(|role| role.path() != path),
            (_, Value::String(prefix)) => !fits(prefix),
            _ => true,
        };
        ["name_prefix", "path"].into_iter().filter(changes).collect()
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(Candidate::named("role", &cluster.name, inventory::workload_roles(aws, cluster).await?))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
