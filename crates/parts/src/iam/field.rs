//! The fields of a role that arguments mirror.

use aws_sdk_iam::operation::create_role::builders::CreateRoleFluentBuilder;
use aws_sdk_iam::operation::update_role::builders::UpdateRoleFluentBuilder;
use aws_sdk_iam::types;
use eks_engine::{Api, Field, Mapping};

pub const PERMISSIONS_BOUNDARY: Field = Field::new("permissions_boundary");
pub const POLICY_ARNS: Field = Field::new("policy_arns");
pub const INLINE_POLICIES: Field = Field::new("inline_policies");

/// `UpdateRole` resets the session's length if it is left out, so an update sends every field.
pub struct RoleApi;

impl Api for RoleApi {
    type Described = types::Role;
    type Create = CreateRoleFluentBuilder;
    type Update = UpdateRoleFluentBuilder;
}

/// Ends the description of a role whose user has given none.
pub const GENERATED: &str = " Created by terraform-provider-eks.";

pub const DESCRIPTION: Mapping<RoleApi, Option<String>> = Mapping {
    read: |role| role.description.clone().filter(|text| !text.is_empty() && !text.ends_with(GENERATED)),
    create: |request, text| request.set_description(text.clone()),
    update: |request, text, _| request.description(text.as_deref().unwrap_or_default()),
};

pub const MAX_SESSION_DURATION: Mapping<RoleApi, i32> = Mapping {
    read: |role| role.max_session_duration.unwrap_or(3600),
    create: |request, seconds| request.max_session_duration(*seconds),
    update: |request, seconds, _| request.max_session_duration(*seconds),
};
