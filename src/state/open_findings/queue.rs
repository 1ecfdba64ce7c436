//! Works out which alerts each destination has yet to get, and puts them in the outbox.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Ended, OpenFindings};
use crate::model::{
    AccountId, AlertEvent, AlertKind, Closure, Finding, Incident, Labels, Status, Subject,
};
use crate::state::config::{Config, Routing, RoutingLabels};
use crate::state::outbox::{Notified, PendingAlert};
use crate::state::unrouted::SeenChange;

/// The inputs that decide where the alerts of one cluster, or of the fleet, go and what they say.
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
    /// The findings that are new, open, muted or newly resolved.
    pub findings: Vec<Finding>,
    /// Every pending alert.
    pub alerts: Vec<PendingAlert>,
    pub notes: Vec<String>,
}

/// An alert that some destinations need, before it is given its event ID.
struct DueAlert {
    kind: AlertKind,
    subject: Subject,
    /// The sequence number of the change, or 0 if the alert announces none.
    sequence: u64,
    to: BTreeSet<String>,
}

impl OpenFindings {
    /// Applies the config's mutes, severities and routes, and queues the alerts that each
    /// destination has not had.
    ///
    /// `incidents` returns the cause of each alert, in the order given. `is_first` picks the alerts
    /// that go in the digest of a first scan, and is told whether each has such a cause.
    pub(in crate::state) fn queue_alerts(
        &mut self,
        context: AlertContext<'_>,
        is_first: impl Fn(AlertKind, &Subject, bool) -> bool,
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
                // A recreated cluster can raise the same finding that was just resolved for the
                // deleted cluster. The report then lists only the open one.
                if !self.findings.contains_key(&finding.id) {
                    findings.push(finding.clone());
                }
            }
            due.push(DueAlert {
                kind: AlertKind::Resolved,
                subject,
                sequence: 0,
                to: notified.names(),
            });
        }
        let mut raise_alert =
            |subject: Subject, sequence: u64, notified: &mut Notified, is_silenced: bool| {
                if is_silenced {
                    return notified.forget(routing);
                }
                for (kind, to) in
                    notified.notify(audience(&subject), subject.severity(), sequence, routing, now)
                {
                    due.push(DueAlert { kind, subject: subject.clone(), sequence, to });
                }
            };
        for open in self.findings.values_mut() {
            let mut finding = open.finding.clone();
            overrides.apply(&mut finding, cluster, now);
            if !open.is_held {
                let subject = Subject::Finding(finding.clone().into());
                raise_alert(subject, open.sequence, &mut open.notified, finding.mute.is_some());
            }
            if mem::take(&mut open.is_updated) && !open.is_held && finding.is_about_a_change() {
                self.unrouted.add(open.finding.clone(), open.sequence, now);
            }
            findings.push(finding);
            open.finding.status = Status::Open;
        }
        // Only this scan's gaps are routed. If the scan did not cover a gap's account, it may lack
        // the labels that choose the route.
        for open in self.gaps.values_mut().filter(|open| open.last_seen == context.scanned_at) {
            overrides.accept(&mut open.gap, now);
            let subject = Subject::Gap(open.gap.clone().into());
            raise_alert(subject, 0, &mut open.notified, open.gap.accepted.is_some());
        }
        let present = routing.destinations().keys().cloned().collect();
        let known = self.outbox.destinations.keys().cloned().collect();
        notes.extend(self.unrouted.mark_routed(&present, &known, now));

        self.enqueue(due, &closures, context, is_first, incidents);
        Queued { findings, alerts: self.outbox.pending.clone(), notes }
    }

    /// Gives each due alert its event ID and its cause, and puts it in the outbox. `closures` says,
    /// by ID, why a finding or gap ended without a fix.
    fn enqueue(
        &mut self,
        mut due: Vec<DueAlert>,
        closures: &BTreeMap<String, Closure>,
        context: AlertContext<'_>,
        is_first: impl Fn(AlertKind, &Subject, bool) -> bool,
        incidents: impl FnOnce(&[(AlertKind, &Subject)]) -> Vec<Option<Arc<Incident>>>,
    ) {
        due.retain(|alert| !alert.to.is_empty());
        let closure_of = |kind, subject: &Subject| {
            closures.get(&subject.id()).copied().filter(|_| kind == AlertKind::Resolved)
        };
        let has_cause = |kind, subject: &Subject| closure_of(kind, subject).is_none();
        let with_cause: Vec<_> = due
            .iter()
            .map(|alert| (alert.kind, &alert.subject))
            .filter(|(kind, subject)| has_cause(*kind, subject))
            .collect();
        let mut incidents =
            if with_cause.is_empty() { Vec::new() } else { incidents(&with_cause) }.into_iter();
        let mut batch = self.outbox.batch(context.now);
        for DueAlert { kind, subject, sequence, to } in due {
            let closure = closure_of(kind, &subject);
            let incident = if closure.is_none() { incidents.next().flatten() } else { None };
            let alert = AlertEvent {
                event_id: batch.event_id(kind, &subject, sequence),
                kind,
                at: batch.at,
                first_scan: is_first(kind, &subject, incident.is_some()),
                account_name: subject.account().and_then(context.account_name),
                subject,
                incident,
                closure,
            };
            batch.enqueue(PendingAlert { alert, to });
        }
    }

    /// Records this run's destinations, and forgets those that no recent run has had. Returns notes
    /// about the alerts that were dropped.
    fn expire_destinations(&mut self, routing: &Routing, now: Timestamp) -> Vec<String> {
        let mut all: Vec<_> = (self.findings.values_mut().map(|open| &mut open.notified))
            .chain(self.gaps.values_mut().map(|open| &mut open.notified))
            .chain(self.ended.iter_mut().map(|ended| &mut ended.notified))
            .collect();
        let told = all.iter().flat_map(|notified| notified.names()).collect();
        for (known, new) in self.outbox.add_namesakes(told, routing, now) {
            for notified in &mut all {
                notified.copy(&known, &new);
            }
            for change in self.unrouted.0.iter_mut().filter(|it| it.routed_for.contains(&known)) {
                change.routed_for.insert(new.clone());
            }
        }
        let notes = self.outbox.expire(routing, now);
        for notified in &mut all {
            notified.retain(|name| self.outbox.destinations.contains_key(name));
        }
        notes
    }

    /// Returns the alerts for changes that were seen only by runs without these destinations. A
    /// change that its open finding still describes is left out, because that finding's own alert
    /// covers it.
    fn route_earlier_changes<'a>(
        &mut self,
        AlertContext { config, now, cluster, .. }: AlertContext<'_>,
        audience: impl Fn(&Subject) -> BTreeSet<&'a str>,
    ) -> Vec<DueAlert> {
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
            for (kind, to) in notified.notify(to, subject.severity(), *sequence, routing, now) {
                due.push(DueAlert { kind, subject: subject.clone(), sequence: *sequence, to });
            }
        }
        due
    }
}

/// Finds or adds the resolution of a finding that is no longer open. It is sent right after the
/// finding's late first alert.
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
