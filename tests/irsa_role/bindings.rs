//! A role that the user brings, a target role in another account, another audience, and generated names.

use serde_json::json;

use crate::*;

const TARGET: &str = "arn:aws:iam::444455556666:role/data";
const POD_IDENTITY: &str = "workload_identity = \"pod_identity\"\nservice_accounts = [\"shop:web\"]\n";

fn association(sandbox: &Sandbox) -> Value {
    let get = |path: &str| {
        sandbox.aws().rest(
            "eks",
            "GET",
            &format!("/clusters/sandbox/pod-identity-associations{path}"),
            Value::Null,
        )
    };
    let id = get("")["associations"][0]["associationId"].clone();
    let found = id.as_str().map(|id| get(&format!("/{id}"))["association"].take()).unwrap_or_default();
    json!([found["roleArn"], found["targetRoleArn"], found["disableSessionTags"]])
}

#[test]
fn a_target_role_is_set_imported_and_removed() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform
        .write(web(&format!("{POD_IDENTITY}target_role_arn = {TARGET:?}\ndisable_session_tags = true")))
        .apply();
    let state = terraform.state(WEB);
    assert_eq!(association(&sandbox), json!([state["arn"], TARGET, true]));
    assert!(state["policy_documents"].to_string().contains(TARGET) && attached(&sandbox).len() == 1);
    assert!(!state["trust_policy_json"].text().contains("RequestTag"));
    let other = sandbox.terraform(PROVIDER);
    other.write(web(POD_IDENTITY)).import(WEB, "sandbox/web");
    other.try_run(&["plan"]).unwrap_err().assert_contains("the pods of the imported role assume");
    assert_eq!(terraform.import_again(WEB, "sandbox/web")["target_role_arn"], TARGET);

    terraform.write(web(POD_IDENTITY)).apply();
    assert_eq!((association(&sandbox), attached(&sandbox)), (json!([state["arn"], null, false]), Vec::new()));
    terraform.assert_no_changes();
}

#[test]
fn a_role_of_the_users_is_bound_and_never_changed() {
    let sandbox = Sandbox::start();
    let statement = json!({"Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": ["sts:AssumeRole", "sts:TagSession"]});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let arn = iam(&sandbox, "CreateRole", &[("AssumeRolePolicyDocument", &trust)])["Role"]["Arn"].take();
    let before = (sandbox.inventory(), role(&sandbox));
    let terraform = sandbox.terraform(PROVIDER);
    let bound = web(&format!("{POD_IDENTITY}arn = {arn}")).replace("name = \"web\"", "");
    terraform.write(&bound).apply();
    assert_eq!(association(&sandbox), json!([arn, null, false]));
    terraform.assert_no_changes();

    terraform.write(bound.replace(&format!("arn = {arn}"), "")).apply();
    assert_ne!(association(&sandbox)[0], arn);
    let own = sandbox.role(association(&sandbox)[0].text());
    assert!(own["RoleName"].text().starts_with("sandbox-irsa-shop-web-"), "{own}");
    assert!(own["Description"].text().contains("shop:web"), "{own}");
    terraform.write(&bound).apply();
    assert_eq!(association(&sandbox)[0], arn);
    terraform.destroy();
    assert_eq!((sandbox.inventory(), role(&sandbox)), before);
}

#[test]
fn another_audience_reaches_the_trust_policy_and_the_service_account() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let accounts = "service_accounts = [\"shop:web\"]\nmanage_service_accounts = true\n";
    let annotation = || {
        sandbox.kubectl_get(&["serviceaccount/web", "--namespace=shop"])["metadata"]["annotations"]["eks.amazonaws.com/audience"].take()
    };
    terraform
        .write(web(&format!("{accounts}audience = \"vault\"")))
        .apply()
        .assert_contains("oidc_audiences");
    let trust = document(&role(&sandbox)["AssumeRolePolicyDocument"]).to_string();
    assert!(trust.contains("vault") && !trust.contains("sts.amazonaws.com"), "{trust}");
    assert_eq!(annotation(), "vault");
    terraform.assert_no_changes();
    terraform.write(web(accounts)).apply();
    assert_eq!(annotation(), Value::Null);
}
