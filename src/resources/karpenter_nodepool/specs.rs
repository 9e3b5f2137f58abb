//! Turns the arguments into the specs of a pool and its node class, in each of Karpenter's three APIs.

use std::collections::BTreeMap;

use eks_engine::{Error, Result};
use eks_parts::karpenter::api::{AUTO_MODE, NODE_POOLS};
use serde_json::{Value as Json, json};

use super::ami_family::AmiFamily;
use super::arguments::{Delay, KarpenterNodepool, Policy, Range};
use super::network::Placement;
use super::requirements::{CAPACITY_TYPE, CapacityType, OS};
use crate::resources::common::chart::ValuesYaml;

pub const MIB_PER_GIB: i64 = 1024;
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";
/// Bottlerocket keeps its system on a small disk of its own.
const BOTTLEROCKET_SYSTEM_DISK: (&str, &str) = ("/dev/xvda", "4Gi");

/// The labels that have an instance's vCPUs and its memory.
pub fn size_labels(is_auto_mode: bool) -> [&'static str; 2] {
    match is_auto_mode {
        true => ["eks.amazonaws.com/instance-cpu", "eks.amazonaws.com/instance-memory"],
        false => ["karpenter.k8s.aws/instance-cpu", "karpenter.k8s.aws/instance-memory"],
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Alpha,
    Beta,
    V1,
}

/// The arguments, with what had to be looked up for them.
pub struct Specs<'a> {
    pub arguments: &'a KarpenterNodepool,
    pub dialect: Dialect,
    pub family: AmiFamily,
    /// Only for [`Dialect::Alpha`], which names no role. Without a profile, the controller uses its default.
    pub instance_profile: Option<String>,
    pub placement: Placement,
    pub tags: BTreeMap<String, String>,
    pub hop_limit: Option<i64>,
}

