//! The role that IAM Identity Center creates in an account for a permission set.

use eks_engine::{Error, Result};

use super::principal::Principal;
use crate::clients::{Aws, AwsResult};

const PATH: &str = "/aws-reserved/sso.amazonaws.com/";

/// The permission set whose role has this ARN. The role's name ends in a random suffix without an underscore.
pub fn of_role(arn: &str) -> Option<&str> {
    let name = arn.split_once(PATH)?.1.rsplit('/').next()?;
    Some(name.strip_prefix("AWSReservedSSO_")?.rsplit_once('_')?.0)
}

/// The caller names the attribute.
pub async fn role(aws: &Aws, permission_set: &str) -> Result<Principal> {
    let listing = async {
        let listing = aws.iam().list_roles().path_prefix(PATH).into_paginator().items().send();
        Ok(Vec::from_iter(listing.try_collect().aws().await?.into_iter().map(|role| role.arn)))
    };
    let arns = aws.once("roles of permission sets", listing).await?;
    match Vec::from_iter(arns.iter().filter(|arn| of_role(arn) == Some(permission_set)))[..] {
        [arn] => arn.parse().map_err(Error::new),
        [] => {
            let known = Vec::from_iter(arns.iter().filter_map(|arn| of_role(arn))).join(", ");
            let known = if known.is_empty() { "none".to_owned() } else { known };
            Err(Error::not_yet(format!("account {} has no role for {permission_set:?}", aws.account().id))
                .advise(format!(
                    "Assign that permission set to the account. The assigned ones are: {known}."
                )))
        }
        [first, second, ..] => Err(Error::new(format!("both {first} and {second} have this name"))
            .advise("Set principal_arn to the one that you mean.")),
    }
}
