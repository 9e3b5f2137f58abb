//! Replaces a self-managed group's outdated instances, and shrinks it, without dropping work.
//!
//! A roll goes in rounds: add nodes, wait until they are Ready, drain as many old ones, terminate
//! those. The size before the round is kept in a tag, so the next apply can finish a round that was
//! cut short without adding nodes a second time.

use eks_engine::{Error, Outcome, Progress, Result, Run};

use super::auto_scaling_group::AutoScalingGroupAt;
use super::drain::restore;
use super::fleet::{Fleet, Instance};
use super::readiness::Members;
use super::sizes::Scaling;
use crate::clients::AwsResult;
use crate::tags::TagChanges;

pub(super) const SIZE_TAG: &str = "terraform-provider-eks/size-before-surge";

pub(super) struct Roll<'a> {
    pub group: &'a AutoScalingGroupAt,
    /// How many nodes a round replaces.
    pub batch: i32,
    pub is_outdated: &'a (dyn Fn(&Instance) -> bool + Sync),
    pub run: &'a Run,
}

impl Fleet {
    fn size_before_surge(&self) -> Option<i32> {
        self.tags.get(SIZE_TAG)?.parse().ok()
    }

    pub(super) fn is_rolling(&self) -> bool {
        self.tags.contains_key(SIZE_TAG)
    }
}

