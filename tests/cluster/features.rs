//! Hybrid nodes, the identity provider, the control plane's settings, keys, audiences and the security group's tags.

use eks_sandbox::{ACCOUNT, url_encode};
use serde_json::json;

use crate::*;

fn key_for_logs(sandbox: &Sandbox) -> String {
    let principal =
        json!({"Service": "logs.us-east-1.amazonaws.com", "AWS": format!("arn:aws:iam::{ACCOUNT}:root")});
    let statement = json!({"Effect": "Allow", "Principal": principal, "Action": "kms:*", "Resource": "*"});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    sandbox.aws().json("kms", "CreateKey", json!({"Policy": policy}))["KeyMetadata"]["Arn"].text().to_owned()
}

/// What AWS has of each feature.
fn features(sandbox: &Sandbox, state: &Value) -> Value {
    let (aws, cluster) = (sandbox.aws(), describe(sandbox));
    let policy =
        aws.json("kms", "GetKeyPolicy", json!({"KeyId": state["kms_key_arn"], "PolicyName": "default"}));
    let oidc = [("OpenIDConnectProviderArn", state["oidc_provider_arn"].text())];
    let group =
        aws.query("ec2", "DescribeSecurityGroups", &[("GroupId.1", state["security_group_id"].text())]);
    let group = &group["securityGroupInfo"][0];
    let manager = &cluster["kubeControllerManagerConfig"]["horizontalPodAutoscalerControllerConfig"];
    json!({
        "nodes": cluster["remoteNetworkConfig"]["remoteNodeNetworks"][0]["cidrs"],
        "pods": cluster["remoteNetworkConfig"]["remotePodNetworks"][0]["cidrs"],
        "admits_nodes": group["ipPermissions"].to_string().contains("172.16.0.0/20"),
        "provider": eks(sandbox, "GET", "/clusters/prod/identity-provider-configs", Value::Null)["identityProviderConfigs"][0]["name"],
        "events": cluster["kubeApiServerConfig"]["eventTtl"],
        "port": cluster["kubeApiServerConfig"]["serviceNodePortRange"]["minPort"],
        "scoring": cluster["kubeSchedulerConfig"]["nodeResourcesFit"]["scoringStrategy"]["type"],
        "sync": manager["horizontalPodAutoscalerSyncPeriod"],
        "administered": policy["Policy"].text().contains("user/sandbox"),
        "log_key": aws.json("logs", "DescribeLogGroups", json!({}))["logGroups"][0]["kmsKeyId"],
        "audiences": sorted(&aws.query("iam", "GetOpenIDConnectProvider", &oidc)["ClientIDList"]),
        "team": group["tagSet"].items().iter().find(|tag| tag["key"] == "team").map(|tag| &tag["value"]),
    })
}

