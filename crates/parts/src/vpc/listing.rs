//! One request per kind serves all the parts of that kind, however many there are.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eks_engine::{Reads, Result};
use tokio::sync::Mutex;

use super::kind::Kind;
use crate::clients::Aws;

/// How long a new object may be missing from a listing.
pub const LISTING_DELAY: Duration = Duration::from_secs(30);

/// The latest listing, and when it was asked for.
type Latest<K> = Arc<Mutex<Option<(Instant, Arc<Vec<K>>)>>>;

/// The objects of a kind in a VPC, from a request that was sent no earlier than `not_before`.
pub async fn listing<K: Kind>(aws: &Aws, vpc_id: &str, not_before: Option<Instant>) -> Result<Arc<Vec<K>>> {
    let key = format!("every {} in {}", K::NAME, if K::IS_REGIONAL { "the region" } else { vpc_id });
    let latest: Latest<K> = aws.once(&key, async { Ok(Arc::default()) }).await?;
    let mut latest = latest.lock().await;
    if let Some((_, objects)) =
        latest.as_ref().filter(|(sent, _)| not_before.is_none_or(|time| time <= *sent))
    {
        return Ok(objects.clone());
    }
    // Lets the other parts of the graph ask first, so that this request is new enough for them too.
    tokio::task::yield_now().await;
    let sent = Instant::now();
    let objects = Arc::new(Reads::for_cache(K::list(aws, vpc_id)).await?);
    *latest = Some((sent, objects.clone()));
    Ok(objects)
}