impl Roll<'_> {
    /// The size that the group would have without the nodes that an unfinished round has added.
    fn size_at_rest(&self, fleet: &Fleet) -> i32 {
        let desired = fleet.sizes.desired;
        fleet.size_before_surge().map_or(desired, |before| before.min(desired).max(desired - self.batch))
    }

    /// Replaces every outdated instance. The group ends at the size that `scaling` wants, or that an autoscaler sets
    /// meanwhile.
    pub async fn run(&self, mut fleet: Fleet, scaling: &Scaling) -> Result<()> {
        if fleet.is_rolling() {
            self.restore_wanted_nodes().await?;
        }
        let mut size = scaling.size(self.size_at_rest(&fleet));
        // One extra round covers an instance that was still launching, and the last round finds nothing to do.
        for _ in 0..fleet.instances.len() + 2 {
            let surge = self.batch.min(count(self.outdated(&fleet).count())).min(size);
            if surge == 0 {
                self.resize(&fleet, size).await?;
                return if fleet.is_rolling() { self.note(None).await } else { Ok(()) };
            }
            self.note(Some(size)).await?;
            self.resize(&fleet, size + surge).await?;
            let is_new = |instance: &Instance| !(self.is_outdated)(instance);
            self.group.arrival().wait(is_new, self.run).await?;
            let (surged, members) = self.look().await?;
            let leaving = self.choose_to_terminate(self.outdated(&surged), &members, surge);
            // Outdated instances may have terminated by themselves, and then the group still has the extra nodes.
            let unspent = surge - count(leaving.len());
            fleet = self.retire(&leaving, &members).await?;
            size = (fleet.sizes.desired - unspent).max(fleet.sizes.min);
        }
        Err(Error::new("its new instances are outdated too, so the roll was stopped")
            .advise("Something else may be changing the group or its launch template."))
    }

    /// Puts nodes back in service if an interrupted roll was draining them and they match the arguments again.
    async fn restore_wanted_nodes(&self) -> Result<()> {
        let (kube, (fleet, members)) = (self.group.aws.kube(&self.group.cluster).await?, self.look().await?);
        let wanted = fleet.instances.iter().filter(|instance| !(self.is_outdated)(instance));
        let draining: Vec<_> =
            wanted.filter_map(|instance| members.of(instance)).filter(|node| node.is_withdrawn()).collect();
        for node in draining {
            restore(&kube.client, node, self.run).await?;
        }
        Ok(())
    }

    fn outdated<'f>(&self, fleet: &'f Fleet) -> impl Iterator<Item = &'f Instance> {
        fleet.instances.iter().filter(move |instance| (self.is_outdated)(instance))
    }

    /// Drains nodes before it shrinks the group, because Auto Scaling would terminate nodes with their pods on them.
    async fn resize(&self, fleet: &Fleet, size: i32) -> Result<()> {
        let (aws, name) = (&self.group.aws, &self.group.name);
        let mut desired = fleet.sizes.desired;
        if size < desired && size < count(fleet.instances.len()) {
            let (fleet, members) = self.look().await?;
            let excess = count(fleet.instances.len()).min(fleet.sizes.desired) - size;
            let leaving = self.choose_to_terminate(fleet.instances.iter(), &members, excess);
            desired = self.retire(&leaving, &members).await?.sizes.desired;
        }
        if size == desired {
            return Ok(());
        }
        let request = aws.autoscaling().update_auto_scaling_group().auto_scaling_group_name(name);
        let request = request.desired_capacity(size).max_size(fleet.sizes.max.max(size));
        self.run.retry(|| async { request.clone().send().aws().await }).await?;
        self.until("its new size to show", |fleet| fleet.sizes.desired == size).await.map(drop)
    }

    /// Chooses the instances to terminate. Nodes that are not Ready come first, then outdated ones, then cordoned ones.
    fn choose_to_terminate<'f>(
        &self,
        among: impl Iterator<Item = &'f Instance>,
        members: &Members,
        how_many: i32,
    ) -> Vec<Instance> {
        let mut candidates: Vec<_> = among.cloned().collect();
        candidates.sort_by_cached_key(|instance| {
            let takes_pods = members.of(instance).is_some_and(|member| !member.is_cordoned);
            (members.is_ready(instance), !(self.is_outdated)(instance), takes_pods)
        });
        candidates.truncate(usize::try_from(how_many).unwrap_or_default());
        candidates
    }

    /// Drains and terminates `leaving`, and returns the group without them.
    async fn retire(&self, leaving: &[Instance], members: &Members) -> Result<Fleet> {
        let kube = self.group.aws.kube(&self.group.cluster).await?;
        let nodes: Vec<_> = leaving.iter().filter_map(|instance| members.of(instance)).cloned().collect();
        self.group.drain.run(&kube.client, &nodes, self.run).await?;
        for instance in leaving {
            self.run.retry(|| self.terminate(instance)).await?;
        }
        let is_gone = |fleet: &Fleet| !leaving.iter().any(|instance| has(fleet, instance));
        self.until("the drained instances to leave it", is_gone).await
    }

    /// Checks first that the instance is still there, because after a lost reply a second call could lower the size
    /// twice.
    async fn terminate(&self, instance: &Instance) -> Result<()> {
        let fleet = self.group.arrival().fleet().await?;
        if !has(&fleet, instance) {
            return Ok(());
        }
        self.run.announce(&format!("terminating {} of {}", instance.id, self.group.name));
        let request = self.group.aws.autoscaling().terminate_instance_in_auto_scaling_group();
        let request = request.instance_id(&instance.id);
        let request = request.should_decrement_desired_capacity(fleet.sizes.desired > fleet.sizes.min);
        match request.send().aws().await {
            Err(error) if error.says("ValidationError", "not found") => Ok(()),
            other => other.retry_on("ScalingActivityInProgress", "").map(drop),
        }
    }

    async fn note(&self, size: Option<i32>) -> Result<()> {
        let changes = || TagChanges {
            remove: size.is_none().then(|| SIZE_TAG.to_owned()).into_iter().collect(),
            set: size.map(|size| (SIZE_TAG.to_owned(), size.to_string())).into_iter().collect(),
        };
        self.run.retry(|| self.group.retag(changes())).await
    }

    async fn look(&self) -> Result<(Fleet, Members)> {
        self.run.retry(|| async { self.group.arrival().look().await }).await
    }

    async fn until(&self, what: &str, is_done: impl Fn(&Fleet) -> bool + Sync) -> Result<Fleet> {
        let look = || async {
            let fleet = self.group.arrival().fleet().await?;
            let seen = format!("{} instances, of {} desired", fleet.instances.len(), fleet.sizes.desired);
            Ok(if is_done(&fleet) { Progress::Done(fleet) } else { Progress::Waiting(seen) })
        };
        self.run.wait(what, look).await
    }
}

fn has(fleet: &Fleet, instance: &Instance) -> bool {
    fleet.instances.iter().any(|listed| listed.id == instance.id)
}

fn count(instances: usize) -> i32 {
    i32::try_from(instances).unwrap_or(i32::MAX)
}
