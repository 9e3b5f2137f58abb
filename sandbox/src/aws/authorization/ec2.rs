//! Authorizes requests to EC2. An action is checked once for each resource that it uses or creates.

use serde_json::{Value, json};

use super::{
    Keys, Tags,
    check::{Check, Resource, strings},
    tags_of,
};
use crate::{
    aws::{AwsResult, ec2},
    text::Json,
};

/// The prefix of an id, and the type of resource in its ARN.
const TYPES: &[(&str, &str)] = &[
    ("ami", "image"),
    ("cr", "capacity-reservation"),
    ("eigw", "egress-only-internet-gateway"),
    ("eipalloc", "elastic-ip"),
    ("eni", "network-interface"),
    ("fleet", "fleet"),
    ("i", "instance"),
    ("igw", "internet-gateway"),
    ("lt", "launch-template"),
    ("nat", "natgateway"),
    ("pg", "placement-group"),
    ("rtb", "route-table"),
    ("sg", "security-group"),
    ("sir", "spot-instances-request"),
    ("snap", "snapshot"),
    ("subnet", "subnet"),
    ("vol", "volume"),
    ("vpc", "vpc"),
    ("vpce", "vpc-endpoint"),
];

/// The parameters that hold the ids of what a request acts on.
const ID_PARAMETERS: &str = "GroupId InstanceId LaunchTemplateId NetworkInterfaceId ResourceId RouteTableId \
    SecurityGroupId SnapshotId SubnetId VolumeId VpcId";

const CREATED_TYPES: &[(&str, &str)] = &[
    ("AllocateAddress", "elastic-ip"),
    ("CreateEgressOnlyInternetGateway", "egress-only-internet-gateway"),
    ("CreateFlowLogs", "vpc-flow-log"),
    ("CreateInternetGateway", "internet-gateway"),
    ("CreateLaunchTemplate", "launch-template"),
    ("CreateNatGateway", "natgateway"),
    ("CreateNetworkInterface", "network-interface"),
    ("CreatePlacementGroup", "placement-group"),
    ("CreateRouteTable", "route-table"),
    ("CreateSecurityGroup", "security-group"),
    ("CreateSnapshot", "snapshot"),
    ("CreateSubnet", "subnet"),
    ("CreateVolume", "volume"),
    ("CreateVpc", "vpc"),
    ("CreateVpcEndpoint", "vpc-endpoint"),
];

pub fn authorize(check: &Check) -> AwsResult<()> {
    let (action, input) = (check.action, check.input);
    match action {
        "RunInstances" => return launch(check, action, input),
        "CreateFleet" => return create_fleet(check),
        _ if action.starts_with("Describe") && !action.ends_with("Attribute") => {
            return check.require(&check.own_action(), &region(check), Resource::any);
        }
        _ => {}
    }
    let created = CREATED_TYPES.iter().find(|(creating, _)| *creating == action);
    if let Some((_, kind)) = created {
        create(check, (action, action), kind, requested_tags(input, kind), &Keys::default())?;
    }
    if check.allows_outright(&check.own_action()) {
        return Ok(());
    }
    let mut ids = Vec::from_iter(ID_PARAMETERS.split_whitespace().flat_map(|name| strings(&input[name])));
    let by_name =
        input.get("LaunchTemplateName").filter(|_| created.is_none()).map(|_| template(check, input));
    ids.extend(by_name.as_ref().map(|found| found["launchTemplateId"].as_str().unwrap_or("lt-")));
    let keys = Keys::tagging(&tags_of(&input["Tag"])).and(&region(check));
    if ids.is_empty() && created.is_none() {
        return check.require(&check.own_action(), &keys, Resource::any);
    }
    ids.iter().try_for_each(|id| check.require(&check.own_action(), &keys, || existing(check, id)))
}

