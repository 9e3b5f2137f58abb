//! Checks the first plan after an import for what the configuration omits.

use std::collections::BTreeSet;

use eks_engine::{Error, Result};
use eks_parts::nodes::fleet::Mix;

use super::arguments::CapacityType;
use super::nodes::Nodes;
use crate::lifecycle::Review;
use crate::resources::common::omissions::warn_of_omissions;

impl Nodes<'_> {
    pub(super) fn review_import(&self, imported: Nodes, review: &mut Review) -> Result<()> {
        // If the state forgot how the instances are bought, a later plan could not tell whether a value changes that.
        if let Some(Mix { base, percent }) = imported.mix.filter(|_| self.mix.is_none()) {
            return Err(Error::new("the imported group mixes On-Demand and Spot")
                .advise(format!("Set on_demand = {{ base = {base}, percent = {percent} }}."))
                .at("on_demand"));
        }
        if [&imported, self].map(|it| it.group.capacity_type)
            == [CapacityType::CapacityBlock, CapacityType::OnDemand]
        {
            let error = Error::new("the imported group uses a Capacity Block");
            return Err(error.advise("Set it to CAPACITY_BLOCK.").at("capacity_type"));
        }
        if self.given.is_none() {
            warn_of_omissions(&imported.optional_settings() - &self.optional_settings(), review);
        }
        Ok(())
    }

    fn optional_settings(&self) -> BTreeSet<&'static str> {
        let settings = [
            ("node_repair", self.group.node_repair.is_some()),
            ("node_repair_rules", self.group.node_repair_rules.wanted().is_some()),
            ("spot", self.group.spot.wanted().is_some()),
            ("warm_pool", self.group.warm_pool.is_some()),
        ];
        let settings = settings.into_iter().filter_map(|(name, is_set)| is_set.then_some(name));
        self.optional_inputs().into_iter().map(|(name, _)| name).chain(settings).collect()
    }
}
