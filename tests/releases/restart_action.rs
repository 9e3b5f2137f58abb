//! The action `eks_restart_release`.

use std::collections::BTreeSet;

use eks_sandbox::Json;

use crate::*;

fn configuration(secret_version: u32) -> String {
    format!(
        r#"resource "eks_helm_release" "web" {{
             cluster_name = var.cluster_name
             name         = "web"
             chart        = {{ repository = var.chart_repository, name = "web" }}
           }}
           action "eks_restart_release" "web" {{
             config {{
               cluster_name = var.cluster_name
               namespace    = "default"
               name         = eks_helm_release.web.name
             }}
           }}
           resource "terraform_data" "secret" {{
             input = {secret_version}
             lifecycle {{
               action_trigger {{
                 events  = [after_update]
                 actions = [action.eks_restart_release.web]
               }}
             }}
           }}"#
    )
}

fn pods(sandbox: &Sandbox) -> BTreeSet<String> {
    let listed = sandbox.kubectl_get(&["pods"]);
    let running = listed["items"].items().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    running.map(|pod| pod["metadata"]["name"].text().to_owned()).collect()
}

#[test]
fn a_trigger_restarts_the_pods_with_no_revision_and_no_drift() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(configuration(1)).apply();
    let old = pods(&sandbox);

    let output = terraform.write(configuration(2)).apply();
    for message in
        ["this restarts the pods of Deployment default/web", "restarting Deployment default/web", "are ready"]
    {
        output.assert_contains(message);
    }
    let new = pods(&sandbox);
    assert!(!old.is_empty() && new.len() == old.len() && new.is_disjoint(&old), "{old:?} became {new:?}");
    assert_eq!(sandbox.helm(&["history", "web", "--output=json"]).matches("\"revision\"").count(), 1);
    terraform.assert_no_changes();

    sandbox.kubectl(&["rollout", "pause", "deployment/web"]);
    let refusal = terraform.try_run(&["apply", "-auto-approve", "-invoke=action.eks_restart_release.web"]);
    refusal.unwrap_err().assert_contains("Deployment default/web is paused");
    assert_eq!(pods(&sandbox), new);
}
