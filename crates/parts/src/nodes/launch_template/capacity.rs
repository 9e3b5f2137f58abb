//! The fields of a launch template that say where instances run and how they are connected. An imported template keeps
//! each of them until an argument has decided it.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::{
    CapacityReservationTarget, LaunchTemplateCapacityReservationSpecificationRequest,
    LaunchTemplateInstanceMarketOptionsRequest, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest,
    LaunchTemplatePlacementRequest, MarketType, RequestLaunchTemplateData, ResponseLaunchTemplateData,
};

use crate::nodes::hardware::Efa;

/// The words by which a version's description lists the fields that arguments have decided.
const EFA: &str = "efa";
const PLACEMENT: &str = "placement";
const RESERVATION: &str = "reservation";
const BLOCK: &str = "block";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    pub efa: Option<Efa>,
    pub placement_group: Option<String>,
    /// The id of a capacity reservation, or the ARN of a resource group of reservations.
    pub reservation: Option<String>,
    pub is_block: bool,
}

impl Capacity {
    pub(super) fn read(data: &ResponseLaunchTemplateData) -> Self {
        let adapters = data.network_interfaces().iter().filter(|it| is_adapter(it.interface_type()));
        let cards = BTreeSet::from_iter(adapters.map(|it| it.network_card_index.unwrap_or(0)));
        let target =
            data.capacity_reservation_specification().and_then(|it| it.capacity_reservation_target());
        let target = target
            .and_then(|it| it.capacity_reservation_id().or(it.capacity_reservation_resource_group_arn()));
        let group = data.placement().and_then(|it| it.group_name()).filter(|name| !name.is_empty());
        let market = data.instance_market_options().and_then(|it| it.market_type());
        Self {
            efa: cards
                .first()
                .zip(cards.last())
                .map(|(first, last)| Efa { first_card: *first, last_card: *last }),
            placement_group: group.map(str::to_owned),
            reservation: target.map(str::to_owned),
            is_block: market == Some(&MarketType::CapacityBlock),
        }
    }

    /// The fields that are set.
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let fields = [
            (EFA, self.efa.is_some()),
            (PLACEMENT, self.placement_group.is_some()),
            (RESERVATION, self.reservation.is_some()),
            (BLOCK, self.is_block),
        ];
        fields.into_iter().filter_map(|(field, is_set)| is_set.then_some(field))
    }

    /// Takes from `imported` what no argument has `decided`, and its own layout of adapters if that fits.
    pub(super) fn inherit(&mut self, imported: &Self, decided: &BTreeSet<String>) {
        let fits =
            self.efa.zip(imported.efa).is_some_and(|(ours, theirs)| theirs.last_card <= ours.last_card);
        if fits || !decided.contains(EFA) {
            self.efa = imported.efa;
        }
        if !decided.contains(PLACEMENT) {
            self.placement_group.clone_from(&imported.placement_group);
        }
        if !decided.contains(RESERVATION) {
            self.reservation.clone_from(&imported.reservation);
        }
        self.is_block |= imported.is_block && !decided.contains(BLOCK);
    }

    /// Writes the fields that differ from `base`, which describes `data`.
    pub(super) fn write(&self, base: &Self, data: &mut RequestLaunchTemplateData) {
        if self.efa != base.efa {
            self.write_interfaces(data);
        }
        if self.placement_group != base.placement_group {
            let placement =
                data.placement.get_or_insert_with(|| LaunchTemplatePlacementRequest::builder().build());
            placement.group_name.clone_from(&self.placement_group);
            (placement.group_id, placement.partition_number) = (None, None);
        }
        if self.reservation != base.reservation {
            data.capacity_reservation_specification = self.reservation.as_ref().map(|reservation| {
                let target = match reservation.starts_with("arn:") {
                    true => CapacityReservationTarget::builder()
                        .capacity_reservation_resource_group_arn(reservation),
                    false => CapacityReservationTarget::builder().capacity_reservation_id(reservation),
                };
                let specification = LaunchTemplateCapacityReservationSpecificationRequest::builder();
                specification.capacity_reservation_target(target.build()).build()
            });
        }
        if self.is_block != base.is_block {
            let market =
                LaunchTemplateInstanceMarketOptionsRequest::builder().market_type(MarketType::CapacityBlock);
            data.instance_market_options = self.is_block.then(|| market.build());
        }
    }

    /// Only the primary interface has addresses. An adapter without one leaves the subnet's addresses to the pods.
    fn write_interfaces(&self, data: &mut RequestLaunchTemplateData) {
        let interface = |card: i32, device: i32| {
            let interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder();
            interface.network_card_index(card).device_index(device).delete_on_termination(true)
        };
        let mut all = data.network_interfaces.take().unwrap_or_default();
        let is_primary = |it: &LaunchTemplateInstanceNetworkInterfaceSpecificationRequest| {
            (it.network_card_index.unwrap_or(0), it.device_index.unwrap_or(0)) == (0, 0)
        };
        let position = all.iter().position(is_primary);
        let mut primary = position.map_or_else(|| interface(0, 0).build(), |position| all.remove(position));
        primary.interface_type = self.efa.filter(|efa| efa.first_card == 0).map(|_| "efa".to_owned());
        all.retain(|it| !is_adapter(it.interface_type()));
        let cards = self.efa.into_iter().flat_map(|efa| 1..=efa.last_card);
        all.extend(cards.map(|card| interface(card, 1).interface_type("efa-only").build()));
        all.insert(0, primary);
        data.network_interfaces = Some(all);
    }
}

fn is_adapter(interface_type: Option<&str>) -> bool {
    matches!(interface_type, Some("efa" | "efa-only"))
}
