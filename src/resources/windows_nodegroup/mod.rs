//! `eks_windows_nodegroup`: Windows nodes, managed or self-managed, and all that they need to join.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use eks_engine::Result;
use eks_parts::DestroyOptions;
use eks_parts::clients::{Aws, Cluster};
use eks_parts::inventory;
use eks_parts::nodes::image::AmiType;
use eks_parts::nodes::launch_template::GivenTemplate;
use eks_plugin::Value;

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::node_group::{
    self, Bootstrap, DEFAULT_OS_VERSION, Group, LaunchSource, Nodes, Outputs, Start, TIMEOUT, import,
    replacement,
};
use crate::resources::common::predecessors;
use crate::schema::{Draft, Flat, Problems, Stored, arguments, choice};

const DEFAULT_EDITION: &str = "core";

arguments! {
    pub struct WindowsNodegroup {
        group: Flat<Group>,
        /// Whether EKS manages the group. If false, the group is an Auto Scaling group that the provider drains and
        /// rolls. Changing it needs a new group.
        managed: bool => default(true),
        /// The version of Windows Server: `"2019"`, `"2022"` or `"2025"`. In a managed group, changing it needs a new
        /// group.
        os_version: OsVersion => default(DEFAULT_OS_VERSION),
        /// The edition of Windows Server: `core` or `full`. In a managed group, changing it needs a new group.
        edition: Edition => default(DEFAULT_EDITION),
        bootstrap: Flat<Bootstrap>,
        /// Whether pods get their IP addresses in blocks of 16, so that more pods fit on a node. This applies to all
        /// Windows nodes of the cluster, and needs Nitro instance types.
        prefix_delegation: bool,
    }
    rules: WindowsNodegroup::rules
}

choice! {
    pub enum OsVersion {
        Server2019 = "2019",
        Server2022 = "2022",
        Server2025 = "2025",
    }
}

choice! {
    pub enum Edition {
        Core = "core",
        Full = "full",
    }
}

impl WindowsNodegroup {
    fn rules(nodegroup: &Draft<Self>, problems: &mut Problems) {
        let Some(group) = &nodegroup.group else { return };
        group.rules_for(nodegroup.managed, problems);
        let texts = nodegroup.bootstrap.iter().flat_map(|bootstrap| bootstrap.texts());
        group.template_rules(texts.filter(|(_, text)| !text.is_empty()).map(|(name, _)| name), problems);
        let arguments = nodegroup.bootstrap.as_ref().and_then(|it| it.kubelet_extra_args.as_deref());
        if arguments.is_some_and(|it| it.contains("--register-with-taints")) {
            group.refuse_taint_flag("kubelet_extra_args", problems);
        }
    }

    fn nodes<'a>(&'a self, given: Option<&'a Arc<GivenTemplate>>) -> Nodes<'a> {
        let name = format!("WINDOWS_{}_{}_x86_64", self.edition.to_string().to_uppercase(), self.os_version);
        Nodes {
            group: &self.group,
            ami_type: AmiType::named(&name).expect("the table has every edition of every version"),
            managed: self.managed,
            start: Start::Windows(&self.bootstrap),
            mix: None,
            efa: false,
            given,
            prefix_delegation: self.prefix_delegation,
        }
    }
}

#[async_trait]
impl ResourceType for WindowsNodegroup {
    const NAME: &str = "eks_windows_nodegroup";
    const DESCRIPTION: &str =
        "A group of Windows nodes, managed or self-managed, with all that the cluster needs for them.";
    const TIMEOUT: Duration = TIMEOUT;
    const PREDECESSORS: &[Predecessor] = &[predecessors::NODE_GROUP];
    const CAN_GENERATE_NAME: bool = true;

    type Outputs = Outputs;
    type Design = LaunchSource;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (prior, given) = (context.prior_arguments::<Self>(), self.group.given_template(context).await?);
        let prior = prior.as_ref().map(|prior| prior.nodes(None));
        self.nodes(given.as_ref()).blueprint(context, prior, |outputs, _| outputs).await
    }

    async fn review(&self, context: &Context, design: &LaunchSource, review: &mut Review) -> Result<()> {
        let prior = context.prior_arguments::<Self>();
        let prior = prior.as_ref().map(|prior| prior.nodes(None));
        self.nodes(design.given.as_ref()).review(context, prior, design, review).await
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
        let import::ImportedGroup { group, outputs, ami_type, is_managed, .. } =
            import::discover(aws, id, true).await?;
        // The name is like WINDOWS_CORE_2022_x86_64.
        let word = |index| ami_type.name.split('_').nth(index).map(str::to_lowercase);
        let arguments = Stored::<Self> {
            group,
            managed: Some(is_managed),
            edition: word(1),
            os_version: word(2),
            ..Default::default()
        };
        Ok(Imported { outputs, ..Imported::new(arguments) })
    }
}
