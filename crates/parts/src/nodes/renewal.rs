//! Replaces all the nodes of a group, and leaves the group as its resource wants it.

use std::fmt;

use eks_engine::{Claim, Error, Progress, Remote, Result, Run};
use futures::future::try_join;

use super::auto_scaling_group::{AutoScalingGroupAt, cluster_tag};
use super::drain::Drain;
use super::fleet::{Fleet, Instance};
use super::launch_template::{LaunchTemplateAt, LiveTemplate};
use super::managed_group::{LiveGroup, ManagedGroupAt};
use super::roll::Roll;
use super::sizes::Scaling;
use crate::clients::Aws;
use crate::text::counted_nodes;

pub struct Renewal {
    name: String,
    /// The Auto Scaling group that has the nodes, also for a managed group.
    at: AutoScalingGroupAt,
    fleet: Fleet,
    managed: Option<Managed>,
}

struct Managed {
    at: ManagedGroupAt,
    live: LiveGroup,
    template_at: LaunchTemplateAt,
    template: LiveTemplate,
}

impl Renewal {
    /// `generated` is the name of the Auto Scaling group that this provider creates for a self-managed group `name`.
    pub async fn of_group(
        aws: &Aws,
        cluster: &str,
        [name, generated]: [&str; 2],
        drain: Drain,
    ) -> Result<Self> {
        let cluster = aws.cluster(cluster).await?.name.clone();
        let at = ManagedGroupAt { aws: aws.clone(), cluster: cluster.clone(), name: name.to_owned() };
        let managed = match at.observe().await? {
            Some(live) => Some(Managed::new(at, live).await?),
            None => None,
        };
        let mut group =
            managed.as_ref().map_or(generated, |it| it.live.auto_scaling_group.as_deref().unwrap_or(name));
        let mut fleet = Fleet::find(aws, group).await?;
        if fleet.is_none() && managed.is_none() {
            (group, fleet) = (name, Fleet::find(aws, name).await?);
        }
        let fleet =
            fleet.filter(|fleet| managed.is_some() || fleet.tags.contains_key(&cluster_tag(&cluster).0));
        let fleet = fleet.ok_or_else(|| {
            Error::not_yet(format!("cluster {cluster:?} has no node group {name:?}")).at("name")
        })?;
        if let Some(owner) = fleet.tags.get("eks:nodegroup-name").filter(|_| managed.is_none()) {
            let error = Error::new(format!("{name:?} is the Auto Scaling group of a managed node group"));
            return Err(error.advise(format!("Write {owner:?}.")).at("name"));
        }
        let at = AutoScalingGroupAt { aws: aws.clone(), cluster, name: group.to_owned(), drain };
        Ok(Self { name: name.to_owned(), at, fleet, managed })
    }

    /// `batch` is how many nodes of a self-managed group are replaced at a time.
    pub async fn run(&self, batch: i32, run: &Run) -> Result<()> {
        run.announce(&format!("replacing {self}"));
        if self.fleet.instances.is_empty() {
            return Ok(());
        }
        match &self.managed {
            Some(managed) => drop(try_join(managed.roll(self.at.drain.force, run), self.follow(run)).await?),
            None => self.roll_ourselves(batch, run).await?,
        }
        run.announce(&format!("replaced {self}"));
        Ok(())
    }

    fn is_old(&self, instance: &Instance) -> bool {
        self.fleet.instances.iter().any(|old| old.id == instance.id)
    }

    /// Waits until none of the former nodes is left.
    async fn follow(&self, run: &Run) -> Result<()> {
        run.wait("the old nodes to leave", || async {
            let fleet = self.at.arrival().fleet().await?;
            let (left, all) =
                (fleet.instances.iter().filter(|it| self.is_old(it)).count(), self.fleet.instances.len());
            Ok(if left == 0 {
                Progress::Done(())
            } else {
                Progress::Waiting(format!("{} of {all} are replaced", all - left))
            })
        })
        .await
    }

    /// If this is interrupted, the group's tag of an unfinished round makes the next apply restore its size.
    async fn roll_ourselves(&self, batch: i32, run: &Run) -> Result<()> {
        let fleet = run.retry(|| async { self.at.arrival().fleet().await }).await?;
        let roll = Roll { group: &self.at, batch, is_outdated: &|instance| self.is_old(instance), run };
        let scaling = Scaling::new(fleet.sizes, false);
        roll.run(fleet, &scaling).await?;
        run.retry(|| self.at.restore_max_size(scaling.start.max)).await
    }
}

impl fmt::Display for Renewal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of group {:?}", counted_nodes(self.fleet.instances.len()), self.name)
    }
}

impl Managed {
    /// EKS replaces nodes only for another image or another version of their launch template.
    async fn new(at: ManagedGroupAt, live: LiveGroup) -> Result<Self> {
        let unfit = |why: &str| {
            Error::new(format!(
                "EKS rolls {} only for a new version of its launch template, and {why}",
                at.title()
            ))
            .advise("Change `update.trigger` on its resource, or the version of your own template.")
            .at("name")
        };
        let used = live.template.as_ref().ok_or_else(|| unfit("it has no template"))?;
        let template_at = LaunchTemplateAt { aws: at.aws.clone(), name: used.name.clone() };
        let template = template_at.observe().await?.filter(|template| {
            template.id == used.id && template_at.claim(template).has_owner_of(&Claim::from_tags(&live.tags))
        });
        let template = template.filter(LiveTemplate::is_latest_ours);
        let template =
            template.ok_or_else(|| unfit("this provider has not written the template's latest version"))?;
        Ok(Self { at, live, template_at, template })
    }

    async fn roll(&self, force: bool, run: &Run) -> Result<()> {
        let number = run.retry(|| self.template_at.repeat_latest(&self.template)).await?;
        run.retry(|| self.template_at.set_default(&self.template, number)).await?;
        self.at.roll_to(&self.live, (&self.template.id, number), force, run).await
    }
}
