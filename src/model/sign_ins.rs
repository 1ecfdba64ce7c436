//! What a cluster's authenticator log shows: each caller's last sign-in, and which period has been
//! searched.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::text_safety::clip;
use super::{Principal, PrincipalKey, is_default};

/// The search leaves out usernames with these prefixes, because the sign-ins of nodes and of EKS's
/// own components make up nearly all of the log.
pub(crate) const UNSEARCHED_USERNAMES: [&str; 2] = ["system:node:", "eks:"];
/// A sign-in is kept for 400 days, which is as long as IAM keeps a role's last use.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_NAME_BYTES: usize = 300;
const MAX_GROUPS: usize = 32;

pub(crate) fn is_searched_username(username: &str) -> bool {
    !UNSEARCHED_USERNAMES.iter().any(|prefix| username.starts_with(prefix))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SignInLog {
    /// This is `None` if the log is read only for the sign-ins of emergency roles.
    pub unused_after: Option<SignedDuration>,
    /// The whole period between `from` and `to` has been searched.
    pub from: Timestamp,
    pub to: Timestamp,
    /// The log has been on without a break since this time. It is later than `from` if the log
    /// begins later, or was off for a while.
    pub logged_since: Timestamp,
    /// The time of the last line that may be a sign-in but could not be parsed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable_at: Option<Timestamp>,
    /// If searches of the log are slow, this is how many seconds of log one search can cover.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<u32>,
    pub callers: BTreeMap<PrincipalKey, LastSignIn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastSignIn {
    /// If the caller is a role, its path is missing.
    pub caller: Principal,
    pub at: Timestamp,
    pub username: String,
    pub groups: Vec<String>,
    /// The names of the latest sessions. They are looked up only for an emergency role, and for a
    /// caller that had been unused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sessions: Vec<String>,
    /// For an Identity Center role, this has the last sign-in under each username. The key is a
    /// hash of the username, because the username contains a person's name.
    #[serde(default, skip_serializing_if = "is_default")]
    usernames: BTreeMap<String, Timestamp>,
    /// The hash of each username's [`prefix`], under the same key. It shows which usernames came
    /// from another mapping.
    #[serde(default, skip_serializing_if = "is_default")]
    prefixes: BTreeMap<String, String>,
}

/// The last sign-ins of an Identity Center role under usernames that are no listed person's.
#[derive(Debug, Default)]
pub(crate) struct Unattributed {
    /// The username came from another mapping than today's, so it may have been anyone's.
    pub by_other_mapping: Option<Timestamp>,
    /// The username may have come from another mapping, or be that of someone who has left.
    pub by_unknown_mapping: Option<Timestamp>,
}

/// Returns a username up to its last `:` or `/`. A session name has neither, so the prefix comes
/// from the mapping.
fn prefix(username: &str) -> &str {
    username.trim_end_matches(|character| !matches!(character, ':' | '/'))
}

fn digest(username: &str) -> String {
    hex::encode(&Sha256::digest(username.to_lowercase())[..6])
}

impl LastSignIn {
    pub(crate) fn new(caller: Principal, at: Timestamp, username: &str, groups: &[String]) -> Self {
        let short = |name: &str| clip(name, MAX_NAME_BYTES);
        let key = caller.permission_set().map(|_| digest(username));
        Self {
            usernames: key.iter().map(|key| (key.clone(), at)).collect(),
            prefixes: key.into_iter().map(|key| (key, digest(prefix(username)))).collect(),
            caller,
            at,
            sessions: Vec::new(),
            username: short(username),
            groups: groups.iter().take(MAX_GROUPS).map(|group| short(group)).collect(),
        }
    }

    /// Returns the last sign-in under this username. Only Identity Center roles record that.
    pub(crate) fn under(&self, username: &str) -> Option<Timestamp> {
        self.usernames.get(&digest(username)).copied()
    }

    /// Finds the sign-ins under other usernames than the `known` ones. A username with the prefix
    /// of `template` is left out, because it is the session of someone else, such as a leaver.
    pub(crate) fn unattributed<'a>(
        &self,
        template: &str,
        known: impl Iterator<Item = &'a String>,
    ) -> Unattributed {
        let known: BTreeSet<_> = known.map(|username| digest(username)).collect();
        let own_prefix = digest(prefix(template));
        let mut found = Unattributed::default();
        for (key, at) in self.usernames.iter().filter(|(key, _)| !known.contains(*key)) {
            let last = match self.prefixes.get(key) {
                Some(other) if *other != own_prefix => &mut found.by_other_mapping,
                Some(_) if !prefix(template).is_empty() => continue,
                _ => &mut found.by_unknown_mapping,
            };
            *last = Some(*at).max(*last);
        }
        found
    }

    /// Merges this sign-in into its caller's record, and keeps the latest times. Sign-ins may be
    /// added in any order.
    pub(crate) fn add_to(mut self, callers: &mut BTreeMap<PrincipalKey, Self>) {
        let key = self.caller.key();
        if let Some(mut other) = callers.remove(&key) {
            if other.at >= self.at {
                std::mem::swap(&mut self, &mut other);
            }
            if other.usernames.len() > self.usernames.len() {
                std::mem::swap(&mut self.usernames, &mut other.usernames);
                std::mem::swap(&mut self.prefixes, &mut other.prefixes);
            }
            self.prefixes.extend(other.prefixes);
            for (username, at) in other.usernames {
                let last = self.usernames.entry(username).or_insert(at);
                *last = at.max(*last);
            }
        }
        callers.insert(key, self);
    }
}

impl SignInLog {
    /// Returns a log in which nothing has been searched yet.
    pub(crate) fn starting_at(at: Timestamp, unused_after: Option<SignedDuration>) -> Self {
        Self {
            unused_after,
            from: at,
            to: at,
            logged_since: at,
            unreadable_at: None,
            window: None,
            callers: BTreeMap::new(),
        }
    }

    /// Access counts as unused if it has had no sign-in since this time.
    pub(crate) fn period_start(&self) -> Timestamp {
        self.to.checked_sub(self.unused_after.unwrap_or_default()).unwrap_or(Timestamp::MIN)
    }

    /// Returns the time since which the log shows every sign-in, or `None` if there is no such
    /// period.
    pub(crate) fn complete_since(&self) -> Option<Timestamp> {
        let since = self.unreadable_at.map_or(self.logged_since, |at| at.max(self.logged_since));
        (since < self.to).then_some(since)
    }

    /// Drops the sign-ins that are older than both [`KEPT_FOR`] and `unused_after`.
    pub(crate) fn expire(&mut self) {
        let to = self.to;
        let kept_for = KEPT_FOR.max(self.unused_after.unwrap_or_default());
        self.callers.retain(|_, last| {
            last.usernames.retain(|_, at| to.duration_since(*at) <= kept_for);
            last.prefixes.retain(|key, _| last.usernames.contains_key(key));
            to.duration_since(last.at) <= kept_for
        });
        // Shorten the searched period too. Otherwise it would seem that a caller whose sign-in was
        // just dropped had not signed in during that period.
        let oldest = to.checked_sub(kept_for).unwrap_or(Timestamp::MIN);
        self.from = self.from.max(oldest);
        self.logged_since = self.logged_since.max(oldest);
    }

    /// Whether this log was searched to a later time than `other`. If both end at the same time,
    /// this one must reach at least as far back.
    pub(crate) fn supersedes(&self, other: &Self) -> bool {
        (self.to, other.from) >= (other.to, self.from)
    }
}
