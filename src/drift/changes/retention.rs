//! Decides how long a timeline keeps its events, and records what it has dropped.

use jiff::{SignedDuration, Timestamp};

use super::timeline::{Event, Timeline};

/// A change of access is kept for a yearly audit and the month that it takes.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
/// This many routine events are kept, and at least this many others, whatever their age.
const LATEST: usize = 200;
/// The changes of access may take up this much together, which is about 10,000 of them.
const MAX_BYTES: usize = 4 << 20;
/// About how much an event takes up, apart from its text and the name of its author.
const EVENT_OVERHEAD: usize = 200;

impl Event {
    fn is_due_to_be_kept(&self, now: Timestamp) -> bool {
        !self.is_routine && now.duration_since(self.seen_at) <= KEPT_FOR
    }

    fn size(&self) -> usize {
        EVENT_OVERHEAD + self.what.len() + self.author.as_ref().map_or(0, |it| it.who.len())
    }
}

impl Timeline {
    /// Drops the events that are past their limits. Routine events never push out the others.
    /// Returns a note for the report if a change of access had to go early.
    pub(crate) fn trim(&mut self, now: Timestamp) -> Option<String> {
        let coverage = &mut self.coverage;
        coverage.began_at.get_or_insert(now);
        let (mut routine, mut changes, mut bytes, mut early) = (0, 0, 0, 0);
        self.events.reverse();
        self.events.retain(|event| {
            let (is_kept, dropped_until) = if event.is_routine {
                routine += 1;
                (routine <= LATEST, &mut coverage.routine_dropped_until)
            } else {
                changes += 1;
                bytes += event.size();
                let is_due = event.is_due_to_be_kept(now);
                early += usize::from(is_due && bytes > MAX_BYTES);
                (bytes <= MAX_BYTES && (is_due || changes <= LATEST), &mut coverage.dropped_until)
            };
            if !is_kept {
                *dropped_until = Some(event.seen_at).max(*dropped_until);
            }
            is_kept
        });
        self.events.reverse();
        (early > 0).then(|| {
            format!(
                "the timeline is full, and has dropped {early} of its changes before they were \
                 400 days old. Archive `history --format json` regularly to keep them all."
            )
        })
    }

    /// Whether any change of access is still due to be kept, even if the cluster is gone.
    pub(crate) fn has_recent_change(&self, now: Timestamp) -> bool {
        self.events.iter().any(|event| event.is_due_to_be_kept(now))
    }

    /// Whether events after `since` may have been dropped.
    pub(crate) fn may_lack_events_after(&self, since: Timestamp) -> bool {
        self.coverage.dropped_until.max(self.coverage.routine_dropped_until) > Some(since)
    }

    /// Works out the coverage of a timeline that was stored without it. Such a timeline kept only
    /// its latest events. `scans` are the times of any scans that are known to have run.
    pub(crate) fn infer_coverage(&mut self, scans: impl Iterator<Item = Timestamp>) {
        if self.coverage.began_at.is_some() {
            return;
        }
        let first_event = self.events.first().map(|event| event.seen_at);
        let first_revision = self.revisions.first().map(|revision| revision.seen_at);
        self.coverage.began_at = scans.chain(first_event).chain(first_revision).min();
        self.coverage.dropped_until = first_event.filter(|_| self.events.len() >= LATEST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drift::changes::{Coverage, Topic};
    use crate::testing::{NOW, days_ago};

    fn with_changes(timeline: &mut Timeline, count: usize, days: i64, what: &str) {
        (0..count).for_each(|_| timeline.record(days_ago(days), Topic::Note, what));
    }

    #[test]
    fn changes_outlast_any_number_of_routine_events_until_they_are_400_days_old() {
        let mut timeline = Timeline::default();
        with_changes(&mut timeline, 5, 401, "old");
        with_changes(&mut timeline, 300, 400, "due");
        for _ in 0..1_000 {
            with_changes(&mut timeline, 1, 3, "nodes");
            timeline.mark_last_routine(true);
        }
        assert_eq!(timeline.trim(NOW), None);
        let count = |what| timeline.events.iter().filter(|event| event.what == what).count();
        assert_eq!(["old", "due", "nodes"].map(count), [0, 300, 200]);
        assert_eq!(timeline.coverage.dropped_until, Some(days_ago(401)));
        assert!(timeline.may_lack_events_after(days_ago(4)));
        assert!(!timeline.may_lack_events_after(days_ago(2)));
    }

    #[test]
    fn a_full_timeline_drops_its_oldest_changes_and_says_so() {
        let mut timeline = Timeline::default();
        with_changes(&mut timeline, 1, 9, "first");
        with_changes(&mut timeline, 2_000, 5, &"x".repeat(2_000));
        assert!(timeline.trim(NOW).unwrap().contains("dropped 95 of its changes"));
        assert!(serde_json::to_vec(&timeline).unwrap().len() < MAX_BYTES);
        assert_eq!(timeline.coverage.dropped_until, Some(days_ago(5)));
        assert_eq!(timeline.trim(NOW), None);
    }

    #[test]
    fn a_full_timeline_of_an_earlier_release_may_have_dropped_changes() {
        for (count, dropped_until) in [(199, None), (200, Some(days_ago(5)))] {
            let mut timeline = Timeline::default();
            with_changes(&mut timeline, count, 5, "change");
            timeline.infer_coverage([NOW, days_ago(30)].into_iter());
            let began_at = Some(days_ago(30));
            assert_eq!(
                timeline.coverage,
                Coverage { began_at, dropped_until, ..Coverage::default() }
            );
        }
    }
}
