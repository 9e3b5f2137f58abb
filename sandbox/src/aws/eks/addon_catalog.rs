//! The available add-ons, each with a few versions and the top level of its configuration schema.

use serde_json::{Value, json};

use super::record::{invalid, not_found, page, require};
use crate::{
    aws::{AwsResult, Scope},
    text::Json,
    versions::VERSIONS,
};

pub struct Offer {
    pub name: &'static str,
    pub namespace: &'static str,
    /// Each service account that needs a role, and the managed policy that is recommended for it.
    pub identities: &'static [(&'static str, &'static str)],
    /// The newest version comes first, and the second is the default. `{}` stands for the cluster's version.
    versions: [&'static str; 3],
    /// Whether it is degraded while the cluster has no node.
    pub needs_nodes: bool,
    /// Each setting and its JSON type, besides [`COMMON_SETTINGS`].
    settings: &'static [(&'static str, &'static str)],
}

const COMMON_SETTINGS: &[(&str, &str)] = &[
    ("affinity", "object"),
    ("nodeSelector", "object"),
    ("podAnnotations", "object"),
    ("podLabels", "object"),
    ("resources", "object"),
    ("tolerations", "array"),
];

/// The versions of an add-on that has no others here are made up.
const PLAIN: Offer = Offer {
    name: "",
    namespace: "kube-system",
    versions: ["v1.2.0-eksbuild.1", "v1.1.0-eksbuild.1", "v1.0.0-eksbuild.1"],
    needs_nodes: true,
    identities: &[],
    settings: &[],
};

const OFFERS: &[Offer] = &[
    Offer {
        name: "vpc-cni",
        identities: &[("aws-node", "AmazonEKS_CNI_Policy")],
        versions: ["v1.21.1-eksbuild.1", "v1.20.4-eksbuild.2", "v1.19.6-eksbuild.7"],
        needs_nodes: false,
        settings: &[
            ("enableNetworkPolicy", "string"),
            ("enableWindowsIpam", "string"),
            ("enableWindowsPrefixDelegation", "string"),
            ("warmWindowsPrefixTarget", "integer"),
            ("warmWindowsIPTarget", "integer"),
            ("minimumWindowsIPTarget", "integer"),
            ("eniConfig", "object"),
            ("env", "object"),
            ("init", "object"),
            ("nodeAgent", "object"),
        ],
        ..PLAIN
    },
    Offer {
        name: "coredns",
        versions: ["v1.12.4-eksbuild.1", "v1.12.3-eksbuild.1", "v1.11.4-eksbuild.24"],
        settings: &[
            ("autoScaling", "object"),
            ("computeType", "string"),
            ("corefile", "string"),
            ("podDisruptionBudget", "object"),
            ("replicaCount", "integer"),
            ("topologySpreadConstraints", "array"),
        ],
        ..PLAIN
    },
    Offer {
        name: "kube-proxy",
        versions: ["v{}.1-eksbuild.2", "v{}.0-eksbuild.4", "v{}.0-eksbuild.2"],
        needs_nodes: false,
        settings: &[("conntrack", "object"), ("ipvs", "object"), ("mode", "string")],
        ..PLAIN
    },
    Offer {
        name: "eks-pod-identity-agent",
        versions: ["v1.3.10-eksbuild.1", "v1.3.9-eksbuild.3", "v1.3.8-eksbuild.2"],
        needs_nodes: false,
        settings: &[("agent", "object")],
        ..PLAIN
    },
    Offer {
        name: "aws-ebs-csi-driver",
        identities: &[("ebs-csi-controller-sa", "service-role/AmazonEBSCSIDriverPolicy")],
        versions: ["v1.53.0-eksbuild.1", "v1.52.1-eksbuild.1", "v1.51.1-eksbuild.1"],
        settings: &[
            ("controller", "object"),
            ("defaultStorageClass", "object"),
            ("node", "object"),
            ("sidecars", "object"),
        ],
        ..PLAIN
    },
    Offer {
        name: "aws-efs-csi-driver",
        identities: &[("efs-csi-controller-sa", "service-role/AmazonEFSCSIDriverPolicy")],
        ..PLAIN
    },
    Offer {
        name: "aws-fsx-csi-driver",
        identities: &[("fsx-csi-controller-sa", "AmazonFSxFullAccess")],
        ..PLAIN
    },
    Offer { name: "aws-mountpoint-s3-csi-driver", needs_nodes: false, ..PLAIN },
    Offer { name: "snapshot-controller", ..PLAIN },
    Offer {
        name: "amazon-cloudwatch-observability",
        namespace: "amazon-cloudwatch",
        identities: &[("cloudwatch-agent", "CloudWatchAgentServerPolicy")],
        ..PLAIN
    },
    Offer {
        name: "adot",
        namespace: "opentelemetry-operator-system",
        identities: &[
            ("adot-col-prom-metrics", "AmazonPrometheusRemoteWriteAccess"),
            ("adot-col-otlp-ingest", "AWSXrayWriteOnlyAccess"),
            ("adot-col-container-logs", "CloudWatchAgentServerPolicy"),
        ],
        ..PLAIN
    },
    Offer { name: "aws-guardduty-agent", namespace: "amazon-guardduty", needs_nodes: false, ..PLAIN },
    Offer { name: "eks-node-monitoring-agent", needs_nodes: false, ..PLAIN },
    // Like kube-proxy, it has versions for each Kubernetes version, so that a test can leave an add-on behind.
    Offer {
        name: "metrics-server",
        versions: ["v0.{}-eksbuild.3", "v0.{}-eksbuild.2", "v0.{}-eksbuild.1"],
        ..PLAIN
    },
    Offer { name: "kube-state-metrics", namespace: "kube-state-metrics", ..PLAIN },
    Offer {
        name: "prometheus-node-exporter",
        namespace: "prometheus-node-exporter",
        needs_nodes: false,
        ..PLAIN
    },
    Offer { name: "cert-manager", namespace: "cert-manager", ..PLAIN },
    Offer {
        name: "external-dns",
        namespace: "external-dns",
        identities: &[("external-dns", "AmazonRoute53FullAccess")],
        ..PLAIN
    },
    Offer { name: "fluent-bit", namespace: "fluent-bit", needs_nodes: false, ..PLAIN },
];

pub fn find(name: &str) -> AwsResult<&'static Offer> {
    OFFERS
        .iter()
        .find(|offer| offer.name == name)
        .ok_or_else(|| invalid(format!("Addon {name} specified is not supported")))
}

