//! Naming the author of each change, in the scan that finds it or in a later one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::replay::{Effect, Effects, Log, ReplayInputs, before};
use super::timeline::Topic;
use super::{Changes, Observation};
use crate::model::{Author, AuthorSource};
use crate::parse::log_event::{LATE_DELIVERY, Target};

/// A log that cannot be read for this long leaves a change without its author.
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// A change whose author a log may still name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PendingAuthor {
    /// `None` for a revision of aws-auth.
    topic: Option<Topic>,
    seen_at: Timestamp,
    #[serde(flatten)]
    between: Interval,
    /// The best author so far: proved, then not trusted, then latest.
    found: Option<(bool, bool, Timestamp)>,
}

/// The two readings between which a change was made, and the log that has it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Interval {
    pub log: Log,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Interval {
    pub(super) fn is_after_start(&self, effect: &Effect<'_>) -> bool {
        match effect.write.target {
            Target::AwsAuth { .. } => effect.write.at > self.since,
            // CloudTrail's times are whole seconds.
            Target::Entry(..) => effect.write.at.as_second() >= self.since.as_second(),
            // The mode changes some minutes after its call.
            Target::Mode(_) => effect.write.at >= before(self.since, LATE_DELIVERY),
        }
    }

    pub(super) fn may_still_arrive(&self, now: Timestamp) -> bool {
        before(now, LATE_DELIVERY) < self.until
    }
}

impl<'a> Effects<'a> {
    /// A principal that has no write of its own may have lost its row with a change of mode.
    pub(super) fn of(&self, topic: &Topic, log: Log) -> impl Iterator<Item = &Effect<'a>> {
        let own = match topic {
            Topic::Principal(key) => self.principals.get(key),
            Topic::Mode | Topic::Note => None,
        };
        let is_cutoff = move |effect: &&Effect<'_>| {
            log == Log::Cloudtrail
                && matches!(effect.write.target, Target::Mode(mode) if !mode.uses_aws_auth())
        };
        let is_mode = *topic == Topic::Mode;
        let modes =
            self.mode.iter().filter(move |effect| is_mode || (own.is_none() && is_cutoff(effect)));
        own.into_iter().flatten().chain(modes)
    }
}

impl Changes {
    /// `None` for a first reading. Call it before the replay's positions move.
    pub(super) fn between(&self, log: Log, seen: Observation<'_>) -> Option<Interval> {
        let until = match log {
            Log::AuditLog => seen.cluster.aws_auth.at(),
            Log::Cloudtrail => seen.cluster.entries.at().or(seen.cluster.details.at()),
        }?;
        let since = self.replay.known_to(log)?.min(before(until, SignedDuration::from_millis(1)));
        Some(Interval { log, since, until })
    }

    pub(super) fn await_author(
        &mut self,
        topic: Option<Topic>,
        between: Option<Interval>,
        seen_at: Timestamp,
    ) {
        let pending = between.map(|between| PendingAuthor { topic, seen_at, between, found: None });
        self.replay.pending_authors.extend(pending);
    }

    /// Whether the scan that began `at` found a change whose write belongs in this log.
    pub(crate) fn awaits_author(&self, topic: &Topic, log: Log, at: Timestamp) -> bool {
        let mut pending_authors =
            self.replay.pending_authors.iter().rev().take_while(|it| it.seen_at == at);
        pending_authors.any(|it| it.topic.as_ref() == Some(topic) && it.between.log == log)
    }

    pub(super) fn extend_pending_authors(&mut self, log: Log, until: Timestamp, later: Timestamp) {
        let all = self.replay.pending_authors.iter_mut().map(|pending| &mut pending.between);
        for between in all.filter(|it| it.log == log && it.until == until) {
            between.until = until.max(later);
        }
    }

    /// Returns whether an open change lacks an author that a log may yet deliver.
    pub(super) fn attribute(&mut self, inputs: ReplayInputs<'_>, effects: &Effects<'_>) -> bool {
        let (mut pending_authors, mut is_awaited) =
            (std::mem::take(&mut self.replay.pending_authors), false);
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
                .filter(|it| between.is_after_start(it) && it.write.at <= between.until);
            // A write to a row that an entry overrides did not change the entry's access.
            let is_own_log = |effect: &&Effect<'_>| {
                (effect.write.author().source == AuthorSource::AuditLog)
                    == (between.log == Log::AuditLog)
            };
            if let Some(last) = fitting
                .filter(is_own_log)
                .max_by_key(|it| rank(it))
                .filter(|it| Some(rank(it)) >= *found)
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
                .rfind(|it| it.seen_at == seen_at)
                .map(|it| &mut it.author),
            Some(Topic::Mode) => {
                self.mode.as_mut().filter(|it| it.seen_at == seen_at).map(|it| &mut it.author)
            }
            Some(Topic::Principal(key)) => self
                .principals
                .get_mut(key)
                .filter(|it| it.seen_at == seen_at)
                .map(|it| &mut it.author),
            Some(Topic::Note) => None,
        };
        for slot in events.map(|event| &mut event.author).chain(change) {
            *slot = Some(author.clone());
        }
    }
}
