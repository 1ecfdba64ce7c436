//! Which clusters of a snapshot a command is about.

use std::str::FromStr;

use wildmatch::WildMatch;

use super::{AccountId, Cluster, Gap, SelectError, Snapshot};

/// A cluster must match one of the names, one of the units, and one value for each tag's key.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Names, ARNs or patterns.
    pub clusters: Vec<String>,
    pub tags: Vec<Tag>,
    pub units: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Tag {
    key: String,
    /// A pattern.
    value: String,
}

impl FromStr for Tag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text
            .split_once('=')
            .filter(|(key, _)| !key.is_empty())
            .ok_or("write it like env=prod")?;
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

pub(crate) struct Selected<'a> {
    /// With those whose tags are unread, since they may match.
    pub clusters: Vec<&'a Cluster>,
    /// The gaps above the level of a cluster that matter to the selection.
    pub gaps: Vec<Gap>,
    /// False if each cluster was named, so that none can be missing.
    pub is_open_ended: bool,
}

impl Selection {
    fn is_by_name(&self) -> bool {
        !self.clusters.is_empty() && !self.clusters.iter().any(|name| name.contains('*'))
    }

    pub(crate) fn names_one_cluster(&self) -> bool {
        self.is_by_name() && self.clusters.len() == 1
    }

    /// A selection of nothing is an error, since its empty answer would read as "nobody".
    pub(crate) fn select<'a>(&self, fleet: &'a Snapshot) -> Result<Selected<'a>, SelectError> {
        let mut clusters = Vec::new();
        for name in &self.clusters {
            clusters.extend(named(name, fleet)?);
        }
        if self.clusters.is_empty() {
            clusters.extend(&fleet.clusters);
        }
        clusters.sort_by_key(|cluster| &cluster.arn);
        clusters.dedup_by_key(|cluster| &cluster.arn);
        let known_units = || fleet.accounts.values().flat_map(|account| &account.units);
        if let Some(unit) = self.units.iter().find(|unit| !known_units().any(|it| it == *unit)) {
            return Err(SelectError::UnknownUnit(unit.clone()));
        }
        clusters.retain(|it| self.may_be_in_units(it.arn.account, fleet) && self.may_have_tags(it));
        if clusters.is_empty() && !(self.tags.is_empty() && self.clusters.is_empty()) {
            return Err(SelectError::NoneLeft);
        }
        let mut gaps = fleet.fleet_gaps();
        gaps.retain(|gap| match gap.account {
            _ if self.is_by_name() && gap.essential => false,
            Some(account) if self.is_by_name() => {
                clusters.iter().any(|it| it.arn.account == account)
            }
            Some(account) => self.may_be_in_units(account, fleet),
            None => true,
        });
        Ok(Selected { clusters, gaps, is_open_ended: !self.is_by_name() })
    }

    /// Every member is under the root at least, so no units means that they were not read.
    fn may_be_in_units(&self, account: AccountId, fleet: &Snapshot) -> bool {
        let units = fleet.accounts.get(&account).map(|it| &it.units).filter(|it| !it.is_empty());
        self.units.is_empty()
            || units.is_none_or(|own| own.iter().any(|it| self.units.contains(it)))
    }

    fn may_have_tags(&self, cluster: &Cluster) -> bool {
        let Some(details) = cluster.details.value() else { return true };
        self.tags.iter().all(|Tag { key, .. }| {
            let mut wanted = self.tags.iter().filter(|tag| tag.key == *key);
            details
                .tags
                .get(key)
                .is_some_and(|own| wanted.any(|it| WildMatch::new(&it.value).matches(own)))
        })
    }
}

fn named<'a>(name: &str, fleet: &'a Snapshot) -> Result<Vec<&'a Cluster>, SelectError> {
    if !name.contains('*') {
        return Ok(vec![fleet.cluster(name)?]);
    }
    let pattern = WildMatch::new(name);
    let is_arn = name.contains(':');
    let matches = |it: &&Cluster| {
        pattern.matches(&if is_arn { it.arn.to_string() } else { it.arn.name.clone() })
    };
    let found: Vec<_> = fleet.clusters.iter().filter(matches).collect();
    if found.is_empty() { Err(SelectError::Unknown(name.to_owned())) } else { Ok(found) }
}
