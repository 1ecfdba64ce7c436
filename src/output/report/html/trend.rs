//! Builds the charts of the daily totals, what changed in the last week, and each team's progress.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::civil::Date;
use strum::VariantArray;

use crate::model::Severity;
use crate::model::report::{Compliance, Day, Progress, Stage};

const WEEK: i32 = 7;
/// A chart spans at least this many days, so that the first few bars are not as wide as the screen.
const LEAST_DAYS: i32 = 14;
const SEVERITIES: [Severity; 5] =
    [Severity::Critical, Severity::High, Severity::Medium, Severity::Low, Severity::Info];

/// A chart with one bar for each recorded day, and the latest day on the right.
pub(super) struct Chart {
    pub title: &'static str,
    /// The CSS class and the label of each segment of a bar.
    pub series: Vec<(String, String)>,
    pub bars: Vec<Bar>,
    /// The number of days that the chart spans.
    pub width: i32,
    /// The height of the tallest bar, which is at least 1.
    pub height: usize,
    pub from: Date,
    pub to: Date,
}

pub(super) struct Bar {
    pub date: Date,
    pub x: i32,
    pub segments: Vec<Segment>,
}

/// A part of a stacked bar.
pub(super) struct Segment {
    /// The CSS class that gives the segment its colour.
    pub tone: String,
    pub start: usize,
    pub length: usize,
}

/// Lays the count of each key end to end.
fn stack<K: Ord + ToString>(keys: &[K], counts: &BTreeMap<K, usize>) -> Vec<Segment> {
    let mut end = 0_usize;
    let segment = |key: &K| {
        let (start, length) = (end, counts.get(key).copied().unwrap_or(0));
        end = end.saturating_add(length);
        Segment { tone: key.to_string(), start, length }
    };
    keys.iter().map(segment).collect()
}

/// The progress of one team's migration.
pub(super) struct TeamTrend<'a> {
    pub team: &'a str,
    pub now: Progress,
    /// The number of migrated clusters on the day of comparison and today. This is `None` if the
    /// team was not recorded on that day.
    pub change: Option<Change>,
    /// The corners of a line that shows the percentage of migrated clusters by day, for SVG.
    pub points: String,
}

/// One figure's value on an earlier day and today.
pub(super) struct Change {
    pub label: &'static str,
    pub then: usize,
    pub now: usize,
    is_higher_better: bool,
}

impl Change {
    pub(super) fn difference(&self) -> String {
        match self.now.abs_diff(self.then) {
            0 => "0".to_owned(),
            by => format!("{}{by}", if self.now > self.then { '+' } else { '−' }),
        }
    }

    pub(super) fn tone(&self) -> &'static str {
        match self.now == self.then {
            true => "none",
            false if (self.now > self.then) == self.is_higher_better => "better",
            false => "worse",
        }
    }
}

fn age(day: &Day, today: &Day) -> i32 {
    (today.date - day.date).get_days()
}

/// Returns the number of days that the charts span.
pub(super) fn width(earlier: &[Day], today: &Day) -> i32 {
    earlier.first().map_or(0, |first| age(first, today) + 1).max(LEAST_DAYS)
}

pub(super) fn charts(earlier: &[Day], today: &Day) -> [Chart; 2] {
    let width = width(earlier, today);
    let chart = |title, series, segments: &dyn Fn(&Day) -> Vec<Segment>| {
        let bar = |day: &Day| Bar {
            date: day.date,
            x: width - 1 - age(day, today),
            segments: segments(day),
        };
        let bars: Vec<_> = earlier.iter().chain([today]).map(bar).collect();
        let tops = bars.iter().filter_map(|bar| bar.segments.last());
        let height = tops.map(|top| top.start.saturating_add(top.length)).fold(1, usize::max);
        let from = today.date.saturating_sub(jiff::SignedDuration::from_hours(24) * (width - 1));
        Chart { title, series, bars, width, height, from, to: today.date }
    };
    let stages =
        Stage::VARIANTS.iter().map(|stage| (stage.to_string(), stage.label().to_owned())).collect();
    let severities = SEVERITIES.map(|severity| (severity.to_string(), severity.to_string())).into();
    [
        chart("Clusters by migration status", stages, &|day| stack(Stage::VARIANTS, &day.stages)),
        chart("Open findings", severities, &|day| stack(&SEVERITIES, &day.findings)),
    ]
}

/// Returns the latest record that is at least a week old, or else the oldest record.
fn compared<'a>(earlier: &'a [Day], today: &Day) -> Option<&'a Day> {
    earlier.iter().rfind(|day| age(day, today) >= WEEK).or(earlier.first())
}

/// Lists today's teams, with those that have the most clusters left to migrate first.
pub(super) fn teams<'a>(earlier: &[Day], today: &'a Day) -> Vec<TeamTrend<'a>> {
    let width = width(earlier, today);
    let trend = |(team, &now): (&'a String, &Progress)| {
        let on = |day: &Day| day.teams.as_ref()?.get(team).copied();
        let change = compared(earlier, today).and_then(on).map(|Progress(then, _)| Change {
            label: "Clusters migrated",
            then,
            now: now.0,
            is_higher_better: true,
        });
        let percentages = earlier.iter().chain([today]).filter_map(|day| {
            let Progress(migrated, all) = on(day)?;
            Some((width - 1 - age(day, today), migrated.saturating_mul(100).checked_div(all)?))
        });
        let percentages: Vec<_> = percentages.collect();
        let levels = percentages.chunk_by(|a, b| a.1 == b.1);
        let mut points = levels.map(|level| {
            let ((from, y), (to, _)) = (level[0], level[level.len() - 1]);
            format!("{from},{y} {},{y}", to + 1)
        });
        TeamTrend { team, now, change, points: points.join(" ") }
    };
    let all = today.teams.iter().flatten().map(trend);
    all.sorted_by_key(|it| std::cmp::Reverse(it.now.1.saturating_sub(it.now.0))).collect()
}

/// Compares today with an earlier day. Returns a label for that day, and the changes.
pub(super) fn since(earlier: &[Day], today: &Day) -> Option<(String, Vec<Change>)> {
    let then = compared(earlier, today)?;
    let change = |label, is_higher_better, of: &dyn Fn(&Day) -> Option<usize>| {
        let [then, now] = [then, today].map(|day| of(day).unwrap_or(0));
        Change { label, then, now, is_higher_better }
    };
    let stage = |label, is_higher_better, stage| {
        change(label, is_higher_better, &|day| day.stages.get(&stage).copied())
    };
    let finding =
        |label, severity| change(label, false, &|day| day.findings.get(&severity).copied());
    let policy =
        |label, result| change(label, false, &|day| day.policy_results.get(&result).copied());
    let mut changes = vec![
        finding("Critical findings", Severity::Critical),
        finding("High findings", Severity::High),
        finding("Medium findings", Severity::Medium),
        stage("Clusters migrated", true, Stage::Done),
        stage("Need a decision", false, Stage::NeedsDecision),
        change("Clusters read", true, &|day| Some(day.clusters_read)),
    ];
    if !(then.policy_results.is_empty() && today.policy_results.is_empty()) {
        changes.push(policy("Policy failures", Compliance::Fail));
        changes.push(policy("Unknown policy results", Compliance::Unknown));
    }
    let when =
        if age(then, today) == WEEK { "a week ago".to_owned() } else { then.date.to_string() };
    Some((when, changes))
}
