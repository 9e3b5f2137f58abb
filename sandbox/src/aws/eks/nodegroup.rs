//! Validates and answers requests about managed node groups.

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Nodegroup},
    record::{
        Record, in_use, invalid, invalid_request, not_found, page, require, require_name, seconds_now,
        without_keys,
    },
    update::Subject,
};
use crate::{
    aws::{Aws, AwsResult, arn, ec2, images::Images, roles},
    text::{Json, uuid},
    versions::minor,
};

/// Each taint effect as EKS spells it, and as Kubernetes does.
pub const EFFECTS: &[(&str, &str)] =
    &[("NO_SCHEDULE", "NoSchedule"), ("NO_EXECUTE", "NoExecute"), ("PREFER_NO_SCHEDULE", "PreferNoSchedule")];

const BLOCK_MARKET: &str = "capacity-block";

/// The fields that a managed group's launch template must not set, as JSON pointers into the template's data.
const FORBIDDEN_IN_TEMPLATE: &[(&str, &str)] = &[
    ("/iamInstanceProfile", "an instance profile"),
    ("/instanceInitiatedShutdownBehavior", "a shutdown behavior"),
    ("/hibernationOptions", "hibernation options"),
    ("/networkInterfaceSet/0/subnetId", "a subnet"),
];

pub fn answer(aws: &Aws, images: &Images, cluster: &mut Cluster, action: &str, input: &Value) -> AwsResult {
    let name = input["nodegroupName"].text();
    match action {
        "ListNodegroups" => return page(input, "nodegroups", cluster.nodegroups.keys().cloned()),
        "CreateNodegroup" => {
            let nodegroup = create(aws, images, cluster, name, input)?;
            cluster.nodegroups.insert(name.into(), nodegroup);
        }
        _ => {}
    }
    let (subject, cluster_version) = (Subject::Nodegroup(name.into()), cluster.version().to_owned());
    let nodegroup = cluster
        .nodegroups
        .get_mut(name)
        .ok_or_else(|| not_found(format!("No node group found for name: {name}.")))?;
    if action.starts_with("Update") {
        cluster.updates.require_idle(&subject)?;
        if !["ACTIVE", "DEGRADED"].contains(&nodegroup.record.status()) {
            return Err(in_use("Nodegroup cannot be updated as it is currently not in Active State"));
        }
        let (kind, changes) = match action {
            "UpdateNodegroupConfig" => ("ConfigUpdate", config_changes(&nodegroup.record.body, input)?),
            _ => ("VersionUpdate", version_changes(aws, images, &cluster_version, nodegroup, input)?),
        };
        nodegroup.record.enter("UPDATING");
        return cluster.updates.start(subject, kind, changes);
    }
    if action == "DeleteNodegroup" {
        cluster.updates.require_idle(&subject)?;
        nodegroup.record.enter("DELETING");
    }
    Ok(json!({"nodegroup": nodegroup.record.body}))
}

