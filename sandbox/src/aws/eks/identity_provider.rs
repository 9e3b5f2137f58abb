//! A cluster's OIDC identity provider. The API server does not accept its tokens.

use serde_json::{Value, json};

use super::{
    Cluster,
    record::{Record, invalid_request, not_found, page, require},
    update::Subject,
};
use crate::{
    aws::AwsResult,
    text::{Json, uuid},
};

pub fn answer(cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    let name_of = |record: &Record| record.body["identityProviderConfigName"].clone();
    match action {
        "ListIdentityProviderConfigs" => {
            let all = cluster.identity_provider.iter().map(|it| json!({"type": "oidc", "name": name_of(it)}));
            return page(input, "identityProviderConfigs", all);
        }
        "AssociateIdentityProviderConfig" => return associate(cluster, input),
        _ => {}
    }
    let named = cluster
        .identity_provider
        .as_mut()
        .filter(|it| name_of(it) == input["identityProviderConfig"]["name"]);
    let record = named.ok_or_else(|| not_found("The identity provider config was not found."))?;
    if action == "DescribeIdentityProviderConfig" {
        return Ok(json!({"identityProviderConfig": {"oidc": record.body}}));
    }
    let update = cluster.updates.start(Subject::Cluster, action, json!({}))?;
    record.enter("DELETING");
    Ok(update)
}

fn associate(cluster: &mut Cluster, input: &Value) -> AwsResult {
    let oidc = &input["oidc"];
    cluster.updates.require_idle(&Subject::Cluster)?;
    if cluster.identity_provider.is_some() {
        return Err(invalid_request("The cluster already has an identity provider config."));
    }
    require(oidc["issuerUrl"].text().starts_with("https://"), "The issuerUrl must begin with https://.")?;
    for prefix in ["usernamePrefix", "groupsPrefix"] {
        require(!oidc[prefix].text().contains("system:"), format!("The {prefix} cannot contain system:."))?;
    }
    let name = oidc["identityProviderConfigName"].text();
    let resource = format!("identityproviderconfig/{}/oidc/{name}/{}", cluster.name, uuid());
    let own = json!({
        "identityProviderConfigArn": cluster.scope.arn("eks", &resource),
        "clusterName": cluster.name,
        "status": "CREATING",
    });
    cluster.identity_provider = Some(Record::new(oidc.overlaid(&own), input)?);
    cluster.updates.start(Subject::Cluster, "AssociateIdentityProviderConfig", json!({}))
}
