//! Pending alerts, and which destinations have been notified of each finding or gap.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{AlertEvent, AlertKind, Severity, Subject, stable_id};
use crate::state::config::Routing;

/// Security Hub drops a finding that has had no update for 90 days.
const REFRESH_RECORDS: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingAlert {
    #[serde(rename = "announcement")]
    pub alert: AlertEvent,
    /// The names of the destinations that have not had it yet.
    pub to: BTreeSet<String>,
}

/// The last alert to each destination about one finding or gap. It is kept by destination so that
/// a new route, an expired mute or a lower threshold can alert on a finding that is already open.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Notified(BTreeMap<String, LastAlert>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct LastAlert {
    severity: Severity,
    at: Timestamp,
}

impl Notified {
    pub(super) fn names(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    /// For a muted or lapsed finding. A destination that keeps records still needs the resolution,
    /// and one that is not configured in this run is left to the runs that have it.
    pub(super) fn forget(&mut self, routing: &Routing) {
        self.0.retain(|name, _| !routing.has(name) || routing.keeps_records(name));
    }

    /// Records that `audience` is notified. Returns the destinations that need an alert, by kind.
    pub(super) fn notify(
        &mut self,
        audience: BTreeSet<&str>,
        severity: Severity,
        routing: &Routing,
        now: Timestamp,
    ) -> BTreeMap<AlertKind, BTreeSet<String>> {
        let mut due = BTreeMap::<_, BTreeSet<_>>::new();
        for name in audience {
            let is_outdated = |last: &LastAlert| {
                last.severity != severity || now.duration_since(last.at) > REFRESH_RECORDS
            };
            let kind = match self.0.get(name) {
                None => AlertKind::New,
                Some(last) if severity > last.severity => AlertKind::Worse,
                Some(last) if routing.keeps_records(name) && is_outdated(last) => AlertKind::New,
                Some(_) => continue,
            };
            due.entry(kind).or_default().insert(name.to_owned());
            self.0.insert(name.to_owned(), LastAlert { severity, at: now });
        }
        // A lower severity sends no alert, but a later rise does.
        for (_, last) in self.0.iter_mut().filter(|(name, _)| routing.has(name)) {
            last.severity = last.severity.min(severity);
        }
        due
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// Rises with each saved batch of alerts. It makes event IDs differ when a finding comes
    /// back, and stay the same when a run that failed to save is repeated.
    batch: u64,
    #[serde(rename = "owed")]
    pub pending: Vec<PendingAlert>,
}

/// What the alerts of one update share.
pub(super) struct Batch<'a> {
    outbox: &'a mut Outbox,
    number: u64,
    at: Timestamp,
    first_scan: bool,
}

impl Outbox {
    pub(super) fn batch(&mut self, at: Timestamp, first_scan: bool) -> Batch<'_> {
        // Delivery goes by time, and of two overlapping runs the earlier may be the later to save.
        let at = self.pending.last().map_or(at, |last| last.alert.at.max(at));
        Batch { number: self.batch.saturating_add(1), outbox: self, at, first_scan }
    }

    pub(super) fn mark_delivered(&mut self, was_delivered: impl Fn(&str, &str) -> bool) {
        for PendingAlert { alert, to } in &mut self.pending {
            to.retain(|name| !was_delivered(name, &alert.event_id));
        }
        self.pending.retain(|pending| !pending.to.is_empty());
    }
}

impl Batch<'_> {
    pub(super) fn enqueue(
        &mut self,
        kind: AlertKind,
        subject: Subject,
        account_name: Option<String>,
        to: BTreeSet<String>,
    ) {
        if to.is_empty() {
            return;
        }
        let parts = [
            subject.id(),
            kind.to_string(),
            subject.severity().to_string(),
            self.number.to_string(),
        ];
        let event_id = stable_id(&parts.each_ref().map(String::as_str));
        let Self { at, first_scan, .. } = *self;
        let alert = AlertEvent { event_id, kind, at, first_scan, account_name, subject };
        self.outbox.pending.push(PendingAlert { alert, to });
        self.outbox.batch = self.number;
    }
}
