//! The action `eks_roll_nodegroup`.

use eks_sandbox::When;

use crate::*;

fn action(label: &str, name: &str, arguments: &str) -> String {
    format!(
        "action \"eks_roll_nodegroup\" {label:?} {{\n config {{\n cluster_name = var.cluster_name\n name = {name}\n{arguments}\n}}\n}}\n"
    )
}

/// The data of each version of a group's launch template.
fn template_versions(sandbox: &Sandbox, state: &Value) -> Vec<Value> {
    let name = [("LaunchTemplateName", state["launch_template_name"].text())];
    let listed = sandbox.aws().query("ec2", "DescribeLaunchTemplateVersions", &name);
    listed["launchTemplateVersionSet"].items().iter().map(|it| it["launchTemplateData"].clone()).collect()
}

#[test]
fn a_roll_replaces_every_node_and_leaves_the_plan_empty() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let sized = "min_size = 2\n max_size = 2\n pre_bootstrap = \"echo hello\"\n";
    let groups = linux("managed", sized) + &linux("own", &format!("{sized}managed = false"));
    let actions = ["managed", "own"].map(|label| action(label, &format!("eks_nodegroup.{label}.name"), ""));
    terraform.write(groups + &actions.concat() + &action("typo", "\"manged\"", "")).apply();
    let invoke = |label: &str| {
        terraform.spawn(&["apply", "-auto-approve", &format!("-invoke=action.eks_roll_nodegroup.{label}")])
    };
    let release = nodegroup(&sandbox, "managed")["releaseVersion"].take();
    sandbox.publish_newer_amis();

    for (label, progress) in [("managed", "0 of 2 are replaced"), ("own", "terminating i-")] {
        let state = terraform.state(&format!("eks_nodegroup.{label}"));
        let old = instances(&sandbox, &state);
        let output = invoke(label).wait().unwrap();
        for message in
            [&format!("this replaces the 2 nodes of group \"{label}\""), progress, "replaced the 2 nodes"]
        {
            output.assert_contains(message);
        }
        let new = instances(&sandbox, &state);
        assert!(new.len() == 2 && new.is_disjoint(&old), "{old:?} became {new:?}");
        assert_eq!(sizes(&sandbox, &state), [2, 2, 2]);
        let versions = template_versions(&sandbox, &state);
        assert_eq!(versions.last(), versions.first());
    }
    assert_eq!(nodegroup(&sandbox, "managed")["releaseVersion"], release);
    terraform.assert_no_changes();
    invoke("typo").wait().unwrap_err().assert_contains("has no node group \"manged\"");

    // A roll that is killed with an extra node running is put in order by the next apply.
    let held = sandbox.inject(When::action("autoscaling", "UpdateAutoScalingGroup").times(1).hold_reply());
    let rolling = invoke("own");
    held.wait_until_hit();
    rolling.kill_provider();
    rolling.wait().unwrap_err();
    drop(held);
    terraform.apply();
    assert_eq!(sizes(&sandbox, &terraform.state("eks_nodegroup.own")), [2, 2, 2]);
    terraform.assert_no_changes();
}
