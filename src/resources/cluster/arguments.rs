use std::collections::BTreeSet;

use eks_engine::{Mapped, setting};
use eks_parts::access::Principal;
use eks_parts::clients::ClusterName;
use eks_parts::cluster::field;
use eks_parts::cluster::live::Configuration;
use eks_parts::cluster::log_group::RETENTION_DAYS;
use eks_parts::cluster::terms::{
    AuthenticationMode, Cidr, EndpointAccess, IpFamily, KubernetesVersion, LogType, strings,
};
use eks_policy::Arn;

use super::auto_mode::AutoModeArguments;
use super::hybrid::Hybrid;
use super::identity_provider::IdentityProviderArguments;
use super::settings::ControlPlaneSettings;
use crate::arguments::ids::{SecurityGroupId, SubnetId};
use crate::resources::common::identity::Audience;
use crate::resources::common::role::RoleChoice;
use crate::resources::common::rules::RuleArguments;
use crate::schema::{
    Between, ClusterRelation, Draft, Later, Problems, arguments, choice, outputs, parsed, text,
};

parsed!(AuthenticationMode, Cidr, EndpointAccess, IpFamily, LogType);

const MOST_SECURITY_GROUPS: usize = 5;
const MOST_PUBLIC_CIDRS: usize = 40;

arguments! {
    pub struct EksCluster {
        /// The cluster's name.
        pub name: ClusterName => replaces().names_cluster(ClusterRelation::Is),
        /// The Kubernetes version, such as `"1.36"`. One apply can raise it as far as the nodes allow, which is at
        /// most three minor versions above theirs.
        pub version: Option<KubernetesVersion> => mirrors(field::VERSION),
        /// Whether to upgrade even if the plan finds something that the new version would break.
        pub force_upgrade: bool,
        /// The ids of the subnets for the control plane's network interfaces. They must be in one VPC and in at least
        /// two availability zones.
        pub subnet_ids: BTreeSet<SubnetId> => required().mirrors(field::SUBNET_IDS),
        /// The ids of additional security groups for the control plane's network interfaces.
        pub security_group_ids: BTreeSet<SecurityGroupId> => mirrors(field::SECURITY_GROUP_IDS),
        /// Inbound rules for the security group that EKS creates for the control plane and the nodes. Rules that EKS,
        /// a controller or anyone else adds stay.
        pub ingress: Vec<RuleArguments>,
        /// Where the Kubernetes API can be reached: `public`, `private` or `both`.
        pub endpoint_access: EndpointAccess => default("public").mirrors(field::ENDPOINT_ACCESS),
        /// The CIDR blocks from which the public endpoint can be reached.
        pub public_access_cidrs: BTreeSet<Cidr> => default(["0.0.0.0/0"]).mirrors(field::PUBLIC_ACCESS_CIDRS),
        /// The control plane logs to send to CloudWatch: any of `api`, `audit`, `authenticator`, `controllerManager`
        /// and `scheduler`.
        pub log_types: BTreeSet<LogType> => mirrors(field::LOG_TYPES),
        /// How many days CloudWatch keeps the logs. With 0, it keeps them indefinitely. If omitted, a log group that
        /// the provider creates gets 90 days, and an existing log group is not changed.
        pub log_retention_days: Option<Between<0, 3653>> => mirrors(field::LOG_RETENTION_DAYS),
        /// The ARN of a KMS key that encrypts new log events. The key's policy must let CloudWatch Logs use it. If it has
        /// never been set, an existing log group keeps its key.
        pub log_kms_key_arn: Option<KeyArn> => mirrors(field::LOG_KMS_KEY_ARN),
        /// Encryption of Kubernetes secrets with a KMS key in your account. Once encryption is on, EKS can neither
        /// change the key nor turn encryption off.
        pub encryption: Encryption,
        /// How IAM principals are given access to the cluster: `CONFIG_MAP`, `API_AND_CONFIG_MAP` or `API`. The mode
        /// can change only in that order.
        pub authentication_mode: Option<AuthenticationMode> => mirrors(field::AUTHENTICATION_MODE),
        /// Whether the identity that creates the cluster becomes its administrator. `false` needs `kubernetes.role_arn`
        /// in the provider block. EKS reads this only at create.
        pub creator_admin: bool => default(true),
        /// An OIDC identity provider whose users can authenticate to the cluster, in addition to IAM principals.
        pub identity_provider: Option<IdentityProviderArguments>,
        /// The audiences that the IAM OIDC provider accepts besides `sts.amazonaws.com`, for the `audience` of an
        /// `eks_irsa_role`.
        pub oidc_audiences: BTreeSet<Audience>,
        /// Auto Mode, in which EKS launches nodes as pods need them.
        pub auto_mode: AutoModeArguments,
        /// Nodes outside AWS that join the cluster.
        pub hybrid: Hybrid,
        /// Whether EKS installs self-managed copies of the VPC CNI, CoreDNS and kube-proxy. Defaults to `true`, and to
        /// `false` with Auto Mode. EKS reads this only at create.
        pub bootstrap_addons: Option<bool>,
        /// The kind of address that pods and services get: `ipv4` or `ipv6`.
        pub ip_family: IpFamily => default("ipv4").replaces(),
        /// The IPv4 range of Kubernetes services. It must be a private range with a prefix from /12 to /24.
        pub service_cidr: Option<Cidr> => replaces(),
        /// The IAM role of the control plane. EKS cannot switch a cluster to another role.
        pub role: RoleChoice,
        /// Whether EKS refuses to delete the cluster.
        pub deletion_protection: bool as field::DELETION_PROTECTION,
        /// What happens when standard support for the cluster's version ends. With `EXTENDED`, which is EKS's default,
        /// the cluster keeps its version and costs more. With `STANDARD`, EKS upgrades it.
        pub upgrade_policy: Option<UpgradePolicy> => mirrors(field::UPGRADE_POLICY),
        /// Whether Application Recovery Controller can shift the cluster's traffic away from an impaired zone.
        pub zonal_shift: Option<bool> => mirrors(field::ZONAL_SHIFT),
        /// The control plane's capacity: `standard`, which is EKS's default, or one of the provisioned tiers `tier-xl`,
        /// `tier-2xl`, `tier-4xl` and `tier-8xl`, which cost more.
        pub control_plane_tier: Option<Tier> => mirrors(field::CONTROL_PLANE_TIER),
        /// Settings of the API server, the scheduler and the controller manager.
        pub control_plane_settings: ControlPlaneSettings,
    }
    mapped_to: field::ClusterApi,
    rules: EksCluster::rules
}

