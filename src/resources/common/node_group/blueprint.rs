//! The parts of a node group, in their order: role and access, Windows support, launch template, group.

use std::collections::BTreeSet;
use std::sync::Arc;

use eks_engine::{Graph, PartId, Remote, Result, Seen, setting};
use eks_parts::access::entry::EntryAt;
use eks_parts::access::node_row::NodeRowAt;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::terms::AuthenticationMode;
use eks_parts::nodes::auto_scaling_group::{AutoScalingGroup, AutoScalingGroupAt, cluster_tag};
use eks_parts::nodes::fleet::Fleet;
use eks_parts::nodes::handover::Handover;
use eks_parts::nodes::hardware::Efa;
use eks_parts::nodes::image::{Image, ImageRelease};
use eks_parts::nodes::instance_profile::{InstanceProfile, InstanceProfileAt};
use eks_parts::nodes::launch_template::{
    GivenTemplate, LaunchTemplate, LaunchTemplateAt, Source, Standard, TemplateVersion,
};
use eks_parts::nodes::managed_group::{LiveGroup, ManagedGroup, ManagedGroupAt, Pace};
use eks_parts::nodes::placement_group::{PlacementGroup, PlacementGroupAt, Strategy};
use eks_parts::nodes::sizes::Scaling;
use eks_policy::RoleArn;
use futures::future::{OptionFuture, join};

use super::arguments::{CapacityType, GROUP_TAGS, Group};
use super::launch::{ImageChoice, kept_image, latest_image, look_up_image_early};
use super::nodes::Nodes;
use super::outputs::{GROUP, Outputs, TEMPLATE};
use super::user_data;
use crate::lifecycle::{Blueprint, Context, Phase, ResourceType};
use crate::resources::common::naming::Naming;
use crate::resources::common::node_role::{self, NodeRole};
use crate::resources::common::role::PriorRole;
use crate::resources::common::windows_support;
use crate::schema::Stored;

/// The longest name of a launch template or an instance profile. An Auto Scaling group's name could be longer.
const NAME_LENGTH: usize = 128;
const INSTANCE_PROFILE: &str = "instance_profile";
const PLACEMENT_GROUP: &str = "placement_group";

/// What the nodes will be launched from.
pub struct LaunchSource {
    pub image: Image,
    /// `None` with a template of the user's, and for an imported group that was created without one.
    pub template: Option<LaunchTemplate>,
    pub given: Option<Arc<GivenTemplate>>,
}

/// The source of the generated names of a group's parts.
pub fn naming(aws: &Aws, cluster: &str, name: &str) -> Naming {
    Naming::new(&aws.account().region, cluster).and(["nodegroup", name])
}

/// The name of a group's launch template, and of its Auto Scaling group if it is self-managed.
pub fn part_name(aws: &Aws, cluster: &str, name: &str) -> String {
    naming(aws, cluster, name).labelled(name, NAME_LENGTH)
}

pub fn role_label(name: &str) -> String {
    format!("{name}-nodes")
}

/// A cluster placement group is tied to one zone, so other subnets get another group.
pub fn placement_group_name(
    naming: &Naming,
    name: &str,
    strategy: Strategy,
    subnets: &BTreeSet<String>,
) -> String {
    naming.and([strategy]).and(subnets).labelled(name, NAME_LENGTH)
}

/// A group's arguments together with what they resolve to.
struct Layout<'a> {
    nodes: Nodes<'a>,
    prior: Option<Nodes<'a>>,
    prior_outputs: Stored<Outputs>,
    context: &'a Context,
    cluster: &'a Cluster,
    name: String,
    version: String,
    image: Image,
    /// See [`ImageChoice::is_settled`].
    is_image_settled: bool,
    efa: Option<Efa>,
    role: RoleArn,
    /// The role's part, unless the user brought the role, and the part that gives the role access to the cluster.
    role_parts: (Option<PartId>, PartId),
}

