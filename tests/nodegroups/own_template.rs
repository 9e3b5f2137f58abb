//! A launch template that the user brings.

use crate::*;

#[test]
fn the_users_template_is_rolled_to_by_its_version_and_is_never_written() {
    let sandbox = Sandbox::start();
    let (ec2, terraform) =
        (|action, it: &[_]| sandbox.aws().query("ec2", action, it), sandbox.terraform(PROVIDER));
    let name = ("LaunchTemplateName", "theirs");
    let created = ec2("CreateLaunchTemplate", &[name, ("LaunchTemplateData.InstanceType", "m7g.large")]);
    let id = &created["launchTemplate"]["launchTemplateId"];
    ec2("CreateLaunchTemplateVersion", &[name, ("LaunchTemplateData.InstanceType", "m7g.xlarge")]);
    ec2("CreateLaunchTemplateVersion", &[name, ("LaunchTemplateData.IamInstanceProfile.Name", "nodes")]);
    let apps = |version: u8, more: &str| {
        linux("apps", &format!("launch_template = {{ id = {id}, version = {version} }}\n{more}"))
    };
    for (hcl, words) in [
        (apps(3, ""), "names an instance profile"),
        (apps(9, ""), "does not exist"),
        (apps(1, "disk = { size_gib = 50 }"), "conflicts with launch_template"),
        (apps(1, "instance_types = [\"m7g.large\"]"), "names an instance type"),
    ] {
        terraform.write(hcl).try_apply().unwrap_err().assert_contains(words);
    }

    terraform.write(apps(1, "")).apply();
    let state = terraform.state("eks_nodegroup.apps");
    assert_eq!((&state["launch_template_id"], state["ami_type"].text()), (id, "AL2023_ARM_64_STANDARD"));
    let nodes = instances(&sandbox, &state);
    terraform.assert_no_changes();
    terraform.write(apps(2, "")).apply();
    assert_eq!(nodegroup(&sandbox, "apps")["launchTemplate"]["version"], "2");
    assert!(instances(&sandbox, &state).is_disjoint(&nodes));
    terraform.import_again("eks_nodegroup.apps", "sandbox/apps");
    terraform.destroy();

    let template = ec2("DescribeLaunchTemplates", &[])["launchTemplates"][0].take();
    assert_eq!((template["latestVersionNumber"].text(), template["tagSet"].items().len()), ("3", 0));
}

#[test]
fn a_self_managed_group_changes_its_bids_in_place_and_keeps_the_profile_of_a_template_that_is_taken_over() {
    const OWN: &str = "eks_nodegroup.own";
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let own =
        |arguments: &str| linux("own", &format!("managed = false\ncapacity_type = \"SPOT\"\n{arguments}"));
    terraform
        .write(own(r#"spot = { allocation_strategy = "lowest-price", pools = 3, max_price = 0.25 }"#))
        .apply();
    let state = terraform.state(OWN);
    let bids = || {
        let group = auto_scaling_group(&sandbox, &state);
        let distribution = &group["MixedInstancesPolicy"]["InstancesDistribution"];
        ["SpotAllocationStrategy", "SpotMaxPrice"].map(|field| distribution[field].text().to_owned())
    };
    let nodes = instances(&sandbox, &state);
    assert_eq!(bids(), ["lowest-price", "0.25"]);
    assert_eq!(terraform.import_again(OWN, "sandbox/own")["spot"]["pools"], 3);
    terraform.write(own("")).apply();
    assert_eq!(bids(), ["price-capacity-optimized", ""]);

    let profile = launch_data(&sandbox, &state)["iamInstanceProfile"]["name"].take();
    let (id, role) = (&state["launch_template_id"], &state["node_role_arn"]);
    terraform
        .write(own(&format!(
            "launch_template = {{ id = {id}, version = 1 }}\nnode_role = {{ arn = {role} }}"
        )))
        .apply();
    let kept = sandbox.aws().query("iam", "GetInstanceProfile", &[("InstanceProfileName", profile.text())]);
    assert_eq!((&kept["InstanceProfile"]["Roles"][0]["Arn"], instances(&sandbox, &state)), (role, nodes));
    terraform.assert_no_changes();
}
