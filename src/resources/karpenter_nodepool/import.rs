//! Finds the arguments of an existing pool. Whatever they cannot express becomes overrides, so nothing is lost.

use std::collections::BTreeMap;

use eks_engine::{Error, Remote, Result};
use eks_parts::clients::Aws;
use eks_parts::cluster::terms::strings;
use eks_parts::karpenter::api::{AUTO_MODE, Crd, Family, Served};
use eks_parts::karpenter::object::ObjectAt;
use eks_parts::karpenter::{schema, surroundings};
use eks_parts::nodes::launch_template::DEFAULT_HOP_LIMIT;
use eks_plugin::{Diagnostics, Value, ValueExt};
use serde_json::Value as Json;

use super::ami_family::AmiFamily;
use super::arguments::{Consolidation, KarpenterNodepool, Outputs, Range};
use super::requirements::{CAPACITY_TYPE, OS};
use super::specs::{Deferrable, Dialect, MIB_PER_GIB, device_name, size_labels};
use super::target::Target;
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::node::Disk;
use crate::schema::{Plain, Stored, decode};

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<KarpenterNodepool>> {
    let (cluster, name) = id.cluster_and_name()?;
    let at = |family, kind| ObjectAt {
        aws: aws.clone(),
        cluster: cluster.to_string(),
        family,
        kind,
        name: name.to_owned(),
        force: false,
    };
    let is_auto_mode = aws.cluster(&cluster).await?.has_auto_mode
        && at(AUTO_MODE, AUTO_MODE.pool).observe().await?.is_some_and(|pool| pool.is_of(&AUTO_MODE));
    let target = Target::of(aws, &cluster, is_auto_mode).await?;
    let read = async |kind: Crd| {
        let at = at(target.family, kind);
        at.observe().await?.ok_or_else(|| Error::new(format!("{} does not exist", at.title())))
    };
    let pool = read(target.family.pool).await?;
    if Family::class_of(&pool) != Some(name) {
        let error = Error::new(format!("pool {name:?} does not use a node class of its own name"));
        return Err(error.advise("Give it one, or leave it outside Terraform."));
    }
    let class = read(target.family.class).await?;
    let (pool, class) = (pool.spec(), class.spec());

    let role = match (class["role"].as_str(), class["instanceProfile"].as_str()) {
        (None, Some(profile)) => surroundings::role_in(aws, profile).await?,
        (role, _) => role.map(str::to_owned),
    };
    let role = role.ok_or_else(|| {
        Error::new("its class names no role, and no instance profile that has one")
            .advise("Set the class's instanceProfile to the controller's default first.")
    })?;
    let mut guesses = Guesses(StoredPool {
        cluster_name: Some(cluster.to_string()),
        name: Some(name.to_owned()),
        node_role_name: Some(role),
        auto_mode: Some(is_auto_mode),
        ..Default::default()
    });
    guesses.read_pool(pool, target.dialect);
    guesses.read_class(class);
    let Guesses(mut found) = guesses;

    let arguments =
        arguments_in(&found).ok_or_else(|| Error::new(format!("{name:?} is not a pool's name")))?;
    let tags: BTreeMap<String, String> = serde_json::from_value(class["tags"].clone()).unwrap_or_default();
    // Before 1.0, the provider's default is not Karpenter's.
    let hop_limit = class["metadataOptions"]["httpPutResponseHopLimit"].as_i64();
    let hop_limit =
        hop_limit.filter(|limit| *limit == i64::from(DEFAULT_HOP_LIMIT) && target.dialect != Dialect::V1);
    let deferrable = Deferrable { tags: tags.clone(), hop_limit };
    let specs = arguments.specs(aws, &target, arguments.listed_placement(), deferrable).await?;
    let overrides = |mut ours: Json, live: &Json, served: &Served| {
        served.conform(&mut ours);
        patch(&ours, live, "spec").map(|patch| format!("{patch:#}"))
    };
    found.pool_overrides = overrides(specs.pool()?, pool, &target.pool);
    found.class_overrides = overrides(specs.class()?, class, &target.class);
    let outputs = Stored::<Outputs> { resolved_hop_limit: hop_limit, ..Default::default() };
    Ok(Imported { outputs, tags: Some(tags), ..Imported::new(found) })
}

type StoredPool = Stored<KarpenterNodepool>;

fn arguments_in(found: &StoredPool) -> Option<KarpenterNodepool> {
    decode(&found.to_value(), &mut Diagnostics::default())
}

