//! Placement groups and capacity reservations, which moto lacks.

use serde_json::{Value, json};

use super::{AwsError, AwsResult, Scope, autoscaling::Group, call::Call, network::select};
use crate::text::{Json, random_hex};

/// Each object's description, and where the object is.
#[derive(Default)]
pub struct Capacity {
    placement_groups: Vec<(Scope, Value)>,
    reservations: Vec<(Scope, Value)>,
}

pub fn is_subject_of(call: &Call) -> bool {
    ["PlacementGroup", "CapacityReservation"].iter().any(|noun| call.action.contains(noun))
        || call.action == "PurchaseCapacityBlock"
        || call.input["ResourceId"][0].text().starts_with("pg-")
}

fn within<'a>(all: &'a [(Scope, Value)], scope: &'a Scope) -> impl Iterator<Item = &'a Value> {
    all.iter().filter(move |(place, _)| place == scope).map(|(_, object)| object)
}

fn refusal<T>(code: &str, message: String) -> AwsResult<T> {
    Err(AwsError::new(400, code, message))
}

impl Capacity {
    pub fn answer(&mut self, groups: &[Group], call: &Call) -> AwsResult {
        let (input, scope, name) = (&call.input, &call.scope, &call.input["GroupName"]);
        let exists = within(&self.placement_groups, scope).any(|group| group["groupName"] == *name);
        match call.action.as_str() {
            "CreatePlacementGroup" if exists => {
                refusal("InvalidPlacementGroup.Duplicate", format!("{name} exists."))
            }
            "CreatePlacementGroup" => {
                let group = json!({
                    "groupId": format!("pg-{}", random_hex(17)),
                    "groupName": name,
                    "strategy": input["Strategy"],
                    "state": "available",
                    "tagSet": tag_set(&input["TagSpecification"][0]["Tag"]).collect::<Value>(),
                });
                self.placement_groups.push((scope.clone(), group.clone()));
                Ok(json!({"placementGroup": group}))
            }
            "DescribePlacementGroups" => {
                let all = within(&self.placement_groups, scope).cloned().collect();
                Ok(
                    json!({"placementGroupSet": select(all, input, &[("group-name", "/groupName"), ("state", "/state")])?}),
                )
            }
            "DeletePlacementGroup" if !exists => {
                refusal("InvalidPlacementGroup.Unknown", format!("{name} is unknown."))
            }
            "DeletePlacementGroup" => {
                let mut instances =
                    groups.iter().filter(|it| it.scope == *scope).flat_map(|it| &it.instances);
                if instances.any(|instance| instance.plan.data["placement"]["groupName"] == *name) {
                    return refusal(
                        "InvalidPlacementGroup.InUse",
                        format!("{name} is in use and may not be deleted."),
                    );
                }
                self.placement_groups.retain(|(place, group)| place != scope || group["groupName"] != *name);
                Ok(json!({"return": true}))
            }
            "CreateTags" | "DeleteTags" => {
                let named = self
                    .placement_groups
                    .iter_mut()
                    .filter(|(_, it)| it["groupId"] == input["ResourceId"][0]);
                for (_, group) in named {
                    let mut tags = group["tagSet"].items().to_vec();
                    tags.retain(|tag| !input["Tag"].items().iter().any(|given| given["Key"] == tag["key"]));
                    tags.extend(tag_set(&input["Tag"]).filter(|_| call.action == "CreateTags"));
                    group["tagSet"] = tags.into();
                }
                Ok(json!({"return": true}))
            }
            // A real purchase names an offering, from which the type and the zone follow.
            action @ ("CreateCapacityReservation" | "PurchaseCapacityBlock") => {
                let reservation = json!({
                    "capacityReservationId": format!("cr-{}", random_hex(17)),
                    "instanceType": input["InstanceType"],
                    "availabilityZone": input["AvailabilityZone"],
                    "reservationType": if action == "PurchaseCapacityBlock" { "capacity-block" } else { "default" },
                    "state": "active",
                });
                self.reservations.push((scope.clone(), reservation.clone()));
                Ok(json!({"capacityReservation": reservation}))
            }
            "DescribeCapacityReservations" => {
                let id = &input["CapacityReservationId"][0];
                match within(&self.reservations, scope).find(|it| it["capacityReservationId"] == *id) {
                    Some(found) => Ok(json!({"capacityReservationSet": [found]})),
                    None => refusal("InvalidCapacityReservationId.NotFound", format!("{id} was not found.")),
                }
            }
            action => Err(AwsError::not_implemented("ec2", action)),
        }
    }
}

fn tag_set(tags: &Value) -> impl Iterator<Item = Value> {
    tags.items().iter().map(|tag| json!({"key": tag["Key"], "value": tag["Value"].text()}))
}
