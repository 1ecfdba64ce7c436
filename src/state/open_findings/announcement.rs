//! Decides who hears of one finding or gap now, and whose summary it waits for.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::model::{AccountId, AlertKind, Finding, Labels, RoutingLabels, Subject};
use crate::state::config::{Audience, Config};
use crate::state::outbox::Notified;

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
    pub timing: &'a dyn Fn(&Finding) -> Timing,
    /// Whether a destination knows of a new finding's cause from another finding. The new one is
    /// then only in its summary, and alerts if it gets worse.
    pub has_heard: &'a dyn Fn(&str, &Finding) -> bool,
}

/// When people hear of a finding or gap, unless their route asks for every alert.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::state) enum Timing {
    AtOnce,
    /// It goes in the one digest of a first scan, or of new rules.
    InDigest,
    InSummary,
}

impl Timing {
    pub(in crate::state) fn of(finding: &Finding) -> Self {
        if finding.interrupts() { Self::AtOnce } else { Self::InSummary }
    }
}

/// An alert that some destinations need, before it is given its event ID.
pub(super) struct DueAlert {
    pub kind: AlertKind,
    pub subject: Subject,
    /// The sequence number of the change, or 0 if the alert announces none.
    pub sequence: u64,
    pub to: BTreeSet<String>,
    pub is_catching_up: bool,
}

/// Decides who needs an alert about one finding or gap, and records that they have been told.
pub(super) struct Announcement<'a> {
    pub subject: Subject,
    pub sequence: u64,
    pub audience: Audience<'a>,
    pub timing: Timing,
}

impl Announcement<'_> {
    /// `is_new` picks the people who get the finding or gap in the digest that a new destination
    /// starts with. `has_heard` picks those who know enough from an earlier alert.
    pub(super) fn due(
        self,
        notified: &mut Notified,
        is_new: impl Fn(&str) -> bool,
        has_heard: impl Fn(&str, &Notified) -> bool,
        AlertContext { config, now, .. }: AlertContext<'_>,
    ) -> Vec<DueAlert> {
        let Self { subject, sequence, audience, timing } = self;
        let Audience { every_alert, urgent_only } = audience;
        let silent: BTreeSet<_> =
            urgent_only.iter().copied().filter(|key| has_heard(key, notified)).collect();
        let people =
            urgent_only.iter().copied().filter(|key| timing != Timing::InSummary || is_new(key));
        let told = people.chain(every_alert.iter().copied()).collect();
        let due = notified.notify(told, subject.severity(), sequence, &config.routing, now);
        let is_end_worth_telling = match &subject {
            Subject::Finding(finding) => finding.is_end_worth_telling(),
            Subject::Gap(_) => true,
        };
        notified.await_end(&config.routing, |key| {
            is_end_worth_telling || every_alert.contains(key) || !config.routing.is_for_people(key)
        });
        let alerts = due.into_iter().map(|(kind, mut to)| {
            to.retain(|key| !silent.contains(key.as_str()));
            let is_catching_up = timing == Timing::InDigest || to.iter().any(|key| is_new(key));
            DueAlert { kind, subject: subject.clone(), sequence, to, is_catching_up }
        });
        alerts.collect()
    }
}
