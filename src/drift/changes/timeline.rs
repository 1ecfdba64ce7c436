//! Records what happened to a cluster, and the earlier versions of its aws-auth. Every list has a
//! size limit, and `retention.rs` has those of the events.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Observation;
use super::rows::{Data, Rows};
use crate::model::text_safety::clip;
use crate::model::{Author, ConfigMap, Principal, PrincipalKey, is_default};
use crate::parse::aws_auth::{AwsAuth, Loss};
use crate::parse::log_event::Write;

/// An event's text and a flip's ARN are clipped to this length.
const MAX_TEXT_BYTES: usize = 2_000;
const MAX_NAME_BYTES: usize = 300;
const MAX_REVISIONS: usize = 20;
/// The revisions may take up this much together. The last two stay whatever their size, so that an
/// edit can always be rolled back.
const MAX_REVISION_BYTES: usize = 2 << 20;
const MAX_FLIPS: usize = 500;
const FLIP_WINDOW: SignedDuration = SignedDuration::from_hours(7 * 24);

/// One cluster's history. Each list is oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub events: Vec<Event>,
    pub revisions: Vec<Revision>,
    pub flips: Vec<Flip>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub coverage: Coverage,
}

/// How far back a timeline is complete.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    /// The time of the first scan.
    pub began_at: Option<Timestamp>,
    /// The time of the latest change of access that was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_until: Option<Timestamp>,
    /// The time of the latest routine event that was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routine_dropped_until: Option<Timestamp>,
    /// When a scan last gave up on searching a log, and so may have missed an edit that was undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsearched_until: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub seen_at: Timestamp,
    pub topic: Topic,
    pub what: String,
    pub author: Option<Author>,
    /// This is set if the next summary counts the event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet: Option<QuietEvent>,
    /// Whether the event changes no person's or pipeline's access, as with a new node group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_routine: bool,
}

/// Something that got no message of its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct QuietEvent {
    pub kind: QuietKind,
    /// The name of the namespace, role or person, or the headline of the change.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum QuietKind {
    /// A change that was waiting for the summary has been undone.
    UndoneChange,
    /// A person got a role that has a route to admin, or that administers an account.
    PersonGainedRoute,
    NewNamespace,
    NodeRoleReplaced,
    TrustedChange,
    /// AWS added or removed the standard grant of its nodes or services.
    AwsGrant,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Topic {
    Mode,
    Principal(PrincipalKey),
    /// What the auditor itself did or concluded.
    #[serde(rename = "remark")]
    Note,
}

/// One version of aws-auth that a scan saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub number: u32,
    pub seen_at: Timestamp,
    /// This is `None` if the cluster had no aws-auth.
    pub config_map: Option<ConfigMap>,
    pub author: Option<Author>,
    /// Whether no scan could compare this revision with the accepted access, because the access
    /// entries were unread.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_uncompared: bool,
}

/// The addition or removal of one aws-auth row. A scan and the audit log may both record the same
/// flip.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flip {
    /// The row's ARN, in lower case.
    pub arn: String,
    pub added: bool,
    pub seen_at: Timestamp,
    /// The time of the logged write, or of the reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    pub author: Option<Author>,
}

impl Event {
    fn new(seen_at: Timestamp, topic: Topic, what: &str, author: Option<Author>) -> Self {
        let what = clip(what, MAX_TEXT_BYTES);
        Self { seen_at, topic, what, author, quiet: None, is_routine: false }
    }
}

impl Flip {
    pub(crate) fn time(&self) -> Timestamp {
        self.at.unwrap_or(self.seen_at)
    }
}

impl Revision {
    pub(crate) fn data(&self) -> Option<&Data> {
        self.config_map.as_ref().map(|config_map| &config_map.data)
    }

    pub(crate) fn rows(&self, partition: &str) -> Rows {
        self.data().map(|data| Rows::parse(data, partition)).unwrap_or_default()
    }

    fn size(&self) -> usize {
        serde_json::to_vec(&self.config_map).map_or(0, |stored| stored.len())
    }
}

impl Timeline {
    pub(crate) fn record(&mut self, seen_at: Timestamp, topic: Topic, what: &str) {
        self.record_with(seen_at, topic, what, None);
    }

    pub(super) fn record_by(&mut self, seen_at: Timestamp, what: &str, write: &Write) {
        self.record_with(seen_at, Topic::Note, what, Some(write.author()));
    }

    pub(super) fn record_with(
        &mut self,
        seen_at: Timestamp,
        topic: Topic,
        what: &str,
        author: Option<Author>,
    ) {
        self.events.push(Event::new(seen_at, topic, what, author));
    }

    /// Records a note that is about no change of access.
    pub(crate) fn record_routine(&mut self, seen_at: Timestamp, what: &str) {
        self.record(seen_at, Topic::Note, what);
        self.mark_last_routine(true);
    }

    /// Says whether the event that was just recorded is routine.
    pub(super) fn mark_last_routine(&mut self, is_routine: bool) {
        if let Some(last) = self.events.last_mut() {
            last.is_routine = is_routine;
        }
    }

    /// Returns the timeline for a new cluster of the same name. The revisions are left out, because
    /// nobody should roll back to another cluster's aws-auth.
    pub(crate) fn for_successor(mut self, at: Timestamp, partition: &str) -> Self {
        self.keep_revisions(0, partition);
        self.flips.clear();
        self.record_routine(at, "the cluster was created again, and has a new baseline");
        self
    }