fn create(aws: &Aws, images: &Images, cluster: &Cluster, name: &str, input: &Value) -> AwsResult<Nodegroup> {
    require_name(name, 63)?;
    if cluster.nodegroups.contains_key(name) {
        return Err(in_use(format!(
            "NodeGroup already exists with name {name} and cluster name {}",
            cluster.name
        )));
    }
    let role_arn = input["nodeRole"].text();
    let role = roles::find(aws, role_arn)?;
    let role = role
        .ok_or_else(|| invalid(format!("The role with name {} cannot be found.", arn::name_of(role_arn))))?;
    require(
        roles::trusts_ec2(&role, &cluster.scope),
        format!(
            "Following required service principals [ec2.amazonaws.com] were not found in the trust \
             relationships of nodeRole {role_arn}"
        ),
    )?;
    cluster.check_subnets(aws, &input["subnets"])?;
    require(
        input["version"].or(cluster.version()) == cluster.version(),
        "Nodegroup Kubernetes version should be equal to Cluster kubernetes version",
    )?;

    let (template, data) = template(aws, &input["launchTemplate"])?;
    for field in ["diskSize", "remoteAccess"] {
        require(
            template.is_null() || input[field].is_null(),
            format!("{field} must be specified within the launch template."),
        )?;
    }
    let types_in_request = !input["instanceTypes"].items().is_empty();
    require(
        !types_in_request || data["instanceType"].is_null(),
        "Cannot specify instance types in both the launch template and the request.",
    )?;
    let ami_type = input["amiType"].as_str().unwrap_or("AL2023_x86_64_STANDARD");
    let (image_id, software) = if data["imageId"].is_null() {
        chosen_image(aws, images, ami_type, cluster.version(), &input["releaseVersion"])?
    } else {
        require(
            input["amiType"].or("CUSTOM") == "CUSTOM",
            "You cannot specify an AMI Type other than CUSTOM, when specifying an image id in your launch \
             template.",
        )?;
        custom_image(&data, cluster.version(), input)?
    };
    let types = if types_in_request {
        input["instanceTypes"].clone()
    } else {
        json!([data["instanceType"].or("t3.medium")])
    };
    require(types.items().len() <= 20, "A node group has at most 20 instance types.")?;
    let architecture = images.by_id(&aws.scope, &image_id).map(|image| image.architecture());
    for instance_type in types.texts() {
        let fits = ec2::architectures(aws, instance_type)
            .iter()
            .any(|supported| architecture.is_none_or(|needed| needed == supported));
        require(
            fits,
            format!(
                "[{instance_type}] is not a valid instance type for requested amiType {}",
                software["amiType"].text()
            ),
        )?;
    }
    let capacity_type = input["capacityType"].or("ON_DEMAND");
    require(
        ["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"].contains(&capacity_type.text()),
        "The capacityType is not valid.",
    )?;

    let is_block = data["instanceMarketOptions"]["marketType"] == BLOCK_MARKET;
    let reservation = &data["capacityReservationSpecification"]["capacityReservationTarget"];
    require(
        (capacity_type == "CAPACITY_BLOCK") == is_block
            && !(is_block && (reservation.is_null() || types_in_request)),
        "CAPACITY_BLOCK needs a launch template with the market type, the instance type and the reservation.",
    )?;

    let default_disk_size = if ami_type.starts_with("WINDOWS") { 50 } else { 20 };
    let default_sizes = json!({"minSize": 1, "maxSize": 2, "desiredSize": 2});
    let own = json!({
        "nodegroupArn": cluster.scope.arn("eks", &format!("nodegroup/{}/{name}/{}", cluster.name, uuid())),
        "status": "CREATING",
        "capacityType": capacity_type,
        "instanceTypes": data["instanceType"].is_null().then_some(types),
        "diskSize": template.is_null().then(|| input["diskSize"].or(default_disk_size)),
        "launchTemplate": template,
        "scalingConfig": default_sizes.overlaid(&input["scalingConfig"]),
        "updateConfig": input["updateConfig"].or(json!({"maxUnavailable": 1})),
        "labels": input["labels"].or(json!({})),
        "health": {"issues": []},
        "modifiedAt": seconds_now(),
    });
    let given = input.picked(&[
        "nodegroupName",
        "clusterName",
        "nodeRole",
        "subnets",
        "taints",
        "remoteAccess",
        "nodeRepairConfig",
        "warmPoolConfig",
    ]);
    let body = given.overlaid(&own).overlaid(&software);
    check_config(&body)?;
    let group_name = format!("eks-{name}-{}", uuid());
    Ok(Nodegroup {
        record: Record::new(body, input)?,
        group_name,
        image_id,
        target: None,
        draining_since: None,
    })
}

