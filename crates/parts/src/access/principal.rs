//! The IAM role or user that an access entry or a row of aws-auth is about.

use std::fmt;
use std::str::FromStr;

use aws_smithy_types::DateTime;
use eks_engine::{Outcome, Result};
use eks_policy::{Arn, RoleArn};

use crate::clients::{Aws, AwsResult};
use crate::text::check_name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Principal(Arn);

/// What IAM says of a principal.
pub enum Existence {
    Exists(Incarnation),
    Missing,
    /// It is in another account, or we may not ask.
    Unknown,
}

/// Tells a principal from an earlier one of the same name.
pub struct Incarnation {
    pub arn: String,
    pub unique_id: String,
    pub created: DateTime,
}

impl FromStr for Principal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let principal = Self(text.parse().map_err(|why: eks_policy::Invalid| why.to_string())?);
        let arn = &principal.0;
        if let Some(role) = principal.role_of_session() {
            return Err(format!(
                "{text:?} is a session of a role; give the role itself, {role}, with its path"
            ));
        }
        let is_in_iam = arn.service() == "iam" && arn.region().is_empty() && arn.account().len() == 12;
        match principal.kind() {
            "root" if is_in_iam => Ok(principal),
            "role" | "user" if is_in_iam && arn.resource().contains('/') => {
                check_name(principal.name(), 1..=64, "+=,.@_-").map(|()| principal)
            }
            _ => Err(format!(
                "{text:?} is neither a role nor a user; write it as arn:aws:iam::ACCOUNT:role/NAME or …:user/NAME"
            )),
        }
    }
}

impl From<&RoleArn> for Principal {
    fn from(role: &RoleArn) -> Self {
        Self(role.clone().into())
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Principal {
    /// The principal that the provider uses to access clusters.
    pub fn of_provider(aws: &Aws) -> Option<Self> {
        aws.cluster_role().map(Self::from).or_else(|| Self::of_caller(aws))
    }

    /// The provider's caller. A role comes without its path, because a session's ARN does not include the path.
    pub fn of_caller(aws: &Aws) -> Option<Self> {
        let caller = Self(aws.caller_arn().parse().ok()?);
        caller.role_of_session().unwrap_or_else(|| caller.to_string()).parse().ok()
    }

    pub fn is_role(&self) -> bool {
        self.kind() == "role"
    }

    pub fn is_service_linked(&self) -> bool {
        self.0.resource().starts_with("role/aws-service-role/")
    }

    pub fn account(&self) -> &str {
        self.0.account()
    }

    /// The ARN that aws-auth needs. A role has no path there, because a session's ARN does not include the path.
    pub fn in_aws_auth(&self) -> String {
        if self.is_role() { self.role_named(self.name()) } else { self.to_string() }
    }

    /// A string that is equal for all spellings that a cluster treats as the same principal.
    pub fn identity(&self) -> String {
        self.in_aws_auth().to_ascii_lowercase()
    }

    pub fn is(&self, other: Option<Self>) -> bool {
        other.is_some_and(|other| other.identity() == self.identity())
    }

    /// The username that EKS gives an access entry that has none.
    pub fn default_username(&self) -> String {
        let (partition, account, name) = (self.0.partition(), self.account(), self.name());
        match self.is_role() {
            true => format!("arn:{partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}"),
            false => self.to_string(),
        }
    }

    pub async fn look_up(&self, aws: &Aws) -> Result<Existence> {
        if self.account() != aws.account().id || self.kind() == "root" {
            return Ok(Existence::Unknown);
        }
        let found = if self.is_role() {
            let reply = aws.iam().get_role().role_name(self.name()).send().aws().await;
            reply.map(|reply| reply.role.map(|role| (role.arn, role.role_id, role.create_date)))
        } else {
            let reply = aws.iam().get_user().user_name(self.name()).send().aws().await;
            reply.map(|reply| reply.user.map(|user| (user.arn, user.user_id, user.create_date)))
        };
        Ok(match found.unless("AccessDenied").unless("NoSuchEntity")? {
            None => Existence::Missing,
            // A new role may come back with its unique id in place of its ARN.
            Some(Some(Some((arn, unique_id, created)))) if arn.starts_with("arn:") => {
                Existence::Exists(Incarnation { arn, unique_id, created })
            }
            Some(_) => Existence::Unknown,
        })
    }

    fn kind(&self) -> &str {
        self.0.resource().split('/').next().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.0.resource().rsplit('/').next().unwrap_or_default()
    }

    fn role_named(&self, name: &str) -> String {
        format!("arn:{}:iam::{}:role/{name}", self.0.partition(), self.account())
    }

    fn role_of_session(&self) -> Option<String> {
        Some(self.role_named(self.0.resource().strip_prefix("assumed-role/")?.split('/').next()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_role_loses_its_path_in_aws_auth() {
        let in_aws_auth = |arn: &str| arn.parse::<Principal>().unwrap().in_aws_auth();
        assert_eq!(
            in_aws_auth("arn:aws-cn:iam::111122223333:role/a/b/Web"),
            "arn:aws-cn:iam::111122223333:role/Web"
        );
        assert_eq!(in_aws_auth("arn:aws:iam::111122223333:user/a/ci"), "arn:aws:iam::111122223333:user/a/ci");
    }

    #[test]
    fn what_cannot_enter_a_cluster_is_refused() {
        for (arn, reason) in [
            ("arn:aws:sts::111122223333:assumed-role/admin/me", "arn:aws:iam::111122223333:role/admin"),
            ("arn:aws:iam::111122223333:group/admins", "neither a role nor a user"),
            ("arn:aws:iam::111122223333:role", "neither a role nor a user"),
            ("arn:aws:iam::*:role/admin", "neither a role nor a user"),
            ("arn:aws:iam::111122223333:role/*", "contains '*'"),
            ("admin", "is not an ARN"),
        ] {
            let refusal = arn.parse::<Principal>().unwrap_err();
            assert!(refusal.contains(reason), "{arn}: {refusal}");
        }
    }
}
