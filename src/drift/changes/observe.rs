//! Compares one scan's readings with the accepted access, and notes what the logs must explain.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::accepted::ModeChange;
use super::admission::observe_sign_in;
use super::effects::Interval;
use super::progress::PendingAuthor;
use super::trust_check::TrustCheck;
use super::{Changes, Log, Observation, Topic, Watched, before};
use crate::drift::declared::Declared;
use crate::model::{Mode, PrincipalKey};

impl Changes {
    /// Compares one scan's readings with the accepted access. Call [`Self::replay`] next, to add
    /// what the logs show. Returns the open changes that turn out to be declared or routine.
    pub(crate) fn observe(&mut self, seen: Observation<'_>) -> BTreeSet<Topic> {
        let is_unused_aws_grant = |key: &PrincipalKey| {
            self.accepted.get(key).is_some_and(|recorded| recorded.is_unused_aws_grant(seen))
        };
        self.kept_rows.observe(seen, self.timeline.revisions.last());
        let has_baseline = !self.timeline.revisions.is_empty();
        let is_edited = self.timeline.observe_aws_auth(seen, is_unused_aws_grant);
        let mut field_manager = None;
        if is_edited {
            self.await_author(None, self.interval_since_last_reading(Log::AuditLog, seen), seen.at);
            field_manager =
                self.timeline.revisions.last().and_then(|revision| revision.author.clone());
        }
        let mut explained = BTreeSet::from_iter(self.observe_mode(seen).then_some(Topic::Mode));
        if seen.cluster.entries.live().is_ok() {
            self.find_deleted_node_roles(seen);
            explained.extend(self.observe_principals(seen, field_manager.as_ref()));
            self.replay.entries.observe(seen.cluster);
            self.presence.observe(seen);
            self.find_node_successors(seen);
        }
        let previous = self.timeline.revisions.iter().nth_back(is_edited.into());
        let loads = seen.access.aws_auth.is_ok();
        self.replay.rows.observe(seen.cluster, loads, previous.filter(|_| has_baseline));
        self.oidc.observe(seen, &mut self.sequence, &mut self.timeline);
        self.admin_bindings.observe(seen.cluster);
        observe_sign_in(&mut self.admissions, &mut self.timeline, seen);
        explained
    }

    pub(crate) fn observe_sign_ins(&mut self, seen: Observation<'_>, watched: Watched<'_>) {
        self.emergency.observe(seen, watched, &mut self.sequence, &mut self.timeline);
    }

    /// Returns whether the open change of mode turns out to be declared.
    fn observe_mode(&mut self, seen: Observation<'_>) -> bool {
        let last_mode = self.last_mode();
        let mode = seen.access.mode;
        if mode != last_mode {
            let what = format!("the mode went from {last_mode} to {mode}");
            self.timeline.record(seen.at, Topic::Mode, &what);
            if last_mode == Mode::ConfigMap {
                self.config_map_until = Some(seen.at);
            }
            let from = self.accepted_mode;
            let between = self.interval_since_last_reading(Log::Cloudtrail, seen);
            self.await_author(Some(Topic::Mode), between, seen.at);
            let trust = TrustCheck::after(self.mode.take().map(|open| open.trust), between);
            self.mode = Some(ModeChange { from, to: mode, seen_at: seen.at, author: None, trust });
        }
        let is_declared = seen.declared.and_then(Declared::mode) == Some(mode);
        let was_open = self.mode.is_some() && mode == last_mode;
        if mode == self.accepted_mode || is_declared {
            self.accept_mode();
        }
        was_open && is_declared
    }

    /// Returns the time between the last reading and this one, in which `log` should show the
    /// write. Returns `None` for a first reading. Call this before the new reading is recorded in
    /// `self.replay`.
    pub(super) fn interval_since_last_reading(
        &self,
        log: Log,
        seen: Observation<'_>,
    ) -> Option<Interval> {
        let until = match log {
            Log::AuditLog => seen.cluster.aws_auth.at(),
            Log::Cloudtrail => seen.cluster.entries.at().or(seen.cluster.details.at()),
        }?;
        let since = self.replay.known_to(log)?.min(before(until, SignedDuration::from_millis(1)));
        Some(Interval { log, since, until })
    }

    /// Notes that a log may name the author of a change. A `topic` of `None` means a revision of
    /// aws-auth.
    pub(super) fn await_author(
        &mut self,
        topic: Option<Topic>,
        between: Option<Interval>,
        seen_at: Timestamp,
    ) {
        let pending = between.map(|between| PendingAuthor { topic, seen_at, between, found: None });
        self.replay.pending_authors.extend(pending);
    }
}
