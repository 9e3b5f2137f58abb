//! Everything in AWS and Kubernetes that a provider could leave behind.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::network_inventory;
use crate::{
    Aws, Sandbox,
    aws::eks::Cluster,
    kube::{
        Api,
        objects::{AWS_AUTH, VPC_CNI, initial_vpc_cni_settings},
    },
    process::lock,
    text::{Json, url_decode},
};

const KUBERNETES_KINDS: &[(&str, &[&str])] = &[
    ("/api/v1", &["namespaces", "configmaps", "secrets", "serviceaccounts", "services", "pods"]),
    ("/apis/storage.k8s.io/v1", &["storageclasses", "csidrivers"]),
    ("/apis/apiregistration.k8s.io/v1", &["apiservices"]),
    ("/apis/apps/v1", &["deployments", "daemonsets", "statefulsets"]),
    ("/apis/batch/v1", &["jobs", "cronjobs"]),
    ("/apis/policy/v1", &["poddisruptionbudgets"]),
    ("/apis/networking.k8s.io/v1", &["ingresses", "ingressclasses", "networkpolicies"]),
    ("/apis/rbac.authorization.k8s.io/v1", &["roles", "rolebindings", "clusterroles", "clusterrolebindings"]),
    (
        "/apis/admissionregistration.k8s.io/v1",
        &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
    ),
    ("/apis/apiextensions.k8s.io/v1", &["customresourcedefinitions"]),
];

/// The field managers of the objects that every cluster has from the start.
const BUILT_IN: &[&str] =
    &["kube-apiserver", "kube-controller-manager", "clusterrole-aggregation-controller", "eks"];

/// The lines that have been added and removed since an earlier [`Sandbox::inventory`].
#[derive(Debug)]
pub struct Changes {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

impl Sandbox {
    /// One sorted line for each object, attachment and shared setting, to compare before and after a test.
    /// It covers the sandbox's account, in each region that has had a cluster, and starts no control plane.
    #[track_caller]
    pub fn inventory(&self) -> Vec<String> {
        self.take_inventory().expect("cannot take the inventory").0.into_iter().collect()
    }

    #[track_caller]
    pub fn changes_since(&self, before: &[String]) -> Changes {
        let after = self.inventory();
        let only_in = |these: &[String], those: &[String]| {
            these.iter().filter(|line| !those.contains(line)).cloned().collect()
        };
        Changes { added: only_in(&after, before), removed: only_in(before, &after) }
    }

    /// Panics with the lines that have been added or removed since an earlier [`Sandbox::inventory`], if there are any.
    #[track_caller]
    pub fn assert_inventory(&self, before: &[String]) {
        let changes = self.changes_since(before);
        assert!(changes.is_empty(), "the inventory differs: {changes:#?}");
    }

    /// The names of the managed policies on the role with this name or ARN, in order.
    #[track_caller]
    pub fn policies_of(&self, role: &str) -> Vec<String> {
        let listing =
            self.aws().query("iam", "ListAttachedRolePolicies", &[("RoleName", last_segment(role))]);
        let names = listing["AttachedPolicies"].items().iter().map(|it| it["PolicyName"].text().to_owned());
        Vec::from_iter(BTreeSet::from_iter(names))
    }

    /// The role with this name or ARN. Its trust policy is decoded.
    #[track_caller]
    pub fn role(&self, role: &str) -> Value {
        let mut role = self.aws().query("iam", "GetRole", &[("RoleName", last_segment(role))])["Role"].take();
        role["AssumeRolePolicyDocument"] = url_decode(role["AssumeRolePolicyDocument"].text()).into();
        role
    }

