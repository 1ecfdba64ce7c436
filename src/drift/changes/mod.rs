//! How a cluster's access differs from what was last accepted.
//!
//! A change is measured against the accepted access, not against the previous scan. So it stays
//! until it is undone, declared or acknowledged, however many scans see the same state.

mod admission;
mod assumers;
mod attribution;
mod bindings;
mod presence;
mod principals;
mod recorded;
mod replay;
mod rollback;
mod routine;
mod rows;
mod timeline;
mod transient;
mod trust;

use std::collections::BTreeMap;

use self::trust::TrustCheck;
pub(crate) use admission::Admission;
pub(crate) use assumers::RoleTrust;
use jiff::Timestamp;
pub(crate) use recorded::{RecordedAccess, RouteToAdmin};
pub(crate) use replay::{
    ENTRY_PROPAGATION, Log, LogQuery, Logs, ReplayInputs, Search, Span, after, before,
};
pub(crate) use rollback::Rollback;
pub(crate) use rows::Rows;
use serde::{Deserialize, Serialize};
pub(crate) use timeline::{Flip, Revision, Timeline, Topic};
pub(crate) use transient::{Transient, TransientGrant};

use self::bindings::BindingStore;
use self::presence::Presence;
use self::recorded::Validity;
use self::replay::Replay;
use crate::access::{Access, Admin, ClusterAnalysis, Difference, RbacIndex, Routes, Via};
use crate::drift::declared::Declared;
use crate::model::{
    Author, CLOCK_SKEW, Cluster, Mode, Principal, PrincipalKey, Snapshot, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    accepted_mode: Mode,
    accepted: BTreeMap<PrincipalKey, RecordedAccess>,
    /// Until a source has been seen once, what it holds is a baseline and not a change.
    saw_rows: bool,
    /// Together with the rows, which is what it takes to see the callers of `mapAccounts`.
    #[serde(default, skip_serializing_if = "is_default")]
    saw_rbac: bool,
    /// The mode when the entries were last known. `None` makes them a baseline, as above.
    entries_seen_in: Option<Mode>,
    pub mode: Option<ModeChange>,
    pub principals: BTreeMap<PrincipalKey, PrincipalChange>,
    pub timeline: Timeline,
    #[serde(default, skip_serializing_if = "BindingStore::is_empty")]
    bindings: BindingStore,
    /// The highest [`PrincipalChange::sequence`] so far.
    #[serde(default, skip_serializing_if = "is_default")]
    sequence: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    replay: Replay,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transients: BTreeMap<PrincipalKey, Transient>,
    /// The last write to aws-auth whose content no log or scan shows, with its sequence number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlogged: Option<(Author, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admissions: BTreeMap<PrincipalKey, Admission>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub presence: Presence,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role_trust: BTreeMap<PrincipalKey, RoleTrust>,
    /// The last reading of Identity Center whose changes are in the timeline.
    #[serde(default, skip_serializing_if = "is_default")]
    people_seen_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModeChange {
    pub from: Mode,
    pub to: Mode,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PrincipalChange {
    pub principal: Principal,
    pub before: Option<RecordedAccess>,
    pub now: Option<RecordedAccess>,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(rename = "occasion")]
    pub kind: ChangeKind,
    /// Rises whenever the access moves further from the accepted one, which is a new alert.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
}

/// What else happened in the scan that first saw a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChangeKind {
    Ordinary,
    /// aws-auth was gone or empty, and this principal's row with it.
    AwsAuthWiped,
    /// Access entries were turned on, and this is the one new admin: probably the creator.
    EntriesEnabled,
}

/// One scan's view of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Observation<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub routes: Routes<'a>,
    pub fleet: &'a Snapshot,
    pub declared: Option<&'a Declared>,
    pub at: Timestamp,
}

impl<'a> Observation<'a> {
    pub(crate) fn new(analysis: &'a ClusterAnalysis<'a>, declared: Option<&'a Declared>) -> Self {
        Self {
            cluster: analysis.cluster(),
            access: analysis.access(),
            routes: analysis.routes(),
            fleet: analysis.trust.fleet,
            declared,
            at: analysis.trust.fleet.taken_at,
        }
    }
}

impl PrincipalChange {
    pub(crate) fn is_trusted(&self) -> bool {
        self.trust.as_ref().is_some_and(|trust| trust.is_proved)
    }

    /// The log that has its write. `None` if only RBAC or IAM changed.
    pub(crate) fn log(&self, mode: Mode) -> Option<Log> {
        log_of(self.before.as_ref(), self.now.as_ref(), mode)
    }
}

impl Changes {
    pub(crate) fn starting_in(mode: Mode) -> Self {
        Self {
            accepted_mode: mode,
            accepted: BTreeMap::new(),
            saw_rows: false,
            saw_rbac: false,
            entries_seen_in: None,
            mode: None,
            principals: BTreeMap::new(),
            timeline: Timeline::default(),
            bindings: BindingStore::default(),
            sequence: 0,
            replay: Replay::default(),
            transients: BTreeMap::new(),
            unlogged: None,
            admissions: BTreeMap::new(),
            presence: Presence::default(),
            role_trust: BTreeMap::new(),
            people_seen_at: None,
        }
    }

