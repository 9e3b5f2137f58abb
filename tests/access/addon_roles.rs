//! The role that an add-on creates.

use crate::*;

const NAME: &str = "amazon-cloudwatch-observability";

/// The add-on's role for IRSA, and the account and the role of its association.
fn binding(sandbox: &Sandbox) -> Value {
    let id =
        eks(sandbox, "GET", "pod-identity-associations", Value::Null)["associations"][0]["associationId"]
            .clone();
    let found =
        eks(sandbox, "GET", &format!("pod-identity-associations/{}", id.or("none").text()), Value::Null);
    let association = &found["association"];
    json!([
        live_addon(sandbox, NAME)["serviceAccountRoleArn"],
        association["serviceAccount"],
        association["roleArn"]
    ])
}

#[test]
fn the_role_has_the_recommended_policies_and_moves_between_irsa_and_pod_identity() {
    let sandbox = Sandbox::start();
    let (before, address) = (sandbox.inventory(), format!("eks_addon.{NAME}"));
    let terraform = sandbox.terraform(PROVIDER);
    let refusal = terraform.write(addon("metrics-server", "role = {}")).try_run(&["plan"]).unwrap_err();
    refusal.assert_contains("EKS names no service account of metrics-server");

    terraform.write(addon(NAME, "role = {}")).apply();
    let arn = terraform.state(&address)["role_arn"].take();
    let role = sandbox.role(arn.text());
    assert!(role["RoleName"].text().starts_with(&format!("sandbox-{NAME}-")));
    assert!(role["Description"].text().contains(&format!("the add-on {NAME} of EKS cluster sandbox")));
    assert!(
        role["AssumeRolePolicyDocument"].text().contains("serviceaccount:amazon-cloudwatch:cloudwatch-agent")
    );
    assert_eq!(sandbox.policies_of(arn.text()), ["CloudWatchAgentServerPolicy"]);
    assert_eq!(binding(&sandbox), json!([arn, null, null]));
    terraform.assert_no_changes();
    assert_eq!(terraform.import_again(&address, &format!("sandbox/{NAME}"))["workload_identity"], "irsa");

    let own = r#"workload_identity = "pod_identity"
        recommended_policies = false
        role = { policy_arns = ["arn:aws:iam::aws:policy/AWSDenyAll"] }"#;
    terraform.write(addon(NAME, own)).apply();
    assert_eq!(binding(&sandbox), json!([null, "cloudwatch-agent", arn]));
    assert_eq!(sandbox.policies_of(arn.text()), ["AWSDenyAll"]);
    assert_eq!(
        terraform.import_again(&address, &format!("sandbox/{NAME}"))["workload_identity"],
        "pod_identity"
    );

    terraform.write(addon(NAME, "")).apply();
    assert_eq!(binding(&sandbox), json!([null, null, null]));
    assert!(!sandbox.inventory().iter().any(|line| line.contains(role["RoleName"].text())));
    terraform.assert_no_changes();

    // Software that stays must not be left with a role that is gone.
    terraform.write(addon(NAME, "workload_identity = \"pod_identity\"\npreserve = true")).apply();
    terraform.destroy();
    assert_eq!(sandbox.changes_since(&before).added, [""; 0]);
}
