use crate::*;

#[test]
fn an_invalid_object_is_an_error_at_plan_and_a_plan_with_no_change_tries_nothing() {
    let (sandbox, before) = start();
    let terraform = sandbox.terraform(PROVIDER);
    let with_memory = |memory: &str| {
        let values = format!("values = [\"resources: {{limits: {{memory: {memory}}}}}\"]");
        terraform.write(resource("eks_externaldns", &values))
    };
    let is_refused = || {
        sandbox.take_requests();
        let Err(refusal) = with_memory("512MB").try_plan() else { panic!("the plan passed") };
        refusal.assert_contains(
            "values: the cluster would refuse Deployment external-dns/external-dns: \
             spec.template.spec.containers[0].resources.limits.memory is not a quantity; write it like 512Mi",
        );
        assert!(sandbox.requests().iter().all(|request| !request.mutating));
    };

    // Neither the namespace nor the CRD exists yet.
    is_refused();
    // The dry run uses the default namespace instead, where this namesake has another selector.
    sandbox.kubectl(&["create", "deployment", "external-dns", "--image=other"]);
    assert_eq!(with_memory("512Mi").apply().warnings(), [""; 0]);
    sandbox.kubectl(&["delete", "deployment", "external-dns", "--cascade=foreground"]);
    is_refused();

    sandbox.take_requests();
    with_memory("512Mi").assert_no_changes();
    terraform.destroy();
    let dry_runs = Vec::from_iter(sandbox.requests().into_iter().filter(|it| it.detail.contains("dryRun")));
    assert!(dry_runs.is_empty(), "{dry_runs:#?}");
    sandbox.assert_inventory(&before);
}
