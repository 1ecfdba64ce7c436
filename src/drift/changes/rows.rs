//! What one version of aws-auth grants, and how that differs from another.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::{Grant, StandardGrant, Via, winning_rows};
use crate::model::text_safety::{NAMES_SHOWN, some_of};
use crate::model::{Principal, PrincipalKey, PrincipalKind};
use crate::parse::aws_auth::{AwsAuth, Loss};

pub(super) type Data = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub(crate) struct Rows {
    /// The mapping of each principal. An account in `mapAccounts` is listed as its root user.
    pub grants: BTreeMap<PrincipalKey, Mapping>,
    /// The ARN of every row, working or not, in lower case.
    pub(super) arns: BTreeSet<String>,
    /// The data keys, such as `mapRoles`, from which no row loads.
    pub unparsable: BTreeSet<String>,
    /// Whether the parser stopped at a limit, so that the rows are unknown.
    pub(super) is_over_limit: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Mapping {
    pub principal: Principal,
    pub via: Via,
    pub grant: Grant,
}

impl Rows {
    pub(super) fn parse(data: &Data, partition: &str) -> Self {
        let Ok(aws_auth) = AwsAuth::parse(data) else {
            return Self { is_over_limit: true, ..Self::default() };
        };
        let accounts = aws_auth.accounts.iter().filter_map(|row| {
            let principal = Principal {
                partition: partition.to_owned(),
                account: row.account.parse().ok()?,
                kind: PrincipalKind::Root,
                path: String::new(),
                name: String::new(),
            };
            let grant = Grant::of_account(&principal);
            Some((principal.key(), Mapping { principal, via: Via::MapAccounts, grant }))
        });
        let rows = winning_rows(&aws_auth).into_iter().map(|(key, (principal, row))| {
            (key, Mapping { principal, via: Via::AwsAuth, grant: row.into() })
        });
        let lost = aws_auth.problems.iter().filter(|problem| problem.loss == Loss::WholeKey);
        Self {
            grants: accounts.chain(rows).collect(),
            arns: aws_auth.rows().map(|row| row.arn.to_lowercase()).collect(),
            unparsable: lost.map(|problem| problem.data_key.clone()).collect(),
            is_over_limit: false,
        }
    }

    pub(crate) fn grant(&self, key: &PrincipalKey) -> Option<&Grant> {
        self.grants.get(key).map(|mapping| &mapping.grant)
    }

    /// Returns the principals whose grant differs in `later`.
    pub(crate) fn altered<'a>(&'a self, later: &'a Self) -> BTreeSet<&'a PrincipalKey> {
        let all = self.grants.keys().chain(later.grants.keys());
        all.filter(|key| self.grant(key) != later.grant(key)).collect()
    }

    /// Whether `later` changes nothing but the standard rows of nodes.
    pub(crate) fn changes_only_nodes(&self, later: &Self) -> bool {
        let altered = self.altered(later).into_iter();
        let mut mappings = altered.flat_map(|key| [self, later].map(|rows| rows.grants.get(key)));
        self.unparsable == later.unparsable
            && mappings.all(|it| it.is_none_or(|it| is_only_for_nodes(&it.principal, &it.grant)))
    }

    /// Returns the ARN of each row that `later` adds (true) or removes (false). Returns none if
    /// either version has an unparsable key, because a typo hides every row of its key although
    /// nobody removed them.
    pub(super) fn flips<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = (&'a String, bool)> {
        let are_both_parsable = self.unparsable.is_empty() && later.unparsable.is_empty();
        let differing =
            self.arns.symmetric_difference(&later.arns).filter(move |_| are_both_parsable);
        differing.map(|arn| (arn, later.arns.contains(arn)))
    }

    /// Describes everything that `later` changes.
    pub(crate) fn describe_all(&self, later: &Self) -> Vec<String> {
        [self.describe_keys(later), self.describe(later, |_| true)].concat()
    }

    /// Describes each data key that `later` breaks or repairs.
    pub(crate) fn describe_keys(&self, later: &Self) -> Vec<String> {
        let broken = later.unparsable.difference(&self.unparsable);
        let repaired = self.unparsable.difference(&later.unparsable);
        let keys = (broken.map(|key| format!("broke {key}, so that none of its rows loads")))
            .chain(repaired.map(|key| format!("repaired {key}")));
        keys.take(NAMES_SHOWN).collect()
    }

    /// Describes how `later` changes the rows of the `chosen` principals, such as
    /// `removed role/a, role/b`. Rows that only a typo or its repair affected are left out.
    pub(crate) fn describe(
        &self,
        later: &Self,
        chosen: impl Fn(&PrincipalKey) -> bool,
    ) -> Vec<String> {
        let mut by_verb = BTreeMap::<_, Vec<_>>::new();
        for key in self.altered(later).into_iter().filter(|key| chosen(key)) {
            let (verb, mapping) = match (self.grants.get(key), later.grants.get(key)) {
                (Some(_), Some(new)) => ("changed", new),
                (None, Some(new)) if self.unparsable.is_subset(&later.unparsable) => ("added", new),
                (Some(old), None) if later.unparsable.is_subset(&self.unparsable) => {
                    ("removed", old)
                }
                _ => continue,
            };
            by_verb.entry(verb).or_default().push(mapping.name());
        }
        by_verb.into_iter().map(|(verb, names)| format!("{verb} {}", some_of(&names))).collect()
    }
}

impl Mapping {
    pub(crate) fn name(&self) -> String {
        match self.via {
            Via::MapAccounts => format!("account {}", self.principal.account),
            _ => self.principal.short(),
        }
    }
}

pub(super) fn is_only_for_nodes(principal: &Principal, grant: &Grant) -> bool {
    grant.is_for_nodes() && StandardGrant::Node.covers(principal, grant)
}
