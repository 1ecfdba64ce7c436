//! Tracks the findings and gaps of one cluster, or of the fleet, from when they are new until they
//! are resolved.

mod announcement;
mod known;
mod queue;
mod record;
mod suspended;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(super) use self::announcement::{AlertContext, Timing};
pub(super) use self::queue::Queued;
use self::record::{Hidden, OpenFinding};
use super::RETENTION;
use super::outbox::{Notified, Outbox, PendingAlert};
use super::unrouted::Unrouted;
use crate::model::{
    AccountId, Cause, Closure, Consequence, Finding, Gap, Severity, Source, Status, Subject,
    is_default, is_in_future,
};
use crate::rules::{REVERT_PENDING, RaisedFinding, SourcesSeen, UNUSED};
use crate::state::config::Routing;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenFindings {
    findings: BTreeMap<String, OpenFinding>,
    gaps: BTreeMap<String, OpenGap>,
    /// The findings and gaps that are resolved, and that no run has yet reported or alerted on.
    ended: Vec<Ended>,
    outbox: Outbox,
    #[serde(default, skip_serializing_if = "is_default")]
    unrouted: Unrouted,
    /// The findings that an outage has hidden, by ID.
    #[serde(default, skip_serializing_if = "is_default")]
    suspended: BTreeMap<String, Hidden>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct OpenGap {
    gap: Gap,
    /// The start of the latest scan that reported the gap.
    last_seen: Timestamp,
    #[serde(rename = "told")]
    notified: Notified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ended {
    subject: Subject,
    #[serde(rename = "told")]
    notified: Notified,
    #[serde(default, skip_serializing_if = "is_default")]
    closure: Option<Closure>,
}

impl From<OpenGap> for Ended {
    fn from(open: OpenGap) -> Self {
        Self { subject: Subject::Gap(open.gap.into()), notified: open.notified, closure: None }
    }
}

impl OpenFindings {
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values().map(|open| &open.finding)
    }

    /// Lists each open finding once for each destination that was told of it, with the severity
    /// that it was told.
    pub(super) fn told(&self) -> impl Iterator<Item = (&Finding, &str, Severity)> {
        self.findings.values().flat_map(|open| {
            open.notified.severities().map(|(key, severity)| (&open.finding, key, severity))
        })
    }

    /// Returns the destinations that were told of a finding that is open and not known, or of one
    /// that has just ended. `matches` gets each finding.
    pub(super) fn told_of(&self, matches: impl Fn(&Finding) -> bool) -> BTreeSet<String> {
        let open = self.findings.values().filter(|open| open.known.is_none());
        let open = open.map(|open| (&open.finding, &open.notified));
        let ended = self.ended.iter().filter_map(|ended| match &ended.subject {
            Subject::Finding(finding) if ended.closure.is_none() => {
                Some((&**finding, &ended.notified))
            }
            _ => None,
        });
        open.chain(ended).filter(|(it, _)| matches(it)).flat_map(|(_, told)| told.names()).collect()
    }

    /// Returns the accounts whose IAM a scan must read before it can resolve the findings.
    pub(crate) fn iam_accounts(&self) -> impl Iterator<Item = AccountId> {
        self.findings.values().flat_map(|open| open.sources_seen.accounts())
    }

    pub(crate) fn pending(&self) -> &[PendingAlert] {
        &self.outbox.pending
    }

    /// Whether any recent run had a destination.
    pub(super) fn has_destinations(&self) -> bool {
        !self.outbox.destinations.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.findings.is_empty()
            && self.gaps.is_empty()
            && self.outbox.pending.is_empty()
            && self.unrouted.0.is_empty()
    }

    /// Whether a reader may know the finding's ID from an alert that no longer describes it. That
    /// is so if the change has gone further, or if its latest alert is held back or undelivered.
    pub(crate) fn has_unsent_update(&self, id: &str) -> bool {
        self.findings.get(id).is_some_and(|OpenFinding { notified, sequence, is_held, .. }| {
            *is_held || self.outbox.owes_news_of(id, notified, *sequence)
        })
    }

    /// Backdates the gaps that a run with a wrong clock dated in the future. Otherwise they would
    /// seem newer than every scan, and would never close.
    pub(super) fn forget_future(&mut self, now: Timestamp) {
        for open in self.gaps.values_mut().filter(|open| is_in_future(open.last_seen, now)) {
            open.last_seen = open.last_seen.min(now - SignedDuration::from_hours(24));
        }
    }

    /// Removes the delivered alerts from the outbox. `was_delivered` takes a destination's name and
    /// an event ID.
    pub(crate) fn mark_delivered(&mut self, was_delivered: impl Fn(&str, &str) -> bool) {
        self.outbox.mark_delivered(was_delivered);
    }

    /// Records what the rules raised. A finding that they did not raise is resolved only if this
    /// scan read every source that it depends on. `exemption` says why, if it ends without a fix.
    pub(super) fn update_findings(
        &mut self,
        raised_findings: Vec<RaisedFinding>,
        is_first_failure: impl Fn(Source) -> bool,
        were_sources_read: impl Fn(&Finding, &SourcesSeen) -> bool,
        exemption: impl Fn(&Finding) -> Option<&'static str>,
        at: Timestamp,
    ) {
        let mut raised = BTreeSet::new();
        for one in raised_findings {
            let RaisedFinding {
                mut finding,
                sources_seen,
                sequence,
                unless_cleared_by,
                is_held,
                minor_steps_after,
            } = one;
            raised.insert(finding.id.clone());
            // If the unread source might have cleared the finding, wait until that source fails a
            // second time. A new change never waits.
            let known = self.findings.get(&finding.id).map(|open| open.sequence);
            if unless_cleared_by.is_some_and(&is_first_failure)
                && known.unwrap_or_default() >= sequence
            {
                continue;
            }
            finding.first_seen = Some(at);
            finding.last_seen = Some(at);
            let Some(open) = self.findings.get_mut(&finding.id) else {
                let mut open = OpenFinding {
                    finding,
                    sources_seen,
                    notified: Notified::default(),
                    sequence,
                    is_held,
                    has_consequence: true,
                    known: None,
                    is_updated: true,
                    heard_by: BTreeSet::new(),
                    minor_steps_after,
                };
                if let Some(hidden) = self.suspended.remove(&open.finding.id) {
                    open.restore(hidden);
                }
                self.findings.insert(open.finding.id.clone(), open);
                continue;
            };
            // Keep the stored severity when some sources were not read. A change may still get
            // worse, since changes come only from sources that were read.
            let is_fully_read = were_sources_read(&open.finding, &open.sources_seen);
            let is_worse = finding.is_about_a_change() && finding.severity > open.finding.severity;
            let is_released = open.is_held && !is_held;
            open.is_held &= is_held;
            open.is_updated = is_worse || is_released || sequence > open.sequence;
            open.minor_steps_after = minor_steps_after;
            let is_further = sequence > open.sequence;
            open.sequence = open.sequence.max(sequence);
            if is_fully_read
                || open.is_updated
                || (finding.is_about_a_change() && finding.severity == open.finding.severity)
            {
                open.replace(finding, is_further, at);
            }
            open.finding.last_seen = Some(at);
            if is_fully_read {
                open.sources_seen = sources_seen;
            }
        }
        let resolved = self.findings.values().filter(|open| {
            !raised.contains(&open.finding.id)
                && were_sources_read(&open.finding, &open.sources_seen)
        });
        let resolved: Vec<_> = resolved.map(|open| open.finding.id.clone()).collect();
        self.suspend(&resolved, at);
        for id in resolved {
            match self.findings.get(&id).and_then(|open| exemption(&open.finding)) {
                Some(why) => self.end_unfixed(&id, Closure::OutOfScope, why),
                None if self.is_overtaken(&id) => {
                    self.end_unfixed(
                        &id,
                        Closure::Overtaken,
                        "a worse finding has taken its place",
                    );
                }
                None => self.end(&id, None),
            }
        }
    }

    /// Whether a warning ends only because its row has been erased, or its role has been used.
    fn is_overtaken(&self, id: &str) -> bool {
        let Some(OpenFinding { finding: ended, .. }) = self.findings.get(id) else { return false };
        let sequel = match ended.rule.as_str() {
            REVERT_PENDING => Consequence::Outage,
            UNUSED => Consequence::EmergencySignIn,
            _ => return false,
        };
        let mut same = self
            .findings()
            .filter(|it| it.principal.is_none() || it.principal_key() == ended.principal_key());
        same.any(|finding| finding.consequence() == sequel)
    }

    /// Lists the changes that have ended while they were waiting for a summary.
    pub(super) fn undone_in_silence(&self) -> impl Iterator<Item = &Finding> {
        let undone = self.ended.iter().filter(|ended| ended.closure.is_none());
        undone.filter_map(|ended| match &ended.subject {
            Subject::Finding(it) if it.is_about_a_change() && !it.interrupts() => Some(&**it),
            _ => None,
        })
    }

    /// Lets a conversion of stored data change each open gap, and with it the gap's ID.
    pub(super) fn edit_gaps(&mut self, edit: impl Fn(&mut Gap)) {
        for mut open in mem::take(&mut self.gaps).into_values() {
            edit(&mut open.gap);
            self.gaps.insert(open.gap.id(), open);
        }
    }

    pub(super) fn has_gap(&self, gap: &Gap) -> bool {
        self.gaps.contains_key(&gap.id())
    }

    /// Drops the held findings whose changes turn out to be a trusted writer's. No alert was sent
    /// about them, so they need no resolution.
    pub(super) fn withdraw_held(&mut self, is_trusted: impl Fn(&Finding) -> bool) {
        self.findings.retain(|_, open| !open.is_held || !is_trusted(&open.finding));
    }

    /// Drops the first alerts of the changes that turn out to be explained. Such an alert is
    /// waiting if a run without the declared access, or without these destinations, saw the change.
    pub(super) fn withdraw_unrouted(&mut self, is_explained: impl Fn(&Finding) -> bool) {
        for open in self.findings.values_mut().filter(|open| is_explained(&open.finding)) {
            open.is_held = false;
            self.unrouted.remove(&open.finding);
        }
    }

    fn end(&mut self, id: &str, closure: Option<Closure>) {
        if let Some(OpenFinding { finding, notified, sequence, is_held, .. }) =
            self.findings.remove(id)
        {
            // A change that was undone while its alert was held back must still be announced.
            if let Some(at) = finding.last_seen.filter(|_| is_held) {
                self.unrouted.add(finding.clone(), sequence, at);
            }
            let finding = Finding { status: Status::Resolved, ..finding };
            self.ended.push(Ended { subject: Subject::Finding(finding.into()), notified, closure });
        }
    }

    /// Ends the finding of a change that someone has acknowledged. A first alert that has not been
    /// sent yet is no longer needed.
    pub(super) fn end_acknowledged(&mut self, id: &str) {
        if let Some(open) = self.findings.get_mut(id) {
            open.is_held = false;
            self.unrouted.remove(&open.finding);
        }
        self.end(id, Some(Closure::Acknowledged));
    }

    /// Ends a finding that nobody fixed. The reason is added to the summary, because every output
    /// format shows the summary.
    pub(super) fn end_unfixed(&mut self, id: &str, closure: Closure, why: &str) {
        if let Some(open) = self.findings.get_mut(id) {
            open.finding.summary.extend(["; ", why]);
        }
        self.end(id, Some(closure));
    }

    /// Ends a finding without telling people. Only a destination that keeps records gets the
    /// resolution.
    pub(super) fn end_without_alert(&mut self, id: &str, routing: &Routing) {
        if let Some(open) = self.findings.get_mut(id) {
            open.notified.forget(routing);
            open.is_held = false;
        }
        self.end(id, None);
    }

    /// Ends every finding and gap, because the cluster no longer exists.
    pub(super) fn end_everything(&mut self) {
        for id in self.findings.keys().cloned().collect::<Vec<_>>() {
            self.end(&id, Some(Closure::ClusterDeleted));
        }
        for open in mem::take(&mut self.gaps).into_values() {
            self.ended.push(Ended { closure: Some(Closure::ClusterDeleted), ..open.into() });
        }
    }

    /// Records the gaps of the scan that began `at`.
    ///
    /// A non-essential gap is recorded only once it `has_failed_twice`. An open gap that this scan
    /// does not report ends only if `is_closed` confirms that its source was read. `is_closed` also
    /// gets the time when the gap was last seen.
    pub(super) fn update_gaps(
        &mut self,
        gaps: &[Gap],
        at: Timestamp,
        has_failed_twice: impl Fn(&Gap) -> bool,
        is_closed: impl Fn(&Gap, Timestamp) -> bool,
    ) {
        let is_failure = |gap: &Gap| !matches!(gap.kind, Cause::Skipped | Cause::InTransition);
        let is_recorded =
            |gap: &&Gap| gap.is_worth_an_alert() || (is_failure(gap) && has_failed_twice(gap));
        let unread: BTreeSet<_> = gaps.iter().map(Gap::id).collect();
        for gap in gaps.iter().filter(is_recorded) {
            let known = self.gaps.remove(&gap.id()).or_else(|| {
                let is_replaced =
                    |id: &String, old: &mut OpenGap| !unread.contains(id) && gap.replaces(&old.gap);
                self.gaps.extract_if(.., is_replaced).last().map(|(_, old)| old)
            });
            let (notified, last_seen) = match known {
                Some(open) => (open.notified, open.last_seen.max(at)),
                None => (Notified::default(), at),
            };
            self.gaps.insert(gap.id(), OpenGap { gap: gap.clone(), last_seen, notified });
        }
        let closed = (self.gaps).extract_if(.., |id, open| {
            !unread.contains(id) && is_closed(&open.gap, open.last_seen)
        });
        self.ended.extend(closed.map(|(_, open)| open.into()));
    }

    /// Drops the gaps of the accounts and Regions that scans no longer cover.
    pub(super) fn expire_gaps(&mut self, now: Timestamp) {
        self.gaps.retain(|_, open| now.duration_since(open.last_seen) <= RETENTION);
    }
}
