//! Computes the totals of the fleet, and of each team, account and organizational unit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use strum::VariantArray;

use super::places::{Place, Places};
use crate::model::Severity;
use crate::model::report::{Compliance, Report, Stage};

/// A part of a stacked bar.
pub(super) struct Segment {
    /// The CSS class that gives the segment its colour.
    pub tone: String,
    pub start: usize,
    pub length: usize,
}

/// Lays the parts end to end. Each part is a CSS class and a length.
pub(super) fn stack(parts: impl IntoIterator<Item = (impl ToString, usize)>) -> Vec<Segment> {
    let mut end = 0_usize;
    let segment = |(tone, length): (_, usize)| {
        let start = end;
        end = end.saturating_add(length);
        Segment { tone: ToString::to_string(&tone), start, length }
    };
    parts.into_iter().map(segment).collect()
}

/// Returns the count of each key, which is zero if `counts` lacks the key.
pub(super) fn counts_of<'a, K: Ord + Copy>(
    keys: &'a [K],
    counts: &'a BTreeMap<K, usize>,
) -> impl Iterator<Item = (K, usize)> + 'a {
    keys.iter().map(|key| (*key, counts.get(key).copied().unwrap_or(0)))
}

#[derive(Default)]
pub(super) struct Total {
    stages: BTreeMap<Stage, usize>,
    pub clusters: usize,
    /// The number of active findings that are critical or high.
    pub serious: usize,
    /// The number of other active findings.
    pub others: usize,
    /// The number of clusters that fail a policy.
    pub failing: usize,
    pub gaps: usize,
}

impl Total {
    pub(super) fn segments(&self) -> Vec<Segment> {
        stack(counts_of(Stage::VARIANTS, &self.stages))
    }
}

pub(super) struct Totals {
    pub fleet: Total,
    /// The rows for `team`, `account` and `unit`, with the worst rows first. A grouping without
    /// rows is left out.
    pub groupings: Vec<(&'static str, Vec<(String, Total)>)>,
}

impl Totals {
    pub(super) fn of(report: &Report, places: &Places<'_>) -> Self {
        let mut fleet = Total::default();
        let has_teams = !places.teams().is_empty();
        let mut groupings = ["team", "account", "unit"].map(|by| (by, BTreeMap::<_, Total>::new()));
        let mut add = |Place { account, team }: Place<'_>, change: &dyn Fn(&mut Total)| {
            change(&mut fleet);
            let Some(account) = account else { return };
            let team = has_teams.then(|| team.unwrap_or("(not read)").to_owned());
            let units = places.units_of(account).map(str::to_owned).collect();
            let labels = [Vec::from_iter(team), vec![places.account(account)], units];
            for ((_, totals), labels) in groupings.iter_mut().zip(labels) {
                for label in labels {
                    change(totals.entry(label).or_default());
                }
            }
        };
        for cluster in &report.clusters {
            add(places.cluster(&cluster.arn), &|total| {
                total.clusters += 1;
                *total.stages.entry(cluster.migration.stage).or_default() += 1;
                total.failing += usize::from(
                    cluster.policies.iter().any(|policy| policy.result == Compliance::Fail),
                );
            });
        }
        for finding in report.open() {
            add(places.optional(finding.cluster.as_ref()), &|total| {
                let is_serious = finding.severity >= Severity::High;
                *(if is_serious { &mut total.serious } else { &mut total.others }) += 1;
            });
        }
        for gap in &report.gaps {
            add(places.gap(gap), &|total| total.gaps += 1);
        }
        let worst_first = |(by, totals)| {
            let mut rows = Vec::<(String, Total)>::from_iter(totals);
            rows.sort_by_key(|(_, total)| {
                Reverse((total.serious, total.failing, total.gaps, total.clusters))
            });
            (by, rows)
        };
        let groupings = groupings.into_iter().filter(|(_, totals)| !totals.is_empty());
        Self { fleet, groupings: groupings.map(worst_first).collect() }
    }
}
