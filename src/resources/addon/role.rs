//! The role that an add-on creates for its service accounts.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, Remote, Result};
use eks_parts::addon::catalog;
use eks_parts::addon::managed::Associations;
use eks_parts::clients::Cluster;
use eks_parts::cluster::terms::strings;
use eks_policy::ServiceAccount;

use super::arguments::{Addon, Outputs};
use crate::lifecycle::{Context, Review};
use crate::resources::common::identity::{WorkloadIdentity, association_at};
use crate::resources::common::naming::Naming;
use crate::resources::common::node_role::{IPV4_CNI_POLICY, ipv6_cni};
use crate::resources::common::role::{self, PlacedRole, PriorRole, RoleNeeds};

pub const ROLE: &str = "role";

/// What EKS recommends for the add-on's version.
#[derive(Clone)]
pub struct Recommendation {
    pub accounts: Vec<ServiceAccount>,
    pub policy_arns: Vec<String>,
}

#[derive(Clone)]
pub struct AddonRole {
    pub placed: PlacedRole,
    pub identity: WorkloadIdentity,
    pub recommendation: Recommendation,
}

impl AddonRole {
    pub fn for_irsa(&self) -> Option<String> {
        (self.identity == WorkloadIdentity::Irsa).then(|| self.placed.arn.to_string())
    }

    pub fn associations(&self) -> Option<Associations> {
        let accounts = self.recommendation.accounts.iter();
        let pairs = accounts.map(|account| (account.name.clone(), self.placed.arn.to_string()));
        (self.identity == WorkloadIdentity::PodIdentity).then(|| pairs.collect())
    }

    /// EKS would refuse a service account that has an association already.
    pub async fn review(&self, context: &Context, cluster: &Cluster, review: &mut Review) -> Result<()> {
        self.identity.review(context, cluster, review).await?;
        self.identity.review_agent(context, cluster, review).await?;
        for account in self.recommendation.accounts.iter().filter(|_| self.associations().is_some()) {
            let at = association_at(context, cluster, account);
            if at.observe().await?.is_some_and(|live| !live.is_addons) {
                let error = Error::not_yet(format!("{} exists, and is not the add-on's", at.title()));
                return Err(error
                    .advise("Delete it first, or remove role and workload_identity.")
                    .at("workload_identity"));
            }
        }
        Ok(())
    }
}

pub fn naming(region: &str, cluster: &str) -> Naming {
    Naming::new(region, cluster).and(["addon"])
}

impl Addon {
    /// `None` if the resource gives the add-on no role of its own.
    pub fn identity(&self) -> Option<WorkloadIdentity> {
        self.workload_identity.or(self.role.as_ref().map(|_| WorkloadIdentity::Irsa))
    }

    /// A new recommendation waits for the add-on's next change, so that a role's permissions never change unasked.
    async fn recommendation(&self, context: &Context) -> Result<Recommendation> {
        let prior = context.prior::<Outputs>();
        if let Some((accounts, policy_arns)) =
            prior.service_accounts.zip(prior.recommended_policy_arns).filter(|_| !context.changing)
        {
            return Ok(Recommendation {
                accounts: accounts.iter().filter_map(|it| it.parse().ok()).collect(),
                policy_arns,
            });
        }
        let version = self.review_version(context).await?;
        let policies = catalog::describe(&context.aws, &self.name, &version).await?.policies;
        if policies.is_empty() {
            let error = Error::new(format!(
                "EKS names no service account of {} {version} that needs a role",
                self.name
            ));
            let remedy =
                "Remove role and workload_identity. To give it a role anyway, use service_account_role_arn.";
            return Err(error.advise(remedy).at(ROLE));
        }
        let namespace = match self.at(context).read().await?.and_then(|live| live.namespace) {
            Some(namespace) => namespace,
            None => self.offer(context).await?.namespace,
        };
        let accounts = policies.keys().map(|name| ServiceAccount::new(&namespace, name));
        let accounts = accounts.collect::<Result<_, _>>().map_err(|why| Error::new(why.to_string()))?;
        Ok(Recommendation {
            accounts,
            policy_arns: strings(BTreeSet::from_iter(policies.values().flatten())),
        })
    }

    pub async fn place_role(
        &self,
        graph: &mut Graph,
        context: &Context,
        cluster: &Cluster,
    ) -> Result<Option<AddonRole>> {
        let (account, outputs) = (context.aws.account(), context.prior::<Outputs>());
        let Some(identity) = self.identity() else {
            let given = self.service_account_role_arn.as_ref().map(ToString::to_string);
            if context.is_imported() || given.is_some() && given == outputs.role_arn {
                role::hand_over(graph, context, ROLE);
            }
            return Ok(None);
        };
        let (recommendation, given) = (self.recommendation(context).await?, self.role_arguments());
        let mut statements = given.presets.statements(account, "role.presets")?;
        let mut attached = given.presets.managed_policies(account);
        for arn in recommendation.policy_arns.iter().filter(|_| self.recommended_policies) {
            match cluster.is_ipv6 && arn.ends_with(IPV4_CNI_POLICY) {
                true => statements.extend(ipv6_cni(account)?),
                false => attached.push(arn.clone()),
            }
        }
        let prior = context.prior_arguments::<Self>();
        let former = prior.iter().flat_map(|prior| prior.role_arguments().presets.managed_policies(account));
        let mut trusted = recommendation.accounts.clone();
        // Before version 3, EKS names only the controller, though the nodes need the role for IAM authorization.
        if &*self.name == "aws-efs-csi-driver" && identity == WorkloadIdentity::Irsa {
            let nodes =
                trusted.first().and_then(|it| ServiceAccount::new(&it.namespace, "efs-csi-node-sa").ok());
            trusted.extend(nodes.filter(|it| !recommendation.accounts.contains(it)));
        }
        let needs = RoleNeeds {
            attribute: ROLE,
            prior: PriorRole::new(context.prior::<Self>().role.choice, outputs.role_arn),
            naming: &naming(&account.region, &cluster.name),
            label: &self.name,
            purpose: format!("the add-on {} of EKS cluster {}", self.name, cluster.name),
            trust: identity.trust(context, cluster, &trusted)?,
            statements,
            attached,
            detached: former.chain(outputs.recommended_policy_arns.into_iter().flatten()).collect(),
        };
        let placed = given.choice.place(graph, context, needs)?;
        Ok(Some(AddonRole { placed, identity, recommendation }))
    }
}
