//! What changes with Karpenter's version. The controller's permissions are in `eks_policy::karpenter`.

use semver::Version;
use serde_json::{Value as Json, json};

/// The releases between two migrations. Upstream supports moving by one era at a time.
#[derive(Debug, PartialEq)]
pub struct Era {
    order: u8,
    /// The release of this era that an upgrade must stop at.
    pub waypoint: &'static str,
    /// What the user must do at that release before upgrading further.
    pub chore: &'static str,
    /// Whether the era has Provisioners, whose nodes need an instance profile that Karpenter does not create.
    pub has_provisioners: bool,
    /// The versions in which its CRDs serve NodePools.
    pub node_pools: &'static [&'static str],
    /// Whether the CRD chart has to be told where the controller's conversion webhook is.
    pub converts: bool,
    pub keys: Keys,
}

/// JSON pointers into the chart's values.
#[derive(Debug, PartialEq)]
pub struct Keys {
    pub cluster_name: &'static str,
    pub cluster_endpoint: &'static str,
    pub queue: &'static str,
}

pub const INSTANCE_PROFILE_KEY: &str = "/settings/aws/defaultInstanceProfile";

pub const AWS_KEYS: Keys = Keys {
    cluster_name: "/settings/aws/clusterName",
    cluster_endpoint: "/settings/aws/clusterEndpoint",
    queue: "/settings/aws/interruptionQueueName",
};
pub const KEYS: Keys = Keys {
    cluster_name: "/settings/clusterName",
    cluster_endpoint: "/settings/clusterEndpoint",
    queue: "/settings/interruptionQueue",
};

const ALPHA: Era = Era {
    order: 0,
    waypoint: "0.31.5",
    chore: "",
    has_provisioners: true,
    node_pools: &[],
    converts: false,
    keys: AWS_KEYS,
};
const ALPHA_AND_BETA: Era = Era {
    order: 1,
    waypoint: "0.32.10",
    chore: "replace Provisioners with NodePools",
    node_pools: &["v1beta1"],
    keys: KEYS,
    ..ALPHA
};
const BETA: Era = Era {
    order: 2,
    waypoint: "0.37.8",
    chore: "",
    has_provisioners: false,
    converts: true,
    ..ALPHA_AND_BETA
};
const BETA_AND_V1: Era = Era {
    order: 3,
    waypoint: "1.0.14",
    chore: "let it rewrite the stored objects as v1",
    node_pools: &["v1beta1", "v1"],
    ..BETA
};
const V1: Era =
    Era { order: 4, waypoint: "", chore: "", node_pools: &["v1"], converts: false, ..BETA_AND_V1 };

const ERAS: [&Era; 5] = [&ALPHA, &ALPHA_AND_BETA, &BETA, &BETA_AND_V1, &V1];

/// For each minor version of the beta era, the first patch that also serves v1. Only these can be downgraded to from
/// 1.0.
const BACKPORTS_OF_V1: [(u64, u64); 5] = [(33, 6), (34, 7), (35, 6), (36, 3), (37, 1)];

/// A release that upstream tells its users to skip, and why.
pub const REGRESSIONS: [(Version, &str); 1] =
    [(Version::new(1, 8, 4), "it may fail to schedule pods that have topology spread constraints")];

/// An event that the controller acts on.
pub struct Event {
    /// The label in the name of the event's rule.
    pub label: &'static str,
    source: &'static str,
    detail_type: &'static str,
}

const EVENTS: [Event; 5] = [
    Event { label: "health", source: "aws.health", detail_type: "AWS Health Event" },
    Event { label: "spot", source: "aws.ec2", detail_type: "EC2 Spot Instance Interruption Warning" },
    Event { label: "rebalance", source: "aws.ec2", detail_type: "EC2 Instance Rebalance Recommendation" },
    Event { label: "state", source: "aws.ec2", detail_type: "EC2 Instance State-change Notification" },
    Event {
        label: "reservation",
        source: "aws.ec2",
        detail_type: "EC2 Capacity Reservation Instance Interruption Warning",
    },
];