impl Nodes<'_> {
    /// `complete` turns the outputs that all groups share into the resource's. It is told whether they are being read,
    /// and have yet to be looked at.
    pub async fn blueprint<R: ResourceType<Design = LaunchSource>>(
        self,
        context: &Context,
        prior: Option<Nodes<'_>>,
        complete: impl Fn(Outputs, bool) -> R::Outputs + Send + Sync + 'static,
    ) -> Result<Blueprint<R>> {
        let (cluster, ()) =
            join(context.aws.cluster(&self.group.cluster_name), look_up_image_early(context)).await;
        let (cluster, mut graph) = (cluster?, Graph::default());
        let layout = Layout::resolve(self, prior, context, &cluster, &mut graph).await?;
        let (role, access) = layout.role_parts;
        let mut earlier = vec![access];
        let support = self
            .is_windows()
            .then(|| windows_support::place(&mut graph, context, &cluster, self.prefix_delegation));
        let (support, template) = join(OptionFuture::from(support), layout.template()).await;
        earlier.extend(support.transpose()?.into_iter().flatten());
        if !self.managed && self.given.is_none() {
            earlier.push(graph.add(INSTANCE_PROFILE, layout.instance_profile()).after(role).id());
        }
        let placement = layout.placement_group().map(|group| graph.add(PLACEMENT_GROUP, group).id());
        let (image, given) = (layout.image.clone(), self.given.cloned());
        let design = LaunchSource { image, template: template?, given };
        let template = design.template.clone().map(|template| {
            let placed = graph.add(TEMPLATE, template).after(placement);
            earlier.push(placed.id());
            Source::Own(placed.seen(), layout.standard())
        });
        let template = template.or(design.given.clone().map(Source::Given));
        layout.hand_over(&mut graph);

        let (handover, scaling) = layout.handover().await?;
        // After a failure the state still describes the old group, so it must get no value of the new one.
        let mirrors = !self.is_successor(context);
        let (group, tagged, managed) = match &template {
            Some(template) if !self.managed => {
                let group = layout.auto_scaling_group(template.clone(), handover, scaling);
                let placed = graph.add(GROUP, group).after(earlier);
                let placed = if mirrors { placed.mirrors("") } else { placed };
                (placed.id(), layout.auto_scaling_group_at().name, None)
            }
            _ => {
                let placed = graph
                    .add(GROUP, layout.managed_group(template.clone(), handover, scaling))
                    .after(earlier);
                let placed = if mirrors { placed.mirrors("") } else { placed };
                (placed.id(), layout.name.clone(), Some(placed.seen()))
            }
        };
        if let Some(tags) = self.group_tags(context, tagged, layout.efa) {
            graph.add(GROUP_TAGS, tags).after([group]);
        }
        let id = format!("{}/{}", cluster.name, layout.name);
        let outputs = layout.outputs(layout.latest_image().await?, template, managed, complete);
        Ok(Blueprint::new(id, graph, design, outputs))
    }
}

impl<'a> Layout<'a> {
    /// Adds the role to `graph`, because the other parts depend on it.
    async fn resolve(
        nodes: Nodes<'a>,
        prior: Option<Nodes<'a>>,
        context: &'a Context,
        cluster: &'a Cluster,
        graph: &mut Graph,
    ) -> Result<Self> {
        let (name, version) = (nodes.name(context), nodes.version(cluster));
        let ImageChoice { image, is_settled } = nodes.image(context, prior, &version).await?;
        let prior_outputs = context.prior::<Outputs>();
        let wanted = NodeRole {
            attribute: "node_role",
            prior: PriorRole::new(
                context.prior::<Group>().node_role.choice,
                prior_outputs.node_role_arn.clone(),
            ),
            naming: &naming(&context.aws, &cluster.name, &name),
            label: &role_label(&name),
            nodes: "the nodes of a node group".to_owned(),
            kind: nodes.kind(),
            extra_policies: Vec::new(),
        };
        let (role, access) = node_role::place(graph, context, cluster, &nodes.group.node_role, wanted)?;
        let role_parts = (role.part, access);
        Ok(Self {
            nodes,
            prior,
            prior_outputs,
            context,
            cluster,
            name,
            version,
            image,
            is_image_settled: is_settled,
            efa: nodes.adapters(context).await?,
            role: role.arn,
            role_parts,
        })
    }
}

