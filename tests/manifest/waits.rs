use eks_sandbox::{MISSING_IMAGE, eventually};

use crate::*;

const BRIEFLY: &str = "timeouts = { create = \"8s\", update = \"8s\" }";

fn report(sandbox: &Sandbox, status: Value) {
    let patch = json!({"status": status}).to_string();
    sandbox.kubectl(&["patch", "widget/one", "--subresource=status", "--type=merge", "--patch", &patch]);
}

#[test]
fn an_apply_waits_for_workloads_ready_conditions_and_fields() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(manifest("this", &[&deployment("web", MISSING_IMAGE)], BRIEFLY));
    terraform.try_apply().unwrap_err().assert_contains("Deployment").assert_contains("ImagePullBackOff");
    terraform.write(manifest("this", &[&deployment("web", "web:1"), &widgets()], "")).apply();
    assert_eq!(sandbox.kubectl_get(&["deployment/web"])["status"]["readyReplicas"], 1);

    let ready =
        |status: &str| json!({"conditions": [{"type": "Ready", "status": status, "reason": "NoQuota"}]});
    let applying = terraform.write(manifest("this", &[&widgets(), &widget("one")], "")).spawn_apply();
    eventually("the widget exists", || sandbox.kubectl_get(&["widget/one"]).is_object());
    report(&sandbox, ready("True"));
    let warnings = applying.wait().unwrap().warnings();
    assert!(
        matches!(&warnings[..], [it] if it.starts_with("this deletes Deployment default/web")),
        "{warnings:?}"
    );
    assert!(terraform.state(THIS)["status"]["Widget/one"].text().contains("NoQuota"));

    report(&sandbox, ready("False"));
    let larger = widget("one").overlaid(&json!({"spec": {"size": 2}}));
    terraform
        .write(manifest("this", &[&widgets(), &larger], BRIEFLY))
        .try_apply()
        .unwrap_err()
        .assert_contains("NoQuota");

    let wait_for = "wait_for = [{ object = \"Widget/one\", field = \"status.phase\", value = \"Done\" }]";
    terraform.write(manifest("this", &[&widgets(), &larger], &format!("{wait_for}\n{BRIEFLY}")));
    terraform.try_apply().unwrap_err().assert_contains("status.phase");
    report(&sandbox, json!({"phase": "Done"}));
    terraform.apply();
    terraform.assert_no_changes();
    terraform.destroy();
    sandbox.assert_inventory(&before);
}

#[test]
fn an_apply_waits_for_a_webhook_that_is_not_served_yet() {
    let (sandbox, _) = start();
    let terraform = sandbox.terraform(PROVIDER);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let webhook = json!({
        "name": "late.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "missing"}},
        "objectSelector": {"matchLabels": {"checked": "yes"}},
        "rules": [rule],
    });
    let kind = "ValidatingWebhookConfiguration";
    sandbox.kubectl_apply(
        &object("admissionregistration.k8s.io/v1", kind, "late", json!({"webhooks": [webhook]})).to_string(),
    );
    let map = object("v1", "ConfigMap", "checked", json!({"metadata": {"labels": {"checked": "yes"}}}));

    sandbox.take_requests();
    let applying = terraform.write(manifest("this", &[&map], "")).spawn_apply();
    eventually("the write is retried", || sandbox.requests().iter().filter(|it| it.mutating).count() > 1);
    sandbox.kubectl(&["delete", kind, "late"]);
    applying.wait().unwrap();
    assert!(sandbox.kubectl_get(&["configmap/checked"]).is_object());
}

#[test]
fn a_job_may_delete_itself_and_a_renamed_workload_does_not_wait_behind_the_old_one() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "job:1"}]}});
    let job =
        object("batch/v1", "Job", "once", json!({"spec": {"ttlSecondsAfterFinished": 600, "template": pod}}));
    let on_host_port = |name: &str, replicas: u8| {
        let mut workload = deployment(name, "web:1");
        workload["spec"]["replicas"] = replicas.into();
        workload["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": 80, "hostPort": 80}]);
        workload
    };
    let gate = "wait_for = [{ object = \"Deployment/old\", field = \"metadata.labels.gate\" }]";
    let applying = terraform.write(manifest("this", &[&job, &on_host_port("old", 1)], gate)).spawn_apply();
    eventually("the Job has run", || sandbox.kubectl_get(&["job/once"])["status"]["succeeded"] == 1);
    sandbox.kubectl(&["delete", "job/once"]);
    sandbox.kubectl(&["label", "deployment/old", "gate=open"]);
    applying.wait().unwrap();

    terraform.write(manifest("this", &[&on_host_port("new", 1)], "timeouts = { update = \"90s\" }")).apply();
    assert_eq!(sandbox.kubectl_get(&["deployment/new"])["status"]["readyReplicas"], 1);

    // The autoscaler's replicas are no drift, but a new number in the manifest is applied.
    let scale =
        ["patch", "deployment/new", "--subresource=scale", "--type=merge", "--field-manager=keda", "--patch"];
    sandbox.kubectl(&[&scale[..], &[r#"{"spec": {"replicas": 3}}"#]].concat());
    terraform.assert_no_changes();
    terraform.write(manifest("this", &[&on_host_port("new", 2)], "wait = false")).apply();
    assert_eq!(sandbox.kubectl_get(&["deployment/new"])["spec"]["replicas"], 2);
    terraform.destroy();
    eventually("the pods are gone", || sandbox.changes_since(&before).is_empty());
}
