//! EKS's two kinds of update to a node group, one at a time.

use aws_sdk_eks::operation::update_nodegroup_version::builders::UpdateNodegroupVersionFluentBuilder;
use aws_sdk_eks::types::{
    LaunchTemplateSpecification, NodeRepairConfig, NodegroupScalingConfig, NodegroupUpdateConfig, Update,
    UpdateStatus, UpdateTaintsPayload,
};
use eks_engine::{Comparison, Error, Job, Progress, Result, Run};

use super::live::{LiveGroup, Taint, Unmodelled};
use super::remote::{ManagedGroupAt, while_busy};
use super::wanted::{ManagedGroup, Pace};
use super::warm_pool::WarmPool;
use crate::clients::AwsResult;
use crate::nodes::field::{self, any};
use crate::nodes::image::ImageRelease;

/// What to do about a failed update, by EKS's code for the failure.
const REMEDIES: [(&str, &str); 2] = [
    (
        "PodEvictionFailure",
        "A pod would not leave its node: `kubectl get pdb -A` shows which disruption budget allows no \
         disruption. Make room in it or set update.force = true, and apply again.",
    ),
    ("NodeCreationFailure", "The new nodes did not join, and the old ones were kept."),
];

impl ManagedGroup {
    /// Sizes, labels, taints, repairs, the warm pool and the pace of rolls. None of them replaces a node.
    pub(super) async fn reconfigure(&self, live: &LiveGroup, changes: &Comparison, job: &Job) -> Result<()> {
        let sizes = self.size_changes(live);
        let mapped = self.mapped.changed(changes);
        let taints = changes.includes(field::TAINTS).then(|| self.taint_changes(live));
        let pace = (changes.includes(field::MAX_UNAVAILABLE)
            || changes.includes(field::MAX_UNAVAILABLE_PERCENT))
        .then(|| self.pace(&live.unmodelled));
        let repair = self
            .repair(&live.unmodelled)
            .filter(|_| changes.includes(field::NODE_REPAIR) || changes.includes(field::REPAIR_RULES));
        let warm_pool = self.warm_pool.as_ref().filter(|_| changes.includes(field::WARM_POOL));
        let warm_pool = warm_pool.map(|pool| WarmPool::request(pool.as_ref()));
        let has_settings = pace.is_some() || repair.is_some() || warm_pool.is_some();
        if sizes.is_none() && mapped.is_empty() && taints.is_none() && !has_settings {
            return Ok(());
        }
        let request = self.at.aws.eks().update_nodegroup_config().cluster_name(&self.at.cluster);
        let request = request.nodegroup_name(&self.at.name).set_scaling_config(sizes).set_update_config(pace);
        let request = self.mapped.update(
            request.set_taints(taints).set_node_repair_config(repair).set_warm_pool_config(warm_pool),
            &live.described,
            &mapped,
        );
        let reply = while_busy(request.send().aws().await)?;
        self.at.await_update(reply.update, job).await
    }

    /// A percentage stays until the arguments give another pace.
    pub(super) fn pace(&self, current: &Unmodelled) -> NodegroupUpdateConfig {
        let mut config = current.update.clone().unwrap_or_else(|| NodegroupUpdateConfig::builder().build());
        let pace = self.pace.or(config.max_unavailable_percentage.map(Pace::Percent));
        (config.max_unavailable, config.max_unavailable_percentage) = match pace.unwrap_or(Pace::Count(1)) {
            Pace::Count(count) => (Some(count), None),
            Pace::Percent(percent) => (None, Some(percent)),
        };
        config
    }

    /// Thresholds that were set elsewhere stay for as long as repairs are on.
    pub(super) fn repair(&self, current: &Unmodelled) -> Option<NodeRepairConfig> {
        let Some(is_on) = self.repairs else { return current.repair.clone() };
        if let Some(rules) = self.repair_rules.as_ref().filter(|_| is_on) {
            return Some(rules.request());
        }
        let kept = current.repair.clone().filter(|config| is_on && config.enabled == Some(true));
        Some(kept.unwrap_or_else(|| NodeRepairConfig::builder().enabled(is_on).build()))
    }

