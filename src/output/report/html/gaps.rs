//! Groups the gaps by cause for the HTML report, with one line for each location.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::Gap;
use crate::model::report::Report;
use crate::model::text_safety::count;
use crate::output::report::wording;

const ELIDED: &str = "…";

/// The locations whose gaps have the same effect, and the same cause and fix apart from their IDs.
pub(super) struct CauseGroup<'a> {
    /// The gap that represents the group. If the group hides who has access, this gap does.
    pub worst: &'a Gap,
    pub cause: String,
    /// This is `None` if each line has a fix of its own.
    pub fix: Option<&'a str>,
    pub lines: Vec<Line<'a>>,
}

/// The gaps in one location that have the same cause and fix.
pub(super) struct Line<'a> {
    /// There is at least one. Any that hide who has access come first.
    pub gaps: Vec<&'a Gap>,
}

impl Line<'_> {
    pub(super) fn sources(&self) -> String {
        self.gaps.iter().map(|gap| gap.source).sorted().dedup().join(", ")
    }
}

impl CauseGroup<'_> {
    pub(super) fn sources(&self) -> String {
        let all = self.lines.iter().flat_map(|line| &line.gaps);
        all.map(|gap| gap.source).sorted().dedup().join(", ")
    }

    /// Counts the gaps and their places, as the report's coverage does.
    pub(super) fn extent(&self) -> String {
        let all: Vec<_> = self.lines.iter().flat_map(|line| line.gaps.iter().copied()).collect();
        let gaps = count(all.len(), "gap");
        wording::places(&all).map_or_else(|| gaps.clone(), |places| format!("{gaps} in {places}"))
    }
}

/// Groups the gaps. Groups that hide who has access come first, and accepted groups last.
pub(super) fn by_cause(report: &Report) -> Vec<CauseGroup<'_>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for gap in report.gaps.iter().sorted_by_key(|gap| !gap.essential) {
        let key = (gap.location(), &gap.input, &gap.accepted, &gap.cause, &gap.fix);
        lines.entry(key).or_default().push(gap);
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for gaps in lines.into_values() {
        let gap = gaps[0];
        let [cause, fix] = [&gap.cause, &gap.fix].map(|text| without_ids(text, gap));
        groups.entry((&gap.accepted, gap.essential, cause, fix)).or_default().push(Line { gaps });
    }
    let groups = groups.into_iter().map(|((_, _, cause, _), lines)| {
        let worst = lines[0].gaps[0];
        let firsts = || lines.iter().map(|line| line.gaps[0]);
        let is_one_cause = firsts().all(|gap| gap.cause == worst.cause);
        let cause = if is_one_cause { worst.cause.clone() } else { cause };
        let fix = firsts().all(|gap| gap.fix == worst.fix).then_some(&*worst.fix);
        CauseGroup { worst, cause, fix, lines }
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| {
        (group.worst.accepted.is_some(), !group.worst.essential, Reverse(group.lines.len()))
    });
    groups
}

/// Replaces each word that is specific to the gap's location with an ellipsis.
fn without_ids(text: &str, gap: &Gap) -> String {
    let mut words = Vec::<String>::new();
    let mut previous = "";
    for word in text.split(' ') {
        let id = word.trim_matches(|c: char| c.is_ascii_punctuation());
        let is_id = ["arn:", "vpc-", "sg-"].iter().any(|prefix| id.starts_with(prefix))
            || id.matches(|c: char| c.is_ascii_digit()).count() >= 5
            || gap.region.as_deref() == Some(id)
            || (previous.trim_start_matches('`').starts_with("--")
                && gap.cluster.as_ref().is_some_and(|arn| arn.name == id));
        previous = word;
        if !is_id {
            words.push(word.to_owned());
            continue;
        }
        // A list of IDs becomes one ellipsis, so that lists of different lengths still match.
        let listed = words.pop_if(|last| last.ends_with("…,"));
        let opening = listed.as_deref().map_or("", |last| last.trim_end_matches("…,"));
        words.push(format!("{opening}{}", word.replace(id, ELIDED)));
    }
    words.join(" ")
}
