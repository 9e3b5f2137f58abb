//! The figures as Markdown, for the terminal and for docs/performance.md.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use super::{
    chart,
    figures::{Figures, Measure, Series, Side, Spread},
    targets::{self, Check, Target},
};

const BEGIN: &str = "<!-- `cargo xtask bench --write-docs` writes from here. -->\n";
const END: &str = "<!-- It writes up to here. -->\n";
const CHART: &str = "performance.svg";

pub fn rewrite(docs: &Path, figures: &Figures) -> Result<()> {
    let page = docs.join("performance.md");
    let results = format!("![Wall time of both sides, and of the floor]({CHART})\n\n{}", tables(figures));
    let text = between_markers(&fs::read_to_string(&page)?, &results)
        .with_context(|| format!("{} needs the lines {BEGIN:?} and {END:?}", page.display()))?;
    fs::write(docs.join(CHART), chart::draw(figures))?;
    Ok(fs::write(page, text)?)
}

fn between_markers(page: &str, results: &str) -> Option<String> {
    let (before, rest) = page.split_once(BEGIN)?;
    Some(format!("{before}{BEGIN}\n{results}\n{END}{}", rest.split_once(END)?.1))
}

pub fn tables(figures: &Figures) -> String {
    let verdicts = targets::verdicts(figures);
    let rows = verdicts.iter().map(|verdict| vec![verdict.row.title(), word(verdict.met).to_owned()]);
    let checks = verdicts.iter().flat_map(|verdict| &verdict.checks).map(check_cells);
    let mut series: Vec<_> = figures.series.iter().collect();
    series.sort_by_key(|series| series.case);
    let profiles = series.iter().filter(|series| series.case.side != Side::Floor);
    [
        format!("Measured on {}. Figures are medians, with their range in brackets.\n", figures.machine),
        table("Targets", "Row | Verdict", rows),
        table("Comparisons", "Figure | Latency | Ours | Against | Ratio | Target | Verdict", checks),
        table(
            "All commands",
            "Command | Latency | Side | Runs | Wall, s | CPU, s | Providers, MB | All processes, MB | Requests",
            series.iter().map(|series| usage_cells(series)),
        ),
        table(
            "Where the time goes, in seconds",
            "Command | Latency | Side | Wall | Before the first request | Awaiting replies | Sandbox at work \
             | Wall less that | Terraform's CPU | Providers' CPU | SQS wait taken out",
            profiles.map(|series| profile_cells(series)),
        ),
    ]
    .concat()
}

/// Nothing if there are no rows.
fn table(title: &str, header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = "---|".repeat(header.split('|').count());
    match rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n### {title}\n\n| {header} |\n|{rule}\n{rows}"),
    }
}

fn word(met: Option<bool>) -> &'static str {
    met.map_or("not measured", |met| if met { "met" } else { "**not met**" })
}

fn check_cells(check: &Check) -> Vec<String> {
    let unit = check.unit;
    let (against, target) = match check.target {
        Target::TimesLess(1.0) => ("peer", "no more".to_owned()),
        Target::TimesLess(factor) => ("peer", format!("{factor}× less")),
        Target::GrowthAtMost(factor) => ("a tenth", format!("at most {factor}×")),
        Target::Under(limit) => ("", format!("under {limit} {unit}")),
    };
    // Rounded towards failure, so that no ratio seems to meet a target that it misses.
    let round = if matches!(check.target, Target::TimesLess(_)) { f64::floor } else { f64::ceil };
    vec![
        check.what.clone(),
        check.latency_ms.map(|latency| format!("{latency} ms")).unwrap_or_default(),
        spread(check.ours, unit),
        check.against.map(|other| format!("{against}: {}", spread(other, unit))).unwrap_or_default(),
        check.ratio.map(|ratio| format!("{:.1}×", round(ratio * 10.0) / 10.0)).unwrap_or_default(),
        target,
        word(Some(check.met)).to_owned(),
    ]
}

fn usage_cells(series: &Series) -> Vec<String> {
    let measures: [Measure; 4] = [|it| it.wall, |it| it.cpu, |it| it.provider_memory, |it| it.memory];
    let figures = measures.map(|measure| cell(series, measure, |figure| spread(figure, "")));
    let requests = cell(series, |it| it.requests, |count| spread(count, "").replace(".00", ""));
    [&case_cells(series)[..], &[series.samples.len().to_string()], &figures, &[requests]].concat()
}

fn profile_cells(series: &Series) -> Vec<String> {
    let measures: [Measure; 8] = [
        |it| it.wall,
        |it| it.start_up,
        |it| it.in_flight,
        |it| it.service_time,
        |it| it.wall - it.service_time,
        |it| it.cpu - it.provider_cpu,
        |it| it.provider_cpu,
        |it| it.queue_wait,
    ];
    let figures = measures.map(|measure| cell(series, measure, |figure| number(figure.median)));
    [&case_cells(series)[..], &figures].concat()
}

fn case_cells(Series { case, .. }: &Series) -> [String; 3] {
    [case.work.to_string(), format!("{} ms", case.latency_ms), case.side.to_string()]
}

fn cell(series: &Series, measure: Measure, show: impl Fn(Spread) -> String) -> String {
    Spread::of(series.samples.iter().map(measure)).map(show).unwrap_or_default()
}

fn spread(Spread { median, min, max }: Spread, unit: &str) -> String {
    let (median, min, max) = (format!("{} {unit}", number(median)), number(min), number(max));
    if min == max { median.trim_end().to_owned() } else { format!("{} ({min} to {max})", median.trim_end()) }
}

/// About three digits.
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
mod tests {
    use super::*;
    use crate::bench::figures::{Work, tests::figures};

    #[test]
    fn a_near_miss_is_shown_as_a_miss() {
        let all = figures(&[
            (Work::RolesPlan, Side::Ours, &[0.9, 1.0, 1.5]),
            (Work::RolesPlan, Side::Peer, &[9.99]),
        ]);
        let line = "| 50 roles, plan: time | 0 ms | 1.00 s (0.90 to 1.50) | peer: 9.99 s | 9.9× | 10× less | **not met** |";
        assert!(tables(&all).contains(line), "{}", tables(&all));
        assert!(tables(&all).contains("| Size on disk | not measured |"));
    }

    #[test]
    fn only_the_results_of_the_page_are_rewritten() {
        let page = include_str!("../../../docs/performance.md");
        let (old, new) = (between_markers(page, "old").unwrap(), between_markers(page, "new").unwrap());
        assert_eq!(between_markers(&old, "new").unwrap(), new);
        assert!(new.starts_with("# Performance") && new.contains("## Method"));
        assert_eq!(between_markers("no markers", "new"), None);
    }
}
