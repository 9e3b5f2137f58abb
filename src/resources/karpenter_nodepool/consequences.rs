//! Says when a change makes Karpenter replace a pool's nodes.

use eks_engine::{Remote, Result};
use eks_parts::karpenter::nodes::{self, NODE};
use eks_parts::karpenter::object::Object;
use eks_parts::karpenter::schema;
use eks_parts::text::counted_nodes;
use serde_json::Value as Json;

use crate::lifecycle::Review;

/// Karpenter compares these with each node, and replaces only the nodes that they no longer admit.
const SELECTING: [&str; 5] =
    ["requirements", "subnetSelector", "securityGroupSelector", "amiSelector", "capacityReservation"];
/// These fields of a pool's spec say how it behaves, and not what its nodes are.
const BEHAVIOUR: [&str; 6] =
    ["limits", "weight", "disruption", "consolidation", "ttlSecondsAfterEmpty", "replicas"];

pub async fn warn_of_drift(pool: &Object, class: &Object, review: &mut Review) -> Result<()> {
    let mut paths = Vec::new();
    for object in [pool, class] {
        let Some(live) = object.at.observe().await? else { return Ok(()) };
        paths.extend(schema::differences(&of_nodes(&object.spec), &of_nodes(live.spec()), "spec"));
    }
    if paths.is_empty() {
        return Ok(());
    }
    let at = &pool.at;
    let count = nodes::of_family(&at.aws, &at.cluster, &at.family, Some(&at.name))
        .await?
        .iter()
        .filter(|it| it.kind == NODE)
        .count();
    let is_certain = paths.iter().any(|path| !SELECTING.iter().any(|field| path.contains(field)));
    let verb = if is_certain { "replaces" } else { "may replace" };
    let nodes = counted_nodes(count);
    if count > 0 {
        let cause = paths.join(", ");
        review.warn(
            "",
            format!("Karpenter {verb} {nodes} of pool {:?} after this apply. The cause is {cause}.", at.name),
        );
    }
    Ok(())
}

fn of_nodes(spec: &Json) -> Json {
    let mut fields = spec.as_object().cloned().unwrap_or_default();
    fields.retain(|field, _| !BEHAVIOUR.contains(&field.as_str()));
    fields.into()
}
