//! The settings of a managed group that EKS changes in place.

use eks_sandbox::eventually;

use crate::*;

#[test]
fn repairs_and_a_percentage_change_in_place_and_end_when_their_arguments_are_removed() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let live = || {
        let group = nodegroup(&sandbox, "general");
        [group["updateConfig"].clone(), group["nodeRepairConfig"].clone()]
    };
    let group = |percent: u8| {
        linux("general", &format!("node_repair = true\nupdate = {{ max_unavailable_percent = {percent} }}"))
    };
    terraform.write(group(33)).apply();
    let state = terraform.state("eks_nodegroup.general");
    let first = instances(&sandbox, &state);
    assert_eq!(live(), [json!({"maxUnavailablePercentage": 33}), json!({"enabled": true})]);

    let drift = json!({"updateConfig": {"maxUnavailable": 2}, "nodeRepairConfig": {"enabled": false}});
    eks(&sandbox, "POST", "node-groups/general/update-config", drift);
    eventually("the update is over", || nodegroup(&sandbox, "general")["status"] == "ACTIVE");
    assert_eq!(terraform.plan().change("eks_nodegroup.general")["before"]["node_repair"], false);
    terraform.write(group(50)).apply();
    assert_eq!(live(), [json!({"maxUnavailablePercentage": 50}), json!({"enabled": true})]);
    terraform.assert_no_changes();

    let rule = r#"{ condition = "NetworkingReady", reason = "InterfaceNotUp", wait_minutes = 15, action = "Reboot" }"#;
    let rules =
        format!("node_repair = true\nnode_repair_rules = {{ max_parallel = 2, overrides = [{rule}] }}");
    terraform.write(linux("general", &rules)).apply();
    let [_, repair] = live();
    assert_eq!(repair["maxParallelNodesRepairedCount"], 2);
    assert_eq!(repair["nodeRepairConfigOverrides"][0]["repairAction"], "Reboot");
    let imported = terraform.import_again("eks_nodegroup.general", "sandbox/general");
    assert_eq!(imported["node_repair_rules"]["overrides"][0]["wait_minutes"], 15);
    terraform.write(group(50)).apply();
    assert_eq!(live()[1], json!({"enabled": true}));

    terraform.write(linux("general", "")).apply();
    assert_eq!(live(), [json!({"maxUnavailable": 1}), json!({"enabled": false})]);
    assert_eq!(instances(&sandbox, &state), first);
    terraform.assert_no_changes();
}