impl Layout<'_> {
    fn is_imported(&self) -> bool {
        self.prior.is_some() && self.context.is_imported()
    }

    /// The former parts that the user's template or an imported one still needs are kept, and no longer managed.
    fn hand_over(&self, graph: &mut Graph) {
        let (hardware, parts) = (&self.nodes.group.hardware, self.context.prior_parts());
        if self.is_imported() && !hardware.has_placement() {
            graph.hand_over(PLACEMENT_GROUP);
        }
        let given = self.nodes.given;
        if given.is_some_and(|given| self.prior_outputs.launch_template_id.as_ref() == Some(&given.id)) {
            graph.hand_over(TEMPLATE);
        }
        let placement = given
            .map_or(hardware.placement_group.as_deref(), |it| it.launch.capacity.placement_group.as_deref());
        let profile = given.and_then(|it| it.launch.instance_profile.as_deref());
        for (part, name) in [(PLACEMENT_GROUP, placement), (INSTANCE_PROFILE, profile)] {
            if name.zip(parts.get(part)).is_some_and(|(name, reference)| reference.ends_with(name)) {
                graph.hand_over(part);
            }
        }
    }

    /// An imported group's parts keep the names that they came with.
    fn kept_name(&self, kept: &Option<String>) -> String {
        kept.clone().unwrap_or_else(|| part_name(&self.context.aws, &self.cluster.name, &self.name))
    }

    /// A new group that replaces this one keeps the launch template, including anything that was imported with it. EKS
    /// cannot add a template to a group that was created without one.
    fn template_name(&self) -> Option<String> {
        if self.nodes.given.is_some() {
            return None;
        }
        if self.prior.is_some_and(|prior| prior.group.launch_template.is_some()) {
            return Some(self.kept_name(&None));
        }
        let has_none =
            self.nodes.managed && self.prior.is_some() && self.prior_outputs.launch_template_name.is_none();
        (!has_none || self.nodes.is_successor(self.context))
            .then(|| self.kept_name(&self.prior_outputs.launch_template_name))
    }

    fn managed_group_at(&self) -> ManagedGroupAt {
        ManagedGroupAt {
            aws: self.context.aws.clone(),
            cluster: self.cluster.name.clone(),
            name: self.name.clone(),
        }
    }

    fn auto_scaling_group_at(&self) -> AutoScalingGroupAt {
        AutoScalingGroupAt {
            aws: self.context.aws.clone(),
            cluster: self.cluster.name.clone(),
            name: match self.nodes.is_successor(self.context) {
                true => part_name(&self.context.aws, &self.cluster.name, &self.name),
                false => self.kept_name(&self.prior_outputs.autoscaling_group_name),
            },
            drain: self.nodes.group.drain(),
        }
    }

    fn fingerprint(&self) -> String {
        self.nodes.fingerprint(self.cluster, &self.image, &self.role, self.nodes.optional_inputs())
    }

    /// What an import has found and the configuration omits stays in the template, so it replaces no node.
    fn former_fingerprint(&self) -> Option<String> {
        let (prior, role) = (self.prior?, self.prior_outputs.node_role_arn.as_ref()?.parse().ok()?);
        let (mut optional, given) = (prior.optional_inputs(), self.nodes.optional_inputs());
        optional.retain(|(name, _)| !self.is_imported() || given.iter().any(|(each, _)| each == name));
        let is_comparable = prior.group.launch_template.is_none();
        is_comparable.then(|| prior.fingerprint(self.cluster, &kept_image(self.context), &role, optional))
    }

    /// The arguments of the latest apply.
    fn applied(&self) -> Option<&Group> {
        self.prior.filter(|_| !self.is_imported()).map(|prior| prior.group)
    }

    fn placement_group(&self) -> Option<PlacementGroup> {
        let (aws, strategy) = (self.context.aws.clone(), self.nodes.group.hardware.placement_strategy?);
        let naming = naming(&aws, &self.cluster.name, &self.name);
        let name = placement_group_name(&naming, &self.name, strategy, &self.nodes.group.subnets());
        Some(PlacementGroup { at: PlacementGroupAt { aws, name }, strategy, tags: self.context.tags.clone() })
    }

    fn standard(&self) -> Standard {
        let sets_hop_limit = |nodes: Nodes| nodes.group.metadata.hop_limit.is_some();
        let includes_hop_limit = sets_hop_limit(self.nodes) || self.prior.is_some_and(sets_hop_limit);
        let fingerprint = self.fingerprint();
        // The refresh that follows an import has no role in its state yet, and so no former fingerprint.
        let is_kept =
            self.context.phase == Phase::Read || self.former_fingerprint().as_ref() == Some(&fingerprint);
        let is_as_imported = self.context.is_imported() && is_kept;
        Standard { fingerprint, includes_hop_limit, is_as_imported }
    }

    /// The first apply after an import does not resize the group, because `desired_size` is only a starting size.
    async fn handover(&self) -> Result<(Handover, Scaling)> {
        let group = self.nodes.group;
        let own = match self.nodes.managed {
            true => self.managed_group_at().reference(),
            false => self.auto_scaling_group_at().reference(),
        };
        let handover = Handover {
            aws: self.context.aws.clone(),
            cluster: self.cluster.name.clone(),
            former_parts: self
                .context
                .prior_parts()
                .into_values()
                .filter(|reference| *reference != own)
                .collect(),
            drain: group.drain(),
            batch: group.batch(),
        };
        let is_changed = self.prior.is_some_and(|prior| {
            group.desired_size.is_some() && group.desired_size != prior.group.desired_size
        });
        let former_size = if self.context.phase == Phase::Apply { handover.size().await? } else { None };
        Ok((
            handover,
            Scaling::new(group.sizes(), is_changed && !self.is_imported()).taking_over(former_size),
        ))
    }

    /// Another role gets another profile, so that the old nodes keep theirs until they are drained.
    fn instance_profile(&self) -> InstanceProfile {
        let aws = self.context.aws.clone();
        let naming = naming(&aws, &self.cluster.name, &self.name).and([self.role.name()]);
        let at = InstanceProfileAt { aws, name: naming.labelled(&self.name, NAME_LENGTH) };
        InstanceProfile { at, role: self.role.clone(), tags: self.context.tags.clone() }
    }

    /// Whether the nodes keep their image release. The fingerprint does not cover an image that EKS chooses.
    fn keeps_release(&self) -> bool {
        let has_version = self.prior_outputs.kubernetes_version.as_ref() == Some(&self.version);
        self.image.release == kept_image(self.context).release
            && (has_version || !self.nodes.is_bootstrapped_by_eks())
    }

    async fn template(&self) -> Result<Option<LaunchTemplate>> {
        let (nodes, context) = (self.nodes, self.context);
        let Some(name) = self.template_name() else { return Ok(None) };
        let mut launch = nodes.launch(context, self.cluster, &self.image);
        launch.instance_profile = (!nodes.managed).then(|| self.instance_profile().at.name);
        launch.capacity.efa = self.efa;
        if let Some(group) = self.placement_group() {
            launch.capacity.placement_group = Some(group.at.name);
        }
        let before = self.former_fingerprint();
        let Standard { fingerprint, includes_hop_limit, .. } = self.standard();
        let keeps_nodes = before.as_ref() == Some(&fingerprint) && self.keeps_release();
        let mut types = nodes.instance_types();
        Ok(Some(LaunchTemplate {
            at: LaunchTemplateAt { aws: context.aws.clone(), name },
            launch,
            devices: nodes.ami_type.family.devices(),
            lists_volumes: !nodes.group.hardware.volumes.is_empty(),
            instance_name: format!("{}-{}", self.cluster.name, self.name),
            sole_instance_type: types.pop().filter(|_| nodes.managed && types.is_empty()),
            former_user_data: user_data::render_in_line(&nodes, self.cluster),
            kept_user_data: user_data::imported::kept(&nodes, self.prior, self.cluster),
            fingerprint,
            former_fingerprint: before,
            defers_defaults: keeps_nodes
                && !includes_hop_limit
                && (nodes.exists(context) || context.phase == Phase::Read),
            is_imported: self.is_imported(),
            version_in_use: if self.is_imported() { self.version_in_use().await? } else { None },
            tags: context.tags.clone(),
        }))
    }

    async fn version_in_use(&self) -> Result<Option<TemplateVersion>> {
        Ok(match self.nodes.managed {
            true => self.managed_group_at().observe().await?.and_then(|group| group.template),
            false => Fleet::find(&self.context.aws, &self.auto_scaling_group_at().name)
                .await?
                .and_then(|it| it.template),
        })
    }

    fn row(&self) -> Option<NodeRowAt> {
        (self.cluster.authentication_mode == AuthenticationMode::ConfigMap)
            .then(|| NodeRowAt(EntryAt::new(&self.context.aws, &self.cluster.name, (&self.role).into())))
    }

    /// Removing the percentage restores the default, which an imported percentage does not.
    fn pace(&self) -> Option<Pace> {
        let update = &self.nodes.group.update;
        let had_percent =
            self.applied().is_some_and(|applied| applied.update.max_unavailable_percent.is_some());
        let count = update.max_unavailable.map(|count| count.0).or(had_percent.then_some(1));
        update.max_unavailable_percent.map(|percent| Pace::Percent(percent.0)).or(count.map(Pace::Count))
    }

    fn managed_group(&self, template: Option<Source>, handover: Handover, scaling: Scaling) -> ManagedGroup {
        let (nodes, group) = (self.nodes, self.nodes.group);
        let release = ImageRelease { version: self.version.clone(), name: self.image.release.clone() };
        ManagedGroup {
            at: self.managed_group_at(),
            template,
            handover,
            ami_type: nodes.ami_type,
            release: nodes.is_bootstrapped_by_eks().then_some(release),
            role: self.role.clone(),
            row: self.row(),
            subnet_ids: group.subnets(),
            instance_types: nodes.instance_types(),
            is_spot: group.capacity_type == CapacityType::Spot,
            scaling,
            mapped: group.mapped(),
            taints: group.node_taints(),
            pace: self.pace(),
            repairs: setting(group.node_repair, self.applied().and_then(|it| it.node_repair), false),
            repair_rules: setting(
                group.node_repair_rules.wanted(),
                self.applied().and_then(|it| it.node_repair_rules.wanted()),
                Default::default(),
            ),
            warm_pool: setting(group.pool(), self.applied().and_then(Group::pool), None),
            force: group.update.force,
            waits: group.wait,
            tags: self.context.tags.mirrored(),
            is_requested: false.into(),
        }
    }

    fn auto_scaling_group(&self, template: Source, handover: Handover, scaling: Scaling) -> AutoScalingGroup {
        let group = self.nodes.group;
        AutoScalingGroup {
            at: self.auto_scaling_group_at(),
            template,
            handover,
            row: self.row(),
            instance_types: self.nodes.instance_types(),
            is_spot: group.capacity_type == CapacityType::Spot,
            mix: self.nodes.mix,
            bidding: setting(
                group.spot.wanted(),
                self.applied().and_then(|it| it.spot.wanted()),
                Default::default(),
            ),
            subnet_ids: group.subnets(),
            scaling,
            batch: group.batch(),
            waits: group.wait,
            tags: self.context.tags.mirrored().leaving_out(|key| key == cluster_tag(&self.cluster.name).0),
        }
    }

    /// Only a refresh asks AWS, so that the plan and the apply after it agree.
    async fn latest_image(&self) -> Result<Image> {
        Ok(match self.context.phase {
            _ if !self.nodes.group.track_latest_ami => Image::default(),
            Phase::Read => {
                self.nodes.ami_type.newest(&self.context.aws, &self.version).await?.unwrap_or_default()
            }
            _ if self.is_image_settled => latest_image(self.context),
            _ => self.image.clone(),
        })
    }

    fn outputs<T, F: Fn(Outputs, bool) -> T + Send + Sync>(
        &self,
        latest: Image,
        template: Option<Source>,
        managed: Option<Seen<LiveGroup>>,
        complete: F,
    ) -> impl Fn() -> T + Send + Sync + use<T, F> {
        let (name, role, image) = (self.name.clone(), self.role.clone(), self.image.clone());
        let (own_group, template_name) = (self.auto_scaling_group_at().name, self.template_name());
        let template_name = template_name.or(self.nodes.given.map(|given| given.name.clone()));
        // By the time of the apply, the cluster may have been upgraded or a newer image published.
        let is_early = matches!(self.context.phase, Phase::PlanWithUnknowns | Phase::Plan);
        let version = Some(self.version.clone()).filter(|_| !is_early || self.prior.is_some());
        let is_image_known = !is_early || self.is_image_settled;
        let is_reading = self.context.phase == Phase::Read;
        let follows_eks = is_reading && self.nodes.is_bootstrapped_by_eks();
        let tracks = self.nodes.group.track_latest_ami;
        move || {
            let live = managed.as_ref().and_then(Seen::get);
            // A refresh stores only the outputs that were unknown before it looked at the parts.
            let has_looked = live.is_some() || template.as_ref().and_then(Source::own).is_some();
            let latest = Some(latest.clone())
                .filter(|_| !tracks || if is_reading { has_looked } else { is_image_known });
            // If the group was upgraded outside Terraform, the newest image for the state's version no longer applies.
            let is_upgraded = follows_eks
                && live.as_ref().is_some_and(|live| Some(&live.release.version) != version.as_ref());
            let latest = latest.map(|latest| if is_upgraded { Image::default() } else { latest });
            let image = match follows_eks {
                true => live.as_ref().map(|live| match live.release.name == image.release {
                    true => image.clone(),
                    false => Image { id: None, release: live.release.name.clone() },
                }),
                false => is_image_known.then(|| image.clone()),
            };
            let group = match managed {
                Some(_) => live.and_then(|live| live.auto_scaling_group.clone()),
                None => Some(own_group.clone()),
            };
            let template_id =
                template.as_ref().map_or(Some(None), |source| source.version().map(|(id, _)| Some(id)));
            let outputs = Outputs {
                name: name.clone(),
                kubernetes_version: version.clone().into(),
                node_role_arn: role.to_string(),
                node_role_name: role.name().to_owned(),
                autoscaling_group_name: group.into(),
                launch_template_id: template_id.into(),
                launch_template_name: template_name.clone(),
                resolved_ami_id: image.clone().map(|image| image.id).into(),
                release_version: image.map(|image| image.release).into(),
                latest_ami_id: latest.clone().map(|image| image.id).into(),
                latest_release_version: latest.map(|image| image.release).into(),
            };
            complete(outputs, is_reading && !has_looked)
        }
    }
}