/// Reads a value that has the same form in Karpenter's object and in the argument.
fn plain<T: Plain + Default>(json: &Json) -> T {
    T::from_value(&Value::from_json(json.clone())).unwrap_or_default()
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The arguments that are valid so far.
struct Guesses(StoredPool);

impl Guesses {
    /// Keeps a guess only if the arguments stay valid. Otherwise the overrides cover that value.
    fn attempt(&mut self, guess: impl FnOnce(&mut StoredPool)) {
        let mut guessed = self.0.clone();
        guess(&mut guessed);
        if arguments_in(&guessed).is_some() {
            self.0 = guessed;
        }
    }

    fn read_pool(&mut self, spec: &Json, dialect: Dialect) {
        let (node, labels, limits) = match dialect {
            Dialect::Alpha => (spec, &spec["labels"], &spec["limits"]["resources"]),
            _ => (&spec["template"]["spec"], &spec["template"]["metadata"]["labels"], &spec["limits"]),
        };
        let mut rest = items(&node["requirements"]).to_vec();
        let mut take = |key: &str, operator: &str| {
            let position = rest.iter().position(|it| it["key"] == key && it["operator"] == operator);
            position.map_or(Json::Null, |position| rest.remove(position)["values"].take())
        };
        let capacity_types = take(CAPACITY_TYPE, "In");
        take(OS, "In");
        let [of_cpu, of_memory] = size_labels(self.0.auto_mode == Some(true));
        let [cpu, memory] = [(of_cpu, 1), (of_memory, MIB_PER_GIB)].map(|(key, scale)| {
            let [min, max] = [("Gt", 1), ("Lt", -1)].map(|(operator, step)| {
                let bound = take(key, operator)[0].as_str()?.parse::<i64>().ok()?.checked_add(step)? / scale;
                i32::try_from(bound).ok()
            });
            Stored::<Range> { min, max }
        });
        let as_text = |amount: &Json| amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
        let limits =
            limits.as_object().into_iter().flatten().map(|(name, amount)| (name.clone(), as_text(amount)));
        let (policy, after) = match spec["ttlSecondsAfterEmpty"].as_u64() {
            Some(seconds) => (Some("WhenEmpty".to_owned()), Some(format!("{seconds}s"))),
            None => (
                plain(&spec["disruption"]["consolidationPolicy"]),
                plain(&spec["disruption"]["consolidateAfter"]),
            ),
        };
        self.attempt(|it| it.capacity_types = plain(&capacity_types));
        self.attempt(|it| it.cpu = cpu);
        self.attempt(|it| it.memory_gib = memory);
        self.attempt(|it| it.requirements = plain(&rest.into()));
        self.attempt(|it| it.taints = plain(&node["taints"]));
        self.attempt(|it| it.labels = plain(labels));
        self.attempt(|it| it.limits = Some(limits.collect()));
        self.attempt(|it| it.consolidation = Stored::<Consolidation> { policy, after });
    }

    fn read_class(&mut self, spec: &Json) {
        let alias = spec["amiSelectorTerms"][0]["alias"].as_str().and_then(|alias| alias.split_once('@'));
        let by_alias = alias.map(|(family, _)| match family.strip_prefix("al") {
            Some(number) => format!("AL{number}"),
            None => family.replacen('b', "B", 1).replacen("win", "Win", 1),
        });
        let family =
            spec["amiFamily"].as_str().or(by_alias.as_deref()).and_then(|family| family.parse().ok());
        let family = family.unwrap_or(AmiFamily::Al2);

        let ids = |terms: &Json, selector: &Json| match selector["aws-ids"].as_str() {
            Some(ids) => Some(strings(ids.split(',').map(str::trim))),
            None => Some(strings(items(terms).iter().filter_map(|term| term["id"].as_str()))),
        };
        let device =
            items(&spec["blockDeviceMappings"]).iter().find(|it| it["deviceName"] == device_name(family));
        let ebs = device.map_or(&spec["ephemeralStorage"], |device| &device["ebs"]);
        let size = ebs["volumeSize"].as_str().or(ebs["size"].as_str());
        let disk = Stored::<Disk> {
            size_gib: size.and_then(|size| size.strip_suffix("Gi")?.parse().ok()),
            r#type: plain(&ebs["volumeType"]),
            iops: plain(&ebs["iops"]),
            throughput: plain(&ebs["throughput"]),
            encrypted: plain(&ebs["encrypted"]),
            kms_key_id: plain(&ebs["kmsKeyID"]),
        };
        self.attempt(|it| it.ami_family = Some(family.to_string()));
        self.attempt(|it| it.ami_version = alias.map(|(_, version)| version.to_owned()));
        self.attempt(|it| it.subnet_ids = ids(&spec["subnetSelectorTerms"], &spec["subnetSelector"]));
        self.attempt(|it| {
            it.security_group_ids = ids(&spec["securityGroupSelectorTerms"], &spec["securityGroupSelector"])
        });
        self.attempt(|it| it.disk = disk);
    }
}

/// The merge patch that turns `ours` into `live`, unless they mean the same.
fn patch(ours: &Json, live: &Json, path: &str) -> Option<Json> {
    if schema::differences(ours, live, path).is_empty() {
        return None;
    }
    let (Json::Object(our_fields), Json::Object(live_fields)) = (ours, live) else {
        return Some(live.clone());
    };
    let names = our_fields.keys().chain(live_fields.keys());
    Some(
        names
            .filter_map(|name| Some((name, patch(&ours[name], &live[name], &format!("{path}.{name}"))?)))
            .collect(),
    )
}
