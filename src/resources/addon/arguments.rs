//! The arguments and outputs of `eks_addon`.

use std::sync::LazyLock;

use eks_parts::addon::configuration::{self, Values};
use eks_parts::addon::field;
use eks_parts::addon::managed::AddonAt;
use eks_parts::addon::own::CONFLICT_MODES;
use eks_parts::clients::ClusterName;
use eks_parts::cluster::terms::KubernetesVersion;
use eks_plugin::{Value, ValueExt};
use eks_policy::RoleArn;

use crate::lifecycle::Context;
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::role::RoleWithPresets;
use crate::schema::{
    Argument, Draft, Later, Problems, Type, arguments, check_name, decode, outputs, stored_as_text, text,
};

/// A cluster runs these even without an add-on, and its nodes and pods need them for as long as they exist.
const ESSENTIAL: [&str; 3] = ["vpc-cni", "kube-proxy", "coredns"];

arguments! {
    pub struct Addon {
        /// The name of the cluster to install the add-on in.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The add-on's name, such as `vpc-cni`, `coredns` or `kube-proxy`.
        pub name: AddonName => replaces(),
        /// The add-on's exact version, such as `v1.20.4-eksbuild.2`. If omitted, EKS's default version is installed and
        /// then kept.
        pub version: Option<AddonVersion> => mirrors(field::VERSION),
        /// Whether to keep the add-on at the newest version that EKS offers for the cluster's Kubernetes version.
        /// Conflicts with `version`.
        pub most_recent: bool,
        /// The Kubernetes version to choose the add-on's version for. Set it to the `version` of the `eks_cluster`, and
        /// each upgrade of the cluster raises the add-on to EKS's default for the new version. Conflicts with `version`.
        pub kubernetes_version: Option<KubernetesVersion>,
        /// The add-on's configuration values, as JSON or YAML.
        pub configuration: Option<Configuration> => mirrors(field::CONFIGURATION),
        /// What EKS does with fields that were edited in the cluster. `OVERWRITE` resets them, `PRESERVE` keeps them,
        /// and `NONE` fails the apply.
        pub resolve_conflicts: Conflicts => default("OVERWRITE"),
        /// How the add-on's pods get a role that this resource creates: `irsa` or `pod_identity`. Defaults to `irsa` if
        /// `role` is set. Without a role, the pods need the node's role. They can use that only if they are on the host's
        /// network, or if the nodes have a `metadata.hop_limit` of 2.
        pub workload_identity: Option<WorkloadIdentity>,
        /// The IAM role of the add-on's service accounts. `role = {}` creates one with the default settings.
        pub role: Option<RoleWithPresets>,
        /// Whether a created role gets the policies that EKS recommends for the add-on.
        pub recommended_policies: bool => default(true),
        /// The ARN of an IRSA role that is managed elsewhere. Conflicts with `role` and `workload_identity`.
        pub service_account_role_arn: Option<RoleArn> => mirrors(field::SERVICE_ACCOUNT_ROLE_ARN),
        /// Whether destroy leaves the software running in the cluster. Defaults to `true` for `vpc-cni`, `kube-proxy`
        /// and `coredns`, and to `false` for any other add-on.
        pub preserve: Option<bool>,
        /// Whether an apply waits until the add-on is healthy. It does not wait if the cluster has no nodes yet.
        pub wait: bool => default(true),
    }
    rules: Addon::rules
}

outputs! {
    pub struct Outputs {
        /// The version of the add-on that is installed.
        pub resolved_version: Later<String> => follows(["version", "most_recent", "kubernetes_version"]),
        /// The ARN of the role in `role`. Null without `role` and `workload_identity`.
        pub role_arn: Option<String> => follows(["role", "workload_identity"]).stable(),
        /// The service accounts that get that role, each as `"namespace:name"`.
        pub service_accounts: Later<Option<Vec<String>>>,
        /// The ARNs of the policies that EKS recommended for those accounts at the add-on's latest change.
        pub recommended_policy_arns: Later<Option<Vec<String>>>,
    }
}

text! {
    pub struct AddonName = |name| check_name(name, 1..=100, "-_.");

    pub struct AddonVersion = |version| match version.contains(|each: char| each.is_ascii_digit()) {
        true => check_name(version, 1..=100, "-_.+"),
        false => Err(format!("{version:?} is not a version; write it like \"v1.20.4-eksbuild.2\", or set most_recent")),
    };

    pub struct Conflicts = |mode| match CONFLICT_MODES.iter().any(|known| known.eq_ignore_ascii_case(mode)) {
        true => Ok(()),
        false => Err(format!("{mode:?} is not one of {:?}", CONFLICT_MODES)),
    };
}

pub struct Configuration(Values);

stored_as_text!(Configuration);

impl Argument for Configuration {
    fn value_type() -> Type {
        Type::Text(|left, right| {
            configuration::parse(left).is_ok_and(|left| Ok(left) == configuration::parse(right))
        })
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        let text = problems.known(value, Value::as_str)?;
        configuration::parse(text).map_or_else(|why| problems.invalid(why), |values| Some(Self(values)))
    }
}

impl Addon {
    fn rules(addon: &Draft<Self>, problems: &mut Problems) {
        if matches!(addon.version, Some(Some(_))) && addon.most_recent == Some(true) {
            problems.refuse("most_recent", "conflicts with version; keep one of them");
        }
        if matches!((&addon.version, addon.kubernetes_version), (Some(Some(_)), Some(Some(_)))) {
            problems.refuse("kubernetes_version", "conflicts with version; keep one of them");
        }
        let has_role =
            matches!(addon.role, Some(Some(_))) || matches!(addon.workload_identity, Some(Some(_)));
        if has_role && matches!(addon.service_account_role_arn, Some(Some(_))) {
            problems.refuse(
                "service_account_role_arn",
                "conflicts with role and workload_identity; move it to role.arn",
            );
        }
    }

    pub fn role_arguments(&self) -> &RoleWithPresets {
        static DEFAULTS: LazyLock<RoleWithPresets> = LazyLock::new(|| {
            decode(&Value::Map(Default::default()), &mut Default::default()).expect("every key is optional")
        });
        self.role.as_ref().unwrap_or(&DEFAULTS)
    }

    pub fn at(&self, context: &Context) -> AddonAt {
        AddonAt {
            aws: context.aws.clone(),
            cluster: self.cluster_name.to_string(),
            name: self.name.to_string(),
        }
    }

    pub fn preserves(&self) -> bool {
        self.preserve.unwrap_or_else(|| ESSENTIAL.contains(&&*self.name))
    }

    pub fn values(&self) -> Values {
        self.configuration.as_ref().map(|configuration| configuration.0.clone()).unwrap_or_default()
    }
}
