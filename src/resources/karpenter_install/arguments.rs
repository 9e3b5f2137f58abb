use std::collections::{BTreeMap, BTreeSet};

use eks_helm::Repository;
use eks_parts::clients::{Cluster, ClusterName};
use eks_parts::karpenter::api::DISCOVERY_TAG;
use eks_parts::karpenter::queue::KMS_KEY_ID;
use eks_parts::workload::release::VERSION;
use eks_policy::karpenter::OLDEST;
use eks_policy::{Arn, OidcProviderArn};

use super::versions;
use crate::arguments::ids::{SecurityGroupId, SubnetId};
use crate::provider::{TagKey, Tags};
use crate::resources::common::chart::catalog::KARPENTER;
use crate::resources::common::chart::{
    ChartName, ChartVersion, Install, Installation, Installed, Namespace, ReleaseName, check_login,
};
use crate::resources::common::node_role::NodeRoleChoice;
use crate::resources::common::role::RoleChoice;
use crate::schema::{Draft, Flat, Later, Problems, Secret, arguments, check_name, outputs, text};

pub const QUEUE_NAME_LENGTH: usize = 80;
const CRD_CHART: &str = "karpenter-crd";

arguments! {
    pub struct KarpenterInstall {
        /// The name of the cluster to install Karpenter in.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        pub installation: Flat<Installation> => installs(&KARPENTER),
        /// The Helm release of Karpenter's CRDs. While it is enabled, the `crds/` directory of the controller's chart
        /// is skipped.
        pub crd_chart: CrdChart,
        /// The password for `crd_chart.username`. It is stored in the state.
        pub crd_chart_password: Option<Secret> => formerly("crd_chart.password"),
        /// The password for `crd_chart.username`, as a write-only argument that is stored in neither the plan nor the
        /// state. Needs Terraform or OpenTofu 1.11 or later.
        pub crd_chart_password_wo: Option<Secret> => formerly("crd_chart.password_wo"),
        /// The URL of the Kubernetes API that new nodes connect to. Defaults to the cluster's endpoint.
        pub cluster_endpoint: Option<Endpoint>,
        /// The ARN of the IAM OIDC provider that the controller's role trusts. Defaults to the provider for the
        /// cluster's issuer.
        pub oidc_provider_arn: Option<OidcProviderArn>,
        /// The controller's IAM role. It gets the permissions that Karpenter's documentation gives for the chart's
        /// version.
        pub controller_role: RoleChoice,
        /// The IAM role of the nodes that Karpenter launches. The provider gives it access to the cluster, even if it
        /// is your own role. For Session Manager, add `AmazonSSMManagedInstanceCore` to its `policy_arns`.
        pub node_role: NodeRoleChoice,
        /// Whether pools may also launch Windows nodes. If true, the node role gets the access that Windows nodes need,
        /// and the cluster's Windows support is turned on.
        pub windows_nodes: bool,
        /// The SQS queue that tells Karpenter of interruptions, and the EventBridge rules that send events to it.
        pub interruption_queue: InterruptionQueue,
        /// The subnets and security groups to tag with the cluster's name, so that pools can find them.
        pub discovery: Discovery,
        /// Whether to create the account's service-linked role for Spot if it is missing.
        pub create_spot_role: bool => default(true),
        /// Whether a destroy deletes every pool and terminates Karpenter's nodes. If false, a destroy is refused while
        /// any exist. Apply this argument before you destroy.
        pub force_destroy: bool,
    }
    rules: KarpenterInstall::rules
}

arguments! {
    pub struct Discovery {
        /// The key of the discovery tag.
        pub tag: TagKey => default(DISCOVERY_TAG),
        /// The ids of the subnets to tag, in which nodes are then launched. If omitted, no subnet is tagged.
        subnet_ids: BTreeSet<SubnetId>,
        /// The ids of the security groups to tag, which the nodes then get. If omitted, the cluster's security group is
        /// tagged. If empty, no group is tagged.
        security_group_ids: Option<BTreeSet<SecurityGroupId>>,
    }
}

text! {
    pub struct Endpoint = |text| match url::Url::parse(text) {
        Ok(url) if url.scheme() == "https" && !text.contains(['"', '\\', ' ', '\n', '\r', '\t']) => Ok(()),
        _ => Err(format!("{text:?} is not an endpoint; write it like \"https://ABC.gr7.eu-west-1.eks.amazonaws.com\"")),
    };
}

outputs! {
    pub struct Outputs {
        /// The ARN of the controller's role.
        pub controller_role_arn: String => follows(RoleChoice::identity("controller_role")).stable(),
        /// The name of the controller's role.
        pub controller_role_name: String => follows(RoleChoice::identity("controller_role")).stable(),
        /// The ARN of the nodes' role.
        pub node_role_arn: String => follows(node_role_identity()).stable(),
        /// The name of the nodes' role. Pass it to `node_role_name` of `eks_karpenter_nodepool`.
        pub node_role_name: String => follows(node_role_identity()).stable(),
        /// The name of the nodes' instance profile, up to Karpenter 0.32. Null for later versions, which create their
        /// own profiles.
        pub instance_profile_name: Later<Option<String>> => follows(["chart.version"]).stable(),
        /// The interruption queue's name.
        pub queue_name: Option<String> => follows(InterruptionQueue::IDENTITY).stable(),
        /// The interruption queue's ARN.
        pub queue_arn: Option<String> => follows(InterruptionQueue::IDENTITY).stable(),
        /// The interruption queue's URL.
        pub queue_url: Later<Option<String>> => follows(InterruptionQueue::IDENTITY).stable(),
        /// The controller's permissions, as a map from policy name to JSON document.
        pub policy_documents: Later<BTreeMap<String, String>> =>
            follows(["chart.version", "interruption_queue.kms_key_id"])
            .follows(RoleChoice::identity("controller_role"))
            .follows(node_role_identity())
            .follows(InterruptionQueue::IDENTITY),
        pub installed: Flat<Installed>,
    }
}

