//! With a generated name, a change that needs a new group is one update.

use eks_sandbox::{Conditions, When, eventually};

use crate::*;

fn group(arguments: &str) -> String {
    resource("eks_windows_nodegroup", "win", &format!("name_prefix = \"win-\"\nmax_size = 4\n{arguments}"))
}

fn managed_groups(sandbox: &Sandbox) -> Value {
    eks(sandbox, "GET", "node-groups", Value::Null)["nodegroups"].take()
}

fn cordoned(sandbox: &Sandbox) -> usize {
    nodes(sandbox, WINDOWS_NODES).iter().filter(|node| node["spec"]["unschedulable"] == true).count()
}

#[test]
fn the_new_group_takes_over_the_size_and_the_pods_whatever_fails_on_the_way() {
    let sandbox = Sandbox::builder().authentication_mode("CONFIG_MAP").start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(group("")).apply();
    let old = terraform.state(WIN);
    let name = old["name"].text();
    eks(
        &sandbox,
        "POST",
        &format!("node-groups/{name}/update-config"),
        json!({"scalingConfig": {"desiredSize": 3}}),
    );
    eventually("an autoscaler has grown it", || {
        nodes(&sandbox, WINDOWS_NODES).len() == 3 && nodegroup(&sandbox, name)["status"] == "ACTIVE"
    });
    run_workload(&sandbox, 3, 0);
    let first = instances(&sandbox, &old);

    let larger = |more: &str| group(&format!("instance_types = [\"m5.xlarge\"]\n{more}"));
    let plan = terraform.write(larger("update = { drain_timeout = \"1s\" }")).plan();
    plan.output.assert_contains("of the old group and deletes it");
    assert_eq!(plan.actions(WIN), ["update"]);
    assert_eq!(plan.change(WIN)["after_unknown"]["name"], true);
    assert_eq!(plan.change(WIN)["after"]["node_role_arn"], old["node_role_arn"]);

    let closed =
        sandbox.inject(When::service("kubernetes").containing("/nodes").fail(403, "Forbidden", "No entry."));
    terraform.try_apply().unwrap_err().assert_contains("cannot be drained");
    assert_eq!(managed_groups(&sandbox), json!([name]));
    drop(closed);

    // The new group gets no capacity, and at the next try a budget keeps the pods where they are.
    sandbox
        .set_conditions(Conditions { launch_failure: Some("No capacity.".into()), ..Conditions::default() });
    terraform.try_apply().unwrap_err().assert_contains("No capacity.");
    sandbox.set_conditions(Conditions::default());
    terraform.try_apply().unwrap_err().assert_contains("disruption budget shop");
    assert_eq!((instances(&sandbox, &old), nodes(&sandbox, WINDOWS_NODES).len()), (first.clone(), 6));
    assert_eq!(cordoned(&sandbox), 0);

    // It is killed in the drain, and the change is taken back.
    run_workload(&sandbox, 3, 1);
    let eviction = sandbox.inject(When::service("kubernetes").containing("eviction").hold_reply());
    let apply = terraform.write(larger("")).spawn_apply();
    eviction.wait_until_hit();
    apply.kill();
    apply.wait().unwrap_err();
    drop(eviction);
    assert_eq!(cordoned(&sandbox), 3);
    terraform.write(group("")).apply();
    assert_eq!((managed_groups(&sandbox), instances(&sandbox, &old)), (json!([name]), first));
    eventually("only the old nodes are left", || nodes(&sandbox, WINDOWS_NODES).len() == 3);
    assert_eq!(cordoned(&sandbox), 0);

    // It is killed when no state knows of the new group, and the old one is being deleted.
    let deletion = sandbox.inject(When::action("eks", "DeleteNodegroup").hold_reply());
    let apply = terraform.write(larger("")).spawn_apply();
    deletion.wait_until_hit();
    apply.kill();
    apply.wait().unwrap_err();
    let on_old = nodes(&sandbox, &format!("eks.amazonaws.com/nodegroup={name}"));
    for pod in sandbox.kubectl_get(&["pods"])["items"].items() {
        assert!(on_old.iter().all(|node| node["metadata"]["name"] != pod["spec"]["nodeName"]), "{pod}");
    }
    drop(deletion);
    terraform.apply();
    let new = terraform.state(WIN);
    assert_eq!((managed_groups(&sandbox), sizes(&sandbox, &new)), (json!([new["name"]]), [1, 3, 4]));
    assert_eq!(nodegroup(&sandbox, new["name"].text())["instanceTypes"], json!(["m5.xlarge"]));
    assert_eq!(new["id"], format!("sandbox/{}", new["name"].text()));

    // Subnets that are unknown at plan and turn out the same replace nothing.
    let late = larger("").replace("var.subnet_ids", "terraform_data.late.output")
        + "resource \"terraform_data\" \"late\" { input = var.subnet_ids }";
    terraform.write(late).apply();
    assert_eq!(terraform.state(WIN)["name"], new["name"]);

    // EKS takes the role's row of aws-auth along with its last managed group.
    terraform.write(group("managed = false")).apply();
    let own = terraform.state(WIN);
    assert_eq!((managed_groups(&sandbox), sizes(&sandbox, &own)), (json!([]), [1, 3, 4]));
    assert_eq!(own["node_role_arn"], old["node_role_arn"]);
    terraform.assert_no_changes();
}
