//! Says how many nodes a plan replaces, which its arguments do not show.

use eks_engine::{Remote, Result};
use eks_parts::nodes::fleet::Fleet;
use eks_parts::nodes::launch_template::DEFAULT_HOP_LIMIT;
use eks_parts::nodes::managed_group::ManagedGroupAt;
use eks_parts::text::counted_nodes;

use super::blueprint::LaunchSource;
use super::launch::kept_image;
use super::nodes::Nodes;
use super::outputs::{GROUP, Outputs};
use crate::lifecycle::{Context, Phase, Review};

impl Nodes<'_> {
    pub(super) async fn warn_of_replaced_nodes(
        &self,
        context: &Context,
        prior: Nodes<'_>,
        design: &LaunchSource,
        review: &mut Review,
    ) -> Result<()> {
        let is_successor = self.is_successor(context);
        if context.phase != Phase::Plan
            || !(is_successor || self.exists(context) && self.rolls(context, prior, design))
        {
            return Ok(());
        }
        let (name, count) = (context.prior::<Outputs>().name.unwrap_or_default(), prior.size(context).await?);
        let nodes = counted_nodes(count);
        if is_successor {
            let warning = format!(
                "node group {name:?} cannot take this change in place, so a new group replaces it. The new group starts \
                 at the old one's size. When its nodes are Ready, this drains {nodes} of the old group and deletes it."
            );
            review.warn("", warning);
        } else if count > 0 {
            let percent = self.group.update.max_unavailable_percent.map(|percent| format!("{}%", percent.0));
            let pace = percent.unwrap_or_else(|| self.group.batch().to_string());
            review.warn(
                "",
                format!(
                    "this replaces {nodes} of group {name:?}, {pace} at a time. Every pod on them restarts."
                ),
            );
        }
        Ok(())
    }

    fn rolls(&self, context: &Context, prior: Nodes, design: &LaunchSource) -> bool {
        let (old, new, outputs) = (prior.group, self.group, context.prior::<Outputs>());
        let has_other_launch = match (&design.template, &design.given) {
            (Some(own), _) => own.former_fingerprint.as_ref() != Some(&own.fingerprint),
            (_, Some(given)) => match &old.launch_template {
                Some(former) => {
                    (&*former.id, i64::from(former.version.0)) != (given.id.as_str(), given.number)
                }
                None => outputs.launch_template_id.as_ref() != Some(&given.id),
            },
            _ => false,
        };
        let loses_type = prior.instance_types().iter().any(|it| !self.instance_types().contains(it));
        let loses_place = !self.managed
            && self.given.is_none()
            && (loses_type || !old.subnet_ids.is_subset(&new.subnet_ids));
        let has_other_hop_limit = design.template.is_some()
            && old.metadata.hop_limit.map_or(DEFAULT_HOP_LIMIT, |it| it.0)
                != new.metadata.hop_limit.map_or(DEFAULT_HOP_LIMIT, |it| it.0);
        let has_other_version =
            self.own_image().is_none() && old.kubernetes_version != new.kubernetes_version;
        has_other_launch
            || loses_place
            || has_other_hop_limit
            || has_other_version
            || self.own_image().is_none() && design.image.release != kept_image(context).release
            || context.drift(GROUP).is_some_and(|drift| drift.contains("will be replaced"))
    }

    /// How many nodes the state's group has now.
    async fn size(&self, context: &Context) -> Result<i32> {
        let (aws, outputs) = (context.aws.clone(), context.prior::<Outputs>());
        if !self.managed {
            let fleet = Fleet::find(&aws, &outputs.autoscaling_group_name.unwrap_or_default()).await?;
            return Ok(fleet.map_or(0, |fleet| fleet.sizes.desired));
        }
        let at = ManagedGroupAt {
            aws,
            cluster: self.group.cluster_name.to_string(),
            name: outputs.name.unwrap_or_default(),
        };
        Ok(at.observe().await?.map_or(0, |group| group.sizes.desired))
    }
}
