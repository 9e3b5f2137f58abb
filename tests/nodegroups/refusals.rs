use eks_sandbox::{ClusterOptions, Output};

use crate::*;

/// Each case is a resource's arguments, and what its one error says.
type Cases<'a> = [(&'a str, &'a str)];

fn numbered(resource: fn(&str, &str) -> String, label: &str, cases: &Cases) -> String {
    cases
        .iter()
        .enumerate()
        .map(|(index, (arguments, _))| resource(&format!("{label}{index}"), arguments))
        .collect()
}

#[track_caller]
fn assert_refused(output: &Output, cases: &Cases) {
    for (_, sentence) in cases {
        output.assert_contains(sentence);
    }
    assert_eq!(output.errors().len(), cases.len(), "{:#?}", output.errors());
}

#[test]
fn what_could_not_launch_or_join_is_refused_before_anything_is_created() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let too_long = format!("pre_bootstrap = \"{}\"", "#".repeat(17_000));
    let invalid = [
        ("min_size = 3\nmax_size = 2", "min_size: 3 is above max_size, 2"),
        ("name_prefix = \"a\"", "name_prefix: conflicts with name"),
        ("os_version = \"2016\"", "os_version: \"2016\" is not one of"),
        ("kubernetes_version = 1.30", "kubernetes_version: \"1.3\" is not a version"),
        ("ami_id = \"ami-1\"\ntrack_latest_ami = true", "track_latest_ami: conflicts with ami_id"),
        ("labels = { \"node-role.kubernetes.io/worker\" = \"1\" }", "the node would never join"),
        ("labels = { team = \"a'b\" }", "labels[\"team\"]: \"a'b\" contains"),
        (
            "taints = [for v in [1, 2] : { key = \"k\", value = v, effect = \"NoExecute\" }]",
            "taints: has k twice",
        ),
        ("kubelet_extra_args = \"--a\\n--b\"", "kubelet_extra_args: contains '\\n'"),
        ("post_bootstrap = \"<powershell>dir</powershell>\"", "post_bootstrap: is put between"),
        (&too_long, "pre_bootstrap: results in 17000 bytes of user data"),
    ];
    assert_refused(&terraform.write(numbered(windows, "w", &invalid)).try_validate().unwrap_err(), &invalid);

    let linux_role = foreign_role(&sandbox, "linux");
    eks(&sandbox, "POST", "access-entries", json!({"principalArn": linux_role, "type": "EC2_LINUX"}));
    sandbox.add_cluster(ClusterOptions { ipv6: true, ..ClusterOptions::named("six") });
    let elsewhere = sandbox.add_network(sandbox.region()).subnet_ids;
    let before = sandbox.inventory();

    let role = format!("node_role = {{ arn = {linux_role:?} }}");
    let linux_image = format!("ami_id = {:?}", sandbox.ami_id("AL2023_x86_64_STANDARD", "1.34"));
    let nearly_too_long = format!("managed = false\npost_bootstrap = \"{}\"", "#".repeat(16_300));
    let on_windows = [
        ("instance_types = [\"m6g.large\"]", "instance_types: m6g.large has an ARM (arm64) processor"),
        (
            "instance_types = [\"m5.large\", \"c4.large\"]",
            "instance_types: c4.large is not supported for Windows",
        ),
        ("instance_types = [\"m5.huge\"]", "instance_types: m5.huge is not an instance type"),
        ("instance_types = [\"t2.large\"]\nprefix_delegation = true", "t2.large is not built on Nitro"),
        ("os_version = \"2025\"", "no AMI of the type WINDOWS_CORE_2025_x86_64 for Kubernetes 1.34"),
        ("disk = { size_gib = 30 }", "disk.size_gib: 30 GiB is smaller than the image"),
        ("desired_size = 5\nmax_size = 3", "desired_size: 5 is not between"),
        ("ami_id = \"ami-00000000000000000\"", "ami_id: ami-00000000000000000 does not exist"),
        ("security_group_ids = [\"sg-0000\"]", "security_group_ids: sg-0000 does not exist"),
        ("labels = { empty = \"\" }", "a managed group takes no empty value"),
        (&linux_image, "is not a Windows image"),
        (&role, "EC2_LINUX"),
        (&nearly_too_long, "bytes of user data, and EC2 takes 16 KB"),
    ];
    let on_linux = [
        (
            "instance_types = [\"t4g.small\"]\nami_type = \"AL2023_x86_64_STANDARD\"",
            "choose an ami_type or an instance type to match",
        ),
        ("kubernetes_version = \"1.33\"", "only on the cluster's version, 1.34"),
    ];
    let placed = [
        (&*windows("six", "").replace("var.cluster_name", "\"six\""), "uses IPv6"),
        (
            &*windows("far", "").replace("var.subnet_ids", &format!("{elsewhere:?}")),
            "the cluster is in another VPC",
        ),
    ];
    terraform.write(
        numbered(windows, "w", &on_windows) + &numbered(linux, "l", &on_linux) + placed[0].0 + placed[1].0,
    );
    sandbox.take_requests();
    assert_refused(&terraform.try_apply().unwrap_err(), &[&on_windows[..], &on_linux, &placed].concat());
    assert!(sandbox.requests().iter().all(|request| !request.mutating));
    sandbox.assert_inventory(&before);
}

