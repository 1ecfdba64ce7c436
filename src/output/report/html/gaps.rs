//! Groups the gaps by cause for the HTML report, with one line for each location.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::report::Report;
use crate::model::{Gap, Source};

const ELIDED: &str = "…";

/// The gaps whose cause and fix are the same, apart from the IDs in them.
pub(super) struct CauseGroup<'a> {
    /// The gap that represents the group. If any gap hides who has access, this one does.
    pub worst: &'a Gap,
    pub cause: String,
    pub fix: String,
    pub lines: Vec<Line<'a>>,
}

/// The gaps of a group that are in one location.
pub(super) struct Line<'a> {
    pub gap: &'a Gap,
    sources: BTreeSet<Source>,
    /// The IDs that the group's cause and fix leave out, such as the ID of the cluster's VPC.
    pub details: String,
}

impl Line<'_> {
    pub(super) fn sources(&self) -> String {
        self.sources.iter().join(", ")
    }
}

/// Groups the gaps. Groups that hide who has access come first, and accepted groups last.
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
            gaps.iter().all(|(gap, _)| (&gap.cause, &gap.fix) == (&worst.cause, &worst.fix));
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
    groups.sort_by_key(|group| {
        (group.worst.accepted.is_some(), !group.worst.essential, Reverse(group.lines.len()))
    });
    groups
}

/// Replaces each word that is specific to the gap's location with an ellipsis, and adds the word to
/// `ids`.
fn without_ids<'a>(text: &'a str, gap: &Gap, ids: &mut Vec<&'a str>) -> String {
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
        if !ids.contains(&id) {
            ids.push(id);
        }
        // A list of IDs becomes one ellipsis, so that lists of different lengths still match.
        let listed = words.pop_if(|last| last.ends_with("…,"));
        let opening = listed.as_deref().map_or("", |last| last.trim_end_matches("…,"));
        words.push(format!("{opening}{}", word.replace(id, ELIDED)));
    }
    words.join(" ")
}
