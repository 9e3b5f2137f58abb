//! Wall times as a bar chart. It is text, because the Terraform Registry shows no image from the repository.

use super::figures::{Figures, LATENCIES, Side, Spread, Work, number};

const WORKS: [Work; 5] = [
    Work::PlatformPlan,
    Work::QuickstartPlan,
    Work::RolesPlan,
    Work::QuickstartApply,
    Work::QuickstartDestroy,
];
const SIDES: [(Side, &str); 3] =
    [(Side::Peer, "HashiCorp"), (Side::Ours, "This provider"), (Side::Floor, "terraform_data")];
/// The length of the longest bar, in characters.
const LONGEST: f64 = 50.0;

pub fn draw(figures: &Figures) -> String {
    let mut groups = Vec::new();
    for (work, latency) in WORKS.into_iter().flat_map(|work| LATENCIES.map(|latency| (work, latency))) {
        let bar = |(side, name)| {
            Some((name, Spread::of(figures.values((work, side, latency), |run| run.wall))?.median))
        };
        groups.push((work, latency, Vec::from_iter(SIDES.into_iter().filter_map(bar))));
    }
    groups.retain(|(.., bars)| !bars.is_empty());
    let slowest = groups.iter().flat_map(|(.., bars)| bars).map(|(_, seconds)| *seconds).fold(0.0, f64::max);

    let mut lines = Vec::new();
    for (work, latency, bars) in groups {
        lines.push(format!("{work}, {latency} ms latency\n"));
        for (name, seconds) in bars {
            let bar = "█".repeat((seconds / slowest * LONGEST).round() as usize);
            lines.push(format!("  {name:<14} |{bar} {} s\n", number(seconds)));
        }
    }
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::figures::tests::figures;

    #[test]
    fn bars_are_to_scale_and_unmeasured_work_has_none() {
        let chart =
            draw(&figures(&[(Work::RolesPlan, Side::Peer, &[8.0]), (Work::RolesPlan, Side::Ours, &[1.6])]));
        assert!(chart.contains(&format!("HashiCorp      |{} 8.00 s\n", "█".repeat(50))), "{chart}");
        assert!(chart.contains(&format!("This provider  |{} 1.60 s\n", "█".repeat(10))), "{chart}");
        assert!(!chart.contains("Quickstart"));
    }
}