    /// Records a note that the next summary counts.
    pub(crate) fn record_quiet(
        &mut self,
        seen_at: Timestamp,
        what: &str,
        kind: QuietKind,
        name: &str,
    ) {
        self.record(seen_at, Topic::Note, what);
        self.count_last(kind, name);
    }

    /// Has the next summary count the event that was just recorded.
    pub(super) fn count_last(&mut self, kind: QuietKind, name: &str) {
        if let Some(last) = self.events.last_mut() {
            last.quiet = Some(QuietEvent { kind, name: clip(name, MAX_NAME_BYTES) });
        }
    }

    /// Shortens each event to the limit that new events have.
    pub(crate) fn clip_events(&mut self) {
        for event in self.events.iter_mut().filter(|event| event.what.len() > MAX_TEXT_BYTES) {
            event.what = clip(&event.what, MAX_TEXT_BYTES);
        }
    }

    pub(super) fn record_flip(
        &mut self,
        arn: &str,
        added: bool,
        at: Timestamp,
        seen_at: Timestamp,
        author: Option<Author>,
    ) {
        let flip = Flip { arn: clip(arn, MAX_TEXT_BYTES), added, seen_at, at: Some(at), author };
        let position = self.flips.partition_point(|known| known.time() <= at);
        self.flips.insert(position, flip);
        keep_last(&mut self.flips, MAX_FLIPS);
    }

    /// Returns the revision that was added by the scan that began `at`, unless that revision is the
    /// baseline.
    pub(crate) fn new_revision(&self, at: Timestamp) -> Option<&Revision> {
        self.revisions.last().filter(|revision| revision.seen_at == at && revision.number > 1)
    }

    /// Returns the flips of one row, without repeats. If a scan and the audit log both recorded a
    /// flip, the log's record is used, because it names the author.
    pub(crate) fn flips_of(&self, arn: &str) -> Vec<&Flip> {
        let all: Vec<_> = self.flips.iter().filter(|flip| flip.arn == arn).collect();
        let is_logged = |flip: &&&Flip| flip.author.as_ref().is_some_and(Author::is_from_a_log);
        let repeats = all.chunk_by(|first, next| first.added == next.added);
        repeats.filter_map(|same| same.iter().find(is_logged).or(same.first()).copied()).collect()
    }

    /// Records a new revision if aws-auth differs from the last one, and returns whether it did
    /// differ. EKS removes a row together with its nodes, so the removal of a row that
    /// `is_unused_aws_grant` is not a flip and does not count towards `edit-war`.
    pub(super) fn observe_aws_auth(
        &mut self,
        seen: Observation<'_>,
        is_unused_aws_grant: impl Fn(&PrincipalKey) -> bool,
    ) -> bool {
        self.flips.retain(|flip| seen.at.duration_since(flip.seen_at) < FLIP_WINDOW);
        let (Ok(config_map), Ok(_)) = (seen.cluster.aws_auth.live_or_copy(), &seen.access.aws_auth)
        else {
            return false;
        };
        let mut revision = Revision {
            number: 1,
            seen_at: seen.at,
            config_map: config_map.cloned(),
            author: None,
            is_uncompared: seen.cluster.entries.live().is_err(),
        };
        let Some(last) = self.revisions.last_mut() else {
            self.revisions.push(revision);
            return false;
        };
        if last.data() == revision.data() {
            last.config_map = revision.config_map;
            last.is_uncompared &= revision.is_uncompared;
            return false;
        }
        revision.number = last.number.saturating_add(1);
        revision.author = config_map.and_then(|config_map| {
            let is_changed = |key: &&String| {
                last.data().and_then(|data| data.get(*key)) != config_map.data.get(*key)
            };
            let writers = config_map
                .data
                .keys()
                .filter(is_changed)
                .filter_map(|key| config_map.last_writer(key));
            writers.max_by_key(|writer| writer.time).map(Author::from)
        });
        let partition = &seen.cluster.arn.partition;
        let old = last.rows(partition);
        let new = revision.rows(partition);
        let at = seen.cluster.aws_auth.at().unwrap_or(seen.at);
        for (arn, added) in old.flips(&new).filter(|_| seen.access.mode.uses_aws_auth()) {
            if added || !arn.parse().is_ok_and(|role: Principal| is_unused_aws_grant(&role.key())) {
                self.record_flip(arn, added, at, seen.at, revision.author.clone());
            }
        }
        self.revisions.push(revision);
        let mut bytes = 0;
        let fitting = self.revisions.iter().rev().take(MAX_REVISIONS).take_while(|revision| {
            bytes += revision.size();
            bytes <= MAX_REVISION_BYTES
        });
        self.keep_revisions(fitting.count().max(2), partition);
        true
    }

    /// Drops all but the last revisions. An edit can be described only while the revision before it
    /// is kept, so each one that is not routine becomes an event.
    fn keep_revisions(&mut self, count: usize, partition: &str) {
        let dropped = self.revisions.len().saturating_sub(count);
        for pair in self.revisions.windows(2).take(dropped) {
            let (old, new) = (pair[0].rows(partition), pair[1].rows(partition));
            if old.changes_only_nodes(&new) {
                continue;
            }
            let Revision { seen_at, ref author, .. } = pair[1];
            let what = format!("aws-auth changed: {}", old.describe_all(&new).join("; "));
            let event = Event::new(seen_at, Topic::Note, &what, author.clone());
            self.events.insert(self.events.partition_point(|it| it.seen_at < seen_at), event);
        }
        self.revisions.drain(..dropped);
    }
}

pub(super) fn is_unparsable(aws_auth: &AwsAuth) -> bool {
    aws_auth.problems.iter().any(|problem| problem.loss == Loss::WholeKey)
}

pub(super) fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
