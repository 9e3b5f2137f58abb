use eks_sandbox::{Sandbox, Workspace};
use serde_json::json;

use crate::*;

const ARGUMENTS: &str = r#"
    service_accounts = ["shop:web"]
    description      = "The shop"
    policy_arns      = ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]
    inline_policies  = {
      queue = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sqs:SendMessage", Resource = "*" }] })
    }
    tags = { team = "shop" }"#;

fn basic(sandbox: &Sandbox, terraform: &Workspace) {
    let before = sandbox.inventory();
    terraform.write(web(ARGUMENTS));
    let planned = terraform.plan().change(WEB)["after"].clone();
    terraform.apply();

    let (live, state) = (role(sandbox), terraform.state(WEB));
    let issuer = sandbox.cluster()["identity"]["oidc"]["issuer"].as_str().unwrap().replace("https://", "");
    let trust = document(&live["AssumeRolePolicyDocument"]);
    let statement = &trust["Statement"][0];
    assert_eq!(
        statement["Principal"]["Federated"],
        format!("arn:aws:iam::{}:oidc-provider/{issuer}", eks_sandbox::ACCOUNT)
    );
    assert_eq!(
        statement["Condition"],
        json!({ "StringEquals": {
            format!("{issuer}:aud"): "sts.amazonaws.com",
            format!("{issuer}:sub"): "system:serviceaccount:shop:web",
        }})
    );
    assert_eq!(document(&state["trust_policy_json"]), trust);
    assert_eq!((&planned["arn"], &state["arn"]), (&live["Arn"], &live["Arn"]));
    assert_eq!(live["Description"], "The shop");
    assert_eq!(tag(&live, "team").as_deref(), Some("shop"));
    assert_eq!(tag(&live, "terraform-provider-eks/owner").as_deref(), state["ownership"]["id"].as_str());
    assert_eq!(attached(sandbox), [READ_ONLY]);
    let inline = iam(sandbox, "GetRolePolicy", &[("PolicyName", "queue")]);
    assert_eq!(document(&inline["PolicyDocument"])["Statement"][0]["Action"], "sqs:SendMessage");

    sandbox.take_requests();
    terraform.assert_no_changes();
    assert!(sandbox.requests().iter().all(|request| !request.mutating), "a plan only reads");
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn basic_under_terraform_and_opentofu() {
    let sandbox = Sandbox::start();
    basic(&sandbox, &sandbox.terraform(PROVIDER));
    basic(&sandbox, &sandbox.tofu(PROVIDER));
}

#[test]
fn arguments_are_updated_in_place_and_granted_before_they_are_revoked() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(web(ARGUMENTS)).apply();
    let role_id = role(&sandbox)["RoleId"].clone();

    terraform.write(web(&format!(
        r#"service_accounts     = ["shop:web", "jobs:worker-*"]
           max_session_duration = 7200
           permissions_boundary = "{READ_ONLY}"
           policy_arns          = ["{DENY_ALL}"]
           tags                 = {{ stage = "prod" }}"#
    )));
    let plan = terraform.plan();
    assert_eq!(plan.actions(WEB), ["update"]);
    assert_eq!(plan.change(WEB)["after"]["id"], terraform.state(WEB)["id"]);
    assert_eq!(plan.change(WEB)["after"]["arn"], terraform.state(WEB)["arn"]);
    sandbox.take_requests();
    terraform.apply();

    let position = |action| sandbox.requests().iter().position(|request| request.action == action).unwrap();
    assert!(position("AttachRolePolicy") < position("DetachRolePolicy"));
    let live = role(&sandbox);
    assert_eq!(live["RoleId"], role_id);
    assert_eq!(live["MaxSessionDuration"], "7200");
    assert_eq!(live["PermissionsBoundary"]["PermissionsBoundaryArn"], READ_ONLY);
    assert!(live["Description"].text().starts_with("For the service accounts "), "{live}");
    assert_eq!((tag(&live, "team"), tag(&live, "stage")), (None, Some("prod".to_owned())));
    assert!(document(&live["AssumeRolePolicyDocument"]).to_string().contains("jobs:worker-*"));
    assert_eq!(attached(&sandbox), [DENY_ALL]);
    assert!(iam(&sandbox, "ListRolePolicies", &[])["PolicyNames"].is_null());
    terraform.assert_no_changes();
}

#[test]
fn drift_is_shown_and_repaired_and_a_role_that_disappears_is_created_again() {
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(web(ARGUMENTS)).apply();
    let trust = document(&role(&sandbox)["AssumeRolePolicyDocument"]);

    let anyone = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"*"},"Action":"sts:AssumeRole"}]}"#;
    iam(&sandbox, "UpdateAssumeRolePolicy", &[("PolicyDocument", anyone)]);
    iam(&sandbox, "UpdateRole", &[("Description", "edited")]);
    iam(&sandbox, "DetachRolePolicy", &[("PolicyArn", READ_ONLY)]);
    iam(&sandbox, "AttachRolePolicy", &[("PolicyArn", DENY_ALL)]);
    iam(&sandbox, "TagRole", &[("Tags.member.1.Key", "extra"), ("Tags.member.1.Value", "1")]);

    let plan = terraform.plan();
    let seen = &plan.change(WEB)["before"];
    assert_eq!(plan.actions(WEB), ["update"]);
    assert_eq!(seen["drift"], json!({ "role": "trust policy changed" }));
    assert_eq!((&seen["description"], &seen["policy_arns"]), (&json!("edited"), &json!([])));
    assert_eq!(seen["tags"], json!({ "team": "shop", "extra": "1" }));
    plan.output.assert_contains(&format!("These stay until the role is destroyed: {DENY_ALL}"));
    terraform.apply();
    let live = role(&sandbox);
    assert_eq!(
        (document(&live["AssumeRolePolicyDocument"]), &live["Description"]),
        (trust, &json!("The shop"))
    );
    assert_eq!(tag(&live, "extra"), None);
    assert_eq!(attached(&sandbox), [DENY_ALL, READ_ONLY], "someone else's attachment stays");

    iam(&sandbox, "UpdateRole", &[("Description", "edited")]);
    terraform.write(web(&format!("{ARGUMENTS}\n lifecycle {{ ignore_changes = [description] }}")));
    terraform.assert_no_changes();

    for arn in [DENY_ALL, READ_ONLY] {
        iam(&sandbox, "DetachRolePolicy", &[("PolicyArn", arn)]);
    }
    iam(&sandbox, "DeleteRolePolicy", &[("PolicyName", "queue")]);
    iam(&sandbox, "DeleteRole", &[]);
    assert_eq!(terraform.plan().actions(WEB), ["create"]);
    terraform.apply();
    assert_eq!(attached(&sandbox), [READ_ONLY]);

    // What others have hung on the role does not keep it from going.
    sandbox.aws().query("iam", "CreateInstanceProfile", &[("InstanceProfileName", "theirs")]);
    iam(&sandbox, "AddRoleToInstanceProfile", &[("InstanceProfileName", "theirs")]);
    iam(&sandbox, "AttachRolePolicy", &[("PolicyArn", DENY_ALL)]);
    terraform.destroy();
    sandbox.aws().query("iam", "DeleteInstanceProfile", &[("InstanceProfileName", "theirs")]);
    sandbox.assert_inventory(&before);
}
