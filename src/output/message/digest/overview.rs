//! Writes one short message about many alerts. It describes the leading causes, and counts the
//! rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::alert_group::{AlertGroup, Transition};
use super::cause::identify;
use crate::model::report::counts;
use crate::model::text_safety::count;
use crate::model::{Finding, Gap, Subject, stable_id};
use crate::output::causes::{self, LEADING, RankedCause};
use crate::output::message::content::{Message, Part, Tone};

/// Gaps have their own limit, so that no number of findings can hide a gap.
const NAMED_GAPS: usize = 3;
const COUNTED_KINDS: usize = 12;

pub(super) fn message(kind: &str, groups: &[&AlertGroup<'_>]) -> Message {
    let (ended, open): (Vec<&&AlertGroup<'_>>, Vec<_>) =
        groups.iter().partition(|group| group.transition().is_resolved());
    let (findings, gaps) = split(open.iter().map(|group| group.subject));
    let causes = causes::rank(findings.iter().copied());

    let mut sentences = Vec::from_iter(tally(&findings));
    sentences.extend(unread(&gaps));
    sentences
        .extend((!ended.is_empty()).then(|| format!("{} ended.", count(ended.len(), "alert"))));
    let mut parts = vec![Part::text([sentences.join(" ")])];
    parts.extend(describe_causes(&causes, LEADING));
    parts.extend(describe_gaps(&gaps));
    let undone = ended.iter().filter(|group| group.transition() == Transition::OpenedAndResolved);
    let undone = undone
        .filter_map(|it| Some(format!("{} in {}", it.finding()?.headline(), it.short_location())));
    parts.push(Part::list("Began and ended", undone.collect_vec().into_iter(), LEADING));
    parts.retain(|part| !part.is_empty());

    let phrases = [
        (!findings.is_empty()).then(|| {
            format!("{} from {}", count(findings.len(), "finding"), count(causes.len(), "cause"))
        }),
        (!gaps.is_empty()).then(|| count(gaps.len(), "gap")),
        (!ended.is_empty()).then(|| format!("{} ended", ended.len())),
    ];
    let (id, event_ids, at) = identify(groups.iter().copied());
    Message {
        id,
        event_ids,
        thread: stable_id(&[kind, &at.to_string()]),
        tone: tone(&causes, &gaps),
        title: format!("{kind}: {}", phrases.into_iter().flatten().join(", ")),
        parts,
        link: None,
        at,
    }
}

pub(super) fn split<'a>(
    subjects: impl Iterator<Item = &'a Subject>,
) -> (Vec<&'a Finding>, Vec<&'a Gap>) {
    subjects.partition_map(|subject| match subject {
        Subject::Finding(finding) => itertools::Either::Left(&**finding),
        Subject::Gap(gap) => itertools::Either::Right(&**gap),
    })
}

pub(super) fn tone(causes: &[RankedCause<'_>], gaps: &[&Gap]) -> Tone {
    match causes.first() {
        Some(first) => Tone::Finding(first.lead.severity),
        None if gaps.iter().any(|gap| gap.is_worth_an_alert()) => Tone::Gap,
        None => Tone::Neutral,
    }
}

/// Returns, for example, "Findings in 3 clusters: 1 critical, 4 high."
pub(super) fn tally(findings: &[&Finding]) -> Option<String> {
    let clusters: BTreeSet<_> = findings.iter().map(|finding| &finding.cluster).collect();
    let severities = counts(findings.iter().map(|finding| Reverse(finding.severity)));
    let each = severities.iter().map(|(level, number)| format!("{number} {}", level.0)).join(", ");
    (!findings.is_empty())
        .then(|| format!("Findings in {}: {each}.", count(clusters.len(), "cluster")))
}

pub(super) fn unread(gaps: &[&Gap]) -> Option<String> {
    let sources = count(gaps.len(), "source");
    (!gaps.is_empty()).then(|| format!("{sources} could not be read, so there may be more."))
}

/// Describes the first `most` causes, each with its fix, and counts the findings of the others.
pub(super) fn describe_causes(causes: &[RankedCause<'_>], most: usize) -> Vec<Part> {
    let (named, rest) = causes.split_at(causes.len().min(most));
    let describe = |(number, cause): (usize, &RankedCause<'_>)| {
        let RankedCause { lead, findings, .. } = cause;
        let doubt = if lead.is_guess() { ", a guess" } else { "" };
        let author = lead.changed_by.as_ref().map(|author| format!("Changed by: {author}"));
        let lines = [
            format!("{number}. {} ({}{doubt})", cause.title(), lead.severity),
            format!("In {}: {}.", cause.places(), count(findings.len(), "finding")),
        ];
        let place = cause.fix_is_for().map(|arn| format!(" for {}", arn.name)).unwrap_or_default();
        let fix = Part::fix("", &format!("Fix{place}: {}", lead.fix.text), &lead.fix.commands);
        let about = Part::text(lines.into_iter().chain(author));
        Part { heading: None, lines: [about.lines, fix.lines].concat(), is_partial: true, ..fix }
    };
    let mut parts: Vec<_> = (1..).zip(named).map(describe).collect();
    let findings = rest.iter().flat_map(|cause| &cause.findings);
    let kinds = counts(findings.map(|finding| (Reverse(finding.severity), &finding.rule)));
    let lines =
        kinds.iter().map(|((level, rule), number)| format!("{rule} ({}): {number}", level.0));
    parts.push(Part::list(
        &format!("{}, in the report", count(rest.len(), "more cause")),
        lines,
        COUNTED_KINDS,
    ));
    parts
}

/// Describes the gaps by source and cause, beginning with those that hide who has access.
pub(super) fn describe_gaps(gaps: &[&Gap]) -> Vec<Part> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for gap in gaps {
        groups.entry((!gap.is_worth_an_alert(), gap.source, gap.kind)).or_default().push(*gap);
    }
    let groups =
        groups.into_values().sorted_by_key(|all| (!all[0].is_worth_an_alert(), Reverse(all.len())));
    let groups: Vec<_> = groups.collect();
    let (named, rest) = groups.split_at(groups.len().min(NAMED_GAPS));
    let describe = |all: &Vec<&Gap>| {
        let first = all[0];
        let place = first.cluster.as_ref().map_or_else(|| first.location(), |arn| arn.name.clone());
        let place =
            if all.len() > 1 { format!("{place} and {} more", all.len() - 1) } else { place };
        let lines = [
            format!("Cannot read {}: {}", first.source.phrase(&place), first.cause),
            format!("Fix: {}", first.fix),
        ];
        Part { is_partial: all.len() > 1, ..Part::text(lines) }
    };
    let others =
        rest.iter().map(|all| format!("{} ({}): {}", all[0].source, all[0].kind, all.len()));
    named.iter().map(describe).chain([Part::list("Other gaps", others, COUNTED_KINDS)]).collect()
}
