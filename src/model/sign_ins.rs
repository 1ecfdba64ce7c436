//! What a cluster's authenticator log shows: each caller's last sign-in, and the time searched.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::text_safety::clip;
use super::{Principal, PrincipalKey, is_default};

/// Nodes and EKS's own components are nearly all of the log, so the search leaves them out.
pub(crate) const UNSEARCHED_USERNAMES: [&str; 2] = ["system:node:", "eks:"];
/// As long as IAM keeps a role's last use.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_NAME_BYTES: usize = 300;
const MAX_GROUPS: usize = 32;

pub(crate) fn is_searched_username(username: &str) -> bool {
    !UNSEARCHED_USERNAMES.iter().any(|prefix| username.starts_with(prefix))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SignInLog {
    pub unused_after: SignedDuration,
    /// All between these two has been searched.
    pub from: Timestamp,
    pub to: Timestamp,
    /// Later than `from` if the log starts later, or was off for a while.
    pub logged_since: Timestamp,
    /// The last line that may be a sign-in and could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable_at: Option<Timestamp>,
    /// How many seconds of a slow log one query can cover.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<u32>,
    pub callers: BTreeMap<PrincipalKey, LastSignIn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastSignIn {
    /// A role has no path here.
    pub caller: Principal,
    pub at: Timestamp,
    pub username: String,
    pub groups: Vec<String>,
    /// For an Identity Center role, the last sign-in under each username. The key is a digest,
    /// since a username holds a person's name.
    #[serde(default, skip_serializing_if = "is_default")]
    usernames: BTreeMap<String, Timestamp>,
}

fn digest(username: &str) -> String {
    hex::encode(&Sha256::digest(username.to_lowercase())[..6])
}

impl LastSignIn {
    pub(crate) fn new(caller: Principal, at: Timestamp, username: &str, groups: &[String]) -> Self {
        let short = |name: &str| clip(name, MAX_NAME_BYTES);
        Self {
            usernames: caller
                .permission_set()
                .map(|_| (digest(username), at))
                .into_iter()
                .collect(),
            caller,
            at,
            username: short(username),
            groups: groups.iter().take(MAX_GROUPS).map(|group| short(group)).collect(),
        }
    }

    pub(crate) fn under(&self, username: &str) -> Option<Timestamp> {
        self.usernames.get(&digest(username)).copied()
    }

    /// Adds this sign-in to those of its caller, in any order of time.
    pub(crate) fn add_to(mut self, callers: &mut BTreeMap<PrincipalKey, Self>) {
        let key = self.caller.key();
        if let Some(mut other) = callers.remove(&key) {
            if other.at > self.at {
                std::mem::swap(&mut self, &mut other);
            }
            if other.usernames.len() > self.usernames.len() {
                std::mem::swap(&mut self.usernames, &mut other.usernames);
            }
            for (username, at) in other.usernames {
                let last = self.usernames.entry(username).or_insert(at);
                *last = at.max(*last);
            }
        }
        callers.insert(key, self);
    }
}

impl SignInLog {
    /// With nothing searched yet.
    pub(crate) fn starting_at(at: Timestamp, unused_after: SignedDuration) -> Self {
        let (unreadable_at, window, callers) = Default::default();
        Self { unused_after, from: at, to: at, logged_since: at, unreadable_at, window, callers }
    }

    /// The start of the period for which access has to be unused.
    pub(crate) fn period_start(&self) -> Timestamp {
        self.to.checked_sub(self.unused_after).unwrap_or(Timestamp::MIN)
    }

    /// From when on the log shows every sign-in. `None` if it shows no time at all.
    pub(crate) fn complete_since(&self) -> Option<Timestamp> {
        let since = self.unreadable_at.map_or(self.logged_since, |at| at.max(self.logged_since));
        (since < self.to).then_some(since)
    }

    pub(crate) fn expire(&mut self) {
        let (to, kept_for) = (self.to, KEPT_FOR.max(self.unused_after));
        self.callers.retain(|_, last| {
            last.usernames.retain(|_, at| to.duration_since(*at) <= kept_for);
            to.duration_since(last.at) <= kept_for
        });
        // Or an expired sign-in would read as none.
        let oldest = to.checked_sub(kept_for).unwrap_or(Timestamp::MIN);
        (self.from, self.logged_since) = (self.from.max(oldest), self.logged_since.max(oldest));
    }

    /// Whether it is at least as recent as `other`, and then reaches at least as far back.
    pub(crate) fn supersedes(&self, other: &Self) -> bool {
        (self.to, other.from) >= (other.to, self.from)
    }
}
