//! The targets, and whether the figures meet them.

use clap::ValueEnum;
use serde::Serialize;

use super::figures::{Figures, LATENCIES, Measure, ROUND_TRIP_LATENCY, Side, Spread, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    /// No-change plan of the platform
    Platform,
    /// No-change plan of the quickstart
    Quickstart,
    /// No-change plan of 50 IRSA roles
    Roles,
    /// Round trips in sequence in a no-change plan
    RoundTrips,
    /// Apply and destroy of the quickstart
    ApplyDestroy,
    /// Requests in that apply and in that destroy
    ApplyRequests,
    /// 50 more roles in a configuration that also loads hashicorp/aws
    BesideAws,
    /// Peak memory of the provider processes
    Memory,
    /// Requests in a no-change plan
    Requests,
    /// Size on disk
    Size,
    /// 500 roles against 50, and 10 clusters against 1
    Scale,
    /// A manifest of 1,000 objects against one of 100
    Objects,
    /// 300 rows of aws-auth against 30
    Access,
    /// Rendering a large chart, against Helm
    Render,
}

#[derive(Serialize)]
pub struct Verdict {
    pub row: Row,
    /// Absent while no check fails and one lacks its figures.
    pub met: Option<bool>,
    pub checks: Vec<Check>,
}

/// One comparison of medians.
#[derive(Serialize)]
pub struct Check {
    pub what: String,
    pub latency_ms: Option<u64>,
    pub unit: &'static str,
    pub target: Target,
    pub ours: Spread,
    /// The peer, or for [`Target::GrowthAtMost`] our own figure at a tenth of the size.
    pub against: Option<Spread>,
    /// Absent where ours is not above zero, as a difference of noisy times may not be.
    pub ratio: Option<f64>,
    pub met: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    TimesLess(f64),
    TimesLessThanHelm(f64),
    GrowthAtMost(f64),
    Under(f64),
    AtMost(f64),
    /// At most this many times the peer's.
    TimesAtMost(f64),
    /// No target: the figure is shown beside one that has a target.
    Shown,
}

/// A name, a unit, and how to read it from a run.
type Quantity = (&'static str, &'static str, Measure);

const TIME: Quantity = ("time", "s", |run| run.wall);
const OWN_TIME: Quantity = ("time without the mock's", "s", |run| run.wall - run.service_time);
const PROVIDER_CPU: Quantity = ("provider's CPU", "s", |run| run.provider_cpu);
const ROUND_TRIPS: Quantity = ("round trips", "", |run| run.round_trips);
const CPU: Quantity = ("CPU", "s", |run| run.cpu);
const MEMORY: Quantity = ("provider memory", "MB", |run| run.provider_memory);
const REQUESTS: Quantity = ("requests", "", |run| run.requests);

const SCALINGS: [(Work, Work); 2] =
    [(Work::ManyRolesPlan, Work::RolesPlan), (Work::ManyClustersPlan, Work::OneClusterPlan)];
const MANIFESTS: [(Work, Work); 2] =
    [(Work::ManyObjectsApply, Work::ObjectsApply), (Work::ManyObjectsPlan, Work::ObjectsPlan)];

pub fn verdicts(figures: &Figures) -> Vec<Verdict> {
    let verdict = |&row: &Row| {
        let checks = row.checks(figures);
        let is_complete = checks.iter().all(Option::is_some);
        let checks: Vec<_> = checks.into_iter().flatten().collect();
        let holds = checks.iter().all(|check| check.met);
        Verdict { row, met: (is_complete || !holds).then_some(holds), checks }
    };
    Row::value_variants().iter().map(verdict).collect()
}

impl Row {
    pub fn title(self) -> String {
        self.to_possible_value().and_then(|row| row.get_help().map(ToString::to_string)).unwrap_or_default()
    }

