//! Argo CD as a capability. The standard test covers ACK.

use serde_json::json;

use crate::*;

const ARGO: &str = "eks_capability.argo";

fn argo(label: &str, settings: &str, arguments: &str) -> String {
    format!(
        r#"resource "eks_capability" "{label}" {{
          cluster_name  = var.cluster_name
          name          = "{label}"
          type          = "ARGOCD"
          configuration = {{ argo_cd = {{ idc_instance_arn = "arn:aws:sso:::instance/ssoins-1", {settings} }} }}
          {arguments}
        }}
        "#
    )
}

fn grants(sandbox: &Sandbox) -> Vec<String> {
    let live = eks(sandbox, "GET", "/clusters/sandbox/capabilities/argo", Value::Null);
    let mappings = live["capability"]["configuration"]["argoCd"]["rbacRoleMappings"].items().iter();
    let mut all = Vec::from_iter(mappings.flat_map(|mapping| {
        let identities = mapping["identities"].items().iter();
        identities.map(|it| [&mapping["role"], &it["type"], &it["id"]].map(Json::text).join(" "))
    }));
    all.sort();
    all
}

#[test]
fn argo_cd_changes_its_users_and_its_role_in_place_and_leaves_nothing() {
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(PROVIDER);
    let is_admin =
        || sandbox.changes_since(&before).added.iter().any(|line| line.ends_with("ClusterAdminPolicy"));
    let first = argo("argo", r#"admins = { users = ["u1", "u2"] }"#, "cluster_admin = true");
    terraform.write(&first).apply();
    assert_eq!(
        (grants(&sandbox), is_admin()),
        (vec!["ADMIN SSO_USER u1".into(), "ADMIN SSO_USER u2".into()], true)
    );
    assert!(terraform.state(ARGO)["server_url"].text().starts_with("https://"));
    terraform
        .write(first.clone() + &argo("second", "", ""))
        .try_apply()
        .unwrap_err()
        .assert_contains("already has the ARGOCD capability");

    let settings = r#"admins = { users = ["u2"] }, viewers = { groups = ["g1"] }"#;
    terraform.write(argo("argo", settings, "cluster_admin = true\nrole = { name = \"argo\" }")).apply();
    assert_eq!(
        (grants(&sandbox), is_admin()),
        (vec!["ADMIN SSO_USER u2".into(), "VIEWER SSO_GROUP g1".into()], true)
    );
    terraform.write(argo("argo", settings, "role = { name = \"argo\" }")).apply();
    assert!(!is_admin());
    let imported = terraform.import_again(ARGO, "sandbox/argo");
    assert_eq!(imported["configuration"]["argo_cd"]["viewers"]["groups"], json!(["g1"]));

    let elsewhere = terraform.write(argo("argo", r#"namespace = "gitops""#, "")).plan();
    assert_eq!(elsewhere.actions(ARGO), ["delete", "create"]);
    terraform.apply();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}
