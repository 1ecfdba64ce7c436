//! Notices when an emergency role, or an admin that had been unused, signs in.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Observation;
use super::timeline::{Timeline, Topic};
use crate::access::PrincipalAccess;
use crate::model::{LastSignIn, Principal, PrincipalKey, is_default};

/// A session signs in again every few minutes, and IAM ends it after twelve hours at the latest.
const LONGEST_SESSION: SignedDuration = SignedDuration::from_hours(12);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EmergencySignIns {
    /// The sign-ins before this time have been checked, or are older than the emergency roles.
    checked_to: Option<Timestamp>,
    /// Whether any run has had emergency roles. If so, a run without them leaves `checked_to`
    /// alone.
    #[serde(skip_serializing_if = "is_default")]
    has_had_roles: bool,
    /// The latest use by each caller. It is kept after `ack`, so that a session alerts only once.
    #[serde(skip_serializing_if = "is_default")]
    pub latest: BTreeMap<PrincipalKey, EmergencySignIn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct EmergencySignIn {
    pub caller: Principal,
    pub at: Timestamp,
    pub username: String,
    pub sessions: Vec<String>,
    /// Whether the caller was an unused admin, and is not an emergency role.
    pub was_unused: bool,
    /// The sequence number of the finding, or `None` once the finding is acknowledged.
    pub sequence: Option<u64>,
}

/// The callers whose sign-ins are worth an alert.
#[derive(Clone, Copy)]
pub(crate) struct Watched<'a> {
    /// This is `None` if the run's config lists no emergency roles.
    pub is_emergency_role: Option<&'a dyn Fn(&Principal) -> bool>,
    /// The principals that an earlier scan found unused.
    pub unused: &'a BTreeSet<PrincipalKey>,
}

impl EmergencySignIn {
    fn is_continued_by(&self, later: &LastSignIn) -> bool {
        later.at.duration_since(self.at) < LONGEST_SESSION
            && (self.sessions.is_empty()
                || later.sessions.iter().all(|it| self.sessions.contains(it)))
    }
}

impl EmergencySignIns {
    pub(super) fn forget_future(&mut self, latest: Timestamp) {
        self.checked_to.take_if(|at| *at > latest);
    }

    pub(crate) fn accept(&mut self, key: &PrincipalKey) {
        if let Some(known) = self.latest.get_mut(key) {
            known.sequence = None;
        }
    }

    /// `sequence` is the cluster's counter of changes.
    pub(super) fn observe(
        &mut self,
        seen: Observation<'_>,
        watched: Watched<'_>,
        sequence: &mut u64,
        timeline: &mut Timeline,
    ) {
        let has_roles = watched.is_emergency_role.is_some();
        self.has_had_roles |= has_roles;
        let since = *self.checked_to.get_or_insert(seen.at);
        if !self.has_had_roles {
            self.checked_to = Some(since.max(seen.at));
        }
        let Some(log) = seen.cluster.sign_in_log() else { return };
        for (key, last) in &log.callers {
            let is_emergency = watched.is_emergency_role.is_some_and(|is| is(&last.caller));
            let was_unused = !is_emergency
                && watched.unused.contains(key)
                && last.at >= log.period_start()
                && seen.access.get(key).is_some_and(PrincipalAccess::is_admin);
            let known = self.latest.get_mut(key);
            let is_unseen = known.as_ref().is_none_or(|known| last.at > known.at);
            if !is_unseen || !(was_unused || (is_emergency && last.at >= since)) {
                continue;
            }
            if let Some(known) = known.filter(|known| known.is_continued_by(last)) {
                known.at = last.at;
                if known.sessions.is_empty() {
                    known.sessions.clone_from(&last.sessions);
                }
                continue;
            }
            *sequence = sequence.saturating_add(1);
            let LastSignIn { caller, at, username, sessions, .. } = last.clone();
            timeline.record(
                seen.at,
                Topic::Note,
                &format!("{} signed in at {at:.0}", caller.short()),
            );
            let sequence = Some(*sequence);
            let sign_in = EmergencySignIn { caller, at, username, sessions, was_unused, sequence };
            self.latest.insert(key.clone(), sign_in);
        }
        self.latest.retain(|key, known| known.sequence.is_some() || log.callers.contains_key(key));
        if has_roles {
            self.checked_to = Some(since.max(log.to));
        }
    }
}
