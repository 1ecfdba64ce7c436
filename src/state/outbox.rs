//! Stores the pending alerts, and which destinations have been notified of each finding or gap.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{AlertEvent, AlertKind, Severity, Subject, is_default, stable_id};
use crate::state::config::{Destination, Routing};

/// A destination that keeps records gets each open finding again after this long, because Security
/// Hub drops a finding that has had no update for 90 days.
const REFRESH_RECORDS: SignedDuration = SignedDuration::from_hours(30 * 24);
/// If no run has had a destination for this long, it is taken to be removed or renamed.
pub(super) const DESTINATION_EXPIRY: SignedDuration = SignedDuration::from_hours(14 * 24);
/// `ack` stops waiting for a destination once runs with other destinations have gone on this long
/// without it. The time of its last run is known only to within a day.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(2 * 24);
/// The undelivered alerts of earlier runs may take up this much of the state.
const MAX_PENDING_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingAlert {
    #[serde(rename = "announcement")]
    pub alert: AlertEvent,
    /// The keys of the destinations that have not had the alert yet.
    pub to: BTreeSet<String>,
}

/// Takes out of `pending` the resolutions that are not among the `stored` alerts, after a save has
/// failed. The stored state still says that people know of the problem, so they would never hear of
/// it again if it came back. The next run that can save sends the resolution.
pub(crate) fn hold_unsaved_resolutions(pending: &mut Vec<PendingAlert>, stored: &[PendingAlert]) {
    let stored: BTreeSet<_> = stored.iter().map(|pending| &pending.alert.event_id).collect();
    pending.retain(|PendingAlert { alert, .. }| {
        alert.kind != AlertKind::Resolved || stored.contains(&alert.event_id)
    });
}

/// The last alert to each destination about one finding or gap. It is kept by destination so that
/// a new route, an expired mute or a lower threshold can alert on a finding that is already open.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Notified(BTreeMap<String, LastAlert>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct LastAlert {
    severity: Severity,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    sequence: u64,
    /// Whether the destination is told when the finding or gap ends. Earlier releases told every
    /// destination, and did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gets_end: Option<bool>,
}

impl Notified {
    pub(super) fn names(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    /// Returns the destinations that must hear of the end.
    pub(super) fn awaiting_end(&self) -> BTreeSet<String> {
        let awaiting = self.0.iter().filter(|(_, last)| last.gets_end != Some(false));
        awaiting.map(|(key, _)| key.clone()).collect()
    }

    /// Records which of this run's destinations must hear of the end. That is never taken back, so
    /// an alert that was critical is closed even if the finding becomes milder first.
    pub(super) fn await_end(&mut self, routing: &Routing, gets_end: impl Fn(&str) -> bool) {
        for (key, last) in self.0.iter_mut().filter(|(key, _)| routing.has(key)) {
            last.gets_end = Some(last.gets_end == Some(true) || gets_end(key));
        }
    }

    /// Whether the destination was told of this severity and sequence number, or of higher ones.
    pub(super) fn knows(&self, key: &str, severity: Severity, sequence: u64) -> bool {
        self.0.get(key).is_some_and(|last| last.severity >= severity && last.sequence >= sequence)
    }

    pub(super) fn severities(&self) -> impl Iterator<Item = (&str, Severity)> {
        self.0.iter().map(|(key, last)| (key.as_str(), last.severity))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn copy(&mut self, from: &str, to: &str) {
        if let Some(last) = self.0.get(from).cloned() {
            self.0.insert(to.to_owned(), last);
        }
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| is_kept(name));
    }

    /// Forgets who was told of a muted or lapsed finding, so that they get no resolution. A
    /// destination that keeps records is remembered, since it still needs the resolution. So is one
    /// that this run lacks, since the runs that have it will decide.
    pub(super) fn forget(&mut self, routing: &Routing) {
        self.0.retain(|name, _| !routing.has(name) || routing.keeps_records(name));
    }

    /// Records that the `audience` now knows this severity and sequence number. Returns the
    /// destinations that need an alert for that, grouped by the kind of alert.
    pub(super) fn notify(
        &mut self,
        audience: BTreeSet<&str>,
        severity: Severity,
        sequence: u64,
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
                Some(last) if severity > last.severity || sequence > last.sequence => {
                    AlertKind::Worse
                }
                Some(last) if routing.keeps_records(name) && is_outdated(last) => AlertKind::New,
                Some(_) => continue,
            };
            due.entry(kind).or_default().insert(name.to_owned());
            let gets_end = self.0.get(name).and_then(|last| last.gets_end);
            self.0.insert(name.to_owned(), LastAlert { severity, at: now, sequence, gets_end });
        }
        // A fall in severity sends no alert. It is recorded so that a later rise sends one.
        for (_, last) in self.0.iter_mut().filter(|(name, _)| routing.has(name)) {
            last.severity = last.severity.min(severity);
            last.sequence = last.sequence.max(sequence);
        }
        due
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// The number of the last saved batch of alerts. It is hashed into event IDs, so they differ
    /// when a finding comes back, and stay the same when a run that failed to save is repeated.
    batch: u64,
    #[serde(rename = "owed")]
    pub pending: Vec<PendingAlert>,
    /// When a run last had each destination, to within a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destinations: BTreeMap<String, Timestamp>,
    /// Those of `destinations` that runs have had for a day or more.
    #[serde(default, skip_serializing_if = "is_default")]
    established: BTreeSet<String>,
}

