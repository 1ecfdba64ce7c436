//! Combines the pending alerts of one finding or gap, and describes their net effect.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::{
    AlertEvent, AlertKind, Author, Closure, Confidence, Finding, Fix, Incident, Severity, Subject,
};

const MAX_EARLIER_FORMS: usize = 3;

/// The net effect of a group's alerts, in order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transition {
    New,
    Worse,
    /// The finding or gap began or got worse, and then ended, before the destination could be reached.
    OpenedAndResolved,
    Resolved,
}

impl Transition {
    pub(super) fn is_resolved(self) -> bool {
        matches!(self, Self::OpenedAndResolved | Self::Resolved)
    }
}

/// How a finding ended. A resolved change may still be in the cluster, and a message must say so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(super) enum Ending {
    #[strum(to_string = "Acknowledged, not undone")]
    Acknowledged,
    /// A change was resolved, and no known edit explains why.
    #[strum(to_string = "Declared, expired or undone")]
    Unexplained,
    #[strum(to_string = "Ended with the cluster's deletion")]
    ClusterDeleted,
    /// The policy was removed or no longer selects the cluster, or a worse finding took over.
    #[strum(to_string = "Ended without a fix")]
    Unfixed,
    #[strum(to_string = "No longer the case")]
    Fixed,
}

pub(super) struct AlertGroup<'a> {
    /// The finding or gap, as the latest alert describes it. If it began and ended while its alerts
    /// were pending, this is its worst form.
    pub subject: &'a Subject,
    pub at: Timestamp,
    /// The alerts, oldest first.
    pub events: Vec<&'a AlertEvent>,
    /// The other groups of the same incident, in the order in which to show them.
    pub related: Vec<Self>,
}

impl<'a> AlertGroup<'a> {
    pub(super) fn of_one(event: &'a AlertEvent) -> Self {
        Self { subject: &event.subject, at: event.at, events: vec![event], related: Vec::new() }
    }

