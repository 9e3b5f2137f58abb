//! Sends a refresh's requests before its blueprint or its observations ask for them.
//!
//! Under [`Reads`](crate::Reads), the [`read`](crate::read()) finds those requests answered or on their way. It decides
//! nothing from a request that it would not have sent itself, and it reports any failure.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::{Graph, Ledger, Locate};

/// The [leads](crate::Remote::leads) of a resource's parts, by the part's name.
pub type Leads = BTreeMap<String, Vec<String>>;

impl Graph {
    /// The leads of the latest observations.
    pub fn leads(&self) -> Leads {
        let leads = self.nodes.iter().map(|node| (node.name.clone(), node.object.0.leads()));
        leads.filter(|(_, leads)| !leads.is_empty()).collect()
    }
}

/// Observes the parts of `ledger` for as long as `lookups` takes.
pub async fn read_ahead<T>(ledger: &Ledger, locate: Locate<'_>, lookups: impl Future<Output = T>) -> T {
    let objects = ledger.parts.iter().filter_map(|(name, entry)| locate(name, &entry.reference).ok());
    beside(lookups, join_all(objects.map(|object| async move { object.0.refresh().await }))).await
}

/// Follows the leads of an earlier run for as long as `refresh` takes.
pub async fn follow_leads<T>(
    leads: &Leads,
    ledger: &Ledger,
    locate: Locate<'_>,
    refresh: impl Future<Output = T>,
) -> T {
    let followed = leads.iter().filter_map(|(name, leads)| {
        let object = locate(name, &ledger.parts.get(name)?.reference).ok()?;
        Some(async move { object.0.follow(leads).await })
    });
    beside(refresh, join_all(followed)).await
}

async fn beside<T>(work: impl Future<Output = T>, ahead: impl Future) -> T {
    let ahead = async {
        drop(ahead.await);
        std::future::pending().await
    };
    tokio::select! {
        biased;
        done = work => done,
        never = ahead => never,
    }
}