/// The alerts that one evaluation adds to the outbox. They share a number and a time.
pub(super) struct Batch<'a> {
    outbox: &'a mut Outbox,
    number: u64,
    pub at: Timestamp,
}

impl Outbox {
    pub(super) fn batch(&mut self, at: Timestamp) -> Batch<'_> {
        // Alerts are delivered in order of time, so a batch is never dated before the last one.
        // That could happen when the earlier of two overlapping runs saves last.
        let at = self.pending.last().map_or(at, |last| last.alert.at.max(at));
        Batch { number: self.batch.saturating_add(1), outbox: self, at }
    }

    /// Finds this run's new destinations that have the name of a known one. The new one may be a
    /// replacement, so it gets what the known one is still owed. The known one stays owed, since it
    /// may be the real one.
    ///
    /// Returns each pair, known one first, in which the new one need not hear the earlier alerts.
    /// A destination of less than a day may have been a test, and is not returned.
    ///
    /// `notified` names the destinations that have been told of a finding or gap that is still
    /// stored.
    pub(super) fn add_namesakes(
        &mut self,
        notified: BTreeSet<String>,
        routing: &Routing,
        now: Timestamp,
    ) -> Vec<(String, String)> {
        let waiting = self
            .pending
            .iter()
            .rev()
            .flat_map(|pending| pending.to.iter().map(|name| (name.clone(), pending.alert.at)));
        for (name, at) in waiting.chain(notified.into_iter().map(|name| (name, now))) {
            self.destinations.entry(name).or_insert(at);
        }
        let new = routing.destinations().keys().filter(|key| !self.destinations.contains_key(*key));
        let pairs = new.filter_map(|new| {
            let name = Destination::name_in(new);
            let known =
                self.destinations.iter().filter(|(key, _)| Destination::name_in(key) == name);
            let rank =
                |(key, last): &(&String, &Timestamp)| (self.established.contains(*key), **last);
            Some((known.max_by_key(rank)?.0.clone(), new.clone()))
        });
        let mut pairs: Vec<_> = pairs.collect();
        for (known, new) in &pairs {
            for pending in self.pending.iter_mut().filter(|pending| pending.to.contains(known)) {
                pending.to.insert(new.clone());
            }
            // A name that an earlier release stored belongs to the first address that has it.
            if known == Destination::name_in(new) {
                self.destinations.remove(known);
                self.established.insert(new.clone());
                self.mark_delivered(|key, _| key == known);
            }
        }
        pairs.retain(|(known, new)| {
            self.established.contains(known) || self.established.contains(new)
        });
        pairs
    }

    /// Whether some reader has yet to hear of a finding's change with this sequence number. Its
    /// alert may be undelivered, or only runs without that destination may have seen the change.
    pub(super) fn owes_news_of(&self, id: &str, notified: &Notified, sequence: u64) -> bool {
        let is_undelivered = |PendingAlert { alert, to }: &PendingAlert| {
            alert.kind != AlertKind::Resolved
                && alert.subject.id() == id
                && to.iter().any(|key| !self.is_abandoned(key))
        };
        let (behind, told): (Vec<_>, Vec<_>) =
            notified.0.iter().partition(|(_, last)| last.sequence < sequence);
        // Nobody waits for a destination that may have been a test, once another has been told.
        let is_awaited = |key: &String| {
            told.is_empty() || (self.established.contains(key) && !self.is_abandoned(key))
        };
        self.pending.iter().any(is_undelivered) || behind.iter().any(|(key, _)| is_awaited(key))
    }

    fn is_abandoned(&self, key: &str) -> bool {
        let last = self.destinations.get(key).zip(self.destinations.values().max());
        last.is_some_and(|(own, latest)| latest.duration_since(*own) > ABANDONED_AFTER)
    }

    /// Records this run's destinations, and drops the alerts that will never be delivered. Returns
    /// a note for each reason why alerts were dropped.
    pub(super) fn expire(&mut self, routing: &Routing, now: Timestamp) -> Vec<String> {
        for name in routing.destinations().keys() {
            let last = self.destinations.entry(name.clone()).or_insert(now);
            if now.duration_since(*last).abs() >= SignedDuration::from_hours(24) {
                *last = now;
                self.established.insert(name.clone());
            }
        }
        let gone = self
            .destinations
            .extract_if(.., |_, last| now.duration_since(*last) > DESTINATION_EXPIRY);
        let gone: Vec<_> = gone.map(|(name, _)| name).collect();
        self.established.retain(|key| !gone.contains(key));
        let mut notes = Vec::new();
        for name in &gone {
            let count = self.pending.iter().filter(|pending| pending.to.contains(name)).count();
            let name = Destination::name_in(name);
            notes.extend((count > 0).then(|| {
                format!(
                    "pending alerts for {name} expired, since no run has had that destination for \
                14 days: {count}."
                )
            }));
        }
        self.mark_delivered(|name, _| gone.iter().any(|expired| expired == name));

        let mut bytes = 0;
        let fitting = self.pending.iter().rev().take_while(|pending| {
            bytes += serde_json::to_vec(pending).map_or(0, |stored| stored.len());
            bytes <= MAX_PENDING_BYTES
        });
        let count = self.pending.len() - fitting.count();
        self.pending.drain(..count);
        notes.extend((count > 0).then(|| {
            format!(
                "the oldest pending alerts were dropped, since over {} MiB are undelivered: \
                {count}.",
                MAX_PENDING_BYTES >> 20
            )
        }));
        notes
    }

    pub(super) fn mark_delivered(&mut self, was_delivered: impl Fn(&str, &str) -> bool) {
        for PendingAlert { alert, to } in &mut self.pending {
            to.retain(|name| !was_delivered(name, &alert.event_id));
        }
        self.pending.retain(|pending| !pending.to.is_empty());
    }
}

impl Batch<'_> {
    pub(super) fn event_id(&self, kind: AlertKind, subject: &Subject, sequence: u64) -> String {
        // A run that could not save leaves the numbers as they were, and the next run may find that
        // the access has changed again.
        let change = match subject {
            Subject::Finding(finding) if finding.rule == "access-changed" => &finding.summary,
            _ => "",
        };
        let parts = [
            subject.id() + change,
            kind.to_string(),
            subject.severity().to_string(),
            self.number.to_string(),
            sequence.to_string(),
        ];
        stable_id(&parts.each_ref().map(String::as_str))
    }

    pub(super) fn enqueue(&mut self, pending: PendingAlert) {
        self.outbox.pending.push(pending);
        self.outbox.batch = self.number;
    }
}
