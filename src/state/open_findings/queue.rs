//! Works out which alerts each destination has yet to get, and puts them in the outbox.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;

use super::announcement::{AlertContext, Announcement, DueAlert, Timing};
use super::record::OpenFinding;
use super::{Ended, OpenFindings};
use crate::model::{
    AlertEvent, AlertKind, Closure, Finding, Incident, RoutingLabels, Source, Status, Subject,
};
use crate::state::config::{Config, Routing};
use crate::state::outbox::{Notified, PendingAlert};
use crate::state::unrouted::SeenChange;

/// The result of [`OpenFindings::queue_alerts`].
pub(in crate::state) struct Queued {
    /// The findings that are new, open, muted or newly resolved.
    pub findings: Vec<Finding>,
    /// Every pending alert.
    pub alerts: Vec<PendingAlert>,
    pub notes: Vec<String>,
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
        let AlertContext { config, now, .. } = context;
        let routing = &config.routing;
        let (newcomers, mut notes) = self.expire_destinations(routing, now);
        let mut due = self.route_earlier_changes(context);
        let mut findings = Vec::new();
        let closures = self.take_ended(&mut due, &mut findings, context);
        self.announce_findings(&mut due, &mut findings, &newcomers, context);
        self.announce_gaps(&mut due, context);

