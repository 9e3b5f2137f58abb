//! Passes what one of Terraform's calls has read to the call that follows it at once: from a read to the plan, and from
//! the plan in an apply to that apply.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use eks_engine::Reads;
use eks_plugin::Value;

/// A call that comes later than this, because Terraform was busy, asks again.
const FRESH_FOR: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Relay(Mutex<HashMap<u64, (Instant, Reads)>>);

impl Relay {
    /// `baton` is a value that both calls have.
    pub fn pass(&self, baton: &Value, reads: Reads) {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|_, (since, _)| since.elapsed() < FRESH_FOR);
        waiting.insert(digest(baton), (Instant::now(), reads));
    }

    pub fn take(&self, baton: &Value) -> Reads {
        let passed = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&digest(baton));
        passed.filter(|(since, _)| since.elapsed() < FRESH_FOR).map(|(_, reads)| reads).unwrap_or_default()
    }
}

fn digest(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    format!("{value:?}").hash(&mut hasher);
    hasher.finish()
}
