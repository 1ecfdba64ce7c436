//! Works out which accounts and clusters an SCP is for.

use std::collections::BTreeSet;

use crate::model::{
    AccountId, Candidate, Cluster, Gap, Principal, SelectError, Selection, Snapshot,
};

/// An SCP binds whole accounts, so a selected cluster brings in its neighbours.
pub(crate) struct Scope<'a> {
    pub clusters: Vec<&'a Cluster>,
    pub(super) accounts: BTreeSet<AccountId>,
    /// Whether the exemptions were checked in every account of the organization.
    pub(super) is_whole_fleet: bool,
    /// No SCP binds this account. It is `None` if the scan did not read the SCPs.
    pub(super) management: Option<AccountId>,
    pub(super) partition: &'a str,
    pub(super) gaps: Vec<Gap>,
}

impl<'a> Scope<'a> {
    pub(crate) fn of(selection: &Selection, fleet: &'a Snapshot) -> Result<Self, SelectError> {
        let selected = selection.select(fleet)?;
        let filter = selection.filter()?;
        let whole = fleet.accounts.keys().copied().filter(|&id| {
            selection.takes_whole_accounts()
                && filter.matches(Candidate { units: fleet.units_of(id), ..id.into() })
        });
        let accounts: BTreeSet<_> =
            selected.clusters.iter().map(|cluster| cluster.arn.account).chain(whole).collect();
        let clusters = fleet.clusters.iter().filter(|it| accounts.contains(&it.arn.account));
        let mut gaps = fleet.fleet_gaps();
        gaps.retain(|gap| {
            selected.gaps.contains(gap) || gap.account.is_some_and(|id| accounts.contains(&id))
        });
        let scps = fleet.control_policies.as_ref().and_then(|scps| scps.value());
        let partition = (fleet.clusters.first().map(|cluster| &cluster.arn.partition))
            .or(fleet.scanned_by.as_ref().map(|caller| &caller.partition));
        Ok(Self {
            clusters: clusters.collect(),
            accounts,
            is_whole_fleet: selection.is_empty()
                && fleet.organization.is_some()
                && fleet.only_accounts.is_empty(),
            management: scps.map(|scps| scps.management_account),
            partition: partition.map_or("aws", String::as_str),
            gaps,
        })
    }

    pub(super) fn binds(&self, account: AccountId) -> bool {
        self.accounts.contains(&account) && self.management != Some(account)
    }

    pub(super) fn anyone_in(&self, account: AccountId) -> Principal {
        Principal::anyone_in(self.partition, account)
    }
}