/// The template's id, name and version number, and its data. Both are null if the request names none.
fn template(aws: &Aws, given: &Value) -> AwsResult<(Value, Value)> {
    if given.is_null() {
        return Ok((Value::Null, Value::Null));
    }
    require(
        given["id"].is_null() != given["name"].is_null(),
        "Either provide launch template ID or launch template name in the request.",
    )?;
    let found = ec2::template_version(aws, &given["id"], &given["name"], &given["version"]);
    let found = found
        .ok_or_else(|| invalid("Launch template could not be found : Could not describe launch template"))?;
    let data = found["launchTemplateData"].clone();
    require(
        data["instanceMarketOptions"]["marketType"].or(BLOCK_MARKET) == BLOCK_MARKET,
        "Launch template should not specify instance market options.",
    )?;
    for (pointer, what) in FORBIDDEN_IN_TEMPLATE {
        require(
            data.pointer(pointer).is_none_or(Value::is_null),
            format!("Launch template should not specify {what}."),
        )?;
    }
    Ok((
        json!({
            "id": found["launchTemplateId"],
            "name": found["launchTemplateName"],
            "version": found["versionNumber"],
        }),
        data,
    ))
}

/// An image's id, and the fields that describe it in a node group.
fn chosen_image(
    aws: &Aws,
    images: &Images,
    ami_type: &str,
    version: &str,
    release: &Value,
) -> AwsResult<(String, Value)> {
    let mut candidates = images
        .all(&aws.scope)
        .filter(|image| image.ami_type == ami_type && image.version == version)
        .peekable();
    require(
        candidates.peek().is_some(),
        format!("AMI Type {ami_type} is not supported for Kubernetes version {version}"),
    )?;
    let image = candidates.find(|image| release.is_null() || *release == image.release_version());
    let image = image.ok_or_else(|| {
        invalid(format!("Requested release version {release} is not valid for kubernetes version {version}."))
    })?;
    Ok((
        image.id.clone(),
        json!({"amiType": ami_type, "version": version, "releaseVersion": image.release_version()}),
    ))
}

fn custom_image(data: &Value, version: &str, input: &Value) -> AwsResult<(String, Value)> {
    for field in ["version", "releaseVersion"] {
        require(
            input[field].is_null(),
            format!("You cannot specify the field {field} when using custom AMIs."),
        )?;
    }
    Ok((
        data["imageId"].text().into(),
        json!({"amiType": "CUSTOM", "version": version, "releaseVersion": data["imageId"]}),
    ))
}

fn check_config(body: &Value) -> AwsResult<()> {
    let [min, max, desired] = ["minSize", "maxSize", "desiredSize"]
        .map(|field| body["scalingConfig"][field].number().unwrap_or(-1));
    require(min >= 0 && max >= 1, "minSize must be at least 0, and maxSize at least 1.")?;
    require(min <= desired, format!("Minimum capacity {min} can't be greater than desired size {desired}"))?;
    require(desired <= max, format!("Desired capacity {desired} can't be greater than max size {max}"))?;
    let limits: Vec<_> = ["maxUnavailable", "maxUnavailablePercentage"]
        .iter()
        .filter_map(|field| body["updateConfig"][field].number())
        .collect();
    require(
        matches!(limits[..], [] | [1..=100]),
        "Set one of maxUnavailable and maxUnavailablePercentage, from 1 to 100.",
    )?;
    check_warm_pool(body)?;
    let taints = body["taints"].items();
    let is_valid = |taint: &Value| {
        (1..=63).contains(&taint["key"].text().len())
            && EFFECTS.iter().any(|(effect, _)| taint["effect"] == *effect)
    };
    require(
        taints.len() <= 50 && taints.iter().all(is_valid),
        "A taint needs a key of 1 to 63 characters, and an effect such as NO_SCHEDULE.",
    )?;
    for (key, value) in body["labels"].fields() {
        let is_reserved =
            ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"].iter().any(|prefix| key.starts_with(prefix));
        require(
            !is_reserved,
            "Label cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]",
        )?;
        require(
            key.len() <= 63 && (1..=63).contains(&value.text().len()),
            format!("The key and the value of label {key} must have 1 to 63 characters."),
        )?;
    }
    Ok(())
}

