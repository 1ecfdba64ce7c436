//! The pending alerts of one finding or gap, as one change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::{
    AlertEvent, AlertKind, Closure, Confidence, Finding, Incident, Principal, Severity, Subject,
};

/// In order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transition {
    /// Nothing happened: it is part of a summary.
    StillOpen,
    New,
    Worse,
    /// It began and ended before the destination could be reached.
    OpenedAndResolved,
    Resolved,
}

impl Transition {
    pub(super) fn is_resolved(self) -> bool {
        matches!(self, Self::OpenedAndResolved | Self::Resolved)
    }
}

pub(super) struct AlertGroup<'a> {
    /// As the latest alert has it.
    pub subject: &'a Subject,
    pub at: Timestamp,
    /// Oldest first.
    pub events: Vec<&'a AlertEvent>,
    /// The others of its incident, in the order in which to show them.
    pub related: Vec<Self>,
}

impl<'a> AlertGroup<'a> {
    pub(super) fn open(subject: &'a Subject, at: Timestamp) -> Self {
        Self { subject, at, events: Vec::new(), related: Vec::new() }
    }

    pub(super) fn begin(event: &'a AlertEvent) -> Self {
        Self { subject: &event.subject, at: event.at, events: vec![event], related: Vec::new() }
    }

    pub(super) fn gather(oldest_first: &'a [AlertEvent]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for event in oldest_first {
            let group =
                groups.entry(event.subject.id()).or_insert(Self::open(&event.subject, event.at));
            (group.subject, group.at) = (&event.subject, event.at);
            group.events.push(event);
        }
        groups.into_values().collect()
    }

    /// Itself, and then the others of its incident.
    pub(super) fn members(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.related)
    }

    /// The cause of its latest alert or, if it began and ended while pending, of its first.
    pub(super) fn incident(&self) -> Option<&'a Incident> {
        let is_over = self.change() == Transition::OpenedAndResolved;
        if is_over { self.events.first() } else { self.events.last() }?.incident.as_deref()
    }

    pub(super) fn finding(&self) -> Option<&'a Finding> {
        match self.subject {
            Subject::Finding(finding) => Some(finding),
            Subject::Gap(_) => None,
        }
    }

    /// What happened after the first scan gets its own message, even if that scan's are pending.
    pub(super) fn is_from_first_scan(&self) -> bool {
        let mut starts = self.events.iter().filter(|e| e.kind != AlertKind::Resolved);
        self.events.iter().any(|event| event.first_scan) && starts.all(|event| event.first_scan)
    }

    pub(super) fn change(&self) -> Transition {
        let began = self.events.iter().any(|event| event.kind == AlertKind::New);
        match (self.events.last().map(|event| event.kind), began) {
            (None, _) => Transition::StillOpen,
            (Some(AlertKind::Resolved), true) => Transition::OpenedAndResolved,
            (Some(AlertKind::Resolved), false) => Transition::Resolved,
            (Some(_), true) => Transition::New,
            (Some(_), false) => Transition::Worse,
        }
    }

    /// A gap has no severity, but is sorted among findings.
    pub(super) fn weight(&self) -> Severity {
        match self.subject {
            Subject::Finding(finding) => finding.severity,
            Subject::Gap(gap) if gap.essential => Severity::High,
            Subject::Gap(_) => Severity::Low,
        }
    }

    /// The same for one mistake made in many clusters. A role is compared by its name, since each
    /// account has its own copy.
    pub(super) fn cause(&self) -> String {
        let causes: BTreeSet<_> = self.members().map(Self::own_cause).collect();
        Vec::from_iter(causes).join("\n")
    }

    fn own_cause(&self) -> String {
        match self.subject {
            Subject::Gap(gap) => format!("gap {} {}", gap.source, gap.kind),
            Subject::Finding(finding) => {
                let arn = finding.principal.as_deref().unwrap_or_default();
                let parsed = arn.parse::<Principal>();
                let name = parsed.map_or_else(|_| arn.to_owned(), |principal| principal.short());
                let policy = finding.policy.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
                format!("finding {} {}{policy}", finding.rule, name.to_lowercase())
            }
        }
    }

    /// The cluster's name, or as much of an address as there is.
    pub(super) fn short_location(&self) -> String {
        match (self.subject.cluster(), self.subject) {
            (Some(cluster), _) => cluster.name.clone(),
            (None, Subject::Gap(gap)) => gap.location(),
            (None, Subject::Finding(_)) => "the audit".to_owned(),
        }
    }

    /// `prod (eu-west-1, account 111122223333 payments)`. The name comes last: it may get cut.
    pub(super) fn location(&self) -> String {
        let name = self.events.iter().rev().find_map(|event| event.account_name.as_deref());
        match (self.subject.cluster(), name) {
            (Some(cluster), _) => {
                let name = name.map(|name| format!(" {name}")).unwrap_or_default();
                format!("{} ({}, account {}{name})", cluster.name, cluster.region, cluster.account)
            }
            (None, Some(name)) => format!("{} ({name})", self.short_location()),
            (None, None) => self.short_location(),
        }
    }

    pub(super) fn closure(&self) -> Option<Closure> {
        self.events.last()?.closure
    }

    /// A resolved change may well remain in the cluster, so this must not always say otherwise.
    pub(super) fn ending(&self) -> &'static str {
        let has_no_edit = self.events.last().is_some_and(|last| last.incident.is_none());
        match self.closure() {
            Some(Closure::Acknowledged) => "Acknowledged, not undone",
            Some(Closure::ClusterDeleted) => "Ended with the cluster's deletion",
            Some(Closure::OutOfScope | Closure::PolicyRemoved) => "Ended without a fix",
            None if has_no_edit && self.finding().is_some_and(Finding::is_about_a_change) => {
                "Declared, expired or undone"
            }
            None => "No longer the case",
        }
    }

    pub(super) fn what_happened(&self) -> String {
        let (text, ended) = match self.subject {
            Subject::Finding(finding) => (&finding.summary, self.ending()),
            Subject::Gap(gap) => (&gap.cause, "The cause was"),
        };
        if self.change().is_resolved() { format!("{ended}: {text}") } else { text.clone() }
    }

    /// The text and the commands of the fix, unless it is resolved.
    pub(super) fn fix(&self) -> Option<(&'a str, &'a [String])> {
        (!self.change().is_resolved()).then_some(match self.subject {
            Subject::Finding(finding) => (&finding.fix.text, &finding.fix.commands),
            Subject::Gap(gap) => (&gap.fix, &[]),
        })
    }

    /// Who made the change that raised the finding.
    pub(super) fn author(&self) -> Option<String> {
        let Subject::Finding(finding) = self.subject else { return None };
        let verb = if self.change().is_resolved() { "First caused" } else { "Changed" };
        finding.changed_by.as_ref().map(|author| format!("{verb} by: {author}"))
    }

    /// Where, to whom and by whom, as labelled lines.
    pub(super) fn facts(&self) -> Vec<String> {
        let label = if self.subject.cluster().is_some() { "Cluster" } else { "Where" };
        let mut facts = vec![format!("{label}: {}", self.location())];
        if let Subject::Finding(finding) = self.subject {
            facts.extend(finding.principal.as_ref().map(|arn| format!("Principal: {arn}")));
            let is_resolved = self.change() == Transition::Resolved;
            let by_incident = self.incident().and_then(|it| it.author.as_ref());
            facts.extend(self.author());
            facts.extend(by_incident.filter(|_| is_resolved || finding.changed_by.is_none()).map(
                |author| format!("{} by: {author}", if is_resolved { "Fixed" } else { "Changed" }),
            ));
            if finding.confidence < Confidence::High {
                facts.push(format!("Confidence: {}", finding.confidence));
            }
        }
        facts
    }

    /// Present if several alerts were pending. The latest are the ones to keep.
    pub(super) fn timeline(&self) -> Option<String> {
        let recent = self.events.iter().skip(self.events.len().saturating_sub(6));
        let steps: Vec<_> = recent.map(|e| format!("{} at {:.0}", e.kind, e.at)).collect();
        (steps.len() > 1).then(|| format!("While this alert was pending: {}", steps.join(", ")))
    }
}