#[test]
fn each_feature_is_set_at_create_imported_removed_and_set_again() {
    let sandbox = Sandbox::start();
    let log_key = key_for_logs(&sandbox);
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(PROVIDER);
    let common = "endpoint_access = \"private\"\nlog_types = [\"audit\"]\n";
    let all = prod(&format!(
        r#"{common}
        hybrid             = {{ node_cidrs = ["172.16.0.0/20"], pod_cidrs = ["172.17.0.0/16"] }}
        identity_provider  = {{ name = "dex", issuer_url = "https://dex.example.com", client_id = "kubernetes" }}
        control_plane_tier = "tier-xl"
        encryption         = {{ enabled = true, administrators = ["arn:aws:iam::{ACCOUNT}:user/sandbox"] }}
        log_kms_key_arn    = {log_key:?}
        oidc_audiences     = ["vault"]
        bootstrap_addons   = false
        tags               = {{ team = "platform" }}
        control_plane_settings = {{
          event_ttl_minutes = 30
          node_ports        = {{ min = 20000 }}
          scoring           = {{ strategy = "MostAllocated" }}
          hpa_sync_seconds  = 10
        }}"#
    ));
    let set = json!({
        "nodes": ["172.16.0.0/20"], "pods": ["172.17.0.0/16"], "admits_nodes": true, "provider": "dex", "events": "30m",
        "port": 20_000, "scoring": "MostAllocated", "sync": "10s", "administered": true, "log_key": log_key,
        "audiences": ["sts.amazonaws.com", "vault"], "team": "platform",
    });
    terraform.write(&all).apply();
    let state = terraform.state(PROD);
    assert_eq!(features(&sandbox, &state), set);
    let create = sandbox.requests().into_iter().find(|request| request.action == "CreateCluster").unwrap();
    assert!(create.detail.contains(r#""bootstrapSelfManagedAddons":false"#));
    let role = state["hybrid_node_role_arn"].text();
    let entry =
        eks(&sandbox, "GET", &format!("/clusters/prod/access-entries/{}", url_encode(role)), Value::Null);
    assert_eq!(entry["accessEntry"]["type"], "HYBRID_LINUX");
    assert!(sandbox.role(role)["AssumeRolePolicyDocument"].text().contains("ssm.amazonaws.com"));
    terraform.assert_no_changes();

    let other = sandbox.terraform(PROVIDER);
    other.write(all.replace("hybrid  ", "# hybrid")).import(PROD, "prod");
    other.try_run(&["plan"]).unwrap_err().assert_contains("which this apply would cut off");
    let imported = terraform.import_again(PROD, "prod");
    assert_eq!(imported["hybrid"]["pod_cidrs"], json!(["172.17.0.0/16"]));
    assert_eq!(imported["identity_provider"]["client_id"], "kubernetes");
    assert_eq!(imported["control_plane_settings"]["hpa_sync_seconds"], 10);
    assert_eq!(json!([imported["log_kms_key_arn"], imported["oidc_audiences"]]), json!([log_key, ["vault"]]));

    let removal = terraform.write(prod(&format!("{common}encryption = {{ enabled = true }}"))).apply();
    removal.assert_contains("the users of the identity provider lose their access");
    let unset = json!({
        "nodes": null, "pods": null, "admits_nodes": false, "provider": null, "events": "60m", "port": 30_000,
        "scoring": "LeastAllocated", "sync": "15s", "administered": false, "log_key": null,
        "audiences": ["sts.amazonaws.com"], "team": null,
    });
    assert_eq!(features(&sandbox, &state), unset);
    terraform.assert_no_changes();

    terraform.write(all.replace("dex.example", "login.example")).apply();
    assert_eq!(features(&sandbox, &state), set);
    terraform.write(&all).apply();
    terraform.assert_no_changes();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn what_eks_would_refuse_is_refused_by_the_plan() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    for (arguments, words) in [
        (r#"hybrid = { node_cidrs = ["8.8.0.0/16"] }"#, "8.8.0.0/16 must lie in"),
        (r#"hybrid = { node_cidrs = ["10.0.0.0/8"] }"#, "Use ranges outside the VPC"),
        (r#"hybrid = { pod_cidrs = ["172.17.0.0/16"] }"#, "is required with pod_cidrs"),
        (r#"identity_provider = { issuer_url = "http://dex", client_id = "a" }"#, "is not an issuer"),
        ("control_plane_settings = { hpa_sync_seconds = 10 }", "needs a provisioned control plane"),
        ("creator_admin = false", "would be locked out"),
    ] {
        refused_plan(&terraform, prod(arguments)).assert_contains(words);
    }
}

#[test]
fn without_rights_for_the_creator_the_providers_role_is_the_only_administrator() {
    let sandbox = Sandbox::start();
    let statement = json!({"Effect": "Allow", "Principal": {"AWS": format!("arn:aws:iam::{ACCOUNT}:root")}, "Action": "sts:AssumeRole"});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let created = sandbox.aws().query(
        "iam",
        "CreateRole",
        &[("RoleName", "deployer"), ("AssumeRolePolicyDocument", &trust)],
    );
    let role = &created["Role"]["Arn"];
    let terraform = sandbox.terraform(PROVIDER);
    let namespace = r#"resource "eks_manifest" "shop" {
      cluster_name = eks_cluster.prod.id
      yaml         = yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = "shop" } })
    }"#;
    let provider = format!("provider \"eks\" {{\n kubernetes {{ role_arn = {role} }}\n}}\n");
    terraform.allow(&["sts:AssumeRole"]).write(provider + &prod("creator_admin = false") + namespace).apply();
    assert_eq!(
        eks(&sandbox, "GET", "/clusters/prod/access-entries", Value::Null)["accessEntries"],
        json!([role])
    );
    assert!(!sandbox.kubectl_get(&["namespace/shop", "--context=prod"]).is_null());
    terraform.assert_no_changes();
    terraform.destroy();
}
