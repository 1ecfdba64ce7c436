//! How a cluster's access differs from what was last accepted.
//!
//! A change is measured against the accepted access, not against the previous scan. So it stays
//! until it is undone, declared or acknowledged, however many scans see the same state.

mod attribution;
mod recorded;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub(crate) use recorded::RecordedAccess;
use serde::{Deserialize, Serialize};
pub(crate) use timeline::{Flip, Timeline, Topic};

use crate::access::{Access, Via};
use crate::drift::declared::Declared;
use crate::model::{Author, Cluster, Mode, Principal, PrincipalKey};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    accepted_mode: Mode,
    accepted: BTreeMap<PrincipalKey, RecordedAccess>,
    /// Until a source has been seen once, what it holds is a baseline and not a change.
    saw_rows: bool,
    /// The mode when the entries were last known. `None` makes them a baseline, as above.
    entries_seen_in: Option<Mode>,
    pub mode: Option<ModeChange>,
    pub principals: BTreeMap<PrincipalKey, PrincipalChange>,
    pub timeline: Timeline,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModeChange {
    pub from: Mode,
    pub to: Mode,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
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
    pub declared: Option<&'a Declared>,
    pub at: Timestamp,
}

/// The sources that differ from the last scan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ChangedSources {
    pub aws_auth: bool,
    pub entries_or_mode: bool,
}

impl Changes {
    pub(crate) fn starting_in(mode: Mode) -> Self {
        Self {
            accepted_mode: mode,
            accepted: BTreeMap::new(),
            saw_rows: false,
            entries_seen_in: None,
            mode: None,
            principals: BTreeMap::new(),
            timeline: Timeline::default(),
        }
    }

    pub(crate) fn observe(&mut self, seen: Observation<'_>) -> ChangedSources {
        let last_mode = self.mode.as_ref().map_or(self.accepted_mode, |change| change.to);
        let is_retired = |key: &PrincipalKey| {
            self.accepted.get(key).is_some_and(|recorded| recorded.is_retired(seen))
        };
        let mut changed = ChangedSources {
            aws_auth: self.timeline.observe_aws_auth(seen, is_retired),
            entries_or_mode: last_mode != seen.access.mode,
        };
        self.observe_mode(seen, last_mode);
        if seen.cluster.entries.current().is_err() {
            return changed;
        }
        let present = seen.access.principals().map(|who| who.principal.key());
        let known = self.accepted.keys().chain(self.principals.keys()).cloned();
        for key in present.chain(known).collect::<BTreeSet<_>>() {
            changed.entries_or_mode |= self.observe_principal(&key, seen);
        }
        let mode = seen.access.mode;
        if self.entries_seen_in.replace(mode) == Some(Mode::ConfigMap) && mode.uses_entries() {
            self.mark_creator(seen.at);
        }
        self.saw_rows |= seen.access.complete().is_ok();
        changed
    }

    fn observe_mode(&mut self, seen: Observation<'_>, last_mode: Mode) {
        let mode = seen.access.mode;
        if mode != last_mode {
            let what = format!("the mode went from {last_mode} to {mode}");
            self.timeline.record(seen.at, Topic::Mode, what);
            let from = self.accepted_mode;
            self.mode = Some(ModeChange { from, to: mode, seen_at: seen.at, author: None });
        }
        if mode == self.accepted_mode || seen.declared.and_then(Declared::mode) == Some(mode) {
            self.accept_mode();
        }
    }

    /// Returns whether the principal's access entry differs from the last scan.
    fn observe_principal(&mut self, key: &PrincipalKey, seen: Observation<'_>) -> bool {
        let before = self.accepted.get(key).cloned();
        let last =
            self.principals.get(key).map_or_else(|| before.clone(), |change| change.now.clone());
        let (before, last) = (before.as_ref(), last.as_ref());
        let who = seen.access.get(key);
        let recorded = who.and_then(|who| RecordedAccess::of(who, [last, before], seen));
        let now = recorded.as_ref();
        let Some(principal) = now.or(last).or(before).map(|s| s.principal.clone()) else {
            return false;
        };
        let via = |recorded: Option<&RecordedAccess>| recorded.map(|recorded| recorded.via);
        let is_first_row = !self.saw_rows && last.is_none() && via(now) == Some(Via::AwsAuth);
        if self.entries_seen_in.is_none() || is_first_row {
            self.accept(key, recorded);
            return false;
        }
        // With aws-auth unread, a principal without an entry may or may not have a row.
        let may_have_row = now.is_none() && seen.access.complete().is_err() && self.saw_rows;
        if may_have_row || recorded::may_be_routine(before, now, seen) {
            return false;
        }

        let rbac = seen.access.rbac.as_ref();
        let moved = recorded::differ(last, now, rbac);
        if moved || recorded::is_regrouped(last, now) {
            let describe_change = recorded::describe_change(&principal, last, now);
            self.timeline.record(seen.at, Topic::Principal(key.clone()), describe_change);
        }
        let entry_moved = moved
            && !RecordedAccess::same_grant(last, now)
            && [via(last), via(now)].contains(&Some(Via::AccessEntry));
        // Declared state says nothing of RBAC, so it cannot explain a change that RBAC alone made.
        let declared = seen.declared.filter(|_| !RecordedAccess::same_grant(before, now));
        // A binding that widens the accepted groups to match must not end a change that is open.
        let stays_open = self.principals.contains_key(key) && recorded::is_regrouped(before, now);
        if !(stays_open || recorded::differ(before, now, rbac))
            || recorded::is_routine(before, now, seen)
            || declared.is_some_and(|it| it.explains(&principal, who, via(before), seen.access))
        {
            self.accept(key, recorded);
        } else if let (false, Some(change)) = (moved, self.principals.get_mut(key)) {
            change.now = recorded;
        } else {
            let wiped = now.is_none() && via(before) == Some(Via::AwsAuth) && is_wiped(seen.access);
            let change = PrincipalChange {
                principal,
                before: before.cloned(),
                now: recorded,
                seen_at: seen.at,
                author: None,
                kind: if wiped { ChangeKind::AwsAuthWiped } else { ChangeKind::Ordinary },
            };
            self.principals.insert(key.clone(), change);
        }
        entry_moved
    }

    /// Turning entries on makes one for the hidden creator, which gains nothing by it.
    fn mark_creator(&mut self, at: Timestamp) {
        let mut new_admins = self.principals.values_mut().filter(|change| {
            change.seen_at == at && change.now.as_ref().is_some_and(RecordedAccess::is_like_creator)
        });
        if let (Some(only), None) = (new_admins.next(), new_admins.next()) {
            only.kind = ChangeKind::EntriesEnabled;
        }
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
                self.accept(&key, change.now);
            }
        }
    }
}

/// Gone or empty, as opposed to unparsable, which has a rule of its own.
fn is_wiped(access: &Access) -> bool {
    let aws_auth = access.live_aws_auth();
    aws_auth.is_some_and(|it| it.rows().next().is_none() && !timeline::is_unparsable(it))
}
