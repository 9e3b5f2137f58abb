//! Nested arguments in each form that Terraform gives them, and changes that only spell a value differently.

use eks_sandbox::{Plan, url_decode};

use crate::*;

const JOBS: &str = "eks_fargate_profile.jobs";
const DNS: &str = "eks_externaldns.main";
const WEB: &str = "eks_irsa_role.web";

const TYPED_VARIABLES: &str = r#"
    variable "role" {
      type = object({
        name                 = string
        path                 = optional(string)
        description          = optional(string)
        max_session_duration = optional(number)
        permissions_boundary = optional(string)
        policy_arns          = optional(set(string))
        tags                 = optional(map(string))
      })
      default = { name = "jobs", max_session_duration = 7200, tags = { cost = 1.14 } }
    }
    variable "selectors" {
      type    = list(object({ namespace = string, labels = optional(map(string)) }))
      default = [{ namespace = "jobs" }, { namespace = "shop", labels = { batch = "true" } }]
    }
    variable "timeouts" {
      type    = map(string)
      default = null
    }"#;
const FROM_VARIABLES: &str = "role = var.role\nselectors = var.selectors\ntimeouts = var.timeouts";
const LITERALS: &str = r#"
    role      = { name = "jobs", description = null, max_session_duration = "7200", tags = { cost = 1.14 } }
    selectors = [{ namespace = "jobs" }, { namespace = "shop", labels = { batch = true } }]"#;

/// Everything that the plan says of `address` is known, and applying the plan writes nothing.
#[track_caller]
pub fn assert_updates_only_the_state(sandbox: &Sandbox, terraform: &Workspace, plan: &Plan, address: &str) {
    let change = plan.change(address);
    assert_eq!(plan.actions(address), ["update"]);
    assert!(!change["after_unknown"].to_string().contains("true"), "{}", plan.output);
    sandbox.take_requests();
    terraform.run(&["apply", "plan.bin"]);
    assert_no_writes(sandbox);
    terraform.assert_no_changes();
}

#[test]
fn literals_and_typed_variables_mean_the_same_and_take_drift() {
    let sandbox = Sandbox::start();
    let before = sandbox.inventory();
    let profile = |arguments: &str| {
        format!(
            "{TYPED_VARIABLES}\nresource \"eks_fargate_profile\" \"jobs\" {{\n\
             cluster_name = var.cluster_name\nname = \"jobs\"\n{arguments}\n}}"
        )
    };
    let role = || sandbox.aws().query("iam", "GetRole", &[("RoleName", "jobs")])["Role"].take();
    let describe =
        |text: &str| sandbox.aws().query("iam", "UpdateRole", &[("RoleName", "jobs"), ("Description", text)]);

    let [oldest, newest, tofu] = each_program(&sandbox);
    for (terraform, first, second) in [
        (oldest, LITERALS, FROM_VARIABLES),
        (newest, FROM_VARIABLES, LITERALS),
        (tofu, LITERALS, FROM_VARIABLES),
    ] {
        terraform.write(profile(first)).apply();
        assert_eq!(role()["MaxSessionDuration"].to_string().trim_matches('"'), "7200");
        assert!(role()["Tags"].items().contains(&json!({"Key": "cost", "Value": "1.14"})), "{}", role());
        let live = sandbox.aws().rest("eks", "GET", "/clusters/sandbox/fargate-profiles/jobs", Value::Null);
        assert_eq!(live["fargateProfile"]["selectors"][1]["labels"], json!({"batch": "true"}));
        terraform.assert_no_changes();

        let plan = terraform.write(profile(second)).plan();
        assert_updates_only_the_state(&sandbox, &terraform, &plan, JOBS);

        // Drift changes one key, and leaves the types and the spelling of the others alone.
        describe("edited");
        terraform.write(profile(&format!("{second}\nlifecycle {{ ignore_changes = [role.description] }}")));
        terraform.assert_no_changes();
        let plan = terraform.write(profile(second)).plan();
        let mut drifted = plan.change(JOBS)["after"]["role"].clone();
        drifted["description"] = json!("edited");
        assert_eq!(plan.change(JOBS)["before"]["role"], drifted);
        terraform.run(&["apply", "plan.bin"]);
        assert!(role()["Description"].text().starts_with("For the pods of Fargate profile jobs"));

        terraform.destroy();
        sandbox.assert_inventory(&before);
    }
}

