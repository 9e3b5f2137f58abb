//! Upstream's table of the Kubernetes versions that each release of Karpenter supports.

use std::ops::RangeInclusive;

/// The first release of each row, and the minor versions of Kubernetes 1 that the row supports.
const ROWS: [([u64; 3], RangeInclusive<u16>); 12] = [
    ([0, 27, 0], 21..=25),
    ([0, 28, 0], 23..=27),
    ([0, 31, 0], 23..=28),
    ([0, 34, 0], 23..=29),
    ([0, 37, 0], 23..=30),
    ([1, 0, 0], 25..=30),
    ([1, 0, 5], 25..=31),
    ([1, 2, 0], 25..=32),
    ([1, 5, 0], 26..=33),
    ([1, 6, 0], 26..=34),
    ([1, 9, 0], 26..=35),
    ([1, 13, 0], 26..=36),
];

/// `None` for a release that is older or newer than the table. A pre-release counts as the release that it leads to.
pub fn supported_by(release: &str) -> Option<RangeInclusive<u16>> {
    let numbers =
        release.trim_start_matches('v').split(['.', '-', '+']).take(3).map(|number| number.parse().ok());
    let numbers: [u64; 3] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let newest = eks_policy::karpenter::NEWEST;
    let row = ROWS.iter().rfind(|(since, _)| *since <= numbers);
    row.filter(|_| numbers[..2] <= [newest.major, newest.minor][..]).map(|(_, supported)| supported.clone())
}

/// The first release that supports Kubernetes 1.`minor`.
pub fn first_for(minor: u16) -> Option<String> {
    let ([major, minor, patch], _) = ROWS.iter().find(|(_, supported)| supported.contains(&minor))?;
    Some(format!("{major}.{minor}.{patch}"))
}
