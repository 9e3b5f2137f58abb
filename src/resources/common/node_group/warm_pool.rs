//! The arguments of a managed group's warm pool.

use eks_parts::nodes::managed_group::WarmPool;

use crate::schema::{Between, Draft, Problems, Stored, arguments, choice};

arguments! {
    pub struct WarmPoolArguments {
        /// Whether the group has a warm pool.
        enabled: bool => default(true),
        /// The fewest instances in the pool.
        min_size: Between<0, 10_000> => default(0),
        /// The most instances in the pool and the group together. A new pool defaults to the group's `max_size`.
        max_prepared_capacity: Option<Between<1, 10_000>>,
        /// The state in which instances wait: `Stopped`, `Running` or `Hibernated`.
        state: PoolState => default("Stopped"),
        /// Whether instances return to the pool when the group shrinks.
        reuse_on_scale_in: bool,
    }
    rules: WarmPoolArguments::rules
}

choice! {
    pub enum PoolState {
        Stopped = "Stopped",
        Running = "Running",
        Hibernated = "Hibernated",
    }
}

impl WarmPoolArguments {
    fn rules(pool: &Draft<Self>, problems: &mut Problems) {
        if let (Some(min), Some(Some(max))) = (pool.min_size, pool.max_prepared_capacity)
            && min.0 > max.0
        {
            problems
                .refuse("min_size", format!("{} is above max_prepared_capacity, {}; lower it", min.0, max.0));
        }
    }

    pub fn pool(&self) -> Option<WarmPool> {
        self.enabled.then(|| WarmPool {
            min_size: self.min_size.0,
            max_prepared: self.max_prepared_capacity.map(|limit| limit.0),
            state: self.state.to_string(),
            reuses: self.reuse_on_scale_in,
        })
    }

    pub fn suits_bottlerocket(&self) -> bool {
        !self.enabled || self.state != PoolState::Hibernated && !self.reuse_on_scale_in
    }

    pub fn describing(pool: WarmPool) -> Stored<Self> {
        Stored::<Self> {
            enabled: Some(true),
            min_size: Some(pool.min_size),
            max_prepared_capacity: pool.max_prepared,
            state: Some(pool.state),
            reuse_on_scale_in: Some(pool.reuses),
        }
    }
}
