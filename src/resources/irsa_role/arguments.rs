//! The arguments and outputs of `eks_irsa_role`.

use std::collections::{BTreeMap, BTreeSet};

use eks_parts::clients::ClusterName;
use eks_policy::{OidcProviderArn, RoleArn, ServiceAccount};

use crate::resources::common::identity::{Audience, WorkloadIdentity};
use crate::resources::common::role::{Presets, RoleArguments};
use crate::schema::{Draft, Flat, Later, Problems, arguments, outputs, parsed};

const TRUSTED: [&str; 3] = ["cluster_name", "service_accounts", "oidc_provider_arns"];

arguments! {
    pub struct IrsaRole {
        /// The name of the cluster whose service accounts may assume the role. It can be omitted if
        /// `oidc_provider_arns` is set.
        pub cluster_name: Option<ClusterName> => in_cluster(),
        /// The service accounts that may assume the role, each as `"namespace:name"`. `*` and `?` are wildcards. If the
        /// set is empty, nobody can assume the role.
        pub service_accounts: BTreeSet<ServiceAccount>,
        pub role: Flat<RoleArguments> => within("name", |name| name.replaces()),
        /// The ARN of your own role, to bind to the service accounts by Pod Identity. The provider then creates no role,
        /// and does not change yours. An ARN that only repeats `name` and `path` has no effect.
        pub arn: Option<RoleArn>,
        /// Ready-made permissions for well-known controllers, by preset name, such as `{ vpc_cni = { ipv4 = true } }`.
        pub presets: Presets,
        /// The ARNs of the IAM OIDC providers of other clusters whose service accounts may assume the role.
        pub oidc_provider_arns: BTreeSet<OidcProviderArn>,
        /// Whether to create or annotate the service accounts in the cluster `cluster_name`. Entries with wildcards are
        /// skipped. A destroy removes only what the provider added.
        pub manage_service_accounts: bool,
        /// How pods get the role's credentials: `irsa` or `pod_identity`.
        pub workload_identity: WorkloadIdentity => default("irsa"),
        /// With IRSA, the audience of the tokens that the role accepts, in place of `sts.amazonaws.com`. The cluster's IAM
        /// OIDC provider must list it.
        pub audience: Option<Audience>,
        /// With Pod Identity, the ARN of a role that EKS assumes with this one, usually in another account. The pods get
        /// that role's credentials.
        pub target_role_arn: Option<RoleArn>,
        /// With Pod Identity, whether EKS leaves out the session tags that name the pod. The trust policy can then check
        /// only the cluster.
        pub disable_session_tags: Option<bool>,
    }
    rules: IrsaRole::rules
}

parsed!(ServiceAccount, OidcProviderArn);

outputs! {
    pub struct Outputs {
        /// If omitted, the generated name is kept from then on. Null if you set `arn`.
        pub name: Option<String> => follows(TRUSTED).follows(["name_prefix", "path", "arn"]),
        /// If omitted, it is the ARN of the role that the provider creates.
        pub arn: String => follows(["path"]).stable(),
        /// The role's trust policy, as JSON. With IRSA and `cluster_name`, it is unknown in a plan that changes the
        /// role, because the same apply may replace the cluster and its OIDC issuer.
        pub trust_policy_json: Later<String> => follows(TRUSTED).follows(["workload_identity", "audience", "disable_session_tags"]),
        /// The policies that the provider creates from `presets` and `target_role_arn`, as a map from policy name to JSON document.
        pub policy_documents: BTreeMap<String, String> => follows(["presets", "path", "target_role_arn"]),
        /// All that `presets` and `target_role_arn` allow, as one JSON document, or null if that is nothing. A plan
        /// shows it even when the cluster does not exist yet.
        pub permissions_json: Option<String> => follows(["presets", "target_role_arn"]),
    }
}

impl IrsaRole {
    /// `arn` is also an output, and only a role that the provider creates has a `name` beside it.
    pub fn brought(&self) -> Option<&RoleArn> {
        self.arn.as_ref().filter(|_| self.role.name.is_none())
    }

    fn identity_rules(role: &Draft<Self>, problems: &mut Problems) {
        // Configuration that Terraform generates repeats the ARN of a role that it also names.
        let is_repeated = |arn: &RoleArn| {
            role.role.as_ref().is_some_and(|own| {
                own.name.as_deref() == Some(arn.name()) && own.path_or_root() == arn.path()
            })
        };
        let is_brought = matches!(&role.arn, Some(Some(arn)) if !is_repeated(arn));
        let (needed, given) = match role.workload_identity {
            Some(WorkloadIdentity::PodIdentity) => {
                ("irsa", vec![("audience", matches!(role.audience, Some(Some(_))))])
            }
            Some(WorkloadIdentity::Irsa) => (
                "pod_identity",
                vec![
                    ("arn", is_brought),
                    ("target_role_arn", matches!(role.target_role_arn, Some(Some(_)))),
                    ("disable_session_tags", role.disable_session_tags == Some(Some(true))),
                ],
            ),
            None => ("", Vec::new()),
        };
        for (attribute, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
            problems
                .refuse(attribute, format!("needs workload_identity = {needed:?}; set that, or remove it"));
        }
        let has_arguments = role.role.as_ref().is_some_and(|own| !own.is_untouched())
            || role.presets.as_ref().is_some_and(|presets| !presets.is_empty());
        if is_brought && has_arguments {
            problems.refuse(
                "arn",
                "a role that you bring is not changed; remove its other arguments, or remove arn",
            );
        }
        if is_brought && role.service_accounts.as_ref().is_some_and(BTreeSet::is_empty) {
            problems.refuse(
                "service_accounts",
                "is empty, so there is nothing to bind your role to; list an account",
            );
        }
    }

    fn rules(role: &Draft<Self>, problems: &mut Problems) {
        Self::identity_rules(role, problems);
        let is_pod_identity = role.workload_identity == Some(WorkloadIdentity::PodIdentity);
        let has_providers = role.oidc_provider_arns.as_ref().map(|arns| !arns.is_empty());
        if role.cluster_name == Some(None) {
            if is_pod_identity || role.manage_service_accounts == Some(true) {
                problems.refuse(
                    "cluster_name",
                    "is needed for pod_identity and for manage_service_accounts; set it",
                );
            } else if has_providers == Some(false) {
                problems.refuse(
                    "cluster_name",
                    "the role trusts no cluster; set cluster_name or oidc_provider_arns",
                );
            }
        }
        if is_pod_identity && has_providers == Some(true) {
            problems
                .refuse("oidc_provider_arns", "only IRSA uses OIDC providers; remove them, or use \"irsa\"");
        }
        if let Some(pattern) =
            role.service_accounts.iter().flatten().find(|account| is_pod_identity && account.is_pattern())
        {
            let why = format!(
                "Pod Identity binds one account at a time, so \"{pattern}\" cannot work; list the accounts"
            );
            problems.refuse("service_accounts", why);
        }
    }
}
