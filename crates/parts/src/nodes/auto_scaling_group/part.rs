//! Compares an Auto Scaling group with what its arguments want, and creates and updates it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use aws_sdk_autoscaling::types::{
    self, InstancesDistribution, LaunchTemplateOverrides, LaunchTemplateSpecification, MixedInstancesPolicy,
};
use eks_engine::{Comparison, Error, Job, Outcome, Part, Result};

use super::remote::AutoScalingGroupAt;
use super::tags::{cluster_tag, to_group};
use crate::access::node_row::NodeRowAt;
use crate::clients::AwsResult;
use crate::ec2::recorded_in;
use crate::nodes::field;
use crate::nodes::fleet::{Bidding, Fleet, Instance, Mix};
use crate::nodes::handover::Handover;
use crate::nodes::launch_template::Source;
use crate::nodes::roll::Roll;
use crate::nodes::sizes::{Scaling, Sizes};
use crate::tags::WantedTags;

/// Evening out the zones terminates nodes without draining them.
const REBALANCING: &str = "AZRebalance";

pub struct AutoScalingGroup {
    pub at: AutoScalingGroupAt,
    pub template: Source,
    pub handover: Handover,
    /// The role's row in aws-auth, if the cluster admits nodes through aws-auth.
    pub row: Option<NodeRowAt>,
    pub instance_types: Vec<String>,
    pub is_spot: bool,
    /// With `None`, a mix that the group has stays.
    pub mix: Option<Mix>,
    /// With `None`, it stays as it is.
    pub bidding: Option<Bidding>,
    pub subnet_ids: BTreeSet<String>,
    pub scaling: Scaling,
    /// How many nodes a roll replaces at a time.
    pub batch: i32,
    pub waits: bool,
    pub tags: WantedTags,
}

impl AutoScalingGroup {
    fn launches_latest(&self, live: &Fleet) -> bool {
        let pair = live.template.as_ref().zip(self.template.version());
        pair.is_some_and(|(used, (id, number))| used.id == id && used.number == Some(number))
    }

    fn is_outdated(&self, instance: &Instance) -> bool {
        self.template.is_outdated(instance.template.as_ref())
            || !self.instance_types.contains(&instance.instance_type)
            || instance.subnet_id.as_ref().is_some_and(|subnet| !self.subnet_ids.contains(subnet))
    }

    fn has_mix(&self, live: &Fleet) -> bool {
        self.mix.map_or(live.is_spot() == self.is_spot, |mix| mix == live.mix)
    }

    /// Weights, and a mix of On-Demand and Spot that suits the arguments, stay as they are in `live`.
    fn policy(&self, live: Option<&Fleet>) -> Result<MixedInstancesPolicy> {
        let deleted = || Error::new("its launch template has been deleted").advise("Apply again.");
        let (id, number) = self.template.version().ok_or_else(deleted)?;
        let version = LaunchTemplateSpecification::builder().launch_template_id(id);
        let current = live.and_then(|live| live.policy.as_ref());
        let overrides =
            current.and_then(|it| it.launch_template()).map(|it| it.overrides()).unwrap_or_default();
        // Auto Scaling wants a weight on every instance type or on none.
        let weight = overrides.iter().any(|it| it.weighted_capacity.is_some()).then(|| "1".to_owned());
        let types = self.instance_types.iter().map(|name| {
            let kept = overrides.iter().find(|it| it.instance_type() == Some(name)).cloned();
            let new =
                LaunchTemplateOverrides::builder().instance_type(name).set_weighted_capacity(weight.clone());
            kept.unwrap_or_else(|| new.build())
        });
        let launch = types::LaunchTemplate::builder()
            .launch_template_specification(version.version(number.to_string()).build())
            .set_overrides(Some(types.collect()));
        let mix = self.mix.unwrap_or(Mix::pure(self.is_spot));
        let distribution = InstancesDistribution::builder()
            .on_demand_base_capacity(mix.base)
            .on_demand_percentage_above_base_capacity(mix.percent)
            .spot_allocation_strategy(Bidding::default().strategy);
        let policy = MixedInstancesPolicy::builder().launch_template(launch.build());
        let keeps_mix = live.is_some_and(|live| self.has_mix(live));
        let kept = current.filter(|_| keeps_mix).and_then(|it| it.instances_distribution.clone());
        let mut distribution = kept.unwrap_or_else(|| distribution.build());
        if let Some(Bidding { strategy, pools, max_price }) = self.bidding.clone() {
            (distribution.spot_allocation_strategy, distribution.spot_instance_pools) =
                (Some(strategy), pools);
            // An empty price removes the one that the group has.
            distribution.spot_max_price = max_price.or(live.map(|_| String::new()));
        }
        Ok(policy.instances_distribution(distribution).build())
    }

    fn has_bidding(&self, live: &Fleet) -> bool {
        self.bidding.as_ref().is_none_or(|wanted| wanted.is_met_by(&live.bidding()))
    }

    fn subnets(&self) -> String {
        Vec::from_iter(self.subnet_ids.iter().map(String::as_str)).join(",")
    }

    /// The live tags that are the user's to set.
    fn user_tags(&self, live: &Fleet) -> BTreeMap<String, String> {
        let (key, _) = cluster_tag(&self.at.cluster);
        let (added, wanted) = (recorded_in(&live.tags), self.tags.clone().into_map());
        let is_users =
            |each: &String| *each != key && (!added.contains_key(each) || wanted.contains_key(each));
        live.tags.clone().into_iter().filter(|(each, _)| is_users(each)).collect()
    }

    fn lacks_cluster_tag(&self, live: &Fleet) -> bool {
        let (key, value) = cluster_tag(&self.at.cluster);
        live.tags.get(&key) != Some(&value)
    }