impl Offer {
    fn versions_for(&self, cluster_version: &str) -> [String; 3] {
        self.versions.map(|version| version.replace("{}", cluster_version))
    }

    /// The requested version if the cluster can run it, or the default.
    pub fn resolve(&self, cluster_version: &str, requested: &Value) -> AwsResult<String> {
        let versions = self.versions_for(cluster_version);
        let version = requested.as_str().unwrap_or(&versions[1]).to_owned();
        require(versions.contains(&version), "Addon version specified is not supported")?;
        Ok(version)
    }

    /// Parses `configurationValues`, which is JSON or YAML.
    pub fn parse(&self, configuration: &Value) -> AwsResult {
        let refuse = |reason: String| {
            invalid(format!("ConfigurationValue provided in request is not supported: {reason}"))
        };
        let values: Value =
            serde_saphyr::from_str(configuration.text()).map_err(|error| refuse(error.to_string()))?;
        if !values.is_object() && !values.is_null() {
            return Err(refuse("it is not an object".into()));
        }
        let schema = self.schema();
        for (name, value) in values.fields() {
            let found = match value {
                Value::String(_) => "string",
                Value::Number(_) => "integer",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
                _ => "boolean or null",
            };
            let fault = match schema["properties"][name]["type"].as_str() {
                Some(expected) if expected == found => continue,
                Some(expected) => format!("{found} found, {expected} expected"),
                None => {
                    "is not defined in the schema and the schema does not allow additional properties".into()
                }
            };
            return Err(refuse(format!("Json schema validation failed with error: [$.{name}: {fault}]")));
        }
        Ok(values)
    }

    fn schema(&self) -> Value {
        let properties: Value = self
            .settings
            .iter()
            .chain(COMMON_SETTINGS)
            .map(|(name, kind)| (*name, json!({"type": kind})))
            .collect();
        json!({"type": "object", "additionalProperties": false, "properties": properties})
    }
}

pub fn describe_versions(input: &Value) -> AwsResult {
    let wanted = |field: &str, value: &str| input[field].is_null() || input[field] == value;
    let describe = |offer: &Offer| {
        let mut versions: Vec<(String, Vec<Value>)> = Vec::new();
        for cluster in VERSIONS.iter().rev().filter(|version| wanted("kubernetesVersion", version)) {
            for (position, version) in offer.versions_for(cluster).into_iter().enumerate() {
                let fit = json!({
                    "clusterVersion": cluster,
                    "platformVersions": ["*"],
                    "defaultVersion": position == 1,
                });
                match versions.iter_mut().find(|(known, _)| *known == version) {
                    Some((_, fits)) => fits.push(fit),
                    None => versions.push((version, vec![fit])),
                }
            }
        }
        let versions = versions.into_iter().map(|(version, fits)| {
            json!({
                "addonVersion": version,
                "architecture": ["amd64", "arm64"],
                "compatibilities": fits,
                "requiresConfiguration": false,
            })
        });
        json!({
            "addonName": offer.name,
            "defaultNamespace": offer.namespace,
            "publisher": "eks",
            "owner": "aws",
            "addonVersions": versions.collect::<Value>(),
        })
    };
    let offers = OFFERS.iter().filter(|offer| wanted("addonName", offer.name)).map(describe);
    page(input, "addons", offers.filter(|offer| !offer["addonVersions"].items().is_empty()))
}

pub fn describe_configuration(scope: &Scope, input: &Value) -> AwsResult {
    let offer = find(input["addonName"].text())?;
    if !VERSIONS.iter().any(|cluster| offer.resolve(cluster, &input["addonVersion"].or("")).is_ok()) {
        return Err(not_found("The addon version was not found."));
    }
    let identities = offer.identities.iter().map(|(account, policy)| {
        let arn = format!("arn:{}:iam::aws:policy/{policy}", scope.partition());
        json!({"serviceAccount": account, "recommendedManagedPolicies": [arn]})
    });
    Ok(input.picked(&["addonName", "addonVersion"]).overlaid(&json!({
        "configurationSchema": offer.schema().to_string(),
        "podIdentityConfiguration": identities.collect::<Value>(),
    })))
}
