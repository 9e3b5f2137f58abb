//! The arguments of `eks_access`.

use std::collections::BTreeSet;

use eks_parts::access::entry::{self, CLUSTER_ADMIN, Policies, STANDARD};
use eks_parts::access::{Principal, field};
use eks_parts::clients::ClusterName;
use eks_plugin::{Value, ValueExt};

use crate::schema::{Argument, Draft, Problems, Type, arguments, check_name, parsed, stored_as_text, text};

/// The group in aws-auth that grants the same as [`CLUSTER_ADMIN`].
pub const MASTERS: &str = "system:masters";
const TYPES: [&str; 6] = ["STANDARD", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "EC2"];

parsed!(Principal);

/// The type of an access entry, in upper case as EKS spells it.
#[derive(Clone, Copy)]
pub struct EntryType(pub &'static str);

stored_as_text!(EntryType);

impl Argument for EntryType {
    fn value_type() -> Type {
        Type::Text(str::eq_ignore_ascii_case)
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        let text = problems.known(value, Value::as_str)?;
        let known = TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(text)).map(Self);
        known.or_else(|| problems.invalid(format!("{text:?} is not one of {TYPES:?}")))
    }
}

text! {
    /// A user or a group in Kubernetes.
    pub struct Subject = |name| match name.trim().is_empty() || name.contains(char::is_control) {
        true => Err(format!("{name:?} is blank or has a control character; write a name")),
        false => Ok(()),
    };

    pub struct PermissionSet = |name| check_name(name, 1..=32, "+=,.@_-");

    pub struct PolicyName = |name| match name.split_once(":eks::aws:cluster-access-policy/") {
        Some((_, name)) => check_name(name, 1..=128, "-_"),
        None if name.starts_with("arn:") => {
            Err(format!("{name:?} is not one of EKS's access policies; write it like \"AmazonEKSViewPolicy\""))
        }
        None => check_name(name, 1..=128, "-_"),
    };

    pub struct NamespacePattern = |pattern| match pattern.contains(|each: char| each.is_ascii_uppercase()) {
        true => Err(format!("{pattern:?} is not a namespace; write it in lower case")),
        false => check_name(pattern, 1..=63, "-*"),
    };
}

arguments! {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    pub struct AccessPolicy {
        /// The name or ARN of one of EKS's access policies, such as `AmazonEKSViewPolicy`.
        name: PolicyName,
        /// The namespaces in which the policy applies. `*` is a wildcard. If omitted, the policy applies to the whole
        /// cluster.
        pub namespaces: Option<BTreeSet<NamespacePattern>>,
    }
    rules: AccessPolicy::rules
}

impl AccessPolicy {
    fn rules(policy: &Draft<Self>, problems: &mut Problems) {
        // A list that a module computed as empty must not turn into the whole cluster.
        if matches!(&policy.namespaces, Some(Some(namespaces)) if namespaces.is_empty()) {
            problems
                .refuse("namespaces", "is empty; list at least one, or leave it out for the whole cluster");
        }
    }

    pub fn name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

arguments! {
    pub struct Access {
        /// The name of the cluster to give access to.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The ARN of the IAM role or user that gets access, including its path. Another principal replaces the
        /// resource.
        pub principal_arn: Option<Principal>,
        /// The name of an IAM Identity Center permission set whose role gets access, in place of `principal_arn`. Another
        /// name replaces the resource.
        pub permission_set: Option<PermissionSet>,
        /// The type of the access entry. Use `STANDARD` for people and applications. For a node's role, use
        /// `EC2_LINUX`, `EC2_WINDOWS`, `FARGATE_LINUX`, `HYBRID_LINUX` or `EC2`.
        pub r#type: EntryType => default(STANDARD).replaces(),
        /// The principal's user name in Kubernetes. Defaults to the ARN of the user, or of the role's session.
        pub username: Option<Subject> => mirrors(field::USERNAME),
        /// The principal's groups in Kubernetes, for use in your own role bindings. `system:masters` works in every
        /// authentication mode.
        pub groups: BTreeSet<Subject> => mirrors(field::GROUPS),
        /// The EKS access policies to grant. In authentication mode `CONFIG_MAP`, the only choice is
        /// `AmazonEKSClusterAdminPolicy` for the whole cluster.
        pub policies: BTreeSet<AccessPolicy> => mirrors(field::POLICIES),
        /// Whether the provider may remove its own last administrator access to the cluster.
        pub allow_lockout: bool,
    }
    rules: Access::rules
}

impl Access {
    fn rules(access: &Draft<Self>, problems: &mut Problems) {
        match (&access.principal_arn, &access.permission_set) {
            (Some(None), Some(None)) => {
                problems.refuse("principal_arn", "is required; set it, or set permission_set")
            }
            (Some(Some(_)), Some(Some(_))) => {
                problems.refuse("permission_set", "conflicts with principal_arn; keep one of them");
            }
            _ => {}
        }
        let Some(EntryType(kind)) = access.r#type.filter(|kind| kind.0 != STANDARD) else { return };
        let has_policies = access.policies.as_ref().is_some_and(|policies| !policies.is_empty());
        for (attribute, is_wrong) in [
            ("permission_set", matches!(access.permission_set, Some(Some(_)))),
            ("username", matches!(access.username, Some(Some(_)))),
            ("groups", access.groups.as_ref().is_some_and(|groups| !groups.is_empty())),
            ("policies", has_policies && !entry::takes_policies(kind)),
        ] {
            if is_wrong {
                problems.refuse(
                    attribute,
                    format!("EKS decides this for type {kind}; remove it, or use STANDARD"),
                );
            }
        }
        if access.principal_arn.iter().flatten().any(|principal| !principal.is_role()) {
            problems.refuse(
                "principal_arn",
                format!("type {kind} is for a node's role; give a role, or use STANDARD"),
            );
        }
    }

    pub fn has_masters(&self) -> bool {
        self.groups.iter().any(|group| &**group == MASTERS)
    }

    pub fn plain_groups(&self) -> BTreeSet<String> {
        self.groups.iter().map(ToString::to_string).filter(|group| group != MASTERS).collect()
    }

    /// A policy that is listed twice applies in the namespaces of both entries.
    pub fn all_policies(&self) -> Policies {
        let mut policies = Policies::new();
        for policy in &self.policies {
            let namespaces = policy.namespaces.iter().flatten().map(ToString::to_string);
            policies.entry(policy.name().to_owned()).or_default().extend(namespaces);
        }
        let everywhere =
            self.policies.iter().filter(|policy| policy.namespaces.is_none()).map(AccessPolicy::name);
        let everywhere = everywhere.chain(self.has_masters().then_some(CLUSTER_ADMIN));
        policies.extend(everywhere.map(|name| (name.to_owned(), BTreeSet::new())));
        policies
    }

    pub fn is_admin(&self) -> bool {
        self.all_policies().get(CLUSTER_ADMIN).is_some_and(BTreeSet::is_empty)
    }
}
