//! Volumes, EFA, placement, reservations, and the tags with which the cluster autoscaler scales from zero.

use crate::*;

const GPU: &str = "eks_nodegroup.gpu";

fn in_one_zone(name: &str, arguments: &str) -> String {
    linux(name, arguments).replace("= var.subnet_ids", "= [var.subnet_ids[0]]")
}

fn reserve(sandbox: &Sandbox, action: &str, instance_type: &str) -> String {
    let subnet =
        sandbox.aws().query("ec2", "DescribeSubnets", &[("SubnetId.1", &sandbox.network().subnet_ids[0])]);
    let wanted = [
        ("InstanceType", instance_type),
        ("AvailabilityZone", subnet["subnetSet"][0]["availabilityZone"].text()),
    ];
    sandbox.aws().query("ec2", action, &wanted)["capacityReservation"]["capacityReservationId"]
        .text()
        .to_owned()
}

fn group_tags(sandbox: &Sandbox, state: &Value) -> Value {
    let group = auto_scaling_group(sandbox, state);
    let short = |tag: &Value| tag["Key"].text().replace("k8s.io/cluster-autoscaler/node-template/", "");
    group["Tags"].items().iter().map(|tag| (short(tag), tag["Value"].clone())).collect()
}

#[test]
fn hardware_reaches_the_template_is_imported_and_leaves_it_again() {
    let sandbox = Sandbox::start();
    let reservation = reserve(&sandbox, "CreateCapacityReservation", "p4d.24xlarge");
    sandbox.kubectl(&["get", "nodes"]);
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(PROVIDER);
    let plain = "instance_types = [\"p4d.24xlarge\"]\n";
    let all = format!(
        r#"{plain}
        efa                  = true
        placement_strategy   = "cluster"
        capacity_reservation = {reservation:?}
        volumes              = [{{ device_name = "/dev/xvdb", size_gib = 300 }}]
        min_size             = 0
        desired_size         = 1
        labels               = {{ pool = "gpu" }}
        taints               = [{{ key = "gpu", value = "yes", effect = "NoSchedule" }}]
        tags                 = {{ team = "ml" }}"#
    );
    terraform.write(in_one_zone("gpu", &all)).apply();
    let state = terraform.state(GPU);
    let data = launch_data(&sandbox, &state);
    let kinds =
        Vec::from_iter(data["networkInterfaceSet"].items().iter().map(|it| it["interfaceType"].text()));
    assert_eq!(kinds, ["efa", "efa-only", "efa-only", "efa-only"]);
    assert!(
        data["networkInterfaceSet"].items().iter().all(|it| it["groupSet"]["groupId"].is_string()),
        "{data}"
    );
    assert_eq!(
        data["capacityReservationSpecification"]["capacityReservationTarget"]["capacityReservationId"],
        reservation
    );
    let volume =
        data["blockDeviceMappingSet"].items().iter().find(|it| it["deviceName"] == "/dev/xvdb").unwrap();
    assert_eq!(json!([volume["ebs"]["volumeSize"], volume["ebs"]["encrypted"]]), json!(["300", "true"]));
    let placed = sandbox.aws().query("ec2", "DescribePlacementGroups", &[])["placementGroupSet"][0].take();
    assert_eq!(
        (&placed["groupName"], placed["strategy"].text()),
        (&data["placement"]["groupName"], "cluster")
    );
    let tags = group_tags(&sandbox, &state);
    assert_eq!(
        ["team", "label/pool", "taint/gpu", "resources/vpc.amazonaws.com/efa"].map(|key| tags[key].text()),
        ["ml", "gpu", "yes:NoSchedule", "4"]
    );
    terraform.assert_no_changes();

    let imported = terraform.import_again(GPU, "sandbox/gpu");
    let read =
        ["efa", "placement_strategy", "capacity_reservation", "ami_type"].map(|it| imported[it].clone());
    assert_eq!(json!(read), json!([true, "cluster", reservation, "AL2023_x86_64_NVIDIA"]));
    assert_eq!(imported["volumes"][0]["size_gib"], 300);

    let nodes = instances(&sandbox, &state);
    assert_eq!(terraform.write(in_one_zone("gpu", plain)).plan().actions(GPU), ["update"]);
    terraform.apply();
    let (data, tags) = (launch_data(&sandbox, &state), group_tags(&sandbox, &state));
    assert!(
        ["efa", "groupName", "cr-", "xvdb"]
            .iter()
            .all(|word| !data.to_string().contains(&format!("\"{word}"))),
        "{data}"
    );
    assert_eq!(
        json!([tags["team"], tags["label/pool"], tags["eks:nodegroup-name"]]),
        json!([null, null, "gpu"])
    );
    assert!(instances(&sandbox, &state).is_disjoint(&nodes));
    assert!(!sandbox.inventory().iter().any(|line| line.contains("placement group")));
    terraform.assert_no_changes();
    terraform.destroy();
    assert_eq!(
        sandbox.changes_since(&before).added.iter().find(|line| !line.contains("AWSServiceRole")),
        None
    );
}

#[test]
fn a_capacity_block_is_used_and_what_does_not_fit_is_refused_by_the_plan() {
    let sandbox = Sandbox::start();
    let block =
        format!("capacity_reservation = {:?}\n", reserve(&sandbox, "PurchaseCapacityBlock", "p5.48xlarge"));
    let fitting = format!("{block}instance_types = [\"p5.48xlarge\"]\n");
    let terraform = sandbox.terraform(PROVIDER);
    for (hcl, words) in [
        (in_one_zone("gpu", &fitting), "is a Capacity Block"),
        (in_one_zone("gpu", &block), "reserves p5.48xlarge"),
        (linux("gpu", &fitting), "List only subnets of that zone"),
        (linux("gpu", "placement_strategy = \"cluster\""), "a cluster placement group is in one zone"),
        (linux("gpu", "placement_group = \"missing\""), "does not exist"),
        (in_one_zone("gpu", "efa = true"), "is not an instance type with EFA"),
        (linux("gpu", "instance_types = [\"m7g.large\", \"m7i.large\"]"), "instance_types:"),
    ] {
        terraform.write(hcl).try_apply().unwrap_err().assert_contains(words);
    }
    terraform
        .write(in_one_zone("gpu", &(fitting + "capacity_type = \"CAPACITY_BLOCK\"\nmin_size = 0")))
        .apply();
    assert_eq!(nodegroup(&sandbox, "gpu")["capacityType"], "CAPACITY_BLOCK");
    assert_eq!(terraform.import_again(GPU, "sandbox/gpu")["instance_types"], json!(["p5.48xlarge"]));
}

#[test]
fn a_self_managed_group_without_a_minimum_is_handed_to_the_autoscaler() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let group =
        |min: u8| linux("own", &format!("managed = false\nmin_size = {min}\ntags = {{ team = \"ml\" }}"));
    let tags = || {
        let tags = group_tags(&sandbox, &terraform.state("eks_nodegroup.own"));
        json!([tags["k8s.io/cluster-autoscaler/sandbox"], tags["resources/ephemeral-storage"], tags["team"]])
    };
    terraform.write(group(0)).apply();
    assert_eq!(tags(), json!(["owned", "20Gi", "ml"]));
    terraform.assert_no_changes();
    terraform.write(group(1)).apply();
    assert_eq!(tags(), json!(["owned", null, "ml"]));
    terraform.assert_no_changes();
}
