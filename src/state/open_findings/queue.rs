//! Which alerts each destination has yet to get about the open and ended findings.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Ended, OpenFindings};
use crate::model::{AccountId, AlertEvent, AlertKind, Finding, Incident, Labels, Status, Subject};
use crate::state::config::{Config, Routing, RoutingLabels};
use crate::state::outbox::{Notified, PendingAlert};
use crate::state::unrouted::SeenChange;

/// What decides where the alerts of one stored object go, and what they say.
#[derive(Clone, Copy)]
pub(in crate::state) struct AlertContext<'a> {
    pub config: &'a Config,
    pub now: Timestamp,
    /// When the scan began.
    pub scanned_at: Timestamp,
    /// Mutes and severities select by these labels. They are empty for the fleet's own state.
    pub cluster: &'a Labels,
    pub routing_labels: &'a dyn Fn(&Subject) -> RoutingLabels,
    pub account_name: &'a dyn Fn(AccountId) -> Option<String>,
}

/// The result of [`OpenFindings::queue_alerts`].
pub(in crate::state) struct Queued {
    /// New, open, muted and newly resolved.
    pub findings: Vec<Finding>,
    /// Every pending alert.
    pub alerts: Vec<PendingAlert>,
    pub notes: Vec<String>,
}

impl OpenFindings {
    /// Applies the config, and queues the alerts that each destination has not had. `is_first`
    /// picks those for the digest of a first scan, and `incidents` gives the cause of the others.
    pub(in crate::state) fn queue_alerts(
        &mut self,
        context: AlertContext<'_>,
        is_first: impl Fn(AlertKind, &Subject) -> bool,
        incidents: impl FnOnce(&[(AlertKind, &Subject)]) -> Vec<Option<Arc<Incident>>>,
    ) -> Queued {
        let AlertContext { config, now, cluster, routing_labels, .. } = context;
        let Config { overrides, routing, .. } = config;
        let mut notes = self.expire_destinations(routing, now);
        let audience = |subject: &Subject| routing.audience(subject, &routing_labels(subject));
        let mut due = self.route_earlier_changes(context, audience);
        let mut findings = Vec::new();
        let mut closures = BTreeMap::new();
        for Ended { mut subject, mut notified, closure } in mem::take(&mut self.ended) {
            closures.extend(closure.map(|closure| (subject.id(), closure)));
            if let Subject::Finding(finding) = &mut subject {
                let finding = Arc::make_mut(finding);
                if overrides.mute_for(finding, cluster, now).is_some() {
                    notified.forget(routing);
                }
                finding.severity = overrides.severity_of(finding, cluster);
                // A recreated cluster can raise a finding that was just resolved for the deleted
                // one.
                if !self.findings.contains_key(&finding.id) {
                    findings.push(finding.clone());
                }
            }
            due.push((AlertKind::Resolved, (subject, 0), notified.names()));
        }
        let mut raise_alert = |(subject, sequence): Update,
                               notified: &mut Notified,
                               is_silenced: bool| {
            if is_silenced {
                return notified.forget(routing);
            }
            for (kind, to) in
                notified.notify(audience(&subject), (subject.severity(), sequence), routing, now)
            {
                due.push((kind, (subject.clone(), sequence), to));
            }
        };
        for open in self.findings.values_mut() {
            let mut finding = open.finding.clone();
            overrides.apply(&mut finding, cluster, now);
            let update = (Subject::Finding(finding.clone().into()), open.sequence);
            if !open.is_held {
                raise_alert(update, &mut open.notified, finding.mute.is_some());
            }
            if mem::take(&mut open.is_updated) && !open.is_held && finding.is_about_a_change() {
                let (finding, routed_for) = (open.finding.clone(), BTreeSet::new());
                self.unrouted.0.push(SeenChange {
                    finding,
                    sequence: open.sequence,
                    at: now,
                    routed_for,
                });
            }
            findings.push(finding);
            open.finding.status = Status::Open;
        }
        // A scan that did not cover a gap's account may lack the labels that route it.
        for open in self.gaps.values_mut().filter(|open| open.last_seen == context.scanned_at) {
            overrides.accept(&mut open.gap, now);
            let update = (Subject::Gap(open.gap.clone().into()), 0);
            raise_alert(update, &mut open.notified, open.gap.accepted.is_some());
        }
        let present = routing.destinations().keys().cloned().collect();
        let known = self.outbox.destinations.keys().cloned().collect();
        notes.extend(self.unrouted.mark_routed(&present, &known, now));

        due.retain(|(.., to)| !to.is_empty());
        let closure_of = |kind, subject: &Subject| {
            closures.get(&subject.id()).copied().filter(|_| kind == AlertKind::Resolved)
        };
        let has_cause = |kind, subject: &Subject| {
            !is_first(kind, subject) && closure_of(kind, subject).is_none()
        };
        let later: Vec<_> = due
            .iter()
            .map(|(kind, (subject, _), _)| (*kind, subject))
            .filter(|(kind, subject)| has_cause(*kind, subject))
            .collect();
        let mut incidents =
            if later.is_empty() { Vec::new() } else { incidents(&later) }.into_iter();
        let mut batch = self.outbox.batch(now);
        for (kind, (subject, sequence), to) in due {
            let first_scan = is_first(kind, &subject);
            let (closure, has_cause) = (closure_of(kind, &subject), has_cause(kind, &subject));
            let alert = AlertEvent {
                event_id: batch.event_id(kind, &subject, sequence),
                kind,
                at: batch.at,
                first_scan,
                account_name: subject.account().and_then(context.account_name),
                subject,
                incident: if has_cause { incidents.next().flatten() } else { None },
                closure,
            };
            batch.enqueue(PendingAlert { alert, to });
        }
        Queued { findings, alerts: self.outbox.pending.clone(), notes }
    }

