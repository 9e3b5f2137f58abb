//! What a release's resources left in AWS and Kubernetes, in a form that another sandbox can be compared with.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::*;

/// The attributes that hold only a random value from the provider or from AWS.
const DRAWN_ATTRIBUTES: &[&str] =
    &["certificate_authority", "endpoint", "kms_key_arn", "launch_template_id", "security_group_id"];

#[derive(Deserialize, Serialize)]
pub struct World {
    /// Each id, port and certificate that differs from run to run, under a name that does not.
    random: BTreeMap<String, String>,
    /// What a later build must recognise as its own and as up to date: names, owner tags, users, values and specs.
    pub facts: BTreeSet<String>,
}

impl World {
    /// `before` is the inventory from before `states` were applied.
    pub fn observe(sandbox: &Sandbox, before: &[String], states: &[Value]) -> Self {
        let created =
            sandbox.inventory().into_iter().filter(|line| !before.contains(line) && is_our_doing(line));
        let facts = created.chain(kubernetes_owner_tags(sandbox)).chain(release_values(sandbox));
        let facts = facts.chain(node_fingerprints(sandbox, states));
        let drawn = states.iter().flat_map(|state| state["resources"].items()).flat_map(drawn_for);
        let random: BTreeMap<_, _> = drawn_by(sandbox).into_iter().chain(drawn).collect();
        // No state holds the id of a VPC's main route table or of its default security group.
        let is_unknown = |word: &str| {
            ["rtb-", "sg-"].iter().any(|kind| word.starts_with(kind)) && random.values().all(|id| id != word)
        };
        Self { facts: facts.filter(|fact| !fact.split(' ').any(is_unknown)).collect(), random }
    }

    /// `text` as it would be if this world had drawn what `other` has.
    pub fn translate(&self, text: &str, other: &Self) -> String {
        let (mut translated, mut rest) = (String::new(), text);
        while let Some(first) = rest.chars().next() {
            let candidates = self.random.iter().filter(|(_, ours)| rest.starts_with(*ours));
            let length = match candidates.max_by_key(|(_, ours)| ours.len()) {
                Some((name, ours)) => {
                    translated += other.random.get(name).unwrap_or_else(|| panic!("this run has no {name}"));
                    ours.len()
                }
                None => {
                    translated.push(first);
                    first.len_utf8()
                }
            };
            rest = &rest[length..];
        }
        translated
    }
}

fn issuer_id(issuer: &Value) -> Option<&str> {
    issuer.as_str()?.rsplit('/').next()
}

fn drawn_by(sandbox: &Sandbox) -> Vec<(String, String)> {
    let (cluster, network) = (sandbox.cluster(), sandbox.network());
    let values = [
        ("aws endpoint", sandbox.endpoint()),
        ("chart repository", &sandbox.charts().http(Login::Anonymous)),
        ("cluster endpoint", cluster["endpoint"].text()),
        ("cluster issuer", issuer_id(&cluster["identity"]["oidc"]["issuer"]).unwrap()),
        ("cluster security group", cluster["resourcesVpcConfig"]["clusterSecurityGroupId"].text()),
        ("subnet a", &network.subnet_ids[0]),
        ("subnet b", &network.subnet_ids[1]),
        ("vpc", &network.vpc_id),
        ("zone", sandbox.zone_id()),
    ];
    values.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn drawn_for(resource: &Value) -> Vec<(String, String)> {
    let attributes = &resource["instances"][0]["attributes"];
    let (stable_id, attempt) = attributes["ownership"]["id"].text().split_once('-').unwrap();
    let holding =
        |name: &'static str, sign: &str| (name, attributes[name].as_str().filter(|it| it.contains(sign)));
    let own = [
        // The released fixtures have the stable id under this name.
        ("lineage", Some(stable_id)),
        ("attempt", Some(attempt)),
        ("issuer", issuer_id(&attributes["oidc_issuer"])),
        // Only those that EKS creates end in a random id.
        holding("arn", ":fargateprofile/"),
        holding("arn", ":capability/"),
        holding("autoscaling_group_name", "eks-"),
        ("id", attributes["id"].as_str().filter(|id| id.starts_with("sg-"))),
        ("nat_public_ips", attributes["nat_public_ips"][0].as_str()),
    ];
    let values = DRAWN_ATTRIBUTES.iter().map(|name| (*name, attributes[name].as_str())).chain(own);
    let values =
        values.chain(attributes["object_ids"].fields().map(|(part, id)| (part.as_str(), id.as_str())));
    let address = format!("{}.{}", resource["type"].text(), resource["name"].text());
    values.filter_map(|(name, value)| Some((format!("{address} {name}"), value?.to_owned()))).collect()
}

/// Leaves out what the sandbox's charts create, and the lines with an id that no state holds.
fn is_our_doing(line: &str) -> bool {
    let of_a_chart = line.starts_with("kubernetes ") && !line.contains(" amazon-vpc-cni ");
    !of_a_chart && ![" instance i-", " a-", "/principal-id "].iter().any(|id| line.contains(id))
}

fn kubernetes_owner_tags(sandbox: &Sandbox) -> Vec<String> {
    let has_pools = sandbox.kubectl_get(&["crd/nodepools.karpenter.sh"]).is_object();
    let pools = if has_pools { ",nodepools,ec2nodeclasses" } else { "" };
    let kinds = &format!("namespaces,serviceaccounts,secrets,configmaps{pools}");
    let mut facts = Vec::new();
    for object in sandbox.kubectl_get(&[kinds, "--all-namespaces"])["items"].items() {
        let metadata = &object["metadata"];
        let title = format!("{} {}", object["kind"].text(), metadata["name"].text());
        let entries = metadata["labels"].fields().chain(metadata["annotations"].fields());
        for (key, value) in entries.filter(|(key, _)| key.starts_with("terraform-provider-eks/")) {
            // A release's source is a digest of the repository's port.
            facts.push(format!("{title} {key} {}", if key.ends_with("/source") { "" } else { value.text() }));
        }
        if object["apiVersion"].text().starts_with("karpenter.") {
            facts.push(format!("{title} spec {}", sorted(object["spec"].clone())));
        }
    }
    facts
}

fn release_values(sandbox: &Sandbox) -> Vec<String> {
    let helm = |arguments: &[&str]| -> Value {
        serde_json::from_str(&sandbox.helm(&[arguments, &["--output=json"]].concat())).unwrap()
    };
    let values = |release: &Value| {
        let (name, namespace) = (release["name"].text(), release["namespace"].text());
        format!("release {name} values {}", sorted(helm(&["get", "values", name, "--namespace", namespace])))
    };
    helm(&["list", "--all-namespaces"]).items().iter().map(values).collect()
}

/// Another fingerprint would roll the nodes. A self-managed group's is a digest of the cluster's port.
fn node_fingerprints(sandbox: &Sandbox, states: &[Value]) -> Vec<String> {
    let resources = states.iter().flat_map(|state| state["resources"].items());
    let groups = resources.map(|resource| &resource["instances"][0]["attributes"]);
    let managed =
        groups.filter(|it| it["managed"] != false).filter_map(|it| it["launch_template_id"].as_str());
    let fingerprint = |id| {
        let found = sandbox.aws().query("ec2", "DescribeLaunchTemplateVersions", &[("LaunchTemplateId", id)]);
        format!("launch template {id} {}", found["launchTemplateVersionSet"][0]["versionDescription"].text())
    };
    managed.map(fingerprint).collect()
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}
