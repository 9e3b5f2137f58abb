//! The AMI type that follows the instance types, a pinned release, a warm pool, and a role without the CNI's policy.

use crate::*;

const APPS: &str = "eks_nodegroup.apps";

#[test]
fn the_ami_type_is_kept_and_a_pinned_release_changes_only_with_its_argument() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let apps = |arguments: &str| linux("apps", &format!("instance_types = [\"m7g.large\"]\n{arguments}"));
    assert_eq!(terraform.write(apps("")).plan().change(APPS)["after"]["ami_type"], "AL2023_ARM_64_STANDARD");
    terraform.apply();
    let state = terraform.state(APPS);
    let (nodes, first) = (instances(&sandbox, &state), &state["release_version"]);
    sandbox.publish_newer_amis();

    terraform
        .write(apps(&format!("ami_release_version = {first}\nami_type = \"AL2023_ARM_64_STANDARD\"")))
        .apply();
    assert_eq!(instances(&sandbox, &state), nodes);
    let other = sandbox.terraform(PROVIDER);
    other
        .write(
            linux("new", "min_size = 0\ninstance_types = [\"m7g.large\"]")
                + &linux(
                    "old",
                    &format!(
                        "managed = false\nami_release_version = {first}\ninstance_types = [\"m7g.large\"]"
                    ),
                ),
        )
        .apply();
    assert_eq!(images(&sandbox, &other.state("eks_nodegroup.old")), images(&sandbox, &state));
    let newer = other.state("eks_nodegroup.new")["release_version"].take();
    assert_ne!(newer, *first);

    terraform.write(apps(&format!("ami_release_version = {newer}"))).apply();
    assert_eq!(nodegroup(&sandbox, "apps")["releaseVersion"], newer);
    assert!(instances(&sandbox, &state).is_disjoint(&nodes));
    terraform.assert_no_changes();
    for release in [first.text(), "1.31.0-20240101"] {
        let refusal = terraform.write(apps(&format!("ami_release_version = {release:?}"))).try_run(&["plan"]);
        refusal.unwrap_err().assert_contains("ami_release_version:");
    }
    let gpus = terraform
        .write(
            linux("apps", "instance_types = [\"g5g.xlarge\"]\nami_type = \"AL2023_ARM_64_STANDARD\"")
                .replace("name = \"apps\"", ""),
        )
        .plan();
    gpus.output.assert_contains("has no drivers for the new instance types");
    let plan = terraform.write(linux("apps", "instance_types = [\"inf2.xlarge\"]")).plan();
    assert_eq!(plan.change(APPS)["after"]["ami_type"], "AL2023_x86_64_NEURON");
}

#[test]
fn a_warm_pool_and_the_cni_policy_change_in_place() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    for (arguments, words) in [
        ("capacity_type = \"SPOT\"", "only On-Demand instances"),
        ("managed = false", "only a managed group has it"),
        ("ami_type = \"BOTTLEROCKET_x86_64\"", "can neither hibernate nor be reused"),
    ] {
        let hcl = linux("apps", &format!("warm_pool = {{ state = \"Hibernated\" }}\n{arguments}"));
        terraform.write(hcl).try_run(&["plan"]).unwrap_err().assert_contains(words);
    }
    let live = || {
        let group = nodegroup(&sandbox, "apps");
        let has_cni =
            sandbox.policies_of(group["nodeRole"].text()).contains(&"AmazonEKS_CNI_Policy".to_owned());
        json!([group["warmPoolConfig"]["enabled"], group["warmPoolConfig"]["minSize"], has_cni])
    };
    terraform.write(linux("apps", "warm_pool = {}")).apply();
    assert_eq!(live(), json!([true, 0, true]));
    terraform
        .write(linux("apps", "warm_pool = { min_size = 1 }\nnode_role = { cni_policy = false }"))
        .apply();
    assert_eq!(live(), json!([true, 1, false]));
    let imported = terraform.import_again(APPS, "sandbox/apps");
    assert_eq!(
        json!([imported["warm_pool"]["min_size"], imported["node_role"]["cni_policy"]]),
        json!([1, false])
    );
    terraform.write(linux("apps", "")).apply();
    assert_eq!(live(), json!([false, null, true]));
    terraform.assert_no_changes();
}
