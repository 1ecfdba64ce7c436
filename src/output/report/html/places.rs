//! Finds the account, organizational units and team of each item on the page. The filters and the
//! totals use them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::report::Report;
use crate::model::{AccountId, ClusterArn, Gap};
use crate::output::report::wording;

/// The team of a cluster that lacks the team tag. No real team has this name, because AWS allows no
/// brackets in a tag.
const NO_TEAM: &str = "(no tag)";

/// The account and team of an item. An unknown value matches every filter, so that no filter hides
/// what was not read.
#[derive(Clone, Copy, Default)]
pub(super) struct Place<'a> {
    pub account: Option<AccountId>,
    pub team: Option<&'a str>,
}

pub(super) struct Places<'a> {
    report: &'a Report,
    teams: BTreeMap<&'a ClusterArn, &'a str>,
}

impl<'a> Places<'a> {
    pub(super) fn of(report: &'a Report) -> Self {
        let teams = report.clusters.iter().filter_map(|cluster| {
            let team = cluster.tags.as_ref()?.get(&report.team_tag).filter(|team| !team.is_empty());
            Some((&cluster.arn, team.map_or(NO_TEAM, String::as_str)))
        });
        Self { report, teams: teams.collect() }
    }

    pub(super) fn cluster(&self, arn: &ClusterArn) -> Place<'a> {
        Place { account: Some(arn.account), team: self.teams.get(arn).copied() }
    }

    pub(super) fn optional(&self, arn: Option<&ClusterArn>) -> Place<'a> {
        arn.map(|arn| self.cluster(arn)).unwrap_or_default()
    }

    pub(super) fn gap(&self, gap: &Gap) -> Place<'a> {
        Place { account: gap.account, ..self.optional(gap.cluster.as_ref()) }
    }

    /// Returns the teams, or an empty set if no cluster has the team tag.
    pub(super) fn teams(&self) -> BTreeSet<&'a str> {
        let teams: BTreeSet<_> = self.teams.values().copied().collect();
        if teams.iter().all(|team| *team == NO_TEAM) { BTreeSet::new() } else { teams }
    }

    pub(super) fn account(&self, id: AccountId) -> String {
        let name = self.report.accounts.get(&id).and_then(|account| account.name.as_deref());
        wording::named_account(id, name)
    }

    /// Returns each account's label and ID, sorted by label.
    pub(super) fn accounts(&self) -> BTreeMap<String, AccountId> {
        self.report.accounts.keys().map(|id| (self.account(*id), *id)).collect()
    }

    /// Returns the organizational units above an account. The root is left out, because every
    /// account is under it.
    pub(super) fn units_of(&self, id: AccountId) -> impl Iterator<Item = &'a str> + use<'a> {
        let units = self.report.accounts.get(&id).into_iter().flat_map(|account| &account.units);
        units.map(String::as_str).filter(|unit| !unit.starts_with("r-"))
    }

    /// Returns each organizational unit with the IDs of its accounts, separated by spaces. An
    /// account whose units were not read is listed under every unit.
    pub(super) fn units(&self) -> BTreeMap<&'a str, String> {
        let unread = self.report.accounts.iter().filter(|(_, account)| account.units.is_empty());
        let unread: Vec<_> = unread.map(|(id, _)| id.to_string()).collect();
        let mut units = BTreeMap::<_, Vec<_>>::new();
        for id in self.report.accounts.keys() {
            for unit in self.units_of(*id) {
                units.entry(unit).or_insert_with(|| unread.clone()).push(id.to_string());
            }
        }
        units.into_iter().map(|(unit, accounts)| (unit, accounts.join(" "))).collect()
    }
}
