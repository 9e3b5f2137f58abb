//! What `eks_helm_release` adds to the releases of the dedicated controllers.

use std::time::Duration;

use eks_sandbox::{Json, Login, When};
use serde_json::{Value, json};

use crate::*;

const WEB: &str = "eks_helm_release.web";
const READER: &str = r#"{ policy_arns = ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"] }"#;

fn release(version: &str, arguments: &str) -> String {
    format!(
        r#"resource "eks_helm_release" "web" {{
             cluster_name = var.cluster_name
             name         = "web"
             chart        = {{ repository = var.chart_repository, name = "web", version = {version:?} }}
             {arguments}
           }}
           "#
    )
}

fn installed(sandbox: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&sandbox.helm(&["list", "--output=json"])).unwrap()[0].take()
}

fn pod_template(sandbox: &Sandbox) -> Value {
    sandbox.kubectl_get(&["deployment/web"])["spec"]["template"].take()
}

/// The name of the role that a pod of the account would get.
fn role_of(sandbox: &Sandbox, account: &str) -> Option<String> {
    let pod = sandbox.as_service_account(sandbox.cluster_name(), "default", account).ok()?;
    Some(pod.query("sts", "GetCallerIdentity", &[])["Arn"].text().split('/').nth(1)?.to_owned())
}

