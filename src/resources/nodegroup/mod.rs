//! `eks_nodegroup`: a group of Amazon Linux or Bottlerocket nodes.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::Result;
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::inventory;
use eks_parts::nodes::fleet::Mix;
use eks_parts::nodes::image::{AMI_TYPES, AmiType, Family};
use eks_parts::nodes::launch_template::GivenTemplate;
use eks_plugin::Value;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::node_group::{
    self, CapacityType, Group, LaunchSource, LinuxSettings, Nodes, Outputs, Start, TIMEOUT, import,
    replacement,
};
use crate::resources::common::predecessors;
use crate::schema::{Between, Draft, Flat, Later, Problems, Stored, arguments, outputs, parsed};

arguments! {
    pub struct Nodegroup {
        group: Flat<Group>,
        /// The AMI type as EKS names it, such as `AL2023_x86_64_STANDARD`, `AL2023_ARM_64_STANDARD`,
        /// `AL2023_x86_64_NVIDIA` or `BOTTLEROCKET_x86_64`. With `ami_id`, set the type that your AMI was built from.
        /// Changing it needs a new group.
        ami_type: Option<LinuxAmiType>,
        /// Whether the nodes get an Elastic Fabric Adapter on each network card that takes one. Changing it rolls the
        /// nodes.
        efa: bool,
        /// Whether EKS manages the group. If false, the group is an Auto Scaling group that the provider drains and
        /// rolls. Changing it needs a new group.
        managed: bool => default(true),
        /// A mix of On-Demand and Spot instances, for a self-managed group. Changing it needs a new group.
        on_demand: OnDemand,
        settings: Flat<LinuxSettings>,
    }
    rules: Nodegroup::rules
}

arguments! {
    pub struct OnDemand {
        /// How many of the first instances are On-Demand. Defaults to 0.
        base: Option<Between<0, 10_000>>,
        /// The percentage of the other instances that are On-Demand. The rest are Spot. Defaults to 0 if
        /// `capacity_type` is `SPOT`, and to 100 otherwise.
        percent: Option<Between<0, 100>>,
    }
}

outputs! {
    pub struct LinuxOutputs {
        /// If omitted, a new group gets the Amazon Linux 2023 image for the processor and the accelerator of its
        /// instance types, and keeps that type.
        ami_type: Later<String> => follows(["instance_types", "launch_template"]),
        shared: Flat<Outputs>,
    }
}

impl OnDemand {
    fn is_given(&self) -> bool {
        self.base.is_some() || self.percent.is_some()
    }
}

pub struct LinuxAmiType(AmiType);

impl FromStr for LinuxAmiType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match AmiType::named(name) {
            Some(found) if found.family == Family::Windows => {
                Err("is a Windows image; use the resource eks_windows_nodegroup".to_owned())
            }
            Some(found) => Ok(Self(found)),
            None => {
                let linux = AMI_TYPES.iter().filter(|known| known.family != Family::Windows);
                Err(format!("{name:?} is not one of {:?}", Vec::from_iter(linux.map(|known| known.name))))
            }
        }
    }
}

parsed!(LinuxAmiType);

impl Nodegroup {
    fn rules(nodegroup: &Draft<Self>, problems: &mut Problems) {
        if let Some(group) = &nodegroup.group {
            group.rules_for(nodegroup.managed, problems);
            let texts = nodegroup.settings.iter().flat_map(|settings| settings.texts()).map(|(name, _)| name);
            group.template_rules(texts.chain((nodegroup.efa == Some(true)).then_some("efa")), problems);
            let config = nodegroup.settings.as_ref().and_then(|it| it.node_config.as_ref());
            if config.is_some_and(|config| config.has_flag("--register-with-taints")) {
                group.refuse_taint_flag("node_config", problems);
            }
        }
        if let (Some(settings), Some(ami_type)) = (&nodegroup.settings, &nodegroup.ami_type) {
            settings.rules_for(ami_type.as_ref().map_or(Family::AmazonLinux, |it| it.0.family), problems);
        }
        if nodegroup.managed == Some(true) && nodegroup.on_demand.as_ref().is_some_and(OnDemand::is_given) {
            problems.refuse(
                "on_demand",
                "a managed group cannot mix On-Demand and Spot; set managed = false, or use two groups",
            );
        }
    }

