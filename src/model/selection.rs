//! The `--cluster`, `--account`, `--tag` and `--ou` flags, which select the clusters that a command
//! is about.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::filter::unless_empty;
use super::{
    AccountId, ClusterArn, ClusterFilter, ClusterPattern, FleetPart, Labels, SelectError, Selected,
    Snapshot, TextPattern, WILDCARDS,
};

/// A cluster must match one of the names, one of the accounts and one of the organizational units.
/// For each tag key, it must also match one of the values given for that key.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Each item is a cluster's name, its ARN, or a pattern.
    pub clusters: Vec<String>,
    pub accounts: Vec<AccountId>,
    pub tags: Vec<Tag>,
    pub units: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Tag {
    key: String,
    value: TextPattern,
}

impl FromStr for Tag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text
            .split_once('=')
            .filter(|(key, _)| !key.is_empty())
            .ok_or("write it like env=prod")?;
        Ok(Self { key: key.to_owned(), value: TextPattern::with_wildcards(value) })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl Selection {
    fn is_by_name(&self) -> bool {
        !self.clusters.is_empty() && !self.clusters.iter().any(|name| name.contains(WILDCARDS))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.takes_whole_accounts() && self.accounts.is_empty() && self.units.is_empty()
    }

    pub(crate) fn takes_whole_accounts(&self) -> bool {
        self.clusters.is_empty() && self.tags.is_empty()
    }

    pub(crate) fn names_one_cluster(&self) -> bool {
        self.is_by_name() && self.clusters.len() == 1
    }

    pub(crate) fn filter(&self) -> Result<ClusterFilter, SelectError> {
        let tags = self.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone()));
        let clusters: Vec<_> =
            self.clusters.iter().map(|name| cluster_pattern(name)).try_collect()?;
        Ok(ClusterFilter {
            accounts: unless_empty(self.accounts.iter().copied()),
            units: unless_empty(self.units.iter().cloned()),
            clusters: unless_empty(clusters),
            tags: unless_empty(tags.into_group_map()).map(|tags| tags.into_iter().collect()),
            ..ClusterFilter::default()
        })
    }

    pub(crate) fn select<'a>(&self, fleet: &'a Snapshot) -> Result<Selected<'a>, SelectError> {
        Ok(self.part_of(fleet)?.select(fleet))
    }

    /// Fails if the flags select nothing, because an empty answer would read as "nobody".
    pub(crate) fn part_of(&self, fleet: &Snapshot) -> Result<FleetPart, SelectError> {
        self.check(fleet)?;
        let part = self.unchecked_part_of(fleet)?;
        let mut accounts = fleet.accounts.iter();
        let has_account = accounts.any(|(id, account)| part.may_include(*id, &account.units));
        if part.clusters.is_empty()
            && !self.is_empty()
            && !(self.takes_whole_accounts() && has_account)
        {
            return Err(SelectError::NoneLeft);
        }
        Ok(part)
    }

    /// Like [`Self::part_of`], for a snapshot that need not have what the flags name.
    pub(crate) fn unchecked_part_of(&self, fleet: &Snapshot) -> Result<FleetPart, SelectError> {
        let filter = self.filter()?;
        let clusters = fleet.clusters.iter().filter(|it| filter.may_match(&Labels::of(it, fleet)));
        let clusters = clusters.map(|cluster| cluster.arn.clone()).collect();
        Ok(FleetPart { filter, clusters, is_open_ended: !self.is_by_name() })
    }

    /// Checks that each name matches exactly one cluster, that each pattern matches at least one,
    /// and that each account and organizational unit is known.
    fn check(&self, fleet: &Snapshot) -> Result<(), SelectError> {
        if let Some(id) = self.accounts.iter().find(|id| !fleet.accounts.contains_key(id)) {
            return Err(SelectError::UnknownAccount(*id));
        }
        let arns = fleet.clusters.iter().map(|cluster| &cluster.arn);
        let arns =
            arns.filter(|it| self.accounts.is_empty() || self.accounts.contains(&it.account));
        for name in &self.clusters {
            if !name.contains(WILDCARDS) {
                ClusterArn::select(arns.clone(), name)?;
                continue;
            }
            let clusters = Some(vec![cluster_pattern(name)?]);
            let filter = ClusterFilter { clusters, ..ClusterFilter::default() };
            if !arns.clone().any(|arn| filter.matches(arn)) {
                return Err(SelectError::Unknown(name.clone()));
            }
        }
        let is_known = |unit| fleet.accounts.values().any(|account| account.units.contains(unit));
        match self.units.iter().find(|unit| !is_known(unit)) {
            Some(unit) => Err(SelectError::UnknownUnit(unit.clone())),
            None => Ok(()),
        }
    }
}

fn cluster_pattern(text: &str) -> Result<ClusterPattern, SelectError> {
    text.parse().map_err(SelectError::BadPattern)
}
