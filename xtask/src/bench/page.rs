//! The figures as Markdown, for the terminal and for docs/guides/performance.md.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use super::{
    chart,
    figures::{Figures, Spread, number},
    targets::{self, Check, Target},
};

const BEGIN: &str = "<!-- `cargo xtask bench --write-docs` writes from here. -->\n";
const END: &str = "<!-- It writes up to here. -->\n";

pub fn rewrite(page: &Path, figures: &Figures) -> Result<()> {
    let results = format!(
        "{}\n### Wall time\n\nHashiCorp's times leave out its fixed waits for SQS. \
         `terraform_data` shows what Terraform itself takes.\n\n```text\n{}```\n",
        tables(figures),
        chart::draw(figures)
    );
    let text = between_markers(&fs::read_to_string(page)?, &results)
        .with_context(|| format!("{} needs the lines {BEGIN:?} and {END:?}", page.display()))?;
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
    [
        format!("Measured on {}. Figures are medians, with their range in brackets.\n", figures.machine),
        table("Targets", "Target | Verdict", rows),
        table(
            "Comparisons",
            "Figure | Latency | This provider | Compared with | Ratio | Target | Verdict",
            checks,
        ),
    ]
    .concat()
}

/// Returns an empty string if there are no rows.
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
        Target::TimesLess(1.0) => ("HashiCorp", "no more than HashiCorp".to_owned()),
        Target::TimesLess(factor) => ("HashiCorp", format!("{factor}× less")),
        Target::TimesLessThanHelm(factor) => ("Helm", format!("{factor}× less")),
        Target::GrowthAtMost(factor) => ("a tenth of the size", format!("at most {factor}×")),
        Target::TimesAtMost(factor) => ("HashiCorp", format!("at most {factor}×")),
        Target::Under(limit) => ("", format!("under {limit} {unit}")),
        Target::AtMost(limit) => ("", format!("at most {limit}")),
        Target::Shown => ("HashiCorp", String::new()),
    };
    // Rounded towards failure, so that no ratio seems to meet a target that it misses.
    let round = if matches!(check.target, Target::GrowthAtMost(_) | Target::TimesAtMost(_)) {
        f64::ceil
    } else {
        f64::floor
    };
    vec![
        check.what.clone(),
        check.latency_ms.map(|latency| format!("{latency} ms")).unwrap_or_default(),
        spread(check.ours, unit),
        check.against.map(|other| format!("{against}: {}", spread(other, unit))).unwrap_or_default(),
        check.ratio.map(|ratio| format!("{:.1}×", round(ratio * 10.0) / 10.0)).unwrap_or_default(),
        target,
        if matches!(check.target, Target::Shown) { "" } else { word(Some(check.met)) }.to_owned(),
    ]
}

fn spread(Spread { median, min, max }: Spread, unit: &str) -> String {
    let (median, min, max) = (format!("{} {unit}", number(median)), number(min), number(max));
    if min == max { median.trim_end().to_owned() } else { format!("{} ({min} to {max})", median.trim_end()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::figures::{Side, Work, tests::figures};

    #[test]
    fn a_near_miss_is_shown_as_a_miss() {
        let all = figures(&[
            (Work::PlatformPlan, Side::Ours, &[0.9, 1.0, 1.5]),
            (Work::PlatformPlan, Side::Peer, &[9.99]),
        ]);
        let line = "| Platform, plan: time | 0 ms | 1.00 s (0.90 to 1.50) | HashiCorp: 9.99 s | 9.9× | 10× less | **not met** |";
        assert!(tables(&all).contains(line), "{}", tables(&all));
        assert!(tables(&all).contains("| Size on disk | not measured |"));
    }

    #[test]
    fn only_the_results_of_the_page_are_rewritten() {
        let page = include_str!("../../../docs/guides/performance.md");
        let (old, new) = (between_markers(page, "old").unwrap(), between_markers(page, "new").unwrap());
        assert_eq!(between_markers(&old, "new").unwrap(), new);
        assert!(new.contains("# Performance") && new.contains("## Method"));
        assert_eq!(between_markers("no markers", "new"), None);
    }
}
