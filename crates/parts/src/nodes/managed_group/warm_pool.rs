//! The instances that EKS keeps ready beside a managed group.

use aws_sdk_eks::types::{WarmPoolConfig, WarmPoolState};

#[derive(Clone, PartialEq, Eq)]
pub struct WarmPool {
    pub min_size: i32,
    /// With `None`, the limit stays as it is.
    pub max_prepared: Option<i32>,
    pub state: String,
    pub reuses: bool,
}

impl WarmPool {
    /// `None` if the pool is off.
    pub(super) fn read(config: &WarmPoolConfig) -> Option<Self> {
        (config.enabled == Some(true)).then(|| Self {
            min_size: config.min_size.unwrap_or(0),
            max_prepared: config.max_group_prepared_capacity.filter(|limit| *limit > 0),
            state: config.pool_state().unwrap_or(&WarmPoolState::Stopped).as_str().to_owned(),
            reuses: config.reuse_on_scale_in == Some(true),
        })
    }

    pub(super) fn is_met_by(&self, live: &Self) -> bool {
        Self { max_prepared: self.max_prepared.or(live.max_prepared), ..self.clone() } == *live
    }

    pub(super) fn request(pool: Option<&Self>) -> WarmPoolConfig {
        WarmPoolConfig::builder()
            .enabled(pool.is_some())
            .set_min_size(pool.map(|it| it.min_size))
            .set_max_group_prepared_capacity(pool.and_then(|it| it.max_prepared))
            .set_pool_state(pool.map(|it| it.state.as_str().into()))
            .set_reuse_on_scale_in(pool.map(|it| it.reuses))
            .build()
    }
}
