//! Compares and creates a managed node group, and decides which updates it needs.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use aws_sdk_eks::types::{CapacityTypes, NodegroupScalingConfig, NodegroupStatus};
use eks_engine::{Comparison, Error, Job, Outcome, Part, Progress, Remote, Result};

use super::live::{LiveGroup, Taint};
use super::remote::{ManagedGroupAt, while_busy};
use super::wanted::{ManagedGroup, Pace};
use super::warm_pool::WarmPool;
use crate::clients::AwsResult;
use crate::nodes::field;
use crate::nodes::fleet::Fleet;
use crate::nodes::launch_template::Source;
use crate::nodes::readiness::{Arrival, JOIN_ADVICE, Members};
use crate::nodes::sizes::Sizes;
use crate::tagging::retag_eks;

const REPLACE: &str =
    "Replace the group: change name_prefix, or if it has a name of your own, use `terraform apply -replace`.";

#[async_trait]
impl Part for ManagedGroup {
    type Remote = ManagedGroupAt;

    fn remote(&self) -> &ManagedGroupAt {
        &self.at
    }

    fn compare(&self, live: &LiveGroup, comparison: &mut Comparison) {
        // The sizes run down during a deletion, so they must not be written back to the arguments.
        if live.status == NodegroupStatus::Deleting {
            return comparison.departs(format!("is {}", live.condition()));
        }
        if self.needs_another_try(live) {
            return comparison.departs(format!("is {}, so it will be created again", live.condition()));
        }
        self.scaling.compare(live.sizes, comparison);
        self.mapped.compare(&live.described, comparison);
        comparison.mirror(field::TAINTS, &self.taints, &live.taints);
        match (self.pace(&live.unmodelled).max_unavailable, live.max_unavailable) {
            (Some(wanted), Some(count)) => comparison.mirror(field::MAX_UNAVAILABLE, &wanted, &count),
            (Some(_), None) => {
                comparison.differs_in(field::MAX_UNAVAILABLE, "update.max_unavailable is a percentage")
            }
            (None, _) => {}
        }
        if let Some(Pace::Percent(wanted)) = self.pace {
            match live.max_unavailable_percent() {
                Some(percent) => comparison.mirror(field::MAX_UNAVAILABLE_PERCENT, &wanted, &percent),
                None => comparison
                    .differs_in(field::MAX_UNAVAILABLE_PERCENT, "update.max_unavailable_percent is a count"),
            }
        }
        if let Some(wanted) = self.repairs {
            comparison.mirror(field::NODE_REPAIR, &wanted, &live.repairs());
        }
        if self.repair_rules.as_ref().is_some_and(|wanted| *wanted != live.repair_rules()) {
            comparison.differs_in(field::REPAIR_RULES, "node_repair_rules changed");
        }
        match (&self.warm_pool, live.warm_pool()) {
            (None, _) | (Some(None), None) => {}
            (Some(Some(wanted)), Some(pool)) if wanted.is_met_by(&pool) => {}
            _ => comparison.differs_in(field::WARM_POOL, "warm_pool changed"),
        }
        self.tags.compare(&live.tags, comparison);
        if let Some(release) = &self.release {
            comparison.mirror(field::KUBERNETES_VERSION, &release.version, &live.release.version);
        }
        if let Some(reason) = self.reason_to_roll(live) {
            comparison.differs(reason);
        }
        self.warn_of_template(live, comparison);
        if !live.issues.is_empty() {
            comparison.warn(format!("is {}", live.condition()));
        }
    }

