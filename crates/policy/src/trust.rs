//! Trust policies: who may assume a role.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Document, OidcProviderArn, Principal, ServiceAccount, Statement};

/// The audience of a service account's token, in every partition.
pub const AUDIENCE: &str = "sts.amazonaws.com";

/// Trusts the tokens that any of `providers` issues to any of `service_accounts`.
pub fn irsa(providers: &[OidcProviderArn], service_accounts: &[ServiceAccount]) -> Document {
    irsa_for(AUDIENCE, providers, service_accounts)
}

/// As [`irsa`], for tokens with another audience.
pub fn irsa_for(
    audience: &str,
    providers: &[OidcProviderArn],
    service_accounts: &[ServiceAccount],
) -> Document {
    // Conditions of one statement must all hold, so exact subjects and patterns cannot share one.
    let subjects = grouped(service_accounts.iter().map(|it| (operator(it), it.subject())));
    or_nobody(BTreeSet::from_iter(providers).into_iter().flat_map(|provider| {
        subjects.iter().map(move |(operator, subjects)| {
            let issuer = provider.issuer();
            Statement::allow(["sts:AssumeRoleWithWebIdentity"])
                .principals(Principal::Federated, [provider])
                .when("StringEquals", format!("{issuer}:aud"), [audience])
                .when(operator, format!("{issuer}:sub"), subjects)
        })
    }))
}

/// Trusts EKS Pod Identity for these service accounts of one cluster, by the tags that it puts on
/// each session. The associations must leave session tags on, which is their default.
pub fn pod_identity(cluster_arn: impl ToString, service_accounts: &[ServiceAccount]) -> Document {
    // One statement per namespace, or every name would be trusted in every namespace.
    let names = grouped(service_accounts.iter().map(|it| ((&it.namespace, operator(it)), it.name.clone())));
    or_nobody(names.into_iter().map(|((namespace, operator), names)| {
        Statement::allow(["sts:AssumeRole", "sts:TagSession"])
            .principals(Principal::Service, ["pods.eks.amazonaws.com"])
            .when("StringEquals", "aws:RequestTag/eks-cluster-arn", [cluster_arn.to_string()])
            .when(operator, "aws:RequestTag/kubernetes-namespace", [namespace])
            .when(operator, "aws:RequestTag/kubernetes-service-account", names)
    }))
}

/// As [`pod_identity`], where some further association sends no session tags. That one can be told only by its
/// cluster. Published policies differ on whether the source is the cluster or the association, so both count.
pub fn pod_identity_with_untagged(cluster_arn: &str, tagged: &[ServiceAccount]) -> Document {
    let associations = format!("{}/*", cluster_arn.replacen(":cluster/", ":podidentityassociation/", 1));
    let untagged = Statement::allow(["sts:AssumeRole", "sts:TagSession"])
        .principals(Principal::Service, ["pods.eks.amazonaws.com"])
        .when("ArnLike", "aws:SourceArn", [cluster_arn.to_owned(), associations]);
    let by_tags = (!tagged.is_empty()).then(|| pod_identity(cluster_arn, tagged));
    Document::new(by_tags.iter().flat_map(Document::statements).cloned().chain([untagged]))
}

/// Trusts an AWS service, named by [`Partition::service_principal`](crate::Partition::service_principal).
pub fn service(principal: impl ToString) -> Document {
    Document::new([Statement::allow(["sts:AssumeRole"]).principals(Principal::Service, [principal])])
}

fn operator(service_account: &ServiceAccount) -> &'static str {
    if service_account.is_pattern() { "StringLike" } else { "StringEquals" }
}

fn grouped<K: Ord>(pairs: impl Iterator<Item = (K, String)>) -> BTreeMap<K, Vec<String>> {
    let mut groups = BTreeMap::<K, Vec<String>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// IAM refuses a trust policy without statements, so trusting nobody takes one that denies.
fn or_nobody(statements: impl Iterator<Item = Statement>) -> Document {
    let document = Document::new(statements);
    if document.statements().is_empty() {
        return Document::new([Statement::deny(["sts:AssumeRole"]).principals(Principal::Aws, ["*"])]);
    }
    document
}
