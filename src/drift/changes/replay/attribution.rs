//! Names the author of each change, in the scan that finds the change or in a later one.

use jiff::{SignedDuration, Timestamp};

use crate::drift::changes::effects::{Effect, Effects, Interval, ReplayInputs};
use crate::drift::changes::logs::{Log, before};
use crate::drift::changes::progress::PendingAuthor;
use crate::drift::changes::{Changes, RecordedAccess, Topic};
use crate::model::{Author, AuthorSource};

/// If the log cannot be read for this long, the change is left without an author.
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);

impl Changes {
    /// Whether the scan that began `at` found a change whose write belongs in this log.
    pub(crate) fn awaits_author(&self, topic: &Topic, log: Log, at: Timestamp) -> bool {
        let mut pending_authors =
            self.replay.pending_authors.iter().rev().take_while(|pending| pending.seen_at == at);
        pending_authors
            .any(|pending| pending.topic.as_ref() == Some(topic) && pending.between.log == log)
    }

    /// Extends the intervals that end at `until`, so that they include a write that is dated
    /// `later`.
    pub(super) fn extend_pending_authors(&mut self, log: Log, until: Timestamp, later: Timestamp) {
        let all = self.replay.pending_authors.iter_mut().map(|pending| &mut pending.between);
        for between in all.filter(|between| between.log == log && between.until == until) {
            between.until = until.max(later);
        }
    }

    /// Gives each waiting change the author of its best-ranked write. Returns whether an open
    /// change still lacks an author that a log may yet deliver.
    pub(super) fn attribute(&mut self, inputs: ReplayInputs<'_>, effects: &Effects<'_>) -> bool {
        let mut pending_authors = std::mem::take(&mut self.replay.pending_authors);
        let mut is_awaited = false;
        for PendingAuthor { topic, seen_at, between, found } in &mut pending_authors {
            let all: Vec<_> = match topic {
                Some(topic) => effects.of(topic, between.log).collect(),
                None => effects.aws_auth.iter().collect(),
            };
            let rank = |effect: &Effect<'_>| {
                (effect.is_proof, !inputs.trusts(effect.write), effect.write.at)
            };
            let fitting = all
                .into_iter()
                .filter(|effect| between.began_before(effect) && effect.write.at <= between.until);
            // Only writes from the change's own log count. For example, a write to a row that an
            // entry overrides did not change the entry's access.
            let is_own_log = |effect: &&Effect<'_>| {
                (effect.write.author().source == AuthorSource::AuditLog)
                    == (between.log == Log::AuditLog)
            };
            if let Some(last) = fitting
                .filter(is_own_log)
                .max_by_key(|effect| rank(effect))
                .filter(|effect| Some(rank(effect)) >= *found)
            {
                *found = Some(rank(last));
                self.set_author(topic.as_ref(), *seen_at, &last.write.author());
            }
            let is_open = match topic {
                Some(Topic::Principal(key)) => self.principals.contains_key(key),
                Some(Topic::Mode) => self.mode.is_some(),
                Some(Topic::Note) | None => false,
            };
            is_awaited |= is_open
                && found.is_none()
                && inputs.has(between.log)
                && between.may_still_arrive(inputs.now);
        }
        pending_authors.retain(|PendingAuthor { between: Interval { log, until, .. }, .. }| {
            !self.replay.is_complete(*log, *until) && *until > before(inputs.now, GIVE_UP_AFTER)
        });
        self.replay.pending_authors = pending_authors;
        is_awaited
    }

    fn set_author(&mut self, topic: Option<&Topic>, seen_at: Timestamp, author: &Author) {
        let events = self.timeline.events.iter_mut();
        let events = events.filter(|event| event.seen_at == seen_at && Some(&event.topic) == topic);
        let change = match topic {
            None => self
                .timeline
                .revisions
                .iter_mut()
                .rfind(|revision| revision.seen_at == seen_at)
                .map(|revision| &mut revision.author),
            Some(Topic::Mode) => self
                .mode
                .as_mut()
                .filter(|change| change.seen_at == seen_at)
                .map(|change| &mut change.author),
            Some(Topic::Principal(key)) => self
                .principals
                .get_mut(key)
                .filter(|change| change.seen_at == seen_at)
                // The author of a row or entry is not the author of a change to RBAC.
                .filter(|it| !RecordedAccess::same_grant(it.before.as_ref(), it.now.as_ref()))
                .map(|change| &mut change.author),
            Some(Topic::Note) => None,
        };
        for slot in events.map(|event| &mut event.author).chain(change) {
            *slot = Some(author.clone());
        }
    }
}
