//! Works out when a principal or a person last signed in to a cluster.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::template::{Template, fill_in, for_person};
use super::{Access, Existence, Grant, Via};
use crate::model::{LastSignIn, Mode, Principal, SignInLog, Snapshot, is_searched_username};

/// How late a log may start and still count as covering the period. A log whose retention equals
/// the period always starts a little late.
const RETENTION_MARGIN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LastUse {
    /// The log was not read, covers no time, or cannot show these sign-ins.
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
            None => self.no_sign_in_after(None),
        }
    }

    /// `possible` is the last sign-in that may have been the caller's.
    fn no_sign_in_after(&self, possible: Option<Timestamp>) -> LastUse {
        let since = self.complete_since().map(|since| possible.map_or(since, |at| at.max(since)));
        since.filter(|since| *since < self.to).map_or(LastUse::Unknown, LastUse::NoneSince)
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
    /// unknown. The log also says nothing of the time in which the role had another username.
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
        if for_person(&template, "") == template {
            return vec![LastUse::Unknown; people.len()];
        }
        // The mapping may have changed between the two ways to write a session name.
        let raw = template.replace("{{SessionName}}", "{{SessionNameRaw}}");
        let usernames_of =
            |person: &&str| [for_person(&raw, person), for_person(&raw, &person.replace('@', "-"))];
        let usernames: Vec<_> = people.iter().map(usernames_of).collect();
        let last_under = |own: &[String; 2]| own.iter().filter_map(|name| last.under(name)).max();
        let seen: Vec<_> = usernames.iter().map(last_under).collect();
        let is_anyone_seen = seen.iter().any(Option::is_some);
        let others = last.unattributed(&template, usernames.iter().flatten());
        let session_name = Template::new("{{SessionNameRaw}}", role);
        let last_use = |(person, seen): (&&str, Option<Timestamp>)| match seen {
            Some(at) if seen >= others.by_other_mapping => LastUse::At(at),
            Some(_) => self.no_sign_in_after(others.by_other_mapping),
            // AWS does not say how Identity Center rewrites a name that STS would refuse.
            None if !is_anyone_seen || !session_name.matches(person) => LastUse::Unknown,
            None => self.no_sign_in_after(others.by_other_mapping.max(others.by_unknown_mapping)),
        };
        people.iter().zip(seen).map(last_use).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{NOW, days_ago, principal, role};

    const PEOPLE: [&str; 2] = ["jane@example.com", "omar@example.com"];

    /// Each sign-in is a username and its age in days. The log covers 90 days.
    fn last_uses(template: &str, sign_ins: &[(&str, i64)], people: &[&str]) -> Vec<LastUse> {
        let role = principal(&role("AWSReservedSSO_Admin_0123456789abcdef"));
        let mut log = SignInLog::starting_at(days_ago(90), None);
        log.to = NOW;
        for (username, days) in sign_ins {
            LastSignIn::new(role.clone(), days_ago(*days), username, &[]).add_to(&mut log.callers);
        }
        let grant = Grant { username: template.to_owned(), ..Grant::of_account(&role) };
        log.last_uses_by(&role, &grant, people)
    }

    fn at(days: i64) -> LastUse {
        LastUse::At(days_ago(days))
    }

    fn none_since(days: i64) -> LastUse {
        LastUse::NoneSince(days_ago(days))
    }

    #[test]
    fn the_time_under_another_username_says_nothing_about_a_person() {
        for prefix in ["sso:", "sso-", ""] {
            let template = format!("{prefix}{{{{SessionName}}}}");
            let jane = format!("{prefix}jane-example.com");
            for earlier in ["admin", "old:omar-example.com"] {
                let found = last_uses(&template, &[(earlier, 2), (&jane, 1)], &PEOPLE);
                assert_eq!(found, [at(1), none_since(2)], "{earlier}, then {template}");
            }
        }
        let there_and_back =
            [("sso:omar-example.com", 80), ("admin", 2), ("sso:jane-example.com", 1)];
        assert_eq!(last_uses("sso:{{SessionName}}", &there_and_back, &PEOPLE)[1], none_since(2));
    }

    #[test]
    fn a_leaver_or_another_spelling_hides_nobody() {
        let template = "sso:{{SessionName}}";
        let leaver = [("sso:jane-example.com", 5), ("sso:left-example.com", 1)];
        assert_eq!(last_uses(template, &leaver, &PEOPLE), [at(5), none_since(90)]);
        let raw = [("sso:jane-example.com", 5), ("sso:omar@example.com", 9)];
        assert_eq!(last_uses(template, &raw, &PEOPLE), [at(5), at(9)]);
    }

    #[test]
    fn a_name_that_cannot_be_a_session_name_has_an_unknown_last_use() {
        let long = "a".repeat(65);
        for name in ["o'neil@example.com", "zoé@example.com", "a_b.com#EXT#@example.com", &long] {
            let found =
                last_uses("sso:{{SessionName}}", &[("sso:jane", 3)], &["jane", name, "omar"]);
            assert_eq!(found, [at(3), LastUse::Unknown, none_since(90)], "{name}");
            assert_eq!(last_uses("sso:{{SessionName}}", &[], &[name]), [none_since(90)]);
        }
    }
}