    fn take_inventory(&self) -> Result<Lines> {
        let mut lines = Lines::default();
        let mut regions = BTreeSet::from([self.region().to_owned()]);
        for cluster in &mut lock(&self.cloud.state).clusters {
            regions.insert(cluster.scope.region.clone());
            lines.cluster(cluster)?;
        }
        lines.iam(self.aws())?;
        lines.route53(self.aws())?;
        for region in regions {
            let aws = self.aws().in_region(&region);
            lines.ec2(&aws, &region)?;
            lines.0.extend(network_inventory::lines(&aws, &region)?);
            lines.messaging(&aws, &region)?;
            lines.kms(&aws, &region)?;
        }
        Ok(lines)
    }
}

fn last_segment(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

#[derive(Default)]
struct Lines(BTreeSet<String>);

impl Lines {
    /// A line for each item: the prefix, and the item's fields.
    fn add(&mut self, prefix: &str, items: &Value, fields: &[&str]) {
        for item in items.items() {
            let values: Vec<_> = fields.iter().map(|field| item[field].text()).collect();
            self.0.insert(format!("{prefix} {}", item.as_str().map_or(values.join(" "), String::from)));
        }
    }

    fn iam(&mut self, aws: &Aws) -> Result<()> {
        let iam = |action, parameters: &[(&str, &str)]| aws.try_query("iam", action, parameters);
        let all = ("MaxItems", "1000");
        for role in iam("ListRoles", &[all])?["Roles"].items() {
            let name = [("RoleName", role["RoleName"].text())];
            let prefix = format!("iam role {}", name[0].1);
            self.add(
                &format!("{prefix} policy"),
                &iam("ListAttachedRolePolicies", &name)?["AttachedPolicies"],
                &["PolicyArn"],
            );
            self.add(
                &format!("{prefix} inline policy"),
                &iam("ListRolePolicies", &name)?["PolicyNames"],
                &[],
            );
            self.add(&format!("{prefix} tag"), &iam("ListRoleTags", &name)?["Tags"], &["Key", "Value"]);
            self.0.insert(prefix);
        }
        self.add(
            "iam policy",
            &iam("ListPolicies", &[all, ("Scope", "Local")])?["Policies"],
            &["PolicyName"],
        );
        self.add(
            "iam instance profile",
            &iam("ListInstanceProfiles", &[all])?["InstanceProfiles"],
            &["InstanceProfileName"],
        );
        self.add(
            "iam oidc provider",
            &iam("ListOpenIDConnectProviders", &[])?["OpenIDConnectProviderList"],
            &["Arn"],
        );
        Ok(())
    }

    fn route53(&mut self, aws: &Aws) -> Result<()> {
        let get = |path: &str| aws.try_rest("route53", "GET", &format!("/2013-04-01{path}"), Value::Null);
        for zone in get("/hostedzone")?["HostedZones"].items() {
            let records = get(&format!("{}/rrset?maxitems=10000", zone["Id"].text()))?;
            self.add("route53 record", &records["ResourceRecordSets"], &["Name", "Type"]);
        }
        Ok(())
    }

    fn ec2(&mut self, aws: &Aws, region: &str) -> Result<()> {
        let ec2 = |action| aws.try_query("ec2", action, &[]);
        self.add(
            &format!("ec2 {region} launch template"),
            &ec2("DescribeLaunchTemplates")?["launchTemplates"],
            &["launchTemplateName"],
        );
        let placement_groups = &ec2("DescribePlacementGroups")?["placementGroupSet"];
        self.add(&format!("ec2 {region} placement group"), placement_groups, &["groupName"]);
        for reservation in ec2("DescribeInstances")?["reservationSet"].items() {
            let alive = reservation["instancesSet"]
                .items()
                .iter()
                .filter(|i| i["instanceState"]["name"] != "terminated");
            self.add(&format!("ec2 {region} instance"), &alive.cloned().collect(), &["instanceId"]);
        }
        let groups = aws.try_query("autoscaling", "DescribeAutoScalingGroups", &[("MaxRecords", "100")])?;
        self.add(
            &format!("autoscaling {region} group"),
            &groups["AutoScalingGroups"],
            &["AutoScalingGroupName"],
        );
        Ok(())
    }

    fn messaging(&mut self, aws: &Aws, region: &str) -> Result<()> {
        for url in aws.try_json("sqs", "ListQueues", json!({}))?["QueueUrls"].texts() {
            self.0.insert(format!("sqs {region} queue {}", url.rsplit('/').next().unwrap_or(url)));
        }
        for rule in aws.try_json("events", "ListRules", json!({}))?["Rules"].items() {
            let prefix = format!("events {region} rule {}", rule["Name"].text());
            let targets = aws.try_json("events", "ListTargetsByRule", json!({"Rule": rule["Name"]}))?;
            self.add(&format!("{prefix} target"), &targets["Targets"], &["Arn"]);
            self.0.insert(prefix);
        }
        Ok(())
    }

    /// KMS deletes a key only after a waiting period, so a key that is pending deletion counts as gone.
    fn kms(&mut self, aws: &Aws, region: &str) -> Result<()> {
        for key in aws.try_json("kms", "ListKeys", json!({"Limit": 1000}))?["Keys"].items() {
            let described = aws.try_json("kms", "DescribeKey", json!({"KeyId": key["KeyId"]}))?;
            let metadata = &described["KeyMetadata"];
            // moto creates AWS's own key for volumes as if it were the account's.
            let is_of_aws = metadata["KeyManager"] == "AWS"
                || metadata["Description"].text().starts_with("Default master key");
            if !is_of_aws && metadata["KeyState"] != "PendingDeletion" {
                self.0.insert(format!("kms {region} key {}", key["KeyId"].text()));
            }
        }
        Ok(())
    }

    fn cluster(&mut self, cluster: &mut Cluster) -> Result<()> {
        let place = format!("{} {}", cluster.scope.region, cluster.name);
        for (name, record) in cluster.records() {
            let tags = record.body["tags"].fields().map(|(key, value)| format!("tag {key} {value}"));
            let configuration = record.body["configurationValues"].as_str().unwrap_or("{}");
            let configuration: Value = serde_saphyr::from_str(configuration).unwrap_or_default();
            let settings = configuration.fields().map(|(key, value)| format!("setting {key} {value}"));
            self.add(&format!("eks {place} {name}"), &tags.chain(settings).collect(), &[]);
            self.0.insert(format!("eks {place} {name}"));
        }
        for (arn, entry) in &cluster.entries {
            self.add(
                &format!("eks {place} access entry {arn}"),
                &entry.policies.keys().cloned().collect(),
                &[],
            );
        }
        let prefix = format!("kubernetes {place}");
        let Some(api) = cluster.plane.api_if_running() else {
            self.settings(&format!("{prefix} amazon-vpc-cni"), &json!({"data": initial_vpc_cni_settings()}));
            return Ok(());
        };
        self.settings(&format!("{prefix} amazon-vpc-cni"), &api.get(VPC_CNI)?.unwrap_or_default());
        self.settings(&format!("{prefix} aws-auth"), &api.get(AWS_AUTH)?.unwrap_or_default());
        for (root, kinds) in KUBERNETES_KINDS {
            kinds.iter().try_for_each(|kind| self.objects(&prefix, &api, root, kind))?;
        }
        for crd in api.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")? {
            let root = format!(
                "/apis/{}/{}",
                crd["spec"]["group"].text(),
                crd["status"]["storedVersions"][0].text()
            );
            self.objects(&prefix, &api, &root, crd["spec"]["names"]["plural"].text())?;
        }
        Ok(())
    }

    /// Adds a shared ConfigMap's keys, annotations and labels. An empty list counts as a missing key.
    fn settings(&mut self, prefix: &str, config_map: &Value) {
        let metadata = &config_map["metadata"];
        for (key, value) in [&config_map["data"], &metadata["annotations"], &metadata["labels"]]
            .into_iter()
            .flat_map(Json::fields)
        {
            let parsed: Value = serde_saphyr::from_str(value.text()).unwrap_or(value.clone());
            let is_list = key.starts_with("map") && (parsed.is_array() || parsed.is_null());
            for row in if is_list { parsed.items() } else { std::slice::from_ref(value) } {
                let mut row = row.clone();
                row.sort_all_objects();
                self.0.insert(format!("{prefix} {key} {row}"));
            }
        }
    }

    fn objects(&mut self, prefix: &str, api: &Api, root: &str, kind: &str) -> Result<()> {
        for object in api.list_metadata(&format!("{root}/{kind}"))? {
            let metadata = &object["metadata"];
            let (name, managers) = (metadata["name"].text(), metadata["managedFields"].items());
            let built_in = match (kind, name) {
                ("serviceaccounts", "default") => managers.is_empty(),
                ("configmaps", "aws-auth" | "amazon-vpc-cni") => metadata["namespace"] == "kube-system",
                _ => {
                    !managers.is_empty()
                        && managers.iter().all(|entry| BUILT_IN.contains(&entry["manager"].text()))
                }
            };
            if !built_in && metadata["ownerReferences"].is_null() {
                let namespace =
                    metadata["namespace"].as_str().map(|name| format!("{name}/")).unwrap_or_default();
                self.0.insert(format!("{prefix} {kind} {namespace}{name}"));
            }
        }
        Ok(())
    }
}
