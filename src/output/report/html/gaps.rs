//! Gaps by cause, with one line for each place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::report::Report;
use crate::model::{Gap, Source};

const ELIDED: &str = "…";

pub(super) struct CauseGroup<'a> {
    /// One that hides who has access, if any does.
    pub worst: &'a Gap,
    pub cause: String,
    pub fix: String,
    pub lines: Vec<Line<'a>>,
}

pub(super) struct Line<'a> {
    pub gap: &'a Gap,
    sources: BTreeSet<Source>,
    /// What the group's cause and fix leave out, such as the ID of the cluster's VPC.
    pub details: String,
}

impl Line<'_> {
    pub(super) fn sources(&self) -> String {
        self.sources.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }
}

/// Those that hide who has access come first, and accepted ones last.
pub(super) fn by_cause(report: &Report) -> Vec<CauseGroup<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for gap in &report.gaps {
        let mut details = Vec::new();
        let [cause, fix] = [&gap.cause, &gap.fix].map(|text| without_ids(text, gap, &mut details));
        groups.entry((&gap.accepted, cause, fix)).or_default().push((gap, details.join(", ")));
    }
    let groups = groups.into_iter().filter_map(|((_, cause, fix), gaps)| {
        let (worst, _) = gaps.iter().min_by_key(|(gap, _)| !gap.essential)?;
        let is_alike =
            gaps.iter().all(|(it, _)| (&it.cause, &it.fix) == (&worst.cause, &worst.fix));
        let (cause, fix) =
            if is_alike { (worst.cause.clone(), worst.fix.clone()) } else { (cause, fix) };
        let mut lines = BTreeMap::new();
        for (gap, details) in &gaps {
            let details = if is_alike { String::new() } else { details.clone() };
            let key = (gap.location(), &gap.input, details.clone());
            let line = lines.entry(key).or_insert(Line { gap, sources: BTreeSet::new(), details });
            line.sources.insert(gap.source);
        }
        Some(CauseGroup { worst, cause, fix, lines: lines.into_values().collect() })
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|it| {
        (it.worst.accepted.is_some(), !it.worst.essential, Reverse(it.lines.len()))
    });
    groups
}

/// Moves to `ids` the words that differ from one place to the next.
fn without_ids<'a>(text: &'a str, gap: &Gap, ids: &mut Vec<&'a str>) -> String {
    let (mut words, mut previous) = (Vec::<String>::new(), "");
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
        if !ids.contains(&id) {
            ids.push(id);
        }
        // A list of any length reads the same.
        let listed = words.pop_if(|last| last.ends_with("…,"));
        let opening = listed.as_deref().map_or("", |last| last.trim_end_matches("…,"));
        words.push(format!("{opening}{}", word.replace(id, ELIDED)));
    }
    words.join(" ")
}
