//! Keeps one record of the fleet's totals for each day, for the report's charts.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::report::{Day, NO_TEAM, Progress, Report, Stage, counts};
use crate::model::{FleetOutline, stable_id};

const DAYS_KEPT: i32 = 366;

/// The records in order of date, with at most one for each day. To keep the state small, a record
/// lists only the teams whose progress differs from the record before. A team that is gone has no
/// clusters.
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
        teams: teams(report),
    })
}

fn teams(report: &Report) -> Option<BTreeMap<String, Progress>> {
    let mut teams = BTreeMap::new();
    for cluster in &report.clusters {
        let Some(team) = cluster.team(&report.team_tag) else { continue };
        let Progress(migrated, all) = teams.entry(team.to_owned()).or_default();
        *migrated += usize::from(cluster.migration.stage == Stage::Done);
        *all += 1;
    }
    teams.keys().any(|team| team != NO_TEAM).then_some(teams)
}

/// Whether the `later` record may be compared with the `earlier` one. A scope that has grown keeps
/// its history, and one that was reduced must not look like a recovery.
fn covers(later: &Day, earlier: &Day) -> bool {
    later.scope == earlier.scope || later.clusters() >= earlier.clusters()
}

impl Days {
    pub(super) fn record(&mut self, today: Day) {
        let age = |day: &Day| (today.date - day.date).get_days();
        let mut days: Vec<_> =
            self.with_every_team().filter(|day| (1..DAYS_KEPT).contains(&age(day))).collect();
        days.push(today);
        let mut previous = BTreeMap::new();
        for teams in days.iter_mut().filter_map(|day| day.teams.as_mut()) {
            let before = std::mem::replace(&mut previous, teams.clone());
            teams.retain(|team, progress| before.get(team) != Some(progress));
            let gone = before.into_keys().filter(|team| !previous.contains_key(team));
            teams.extend(gone.map(|team| (team, Progress::default())));
        }
        self.0 = days;
    }

    pub(super) fn before(&self, today: &Day) -> Vec<Day> {
        self.with_every_team().filter(|day| day.date < today.date && covers(today, day)).collect()
    }

    fn with_every_team(&self) -> impl Iterator<Item = Day> {
        let mut teams = BTreeMap::new();
        self.0.iter().cloned().map(move |mut day| {
            if let Some(changed) = &mut day.teams {
                teams.append(changed);
                teams.retain(|_, progress| *progress != Progress::default());
                changed.clone_from(&teams);
            }
            day
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;

    use super::*;

    fn day(number: i32, scope: &str, clusters: usize) -> Day {
        Day {
            date: date(2026, 1, 1) + number.days(),
            scope: scope.to_owned(),
            clusters_read: clusters,
            stages: [(Stage::Done, clusters)].into(),
            findings: [].into(),
            policy_results: [].into(),
            teams: None,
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
    fn a_team_is_stored_only_when_it_changes_and_every_day_is_read_back_whole() {
        // One team finishes each day. The first team leaves on day 3, and day 5 has no teams.
        let with_teams = |number: i32| {
            let progress = |team| Progress(usize::from(team < number), 1);
            let teams = (i32::from(number >= 3)..300).map(|it| (format!("t{it}"), progress(it)));
            Day { teams: (number != 5).then(|| teams.collect()), ..day(number, "org", 300) }
        };
        let mut days = recorded((0..8).map(with_teams));
        assert_eq!(days.before(&with_teams(8)), (0..8).map(with_teams).collect::<Vec<_>>());
        let stored = days.0.iter().map(|day| day.teams.as_ref().map_or(0, BTreeMap::len));
        assert_eq!(stored.collect::<Vec<_>>(), [300, 1, 1, 2, 1, 0, 2, 1]);

        // The teams of a record that expires pass to the next one.
        days.record(with_teams(DAYS_KEPT + 5));
        assert_eq!(days.before(&with_teams(DAYS_KEPT + 5)), [with_teams(6), with_teams(7)]);
    }

    #[test]
    fn the_days_of_a_wrong_clock_are_dropped() {
        assert_eq!(recorded([day(0, "org", 9), day(40, "org", 9), day(1, "org", 9)]).0.len(), 2);
    }
}