impl Specs<'_> {
    pub fn pool(&self) -> Result<Json> {
        let KarpenterNodepool { name, labels, taints, limits, pool_overrides, .. } = self.arguments;
        let mut spec = match self.dialect {
            Dialect::Alpha => json!({
                "providerRef": { "name": name },
                "requirements": self.requirements(),
                "labels": labels,
                "taints": taints,
                "limits": { "resources": limits },
            }),
            Dialect::Beta | Dialect::V1 => json!({
                "template": {
                    "metadata": { "labels": labels },
                    "spec": { "nodeClassRef": self.class_reference(), "requirements": self.requirements(), "taints": taints },
                },
                "limits": limits,
            }),
        };
        merge(&mut spec, &self.consolidation()?);
        let mut spec = finish(spec, pool_overrides.as_ref());
        if let (Dialect::Alpha, Some(Json::Array(requirements))) =
            (self.dialect, spec.get_mut("requirements"))
        {
            add_webhook_defaults(requirements);
        }
        Ok(spec)
    }

    pub fn class(&self) -> Result<Json> {
        let KarpenterNodepool { node_role_name, ami_version, .. } = self.arguments;
        let subnets = self.selector(&self.placement.subnet_ids);
        let groups = self.selector(&self.placement.security_group_ids);
        let mut spec = match self.dialect {
            Dialect::Alpha => json!({
                "instanceProfile": self.instance_profile,
                "subnetSelector": subnets,
                "securityGroupSelector": groups,
            }),
            Dialect::Beta | Dialect::V1 => json!({
                "role": node_role_name,
                "subnetSelectorTerms": subnets,
                "securityGroupSelectorTerms": groups,
            }),
        };
        if self.arguments.auto_mode {
            let disk = &self.arguments.disk;
            spec["tags"] = json!(self.tags);
            spec["ephemeralStorage"] = json!({
                "size": disk.size_gib.map(|size| format!("{}Gi", size.0)),
                "iops": disk.iops.map(|iops| iops.0),
                "throughput": disk.throughput.map(|throughput| throughput.0),
                "kmsKeyID": disk.kms_key_id,
            });
            return Ok(finish(spec, self.arguments.class_overrides.as_ref()));
        }
        merge(
            &mut spec,
            &json!({ "amiFamily": self.family, "blockDeviceMappings": self.disks(), "tags": self.tags }),
        );
        if let Some(limit) = self.hop_limit {
            spec["metadataOptions"] = json!({ "httpEndpoint": "enabled", "httpPutResponseHopLimit": limit, "httpTokens": "required" });
        }
        if self.dialect == Dialect::V1 && self.family != AmiFamily::Custom {
            let alias = format!("{}@{ami_version}", self.family.to_string().to_lowercase());
            spec["amiSelectorTerms"] = json!([{ "alias": alias }]);
        } else if &**ami_version != "latest" {
            let error = Error::not_yet("Karpenter pins a family's release only from 1.0");
            return Err(error.advise("Select the image in class_overrides.").at("ami_version"));
        }
        Ok(finish(spec, self.arguments.class_overrides.as_ref()))
    }

    fn class_reference(&self) -> Json {
        let family = if self.arguments.auto_mode { AUTO_MODE } else { NODE_POOLS };
        let (class, name) = (family.class, &self.arguments.name);
        match self.dialect {
            Dialect::V1 => json!({ "group": class.group, "kind": class.name, "name": name }),
            _ => {
                json!({ "apiVersion": format!("{}/v1beta1", class.group), "kind": class.name, "name": name })
            }
        }
    }

    fn requirements(&self) -> Vec<Json> {
        let KarpenterNodepool { requirements: given, capacity_types, cpu, memory_gib, .. } = self.arguments;
        let lacks = |key: &str| !given.iter().any(|requirement| &*requirement.key == key);
        let mut all = Vec::new();
        if !capacity_types.is_empty() {
            all.push(requirement(CAPACITY_TYPE, "In", json!(capacity_types)));
        } else if lacks(CAPACITY_TYPE) {
            all.push(requirement(CAPACITY_TYPE, "In", json!([CapacityType::OnDemand])));
        }
        if lacks(OS) {
            all.push(requirement(
                OS,
                "In",
                json!([if self.family.is_windows() { "windows" } else { "linux" }]),
            ));
        }
        let [of_cpu, of_memory] = size_labels(self.arguments.auto_mode);
        all.extend(bounds(of_cpu, cpu, 1).chain(bounds(of_memory, memory_gib, MIB_PER_GIB)));
        all.extend(given.iter().map(|it| requirement(&it.key, &it.operator.to_string(), json!(it.values))));
        all
    }

    fn consolidation(&self) -> Result<Json> {
        let (policy, after) = (self.arguments.consolidation.policy, &self.arguments.consolidation.after);
        let (text, seconds) = match after {
            Some(Delay::For { text, seconds }) => (text.as_str(), Some(*seconds)),
            Some(Delay::Never) => ("Never", None),
            None => ("1m", Some(60)),
        };
        let disruption = |policy, after: Option<&str>| json!({ "disruption": { "consolidationPolicy": policy, "consolidateAfter": after } });
        let only_when_empty = policy == Policy::WhenEmpty || seconds.is_none();
        Ok(match (self.dialect, policy) {
            (Dialect::V1, Policy::WhenUnderutilized) => {
                disruption(Policy::WhenEmptyOrUnderutilized, Some(text))
            }
            (Dialect::V1, _) => disruption(policy, Some(text)),
            (_, Policy::Balanced) => {
                let error = Error::not_yet("this cluster's Karpenter has no policy Balanced");
                return Err(error
                    .advise("Upgrade it to 1.14, or choose another.")
                    .at("consolidation.policy"));
            }
            (Dialect::Beta, _) if only_when_empty => disruption(Policy::WhenEmpty, Some(text)),
            (Dialect::Beta, _) => disruption(Policy::WhenUnderutilized, None),
            (Dialect::Alpha, _) if only_when_empty => json!({ "ttlSecondsAfterEmpty": seconds }),
            (Dialect::Alpha, _) => json!({ "consolidation": { "enabled": true } }),
        })
    }

    /// Selects by `ids`, or with none by the discovery tag.
    fn selector(&self, ids: &[String]) -> Json {
        let tag = json!({ &*self.arguments.discovery_tag: self.arguments.cluster_name });
        match (self.dialect, ids.is_empty()) {
            (Dialect::Alpha, true) => tag,
            (Dialect::Alpha, false) => json!({ "aws-ids": ids.join(",") }),
            (_, true) => json!([{ "tags": tag }]),
            (_, false) => ids.iter().map(|id| json!({ "id": id })).collect(),
        }
    }

    fn disks(&self) -> Json {
        let disk = &self.arguments.disk;
        let volume = |device: &str, size: Option<String>, kind: Json| {
            let ebs = json!({
                "volumeSize": size,
                "volumeType": kind,
                "encrypted": disk.encrypted,
                "kmsKeyID": disk.kms_key_id,
                "deleteOnTermination": true,
            });
            json!({ "deviceName": device, "ebs": ebs })
        };
        let size = disk.size_gib.map(|size| format!("{}Gi", size.0));
        let mut main = volume(device_name(self.family), size, json!(disk.r#type));
        main["ebs"]["iops"] = json!(disk.iops.map(|iops| iops.0));
        main["ebs"]["throughput"] = json!(disk.throughput.map(|throughput| throughput.0));
        let (device, size) = BOTTLEROCKET_SYSTEM_DISK;
        match self.family {
            AmiFamily::Bottlerocket => json!([volume(device, Some(size.to_owned()), json!("gp3")), main]),
            _ => json!([main]),
        }
    }
}

/// The device that stores the containers. Any other name would add a second disk.
pub fn device_name(family: AmiFamily) -> &'static str {
    match family {
        AmiFamily::Bottlerocket => "/dev/xvdb",
        family if family.is_windows() || family == AmiFamily::Ubuntu => "/dev/sda1",
        _ => "/dev/xvda",
    }
}

