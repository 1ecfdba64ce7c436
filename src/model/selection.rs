//! The `--cluster`, `--tag` and `--ou` flags, which select the clusters that a question is about.

use std::str::FromStr;

use itertools::Itertools;

use super::filter::unless_empty;
use super::{
    Candidate, Cluster, ClusterFilter, ClusterPattern, Gap, Labels, SelectError, Snapshot,
    TextPattern, WILDCARDS,
};

/// A cluster must match one of the names and one of the organizational units. For each tag key, it
/// must also match one of the values given for that key.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Each item is a cluster's name, its ARN, or a pattern.
    pub clusters: Vec<String>,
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

pub(crate) struct Selected<'a> {
    /// This includes the clusters whose tags or organizational units were not read, because they
    /// may match.
    pub clusters: Vec<&'a Cluster>,
    /// The gaps in the organization, accounts, Regions and Identity Center that affect the
    /// selection.
    pub gaps: Vec<Gap>,
    /// This is false if the user named each cluster, because no gap can then hide a selected one.
    pub is_open_ended: bool,
}

impl Selection {
    fn is_by_name(&self) -> bool {
        !self.clusters.is_empty() && !self.clusters.iter().any(|name| name.contains(WILDCARDS))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.clusters.is_empty() && self.tags.is_empty() && self.units.is_empty()
    }

    pub(crate) fn names_one_cluster(&self) -> bool {
        self.is_by_name() && self.clusters.len() == 1
    }

    pub(crate) fn filter(&self) -> Result<ClusterFilter, SelectError> {
        let tags = self.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone()));
        let clusters: Vec<_> =
            self.clusters.iter().map(|name| cluster_pattern(name)).try_collect()?;
        Ok(ClusterFilter {
            units: unless_empty(self.units.iter().cloned()),
            clusters: unless_empty(clusters),
            tags: Some(tags.into_group_map().into_iter().collect()),
            ..ClusterFilter::default()
        })
    }

    /// Fails if the flags select nothing, because an empty answer would read as "nobody".
    pub(crate) fn select<'a>(&self, fleet: &'a Snapshot) -> Result<Selected<'a>, SelectError> {
        self.check_names_and_units(fleet)?;
        let filter = self.filter()?;
        let clusters: Vec<_> = (fleet.clusters.iter())
            .filter(|cluster| filter.may_match(&Labels::of(cluster, fleet)))
            .sorted_by_key(|cluster| &cluster.arn)
            .dedup_by(|a, b| a.arn == b.arn)
            .collect();
        if clusters.is_empty() && !(self.tags.is_empty() && self.clusters.is_empty()) {
            return Err(SelectError::NoneLeft);
        }
        let mut gaps = fleet.fleet_gaps();
        gaps.retain(|gap| match gap.account {
            // Every named cluster was found, so an unread account or Region hides none of them.
            _ if self.is_by_name() && gap.essential => false,
            Some(account) if self.is_by_name() => {
                clusters.iter().any(|cluster| cluster.arn.account == account)
            }
            Some(account) => {
                filter.may_match(Candidate { units: fleet.units_of(account), ..account.into() })
            }
            None => true,
        });
        Ok(Selected { clusters, gaps, is_open_ended: !self.is_by_name() })
    }

    /// Checks that each name matches exactly one cluster, that each pattern matches at least one,
    /// and that each organizational unit is known.
    fn check_names_and_units(&self, fleet: &Snapshot) -> Result<(), SelectError> {
        for name in &self.clusters {
            if !name.contains(WILDCARDS) {
                fleet.cluster(name)?;
                continue;
            }
            let clusters = Some(vec![cluster_pattern(name)?]);
            let filter = ClusterFilter { clusters, ..ClusterFilter::default() };
            if !fleet.clusters.iter().any(|cluster| filter.matches(&cluster.arn)) {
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
