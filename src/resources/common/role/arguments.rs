use std::collections::{BTreeMap, BTreeSet};

use eks_parts::iam::field;
use eks_parts::iam::role::same_policy;
use eks_plugin::{Value, ValueExt};
use eks_policy::limits::{INLINE_POLICIES_SIZE, PATH_LENGTH, POLICY_NAME_LENGTH, ROLE_NAME_LENGTH};
use eks_policy::{Document, PolicyArn, RoleArn};

use super::presets::Presets;
use crate::provider::Tags;
use crate::resources::common::naming::Naming;
use crate::schema::{
    Argument, Between, Draft, Flat, Problems, Type, arguments, check_name, parsed, stored_as_text, text,
};

const IAM_PUNCTUATION: &str = "+=,.@_-";
const DEFAULT_SESSION: i32 = 3600;

arguments! {
    /// A role that the resource creates.
    pub struct RoleArguments {
        /// The role's name. If omitted, an existing role keeps its name, and a new one gets a generated name.
        pub name: Option<RoleName>,
        /// The prefix of a generated name for the role. Conflicts with `name`.
        pub name_prefix: Option<RoleNamePrefix>,
        /// The role's IAM path. If omitted, an existing role keeps its path, and a new one gets `/`. Changing the path
        /// needs a new role.
        pub path: Option<IamPath>,
        /// The role's description. If omitted, a new role gets one that says what it is for.
        pub description: Option<RoleDescription> as field::DESCRIPTION,
        /// The maximum duration of a session, in seconds.
        pub max_session_duration: Between<3600, 43200> as field::MAX_SESSION_DURATION => default(DEFAULT_SESSION),
        /// The ARN of the policy to use as the role's permissions boundary.
        pub permissions_boundary: Option<PolicyArn> => mirrors(field::PERMISSIONS_BOUNDARY),
        /// The ARNs of managed policies to attach. A policy that someone else attaches stays attached, and causes a
        /// warning.
        pub policy_arns: BTreeSet<PolicyArn> => mirrors(field::POLICY_ARNS),
        /// The role's inline policies, as a map from policy name to JSON document.
        pub inline_policies: BTreeMap<PolicyName, PolicyJson> => mirrors(field::INLINE_POLICIES),
    }
    mapped_to: field::RoleApi,
    rules: RoleArguments::rules
}

impl RoleArguments {
    fn rules(role: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(_)), Some(Some(_))) = (&role.name, &role.name_prefix) {
            problems.refuse("name_prefix", "conflicts with name; keep one of them");
        }
        let size: usize = role.inline_policies.iter().flatten().map(|(_, policy)| policy.size).sum();
        if size > INLINE_POLICIES_SIZE {
            problems.refuse(
                "inline_policies",
                format!(
                    "together they have {size} characters, and IAM takes {INLINE_POLICIES_SIZE}; \
                     move one to a managed policy in policy_arns"
                ),
            );
        }
    }

    /// The path of a new role.
    pub fn path_or_root(&self) -> &str {
        self.path.as_deref().unwrap_or("/")
    }

    /// Whether the name, the prefix and the path, as far as they are given, are those of `role`.
    pub(super) fn fit(&self, role: &RoleArn) -> bool {
        fit(role, self.name.as_deref(), self.name_prefix.as_deref(), self.path.as_deref())
    }

    pub fn is_untouched(&self) -> bool {
        let is_unnamed = self.name.is_none() && self.name_prefix.is_none() && self.path_or_root() == "/";
        let has_no_policies = self.policy_arns.is_empty() && self.inline_policies.is_empty();
        let is_plain = self.description.is_none() && self.permissions_boundary.is_none();
        is_unnamed && has_no_policies && is_plain && self.max_session_duration.0 == DEFAULT_SESSION
    }
}

arguments! {
    /// A role that the user brings, or else one that the resource creates.
    pub struct RoleChoice {
        /// The ARN of your own role, to use in place of one that the provider creates. The provider does not change
        /// your role, so it needs the trust policy and the permissions that a created role would have.
        pub arn: Option<RoleArn>,
        pub own: Flat<RoleArguments>,
        /// Tags for the role. They override the resource's tags with the same key.
        pub tags: Tags,
    }
    rules: RoleChoice::rules
}