    /// The desired size is sent only if it has to change, so as not to undo an autoscaler's work.
    fn size_changes(&self, live: &LiveGroup) -> Option<NodegroupScalingConfig> {
        let (wanted, size) = (self.scaling.start, self.scaling.size(live.sizes.desired));
        let sizes = NodegroupScalingConfig::builder().min_size(wanted.min).max_size(wanted.max);
        let sizes = sizes.set_desired_size(Some(size).filter(|size| *size != live.sizes.desired));
        ((wanted.min, wanted.max, size) != (live.sizes.min, live.sizes.max, live.sizes.desired))
            .then(|| sizes.build())
    }

    fn taint_changes(&self, live: &LiveGroup) -> UpdateTaintsPayload {
        let is_wanted =
            |old: &Taint| self.taints.iter().any(|new| (&new.key, &new.effect) == (&old.key, &old.effect));
        let changes = UpdateTaintsPayload::builder()
            .set_add_or_update_taints(any(self.taints.difference(&live.taints).map(Taint::request)))
            .set_remove_taints(any(live.taints.iter().filter(|old| !is_wanted(old)).map(Taint::request)));
        changes.build()
    }

    /// Asks EKS to replace every node. Unless it is given a version and a release, EKS would use the cluster's version
    /// and the newest image.
    pub(super) async fn roll(&self, live: &LiveGroup, job: &Job) -> Result<()> {
        let release = self.release.as_ref().map(|wanted| match wanted.is_newer_than(&live.release) {
            true => wanted,
            false => &live.release,
        });
        let request = self.at.roll_request(self.latest_template(), release, self.force);
        let reply = while_busy(request.send().aws().await)?;
        self.at.await_update(reply.update, job).await
    }
}

impl ManagedGroupAt {
    fn roll_request(
        &self,
        template: Option<LaunchTemplateSpecification>,
        release: Option<&ImageRelease>,
        force: bool,
    ) -> UpdateNodegroupVersionFluentBuilder {
        let request = self.aws.eks().update_nodegroup_version().cluster_name(&self.cluster);
        request
            .nodegroup_name(&self.name)
            .set_launch_template(template)
            .set_version(release.map(|release| release.version.clone()))
            .set_release_version(release.and_then(|release| release.name.clone()))
            .force(force)
    }

    /// Rolls the group to a version of its template, given by id and number, with the image that it has.
    pub(in crate::nodes) async fn roll_to(
        &self,
        live: &LiveGroup,
        (id, number): (&str, i64),
        force: bool,
        run: &Run,
    ) -> Result<()> {
        // With an image of the user's own, EKS refuses a version and a release.
        let release = Some(&live.release).filter(|_| live.ami_type != "CUSTOM");
        let template = LaunchTemplateSpecification::builder().id(id).version(number.to_string()).build();
        let request = self.roll_request(Some(template), release, force);
        let reply = run.retry(|| async { while_busy(request.clone().send().aws().await) }).await?;
        self.await_update(reply.update, run).await
    }

    async fn await_update(&self, update: Option<Update>, run: &Run) -> Result<()> {
        let request = self.aws.eks().describe_update().name(&self.cluster).nodegroup_name(&self.name);
        let request = request.set_update_id(update.and_then(|update| update.id));
        run.wait("EKS to update it", || async {
            let update = request.clone().send().aws().await?.update;
            match update.as_ref().and_then(|update| Some((update.status()?, update))) {
                Some((UpdateStatus::Successful, _)) => Ok(Progress::Done(())),
                Some((UpdateStatus::Failed | UpdateStatus::Cancelled, update)) => Err(failure(update)),
                _ => Ok(Progress::Waiting("the update is in progress, and EKS continues with it".to_owned())),
            }
        })
        .await
    }
}

fn failure(update: &Update) -> Error {
    let reasons = update.errors().iter().map(|error| {
        let code = error.error_code().map_or("Unknown", |code| code.as_str());
        let about = error.resource_ids().iter().map(|id| format!(" [{id}]")).collect::<String>();
        format!("{code}: {}{about}", error.error_message().unwrap_or_default())
    });
    let reasons = reasons.collect::<Vec<_>>().join("; ");
    let error = Error::new(format!("EKS could not finish the update: {reasons}"));
    let remedies = REMEDIES.iter().filter(|(code, _)| reasons.contains(code));
    remedies.fold(error, |error, (_, remedy)| error.advise(remedy))
}