arguments! {
    pub struct Encryption {
        /// Whether to encrypt secrets with a KMS key. The provider creates the key unless `kms_key_arn` is set.
        /// Defaults to `true` if `kms_key_arn` is set, and to `false` otherwise.
        pub enabled: Option<bool>,
        /// The ARN of your own symmetric KMS key, in the cluster's region.
        pub kms_key_arn: Option<KeyArn>,
        /// The ARNs of the roles and users that the policy of a created key names as its administrators. The account's
        /// IAM policies keep applying to the key.
        pub administrators: BTreeSet<Principal>,
    }
    rules: Encryption::rules
}

choice! {
    pub enum UpgradePolicy {
        Standard = "STANDARD",
        Extended = "EXTENDED",
    }
}

choice! {
    pub enum Tier {
        Standard = "standard",
        Xl = "tier-xl",
        Xl2 = "tier-2xl",
        Xl4 = "tier-4xl",
        Xl8 = "tier-8xl",
    }
}

text! {
    pub struct KeyArn = |text| match text.parse::<Arn>() {
        Ok(arn) if arn.service() == "kms" && arn.resource().starts_with("key/") => Ok(()),
        _ => Err(format!("{text:?} is not the ARN of a key; write arn:aws:kms:REGION:ACCOUNT:key/ID, not an alias or an id")),
    };
}

