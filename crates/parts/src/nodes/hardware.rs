//! What EC2 says of the instance types, subnets, security groups and reservations that a group is given.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{CapacityReservationType, InstanceTypeHypervisor, NetworkInfo};
use eks_engine::{Outcome, Result};

use crate::clients::{Aws, AwsResult};
use crate::ec2::filter;

#[derive(Clone)]
pub struct InstanceType {
    pub architectures: Vec<String>,
    pub is_nitro: bool,
    pub efa: Option<Efa>,
}

/// The network cards that get an Elastic Fabric Adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Efa {
    pub first_card: i32,
    pub last_card: i32,
}

impl Efa {
    fn of(network: &NetworkInfo) -> Option<Self> {
        let adapters = network.efa_info()?.maximum_efa_interfaces.filter(|count| *count > 0)?;
        let cards = network.maximum_network_cards.unwrap_or(1);
        // The types with one card more than adapters, such as p6-b300, have none on their first card.
        let first_card = i32::from(adapters > 1 && cards == adapters + 1);
        Some(Self { first_card, last_card: first_card + adapters.min(cards) - 1 })
    }
}

pub struct Reservation {
    pub instance_type: String,
    pub zone: String,
    pub is_block: bool,
}

impl Reservation {
    pub async fn find(aws: &Aws, id: &str) -> Result<Option<Self>> {
        let request = aws.ec2().describe_capacity_reservations().capacity_reservation_ids(id);
        let found = request.into_paginator().items().send().try_collect().aws().await;
        Ok(found.unless("InvalidCapacityReservationId.NotFound")?.and_then(|mut all| all.pop()).map(|it| {
            Self {
                is_block: it.reservation_type == Some(CapacityReservationType::CapacityBlock),
                instance_type: it.instance_type.unwrap_or_default(),
                zone: it.availability_zone.unwrap_or_default(),
            }
        }))
    }
}

impl InstanceType {
    /// `None` if the region does not have it.
    pub async fn find(aws: &Aws, name: &str) -> Result<Option<Self>> {
        aws.once(&format!("instance type {name}"), async {
            let request = aws.ec2().describe_instance_types().instance_types(name.into());
            let types = request.into_paginator().items().send().try_collect().aws().await;
            Ok(types.unless("InvalidInstanceType")?.and_then(|mut types| types.pop()).map(|found| Self {
                architectures: found
                    .processor_info()
                    .iter()
                    .flat_map(|processor| processor.supported_architectures())
                    .map(|each| each.as_str().to_owned())
                    .collect(),
                // Bare metal has no hypervisor, and is Nitro too.
                is_nitro: found.hypervisor != Some(InstanceTypeHypervisor::Xen),
                efa: found.network_info().and_then(Efa::of),
            }))
        })
        .await
    }
}

/// `None` if the subnet does not exist.
pub async fn vpc_of_subnet(aws: &Aws, id: &str) -> Result<Option<String>> {
    aws.once(&format!("VPC of {id}"), async {
        let request = aws.ec2().describe_subnets().filters(filter("subnet-id", [id]));
        let subnets = request.into_paginator().items().send().try_collect().aws().await?;
        Ok(subnets.into_iter().find_map(|subnet| subnet.vpc_id))
    })
    .await
}

/// `None` if the security group does not exist.
pub async fn vpc_of_security_group(aws: &Aws, id: &str) -> Result<Option<String>> {
    aws.once(&format!("VPC of {id}"), async {
        let request = aws.ec2().describe_security_groups().filters(filter("group-id", [id]));
        let groups = request.into_paginator().items().send().try_collect().aws().await?;
        Ok(groups.into_iter().find_map(|group| group.vpc_id))
    })
    .await
}

/// The subnet of each instance of an Auto Scaling group, by instance id.
pub async fn subnets_of_instances(aws: &Aws, group: &str) -> Result<BTreeMap<String, String>> {
    let request = aws.ec2().describe_instances().filters(filter("tag:aws:autoscaling:groupName", [group]));
    let reservations = request.into_paginator().items().send().try_collect().aws().await?;
    let instances =
        reservations.into_iter().flat_map(|reservation| reservation.instances.unwrap_or_default());
    Ok(instances.filter_map(|instance| instance.instance_id.zip(instance.subnet_id)).collect())
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::EfaInfo;

    use super::*;

    #[test]
    fn adapters_go_on_the_cards_that_take_them() {
        for (cards, adapters, expected) in
            [(1, 1, (0, 0)), (2, 1, (0, 0)), (32, 32, (0, 31)), (17, 16, (1, 16))]
        {
            let efa = EfaInfo::builder().maximum_efa_interfaces(adapters).build();
            let network = NetworkInfo::builder().maximum_network_cards(cards).efa_info(efa).build();
            assert_eq!(Efa::of(&network).map(|it| (it.first_card, it.last_card)), Some(expected));
        }
    }
}
