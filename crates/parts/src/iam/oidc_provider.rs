//! A cluster's IAM OIDC provider, without which no IRSA role can be assumed.

use eks_engine::{Outcome, Result};

use crate::clients::{Aws, AwsResult, Cluster};

/// Describes what keeps the cluster's pods from assuming roles, and how to fix it.
pub async fn obstacle(aws: &Aws, cluster: &Cluster, audience: &str) -> Result<Option<String>> {
    let arn = aws.oidc_provider_arn(cluster)?;
    let lookup = async {
        let reply =
            aws.iam().get_open_id_connect_provider().open_id_connect_provider_arn(arn.to_string()).send();
        let (name, issuer) = (&cluster.name, arn.issuer());
        Ok(match reply.aws().await.unless("NoSuchEntity") {
            // This check only gives advice, so it is not worth requiring a permission for.
            Err(denied) if denied.is("AccessDenied") => None,
            Err(error) => return Err(error),
            Ok(Some(provider)) if provider.client_id_list().iter().any(|id| id == audience) => None,
            Ok(Some(_)) => Some(format!(
                "the IAM OIDC provider of cluster {name:?} lacks the audience {audience}, so no pod can assume the role. \
                 Add it to oidc_audiences of eks_cluster, or to the provider's client ids."
            )),
            Ok(None) => Some(format!(
                "cluster {name:?} has no IAM OIDC provider, so no pod can assume the role yet. Create one with \
                 aws_iam_openid_connect_provider, or with `aws iam create-open-id-connect-provider --url https://{issuer} \
                 --client-id-list {audience}`."
            )),
        })
    };
    aws.once(&format!("obstacle {arn} {audience}"), lookup).await
}