    fn mix(&self) -> Option<Mix> {
        let (given, pure) = (&self.on_demand, Mix::pure(self.group.capacity_type == CapacityType::Spot));
        given.is_given().then(|| Mix {
            base: given.base.map_or(pure.base, |base| base.0),
            percent: given.percent.map_or(pure.percent, |percent| percent.0),
        })
    }

    /// A state of release 0.1.0 has no `ami_type` if that was omitted, and its group runs the standard x86 image.
    fn nodes<'a>(&'a self, context: &Context, given: Option<&'a Arc<GivenTemplate>>) -> Nodes<'a> {
        let chosen = if context.is_new() { Nodes::chosen_types(&self.group, given) } else { Vec::new() };
        Nodes {
            group: &self.group,
            ami_type: self.ami_type.as_ref().map_or_else(|| AmiType::for_instance_types(&chosen), |it| it.0),
            efa: self.efa,
            given,
            managed: self.managed,
            start: Start::Linux(&self.settings),
            mix: self.mix(),
            prefix_delegation: false,
        }
    }
}

#[async_trait]
impl ResourceType for Nodegroup {
    const NAME: &str = "eks_nodegroup";
    const DESCRIPTION: &str =
        "A group of Linux nodes, managed or self-managed, with its role and its launch template.";
    const TIMEOUT: Duration = TIMEOUT;
    const PREDECESSORS: &[Predecessor] = &[predecessors::NODE_GROUP];
    const CAN_GENERATE_NAME: bool = true;

    type Outputs = LinuxOutputs;
    type Design = LaunchSource;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (prior, given) = (context.prior_arguments::<Self>(), self.group.given_template(context).await?);
        let nodes = self.nodes(context, given.as_ref());
        let ami_type = nodes.ami_type.name;
        // A refresh stores only the outputs that were unknown before it looked at the parts.
        let complete = move |shared, is_early: bool| LinuxOutputs {
            ami_type: (!is_early).then(|| ami_type.to_owned()).into(),
            shared: Flat(shared),
        };
        nodes.blueprint(context, prior.as_ref().map(|prior| prior.nodes(context, None)), complete).await
    }

    async fn review(&self, context: &Context, design: &LaunchSource, review: &mut Review) -> Result<()> {
        let prior = context.prior_arguments::<Self>();
        let prior = prior.as_ref().map(|prior| prior.nodes(context, None));
        self.nodes(context, design.given.as_ref()).review(context, prior, design, review).await
    }

    async fn review_without_cluster(aws: &Aws, config: &Value) -> Result<()> {
        node_group::review_without_cluster(aws, config).await
    }

    fn generates_name(&self) -> bool {
        self.group.name.is_none()
    }

    fn also_replacing(old: &Value, new: &Value) -> Vec<&'static str> {
        replacement::causes(old, new)
    }

    fn renewed(old: &Value, new: &Value, config: &Value) -> Vec<&'static str> {
        replacement::renewed(old, new, config)
    }

    fn replacement_warning(&self) -> Option<String> {
        replacement::warning(&self.group)
    }

    fn destroy_options(&self, context: &Context) -> DestroyOptions {
        self.group.destroy_options(context)
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(Candidate::named("node group", &cluster.name, inventory::node_groups(aws, &cluster.name).await?))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        let import::ImportedGroup { group, outputs, ami_type, is_managed, efa, mix } =
            import::discover(aws, id, false).await?;
        let on_demand = Stored::<OnDemand> {
            base: mix.map(|mix| mix.base).filter(|base| *base != 0),
            percent: mix.map(|mix| mix.percent).filter(|percent| ![0, 100].contains(percent)),
        };
        let arguments = Stored::<Self> {
            group,
            ami_type: Some(ami_type.name.to_owned()),
            managed: Some(is_managed),
            on_demand,
            efa: Some(efa),
            ..Default::default()
        };
        let outputs = Stored::<LinuxOutputs> { shared: outputs, ami_type: None };
        Ok(Imported { outputs, ..Imported::new(arguments) })
    }
}
