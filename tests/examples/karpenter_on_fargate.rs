use serde_json::json;

use crate::*;

const EXAMPLE: &str = "karpenter-on-fargate";

fn assert_present(sandbox: &Sandbox) {
    let aws = sandbox.aws();
    assert_eq!(eks(aws, "karpenter/node-groups")["nodegroups"], json!([]));
    assert_eq!(
        eks(aws, "karpenter/fargate-profiles")["fargateProfileNames"].texts(),
        ["karpenter", "kube-system"]
    );
    assert_eq!(eks(aws, "karpenter/addons")["addons"].texts(), ["coredns", "kube-proxy", "vpc-cni"]);
    assert!(eks(aws, "karpenter/addons/coredns")["addon"]["configurationValues"].text().contains("Fargate"));
    assert_trusts(
        aws,
        "karpenter",
        eks(aws, "karpenter/addons/vpc-cni")["addon"]["serviceAccountRoleArn"].text(),
    );
    assert_runs(sandbox, aws, "karpenter", "karpenter");
    let pods = sandbox.kubectl_get(&["pods", "--context=karpenter", "--namespace=karpenter"]);
    assert!(pods["items"][0]["spec"]["nodeName"].text().starts_with("fargate-"));
    assert_eq!(pods["items"][0]["metadata"]["annotations"]["CapacityProvisioned"], "1vCPU 2GB");
    let pool = sandbox.kubectl_get(&["nodepools.karpenter.sh/spot", "--context=karpenter"]);
    let requirements = pool["spec"]["template"]["spec"]["requirements"].items();
    assert!(
        requirements
            .iter()
            .any(|it| it["key"] == "karpenter.sh/capacity-type" && it["values"] == json!(["spot"]))
    );
}

#[test]
fn karpenter_on_fargate_is_applied_follows_its_cluster_and_is_destroyed() {
    assert!(source(EXAMPLE).lines().count() < 100);
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let terraform = workspace(&sandbox, EXAMPLE);
    assert_eq!(terraform.apply().warnings(), [""; 0]);
    assert_present(&sandbox);
    terraform.assert_no_changes();

    terraform.run(&["apply", "-auto-approve", "-replace=eks_cluster.main"]);
    assert_present(&sandbox);

    delete_cluster(sandbox.aws(), "karpenter");
    terraform.apply();
    assert_present(&sandbox);
    terraform.assert_no_changes();

    terraform.destroy();
    assert_nothing_left(&sandbox, &before);
}
