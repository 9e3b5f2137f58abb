//! Fetching charts, with a login to ECR that never reaches the state.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_chart::Chart;
use eks_engine::{Error, ErrorKind, Result};
use eks_helm::{Credentials, Source};

use crate::clients::{Aws, AwsResult, HelmResult};

pub async fn fetch_chart(aws: &Aws, source: &Source) -> Result<Arc<Chart>> {
    if source.repository.is_unknown() {
        let error = Error::new(format!("is needed to download the chart {:?}", source.name));
        return Err(error
            .advise("Set it. Only an imported release runs without it, until it changes.")
            .at("chart.repository"));
    }
    let mut source = source.clone();
    if let (None, Some(region)) =
        (&source.credentials, source.repository.registry_host().and_then(ecr_region))
    {
        source.credentials =
            Some(aws.once(&format!("ECR login {region}"), login(&aws.in_region(region))).await?);
        return aws.charts().fetch(&source).await.or_else(|error| match error {
            eks_helm::Error::Denied { url, status, .. } => Err(Error::not_yet(format!("{url} refused access (HTTP {status})"))
                .advise("Check the chart's name, and give the provider's identity the statement PrivateCharts of the permissions guide.")
                .at("chart.repository")),
            other => blame(other),
        });
    }
    aws.charts().fetch(&source).await.or_else(blame)
}

/// Names the argument at fault. A failure that depends on the cluster, or on reaching the repository, is only a warning
/// at plan: the same apply may fix it, and `terraform destroy` plans too.
pub(super) fn blame<T>(error: eks_helm::Error) -> Result<T> {
    use eks_chart::Error as Fault;
    use eks_helm::Error as Helm;

    let (attribute, is_settled) = match &error {
        Helm::VersionNotFound { .. } => ("chart.version", true),
        Helm::ChartNotFound { .. } => ("chart.name", true),
        Helm::Denied { .. } | Helm::Download { .. } => ("chart.repository", false),
        Helm::Chart { cause, .. } => match **cause {
            Fault::KubeVersion { .. } => ("chart.version", false),
            Fault::Values { .. } | Fault::Template { .. } | Fault::Manifest { .. } => ("values", true),
            _ => ("chart", true),
        },
        Helm::Foreign { .. } => ("chart.release_name", false),
        Helm::NoAccount { .. } => ("roles", true),
        Helm::Unserved { .. } => ("values", false),
        Helm::Kubernetes(eks_kube::Error::Refused { is_permanent, .. }) => ("values", *is_permanent),
        Helm::Throttled { .. } => {
            return Err(Error::new(error.to_string()).at("chart.repository").transient_for(Duration::MAX));
        }
        _ => return Err(error).helm(),
    };
    let blamed = Err(error).helm().map_err(|error| error.at(attribute));
    blamed.map_err(|error| if is_settled { error } else { error.of_kind(ErrorKind::NotYet) })
}

/// Points the error at `attribute` instead of `chart`, for a resource that has a second chart.
pub fn at_chart(error: Error, attribute: &str) -> Error {
    Error { attribute: error.attribute.map(|path| path.replacen("chart", attribute, 1)), ..error }
}

/// The region of a private ECR registry. The whole host must match, since it is given our token.
fn ecr_region(host: &str) -> Option<&str> {
    match host.split('.').collect::<Vec<_>>()[..] {
        [_, "dkr", "ecr" | "ecr-fips", region, "amazonaws", "com"]
        | [_, "dkr", "ecr", region, "amazonaws", "com", "cn"]
        | [_, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => Some(region),
        _ => None,
    }
}

async fn login(aws: &Aws) -> Result<Credentials> {
    let reply = aws.ecr().get_authorization_token().send().aws().await?;
    let credentials = reply.authorization_data().first().and_then(|data| {
        let token = String::from_utf8(STANDARD.decode(data.authorization_token()?).ok()?).ok()?;
        let (username, password) = token.split_once(':')?;
        Some(Credentials { username: username.to_owned(), password: password.to_owned() })
    });
    credentials.ok_or_else(|| Error::new("ecr:GetAuthorizationToken answered without a token"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ecr_hosts_get_a_token() {
        assert_eq!(ecr_region("111122223333.dkr.ecr.eu-west-1.amazonaws.com"), Some("eu-west-1"));
        assert_eq!(ecr_region("111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(ecr_region("111122223333.dkr-ecr.us-east-2.on.aws"), Some("us-east-2"));
        assert_eq!(ecr_region("111122223333.dkr.ecr.eu-west-1.amazonaws.com.example.org"), None);
        assert_eq!(ecr_region("public.ecr.aws"), None);
    }
}
