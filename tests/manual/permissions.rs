//! The guide to the provider's own permissions.

use std::{collections::BTreeSet, process::Command};

use eks_policy::limits::{INLINE_POLICIES_SIZE, MANAGED_POLICY_SIZE};
use eks_sandbox::{Examples, Permissions, halves, provider_policy};
use serde_json::Value;

use crate::{PROVIDER, page, quoted, rows, section};

/// The actions in the first column of one of the guide's tables.
fn actions_under<'a>(guide: &'a str, heading: &str) -> BTreeSet<&'a str> {
    rows(section(guide, heading).unwrap()).flat_map(|row| quoted(row[0])).collect()
}

/// The provider builds each call's error messages from the name of their type, so its executable holds one such
/// name for each call that it can make, however rare.
fn calls_in_the_executable() -> BTreeSet<String> {
    let pattern = "aws_sdk_[a-z0-9]+::operation::[a-z0-9_]+::[A-Za-z0-9]+Error";
    let found = Command::new("grep").args(["-aoE", pattern, PROVIDER]).env("LC_ALL", "C").output().unwrap();
    let names = String::from_utf8(found.stdout).unwrap();
    let calls = names.lines().filter_map(|name| {
        let [sdk, _, operation, rest] = Vec::from_iter(name.split("::"))[..] else { return None };
        let (action, _) = rest.split_once("Error")?;
        let service = sdk.replace("aws_sdk_", "").replace("eventbridge", "events").replace("cloudwatch", "");
        let service = service.trim_end_matches("v2");
        let is_own_error = action.eq_ignore_ascii_case(&operation.replace('_', ""));
        is_own_error.then(|| format!("{service}:{action}"))
    });
    calls.collect()
}

#[test]
fn the_guide_lists_every_call_in_the_executable_and_gives_a_reason_for_the_rest() {
    let guide = page("guides/permissions.md");
    let mut listed = actions_under(&guide, "Not in the policy");
    listed.extend(Permissions::all().statements.iter().flat_map(|it| &it.actions).map(String::as_str));
    let calls = calls_in_the_executable();
    let calls = BTreeSet::from_iter(calls.iter().map(String::as_str));
    assert_eq!(&calls - &listed, BTreeSet::new(), "these calls are not in the guide");
    assert_eq!(&listed - &calls, actions_under(&guide, "Needed without a call"));
}

#[test]
fn the_guide_shows_the_policy_that_the_sandbox_enforces() {
    let guide = page("guides/permissions.md");
    let shown = guide.split("```").filter_map(|block| block.strip_prefix("json")).take(2);
    let shown = Vec::from_iter(shown.map(|text| serde_json::from_str::<Value>(text).unwrap()));
    assert_eq!(shown, halves(&provider_policy(&[])));
}

#[test]
fn some_resource_needs_each_statement() {
    let resources = Examples::of_resources().unwrap();
    let needed = resources.iter().flat_map(|examples| examples.permissions().statements).map(|it| it.sid);
    let all = Permissions::all().statements.iter().map(|it| it.sid.clone());
    assert_eq!(BTreeSet::from_iter(needed), BTreeSet::from_iter(all));
}

#[test]
fn the_policy_fits_in_two_managed_policies_but_not_inline() {
    let policy = provider_policy(&[]);
    assert!(policy.to_string().len() > INLINE_POLICIES_SIZE);
    assert!(halves(&policy).iter().all(|half| half.to_string().len() <= MANAGED_POLICY_SIZE));
}
