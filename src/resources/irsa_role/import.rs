//! Finds the arguments of an existing role from its trust policy and its attached policies.

use std::collections::BTreeSet;

use eks_engine::{Error, Remote, Result};
use eks_parts::clients::Aws;
use eks_parts::cluster::terms::strings as to_strings;
use eks_parts::iam::role::RoleAt;
use eks_parts::iam::{pod_identity, policy};
use eks_policy::RoleArn;
use eks_policy::trust::AUDIENCE;
use serde_json::Value as Json;

use super::arguments::IrsaRole;
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::identity::{WorkloadIdentity, untagged_parts};
use crate::resources::common::role::RoleArguments;
use crate::schema::Stored;

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<IrsaRole>> {
    let invalid = |why: eks_policy::Invalid| Error::new(why.to_string());
    let (cluster, arn) = match id.0.starts_with("arn:") {
        true => (None, id.0.parse::<RoleArn>().map_err(invalid)?),
        false => {
            let (cluster, name) = id.cluster_and_name()?;
            (Some(aws.cluster(&cluster).await?), RoleArn::new(aws.account(), "/", name).map_err(invalid)?)
        }
    };
    let is_here = arn.account() == aws.account().id;
    let at = RoleAt { aws: aws.clone(), arn };
    let live = at.observe().await?.filter(|_| is_here);
    let live = live.ok_or_else(|| {
        Error::new(format!("{} does not exist in account {}", at.title(), aws.account().id))
    })?;
    let arn: RoleArn = live.arn.parse().map_err(invalid)?;

    let mut trust = Trust::read(&serde_json::from_str(&live.trust).unwrap_or_default());
    let mut providers = trust.providers;
    if let Some(cluster) = &cluster {
        providers.remove(&aws.oidc_provider_arn(cluster)?.to_string());
    }
    let cluster_name = cluster.map(|cluster| cluster.name.clone()).or(trust.pod_identity_cluster);
    if cluster_name.is_none() && providers.is_empty() {
        return Err(Error::new(format!("{} trusts no cluster; import it as CLUSTER/NAME", at.title())));
    }

    // The usual trust policy for Pod Identity names no account.
    let associations = match cluster_name.as_ref().filter(|_| trust.is_pod_identity) {
        Some(cluster) => pod_identity::of_role(aws, cluster, &live.arn).await?,
        None => Vec::new(),
    };
    trust.service_accounts.extend(associations.iter().map(|(at, _)| at.service_account.to_string()));

    let targets = BTreeSet::from_iter(associations.iter().map(|(_, live)| live.target_role_arn.clone()));
    let is_untagged = !associations.is_empty() && associations.iter().all(|(_, live)| !live.tags_sessions);

    let policy_arns = policy::not_created_with(aws, &live.attached, &at.claim(&live)).await?;
    let imported = Imported::new(Stored::<IrsaRole> {
        cluster_name,
        role: Stored::<RoleArguments> {
            name: Some(arn.name().to_owned()),
            path: Some(arn.path().to_owned()).filter(|path| path != "/"),
            policy_arns: Some(to_strings(policy_arns)),
            inline_policies: Some(live.inline.clone()),
            ..Default::default()
        },
        service_accounts: Some(Vec::from_iter(trust.service_accounts)),
        oidc_provider_arns: Some(Vec::from_iter(providers)),
        workload_identity: trust.is_pod_identity.then(|| WorkloadIdentity::PodIdentity.to_string()),
        audience: sole(trust.audiences).filter(|audience| audience != AUDIENCE),
        target_role_arn: sole(targets).flatten(),
        disable_session_tags: is_untagged.then_some(true),
        ..Default::default()
    });
    Ok(Imported { parts: untagged_parts(associations.iter().map(|(at, live)| (at, live))), ..imported })
}

fn sole<T: Ord>(mut all: BTreeSet<T>) -> Option<T> {
    all.pop_first().filter(|_| all.is_empty())
}

/// The principals that a trust policy allows.
#[derive(Default)]
struct Trust {
    providers: BTreeSet<String>,
    service_accounts: BTreeSet<String>,
    audiences: BTreeSet<String>,
    is_pod_identity: bool,
    pod_identity_cluster: Option<String>,
}

impl Trust {
    fn read(document: &Json) -> Self {
        let mut trust = Self::default();
        for statement in list(&document["Statement"]) {
            let principal = &statement["Principal"];
            trust.providers.extend(
                strings(&principal["Federated"]).filter(|arn| arn.starts_with("arn:")).map(str::to_owned),
            );
            trust.is_pod_identity |=
                strings(&principal["Service"]).any(|service| service == "pods.eks.amazonaws.com");
            if statement["Effect"] == "Allow" {
                trust.read_conditions(&statement["Condition"]);
            }
        }
        trust
    }

    fn read_conditions(&mut self, conditions: &Json) {
        let tests = ["StringEquals", "StringLike"]
            .into_iter()
            .filter_map(|operator| conditions[operator].as_object());
        let tests: Vec<_> = tests.flatten().collect();
        let values = |suffix: &'static str| {
            tests.iter().filter(move |(key, _)| key.ends_with(suffix)).flat_map(|(_, values)| strings(values))
        };
        let subjects = values(":sub").filter_map(|subject| subject.strip_prefix("system:serviceaccount:"));
        self.service_accounts.extend(subjects.map(str::to_owned));
        self.audiences.extend(values(":aud").map(str::to_owned));
        for namespace in values("/kubernetes-namespace") {
            self.service_accounts
                .extend(values("/kubernetes-service-account").map(|name| format!("{namespace}:{name}")));
        }
        if let Some((_, cluster)) = values("/eks-cluster-arn").find_map(|arn| arn.split_once(":cluster/")) {
            self.pod_identity_cluster = Some(cluster.to_owned());
        }
    }
}

/// IAM accepts a single value wherever it accepts a list.
fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn strings(value: &Json) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Json::as_str)
}