/// Checks a `RunInstances` request. The launch is part of a request named `origin`.
pub fn launch(check: &Check, origin: &str, input: &Value) -> AwsResult<()> {
    if ["ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"].iter().all(|it| check.allows_outright(it)) {
        return Ok(());
    }
    let version = template(check, &input["LaunchTemplate"]);
    let data = &version["launchTemplateData"];
    let (given, stored) = (input["NetworkInterface"].items(), data["networkInterfaceSet"].items());
    let reservation = &input["CapacityReservationSpecification"]["CapacityReservationTarget"];
    let mut used = vec![
        &version["launchTemplateId"],
        input.get("ImageId").unwrap_or(&data["imageId"]),
        &input["SubnetId"],
        input.get("SecurityGroupId").unwrap_or(&data["securityGroupIdSet"]),
        &reservation["CapacityReservationId"],
        &input["Placement"]["GroupId"],
    ];
    used.extend(given.iter().flat_map(|it| [&it["SubnetId"], &it["SecurityGroupId"]]));
    used.extend(stored.iter().flat_map(|it| [&it["subnetId"], &it["groupSet"]]));
    used.extend(input["BlockDeviceMapping"].items().iter().map(|it| &it["Ebs"]["SnapshotId"]));
    used.extend(data["blockDeviceMappingSet"].items().iter().map(|it| &it["ebs"]["snapshotId"]));
    for id in used.into_iter().flat_map(strings) {
        check.require("ec2:RunInstances", &region(check), || existing(check, id))?;
    }
    if let Some(name) = input["KeyName"].as_str().or(data["keyName"].as_str()) {
        check.require("ec2:RunInstances", &region(check), || Resource::new(arn(check, "key-pair", name)))?;
    }

    let instance_type = input["InstanceType"].as_str().or(data["instanceType"].as_str());
    let keys = Keys::default().with("ec2:InstanceType", instance_type);
    let is_spot = input["InstanceMarketOptions"]["MarketType"] == "spot"
        || data["instanceMarketOptions"]["marketType"] == "spot";
    for kind in ["instance", "volume", "network-interface", "spot-instances-request"] {
        let sets = data["tagSpecificationSet"].items().iter().filter(|set| set["resourceType"] == kind);
        let tags =
            Vec::from_iter(sets.flat_map(|set| tags_of(&set["tagSet"])).chain(requested_tags(input, kind)));
        // EC2 evaluates a Spot request only if the launch tags it.
        if kind != "spot-instances-request" || (is_spot && !tags.is_empty()) {
            create(check, ("RunInstances", origin), kind, tags, &keys)?;
        }
    }

    let (given, stored) = (&input["IamInstanceProfile"], &data["iamInstanceProfile"]);
    let profile = [&given["Name"], &given["Arn"], &stored["name"], &stored["arn"]];
    profile.into_iter().find_map(Value::as_str).map_or(Ok(()), |profile| check.pass_profile(profile))
}

/// A fleet also needs `ec2:RunInstances` for each launch that it may choose.
fn create_fleet(check: &Check) -> AwsResult<()> {
    let input = check.input;
    for kind in ["fleet", "instance", "volume"] {
        create(check, ("CreateFleet", "CreateFleet"), kind, requested_tags(input, kind), &Keys::default())?;
    }
    let market = &input["TargetCapacitySpecification"]["DefaultTargetCapacityType"];
    for config in input["LaunchTemplateConfigs"].items() {
        let (specification, none) = (&config["LaunchTemplateSpecification"], json!([{}]));
        let version = template(check, specification);
        for choice in config.get("Overrides").unwrap_or(&none).items() {
            let used = [&version["launchTemplateId"], &choice["ImageId"], &choice["SubnetId"]];
            for id in used.into_iter().flat_map(strings) {
                check.require("ec2:CreateFleet", &region(check), || existing(check, id))?;
            }
            let request = json!({
                "LaunchTemplate": specification,
                "TagSpecification": input["TagSpecification"],
                "InstanceMarketOptions": {"MarketType": market},
            });
            launch(check, "CreateFleet", &choice.overlaid(&request))?;
        }
    }
    Ok(())
}

/// Checks that `action` may create a resource with these tags, as part of a request named `origin`.
fn create(
    check: &Check,
    (action, origin): (&str, &str),
    kind: &str,
    tags: Tags,
    keys: &Keys,
) -> AwsResult<()> {
    let keys = Keys::tagging(&tags).and(keys).and(&region(check));
    let resource = || Resource::new(arn(check, kind, "*"));
    check.require(&format!("ec2:{action}"), &keys, resource)?;
    if tags.is_empty() {
        return Ok(());
    }
    check.require("ec2:CreateTags", &keys.with("ec2:CreateAction", [origin]), resource)
}

fn requested_tags(input: &Value, kind: &str) -> Tags {
    let sets = input["TagSpecification"].items().iter().filter(|set| set["ResourceType"] == kind);
    sets.flat_map(|set| tags_of(&set["Tag"])).collect()
}

/// The version of a launch template that the parameters name, or null.
fn template(check: &Check, named: &Value) -> Value {
    let (id, name) = (&named["LaunchTemplateId"], &named["LaunchTemplateName"]);
    ec2::template_version(&check.aws, id, name, &named["Version"]).unwrap_or_default()
}

fn existing<'a>(check: &'a Check, id: &'a str) -> Resource<'a> {
    let kind = TYPES.iter().find(|(prefix, _)| id.split('-').next() == Some(prefix));
    Resource::new(arn(check, kind.map_or("*", |(_, kind)| kind), id)).tagged(move || {
        let filter = [("Filter.1.Name", "resource-id"), ("Filter.1.Value.1", id)];
        tags_of(&check.aws.try_query("ec2", "DescribeTags", &filter).unwrap_or_default()["tagSet"])
    })
}

fn arn(check: &Check, kind: &str, id: &str) -> String {
    let scope = check.scope;
    let owner = if ["image", "snapshot"].contains(&kind) { "" } else { &scope.account };
    format!("arn:{}:ec2:{}:{owner}:{kind}/{id}", scope.partition(), scope.region)
}

fn region(check: &Check) -> Keys {
    Keys::default().with("ec2:Region", [&check.scope.region])
}
