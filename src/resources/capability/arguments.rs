//! The arguments and outputs of `eks_capability`.

use std::collections::BTreeSet;

use eks_parts::capability::{self, Ack, ArgoCd, Grant};
use eks_parts::clients::ClusterName;
use eks_parts::cluster::terms::strings;

use crate::arguments::ids::VpcEndpointId;
use crate::resources::common::chart::Namespace;
use crate::resources::common::role::{RoleChoice, RoleWithPresets};
use crate::schema::{Draft, Later, Problems, Stored, arguments, check_name, choice, outputs, text};

pub const CAPABILITY: &str = "capability";
const ROLES: [&str; 3] = ["ADMIN", "EDITOR", "VIEWER"];

arguments! {
    pub struct EksCapability {
        /// The name of the cluster that gets the capability.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The capability's name.
        pub name: CapabilityName => replaces(),
        /// The software that EKS runs: `ARGOCD`, `ACK` or `KRO`. A cluster has at most one capability of each type.
        pub r#type: CapabilityType => replaces(),
        /// The IAM role with which the capability calls AWS. A created role has only the permissions that you list.
        pub role: RoleWithPresets,
        /// Whether the capability administers the cluster. Argo CD needs such access to deploy to this cluster, and kro
        /// to create the objects of its definitions.
        pub cluster_admin: bool,
        /// The settings of the capability's software.
        pub configuration: Configuration,
    }
    rules: EksCapability::rules
}

arguments! {
    pub struct Configuration {
        /// The settings of Argo CD. The type `ARGOCD` needs them.
        pub argo_cd: Option<ArgoCdArguments>,
        /// The settings of ACK.
        pub ack: AckArguments,
    }
}

arguments! {
    pub struct ArgoCdArguments {
        /// The ARN of the IAM Identity Center instance whose users log in.
        idc_instance_arn: InstanceArn => replaces(),
        /// The region of that instance, if it is not the cluster's. Another region replaces the capability.
        idc_region: Option<Word>,
        /// The namespace of Argo CD's applications.
        namespace: Namespace => default("argocd").replaces(),
        /// The start of the server's host name. If omitted, EKS generates a name. Another prefix replaces the capability.
        endpoint_prefix: Option<Word>,
        /// Who gets Argo CD's role `ADMIN`.
        admins: Identities,
        /// Who gets Argo CD's role `EDITOR`.
        editors: Identities,
        /// Who gets Argo CD's role `VIEWER`.
        viewers: Identities,
        /// The ids of the VPC endpoints through which the server is reached. If there are none, the server is public.
        vpc_endpoint_ids: BTreeSet<VpcEndpointId>,
    }
}

arguments! {
    pub struct Identities {
        /// The ids of users in IAM Identity Center.
        users: BTreeSet<Word>,
        /// The ids of groups in IAM Identity Center.
        groups: BTreeSet<Word>,
    }
}

arguments! {
    pub struct AckArguments {
        /// Whether an object may refer to one in another namespace.
        cross_namespace: bool,
        /// The services whose controllers are turned off, such as `iam`.
        disabled_services: BTreeSet<Word>,
    }
}

outputs! {
    pub struct Outputs {
        /// The capability's ARN.
        pub arn: Later<String> => stable_with(CAPABILITY),
        /// The ARN of the capability's role.
        pub role_arn: String => follows(RoleChoice::identity("role")).stable(),
        /// The URL of Argo CD's server. Null for the other types.
        pub server_url: Later<Option<String>> => follows(["configuration.argo_cd.vpc_endpoint_ids"]).stable_with(CAPABILITY),
    }
}

choice! {
    pub enum CapabilityType {
        ArgoCd = "ARGOCD",
        Ack = "ACK",
        Kro = "KRO",
    }
}

text! {
    pub struct CapabilityName = |name| check_name(name, 1..=100, "-_");

    pub struct Word = |word| check_name(word, 1..=63, "-");

    pub struct InstanceArn = |arn| match arn.starts_with("arn:") && arn.contains(":sso:::instance/") {
        true => Ok(()),
        false => Err(format!("{arn:?} is not an instance of IAM Identity Center; write arn:aws:sso:::instance/ssoins-ID")),
    };
}

impl EksCapability {
    fn rules(capability: &Draft<Self>, problems: &mut Problems) {
        let (Some(kind), Some(configuration)) = (capability.r#type, &capability.configuration) else {
            return;
        };
        match (kind == CapabilityType::ArgoCd, &configuration.argo_cd) {
            (true, None) => {
                problems.refuse("configuration", "ARGOCD needs argo_cd with an idc_instance_arn; set it")
            }
            (false, Some(_)) => {
                problems.refuse("configuration.argo_cd", format!("is not for {kind}; remove it"))
            }
            _ => {}
        }
        if kind != CapabilityType::Ack && configuration.ack.wanted() != Ack::default() {
            problems.refuse("configuration.ack", format!("is not for {kind}; remove it"));
        }
    }

    pub fn wanted(&self) -> capability::Configuration {
        capability::Configuration {
            argo_cd: self.configuration.argo_cd.as_ref().map(ArgoCdArguments::wanted),
            ack: (self.r#type == CapabilityType::Ack).then(|| self.configuration.ack.wanted()),
        }
    }
}

impl AckArguments {
    fn wanted(&self) -> Ack {
        Ack { crosses_namespaces: self.cross_namespace, disabled_services: strings(&self.disabled_services) }
    }
}

impl ArgoCdArguments {
    fn wanted(&self) -> ArgoCd {
        let grants =
            ROLES.into_iter().zip([&self.admins, &self.editors, &self.viewers]).flat_map(|(role, who)| {
                let ids =
                    who.users.iter().map(|id| (false, id)).chain(who.groups.iter().map(|id| (true, id)));
                ids.map(move |(is_group, id)| Grant { role: role.to_owned(), is_group, id: id.to_string() })
            });
        ArgoCd {
            namespace: self.namespace.to_string(),
            idc_instance_arn: self.idc_instance_arn.to_string(),
            idc_region: self.idc_region.as_ref().map(ToString::to_string),
            endpoint_prefix: self.endpoint_prefix.as_ref().map(ToString::to_string),
            grants: grants.collect(),
            vpc_endpoint_ids: strings(&self.vpc_endpoint_ids),
        }
    }
}

impl Configuration {
    pub fn describing(live: capability::Configuration, region: &str) -> Stored<Self> {
        let argo_cd = live.argo_cd.map(|live| {
            let [admins, editors, viewers] = ROLES.map(|role| {
                let [users, groups] = [false, true].map(|is_group| {
                    let granted = live.grants.iter().filter(|it| it.role == role && it.is_group == is_group);
                    Some(strings(granted.map(|grant| &grant.id)))
                });
                Stored::<Identities> { users, groups }
            });
            Stored::<ArgoCdArguments> {
                idc_instance_arn: Some(live.idc_instance_arn),
                idc_region: live.idc_region.filter(|it| it != region),
                namespace: Some(live.namespace),
                endpoint_prefix: live.endpoint_prefix,
                admins,
                editors,
                viewers,
                vpc_endpoint_ids: Some(strings(live.vpc_endpoint_ids)),
            }
        });
        let ack = live.ack.unwrap_or_default();
        let ack = Stored::<AckArguments> {
            cross_namespace: Some(ack.crosses_namespaces),
            disabled_services: Some(strings(ack.disabled_services)),
        };
        Stored::<Self> { argo_cd: argo_cd.unwrap_or_default(), ack }
    }
}
