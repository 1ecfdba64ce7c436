//! Builds the charts of the daily totals, and the table of what changed in the last week.

use jiff::civil::Date;
use strum::VariantArray;

use super::totals::{Segment, counts_of, stack};
use crate::model::Severity;
use crate::model::report::{Compliance, Day, Stage};

const WEEK: i32 = 7;
/// A chart spans at least this many days, so that the first few bars are not as wide as the screen.
const LEAST_DAYS: i32 = 14;
pub(super) const SEVERITIES: [Severity; 4] =
    [Severity::Critical, Severity::High, Severity::Medium, Severity::Low];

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

pub(super) fn charts(earlier: &[Day], today: &Day) -> [Chart; 2] {
    let width = earlier.first().map_or(0, |first| age(first, today) + 1).max(LEAST_DAYS);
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
        chart("Clusters by migration status", stages, &|day| {
            stack(counts_of(Stage::VARIANTS, &day.stages))
        }),
        chart("Open findings", severities, &|day| stack(counts_of(&SEVERITIES, &day.findings))),
    ]
}

/// Compares today with the latest record that is at least a week old, or else with the oldest
/// record. Returns a label for that day, and the changes.
pub(super) fn since(earlier: &[Day], today: &Day) -> Option<(String, Vec<Change>)> {
    let then = earlier.iter().rfind(|day| age(day, today) >= WEEK).or(earlier.first())?;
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
