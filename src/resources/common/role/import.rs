//! The arguments of an imported role.

use eks_engine::{Claim, OWNER_KEY, Remote, Result};
use eks_parts::FromReference;
use eks_parts::clients::Aws;
use eks_parts::iam::policy;
use eks_parts::iam::role::{LiveRole, RoleAt};
use eks_policy::RoleArn;
use eks_policy::limits::ROLE_NAME_LENGTH;

use super::arguments::{RoleArguments, RoleChoice};
use crate::provider::TagKey;
use crate::resources::common::naming::Naming;
use crate::schema::Stored;

/// A role that the user brings, and that the resource does not change.
pub fn brought(arn: impl ToString) -> Stored<RoleChoice> {
    Stored::<RoleChoice> { arn: Some(arn.to_string()), ..Default::default() }
}

/// The name and the path of `arn`, unless the resource would choose the same by itself. `label` is the label in a
/// generated name.
pub fn named(arn: &RoleArn, naming: &Naming, label: &str) -> Stored<RoleChoice> {
    let generated = naming.and([arn.path()]).labelled(label, ROLE_NAME_LENGTH);
    let own = Stored::<RoleArguments> {
        name: Some(arn.name().to_owned()).filter(|name| *name != generated),
        path: Some(arn.path().to_owned()).filter(|path| path != "/"),
        ..Default::default()
    };
    Stored::<RoleChoice> { own, ..Default::default() }
}

/// `role` with the policies and the tags of `live`. `policy_arns` are the attachments that the resource would not make.
pub fn with_grants(
    mut role: Stored<RoleChoice>,
    live: &LiveRole,
    policy_arns: impl IntoIterator<Item = impl ToString>,
) -> Stored<RoleChoice> {
    role.own.policy_arns = Some(policy_arns.into_iter().map(|arn| arn.to_string()).collect());
    role.own.inline_policies = Some(live.inline.clone());
    // The tags of a role that the provider created are the resource's, not the role's own.
    let tags = live.tags.clone().into_iter().filter(|(key, _)| key.parse::<TagKey>().is_ok());
    role.tags = (!live.tags.contains_key(OWNER_KEY)).then(|| tags.collect());
    role
}

/// Imports the role of a cluster, a Fargate profile, an add-on or a capability, whose claim is `user`. The resource owns the role only if the
/// two were created together. Any other role may serve clusters in regions that we do not see.
pub async fn of_service(
    aws: &Aws,
    arn: &str,
    user: &Claim,
    (naming, label): (&Naming, &str),
    built_in: &[&str],
) -> Result<Stored<RoleChoice>> {
    let (Some(at), Claim::Owned(Some(_))) = (RoleAt::from_reference(aws, arn), user) else {
        return Ok(brought(arn));
    };
    let Some(live) = at.observe().await?.filter(|live| at.claim(live).has_owner_of(user)) else {
        return Ok(brought(arn));
    };
    let mut listed = policy::not_created_with(aws, &live.attached, user).await?;
    listed.retain(|arn| {
        !built_in.iter().any(|name| arn.contains(":aws:policy/") && arn.ends_with(&format!("/{name}")))
    });
    Ok(with_grants(named(&at.arn, naming, label), &live, listed))
}