fn node_role_identity() -> impl Iterator<Item = String> {
    RoleChoice::identity("node_role").into_iter().chain(["windows_nodes".to_owned()])
}

impl KarpenterInstall {
    fn rules(install: &Draft<Self>, problems: &mut Problems) {
        let username = install.crd_chart.as_ref().map(|chart| &chart.username);
        check_login(
            "crd_chart",
            username,
            [&install.crd_chart_password, &install.crd_chart_password_wo],
            problems,
        );
        let version =
            install.installation.as_ref().and_then(|it| versions::parse(it.chart.version.as_ref()?));
        if let Some(version) = version.filter(|it| (it.major, it.minor) < (OLDEST.major, OLDEST.minor)) {
            problems
                .refuse("chart.version", format!("Karpenter {version} is too old; use {OLDEST} or later"));
        }
        let names = [install.controller_role.as_ref(), install.node_role.as_ref().map(|role| &*role.choice)]
            .map(|role| Some(role?.own.name.as_ref()?.to_ascii_lowercase()));
        if names[0].is_some() && names[0] == names[1] {
            problems.refuse(
                "node_role.name",
                "is also the name of the controller's role; give each role a name of its own",
            );
        }
    }
}

impl Discovery {
    pub fn resource_ids(&self, cluster: &Cluster) -> Vec<String> {
        let groups = match &self.security_group_ids {
            Some(ids) => ids.iter().map(ToString::to_string).collect(),
            None => Vec::from_iter(cluster.security_group_id.clone()),
        };
        self.subnet_ids.iter().map(ToString::to_string).chain(groups).collect()
    }
}

arguments! {
    pub struct CrdChart {
        /// Whether to install and upgrade the CRDs as a separate release. If you turn this off, an existing release is
        /// kept, and the provider stops managing it.
        pub enabled: bool => default(true),
        /// Where the CRD chart comes from. Defaults to `chart.repository`, with the same credentials.
        pub repository: Option<Repository>,
        /// The CRD chart's name.
        pub name: ChartName => default(CRD_CHART),
        /// The CRD chart's exact version. Defaults to the version of `chart`.
        pub version: Option<ChartVersion> => mirrors(VERSION),
        /// The name of the CRDs' Helm release.
        pub release_name: ReleaseName => default(CRD_CHART),
        /// The namespace of the CRDs' Helm release. Defaults to the controller's namespace.
        pub namespace: Option<Namespace>,
        /// The user name for the repository. Set the password in `crd_chart_password` or `crd_chart_password_wo`.
        pub username: Option<String>,
        /// Whether to skip the CRD chart's `crds/` directory. Karpenter's own CRD chart has no such directory.
        pub skip_crds: bool,
    }
}

arguments! {
    pub struct InterruptionQueue {
        /// Whether the controller is told of Spot interruptions and maintenance events, so that it can drain nodes in
        /// time.
        pub enabled: bool => default(true),
        /// The ARN of your own queue, to use in place of one that the provider creates. The provider does not change
        /// your queue, and you must send the events to it.
        pub arn: Option<QueueArn>,
        /// The queue's name. If omitted, an existing queue keeps its name, and a new one gets a generated name.
        pub name: Option<QueueName>,
        /// Tags for the queue. They override the resource's tags with the same key.
        pub tags: Tags,
        /// Your own KMS key to encrypt the queue with, in place of the key that SQS manages. The key's policy must
        /// allow `events.amazonaws.com` to call `kms:Decrypt` and `kms:GenerateDataKey`.
        pub kms_key_id: Option<QueueKey> => mirrors(KMS_KEY_ID),
    }
    rules: InterruptionQueue::rules
}

text! {
    pub struct QueueName = |name| check_name(name, 1..=QUEUE_NAME_LENGTH, "-_");

    pub struct QueueArn = |text| match text.parse::<Arn>() {
        Ok(arn) if arn.service() == "sqs" => check_name(arn.resource(), 1..=QUEUE_NAME_LENGTH, "-_"),
        _ => Err(format!("{text:?} is not a queue's ARN; write it like \"arn:aws:sqs:eu-west-1:111122223333:name\"")),
    };

    pub struct QueueKey = |key| match key.contains("alias/aws/") {
        true => Err("EventBridge cannot use a key that AWS manages; remove it, or name a key of your own".to_owned()),
        false => check_name(key, 1..=2048, "-_/:"),
    };
}

impl InterruptionQueue {
    /// The arguments that decide which queue it is, for an output to follow.
    const IDENTITY: [&str; 3] =
        ["interruption_queue.enabled", "interruption_queue.arn", "interruption_queue.name"];

    fn rules(queue: &Draft<Self>, problems: &mut Problems) {
        let has_arguments =
            matches!(queue.name, Some(Some(_))) || queue.tags.as_ref().is_some_and(|tags| !tags.is_empty());
        if matches!(queue.arn, Some(Some(_))) && has_arguments {
            problems
                .refuse("arn", "a queue that you bring is not changed; remove name and tags, or remove arn");
        }
    }
}

impl KarpenterInstall {
    pub fn install(&self) -> Install<'_> {
        self.installation.of(&KARPENTER)
    }
}
