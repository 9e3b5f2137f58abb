//! An Auto Scaling group as AWS describes it, whether it is ours or the one behind a managed group.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_autoscaling::types::{self, LaunchTemplateSpecification, ScalingActivityStatusCode};
use eks_engine::Result;

use super::hardware::subnets_of_instances;
use super::launch_template::TemplateVersion;
use super::sizes::Sizes;
use crate::clients::{Aws, AwsResult};

pub struct Fleet {
    pub sizes: Sizes,
    pub template: Option<TemplateVersion>,
    /// Empty if the template chooses.
    pub instance_types: Vec<String>,
    pub mix: Mix,
    /// The live policy, kept for the fields that no argument sets.
    pub policy: Option<types::MixedInstancesPolicy>,
    pub subnet_ids: BTreeSet<String>,
    /// The instances that are pending or in service.
    pub instances: Vec<Instance>,
    pub suspended: Vec<String>,
    pub is_deleting: bool,
    pub tags: BTreeMap<String, String>,
}

/// How much of a group is On-Demand. The rest is Spot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mix {
    /// The first instances.
    pub base: i32,
    /// Of the others.
    pub percent: i32,
}

impl Mix {
    /// A group with one kind of instance.
    pub fn pure(is_spot: bool) -> Self {
        Self { base: 0, percent: if is_spot { 0 } else { 100 } }
    }
}

/// How a group buys its Spot instances. A change applies only to later launches.
#[derive(Clone)]
pub struct Bidding {
    pub strategy: String,
    /// With `None`, the number stays as it is.
    pub pools: Option<i32>,
    pub max_price: Option<String>,
}

impl Default for Bidding {
    fn default() -> Self {
        Self { strategy: "price-capacity-optimized".to_owned(), pools: None, max_price: None }
    }
}

impl Bidding {
    pub fn is_met_by(&self, live: &Self) -> bool {
        let price = |it: &Self| it.max_price.as_ref().and_then(|price| price.parse::<f64>().ok());
        self.strategy == live.strategy
            && self.pools.or(live.pools) == live.pools
            && price(self) == price(live)
    }
}

#[derive(Clone)]
pub struct Instance {
    pub id: String,
    pub instance_type: String,
    /// `None` until EC2 shows the instance.
    pub subnet_id: Option<String>,
    pub template: Option<TemplateVersion>,
}

impl Fleet {
    pub async fn find(aws: &Aws, name: &str) -> Result<Option<Self>> {
        let request = aws.autoscaling().describe_auto_scaling_groups().auto_scaling_group_names(name);
        let groups = request.into_paginator().items().send().try_collect().aws().await?;
        let Some(mut fleet) = groups.first().map(Self::read) else { return Ok(None) };
        if !fleet.instances.is_empty() {
            let mut subnets = subnets_of_instances(aws, name).await?;
            fleet.instances.iter_mut().for_each(|instance| instance.subnet_id = subnets.remove(&instance.id));
        }
        Ok(Some(fleet))
    }

    fn read(group: &types::AutoScalingGroup) -> Self {
        let policy = group.mixed_instances_policy();
        let mixed = policy.and_then(|policy| policy.launch_template());
        let distribution = policy.and_then(|policy| policy.instances_distribution());
        let overrides = mixed.iter().flat_map(|mixed| mixed.overrides());
        let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim);
        Self {
            sizes: Sizes {
                min: group.min_size.unwrap_or_default(),
                max: group.max_size.unwrap_or_default(),
                desired: group.desired_capacity.unwrap_or_default(),
            },
            template: group.launch_template().or_else(|| mixed?.launch_template_specification()).map(version),
            instance_types: overrides.filter_map(|each| each.instance_type.clone()).collect(),
            mix: Mix {
                base: distribution.and_then(|it| it.on_demand_base_capacity).unwrap_or(0),
                percent: distribution
                    .and_then(|it| it.on_demand_percentage_above_base_capacity)
                    .unwrap_or(100),
            },
            policy: policy.cloned(),
            subnet_ids: subnets.filter(|id| !id.is_empty()).map(str::to_owned).collect(),
            instances: group.instances().iter().filter_map(Instance::read).collect(),
            suspended: group.suspended_processes().iter().filter_map(|it| it.process_name.clone()).collect(),
            is_deleting: group.status().is_some_and(|status| status.starts_with("Delet")),
            tags: tags_of(group),
        }
    }

    pub fn bidding(&self) -> Bidding {
        const OF_AUTO_SCALING: &str = "lowest-price";
        let distribution = self.policy.as_ref().and_then(|policy| policy.instances_distribution());
        let strategy = distribution.and_then(|it| it.spot_allocation_strategy()).unwrap_or(OF_AUTO_SCALING);
        Bidding {
            strategy: strategy.to_owned(),
            pools: distribution.and_then(|it| it.spot_instance_pools).filter(|_| strategy == OF_AUTO_SCALING),
            max_price: distribution
                .and_then(|it| it.spot_max_price.clone())
                .filter(|price| !price.is_empty()),
        }
    }

    pub fn is_spot(&self) -> bool {
        self.mix.percent == 0
    }

    /// Why the latest launch failed, if it did.
    pub async fn launch_failure(aws: &Aws, name: &str) -> Result<Option<String>> {
        let request = aws.autoscaling().describe_scaling_activities().auto_scaling_group_name(name);
        let newest = request.into_paginator().page_size(1).items().send().try_next().aws().await?;
        let failures = [ScalingActivityStatusCode::Failed, ScalingActivityStatusCode::Cancelled];
        let failed = newest.filter(|it| it.status_code().is_some_and(|code| failures.contains(code)));
        Ok(failed.and_then(|activity| activity.status_message.or(activity.description)))
    }
}

impl Instance {
    fn read(instance: &types::Instance) -> Option<Self> {
        let state = instance.lifecycle_state()?.as_str();
        let is_active = state == "InService" || state.starts_with("Pending");
        is_active.then(|| Self {
            id: instance.instance_id.clone().unwrap_or_default(),
            instance_type: instance.instance_type.clone().unwrap_or_default(),
            subnet_id: None,
            template: instance.launch_template().map(version),
        })
    }
}

pub fn tags_of(group: &types::AutoScalingGroup) -> BTreeMap<String, String> {
    group
        .tags()
        .iter()
        .filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())))
        .collect()
}

fn version(template: &LaunchTemplateSpecification) -> TemplateVersion {
    TemplateVersion {
        id: template.launch_template_id.clone().unwrap_or_default(),
        name: template.launch_template_name.clone().unwrap_or_default(),
        number: template.version().and_then(|number| number.parse().ok()),
        is_latest: template.version() == Some("$Latest"),
    }
}
