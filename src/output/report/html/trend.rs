//! The charts of the daily records, and what changed in a week.

use jiff::civil::Date;
use strum::VariantArray;

use super::totals::{Segment, each, stack};
use crate::model::Severity;
use crate::model::report::{Compliance, Day, Stage};

const WEEK: i32 = 7;
/// So that the bars of the first few days are not a screen wide.
const LEAST_DAYS: i32 = 14;
pub(super) const SEVERITIES: [Severity; 4] =
    [Severity::Critical, Severity::High, Severity::Medium, Severity::Low];

/// A bar for each day that has a record, with the latest at the right.
pub(super) struct Chart {
    pub title: &'static str,
    /// The class in the style sheet and the label of each part of a bar.
    pub series: Vec<(String, String)>,
    pub bars: Vec<Bar>,
    /// In days.
    pub width: i32,
    /// The tallest bar, and never zero.
    pub height: usize,
    pub from: Date,
    pub to: Date,
}

pub(super) struct Bar {
    pub date: Date,
    pub x: i32,
    pub segments: Vec<Segment>,
}

/// One figure, then and now.
pub(super) struct Change {
    pub label: &'static str,
    pub then: usize,
    pub now: usize,
    is_good: bool,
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
            false if (self.now > self.then) == self.is_good => "better",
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
    let stages = Stage::VARIANTS.iter().map(|it| (it.to_string(), it.label().to_owned())).collect();
    let severities = SEVERITIES.map(|it| (it.to_string(), it.to_string())).into();
    [
        chart("Clusters by migration status", stages, &|day| {
            stack(each(Stage::VARIANTS, &day.stages))
        }),
        chart("Open findings", severities, &|day| stack(each(&SEVERITIES, &day.findings))),
    ]
}

/// The last record that is a week old, or else the oldest, and what has changed since.
pub(super) fn since(earlier: &[Day], today: &Day) -> Option<(String, Vec<Change>)> {
    let then = earlier.iter().rfind(|day| age(day, today) >= WEEK).or(earlier.first())?;
    let change = |label, is_good, of: &dyn Fn(&Day) -> Option<usize>| {
        let [then, now] = [then, today].map(|day| of(day).unwrap_or(0));
        Change { label, then, now, is_good }
    };
    let stage = |label, is_good, it| change(label, is_good, &|day| day.stages.get(&it).copied());
    let finding = |label, it| change(label, false, &|day| day.findings.get(&it).copied());
    let policy = |label, it| change(label, false, &|day| day.policy_results.get(&it).copied());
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