    /// `None` stands for a check whose figures are missing.
    fn checks(self, figures: &Figures) -> Vec<Option<Check>> {
        let at_each_latency = |checks: &dyn Fn(At) -> Vec<Option<Check>>| {
            LATENCIES.into_iter().flat_map(|latency| checks(At { figures, latency })).collect()
        };
        // Latency changes neither memory nor the requests of a plan.
        let direct = At { figures, latency: 0 };
        let plans = [Work::QuickstartPlan, Work::RolesPlan];
        match self {
            Self::Platform => {
                at_each_latency(&|at| at.plan(Work::PlatformPlan, Target::TimesLess(10.0), 20.0))
            }
            Self::Quickstart => at_each_latency(&|at| at.plan(plans[0], Target::Shown, 25.0)),
            Self::Roles => at_each_latency(&|at| at.plan(plans[1], Target::Shown, 20.0)),
            Self::RoundTrips => {
                let slow = At { figures, latency: ROUND_TRIP_LATENCY };
                [plans[0], Work::PlatformPlan]
                    .map(|work| slow.limit(work, ROUND_TRIPS, Target::AtMost(3.0)))
                    .into()
            }
            Self::ApplyRequests => at_each_latency(&|at| {
                let works = [Work::QuickstartApply, Work::QuickstartDestroy];
                works.map(|work| at.compare(work, REQUESTS, Target::TimesAtMost(1.25))).into()
            }),
            Self::Access => at_each_latency(&|at| {
                vec![at.growth((Work::ManyAccessPlan, Work::AccessPlan), PROVIDER_CPU, 11.0)]
            }),
            Self::ApplyDestroy => {
                at_each_latency(&|at| vec![at.lifecycle(CPU, 10.0), at.lifecycle(TIME, 3.0)])
            }
            Self::BesideAws => at_each_latency(&|at| vec![at.added_time(3.0)]),
            Self::Memory => {
                [Work::PlatformPlan, plans[0], Work::QuickstartApply, Work::QuickstartDestroy, plans[1]]
                    .map(|work| direct.against_peer(work, MEMORY, 10.0))
                    .into()
            }
            Self::Requests => plans.map(|work| direct.against_peer(work, REQUESTS, 1.0)).into(),
            Self::Size => Vec::from_iter([Target::TimesLess(20.0), Target::Under(45.0)].map(|target| {
                let sizes = figures.sizes?;
                let [ours, peer] = [sizes.ours, sizes.peer].map(|bytes| vec![bytes as f64 / 1e6]);
                let peer = if matches!(target, Target::Under(_)) { Vec::new() } else { peer };
                Check::new("Stripped executables".into(), None, "MB", target, ours, peer)
            })),
            Self::Scale => Vec::from_iter(SCALINGS.into_iter().flat_map(|works| {
                let times = LATENCIES.map(|latency| At { figures, latency }.growth(works, TIME, 11.0));
                let others = [
                    direct.growth(works, REQUESTS, 11.0),
                    direct.limit(works.0, MEMORY, Target::Under(150.0)),
                ];
                times.into_iter().chain(others)
            })),
            Self::Objects => Vec::from_iter(MANIFESTS.into_iter().flat_map(|works| {
                let times = LATENCIES.map(|latency| At { figures, latency }.growth(works, TIME, 11.0));
                times.into_iter().chain([direct.growth(works, REQUESTS, 11.0)])
            })),
            Self::Render => {
                let [ours, helm] =
                    [Side::Ours, Side::Peer].map(|side| direct.values(Work::Render, side, TIME));
                vec![Check::new(
                    Work::Render.to_string(),
                    None,
                    TIME.1,
                    Target::TimesLessThanHelm(2.0),
                    ours,
                    helm,
                )]
            }
        }
    }
}

#[derive(Clone, Copy)]
struct At<'a> {
    figures: &'a Figures,
    latency: u64,
}

impl At<'_> {
    fn values(self, work: Work, side: Side, (.., measure): Quantity) -> Vec<f64> {
        self.figures.values((work, side, self.latency), measure)
    }

    fn check(
        self,
        subject: &str,
        of: Quantity,
        target: Target,
        [ours, other]: [Vec<f64>; 2],
    ) -> Option<Check> {
        Check::new(format!("{subject}: {}", of.0), Some(self.latency), of.1, target, ours, other)
    }

    fn against_peer(self, work: Work, of: Quantity, factor: f64) -> Option<Check> {
        self.compare(work, of, Target::TimesLess(factor))
    }

    fn compare(self, work: Work, of: Quantity, target: Target) -> Option<Check> {
        let sides = [Side::Ours, Side::Peer].map(|side| self.values(work, side, of));
        self.check(&work.to_string(), of, target, sides)
    }

    /// A time without the mock's is never shown without the plain time.
    fn plan(self, work: Work, plain: Target, factor_without_mock: f64) -> Vec<Option<Check>> {
        vec![self.compare(work, TIME, plain), self.against_peer(work, OWN_TIME, factor_without_mock)]
    }

    fn lifecycle(self, of: Quantity, factor: f64) -> Option<Check> {
        let sides = [Side::Ours, Side::Peer].map(|side| {
            let applies = self.values(Work::QuickstartApply, side, of).into_iter();
            applies.zip(self.values(Work::QuickstartDestroy, side, of)).map(|(up, down)| up + down).collect()
        });
        self.check("Quickstart, apply and destroy", of, Target::TimesLess(factor), sides)
    }

    /// Each plan less the plan without roles of the same round.
    fn added_time(self, factor: f64) -> Option<Check> {
        let without = self.values(Work::RolesBesideAwsPlan, Side::Floor, TIME);
        let sides =
            [(Work::RolesBesideAwsPlan, Side::Ours), (Work::RolesPlan, Side::Peer)].map(|(work, side)| {
                self.values(work, side, TIME)
                    .iter()
                    .zip(&without)
                    .map(|(with, without)| with - without)
                    .collect()
            });
        let added = ("added time", TIME.1, TIME.2);
        self.check(&Work::RolesBesideAwsPlan.to_string(), added, Target::TimesLess(factor), sides)
    }

    fn growth(self, (large, small): (Work, Work), of: Quantity, factor: f64) -> Option<Check> {
        let sizes = [large, small].map(|work| self.values(work, Side::Ours, of));
        self.check(&large.to_string(), of, Target::GrowthAtMost(factor), sizes)
    }

    fn limit(self, work: Work, of: Quantity, target: Target) -> Option<Check> {
        self.check(&work.to_string(), of, target, [self.values(work, Side::Ours, of), Vec::new()])
    }
}

