//! When a principal or a person last signed in to a cluster.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::template::fill_in;
use super::{Access, Existence, Grant, Via};
use crate::model::{LastSignIn, Mode, Principal, SignInLog, is_searched_username};

/// A log that is kept for exactly the period starts a little after the period does.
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
    /// `username` is that of the principal's mapping. A sign-in from before its role or user was
    /// created is that of an earlier one with the same name.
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
            None => self.none(),
        }
    }

    fn none(&self) -> LastUse {
        self.complete_since().map_or(LastUse::Unknown, LastUse::NoneSince)
    }

    /// Whether the log covers the whole period, and shows no sign-in in it.
    pub(crate) fn is_unused(&self, last: LastUse) -> bool {
        let start = self.period_start();
        let margin = RETENTION_MARGIN.min(self.unused_after / 20);
        self.complete_since().is_some_and(|since| since.duration_since(start) <= margin)
            && last != LastUse::Unknown
            && last.at().is_none_or(|at| at < start)
    }

    /// The last use of an Identity Center role by each person, which shows only in a username
    /// with the session's name. If none of them matches, that name is not theirs.
    pub(crate) fn last_uses_by(
        &self,
        role: &Principal,
        grant: &Grant,
        people: &[&str],
    ) -> Vec<LastUse> {
        let Some(last) = self.callers.get(&role.key()) else {
            let none = self.last_use(role, &Existence::Unknown, &grant.username);
            return vec![none; people.len()];
        };
        let template = fill_in(&grant.username, role);
        let seen = people.iter().map(|person| {
            let username = template
                .replace("{{SessionNameRaw}}", person)
                .replace("{{SessionName}}", &person.replace('@', "-"));
            last.under(&username).filter(|_| username != template)
        });
        let seen: Vec<_> = seen.collect();
        let otherwise =
            if seen.iter().any(Option::is_some) { self.none() } else { LastUse::Unknown };
        seen.into_iter().map(|at| at.map_or(otherwise, LastUse::At)).collect()
    }
}

/// A caller in the log for which no row or entry that was read is in effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unnamed {
    /// `mapAccounts` admits it.
    ByAccount,
    /// aws-auth, or the entries, were not read.
    ByUnreadSource,
    /// Nothing admits it now. It is the creator, or its mapping is gone.
    Unmapped,
}

impl LastSignIn {
    /// The authenticator has a built-in mapping for a cluster's creator.
    pub(crate) fn is_creator_in(&self, mode: Mode) -> bool {
        mode == Mode::ConfigMap
            && self.username == "kubernetes-admin"
            && self.groups.iter().any(|it| it == super::MASTERS)
    }

    /// What it was given then.
    pub(crate) fn grant(&self) -> Grant {
        let (username, groups) = (self.username.clone(), self.groups.iter().cloned().collect());
        Grant { username, groups, ..Grant::of_account(&self.caller) }
    }
}

impl Access {
    pub(crate) fn unnamed_callers<'a>(
        &'a self,
        log: &'a SignInLog,
    ) -> impl Iterator<Item = (&'a LastSignIn, Unnamed)> {
        log.callers.iter().filter(|(_, last)| !last.caller.is_service_linked()).filter_map(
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