        let present = routing.destinations().keys().cloned().collect();
        let known = self.outbox.destinations.keys().cloned().collect();
        notes.extend(self.unrouted.mark_routed(&present, &known, now));
        self.enqueue(due, &closures, context, is_first, incidents);
        Queued { findings, alerts: self.outbox.pending.clone(), notes }
    }

    /// Adds the resolutions to `due`, and the resolved findings to `findings`. Returns, by ID, why
    /// each finding or gap ended without a fix.
    fn take_ended(
        &mut self,
        due: &mut Vec<DueAlert>,
        findings: &mut Vec<Finding>,
        AlertContext { config, now, cluster, .. }: AlertContext<'_>,
    ) -> BTreeMap<String, Closure> {
        let Config { overrides, routing, .. } = config;
        let mut closures = BTreeMap::new();
        // An alert that has not arrived yet must not describe as open what has ended.
        let mut unsent = BTreeMap::<_, BTreeSet<_>>::new();
        let pending = self.outbox.pending.iter().map(|it| (&it.alert.subject, &it.to));
        for (subject, to) in pending.chain(due.iter().map(|it| (&it.subject, &it.to))) {
            if !self.ended.is_empty() {
                unsent.entry(subject.id()).or_default().extend(to.iter().cloned());
            }
        }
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
            let mut to = notified.awaiting_end();
            let is_gap = matches!(subject, Subject::Gap(_));
            if closure == Some(Closure::Overtaken) || (is_gap && closure.is_some()) {
                to.retain(|key| !routing.is_for_people(key));
            }
            to.extend(
                unsent.remove(&subject.id()).into_iter().flatten().filter(|key| notified.has(key)),
            );
            due.push(DueAlert {
                kind: AlertKind::Resolved,
                subject,
                sequence: 0,
                to,
                is_catching_up: false,
            });
        }
        closures
    }

    /// Adds the alerts about open findings to `due`, and those findings to `findings`.
    fn announce_findings(
        &mut self,
        due: &mut Vec<DueAlert>,
        findings: &mut Vec<Finding>,
        newcomers: &BTreeSet<String>,
        context: AlertContext<'_>,
    ) {
        let AlertContext { config, now, cluster, routing_labels, .. } = context;
        let Config { overrides, routing, .. } = config;
        for open in self.findings.values_mut() {
            open.forget_known_if_worse();
            let mut finding = open.shown();
            overrides.apply(&mut finding, cluster, now);
            let OpenFinding {
                notified,
                sequence,
                is_held,
                is_updated,
                heard_by,
                minor_steps_after,
                ..
            } = open;
            if finding.mute.is_some() && !*is_held {
                notified.forget(routing);
            } else if !*is_held {
                let subject = Subject::Finding(finding.clone().into());
                let mut audience = routing.audience(&subject, &routing_labels(&subject));
                if finding.known.is_some() {
                    audience.urgent_only.clear();
                    audience.every_alert.retain(|key| routing.keeps_records(key));
                }
                let timing = (context.timing)(&finding);
                let is_news = *is_updated || (finding.is_about_a_change() && finding.interrupts());
                let is_new = |key: &str| !is_news && newcomers.contains(key);
                let has_heard = |key: &str, notified: &Notified| {
                    if notified.has(key) {
                        minor_steps_after
                            .is_some_and(|it| notified.knows(key, finding.severity, it))
                    } else {
                        heard_by.contains(key) || (context.has_heard)(key, &finding)
                    }
                };
                let announcement = Announcement { subject, sequence: *sequence, audience, timing };
                due.extend(announcement.due(notified, is_new, has_heard, context));
            }
            if mem::take(&mut open.is_updated) && !open.is_held && finding.is_about_a_change() {
                self.unrouted.add(open.finding.clone(), open.sequence, now);
            }
            findings.push(finding);
            open.finding.status = Status::Open;
        }
    }

    /// Routes only this scan's gaps. If the scan did not cover a gap's account, it may lack the
    /// labels that choose the route.
    fn announce_gaps(&mut self, due: &mut Vec<DueAlert>, context: AlertContext<'_>) {
        let Config { overrides, routing, .. } = context.config;
        let lacks_aws_auth = self.gaps.values().any(|open| open.gap.source == Source::AwsAuth);
        for open in self.gaps.values_mut().filter(|open| open.last_seen == context.scanned_at) {
            overrides.accept(&mut open.gap, context.now);
            if open.gap.accepted.is_some() {
                open.notified.forget(routing);
                continue;
            }
            // Without one of these sources, a new admin or an emergency sign-in goes unseen.
            let is_urgent = open.gap.is_worth_an_alert()
                || match open.gap.source {
                    Source::Rbac
                    | Source::Iam
                    | Source::IdentityPolicies
                    | Source::IdentityCenter => true,
                    Source::AuditLog => lacks_aws_auth,
                    Source::SignIns => !overrides.emergency_roles.is_empty(),
                    _ => false,
                };
            let timing = if is_urgent { Timing::AtOnce } else { Timing::InSummary };
            let subject = Subject::Gap(open.gap.clone().into());
            let audience = routing.audience(&subject, &(context.routing_labels)(&subject));
            let announcement = Announcement { subject, sequence: 0, audience, timing };
            due.extend(announcement.due(&mut open.notified, |_| false, |_, _| false, context));
        }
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
        let mut labels = Arc::<RoutingLabels>::default();
        for DueAlert { kind, subject, sequence, to, is_catching_up } in due {
            let closure = closure_of(kind, &subject);
            let incident = if closure.is_none() { incidents.next().flatten() } else { None };
            // The alerts of one cluster share its labels in memory.
            let own = (context.routing_labels)(&subject);
            if *labels != own {
                labels = Arc::new(own);
            }
            let is_caused_now = incident.is_some()
                && matches!(&subject, Subject::Finding(finding) if finding.interrupts());
            let alert = AlertEvent {
                is_catching_up: is_catching_up && !is_caused_now,
                labels: Arc::clone(&labels),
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

    /// Records this run's destinations, and forgets those that no recent run has had. Returns the
    /// people who have heard nothing so far, and notes about the alerts that were dropped.
    fn expire_destinations(
        &mut self,
        routing: &Routing,
        now: Timestamp,
    ) -> (BTreeSet<String>, Vec<String>) {
        let mut all: Vec<_> = (self.findings.values_mut().map(|open| &mut open.notified))
            .chain(self.gaps.values_mut().map(|open| &mut open.notified))
            .chain(self.ended.iter_mut().map(|ended| &mut ended.notified))
            .collect();
        let told = all.iter().flat_map(|notified| notified.names()).collect();
        let namesakes = self.outbox.add_namesakes(told, routing, now);
        let is_new = |key: &&String| {
            routing.is_for_people(key) && !self.outbox.destinations.contains_key(*key)
        };
        let mut newcomers: BTreeSet<_> =
            routing.destinations().keys().filter(is_new).cloned().collect();
        for (known, new) in namesakes {
            newcomers.remove(&new);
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
        (newcomers, notes)
    }

    /// Returns the alerts for changes that were seen only by runs without these destinations. A
    /// change that its open finding still describes is left out, because that finding's own alert
    /// covers it.
    fn route_earlier_changes(&mut self, context: AlertContext<'_>) -> Vec<DueAlert> {
        let AlertContext { config, now, cluster, routing_labels, .. } = context;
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
            let timing = Timing::of(&shown);
            let subject = Subject::Finding(shown.into());
            let mut audience = routing.audience(&subject, &routing_labels(&subject));
            audience.every_alert.retain(|key| !routed_for.contains(*key));
            audience
                .urgent_only
                .retain(|key| !routed_for.contains(*key) && timing == Timing::AtOnce);
            let is_for_nobody = audience.every_alert.is_empty() && audience.urgent_only.is_empty();
            if is_unchanged || is_muted || is_for_nobody {
                continue;
            }
            let notified = match open {
                Some(open) => &mut open.notified,
                None => &mut ended_for(&mut self.ended, finding).notified,
            };
            let announcement = Announcement { subject, sequence: *sequence, audience, timing };
            due.extend(announcement.due(notified, |_| false, |_, _| false, context));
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
