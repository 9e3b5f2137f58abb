//! Auto Mode, and pools of the user's own in it.

use serde_json::json;

use crate::*;

const POOL: &str = r#"
resource "eks_karpenter_nodepool" "own" {
  cluster_name   = eks_cluster.prod.id
  name           = "own"
  auto_mode      = true
  node_role_name = eks_cluster.prod.auto_mode_node_role_name
  subnet_ids     = var.subnet_ids
  cpu            = { min = 4 }
  disk           = { size_gib = 100, iops = 4000 }
  tags           = { team = "batch" }
}
"#;

fn switches(sandbox: &Sandbox) -> Value {
    let cluster = describe(sandbox);
    json!([
        cluster["computeConfig"]["enabled"],
        cluster["storageConfig"]["blockStorage"]["enabled"],
        cluster["kubernetesNetworkConfig"]["elasticLoadBalancing"]["enabled"],
        cluster["computeConfig"]["nodePools"],
    ])
}

#[test]
fn auto_mode_is_turned_on_later_gets_a_pool_is_imported_and_is_turned_off() {
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(PROVIDER);
    refused_plan(&terraform, prod("auto_mode = { enabled = true }\nauthentication_mode = \"CONFIG_MAP\""))
        .assert_contains("need access entries");
    refused_plan(&terraform, prod("auto_mode = { enabled = true }\nbootstrap_addons = true"))
        .assert_contains("installs no default add-ons");
    terraform.write(prod("")).apply();

    // Without built-in pools, EKS gives the nodes' role no access.
    terraform.write(prod("auto_mode = { enabled = true, node_pools = [] }") + POOL).apply();
    assert_eq!(switches(&sandbox), json!([true, true, true, []]));
    let state = terraform.state(PROD);
    assert!(sandbox.policies_of(state["role_arn"].text()).contains(&"AmazonEKSComputePolicy".to_owned()));
    assert_eq!(
        sandbox.policies_of(state["auto_mode_node_role_arn"].text()),
        ["AmazonEC2ContainerRegistryPullOnly", "AmazonEKSWorkerNodeMinimalPolicy"]
    );
    let get = |object| sandbox.kubectl_get(&[object, "--context=prod"]);
    let (class, pool) = (get("nodeclass/own"), get("nodepool/own"));
    assert_eq!(class["spec"]["ephemeralStorage"], json!({"size": "100Gi", "iops": 4000}));
    assert_eq!(class["spec"]["tags"]["team"], "batch");
    assert_eq!(pool["status"]["conditions"][1]["status"], "True");
    assert!(pool["spec"].to_string().contains("eks.amazonaws.com/instance-cpu"));
    terraform.assert_no_changes();

    terraform.write(prod("auto_mode = { enabled = true }") + POOL).apply();
    assert_eq!(switches(&sandbox), json!([true, true, true, ["general-purpose", "system"]]));
    eks_sandbox::eventually("EKS has created its pools", || !get("nodepool/system").is_null());
    assert_eq!(terraform.import_again("eks_karpenter_nodepool.own", "prod/own")["auto_mode"], true);
    assert_eq!(terraform.import_again(PROD, "prod")["auto_mode"]["enabled"], true);
    refused_plan(&terraform, prod("auto_mode = { enabled = true, node_role = { name = \"other\" } }"))
        .assert_contains("cannot change the role of the built-in pools");
    refused_plan(&terraform, prod("")).assert_contains("apply enabled = false first");

    terraform
        .write(prod("auto_mode = { enabled = false }"))
        .apply()
        .assert_contains("terminates all of its nodes");
    assert_eq!(switches(&sandbox), json!([false, false, false, []]));
    terraform.assert_no_changes();
    terraform.write(prod("")).apply();
    assert_eq!(sandbox.policies_of(state["role_arn"].text()), ["AmazonEKSClusterPolicy"]);
    assert!(!sandbox.inventory().iter().any(|line| line.contains("auto-mode-nodes")));
    terraform.destroy();
    sandbox.assert_inventory(&before);
}