arguments! {
    pub struct RoleWithPresets {
        pub choice: Flat<RoleChoice>,
        /// Ready-made permissions for well-known controllers, by preset name, such as `{ ebs_csi = {} }`.
        pub presets: Presets,
    }
    rules: RoleWithPresets::rules
}

impl RoleWithPresets {
    fn rules(role: &Draft<Self>, problems: &mut Problems) {
        let is_brought = role.choice.as_ref().is_some_and(|choice| choice.arn.is_some());
        if is_brought && role.presets.as_ref().is_some_and(|presets| !presets.is_empty()) {
            problems.refuse("presets", "a role that you bring is not changed; remove presets, or remove arn");
        }
    }
}

impl RoleChoice {
    fn rules(role: &Draft<Self>, problems: &mut Problems) {
        let has_arguments = role.own.as_ref().is_some_and(|own| !own.is_untouched())
            || role.tags.as_ref().is_some_and(|tags| !tags.is_empty());
        if matches!(role.arn, Some(Some(_))) && has_arguments {
            problems.refuse(
                "arn",
                "a role that you bring is not changed; remove its other arguments, or remove arn",
            );
        }
    }

    /// Whether the arguments `new`, which may contain unknowns, keep the role that the state `old` has at `attribute`.
    pub fn keeps(attribute: &str, old: &Value, new: &Value) -> bool {
        let (current, wanted) = (old.at(&format!("{attribute}_arn")), new.at(attribute));
        if !wanted.at("arn").is_null() {
            return wanted.at("arn") == current;
        }
        let given = ["name", "name_prefix", "path"].map(|name| wanted.at(name));
        let [name, prefix, path] = given.map(Value::as_str);
        let is_own = old.at(attribute).at("arn").is_null();
        given.iter().all(|value| value.is_known())
            && (is_own || name.is_some())
            && current
                .as_str()
                .and_then(|arn| arn.parse().ok())
                .is_some_and(|role| fit(&role, name, prefix, path))
    }

    /// The arguments that decide the ARN of the role at `attribute`, for an output to follow.
    pub fn identity(attribute: &str) -> [String; 4] {
        ["arn", "name", "name_prefix", "path"].map(|name| format!("{attribute}.{name}"))
    }
}

fn fit(role: &RoleArn, name: Option<&str>, prefix: Option<&str>, path: Option<&str>) -> bool {
    name.map_or_else(|| role.name().starts_with(prefix.unwrap_or_default()), |name| name == role.name())
        && path.is_none_or(|path| path == role.path())
}

parsed!(RoleArn, PolicyArn);

text! {
    pub struct RoleName = |name| check_name(name, 1..=ROLE_NAME_LENGTH, IAM_PUNCTUATION);

    pub struct RoleNamePrefix = |prefix| check_name(prefix, 1..=ROLE_NAME_LENGTH - Naming::SUFFIX, IAM_PUNCTUATION);

    pub struct PolicyName = |name| check_name(name, 1..=POLICY_NAME_LENGTH, IAM_PUNCTUATION);

    // A role's path allows more characters than these, but the role's policies use the same path.
    pub struct IamPath = |path| match path.starts_with('/') && path.ends_with('/') && !path.contains("//") {
        true => check_name(path, 1..=PATH_LENGTH, "/+=,.@_-"),
        false => Err(format!("{path:?} is not a path; write it like \"/\" or \"/teams/web/\"")),
    };

    pub struct RoleDescription = |text| {
        match text.chars().find(|each| !matches!(each, '\t' | '\n' | '\r' | ' '..='~' | '\u{a1}'..='\u{ff}')) {
            Some(odd) => Err(format!("contains {odd:?}; IAM takes only Latin-1 text here")),
            None if text.chars().count() > 1000 => Err("has more than IAM's 1000 characters; shorten it".to_owned()),
            None => Ok(()),
        }
    };
}

/// A valid identity policy, in the user's spelling.
pub struct PolicyJson {
    pub text: String,
    size: usize,
}

stored_as_text!(PolicyJson);

impl Argument for PolicyJson {
    fn value_type() -> Type {
        Type::Text(same_policy)
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        let text = problems.known(value, Value::as_str)?;
        match Document::parse_identity(text) {
            Ok(document) => Some(Self { text: text.to_owned(), size: document.size() }),
            Err(why) => problems.invalid(why),
        }
    }
}
