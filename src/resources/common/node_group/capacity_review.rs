//! Checks that EFA, placement, reservations and warm pools fit the instance types, the subnets and the image.

use std::collections::BTreeSet;

use eks_engine::{Error, Remote, Result};
use eks_parts::clients::{Aws, unless_denied};
use eks_parts::network::layout;
use eks_parts::nodes::hardware::Reservation;
use eks_parts::nodes::image::Family;
use eks_parts::nodes::placement_group::{PlacementGroupAt, Strategy};

use super::arguments::CapacityType;
use super::nodes::Nodes;
use crate::lifecycle::Review;

impl Nodes<'_> {
    pub(super) async fn review_capacity(&self, aws: &Aws, review: &mut Review) -> Result<()> {
        self.review_warm_pool()?;
        self.review_volumes()?;
        let hardware = &self.group.hardware;
        if !self.efa && !hardware.has_placement() && hardware.capacity_reservation.is_none() {
            return Ok(());
        }
        let subnets =
            layout::subnets(aws, &self.group.subnet_ids).await.map_err(|error| error.at("subnet_ids"))?;
        let zones = Vec::from_iter(BTreeSet::from_iter(subnets.into_iter().map(|subnet| subnet.zone)));
        if self.strategy(aws).await? == Some(Strategy::Cluster) && zones.len() > 1 {
            let why =
                format!("a cluster placement group is in one zone, and these are in {}", zones.join(", "));
            return Err(Error::new(why).advise("List the subnets of one zone.").at("subnet_ids"));
        }
        if self.efa && zones.len() > 1 {
            let warning =
                "EFA traffic cannot leave its zone, and these subnets are in several; list those of one zone";
            review.warn("subnet_ids", warning);
        }
        self.review_reservation(aws, &zones).await
    }

    async fn strategy(&self, aws: &Aws) -> Result<Option<Strategy>> {
        let hardware = &self.group.hardware;
        let Some(name) = &hardware.placement_group else { return Ok(hardware.placement_strategy) };
        let at = PlacementGroupAt { aws: aws.clone(), name: name.to_string() };
        match unless_denied(at.observe().await)? {
            Some(None) => Err(Error::not_yet(format!("{} does not exist", at.title()))
                .advise("Check the name, or set placement_strategy in its place to have one created.")
                .at("placement_group")),
            found => Ok(found.flatten().and_then(|group| group.strategy)),
        }
    }

    async fn review_reservation(&self, aws: &Aws, zones: &[String]) -> Result<()> {
        let target = self.group.hardware.capacity_reservation.as_deref();
        let Some(id) = target.filter(|target| !target.starts_with("arn:")) else { return Ok(()) };
        let refuse = |attribute, why: String, remedy| Err(Error::new(why).advise(remedy).at(attribute));
        let reservation = match unless_denied(Reservation::find(aws, id).await)? {
            Some(Some(reservation)) => reservation,
            Some(None) => {
                return refuse("capacity_reservation", format!("{id} does not exist"), "Check the id.");
            }
            None => return Ok(()),
        };
        let Reservation { instance_type, zone, is_block } = reservation;
        if self.instance_types() != [instance_type.as_str()] {
            return refuse(
                "instance_types",
                format!("{id} reserves {instance_type}"),
                "List only that type.",
            );
        }
        if zones != [zone.as_str()] {
            return refuse("subnet_ids", format!("{id} is in {zone}"), "List only subnets of that zone.");
        }
        match (is_block, self.group.capacity_type == CapacityType::CapacityBlock) {
            (true, false) => {
                refuse("capacity_type", format!("{id} is a Capacity Block"), "Set it to CAPACITY_BLOCK.")
            }
            (false, true) => {
                refuse("capacity_type", format!("{id} is not a Capacity Block"), "Set it to ON_DEMAND.")
            }
            _ => Ok(()),
        }
    }

    fn review_warm_pool(&self) -> Result<()> {
        let Some(pool) = self.group.warm_pool.as_ref().filter(|it| it.pool().is_some()) else {
            return Ok(());
        };
        let (why, remedy) = if !self.is_bootstrapped_by_eks() {
            ("EKS has warm pools only for the images that it chooses and bootstraps", "Remove warm_pool.")
        } else if self.ami_type.family == Family::Bottlerocket && !pool.suits_bottlerocket() {
            ("Bottlerocket nodes can neither hibernate nor be reused", "Remove state and reuse_on_scale_in.")
        } else {
            return Ok(());
        };
        Err(Error::new(why).advise(remedy).at("warm_pool"))
    }

    fn review_volumes(&self) -> Result<()> {
        let device = self.ami_type.family.disk_device();
        let replaces_disk = self.group.hardware.volumes.iter().any(|volume| &*volume.device_name == device);
        if replaces_disk && !self.group.disk.is_default() {
            let error = Error::new(format!("describes {device}, and so does an entry of volumes"));
            return Err(error.advise("Keep one of them.").at("disk"));
        }
        Ok(())
    }
}
