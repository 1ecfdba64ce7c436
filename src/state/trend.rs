//! Keeps one record of the fleet's totals for each day, for the report's charts.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::report::{Day, Report, counts};
use crate::model::{FleetOutline, stable_id};

const DAYS_KEPT: i32 = 366;

/// The records in order of date, with at most one for each day.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Days(Vec<Day>);

/// Returns this scan's totals. Returns `None` for a scan of chosen clusters, whose totals say
/// nothing about the fleet.
pub(crate) fn today(report: &Report, fleet: &FleetOutline) -> Option<Day> {
    let accounts = fleet.only_accounts.iter().map(ToString::to_string);
    let mut scope: Vec<_> = accounts.chain(fleet.only_regions.iter().cloned()).collect();
    scope.sort();
    let results = report.clusters.iter().flat_map(|cluster| &cluster.policies);
    fleet.only_clusters.is_empty().then(|| Day {
        date: fleet.taken_at.to_zoned(TimeZone::UTC).date(),
        scope: stable_id(&[&fleet.was_organization_read.is_some().to_string(), &scope.join(",")]),
        clusters_read: report.coverage.clusters_read,
        stages: counts(report.clusters.iter().map(|cluster| cluster.migration.stage)),
        findings: counts(report.open().map(|finding| finding.severity)),
        policy_results: counts(results.map(|policy| policy.result)),
    })
}

/// Whether the `later` record may be compared with the `earlier` one. A scope that has grown keeps
/// its history, and one that was reduced must not look like a recovery.
fn covers(later: &Day, earlier: &Day) -> bool {
    later.scope == earlier.scope || later.clusters() >= earlier.clusters()
}

impl Days {
    pub(super) fn record(&mut self, today: Day) {
        let age = |day: &Day| (today.date - day.date).get_days();
        self.0.retain(|day| (1..DAYS_KEPT).contains(&age(day)));
        self.0.push(today);
    }

    pub(super) fn before(&self, today: &Day) -> Vec<Day> {
        self.0.iter().filter(|day| day.date < today.date && covers(today, day)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;

    use super::*;
    use crate::model::report::Stage;

    fn day(number: i32, scope: &str, clusters: usize) -> Day {
        Day {
            date: date(2026, 1, 1) + number.days(),
            scope: scope.to_owned(),
            clusters_read: clusters,
            stages: [(Stage::Done, clusters)].into(),
            findings: [].into(),
            policy_results: [].into(),
        }
    }

    fn recorded(all: impl IntoIterator<Item = Day>) -> Days {
        let mut days = Days::default();
        all.into_iter().for_each(|day| days.record(day));
        days
    }

    #[test]
    fn the_last_scan_of_a_day_counts_and_a_year_is_kept() {
        let days = recorded((0..800).flat_map(|n| [day(n, "org", 9), day(n, "org", 8)]));
        assert_eq!(days.0, (434..800).map(|n| day(n, "org", 8)).collect::<Vec<_>>());
    }

    #[test]
    fn a_reduced_scope_is_not_compared_with_the_wider_one() {
        let days = recorded([day(0, "org", 9), day(1, "org", 9)]);
        assert_eq!(days.before(&day(2, "org", 9)), [day(0, "org", 9), day(1, "org", 9)]);
        assert_eq!(days.before(&day(2, "one", 2)), []);
        assert_eq!(days.before(&day(1, "wider", 20)), [day(0, "org", 9)]);
    }

    #[test]
    fn the_days_of_a_wrong_clock_are_dropped() {
        assert_eq!(recorded([day(0, "org", 9), day(40, "org", 9), day(1, "org", 9)]).0.len(), 2);
    }
}
