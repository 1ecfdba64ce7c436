//! Works out when a principal or a person last signed in to a cluster.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::template::{fill_in, for_person};
use super::{Access, Existence, Grant, Via};
use crate::model::{LastSignIn, Mode, Principal, SignInLog, Snapshot, is_searched_username};

/// How late a log may start and still count as covering the period. A log whose retention equals
/// the period always starts a little late.
const RETENTION_MARGIN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LastUse {
    /// The log was not read, covers no time, or is not searched for this username.
    Unknown,
    NoneSince(Timestamp),
    At(Timestamp),
}

impl LastUse {
    pub(crate) fn at(self) -> Option<Timestamp> {
        if let Self::At(at) = self { Some(at) } else { None }
    }

    pub(crate) fn none_since(self) -> Option<Timestamp> {
        if let Self::NoneSince(since) = self { Some(since) } else { None }
    }
}

impl fmt::Display for LastUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(at) => write!(f, "last signed in on {}", at.strftime("%F")),
            Self::NoneSince(since) => write!(f, "no sign-in seen since {}", since.strftime("%F")),
            Self::Unknown => f.write_str("last sign-in unknown"),
        }
    }
}

impl SignInLog {
    /// Returns when the principal last signed in. `username` is the one in its mapping. A sign-in
    /// from before the role or user was created belongs to an earlier one of the same name, and is
    /// ignored.
    pub(crate) fn last_use(
        &self,
        principal: &Principal,
        existence: &Existence,
        username: &str,
    ) -> LastUse {
        let created =
            if let Existence::Exists(real) = existence { Some(real.created_at) } else { None };
        let last = self.callers.get(&principal.key()).filter(|last| Some(last.at) >= created);
        match last {
            _ if !is_searched_username(username) => LastUse::Unknown,
            Some(last) => LastUse::At(last.at),
            None => self.no_sign_in(),
        }
    }

    fn no_sign_in(&self) -> LastUse {
        self.complete_since().map_or(LastUse::Unknown, LastUse::NoneSince)
    }

    /// Whether the log covers the whole `unused_after` period, and `last` is not in that period.
    pub(crate) fn is_unused(&self, last: LastUse) -> bool {
        let Some(period) = self.unused_after else { return false };
        let start = self.period_start();
        let margin = RETENTION_MARGIN.min(period / 20);
        self.complete_since().is_some_and(|since| since.duration_since(start) <= margin)
            && last != LastUse::Unknown
            && last.at().is_none_or(|at| at < start)
    }

    /// Returns when each of `people` last signed in through an Identity Center role.
    ///
    /// The log shows the person only if the username contains the session name. If the role was
    /// used and nobody matches, its sessions are not named after these people, and every answer is
    /// unknown.
    pub(crate) fn last_uses_by(
        &self,
        role: &Principal,
        grant: &Grant,
        people: &[&str],
    ) -> Vec<LastUse> {
        let Some(last) = self.callers.get(&role.key()) else {
            let no_sign_in = self.last_use(role, &Existence::Unknown, &grant.username);
            return vec![no_sign_in; people.len()];
        };
        let template = fill_in(&grant.username, role);
        let seen = people.iter().map(|person| {
            let username = for_person(&template, person);
            last.under(&username).filter(|_| username != template)
        });
        let seen: Vec<_> = seen.collect();
        let otherwise =
            if seen.iter().any(Option::is_some) { self.no_sign_in() } else { LastUse::Unknown };
        seen.into_iter().map(|at| at.map_or(otherwise, LastUse::At)).collect()
    }
}

/// Why a caller appears in the sign-in log although no known row or entry is in effect for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unnamed {
    /// `mapAccounts` admits the caller.
    ByAccount,
    /// aws-auth or the access entries were not read.
    ByUnreadSource,
    /// No mapping admits the caller now. It is the cluster's creator, or its mapping was removed.
    Unmapped,
}

impl LastSignIn {
    /// Whether this sign-in used the authenticator's built-in mapping for the cluster's creator.
    pub(crate) fn is_creator_in(&self, mode: Mode) -> bool {
        mode == Mode::ConfigMap
            && self.username == "kubernetes-admin"
            && self.groups.iter().any(|group| group == super::MASTERS)
    }

    /// Returns the username and groups that the caller got at this sign-in.
    pub(crate) fn grant(&self) -> Grant {
        Grant {
            username: self.username.clone(),
            groups: self.groups.iter().cloned().collect(),
            ..Grant::of_account(&self.caller)
        }
    }
}

impl Access {
    /// Lists the callers in the log that no row or entry names, apart from service-linked roles.
    pub(crate) fn unnamed_callers<'a>(
        &'a self,
        log: &'a SignInLog,
        fleet: &'a Snapshot,
    ) -> impl Iterator<Item = (&'a LastSignIn, Unnamed)> {
        let is_service = |who| Existence::of(who, None, fleet).may_be_service_linked(who);
        log.callers.iter().filter(move |(_, last)| !is_service(&last.caller)).filter_map(
            |(key, last)| {
                let why = match self.get(key) {
                    Some(who) if who.configured().0 != Via::MapAccounts => return None,
                    _ if self.complete().is_err() => Unnamed::ByUnreadSource,
                    _ if self.maps_account(last.caller.account) => Unnamed::ByAccount,
                    _ => Unnamed::Unmapped,
                };
                Some((last, why))
            },
        )
    }
}