    /// Checks the fixed fields. They can differ only if a create was killed and is resumed with other arguments.
    async fn prepare(&self, live: Option<&LiveGroup>) -> Result<()> {
        self.handover.prepare().await?;
        let Some(live) = live.filter(|live| !self.needs_another_try(live)) else { return Ok(()) };
        let as_set = |types: &[String]| types.iter().cloned().collect::<BTreeSet<_>>();
        let has_types =
            live.instance_types.is_empty() || as_set(&live.instance_types) == as_set(&self.instance_types);
        let fixed = [
            ("subnets", live.subnet_ids == self.subnet_ids),
            ("instance types", has_types),
            ("capacity type", live.is_spot == self.is_spot),
            ("role", live.role_arn.rsplit('/').next() == Some(self.role.name())),
            (
                "image type",
                live.ami_type == if self.release.is_some() { self.ami_type.name } else { "CUSTOM" },
            ),
        ];
        match fixed.into_iter().find(|(_, agrees)| !agrees) {
            Some((what, _)) => Err(Error::new(format!("it exists, and EKS cannot change its {what}"))
                .advise("First apply the arguments that it was created with, or delete it in EKS.")),
            None => Ok(()),
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let Sizes { min, max, desired } = self.scaling.start;
        let sizes = NodegroupScalingConfig::builder().min_size(min).max_size(max).desired_size(desired);
        let former = self.handover.managed_groups().await?.into_iter().next();
        let kept = former.map(|(_, live)| live.unmodelled).unwrap_or_default();
        let launch = self.template.as_ref().and_then(Source::launch).unwrap_or_default();
        let capacity_type = match (self.is_spot, launch.capacity.is_block) {
            (true, _) => CapacityTypes::Spot,
            (false, true) => CapacityTypes::CapacityBlock,
            (false, false) => CapacityTypes::OnDemand,
        };
        let warm_pool = match &self.warm_pool {
            Some(wanted) => wanted.as_ref().map(|pool| WarmPool::request(Some(pool))),
            None => kept.warm_pool.clone(),
        };
        let request = self.at.aws.eks().create_nodegroup().cluster_name(&self.at.cluster);
        let request = self
            .mapped
            .create(request)
            .nodegroup_name(&self.at.name)
            .node_role(self.role.to_string())
            .set_subnets(Some(self.subnet_ids.iter().cloned().collect()))
            .set_instance_types(launch.instance_type.is_none().then(|| self.instance_types.clone()))
            .capacity_type(capacity_type)
            .set_launch_template(self.latest_template())
            .set_ami_type(self.release.as_ref().map(|_| self.ami_type.name.into()))
            .set_version(self.release.as_ref().map(|release| release.version.clone()))
            .set_release_version(self.release.as_ref().and_then(|release| release.name.clone()))
            .scaling_config(sizes.build())
            .update_config(self.pace(&kept))
            .set_node_repair_config(self.repair(&kept))
            .set_warm_pool_config(warm_pool)
            .set_taints(Some(self.taints.iter().map(Taint::request).collect()))
            .set_tags(Some(self.tags.with_owner_tag(&job.owner_tag).into_iter().collect()));
        self.scaling.begin(0);
        self.is_requested.store(true, Ordering::Relaxed);
        // A new role or template takes a moment to reach EKS.
        let signs = ["cannot be found", "could not be found", "were not found in the trust"];
        let created = while_busy(request.send().aws().await);
        signs
            .into_iter()
            .fold(created, |created, sign| created.retry_on("InvalidParameterException", sign))?;
        self.await_created(false, job).await.map(drop)
    }

    async fn update(&self, live: &LiveGroup, job: &Job) -> Result<()> {
        if self.needs_another_try(live) {
            self.at.delete(live, job).await?;
            return self.create(job).await;
        }
        let rolls = self.reason_to_roll(live).is_some();
        if rolls && self.has_lost_template(live) {
            return Err(
                Error::new("EKS cannot update it, since its launch template was deleted").advise(REPLACE)
            );
        }
        self.scaling.begin(live.sizes.desired);
        retag_eks(&self.at.aws, &live.arn, self.tags.changes(&live.tags)).await?;
        self.reconfigure(live, &self.changes(live), job).await?;
        self.scaling.resized();
        if rolls { self.roll(live, job).await } else { Ok(()) }
    }

    async fn await_ready(&self, _: &LiveGroup, job: &Job) -> Result<()> {
        if self.handover.is_due() {
            let has_none = || Error::new("EKS shows no Auto Scaling group for it");
            let group = self.await_created(true, job).await?.auto_scaling_group.ok_or_else(has_none)?;
            self.handover.run(&group, job).await?;
        }
        if !self.scaling.expects_nodes(job) {
            return Ok(());
        }
        let live = self.await_created(self.waits, job).await?;
        let (Some(group), true) = (&live.auto_scaling_group, self.waits) else { return Ok(()) };
        let (aws, cluster) = (&self.at.aws, &self.at.cluster);
        // A managed group does not require access to the cluster. Without access, rely on the status that EKS reports.
        if let Err(error) = async { Members::list(&aws.kube(cluster).await?.client).await }.await {
            tracing::warn!("cannot see whether the nodes of {} are Ready: {error}", self.at.title());
            return Ok(());
        }
        Arrival { aws, cluster, group }.wait(|_| true, job).await
    }
}

impl ManagedGroup {
    fn warn_of_template(&self, live: &LiveGroup, comparison: &mut Comparison) {
        let own = self.template.as_ref().and_then(Source::own);
        let (Some(template), Some(used)) = (own, &live.template) else { return };
        let user_data = |number| template.launch(number).map(|launch| &launch.user_data);
        if self.has_lost_template(live) {
            comparison
                .warn(format!("its launch template was deleted, so EKS can no longer update it. {REPLACE}"));
        } else if self.release.is_none()
            && self.reason_to_roll(live).is_none()
            && user_data(template.number(used)) != user_data(template.latest)
        {
            comparison.warn(
                "new nodes still get earlier user data, which may contain a certificate authority that the \
                 cluster no longer uses. EKS can only update it by replacing every node. To do that, change \
                 update.trigger.",
            );
        }
    }

    /// Waits until EKS has created the group or, if `fully` is false, until the group has its Auto Scaling group.
    async fn await_created(&self, fully: bool, job: &Job) -> Result<LiveGroup> {
        job.wait("EKS to create it", || async {
            let gone = || Error::new("it has been deleted meanwhile");
            let live = self.at.observe().await?.ok_or_else(gone)?;
            // EKS rewrites the role's row, and maps the role as a Linux node if the template names the image.
            if let Some(row) = &self.row {
                row.restore().await?;
            }
            let is_far_enough = !fully && live.auto_scaling_group.is_some();
            match live.status {
                NodegroupStatus::CreateFailed => Err(Error::new(self.diagnosis(&live).await)),
                NodegroupStatus::Creating if !is_far_enough => {
                    Ok(Progress::Waiting(self.diagnosis(&live).await))
                }
                _ => Ok(Progress::Done(live)),
            }
        })
        .await
    }

    async fn diagnosis(&self, live: &LiveGroup) -> String {
        let state = format!("it is {}", live.condition());
        let Some(group) = &live.auto_scaling_group else { return state };
        match Fleet::launch_failure(&self.at.aws, group).await {
            Ok(Some(failure)) if !state.contains(failure.trim_end_matches('.')) => {
                format!("{state}; the latest scaling activity failed: {failure}")
            }
            Ok(Some(_)) => state,
            _ => format!("{state}. {JOIN_ADVICE}"),
        }
    }
}
