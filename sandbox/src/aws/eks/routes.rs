//! EKS's REST paths, as actions with one input document.

use serde_json::{Value, json};

use crate::{net::Request, text::url_decode};

/// The method, path and action of each route. A segment `:name` is copied into the input as the field `name`.
#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str)] = &[
    ("GET", "clusters", "ListClusters"),
    ("POST", "clusters", "CreateCluster"),
    ("GET", "clusters/:clusterName", "DescribeCluster"),
    ("DELETE", "clusters/:clusterName", "DeleteCluster"),
    ("POST", "clusters/:clusterName/update-config", "UpdateClusterConfig"),
    ("POST", "clusters/:clusterName/updates", "UpdateClusterVersion"),
    ("POST", "clusters/:clusterName/encryption-config/associate", "AssociateEncryptionConfig"),
    ("GET", "clusters/:clusterName/updates", "ListUpdates"),
    ("GET", "clusters/:clusterName/updates/:updateId", "DescribeUpdate"),
    ("POST", "clusters/:clusterName/insights", "ListInsights"),
    ("GET", "cluster-versions", "DescribeClusterVersions"),
    ("GET", "access-policies", "ListAccessPolicies"),
    ("GET", "clusters/:clusterName/access-entries", "ListAccessEntries"),
    ("POST", "clusters/:clusterName/access-entries", "CreateAccessEntry"),
    ("GET", "clusters/:clusterName/access-entries/:principalArn", "DescribeAccessEntry"),
    ("POST", "clusters/:clusterName/access-entries/:principalArn", "UpdateAccessEntry"),
    ("DELETE", "clusters/:clusterName/access-entries/:principalArn", "DeleteAccessEntry"),
    ("GET", "clusters/:clusterName/access-entries/:principalArn/access-policies", "ListAssociatedAccessPolicies"),
    ("POST", "clusters/:clusterName/access-entries/:principalArn/access-policies", "AssociateAccessPolicy"),
    ("DELETE", "clusters/:clusterName/access-entries/:principalArn/access-policies/:policyArn", "DisassociateAccessPolicy"),
    ("GET", "clusters/:clusterName/pod-identity-associations", "ListPodIdentityAssociations"),
    ("POST", "clusters/:clusterName/pod-identity-associations", "CreatePodIdentityAssociation"),
    ("GET", "clusters/:clusterName/pod-identity-associations/:associationId", "DescribePodIdentityAssociation"),
    ("POST", "clusters/:clusterName/pod-identity-associations/:associationId", "UpdatePodIdentityAssociation"),
    ("DELETE", "clusters/:clusterName/pod-identity-associations/:associationId", "DeletePodIdentityAssociation"),
    ("GET", "clusters/:clusterName/node-groups", "ListNodegroups"),
    ("POST", "clusters/:clusterName/node-groups", "CreateNodegroup"),
    ("GET", "clusters/:clusterName/node-groups/:nodegroupName", "DescribeNodegroup"),
    ("DELETE", "clusters/:clusterName/node-groups/:nodegroupName", "DeleteNodegroup"),
    ("POST", "clusters/:clusterName/node-groups/:nodegroupName/update-config", "UpdateNodegroupConfig"),
    ("POST", "clusters/:clusterName/node-groups/:nodegroupName/update-version", "UpdateNodegroupVersion"),
    ("GET", "addons/supported-versions", "DescribeAddonVersions"),
    ("GET", "addons/configuration-schemas", "DescribeAddonConfiguration"),
    ("GET", "clusters/:clusterName/addons", "ListAddons"),
    ("POST", "clusters/:clusterName/addons", "CreateAddon"),
    ("GET", "clusters/:clusterName/addons/:addonName", "DescribeAddon"),
    ("DELETE", "clusters/:clusterName/addons/:addonName", "DeleteAddon"),
    ("POST", "clusters/:clusterName/addons/:addonName/update", "UpdateAddon"),
    ("GET", "clusters/:clusterName/fargate-profiles", "ListFargateProfiles"),
    ("POST", "clusters/:clusterName/fargate-profiles", "CreateFargateProfile"),
    ("GET", "clusters/:clusterName/fargate-profiles/:fargateProfileName", "DescribeFargateProfile"),
    ("DELETE", "clusters/:clusterName/fargate-profiles/:fargateProfileName", "DeleteFargateProfile"),
    ("GET", "clusters/:clusterName/capabilities", "ListCapabilities"),
    ("POST", "clusters/:clusterName/capabilities", "CreateCapability"),
    ("GET", "clusters/:clusterName/capabilities/:capabilityName", "DescribeCapability"),
    ("POST", "clusters/:clusterName/capabilities/:capabilityName", "UpdateCapability"),
    ("DELETE", "clusters/:clusterName/capabilities/:capabilityName", "DeleteCapability"),
    ("GET", "clusters/:clusterName/identity-provider-configs", "ListIdentityProviderConfigs"),
    ("POST", "clusters/:clusterName/identity-provider-configs/associate", "AssociateIdentityProviderConfig"),
    ("POST", "clusters/:clusterName/identity-provider-configs/describe", "DescribeIdentityProviderConfig"),
    ("POST", "clusters/:clusterName/identity-provider-configs/disassociate", "DisassociateIdentityProviderConfig"),
    ("GET", "tags/:resourceArn", "ListTagsForResource"),
    ("POST", "tags/:resourceArn", "TagResource"),
    ("DELETE", "tags/:resourceArn", "UntagResource"),
];

/// An unknown route's action is its method and path.
pub fn decode(request: &Request, query: Vec<(String, String)>) -> (String, Value) {
    let mut input = serde_json::from_slice(request.body()).ok().filter(Value::is_object).unwrap_or(json!({}));
    let tag_keys: Vec<_> =
        query.iter().filter(|(name, _)| name == "tagKeys").map(|(_, key)| key.clone()).collect();
    for (name, value) in query {
        input[&name] = if name == "tagKeys" { tag_keys.clone().into() } else { value.into() };
    }

    let path = request.uri().path();
    let segments: Vec<_> = path.trim_matches('/').split('/').collect();
    let route = ROUTES.iter().find(|(method, pattern, _)| {
        request.method() == *method
            && pattern.split('/').count() == segments.len()
            && pattern
                .split('/')
                .zip(&segments)
                .all(|(part, segment)| part.starts_with(':') || part == *segment)
    });
    let Some((_, pattern, action)) = route else { return (format!("{} {path}", request.method()), input) };
    for (part, segment) in pattern.split('/').zip(segments) {
        if let Some(name) = part.strip_prefix(':') {
            input[name] = url_decode(segment).into();
        }
    }
    ((*action).to_owned(), input)
}
