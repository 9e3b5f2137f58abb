//! The examples for Auto Mode, GPU training, Bottlerocket and a private cluster.

use serde_json::json;

use crate::*;

fn applied(example: &str, check: impl FnOnce(&Sandbox, &Workspace)) {
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let terraform = workspace(&sandbox, example);
    assert_eq!(terraform.apply().warnings(), [""; 0]);
    check(&sandbox, &terraform);
    terraform.assert_no_changes();
    terraform.destroy();
    assert_nothing_left(&sandbox, &before);
}

fn group(sandbox: &Sandbox, terraform: &Workspace, address: &str) -> Value {
    let state = terraform.state(address);
    let path = format!("{}/node-groups/{}", state["cluster_name"].text(), state["name"].text());
    eks(sandbox.aws(), &path)["nodegroup"].take()
}

#[test]
fn auto_mode_has_the_built_in_pools_and_a_ready_one_of_its_own() {
    applied("auto-mode", |sandbox, _| {
        let pools = sandbox.kubectl_get(&["nodepools", "--context=auto"]);
        let names = Vec::from_iter(pools["items"].items().iter().map(|pool| pool["metadata"]["name"].text()));
        assert_eq!(names, ["batch", "general-purpose", "system"]);
        assert_eq!(pools["items"][0]["status"]["conditions"][1]["status"], "True");
    });
}

#[test]
fn gpu_training_gets_each_group_the_image_of_its_instance_type() {
    applied("gpu-training", |sandbox, terraform| {
        let types = ["system", "gpu"]
            .map(|it| group(sandbox, terraform, &format!("eks_nodegroup.{it}"))["amiType"].take());
        assert_eq!(types, ["AL2023_ARM_64_STANDARD", "AL2023_x86_64_NVIDIA"]);
        assert!(sandbox.inventory().iter().any(|line| line.contains("placement group")));
    });
}

#[test]
fn bottlerocket_nodes_join_and_only_the_cni_has_its_policy() {
    applied("bottlerocket", |sandbox, terraform| {
        assert_eq!(sandbox.kubectl_get(&["nodes", "--context=bottlerocket"])["items"].items().len(), 2);
        let role = terraform.state("eks_addon.vpc_cni")["role_arn"].take();
        assert_trusts(sandbox.aws(), "bottlerocket", role.text());
        let holders =
            Vec::from_iter(sandbox.inventory().into_iter().filter(|line| line.ends_with("CNI_Policy")));
        assert!(matches!(&holders[..], [only] if only.contains("bottlerocket-vpc-cni-")), "{holders:?}");
    });
}

#[test]
fn private_cluster_has_no_way_out_and_no_public_endpoint() {
    applied("private-cluster", |sandbox, terraform| {
        let access = eks(sandbox.aws(), "private")["cluster"]["resourcesVpcConfig"].take();
        assert_eq!(
            json!([access["endpointPublicAccess"], access["endpointPrivateAccess"]]),
            json!([false, true])
        );
        let vpc = [("Filter.1.Name", "vpc-id"), ("Filter.1.Value.1", access["vpcId"].text())];
        assert!(sandbox.aws().query("ec2", "DescribeNatGateways", &vpc)["natGatewaySet"].items().is_empty());
        assert_eq!(group(sandbox, terraform, "eks_nodegroup.main")["status"], "ACTIVE");
        let bound = eks(sandbox.aws(), "private/pod-identity-associations");
        assert_eq!(bound["associations"][0]["serviceAccount"], "ebs-csi-controller-sa");
    });
}
