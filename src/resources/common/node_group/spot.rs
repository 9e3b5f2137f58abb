//! The arguments that say how a self-managed group buys Spot instances.

use eks_parts::nodes::fleet::Bidding;

use crate::schema::{Between, Draft, Problems, Stored, arguments, choice, text};

arguments! {
    pub struct Spot {
        /// How Auto Scaling chooses among the Spot pools: `price-capacity-optimized`, which is the default,
        /// `capacity-optimized`, `capacity-optimized-prioritized` or `lowest-price`.
        allocation_strategy: Option<AllocationStrategy>,
        /// With `lowest-price`, how many of the cheapest pools to use. Auto Scaling's default is 2.
        pools: Option<Between<1, 20>>,
        /// The most to pay for an instance, in US dollars for an hour. Defaults to the On-Demand price.
        max_price: Option<Price>,
    }
    rules: Spot::rules
}

choice! {
    pub enum AllocationStrategy {
        PriceCapacityOptimized = "price-capacity-optimized",
        CapacityOptimized = "capacity-optimized",
        CapacityOptimizedPrioritized = "capacity-optimized-prioritized",
        LowestPrice = "lowest-price",
    }
}

text! {
    pub struct Price = |price| match price.parse() {
        Ok(0.001..1000.0) => Ok(()),
        _ => Err(format!("{price:?} is not a price from 0.001 to 1000; write it like \"0.25\"")),
    };
}

impl Spot {
    fn rules(spot: &Draft<Self>, problems: &mut Problems) {
        let is_other = spot.allocation_strategy.is_some_and(|it| it != Some(AllocationStrategy::LowestPrice));
        if is_other && matches!(spot.pools, Some(Some(_))) {
            problems.refuse(
                "pools",
                "is only for the allocation_strategy lowest-price; set that, or remove pools",
            );
        }
    }

    /// `None` if nothing is set.
    pub fn wanted(&self) -> Option<Bidding> {
        (self.allocation_strategy.is_some() || self.max_price.is_some()).then(|| Bidding {
            strategy: self.allocation_strategy.map_or(Bidding::default().strategy, |it| it.to_string()),
            pools: self.pools.map(|it| it.0),
            max_price: self.max_price.as_ref().map(ToString::to_string),
        })
    }

    pub fn describing(Bidding { strategy, pools, max_price }: Bidding) -> Stored<Self> {
        let allocation_strategy = Some(strategy).filter(|it| *it != Bidding::default().strategy);
        Stored::<Self> { allocation_strategy, pools, max_price }
    }
}