/// The releases from `since` until the next row.
pub struct Row {
    since: Version,
    pub era: &'static Era,
    /// How many of [`EVENTS`] these releases handle.
    events: usize,
}

const fn row(since: [u64; 3], era: &'static Era, events: usize) -> Row {
    Row { since: Version::new(since[0], since[1], since[2]), era, events }
}

static ROWS: [Row; 6] = [
    row([0, 27, 0], &ALPHA, 4),
    row([0, 32, 0], &ALPHA_AND_BETA, 4),
    row([0, 33, 0], &BETA, 4),
    row([1, 0, 0], &BETA_AND_V1, 4),
    row([1, 1, 0], &V1, 4),
    row([1, 10, 0], &V1, 5),
];

pub fn parse(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

impl Row {
    /// A version before the first row has no policy, and is refused for that.
    pub fn of(version: &Version) -> &'static Self {
        // A pre-release counts as the release that it leads to.
        let version = Version::new(version.major, version.minor, version.patch);
        ROWS.iter().rfind(|row| row.since <= version).unwrap_or(&ROWS[0])
    }

    pub fn events(&self) -> &'static [Event] {
        &EVENTS[..self.events]
    }
}

impl Event {
    pub fn pattern(&self) -> Json {
        json!({ "source": [self.source], "detail-type": [self.detail_type] })
    }
}

/// The versions in which a release's CRDs serve NodePools.
pub fn node_pool_versions(version: &Version) -> &'static [&'static str] {
    let is_backport =
        |&(minor, patch): &(u64, u64)| (version.major, version.minor) == (0, minor) && version.patch >= patch;
    if BACKPORTS_OF_V1.iter().any(is_backport) {
        BETA_AND_V1.node_pools
    } else {
        Row::of(version).era.node_pools
    }
}

/// The eras that a move would skip, in the order in which to pass them.
pub fn skipped(from: &Version, to: &Version) -> Vec<&'static Era> {
    let (from, to) = (Row::of(from).era.order, Row::of(to).era.order);
    let between = |era: &&Era| from.min(to) < era.order && era.order < from.max(to);
    let mut eras: Vec<_> = ERAS.into_iter().filter(between).collect();
    eras.sort_by_key(|era| era.order.abs_diff(from));
    eras
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        parse(text).unwrap()
    }

    #[test]
    fn an_upgrade_or_a_downgrade_stops_at_each_migration() {
        for (from, to, stops) in [
            ("0.27.0", "v0.32.7", &[][..]),
            ("v0.31.5", "0.33.0", &["0.32.10"]),
            ("0.31.5", "1.14.1", &["0.32.10", "0.37.8", "1.0.14"]),
            ("v0.32.7", "1.0.0", &["0.37.8"]),
            ("0.33.0", "1.0.14", &[]),
            ("0.37.8", "1.1.0-rc.1", &["1.0.14"]),
            ("1.0.6", "2.0.0", &[]),
            ("1.6.0", "0.32.7", &["1.0.14", "0.37.8"]),
        ] {
            let found: Vec<_> =
                skipped(&version(from), &version(to)).iter().map(|era| era.waypoint).collect();
            assert_eq!(found, stops, "{from} to {to}");
        }
    }

    #[test]
    fn the_table_is_in_order_and_spans_the_known_policies() {
        assert!(ROWS.is_sorted_by_key(|row| &row.since));
        assert!(ROWS.is_sorted_by_key(|row| row.era.order));
        assert_eq!(ROWS[0].since, eks_policy::karpenter::OLDEST);
        for era in ERAS.iter().filter(|era| !era.waypoint.is_empty()) {
            assert_eq!(Row::of(&version(era.waypoint)).era, *era);
        }
    }

    #[test]
    fn only_late_beta_patches_serve_v1() {
        assert_eq!(node_pool_versions(&version("0.37.0")), ["v1beta1"]);
        assert_eq!(node_pool_versions(&version("0.37.1")), ["v1beta1", "v1"]);
        assert_eq!(node_pool_versions(&version("1.37.1")), ["v1"]);
    }
}