#[test]
fn a_new_spelling_beside_an_unknown_value_is_applied_as_planned() {
    const SECRET: &str = "sensitive-log-format";
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    // Each new `round` makes `late.output` unknown, and gives it the value that it had.
    let write = |round: u8, values: &str, policy: &str| {
        terraform.write_file("values.yaml", values).write_file("policy.json", policy).write(format!(
            r#"resource "terraform_data" "late" {{
                 input            = "sqs:ListQueues"
                 triggers_replace = {round}
               }}
               locals {{
                 policies = {{
                   file = file("policy.json")
                   late = jsonencode({{
                     Version   = "2012-10-17"
                     Statement = [{{ Effect = "Allow", Action = terraform_data.late.output, Resource = "*" }}]
                   }})
                 }}
               }}
               resource "eks_irsa_role" "web" {{
                 cluster_name     = var.cluster_name
                 name             = "web"
                 service_accounts = ["shop:web"]
                 inline_policies  = local.policies
               }}
               resource "eks_externaldns" "main" {{
                 cluster_name = var.cluster_name
                 zone_ids     = [var.zone_id]
                 chart        = {{ repository = var.chart_repository }}
                 role         = {{ inline_policies = local.policies }}
                 values       = [
                   sensitive(file("values.yaml")),
                   yamlencode({{ podAnnotations = {{ action = terraform_data.late.output }} }}),
                 ]
               }}"#
        ))
    };
    let values = format!("podAnnotations: {{ format: {SECRET} }}\n");
    let policy =
        r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;
    write(1, &values, policy).apply();

    sandbox.take_requests();
    let applied = write(2, &format!("# A comment.\n{values}"), &policy.replace(',', ",\n  ")).apply();
    applied.assert_contains("1 added, 2 changed, 1 destroyed");
    assert!(!applied.contains(SECRET), "{applied}");
    assert_no_writes(&sandbox);
    terraform.assert_no_changes();

    // With nothing unknown, the plan itself shows that no output changes.
    let plan = write(2, &values, policy).plan();
    assert_eq!(plan.change(WEB)["after"]["parts"], terraform.state(WEB)["parts"]);
    assert_updates_only_the_state(&sandbox, &terraform, &plan, DNS);
    assert_eq!(terraform.state(DNS)["release"]["revision"], 1);

    // A real change beside the unknown value is still made.
    write(3, "logLevel: debug", &policy.replace("GetObject", "PutObject")).apply();
    assert_eq!(terraform.state(DNS)["release"]["revision"], 2);
    let live = sandbox.aws().query("iam", "GetRolePolicy", &[("RoleName", "web"), ("PolicyName", "file")]);
    assert!(url_decode(live["PolicyDocument"].text()).contains("s3:PutObject"));

    // A key that the state lacks can still replace the resource.
    let hcl = fs::read_to_string(terraform.directory().join("main.tf")).unwrap();
    let renamed =
        terraform.write(hcl.replace("{ repository", "{ release_name = \"other\", repository")).plan();
    assert_eq!(renamed.actions(DNS), ["delete", "create"]);
}

#[test]
fn an_unknown_argument_that_names_a_missing_object_fails_with_that_cause() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(
        r#"resource "terraform_data" "queue" { input = "arn:aws:sqs:us-east-1:123456789012:absent" }
           resource "eks_karpenter_install" "main" {
             cluster_name       = var.cluster_name
             chart              = { repository = var.chart_repository, version = "1.14.1" }
             interruption_queue = { arn = terraform_data.queue.output }
           }"#,
    );
    assert!(terraform.plan().change("eks_karpenter_install.main")["after"]["node_role_arn"].is_string());
    let errors = terraform.try_run(&["apply", "plan.bin"]).unwrap_err().errors();
    assert!(
        matches!(&errors[..], [error] if error.contains(r#"queue "absent" does not exist"#)),
        "{errors:#?}"
    );
}
