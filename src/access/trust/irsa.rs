//! Decides which service accounts a trust policy's pattern for an OIDC subject admits.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::callers::{Callers, PolicyContext};
use super::trustee::Trustee;
use crate::access::iam::pattern::{covers, overlap};
use crate::model::{SERVICE_ACCOUNT, service_account_username};
use crate::parse::iam_policy::Condition;

/// A subject that can be split in more ways than this is left as an undecided condition.
const MOST_SPLITS: usize = 16;

/// The service accounts whose namespace and name match these patterns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::access) struct ServiceAccounts {
    pub namespace: String,
    pub name: String,
}

impl ServiceAccounts {
    pub(in crate::access) fn username(&self) -> String {
        service_account_username(&self.namespace, &self.name)
    }

    /// Narrows the set to a namespace or pattern, and perhaps to one name. Where no single pattern
    /// describes both sets, the result is the wider one.
    pub(in crate::access) fn within(&self, scope: &str, name: Option<&str>) -> Option<Self> {
        let fits = overlap(scope, &self.namespace) && name.is_none_or(|it| overlap(&self.name, it));
        fits.then(|| Self {
            namespace: if covers(scope, &self.namespace) { &self.namespace } else { scope }.into(),
            name: name.unwrap_or(&self.name).into(),
        })
    }
}

impl Trustee {
    /// Returns sets that together hold every service account which the trustee's subject matches.
    pub(in crate::access) fn service_accounts(&self) -> Vec<ServiceAccounts> {
        let Callers::Oidc { subject, .. } = &self.callers else { return Vec::new() };
        let pattern: Vec<_> = subject.chars().dedup_by(|a, b| (*a, *b) == ('*', '*')).collect();
        let ends = offsets_after(&pattern, SERVICE_ACCOUNT).into_iter();
        let all: Vec<_> =
            ends.flat_map(|at| splits(&pattern[at..])).take(MOST_SPLITS + 1).collect();
        if all.len() > MOST_SPLITS {
            return vec![ServiceAccounts { namespace: "*".into(), name: "*".into() }];
        }
        all.into_iter().unique().collect()
    }

    /// Whether a condition on the subject is left, besides the trustee's own pattern.
    pub(in crate::access) fn tests_subject(&self) -> bool {
        let mut conditions = self.requires.iter().chain(self.unless.iter().flatten());
        conditions.any(|condition| self.callers.is_identity(condition))
    }

    /// Narrows the trustee to some service accounts. If it admits only part of them, a condition on
    /// the subject stays undecided. Returns `None` if it admits none of them.
    pub(super) fn for_service_accounts(
        &self,
        accounts: &ServiceAccounts,
        context: PolicyContext<'_>,
    ) -> Option<Self> {
        let Callers::Oidc { issuer, subject } = &self.callers else { return None };
        let own = Condition::new("StringLike", &format!("{issuer}:sub"), vec![subject.clone()]);
        let callers = Callers::Oidc { issuer: issuer.clone(), subject: accounts.username() };
        let mut trustee = Self { callers: callers.clone(), ..self.clone() };
        trustee.requires.push(own);
        trustee.limited_to(callers, context)
    }
}

/// Returns each offset at which the pattern can go on, once it has matched the text.
fn offsets_after(pattern: &[char], text: &str) -> BTreeSet<usize> {
    text.chars().fold(BTreeSet::from([0]), |offsets, letter| {
        let is_star = |at: &usize| pattern.get(*at) == Some(&'*');
        let stars = offsets.iter().copied().filter(is_star);
        let others = offsets.iter().map(|at| at + usize::from(is_star(at)));
        let matching =
            others.filter(|at| pattern.get(*at).is_some_and(|it| [letter, '?'].contains(it)));
        stars.chain(matching.map(|at| at + 1)).collect()
    })
}

/// Lists the ways in which a pattern can match `NAMESPACE:NAME`. Neither part has a colon.
fn splits(pattern: &[char]) -> impl Iterator<Item = ServiceAccounts> {
    let colons = pattern.iter().filter(|letter| **letter == ':').count();
    pattern.iter().enumerate().filter_map(move |(at, letter)| {
        let (namespace, name) = match (letter, colons) {
            (':', 1) | ('?', 0) => (&pattern[..at], &pattern[at + 1..]),
            ('*', 0) => (&pattern[..=at], &pattern[at..]),
            _ => return None,
        };
        (!namespace.is_empty() && !name.is_empty()).then(|| ServiceAccounts {
            namespace: namespace.iter().collect(),
            name: name.iter().collect(),
        })
    })
}

#[cfg(test)]
mod tests {
    use wildmatch::WildMatch;

    use super::*;

    #[test]
    fn the_sets_hold_exactly_the_service_accounts_that_the_subject_matches() {
        let pieces = ["", "*", "?", ":", "a", "b"];
        let names = ["a", "b", "ab", "ba", "aa"];
        for start in [SERVICE_ACCOUNT, "system:*", "*", "*:"] {
            for rest in [pieces; 4].into_iter().multi_cartesian_product() {
                let subject = format!("{start}{}", rest.concat());
                let callers = Callers::Oidc { issuer: "issuer".into(), subject: subject.clone() };
                let (requires, unless) = Default::default();
                let sets =
                    Trustee { callers, requires, unless, is_delegated: false, is_bounded: false }
                        .service_accounts();
                let whole = WildMatch::new(&subject);
                for (namespace, name) in names.into_iter().cartesian_product(names) {
                    let is_held =
                        sets.iter().any(|set| set.within(namespace, Some(name)).is_some());
                    let username = format!("{SERVICE_ACCOUNT}{namespace}:{name}");
                    assert_eq!(is_held, whole.matches(&username), "{subject} {username}");
                }
            }
        }
    }
}