    /// Compares one scan's readings with the accepted access. [`Self::replay`] adds the logs.
    pub(crate) fn observe(&mut self, seen: Observation<'_>) {
        let is_unused_aws_grant = |key: &PrincipalKey| {
            self.accepted.get(key).is_some_and(|recorded| recorded.is_unused_aws_grant(seen))
        };
        let is_edited = self.timeline.observe_aws_auth(seen, is_unused_aws_grant);
        let mut hint = None;
        if is_edited {
            self.await_author(None, self.between(Log::AuditLog, seen), seen.at);
            hint = self.timeline.revisions.last().and_then(|revision| revision.author.clone());
        }
        self.observe_mode(seen);
        if seen.cluster.entries.current().is_ok() {
            self.observe_principals(seen, hint.as_ref());
            self.replay.entries.observe(seen.cluster);
            self.presence.observe(seen);
        }
        let replaced = self.timeline.revisions.iter().nth_back(1).filter(|_| is_edited);
        if seen.access.aws_auth.is_ok() {
            self.replay.rows.observe(seen.cluster, replaced);
        }
        self.observe_sign_in(seen);
    }

    /// For times that a run with a wrong clock recorded.
    pub(crate) fn forget_future(&mut self, now: Timestamp) {
        let latest = after(now, CLOCK_SKEW);
        self.replay.rows.forget_future(latest);
        self.replay.entries.forget_future(latest);
    }

    fn observe_mode(&mut self, seen: Observation<'_>) {
        let (last_mode, mode) = (self.last_mode(), seen.access.mode);
        if mode != last_mode {
            let what = format!("the mode went from {last_mode} to {mode}");
            self.timeline.record(seen.at, Topic::Mode, &what);
            let from = self.accepted_mode;
            let between = self.between(Log::Cloudtrail, seen);
            self.await_author(Some(Topic::Mode), between, seen.at);
            let trust = TrustCheck::after(self.mode.take().map(|open| open.trust), between);
            self.mode = Some(ModeChange { from, to: mode, seen_at: seen.at, author: None, trust });
        }
        if mode == self.accepted_mode || seen.declared.and_then(Declared::mode) == Some(mode) {
            self.accept_mode();
        }
    }

    pub(crate) fn difference(
        &self,
        before: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        today: Option<&RbacIndex>,
    ) -> Difference {
        RecordedAccess::difference(before, now, &self.bindings, today)
    }

    /// With RBAC unread, records no admin, so that an admin who shows later is a change.
    fn unknown_admin_as_no(&self, mut recorded: Option<RecordedAccess>) -> Option<RecordedAccess> {
        if let Some(it) = recorded.as_mut().filter(|it| self.saw_rbac && it.admin == Admin::Unknown)
        {
            it.admin = Admin::No;
        }
        recorded
    }

    /// For a state that does not yet record which grants have no effect.
    pub(crate) fn mark_inactive(&mut self, key: &PrincipalKey) {
        let latest = match self.principals.get_mut(key) {
            Some(change) => change.now.as_mut(),
            None => self.accepted.get_mut(key),
        };
        if let Some(recorded) = latest {
            recorded.validity = Validity::Inactive;
        }
    }

    /// The access that was last accepted, or that a trusted writer has set since.
    pub(crate) fn accepted(&self, key: &PrincipalKey) -> Option<&RecordedAccess> {
        match self.principals.get(key).filter(|it| it.is_trusted()) {
            Some(trusted) => trusted.now.as_ref(),
            None => self.accepted.get(key),
        }
    }

    pub(crate) fn last_mode(&self) -> Mode {
        self.mode.as_ref().map_or(self.accepted_mode, |change| change.to)
    }

    fn accept(&mut self, key: &PrincipalKey, recorded: Option<RecordedAccess>) {
        self.principals.remove(key);
        match recorded {
            Some(recorded) => self.accepted.insert(key.clone(), recorded),
            None => self.accepted.remove(key),
        };
    }

    pub(crate) fn accept_mode(&mut self) {
        if let Some(change) = self.mode.take() {
            self.accepted_mode = change.to;
        }
    }

    /// Accepts, as last seen, the changes that `chosen` picks.
    pub(crate) fn accept_where(&mut self, chosen: impl Fn(&PrincipalChange) -> bool) {
        let changes = self.principals.iter().filter(|(_, change)| chosen(change));
        for key in changes.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if let Some(change) = self.principals.remove(&key) {
                self.accept(&key, self.unknown_admin_as_no(change.now));
            }
        }
    }
}

fn log_of(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    mode: Mode,
) -> Option<Log> {
    let has_entry = [before, now].into_iter().flatten().any(|it| it.via == Via::AccessEntry);
    let log = if has_entry || !mode.uses_aws_auth() { Log::Cloudtrail } else { Log::AuditLog };
    (!RecordedAccess::same_grant(before, now)).then_some(log)
}