impl Check {
    fn new(
        what: String,
        latency_ms: Option<u64>,
        unit: &'static str,
        target: Target,
        ours: Vec<f64>,
        against: Vec<f64>,
    ) -> Option<Self> {
        let (ours, against) = (Spread::of(ours)?, Spread::of(against));
        let (own, other) = (ours.median, against.map(|against| against.median));
        let (met, ratio) = match target {
            Target::TimesLess(factor) | Target::TimesLessThanHelm(factor) => {
                (other? > 0.0 && own * factor <= other?, Some(other? / own))
            }
            Target::Shown => (true, Some(other? / own)),
            Target::AtMost(limit) => (own <= limit, None),
            Target::GrowthAtMost(factor) | Target::TimesAtMost(factor) => {
                (own <= other? * factor, Some(own / other?))
            }
            Target::Under(limit) => (own < limit, None),
        };
        Some(Self { what, latency_ms, unit, target, ours, against, ratio: ratio.filter(|_| own > 0.0), met })
    }
}

#[cfg(test)]
mod tests {
    use super::{Side::*, Work::*, *};
    use crate::bench::figures::{Sizes, tests::figures};

    fn verdict(figures: &Figures, row: Row) -> Verdict {
        verdicts(figures).into_iter().find(|verdict| verdict.row == row).unwrap()
    }

    #[test]
    fn a_row_is_met_from_its_factor_on_and_at_both_latencies() {
        let with_peer =
            |peer| figures(&[(QuickstartPlan, Ours, &[0.5, 9.0, 0.25]), (QuickstartPlan, Peer, &[peer])]);
        assert_eq!(verdict(&with_peer(12.5), Row::Quickstart).met, Some(true));
        assert_eq!(verdict(&with_peer(12.4), Row::Quickstart).met, Some(false));
        let mut slow_with_latency = with_peer(12.5);
        slow_with_latency.series[1].samples[0].wall = 0.75;
        assert_eq!(verdict(&slow_with_latency, Row::Quickstart).met, Some(false));
        slow_with_latency.series[1].samples[0].service_time = 0.25;
        assert_eq!(verdict(&slow_with_latency, Row::Quickstart).met, Some(true));
    }

    #[test]
    fn missing_figures_never_meet_a_row() {
        assert!(verdicts(&Figures::default()).iter().all(|verdict| verdict.met.is_none()));
        let half = |ours| figures(&[(RolesPlan, Ours, &[ours]), (RolesPlan, Peer, &[100.0])]);
        assert_eq!(verdict(&half(100.0), Row::Requests).met, None);
        assert_eq!(verdict(&half(101.0), Row::Requests).met, Some(false));
    }

    #[test]
    fn apply_and_destroy_are_added_up_and_the_plan_without_roles_is_subtracted() {
        let all = figures(&[
            (QuickstartApply, Ours, &[1.0]),
            (QuickstartDestroy, Ours, &[3.0]),
            (QuickstartApply, Peer, &[12.0]),
            (QuickstartDestroy, Peer, &[8.0]),
            (RolesBesideAwsPlan, Floor, &[5.0, 7.0]),
            (RolesBesideAwsPlan, Ours, &[5.5, 7.5]),
            (RolesPlan, Peer, &[7.0, 9.0]),
        ]);
        let results = |row| Vec::from_iter(verdict(&all, row).checks.iter().map(|it| (it.ratio, it.met)));
        assert_eq!(results(Row::ApplyDestroy)[..2], [(Some(5.0), false), (Some(5.0), true)]);
        assert_eq!(results(Row::BesideAws), [(Some(4.0), true); 2]);
    }

    #[test]
    fn scaling_has_a_factor_and_a_ceiling_and_size_a_factor() {
        let scaled = |few, many| {
            let clusters = [(OneClusterPlan, Ours, &[1.0][..]), (ManyClustersPlan, Ours, &[11.0])];
            let all =
                figures(&[clusters, [(RolesPlan, Ours, &[few]), (ManyRolesPlan, Ours, &[many])]].concat());
            verdict(&all, Row::Scale).met.unwrap()
        };
        assert_eq!([scaled(10.0, 110.0), scaled(10.0, 111.0), scaled(20.0, 150.0)], [true, false, false]);
        let sized = |ours| Figures { sizes: Some(Sizes { ours, peer: 1_000_000_000 }), ..Figures::default() };
        assert_eq!(
            [44_000_000, 45_000_000].map(|it| verdict(&sized(it), Row::Size).met),
            [true, false].map(Some)
        );
    }
}