fn requirement(key: &str, operator: &str, values: Json) -> Json {
    json!({ "key": key, "operator": operator, "values": values })
}

/// `Gt` and `Lt` leave out their bound, and a range includes it.
fn bounds(key: &str, range: &Range, scale: i64) -> impl Iterator<Item = Json> {
    let above = range.min.filter(|min| min.0 > 0).map(|min| ("Gt", i64::from(min.0) * scale - 1));
    let below = range.max.map(|max| ("Lt", i64::from(max.0) * scale + 1));
    above
        .into_iter()
        .chain(below)
        .map(move |(operator, bound)| requirement(key, operator, json!([bound.to_string()])))
}

/// Adds what the controller's webhook would add to a Provisioner, so that it does not show as drift.
fn add_webhook_defaults(requirements: &mut Vec<Json>) {
    let types =
        ["node.kubernetes.io/instance-type", "karpenter.k8s.aws/instance-family", CATEGORY, GENERATION];
    let defaults: [(&[&str], Json); 5] = [
        (&[OS], requirement(OS, "In", json!(["linux"]))),
        (&["kubernetes.io/arch"], requirement("kubernetes.io/arch", "In", json!(["amd64"]))),
        (&[CAPACITY_TYPE], requirement(CAPACITY_TYPE, "In", json!([CapacityType::OnDemand]))),
        (&types, requirement(CATEGORY, "In", json!(["c", "m", "r"]))),
        (&types, requirement(GENERATION, "Gt", json!(["2"]))),
    ];
    let is_missing =
        |keys: &[&str]| !requirements.iter().any(|given| keys.iter().any(|key| given["key"] == *key));
    let missing: Vec<_> = defaults.into_iter().filter(|(keys, _)| is_missing(keys)).collect();
    requirements.extend(missing.into_iter().map(|(_, default)| default));
}

/// Drops the fields that the arguments left empty, and merges the user's overrides over the rest.
fn finish(mut spec: Json, overrides: Option<&ValuesYaml>) -> Json {
    prune(&mut spec);
    if let Some(ValuesYaml(overrides)) = overrides {
        // No spec has a field of that name, so it can only be the spec itself.
        let whole = overrides.get("spec").filter(|spec| overrides.len() == 1 && spec.is_object());
        merge(&mut spec, whole.unwrap_or(&Json::Object(overrides.clone())));
    }
    spec
}

fn prune(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(prune),
        Json::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !(field.is_null() || *field == json!([]) || *field == json!({}))
        }),
        _ => {}
    }
}

/// A JSON merge patch, RFC 7386.
fn merge(target: &mut Json, patch: &Json) {
    let Json::Object(patch) = patch else { return *target = patch.clone() };
    let mut fields = if let Json::Object(fields) = target.take() { fields } else { Default::default() };
    for (name, value) in patch {
        match value {
            Json::Null => drop(fields.shift_remove(name)),
            _ => merge(fields.entry(name).or_insert(Json::Null), value),
        }
    }
    *target = Json::Object(fields);
}

/// The values that may lag behind the arguments.
#[derive(Clone, PartialEq)]
pub struct Deferrable {
    pub tags: BTreeMap<String, String>,
    pub hop_limit: Option<i64>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Between;

    #[test]
    fn bounds_admit_exactly_the_range() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let (min, scale) = (random.i32(0..20), [1, MIB_PER_GIB][random.usize(..2)]);
            let max = random.i32(min.max(1)..25);
            let range = Range { min: Some(Between(min)), max: Some(Between(max)) };
            let admits = |amount: i64| {
                bounds("cpu", &range, scale).all(|it| {
                    let bound: i64 = it["values"][0].as_str().unwrap().parse::<u32>().unwrap().into();
                    if it["operator"] == "Gt" { amount > bound } else { amount < bound }
                })
            };
            let (least, most) = (i64::from(min) * scale, i64::from(max) * scale);
            assert!(admits(least) && admits(most) && !admits(most + 1), "{min} to {max}");
            assert!(min == 0 || !admits(least - 1), "{min} to {max}");
        }
    }
}