outputs! {
    pub struct Outputs {
        /// If omitted, a new cluster gets EKS's default version, and an existing cluster keeps its version.
        pub version: Later<String> => stable(),
        /// If omitted, a new cluster gets `API_AND_CONFIG_MAP`, and an existing cluster keeps its mode.
        pub authentication_mode: String => stable(),
        /// If omitted, EKS chooses the range. Null for an IPv6 cluster.
        pub service_cidr: Later<Option<String>> => stable(),
        /// The cluster's ARN.
        pub arn: String => stable(),
        /// The URL of the Kubernetes API.
        pub endpoint: Later<String> => stable_with("cluster"),
        /// The certificate authority of the Kubernetes API, as base64-encoded PEM.
        pub certificate_authority: Later<String> => stable_with("cluster"),
        /// The URL of the cluster's OIDC issuer, which signs service account tokens.
        pub oidc_issuer: Later<String> => stable_with("cluster"),
        /// The ARN of the IAM OIDC provider for the cluster's issuer.
        pub oidc_provider_arn: Later<String> => stable_with("cluster"),
        /// The id of the security group that EKS creates for the control plane and the nodes.
        pub security_group_id: Later<String> => stable_with("cluster"),
        /// The id of the VPC that contains `subnet_ids`.
        pub vpc_id: Later<String> => stable_with("cluster"),
        /// The ARN of the cluster's role.
        pub role_arn: String => follows(RoleChoice::identity("role")),
        /// The name of the cluster's role.
        pub role_name: String => follows(RoleChoice::identity("role")),
        /// The ARN of the KMS key that encrypts the cluster's secrets. Null if the cluster has none.
        pub kms_key_arn: Later<Option<String>> => follows(["encryption.enabled", "encryption.kms_key_arn"]).stable_with("cluster"),
        /// The ARN of the role of Auto Mode's nodes. Null without Auto Mode.
        pub auto_mode_node_role_arn: Option<String> => follows(["auto_mode"]),
        /// The name of that role. Pass it to `node_role_name` of an `eks_karpenter_nodepool` with `auto_mode`.
        pub auto_mode_node_role_name: Option<String> => follows(["auto_mode"]),
        /// The ARN of the role of hybrid nodes. Null without `hybrid`.
        pub hybrid_node_role_arn: Option<String> => follows(["hybrid"]),
        /// The name of that role, for a hybrid activation of Systems Manager.
        pub hybrid_node_role_name: Option<String> => follows(["hybrid"]),
    }
}

impl EksCluster {
    fn rules(cluster: &Draft<Self>, problems: &mut Problems) {
        if cluster.subnet_ids.as_ref().is_some_and(|ids| ids.len() < 2) {
            problems.refuse("subnet_ids", "EKS needs subnets in two availability zones; list at least two");
        }
        if cluster.security_group_ids.as_ref().is_some_and(|ids| ids.len() > MOST_SECURITY_GROUPS) {
            problems.refuse(
                "security_group_ids",
                format!("EKS takes at most {MOST_SECURITY_GROUPS}; list fewer"),
            );
        }
        if let Some(Some(Between(days))) = cluster.log_retention_days
            && !RETENTION_DAYS.contains(&days)
        {
            let why = format!("CloudWatch does not take {days}; use one of {RETENTION_DAYS:?}");
            problems.refuse("log_retention_days", why);
        }
        if let Some(Some(cidr)) = cluster.service_cidr {
            if cluster.ip_family == Some(IpFamily::Ipv6) {
                problems.refuse("service_cidr", "EKS chooses the range of an IPv6 cluster; remove it");
            } else if !cidr.is_private() || !(12..=24).contains(&cidr.0.prefix_len()) {
                let why = format!(
                    "{cidr} must lie in 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16, and be a /12 to a /24"
                );
                problems.refuse("service_cidr", why);
            }
        }
        if cluster.ip_family == Some(IpFamily::Ipv6)
            && cluster.hybrid.as_ref().is_some_and(|it| it.networks().is_some())
        {
            problems.refuse("hybrid", "hybrid nodes need an IPv4 cluster; remove it, or remove ip_family");
        }
        if let (Some(access), Some(cidrs)) = (cluster.endpoint_access, &cluster.public_access_cidrs) {
            Self::endpoint_rules(access, cidrs, problems);
        }
    }

