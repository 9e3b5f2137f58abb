//! What was measured, and its statistics.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// In milliseconds, added to every request.
pub const LATENCIES: [u64; 2] = [0, 50];
/// So much more than any answer takes that only a request which waits for another starts after it.
pub const ROUND_TRIP_LATENCY: u64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    pub machine: String,
    pub sizes: Option<Sizes>,
    pub series: Vec<Series>,
}

/// Of the stripped executables, in bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sizes {
    pub ours: u64,
    pub peer: u64,
}

/// The runs of one command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Series {
    #[serde(flatten)]
    pub case: Case,
    pub samples: Vec<Sample>,
    /// Of the last run.
    pub requests_by_action: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Case {
    pub work: Work,
    pub latency_ms: u64,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    PlatformPlan,
    QuickstartPlan,
    QuickstartApply,
    QuickstartDestroy,
    RolesPlan,
    /// Its floor is hashicorp/aws with no roles, and its peer is that of [`Work::RolesPlan`].
    RolesBesideAwsPlan,
    ManyRolesPlan,
    OneClusterPlan,
    ManyClustersPlan,
    ObjectsApply,
    ObjectsPlan,
    ManyObjectsApply,
    ManyObjectsPlan,
    AccessPlan,
    ManyAccessPlan,
    /// Its peer is `helm template`.
    Render,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Ours,
    Peer,
    Floor,
}

/// One run. Times are in seconds, and memory is in megabytes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// Without `queue_wait`.
    pub wall: f64,
    /// The peer's fixed wait for SQS.
    pub queue_wait: f64,
    /// Of Terraform and its providers.
    pub cpu: f64,
    pub provider_cpu: f64,
    /// Of Terraform and its providers.
    pub memory: f64,
    pub provider_memory: f64,
    pub requests: f64,
    /// Until the first request.
    pub start_up: f64,
    /// With at least one request unanswered.
    pub in_flight: f64,
    /// With the sandbox at work on at least one request.
    pub service_time: f64,
    /// The longest series of requests of which each was sent after the answer to the one before.
    pub round_trips: f64,
}

pub type Measure = fn(&Sample) -> f64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let (&min, &max) = values.first().zip(values.last())?;
        Some(Self { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), min, max })
    }
}

impl Figures {
    /// A value for each run, in their order. Empty if the case was not measured.
    pub fn values(&self, (work, side, latency_ms): (Work, Side, u64), measure: Measure) -> Vec<f64> {
        let series = self.series.iter().filter(|series| series.case == Case { work, side, latency_ms });
        series.flat_map(|series| &series.samples).map(measure).collect()
    }

    pub fn with(mut self, newer: Self) -> Self {
        self.series.retain(|old| newer.series.iter().all(|new| new.case != old.case));
        self.series.extend(newer.series);
        Self { machine: newer.machine, sizes: newer.sizes.or(self.sizes), series: self.series }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PlatformPlan => "Platform, plan",
            Self::AccessPlan => "30 rows of aws-auth, plan",
            Self::ManyAccessPlan => "300 rows of aws-auth, plan",
            Self::QuickstartPlan => "Quickstart, plan",
            Self::QuickstartApply => "Quickstart, apply",
            Self::QuickstartDestroy => "Quickstart, destroy",
            Self::RolesPlan => "50 roles, plan",
            Self::RolesBesideAwsPlan => "50 roles beside hashicorp/aws, plan",
            Self::ManyRolesPlan => "500 roles, plan",
            Self::OneClusterPlan => "1 cluster, plan",
            Self::ManyClustersPlan => "10 clusters, plan",
            Self::ObjectsApply => "100 objects, apply",
            Self::ObjectsPlan => "100 objects, plan",
            Self::ManyObjectsApply => "1,000 objects, apply",
            Self::ManyObjectsPlan => "1,000 objects, plan",
            Self::Render => "Rendering a chart",
        })
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ours => "ours",
            Self::Peer => "peer",
            Self::Floor => "floor",
        })
    }
}

/// Formats a figure with about three significant digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if size == 0.0 || size >= 100.0 || (size >= 10.0 && value.fract() == 0.0) => {
            format!("{value:.0}")
        }
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Figures in which every measure of a run has the same value, at every latency.
    pub fn figures(cases: &[(Work, Side, &[f64])]) -> Figures {
        let sample = |&all: &f64| Sample {
            wall: all,
            cpu: all,
            provider_memory: all,
            requests: all,
            ..Sample::default()
        };
        let series = cases.iter().flat_map(|&(work, side, values)| {
            LATENCIES.map(|latency_ms| Series {
                case: Case { work, side, latency_ms },
                samples: values.iter().map(sample).collect(),
                requests_by_action: BTreeMap::new(),
            })
        });
        Figures { series: series.collect(), ..Figures::default() }
    }

    #[test]
    fn the_median_ignores_an_outlier_and_the_spread_shows_it() {
        assert_eq!(Spread::of([9.0, 1.0, 2.0]), Some(Spread { median: 2.0, min: 1.0, max: 9.0 }));
        assert_eq!(Spread::of([4.0, 1.0, 100.0, 2.0]).unwrap().median, 3.0);
        assert_eq!(Spread::of([]), None);
    }

    #[test]
    fn saved_figures_read_back_and_newer_ones_replace_them() {
        let (ours, peer) = ((Work::RolesPlan, Side::Ours, 50), (Work::RolesPlan, Side::Peer, 50));
        let old = figures(&[(ours.0, ours.1, &[1.0, 2.0]), (peer.0, peer.1, &[8.0])]);
        let old: Figures = serde_json::from_str(&serde_json::to_string(&old).unwrap()).unwrap();
        let all = old.with(figures(&[(ours.0, ours.1, &[3.0])]));
        assert_eq!([ours, peer].map(|case| all.values(case, |run| run.wall)), [[3.0], [8.0]]);
    }
}
