//! The open findings and gaps of one stored object, from new to resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outbox::{Notified, Outbox, PendingAlert};
use super::{Config, Context};
use crate::model::{AlertKind, Finding, Gap, Status, Subject};
use crate::rules::{RaisedFinding, SourcesSeen};
use crate::state::config::{Routing, RoutingLabels};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenFindings {
    findings: BTreeMap<String, OpenFinding>,
    gaps: BTreeMap<String, OpenGap>,
    /// Resolved, but not yet reported or alerted on.
    ended: Vec<Ended>,
    outbox: Outbox,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct OpenFinding {
    /// As its rule raised it. Mutes and severities from the config are applied on each run.
    finding: Finding,
    #[serde(rename = "footing")]
    sources_seen: SourcesSeen,
    #[serde(rename = "told")]
    notified: Notified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct OpenGap {
    gap: Gap,
    /// The start of the latest scan that reported it.
    last_seen: Timestamp,
    #[serde(rename = "told")]
    notified: Notified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ended {
    subject: Subject,
    #[serde(rename = "told")]
    notified: Notified,
}

impl From<OpenGap> for Ended {
    fn from(open: OpenGap) -> Self {
        Self { subject: Subject::Gap(open.gap.into()), notified: open.notified }
    }
}

impl OpenFindings {
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values().map(|open| &open.finding)
    }

    /// `was_delivered` takes a destination's name and an event ID.
    pub(crate) fn mark_delivered(&mut self, was_delivered: impl Fn(&str, &str) -> bool) {
        self.outbox.mark_delivered(was_delivered);
    }

    /// Records what the rules raised. A finding that they did not raise is resolved only if this
    /// scan read every source that it depends on.
    pub(super) fn update_findings(
        &mut self,
        raised_findings: Vec<RaisedFinding>,
        were_sources_read: impl Fn(&Finding, &SourcesSeen) -> bool,
        at: Timestamp,
    ) {
        let mut raised = BTreeSet::new();
        for RaisedFinding { mut finding, sources_seen, .. } in raised_findings {
            raised.insert(finding.id.clone());
            (finding.first_seen, finding.last_seen) = (Some(at), Some(at));
            let Some(open) = self.findings.get_mut(&finding.id) else {
                let notified = Notified::default();
                self.findings
                    .insert(finding.id.clone(), OpenFinding { finding, sources_seen, notified });
                continue;
            };
            // Keep the stored severity when some sources were not read. A change may still get
            // worse, since changes come only from sources that were read.
            let is_fully_read = were_sources_read(&open.finding, &open.sources_seen);
            if is_fully_read
                || (finding.is_about_a_change() && finding.severity >= open.finding.severity)
            {
                let first_seen = open.finding.first_seen;
                open.finding = Finding { status: Status::Open, first_seen, ..finding };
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
        for id in resolved.map(|open| open.finding.id.clone()).collect::<Vec<_>>() {
            self.end(&id);
        }
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.findings.contains_key(id)
    }

    pub(super) fn end(&mut self, id: &str) {
        if let Some(OpenFinding { finding, notified, .. }) = self.findings.remove(id) {
            let finding = Finding { status: Status::Resolved, ..finding };
            self.ended.push(Ended { subject: Subject::Finding(finding.into()), notified });
        }
    }

    /// Only a destination that keeps records gets the resolution.
    pub(super) fn end_without_alert(&mut self, id: &str, routing: &Routing) {
        if let Some(open) = self.findings.get_mut(id) {
            open.notified.forget(routing);
        }
        self.end(id);
    }

    /// For a cluster that no longer exists.
    pub(super) fn end_everything(&mut self) {
        for id in self.findings.keys().cloned().collect::<Vec<_>>() {
            self.end(&id);
        }
        for open in mem::take(&mut self.gaps).into_values() {
            self.ended.push(open.into());
        }
    }

    /// Records the gaps of the scan that began `at`. An earlier gap ends only if `is_closed`, given
    /// when it was last seen, confirms that its source was read.
    pub(super) fn update_gaps(
        &mut self,
        gaps: &[Gap],
        at: Timestamp,
        is_closed: impl Fn(&Gap, Timestamp) -> bool,
    ) {
        for gap in gaps.iter().filter(|gap| gap.is_worth_an_alert()) {
            let (notified, last_seen) = match self.gaps.remove(&gap.id()) {
                Some(open) => (open.notified, open.last_seen.max(at)),
                None => (Notified::default(), at),
            };
            self.gaps.insert(gap.id(), OpenGap { gap: gap.clone(), last_seen, notified });
        }
        let unread: BTreeSet<_> = gaps.iter().map(Gap::id).collect();
        let closed = (self.gaps).extract_if(.., |id, open| {
            !unread.contains(id) && is_closed(&open.gap, open.last_seen)
        });
        self.ended.extend(closed.map(|(_, open)| open.into()));
    }

    /// Applies the config, and queues the alerts that each destination has not had. Returns the
    /// findings to report, and every pending alert.
    pub(super) fn queue_alerts(
        &mut self,
        context: Context<'_>,
        routing_labels: impl Fn(&Subject) -> RoutingLabels,
        first_scan: bool,
    ) -> (Vec<Finding>, Vec<PendingAlert>) {
        let Context { config: Config { overrides, routing, .. }, now, .. } = context;
        let account = |subject: &Subject| context.fleet.accounts.get(&subject.account()?);
        let name = |subject: &Subject| account(subject).and_then(|account| account.name.clone());
        let mut batch = self.outbox.batch(now, first_scan);
        let mut findings = Vec::new();
        for Ended { mut subject, mut notified } in mem::take(&mut self.ended) {
            if let Subject::Finding(finding) = &mut subject {
                let finding = Arc::make_mut(finding);
                if overrides.mute_for(finding, now).is_some() {
                    notified.forget(routing);
                }
                finding.severity = overrides.severity_of(finding);
                // A recreated cluster can raise a finding that was just resolved for the deleted one.
                if !self.findings.contains_key(&finding.id) {
                    findings.push(finding.clone());
                }
            }
            let account_name = name(&subject);
            batch.enqueue(AlertKind::Resolved, subject, account_name, notified.names());
        }
        let mut raise_alert = |subject: Subject, notified: &mut Notified, is_silenced: bool| {
            if is_silenced {
                return notified.forget(routing);
            }
            let audience = routing.audience(&subject, &routing_labels(&subject));
            for (kind, to) in notified.notify(audience, subject.severity(), routing, now) {
                batch.enqueue(kind, subject.clone(), name(&subject), to);
            }
        };
        for open in self.findings.values_mut() {
            let mut finding = open.finding.clone();
            overrides.apply(&mut finding, now);
            raise_alert(
                Subject::Finding(finding.clone().into()),
                &mut open.notified,
                finding.mute.is_some(),
            );
            findings.push(finding);
            open.finding.status = Status::Open;
        }
        // A scan that did not cover a gap's account may lack the labels that route it.
        for open in self.gaps.values_mut().filter(|open| open.last_seen == context.fleet.taken_at) {
            overrides.accept(&mut open.gap, now);
            raise_alert(
                Subject::Gap(open.gap.clone().into()),
                &mut open.notified,
                open.gap.accepted.is_some(),
            );
        }
        (findings, self.outbox.pending.clone())
    }
}