#[test]
fn what_a_linux_node_would_ignore_or_not_start_with_is_refused() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let rocket = |arguments: &str| format!("ami_type = \"BOTTLEROCKET_x86_64\"\n{arguments}");
    let on_rocket = [
        "pre_bootstrap = \"true\"",
        "bottlerocket_settings = \"[settings]\\npassword = hunter2\"",
        "bottlerocket_settings = \"[kubernetes]\"",
        "bottlerocket_settings = \"settings.kubernetes.cluster-name = 'other'\"",
    ]
    .map(rocket);
    let invalid = [
        (&*on_rocket[0], "pre_bootstrap: is for Amazon Linux"),
        (&on_rocket[1], "in line 2; correct that line"),
        (&on_rocket[2], "has \"kubernetes\" outside the table settings"),
        (&on_rocket[3], "sets cluster-name"),
        ("bottlerocket_settings = \"settings.motd = 'hi'\"", "bottlerocket_settings: is for Bottlerocket"),
        ("pre_bootstrap = \"#cloud-config\\n\"", "pre_bootstrap: is a document for cloud-init"),
        ("node_config = \"kubelet: [\"", "node_config: has invalid YAML at line 1"),
        ("node_config = \"kublet: {}\"", "node_config: has the unknown key \"kublet\""),
        ("node_config = \"kind: NodeConfig\\nkubelet: {}\"", "has \"kubelet\" beside spec"),
        ("node_config = \"kubelet: {flags: --v=2}\"", "has kubelet.flags that are not a list"),
        ("node_config = \"containerd: {config: {a: b}}\"", "is not a string of TOML"),
        (
            "max_pods = 9\nnode_config = \"kubelet: {config: {maxPods: 8}}\"",
            "max_pods: is also in node_config",
        ),
        ("on_demand = { base = 1 }", "on_demand: a managed group cannot mix"),
        ("update = { max_unavailable = 1, max_unavailable_percent = 5 }", "conflicts with max_unavailable"),
    ];
    assert_refused(&terraform.write(numbered(linux, "l", &invalid)).try_validate().unwrap_err(), &invalid);
    let at_plan = [
        (
            "taints = [{ key = \"a\", effect = \"NoExecute\" }]\nnode_config = \"kubelet: {flags: [--register-with-taints=b]}\"",
            "node_config: its --register-with-taints",
        ),
        ("managed = false\nnode_repair = true", "node_repair: only a managed group"),
    ];
    assert_refused(&terraform.write(numbered(linux, "l", &at_plan)).try_plan().unwrap_err(), &at_plan);

    terraform.write(linux("typo", "node_config = \"kubelet: {flag: []}\""));
    terraform.run(&["validate"]).assert_contains("the nearest is flags");
    terraform.write(linux("long", &format!("post_bootstrap = \"{}\"", "#".repeat(13_000))));
    terraform.try_plan().unwrap_err().assert_contains("post_bootstrap: results in");
}
