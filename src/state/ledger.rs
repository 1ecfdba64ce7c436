//! The findings and gaps that are open in one place, and their passage from new to resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Context;
use super::outbox::{Outbox, Owed, Told};
use crate::model::{AnnouncementKind, Finding, Gap, Status, Subject};
use crate::rules::{Footing, Judged};
use crate::state::config::Whereabouts;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    findings: BTreeMap<String, OpenFinding>,
    gaps: BTreeMap<String, OpenGap>,
    /// Over, but not yet reported or announced as such.
    ended: Vec<Ended>,
    outbox: Outbox,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct OpenFinding {
    /// As its rule raised it. Mutes and severities from the config are applied afresh each run.
    finding: Finding,
    footing: Footing,
    told: Told,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct OpenGap {
    gap: Gap,
    /// The start of the latest scan that reported it.
    last_seen: Timestamp,
    told: Told,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ended {
    subject: Subject,
    told: Told,
}

impl From<OpenGap> for Ended {
    fn from(open: OpenGap) -> Self {
        Self { subject: Subject::Gap(open.gap.into()), told: open.told }
    }
}

/// What one ledger adds to a run.
#[derive(Debug, Default)]
pub(crate) struct Settled {
    pub findings: Vec<Finding>,
    pub owed: Vec<Owed>,
}

impl Ledger {
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values().map(|open| &open.finding)
    }

    /// `was_delivered` takes a destination's name and an event ID.
    pub(crate) fn strike_off(&mut self, was_delivered: impl Fn(&str, &str) -> bool) {
        self.outbox.strike_off(was_delivered);
    }

    /// Takes in what the rules raised. A finding that they did not raise ends only if `is_seen`
    /// says that this scan read everything it rests on.
    pub(super) fn update_findings(
        &mut self,
        judged: Vec<Judged>,
        is_seen: impl Fn(&Finding, &Footing) -> bool,
        at: Timestamp,
    ) {
        let mut raised = BTreeSet::new();
        for Judged { mut finding, footing, .. } in judged {
            raised.insert(finding.id.clone());
            (finding.first_seen, finding.last_seen) = (Some(at), Some(at));
            let Some(open) = self.findings.get_mut(&finding.id) else {
                let told = Told::default();
                self.findings.insert(finding.id.clone(), OpenFinding { finding, footing, told });
                continue;
            };
            // A half-blind scan confirms a finding, but its severity is no better a guess.
            // A change is different: it only ever comes from what was read.
            let sees_it_all = is_seen(&open.finding, &open.footing);
            if sees_it_all
                || (finding.is_about_a_change() && finding.severity >= open.finding.severity)
            {
                let first_seen = open.finding.first_seen;
                open.finding = Finding { status: Status::Open, first_seen, ..finding };
            }
            open.finding.last_seen = Some(at);
            if sees_it_all {
                open.footing = footing;
            }
        }
        let over = self.findings.values().filter(|open| {
            !raised.contains(&open.finding.id) && is_seen(&open.finding, &open.footing)
        });
        for id in over.map(|open| open.finding.id.clone()).collect::<Vec<_>>() {
            self.end(&id);
        }
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.findings.contains_key(id)
    }

    pub(super) fn end(&mut self, id: &str) {
        if let Some(OpenFinding { finding, told, .. }) = self.findings.remove(id) {
            let finding = Finding { status: Status::Resolved, ..finding };
            self.ended.push(Ended { subject: Subject::Finding(finding.into()), told });
        }
    }

    /// Ends a finding without telling people.
    pub(super) fn lapse(&mut self, id: &str, context: &Context<'_>) {
        if let Some(open) = self.findings.get_mut(id) {
            open.told.forget(context.routing);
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

    /// Takes in the gaps of the scan that began `at`. An earlier gap ends only if `is_closed`, given
    /// when it was last seen, says that its source was really read.
    pub(super) fn update_gaps(
        &mut self,
        gaps: &[Gap],
        at: Timestamp,
        is_closed: impl Fn(&Gap, Timestamp) -> bool,
    ) {
        for gap in gaps.iter().filter(|gap| gap.is_worth_an_alert()) {
            let (told, last_seen) = match self.gaps.remove(&gap.id()) {
                Some(open) => (open.told, open.last_seen.max(at)),
                None => (Told::default(), at),
            };
            self.gaps.insert(gap.id(), OpenGap { gap: gap.clone(), last_seen, told });
        }
        let unread: BTreeSet<_> = gaps.iter().map(Gap::id).collect();
        let closed = (self.gaps).extract_if(.., |id, open| {
            !unread.contains(id) && is_closed(&open.gap, open.last_seen)
        });
        self.ended.extend(closed.map(|(_, open)| open.into()));
    }

    /// Applies the config, queues what each destination has not heard, and says what to report.
    pub(super) fn settle(
        &mut self,
        context: &Context<'_>,
        whereabouts: impl Fn(&Subject) -> Whereabouts,
        first_scan: bool,
    ) -> Settled {
        let Context { policy, routing, now, .. } = *context;
        let account = |subject: &Subject| context.fleet.accounts.get(&subject.account()?);
        let name = |subject: &Subject| account(subject).and_then(|account| account.name.clone());
        let mut batch = self.outbox.batch(now, first_scan);
        let mut findings = Vec::new();
        for Ended { mut subject, mut told } in mem::take(&mut self.ended) {
            if let Subject::Finding(finding) = &mut subject {
                let finding = Arc::make_mut(finding);
                if policy.mute_for(finding, now).is_some() {
                    told.forget(routing);
                }
                finding.severity = policy.severity_of(finding);
                // A recreated cluster can raise at once what its namesake just ended.
                if !self.findings.contains_key(&finding.id) {
                    findings.push(finding.clone());
                }
            }
            let account_name = name(&subject);
            batch.owe(AnnouncementKind::Resolved, subject, account_name, told.names());
        }
        let mut announce = |subject: Subject, told: &mut Told, is_silenced: bool| {
            if is_silenced {
                return told.forget(routing);
            }
            let audience = routing.audience(&subject, &whereabouts(&subject));
            for (kind, to) in told.tell(audience, subject.severity(), routing, now) {
                batch.owe(kind, subject.clone(), name(&subject), to);
            }
        };
        for open in self.findings.values_mut() {
            let mut finding = open.finding.clone();
            policy.apply(&mut finding, now);
            announce(
                Subject::Finding(finding.clone().into()),
                &mut open.told,
                finding.mute.is_some(),
            );
            findings.push(finding);
            open.finding.status = Status::Open;
        }
        // A scan that did not look there may not know the routes that lead from there either.
        for open in self.gaps.values_mut().filter(|open| open.last_seen == context.fleet.taken_at) {
            policy.accept(&mut open.gap, now);
            announce(
                Subject::Gap(open.gap.clone().into()),
                &mut open.told,
                open.gap.accepted.is_some(),
            );
        }
        Settled { findings, owed: self.outbox.owed.clone() }
    }
}
