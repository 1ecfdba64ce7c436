//! Writes one short message about many causes. It describes the worst, and counts the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use super::alert_group::AlertGroup;
use super::cause::{SharedCause, identify};
use super::full;
use crate::model::{Severity, Subject, stable_id};
use crate::output::message::content::{Message, Part, Tone};
use crate::output::message::text::count;

const NAMED_FINDINGS: usize = 5;
/// Gaps have their own limit, so that no number of findings can hide a gap.
const NAMED_GAPS: usize = 2;
const COUNTED_KINDS: usize = 12;

pub(super) fn message(kind: &str, causes: &[SharedCause], at: Timestamp) -> Message {
    let (gaps, findings): (Vec<_>, Vec<_>) =
        causes.iter().partition(|cause| matches!(cause.worst.subject, Subject::Gap(_)));
    let named = findings.iter().take(NAMED_FINDINGS).chain(gaps.iter().take(NAMED_GAPS));
    let rest = findings.iter().skip(NAMED_FINDINGS).chain(gaps.iter().skip(NAMED_GAPS));
    let tally = Tally::of(causes.iter().flat_map(SharedCause::groups));

    let mut parts = vec![Part::text([tally.sentence()])];
    parts.extend(named.map(|cause| describe(cause)));
    parts.push(count_by_kind(rest.flat_map(|cause| cause.groups())));
    parts.retain(|part| !part.is_empty());

    let (id, event_ids) = identify(causes);
    Message {
        id,
        event_ids,
        thread: stable_id(&[kind, &at.to_string()]),
        tone: causes.first().map_or(Tone::Resolved, SharedCause::tone),
        title: format!("{kind}: {}", tally.headline()),
        parts,
        link: causes.iter().find_map(SharedCause::link),
        at,
    }
}

fn describe(cause: &SharedCause) -> Part {
    let worst = &cause.worst;
    let example = if cause.is_shared() { "For example: " } else { "" };
    let mut lines = vec![format!("{example}{}", worst.what_happened())];
    lines.extend(worst.facts());
    lines.extend(worst.fix().map(|fix| match fix {
        (sentences, []) => format!("Fix: {sentences}"),
        (sentences, _) => format!("Fix: {sentences} [command in the report]"),
    }));
    Part { is_partial: true, ..Part::titled(&full::title(cause), lines) }
}

fn count_by_kind<'a>(groups: impl Iterator<Item = &'a AlertGroup<'a>>) -> Part {
    let mut counts = BTreeMap::<_, usize>::new();
    for group in groups {
        let is_resolved = group.transition().is_resolved();
        let ended = if is_resolved { ", ended" } else { "" };
        let kind = match group.subject {
            Subject::Finding(finding) => format!("{} ({}{ended})", finding.rule, group.urgency()),
            Subject::Gap(gap) => format!("{} (gap{ended})", gap.source),
        };
        *counts.entry((is_resolved, Reverse(group.urgency()), kind)).or_default() += 1;
    }
    let heading = format!("{} more, in the report", counts.values().sum::<usize>());
    let lines = counts.into_iter().map(|((.., kind), number)| format!("{kind}: {number}"));
    Part::list(&heading, lines, COUNTED_KINDS)
}

#[derive(Default)]
struct Tally {
    /// The number of open findings of each severity.
    severities: BTreeMap<Reverse<Severity>, usize>,
    clusters: usize,
    gaps: usize,
    ended: usize,
}

impl Tally {
    fn of<'a>(groups: impl Iterator<Item = &'a AlertGroup<'a>>) -> Self {
        let mut tally = Self::default();
        let mut clusters = BTreeSet::new();
        for group in groups {
            match group.subject {
                _ if group.transition().is_resolved() => tally.ended += 1,
                Subject::Gap(_) => tally.gaps += 1,
                Subject::Finding(finding) => {
                    *tally.severities.entry(Reverse(group.urgency())).or_default() += 1;
                    clusters.extend(&finding.cluster);
                }
            }
        }
        Self { clusters: clusters.len(), ..tally }
    }

    fn headline(&self) -> String {
        let findings = self.severities.values().sum();
        let phrases = [
            (findings > 0).then(|| count(findings, "finding")),
            (self.gaps > 0).then(|| count(self.gaps, "gap")),
            (self.ended > 0).then(|| format!("{} ended", self.ended)),
        ];
        let phrases: Vec<_> = phrases.into_iter().flatten().collect();
        if phrases.is_empty() { "nothing".to_owned() } else { phrases.join(", ") }
    }

    fn sentence(&self) -> String {
        let mut sentences = Vec::new();
        if !self.severities.is_empty() {
            let each = self
                .severities
                .iter()
                .map(|(level, number)| format!("{number} {}", level.0))
                .join(", ");
            sentences.push(format!("Findings in {}: {each}.", count(self.clusters, "cluster")));
        }
        if self.gaps > 0 {
            let sources = count(self.gaps, "source");
            sentences.push(format!("{sources} could not be read, so there may be more."));
        }
        if self.ended > 0 {
            sentences.push(format!("{} ended.", count(self.ended, "alert")));
        }
        if sentences.is_empty() {
            // This must not read as an all clear, because routes, mutes and `alert_on` filter the
            // list.
            return "No open finding or gap is routed to this destination.".to_owned();
        }
        sentences.join(" ")
    }
}
