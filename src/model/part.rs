//! The part of the fleet that selectors or an alert route pick, such as one team's clusters.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    AccountId, Candidate, Cluster, ClusterArn, ClusterFilter, FleetOutline, Gap, Snapshot,
};

#[derive(Debug, Clone)]
pub(crate) struct FleetPart {
    pub filter: ClusterFilter,
    pub clusters: BTreeSet<ClusterArn>,
    /// This is false if the user named each cluster, because no gap can then hide a selected one.
    pub is_open_ended: bool,
}

/// What a snapshot holds of a part.
pub(crate) struct Selected<'a> {
    /// This includes the clusters whose tags or organizational units were not read, because they
    /// may match.
    pub clusters: Vec<&'a Cluster>,
    /// The gaps in the organization, accounts, Regions and Identity Center that affect the part.
    pub gaps: Vec<Gap>,
    pub is_open_ended: bool,
}

impl FleetPart {
    pub(crate) fn select<'a>(&self, fleet: &'a Snapshot) -> Selected<'a> {
        let clusters = (fleet.clusters.iter())
            .filter(|cluster| self.clusters.contains(&cluster.arn))
            .sorted_by_key(|cluster| &cluster.arn)
            .dedup_by(|a, b| a.arn == b.arn)
            .collect();
        let mut gaps = fleet.fleet_gaps();
        gaps.retain(|it| self.is_affected_by(it, it.account.map_or(&[], |id| fleet.units_of(id))));
        Selected { clusters, gaps, is_open_ended: self.is_open_ended }
    }

    /// Whether a gap can hide one of the part's clusters, or something about one. `units` are those
    /// above the gap's account.
    pub(crate) fn is_affected_by(&self, gap: &Gap, units: &[String]) -> bool {
        match (&gap.cluster, gap.account) {
            (Some(cluster), _) => self.clusters.contains(cluster),
            _ if gap.essential && !self.is_open_ended => false,
            (None, Some(account)) if self.is_open_ended => self.may_include(account, units),
            (None, Some(account)) => self.clusters.iter().any(|arn| arn.account == account),
            (None, None) => true,
        }
    }

    pub(crate) fn may_include(&self, account: AccountId, units: &[String]) -> bool {
        self.filter.may_match(Candidate { units, ..account.into() })
    }
}

impl FleetOutline {
    /// Returns the outline that a scan of only this part would have. It keeps the accounts whose
    /// gaps affect the part.
    pub(crate) fn narrowed(&self, part: &FleetPart) -> Self {
        let affects = |gap: &&Gap| part.is_affected_by(gap, self.units_of(gap.account));
        let gaps: BTreeSet<_> = self.gaps.iter().filter(affects).cloned().collect();
        let is_by_account = part.filter.clusters.is_none() && part.filter.tags.is_none();
        let mut kept: BTreeSet<_> = part.clusters.iter().map(|arn| arn.account).collect();
        kept.extend(gaps.iter().filter_map(|gap| gap.account));
        let accounts = self.accounts.iter().filter(|(id, account)| {
            kept.contains(id) || (is_by_account && part.may_include(**id, &account.units))
        });
        let clusters = self.clusters.iter().filter(|(arn, _)| part.clusters.contains(arn));
        let mut narrowed = Self {
            accounts: accounts.map(|(id, account)| (*id, account.clone())).collect(),
            clusters: clusters.map(|(arn, cluster)| (arn.clone(), cluster.clone())).collect(),
            gaps,
            only_accounts: self.only_accounts.clone(),
            only_regions: self.only_regions.clone(),
            only_clusters: self.only_clusters.clone(),
            read: self.read.clone(),
            unit_names: self.unit_names.clone(),
            ..*self
        };
        if is_by_account {
            narrowed.only_accounts = narrowed.accounts.keys().copied().collect();
        } else {
            narrowed.only_clusters = part.clusters.iter().map(ToString::to_string).collect();
        }
        let units: BTreeSet<_> = narrowed.accounts.values().flat_map(|it| &it.units).collect();
        narrowed.unit_names.retain(|id, _| units.contains(id));
        narrowed.read.retain(|(_, id)| id.is_none_or(|id| narrowed.accounts.contains_key(&id)));
        narrowed
    }
}

impl Snapshot {
    /// Drops the accounts and clusters that a [narrowed](FleetOutline::narrowed) outline lacks.
    pub(crate) fn narrow_to(&mut self, outline: &FleetOutline) {
        self.accounts.retain(|id, _| outline.accounts.contains_key(id));
        self.clusters.retain(|cluster| outline.clusters.contains_key(&cluster.arn));
        self.only_accounts.clone_from(&outline.only_accounts);
        self.only_clusters.clone_from(&outline.only_clusters);
    }
}