    pub(super) fn gather(oldest_first: &'a [AlertEvent]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for event in oldest_first {
            let group = (groups.entry(event.subject.id()))
                .or_insert_with(|| Self { events: Vec::new(), ..Self::of_one(event) });
            group.subject = &event.subject;
            group.at = event.at;
            group.events.push(event);
        }
        for group in groups.values_mut().filter(|group| group.transition().is_resolved()) {
            group.subject = group.worst().map_or(group.subject, |event| &event.subject);
        }
        groups.into_values().collect()
    }

    /// Returns the alerts that say that the finding or gap is new or worse.
    fn announcements(&self) -> impl Iterator<Item = &'a AlertEvent> {
        self.events.iter().copied().filter(|event| event.kind != AlertKind::Resolved)
    }

    /// Returns the most severe alert that announced the finding or gap, and of those the latest.
    fn worst(&self) -> Option<&'a AlertEvent> {
        self.announcements().max_by_key(|event| event.subject.severity())
    }

    /// Returns what the pending alerts said of the finding before its present form, worst first.
    fn earlier_forms(&self) -> Vec<&'a Finding> {
        let Some(present) = self.finding() else { return Vec::new() };
        let forms = self.announcements().filter_map(|event| match &event.subject {
            Subject::Finding(finding) if finding.is_about_a_change() => Some(&**finding),
            _ => None,
        });
        let forms =
            forms.filter(|form| form.summary != present.summary).unique_by(|it| &it.summary);
        forms.sorted_by_key(|form| Reverse(form.severity)).collect()
    }

    /// Returns this group, and then the other groups of its incident.
    pub(super) fn members(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.related)
    }

    /// Returns the incident that caused the latest alert. If the finding began and ended while its
    /// alerts were pending, returns the incident that began it.
    pub(super) fn incident(&self) -> Option<&'a Incident> {
        let is_over = self.transition() == Transition::OpenedAndResolved;
        if is_over { self.events.first() } else { self.events.last() }?.incident.as_deref()
    }

    pub(super) fn finding(&self) -> Option<&'a Finding> {
        match self.subject {
            Subject::Finding(finding) => Some(finding),
            Subject::Gap(_) => None,
        }
    }

    /// Whether the group belongs in the digest of what was there all along. A finding that appears
    /// or worsens later gets its own message, even if the digest is still pending.
    pub(super) fn is_for_digest(&self) -> bool {
        let is_old = |event: &AlertEvent| event.first_scan || event.is_catching_up;
        self.events.iter().any(|event| is_old(event)) && self.announcements().all(is_old)
    }

    pub(super) fn transition(&self) -> Transition {
        let began = self.events.iter().any(|event| event.kind == AlertKind::New);
        match (self.events.last().map(|event| event.kind), began) {
            (Some(AlertKind::Resolved), _) if self.worst().is_some() => {
                Transition::OpenedAndResolved
            }
            (Some(AlertKind::Resolved), _) => Transition::Resolved,
            (_, true) => Transition::New,
            (_, false) => Transition::Worse,
        }
    }

    /// Returns the highest severity of the pending alerts. A gap gets one too, so that gaps can be
    /// sorted among findings.
    pub(super) fn urgency(&self) -> Severity {
        match self.subject {
            Subject::Finding(finding) => self
                .worst()
                .map_or(finding.severity, |it| finding.severity.max(it.subject.severity())),
            Subject::Gap(gap) if gap.essential => Severity::High,
            Subject::Gap(_) => Severity::Low,
        }
    }

    /// Returns a key that is the same for one mistake made in many clusters. Chat thread IDs are
    /// hashed from this key.
    pub(super) fn cause_key(&self) -> String {
        match self.subject {
            Subject::Gap(gap) => format!("gap {} {}", gap.source, gap.kind),
            Subject::Finding(finding) => finding.cause_id(),
        }
    }

    /// Returns a key that sorts the most urgent group first.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        let finding = self.finding();
        (
            self.transition() == Transition::Resolved,
            !finding.is_some_and(|it| it.is_pressing() && !it.is_guess()),
            Reverse((self.urgency(), finding.map(|it| (it.consequence(), it.confidence)))),
            finding.is_none_or(|it| it.principal.is_none()),
        )
    }

    /// Returns the incident that the group or any related group has. One with a rollback comes
    /// first.
    pub(super) fn main_incident(&self) -> Option<&'a Incident> {
        self.members().filter_map(Self::incident).min_by_key(|it| it.rollback.is_none())
    }

    /// Returns who made the change, as the incident or the finding names them.
    pub(super) fn changed_by(&self) -> Option<&'a Author> {
        let of_findings =
            || self.members().find_map(|group| group.finding()?.changed_by.as_deref());
        self.main_incident().and_then(|incident| incident.author.as_ref()).or_else(of_findings)
    }

    /// Says what got worse, if the reader has had an alert about the finding before.
    pub(super) fn worsening(&self) -> Option<String> {
        let worsening = self.finding()?.worsening.as_ref().filter(|it| !it.what.is_empty())?;
        (self.transition() == Transition::Worse)
            .then(|| format!("What got worse: {}", worsening.what))
    }

    /// Returns the cluster's name, or else the account and Region of a gap.
    pub(super) fn short_location(&self) -> String {
        match (self.subject.cluster(), self.subject) {
            (Some(cluster), _) => cluster.name.clone(),
            (None, Subject::Gap(gap)) => gap.location(),
            (None, Subject::Finding(_)) => "the audit".to_owned(),
        }
    }

    /// Returns, for example, `prod (eu-west-1, account 111122223333 payments)`. The account's name
    /// comes last, because the end of a long line is cut off.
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

    pub(super) fn ending(&self) -> Ending {
        // No log is read for a change of an IAM policy, so its end needs no edit to explain it.
        let has_no_edit = self.events.last().is_some_and(|last| last.incident.is_none())
            && self.finding().is_some_and(|finding| finding.cause.is_none());
        match self.closure() {
            Some(Closure::Acknowledged) => Ending::Acknowledged,
            Some(Closure::ClusterDeleted) => Ending::ClusterDeleted,
            Some(Closure::OutOfScope | Closure::PolicyRemoved | Closure::Overtaken) => {
                Ending::Unfixed
            }
            None if has_no_edit && self.finding().is_some_and(Finding::is_about_a_change) => {
                Ending::Unexplained
            }
            None => Ending::Fixed,
        }
    }

    /// Returns the finding's summary, and after it the summaries of its earlier forms.
    pub(super) fn summary(&self, finding: &Finding) -> String {
        let earlier = self.earlier_forms().into_iter().take(MAX_EARLIER_FORMS);
        let summaries = std::iter::once(finding).chain(earlier).map(|form| &form.summary);
        summaries.format(". Before that, while this alert was pending: ").to_string()
    }

    pub(super) fn what_happened(&self) -> String {
        let is_resolved = self.transition().is_resolved();
        match self.subject {
            Subject::Finding(finding) if is_resolved => {
                format!("{}: {}", self.ending(), self.summary(finding))
            }
            Subject::Finding(finding) => self.summary(finding),
            Subject::Gap(gap) if is_resolved => format!("The cause was: {}", gap.cause),
            Subject::Gap(gap) => gap.cause.clone(),
        }
    }

    /// Returns the fix, unless the finding or gap is resolved. It leaves out the `ack` command,
    /// because a message ends with one for all its changes.
    pub(super) fn fix(&self) -> Option<Fix> {
        (!self.transition().is_resolved()).then(|| match self.subject {
            Subject::Finding(finding) => finding.split_fix().1,
            Subject::Gap(gap) => Fix { text: gap.fix.clone(), commands: Vec::new() },
        })
    }

    /// Names who made the change that raised the finding.
    pub(super) fn author(&self) -> Option<String> {
        let Subject::Finding(finding) = self.subject else { return None };
        let verb = if self.transition().is_resolved() { "First caused" } else { "Changed" };
        finding.changed_by.as_ref().map(|author| format!("{verb} by: {author}"))
    }

    /// Returns labelled lines that give the location, the principal, the author and any doubt.
    pub(super) fn facts(&self) -> Vec<String> {
        let label = if self.subject.cluster().is_some() { "Cluster" } else { "Where" };
        let mut facts = vec![format!("{label}: {}", self.location())];
        if let Subject::Finding(finding) = self.subject {
            facts.extend(finding.principal.as_ref().map(|arn| format!("Principal: {arn}")));
            let is_resolved = self.transition() == Transition::Resolved;
            let by_incident = self.incident().and_then(|incident| incident.author.as_ref());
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

    /// Lists the latest alerts with their times, if more than one was pending.
    pub(super) fn timeline(&self) -> Option<String> {
        let recent = self.events.iter().skip(self.events.len().saturating_sub(6));
        let steps: Vec<_> =
            recent.map(|event| format!("{} at {:.0}", event.kind, event.at)).collect();
        (steps.len() > 1).then(|| format!("While this alert was pending: {}", steps.join(", ")))
    }
}