fn check_warm_pool(body: &Value) -> AwsResult<()> {
    let (pool, ami_type) = (&body["warmPoolConfig"], body["amiType"].text());
    if !pool["enabled"].is_true() {
        return Ok(());
    }
    require(ami_type != "CUSTOM", "Warm pools are not supported with custom AMIs.")?;
    require(body["capacityType"] != "SPOT", "Warm pools are not supported with Spot Instances.")?;
    require(
        !ami_type.starts_with("BOTTLEROCKET")
            || pool["poolState"] != "HIBERNATED" && !pool["reuseOnScaleIn"].is_true(),
        "Bottlerocket supports neither hibernation nor reuse on scale-in.",
    )
}

fn config_changes(body: &Value, input: &Value) -> AwsResult {
    let mut changes = input.picked(&["updateConfig", "nodeRepairConfig", "warmPoolConfig"]);
    if let Some(sizes) = input.get("scalingConfig") {
        changes["scalingConfig"] = body["scalingConfig"].overlaid(sizes);
    }
    if let Some(labels) = input.get("labels") {
        changes["labels"] =
            without_keys(&body["labels"], &labels["removeLabels"]).overlaid(&labels["addOrUpdateLabels"]);
    }
    if let Some(taints) = input.get("taints") {
        let (added, removed) = (taints["addOrUpdateTaints"].items(), taints["removeTaints"].items());
        let same = |a: &Value, b: &Value| a["key"] == b["key"] && a["effect"] == b["effect"];
        require(
            !added.iter().any(|a| removed.iter().any(|r| same(a, r))),
            "A taint cannot be both added and removed.",
        )?;
        let kept = body["taints"]
            .items()
            .iter()
            .filter(|old| !added.iter().chain(removed).any(|named| same(old, named)));
        changes["taints"] = kept.chain(added).cloned().collect();
    }
    require(changes.fields().next().is_some(), "No changes needed for the nodegroup config provided")?;
    check_config(&body.overlaid(&changes))?;
    Ok(changes)
}

fn version_changes(
    aws: &Aws,
    images: &Images,
    cluster_version: &str,
    nodegroup: &mut Nodegroup,
    input: &Value,
) -> AwsResult {
    let (body, given) = (&nodegroup.record.body, &input["launchTemplate"]);
    let current = &body["launchTemplate"];
    let (template, data) = template(
        aws,
        &if given.is_null() && !current.is_null() {
            current.picked(&["id", "version"])
        } else {
            given.clone()
        },
    )?;
    require(
        template["id"] == current["id"],
        "The launch template must be the one that the node group was created with.",
    )?;
    if (body["amiType"] == "CUSTOM") == data["imageId"].is_null() {
        return Err(invalid_request(
            "A node group cannot change between a custom AMI and one that EKS chooses.",
        ));
    }
    require(
        data["instanceType"].is_null() || body["instanceTypes"].is_null(),
        "Cannot specify instance types in the launch template of a node group that has its own.",
    )?;
    let version = input["version"].as_str().unwrap_or(cluster_version);
    require(
        (minor(body["version"].text())..=minor(cluster_version)).contains(&minor(version)),
        format!(
            "Requested Nodegroup Kubernetes version {version} is older than the group's or newer than the \
             cluster's"
        ),
    )?;
    let (image_id, mut changes) = match body["amiType"].text() {
        "CUSTOM" => custom_image(&data, version, input)?,
        ami_type => chosen_image(aws, images, ami_type, version, &input["releaseVersion"])?,
    };
    let age = |id: &str| images.by_id(&aws.scope, id).map(|image| (minor(image.version), image.generation));
    require(
        body["amiType"] == "CUSTOM" || age(&image_id) >= age(&nodegroup.image_id),
        "A node group cannot be rolled back to an earlier AMI version.",
    )?;
    if !template.is_null() {
        changes["launchTemplate"] = template;
    }
    nodegroup.target = Some((image_id, input["force"].is_true()));
    Ok(changes)
}