    fn expire_destinations(&mut self, routing: &Routing, now: Timestamp) -> Vec<String> {
        let mut all: Vec<_> = (self.findings.values_mut().map(|open| &mut open.notified))
            .chain(self.gaps.values_mut().map(|open| &mut open.notified))
            .chain(self.ended.iter_mut().map(|ended| &mut ended.notified))
            .collect();
        let notes =
            self.outbox.expire(all.iter().flat_map(|it| it.names()).collect(), routing, now);
        for notified in &mut all {
            notified.retain(|name| self.outbox.destinations.contains_key(name));
        }
        notes
    }

    /// The alerts for what runs without these destinations saw, and no open finding still says.
    fn route_earlier_changes<'a>(
        &mut self,
        AlertContext { config, now, cluster, .. }: AlertContext<'_>,
        audience: impl Fn(&Subject) -> BTreeSet<&'a str>,
    ) -> Vec<(AlertKind, Update, BTreeSet<String>)> {
        let Config { overrides, routing, .. } = config;
        let mut due = Vec::new();
        for SeenChange { finding, sequence, routed_for, .. } in &self.unrouted.0 {
            let open = self.findings.get_mut(&finding.id);
            let is_unchanged = open.as_ref().is_some_and(|open| {
                open.sequence == *sequence && open.finding.evidence == finding.evidence
            });
            let mut shown = finding.clone();
            overrides.apply(&mut shown, cluster, now);
            let is_muted = shown.mute.is_some();
            let subject = Subject::Finding(shown.into());
            let mut to = audience(&subject);
            to.retain(|name| !routed_for.contains(*name));
            if is_unchanged || is_muted || to.is_empty() {
                continue;
            }
            let notified = match open {
                Some(open) => &mut open.notified,
                None => &mut ended_for(&mut self.ended, finding).notified,
            };
            for (kind, to) in notified.notify(to, (subject.severity(), *sequence), routing, now) {
                due.push((kind, (subject.clone(), *sequence), to));
            }
        }
        due
    }
}

/// What an alert is about, with the sequence number of a change.
type Update = (Subject, u64);

/// The resolution of a finding that is no longer open, to be sent after its late first alert.
fn ended_for<'a>(all: &'a mut Vec<Ended>, finding: &Finding) -> &'a mut Ended {
    let index =
        all.iter().position(|ended| ended.subject.id() == finding.id).unwrap_or_else(|| {
            let finding = Finding { status: Status::Resolved, ..finding.clone() };
            all.push(Ended {
                subject: Subject::Finding(finding.into()),
                notified: Notified::default(),
                closure: None,
            });
            all.len() - 1
        });
    &mut all[index]
}