    fn endpoint_rules(access: EndpointAccess, cidrs: &BTreeSet<Cidr>, problems: &mut Problems) {
        const PATH: &str = "public_access_cidrs";
        if !access.is_public() {
            if !cidrs.iter().all(Cidr::is_everywhere) {
                problems.warn(
                    PATH,
                    "has no effect on a private endpoint; remove it, or set endpoint_access = \"both\"",
                );
            }
        } else if cidrs.is_empty() {
            problems.refuse(
                PATH,
                "is empty, so nobody could connect; list a range, or set endpoint_access = \"private\"",
            );
        } else if cidrs.len() > MOST_PUBLIC_CIDRS {
            problems.refuse(PATH, format!("EKS takes at most {MOST_PUBLIC_CIDRS} ranges; merge some"));
        } else if let Some(cidr) = cidrs.iter().find(|cidr| cidr.is_private()) {
            problems
                .warn(PATH, format!("{cidr} is a private range, which never reaches the public endpoint"));
        }
    }

    pub fn mode(&self) -> AuthenticationMode {
        self.authentication_mode.unwrap_or(AuthenticationMode::ApiAndConfigMap)
    }

    /// The tier comes before the settings, some of which need it.
    pub fn mapped_with_options(&self, applied: Option<&Self>) -> Mapped<field::ClusterApi> {
        let mut mapped = self.mapped();
        let policy =
            setting(self.upgrade_policy, applied.and_then(|it| it.upgrade_policy), UpgradePolicy::Extended);
        mapped.add_setting(field::UPGRADE_POLICY, field::SUPPORT_TYPE, policy.map(|it| it.to_string()));
        let shifts = setting(self.zonal_shift, applied.and_then(|it| it.zonal_shift), false);
        mapped.add_setting(field::ZONAL_SHIFT, field::SHIFTS_ZONES, shifts);
        let tier =
            setting(self.control_plane_tier, applied.and_then(|it| it.control_plane_tier), Tier::Standard);
        mapped.add_setting(field::CONTROL_PLANE_TIER, field::TIER, tier.map(|it| it.to_string()));
        let applied = applied.map(|it| it.control_plane_settings.values()).unwrap_or_default();
        self.control_plane_settings.values().add_to(&mut mapped, applied);
        mapped
    }

    pub fn configuration(&self) -> Configuration {
        Configuration {
            version: self.version,
            subnet_ids: strings(&self.subnet_ids),
            security_group_ids: strings(&self.security_group_ids),
            endpoint_access: self.endpoint_access,
            public_access_cidrs: self.public_access_cidrs.clone(),
            log_types: self.log_types.clone(),
            authentication_mode: self.mode(),
            kms_key_arn: self.encryption.kms_key_arn.as_ref().map(ToString::to_string),
            auto_mode: None,
            remote_networks: None,
        }
    }
}

impl Encryption {
    fn rules(encryption: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(false)), Some(Some(_))) = (encryption.enabled, &encryption.kms_key_arn) {
            problems.refuse("kms_key_arn", "conflicts with enabled = false; keep one of them");
        }
        let has_no_own_key = matches!(encryption.enabled, Some(None | Some(false)))
            || matches!(encryption.kms_key_arn, Some(Some(_)));
        if has_no_own_key && encryption.administrators.as_ref().is_some_and(|all| !all.is_empty()) {
            problems.refuse(
                "administrators",
                "is for a key that the provider creates; set enabled = true, without kms_key_arn",
            );
        }
    }

    pub fn creates_key(&self) -> bool {
        self.enabled == Some(true) && self.kms_key_arn.is_none()
    }
}