    /// Applies every change that neither replaces nor removes a node.
    async fn configure(&self, live: &Fleet) -> Result<()> {
        let (autoscaling, name) = (self.at.aws.autoscaling(), &self.at.name);
        let mut changes = self.tags.changes(&self.user_tags(live));
        if self.lacks_cluster_tag(live) {
            changes.set.extend([cluster_tag(&self.at.cluster)]);
        }
        self.at.retag(changes).await?;
        if !live.suspended.iter().any(|process| process == REBALANCING) {
            let request = autoscaling.suspend_processes().auto_scaling_group_name(name);
            request.scaling_processes(REBALANCING).send().aws().await?;
        }
        let Sizes { min, max, .. } = self.scaling.start;
        let is_current = self.launches_latest(live)
            && self.instance_types == live.instance_types
            && self.has_mix(live)
            && self.has_bidding(live)
            && self.subnet_ids == live.subnet_ids;
        if is_current && min == live.sizes.min && max <= live.sizes.max {
            return Ok(());
        }
        let request = autoscaling.update_auto_scaling_group().auto_scaling_group_name(name);
        let request = request.min_size(min).max_size(max.max(live.sizes.max));
        let request =
            request.mixed_instances_policy(self.policy(Some(live))?).vpc_zone_identifier(self.subnets());
        while_new(request.send().aws().await).map(drop)
    }
}

#[async_trait]
impl Part for AutoScalingGroup {
    type Remote = AutoScalingGroupAt;

    fn remote(&self) -> &AutoScalingGroupAt {
        &self.at
    }

    fn compare(&self, live: &Fleet, comparison: &mut Comparison) {
        // The sizes run down during a deletion, so they must not be written back to the arguments.
        if live.is_deleting {
            return comparison.departs("is being deleted");
        }
        // A roll lifts the upper bound while it adds nodes.
        let max = if live.is_rolling() { self.scaling.start.max } else { live.sizes.max };
        self.scaling.compare(Sizes { max, ..live.sizes }, comparison);
        if live.is_rolling() {
            comparison.differs("a roll is unfinished");
        }
        match live.instances.iter().filter(|instance| self.is_outdated(instance)).count() {
            0 => {}
            outdated => {
                comparison.differs(format!("{outdated} of its instances are outdated and will be replaced"))
            }
        }
        if !self.launches_latest(live) {
            comparison.differs("does not launch the latest version of its template");
        }
        if !live.suspended.iter().any(|process| process == REBALANCING) {
            comparison.differs(format!("{REBALANCING} is not suspended"));
        }
        if self.lacks_cluster_tag(live) {
            comparison.differs("the cluster's tag is missing or changed");
        }
        match live.instance_types.is_empty() {
            true => comparison.differs("instance_types changed"),
            false => comparison.mirror(field::INSTANCE_TYPES, &self.instance_types, &live.instance_types),
        }
        comparison.mirror(field::SUBNET_IDS, &self.subnet_ids, &live.subnet_ids);
        if !self.has_mix(live) {
            comparison.differs(if self.mix.is_some() {
                "on_demand changed"
            } else {
                "capacity_type changed"
            });
        }
        if !self.has_bidding(live) {
            comparison.differs("spot changed");
        }
        self.tags.compare(&self.user_tags(live), comparison);
    }

    async fn prepare(&self, _: Option<&Fleet>) -> Result<()> {
        self.handover.prepare().await
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let Sizes { min, max, desired } = self.scaling.start;
        let tags = [cluster_tag(&self.at.cluster)]
            .into_iter()
            .chain(self.tags.with_owner_tag(&job.owner_tag))
            .collect();
        let request =
            self.at.aws.autoscaling().create_auto_scaling_group().auto_scaling_group_name(&self.at.name);
        let request = request
            .min_size(min)
            .max_size(max)
            .desired_capacity(desired)
            .mixed_instances_policy(self.policy(None)?)
            .vpc_zone_identifier(self.subnets())
            .set_tags(Some(to_group(&self.at.name, &tags)));
        self.scaling.begin(0);
        while_new(request.send().aws().await.retry_on("AlreadyExists", "")).map(drop)
    }

    async fn update(&self, live: &Fleet, job: &Job) -> Result<()> {
        let is_outdated = |instance: &Instance| self.is_outdated(instance);
        let roll = Roll { group: &self.at, batch: self.batch, is_outdated: &is_outdated, run: job };
        self.scaling.begin(live.sizes.desired);
        self.configure(live).await?;
        // If the group does not show the update yet, a surge would launch more outdated instances.
        let fleet = self.at.arrival().fleet().await?;
        if !self.launches_latest(&fleet) || fleet.subnet_ids != self.subnet_ids {
            return Err(Error::new("it does not show its new launch template or subnets yet")
                .transient_for(Error::PROPAGATION));
        }
        roll.run(fleet, &self.scaling).await?;
        self.scaling.resized();
        self.at.restore_max_size(self.scaling.start.max).await
    }

    async fn await_ready(&self, _: &Fleet, job: &Job) -> Result<()> {
        if self.handover.is_due() {
            self.handover.run(&self.at.name, job).await?;
            if let Some(row) = &self.row {
                self.handover.delete_managed_groups(row, job).await?;
            }
        }
        match self.waits && self.scaling.expects_nodes(job) {
            true => self.at.arrival().wait(|_| true, job).await,
            false => Ok(()),
        }
    }
}

/// Auto Scaling validates a request with a trial launch, which fails until a new instance profile, template or
/// service-linked role is visible.
fn while_new<T>(result: Result<T>) -> Result<T> {
    let signs = ["Invalid IAM Instance Profile", "launch template does not exist", "service-linked role"];
    signs.into_iter().fold(result, |result, sign| result.retry_on("ValidationError", sign))
}
