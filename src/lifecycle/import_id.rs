//! Parses the id that a user gives to an import.

use eks_engine::{Error, Result};
use eks_parts::clients::ClusterName;

use crate::provider::Region;

/// An import id without its `@REGION`.
#[derive(Debug, PartialEq, Eq)]
pub struct ImportId(pub String);

impl ImportId {
    /// A role's name may contain an `@` too, so the text after the last `@` is split off only if it is a region.
    pub fn parse(text: &str) -> (Self, Option<Region>) {
        let text = text.trim();
        match text.rsplit_once('@').and_then(|(id, region)| Some((id, region.parse().ok()?))) {
            Some((id, region)) => (Self(id.to_owned()), Some(region)),
            None => (Self(text.to_owned()), None),
        }
    }

    /// Reads `CLUSTER` or `CLUSTER/NAME`.
    pub fn cluster_and_rest(&self) -> Result<(ClusterName, Option<&str>)> {
        let (cluster, rest) =
            self.0.split_once('/').map_or((&*self.0, None), |(cluster, rest)| (cluster, Some(rest)));
        let cluster =
            cluster.parse().map_err(|why| Error::new(format!("the id must start with a cluster: {why}")))?;
        Ok((cluster, rest))
    }

    /// Reads `CLUSTER/NAME`.
    pub fn cluster_and_name(&self) -> Result<(ClusterName, &str)> {
        match self.cluster_and_rest()? {
            (cluster, Some(name)) if !name.is_empty() => Ok((cluster, name)),
            _ => Err(Error::new(format!(
                "{:?} is not an id; write CLUSTER/NAME, with an optional @REGION",
                self.0
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_region_after_the_last_at_sign_is_a_region() {
        for (text, id, region) in [
            ("prod/web", "prod/web", None),
            ("prod/web@eu-west-1", "prod/web", Some("eu-west-1")),
            ("prod/ci@example.com", "prod/ci@example.com", None),
            (" prod/ci@example.com@us-gov-east-1\n", "prod/ci@example.com", Some("us-gov-east-1")),
        ] {
            let (parsed, found) = ImportId::parse(text);
            assert_eq!((parsed.0.as_str(), found.as_deref()), (id, region));
        }
    }
}