#[test]
fn roles_are_bound_by_the_accounts_names_and_a_range_keeps_its_version() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);

    let refusal =
        terraform.write(release("~1.2", &format!("roles = {{ worker = {READER} }}"))).try_run(&["plan"]);
    refusal.unwrap_err().assert_contains(
        "creates no service account default/worker; with these values it creates web, web-worker",
    );
    terraform.write(release("^9", "")).try_run(&["plan"]).unwrap_err().assert_contains("3.5.0");

    let roles = format!("roles = {{ web = {{ name = \"front\" }}, web-worker = {READER} }}\n");
    terraform.write(release("1.2.0", &roles)).apply();
    let worker = terraform.state(WEB)["role_arns"]["web-worker"].text().rsplit('/').next().map(str::to_owned);
    assert_eq!(
        [role_of(&sandbox, "web"), role_of(&sandbox, "web-worker")],
        [Some("front".into()), worker.clone()]
    );

    // The repository has 1.2.5, but the installed version is in the range.
    terraform.write(release("~1.2", &roles)).apply();
    assert_eq!(
        installed(&sandbox).picked(&["chart", "revision"]),
        json!({"chart": "web-1.2.0", "revision": "1"})
    );
    terraform.write(release(">= 1.2.1, < 1.3", &roles)).apply();
    assert_eq!(installed(&sandbox)["chart"], "web-1.2.5");

    sandbox.kubectl(&["annotate", "serviceaccount/web-worker", "eks.amazonaws.com/role-arn-"]);
    terraform.apply().assert_contains("1 changed");
    assert_eq!(role_of(&sandbox, "web-worker"), worker);

    let running = pod_template(&sandbox);
    let by_pod_identity = "roles = { web = { name = \"front\" } }\nworkload_identity = \"pod_identity\"";
    terraform.write(release("~1.2", by_pod_identity)).apply();
    assert_eq!([role_of(&sandbox, "web"), role_of(&sandbox, "web-worker")], [Some("front".into()), None]);
    assert_ne!(pod_template(&sandbox), running, "the pods keep their old credentials");

    let running = pod_template(&sandbox);
    terraform.run(&["state", "rm", WEB]);
    terraform.import(WEB, "sandbox/default/web");
    terraform.apply();
    assert_eq!(pod_template(&sandbox), running);
    terraform.assert_no_changes();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn write_only_values_reach_the_chart_and_no_plan_state_or_error() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);
    let secret = |key: &str, version: u8, more: &str| {
        let arguments = format!(
            "values_wo = [yamlencode({{ {key} = var.secret }})]\nvalues_wo_version = {version}\n{more}"
        );
        release("1.2.0", &arguments) + "variable \"secret\" { ephemeral = true }"
    };
    let stored = || sandbox.kubectl(&["get", "secret/web", "--template={{ .data.password | base64decode }}"]);

    let plan = terraform.env("TF_VAR_secret", "hunter2").write(secret("password", 1, "")).plan();
    let applied = terraform.env("TF_LOG", "trace").run(&["apply", "plan.bin"]);
    terraform.env_remove("TF_LOG").assert_no_changes();
    assert_eq!(stored(), "hunter2");
    for text in
        [plan.output.text(), applied.text(), terraform.plan_file(), terraform.state_file().to_string()]
    {
        assert!(!text.contains("hunter2"), "{text}");
    }

    terraform.env("TF_VAR_secret", "hunter3").assert_no_changes();
    terraform.write(secret("password", 2, "")).apply();
    assert_eq!(stored(), "hunter3");
    terraform.write(secret("password", 2, "values = [\"greeting: hi\"]")).apply();
    sandbox.kubectl(&["delete", "secret/web"]);
    terraform.apply();
    assert_eq!(stored(), "hunter3");

    let refusal = terraform.write(secret("replicas", 3, "")).try_apply().unwrap_err();
    assert!(refusal.contains("replicas") && !refusal.contains("hunter3"), "{refusal}");

    terraform.write(secret("password", 2, "")).run(&["state", "rm", WEB]);
    terraform.import(WEB, "sandbox/default/web");
    assert!(!terraform.state_file().to_string().contains("hunter3"));
    terraform.apply();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn a_release_of_helm_is_imported_without_a_restart_and_a_local_chart_follows_its_files() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);
    let repository = sandbox.charts().http(Login::Anonymous);
    sandbox.helm3(&["install", "web", "web", "--repo", &repository, "--version=1.2.0", "--set=greeting=hi"]);
    let running = pod_template(&sandbox);
    terraform.write(release("~1.2", "values = [\"greeting: hi\"]"));
    terraform.try_apply().unwrap_err().assert_contains("sandbox/default/web");
    terraform.import(WEB, "sandbox/default/web");
    terraform.apply();
    assert_eq!((pod_template(&sandbox), installed(&sandbox)["chart"].text()), (running, "web-1.2.0"));
    terraform.assert_no_changes();
    terraform.destroy();

    let template = |text: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: local}}\ndata: {{a: {text}}}\n")
    };
    terraform.write_file("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    terraform.write(release("1.0.0", "").replace("var.chart_repository", "\"./charts\""));
    for text in ["first", "second"] {
        terraform.write_file("charts/web/templates/map.yaml", template(text)).apply();
        assert_eq!(sandbox.kubectl_get(&["configmap/local"])["data"]["a"], text);
    }
    terraform.assert_no_changes();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn a_refresh_asks_for_the_objects_along_with_the_record_and_follows_the_record() {
    let (sandbox, _) = start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(release("1.2.0", "")).apply();

    let record = sandbox.inject(When::service("kubernetes").containing("owner%3Dhelm").hold());
    let objects = sandbox.inject(When::action("kubernetes", "GET deployments").delay(Duration::ZERO));
    let applying = terraform.spawn_apply();
    record.wait_until_hit();
    objects.wait_until_hit();
    drop(record);
    applying.wait().unwrap().assert_contains("No changes");
    assert_eq!(objects.hits(), 1);

    // The objects that the last run saw are no longer the release's.
    let repository = sandbox.charts().http(Login::Anonymous);
    sandbox.helm(&["upgrade", "web", "external-dns", "--repo", &repository]);
    sandbox.kubectl(&["delete", "service/web-external-dns"]);
    let drift = terraform.plan().change(WEB)["before"]["drift"]["release"].text().to_owned();
    assert!(
        drift.contains("Service default/web-external-dns is missing") && !drift.contains("Deployment"),
        "{drift}"
    );
}
