//! The one statement that the provider keeps in the policy of a cluster's key. The others stay as they are.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

const SID: &str = "KeyAdministrators";
/// They manage the key, and cannot encrypt or decrypt with it.
const ACTIONS: [&str; 14] = [
    "kms:CancelKeyDeletion",
    "kms:Create*",
    "kms:Delete*",
    "kms:Describe*",
    "kms:Disable*",
    "kms:Enable*",
    "kms:Get*",
    "kms:List*",
    "kms:Put*",
    "kms:Revoke*",
    "kms:ScheduleKeyDeletion",
    "kms:TagResource",
    "kms:UntagResource",
    "kms:Update*",
];

pub struct KeyPolicy(pub Json);

impl KeyPolicy {
    pub fn administrators(&self) -> BTreeSet<String> {
        let ours = list(&self.0["Statement"]).iter().filter(|statement| statement["Sid"] == SID);
        let principals = ours.flat_map(|statement| list(&statement["Principal"]["AWS"]));
        principals.filter_map(Json::as_str).map(str::to_owned).collect()
    }

    pub fn with_administrators(&self, arns: &BTreeSet<String>) -> String {
        let others = list(&self.0["Statement"]).iter().filter(|statement| statement["Sid"] != SID).cloned();
        let ours = json!({"Sid": SID, "Effect": "Allow", "Principal": {"AWS": arns}, "Action": ACTIONS, "Resource": "*"});
        let mut policy = self.0.as_object().cloned().unwrap_or_default();
        policy.insert("Statement".to_owned(), others.chain((!arns.is_empty()).then_some(ours)).collect());
        Json::Object(policy).to_string()
    }
}

/// A policy has a single value wherever it could have a list of one.
fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
