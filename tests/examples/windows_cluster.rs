use eks_sandbox::{ACCOUNT, url_encode};
use serde_json::json;

use crate::*;

fn assert_present(sandbox: &Sandbox, administrator: &str) {
    let nodes = sandbox.kubectl_get(&["nodes", "--context=windows"]);
    let mut systems: Vec<_> = nodes["items"]
        .items()
        .iter()
        .map(|node| node["metadata"]["labels"]["kubernetes.io/os"].text())
        .collect();
    systems.sort_unstable();
    assert_eq!(systems, ["linux", "linux", "windows"], "{:?}", sandbox.join_refusals());
    assert_eq!(eks(sandbox.aws(), "windows/node-groups")["nodegroups"].texts(), ["linux"]);
    let cni =
        sandbox.kubectl_get(&["configmap/amazon-vpc-cni", "--context=windows", "--namespace=kube-system"]);
    assert_eq!(cni["data"]["enable-windows-ipam"], "true");
    let policies =
        eks(sandbox.aws(), &format!("windows/access-entries/{}/access-policies", url_encode(administrator)));
    assert!(
        policies["associatedAccessPolicies"][0]["policyArn"].text().ends_with("/AmazonEKSClusterAdminPolicy")
    );
}

#[test]
fn windows_cluster_is_applied_restored_after_its_deletion_and_destroyed() {
    let sandbox = Sandbox::start();
    sandbox.aws().query("iam", "CreateUser", &[("UserName", "admin")]);
    let administrator = format!("arn:aws:iam::{ACCOUNT}:user/admin");
    let before = sandbox.inventory();
    let terraform = workspace(&sandbox, "windows-cluster");
    terraform.env("TF_VAR_administrator_arns", &json!([administrator]).to_string());
    assert_eq!(terraform.apply().warnings(), [""; 0]);
    assert_present(&sandbox, &administrator);
    assert_eq!(
        terraform.assert_no_changes().warnings(),
        [""; 0],
        "the policy for Windows is no stranger to the cluster's role"
    );

    delete_cluster(sandbox.aws(), "windows");
    terraform.apply();
    assert_present(&sandbox, &administrator);
    terraform.assert_no_changes();

    terraform.destroy();
    sandbox.assert_inventory(&before);
}
