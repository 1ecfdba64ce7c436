//! The stored state that belongs to no one cluster.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Context, OpenFindings, Settled};
use crate::model::{AccountId, Cause, Gap, Snapshot, Source, Version};
use crate::state::config::RoutingLabels;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FleetState {
    schema_version: Version<1>,
    /// The start of the latest scan taken in.
    scanned_at: Option<Timestamp>,
    /// The start of the latest scan that covered the whole of each account.
    accounts_scanned_at: BTreeMap<AccountId, Timestamp>,
    /// Gaps in the organization, accounts, Regions and the auditor's own inputs.
    #[serde(rename = "ledger")]
    pub open_findings: OpenFindings,
    /// The accounts that a scan ran out of time for.
    pub go_first: BTreeSet<AccountId>,
    /// When each destination last had a summary.
    summarised: BTreeMap<String, Timestamp>,
}

impl FleetState {
    /// `gaps` are those that no cluster's own state keeps; `all_gaps` include the others.
    pub(crate) fn take_in(
        &mut self,
        gaps: &[Gap],
        all_gaps: &[Gap],
        context: &Context<'_>,
    ) -> Settled {
        let fleet = context.fleet;
        let first_scan = self.scanned_at.is_none();
        let at = fleet.taken_at;
        self.scanned_at = self.scanned_at.max(Some(at));
        // Where a later scan has been, an earlier one neither opens nor closes a gap.
        let is_outdated = |gap: &Gap| {
            let scanned = gap.account.and_then(|id| self.accounts_scanned_at.get(&id));
            gap.source != Source::State && scanned.is_some_and(|scanned| *scanned > at)
        };
        let gaps: Vec<_> = gaps.iter().filter(|gap| !is_outdated(gap)).cloned().collect();
        self.open_findings
            .update_gaps(&gaps, at, |gap, last_seen| last_seen <= at && was_read(gap, fleet));
        for id in fleet.accounts.keys().filter(|_| !fleet.is_narrowed_within_accounts()) {
            let scanned = self.accounts_scanned_at.entry(*id).or_insert(at);
            *scanned = at.max(*scanned);
        }
        if fleet.only_clusters.is_empty() {
            let late = all_gaps.iter().filter(|gap| gap.kind == Cause::OutOfTime);
            self.defer(late.filter_map(|gap| gap.account).collect());
        }
        self.open_findings.settle(
            context,
            |gap| RoutingLabels::of_account(gap.account(), fleet),
            first_scan,
        )
    }

    /// Those that were already waiting keep their turn, so that no account waits for ever.
    fn defer(&mut self, late: BTreeSet<AccountId>) {
        let still_waiting = &self.go_first & &late;
        self.go_first = if still_waiting.is_empty() { late } else { still_waiting };
    }

    /// The period starts with a destination's first run, whose digest says the same.
    pub(crate) fn is_summary_due(
        &mut self,
        name: &str,
        every: SignedDuration,
        now: Timestamp,
    ) -> bool {
        // Without slack, a daily summary on a daily schedule would miss every other run by seconds.
        let last = *self.summarised.entry(name.to_owned()).or_insert(now);
        now.duration_since(last) >= every - every / 100
    }

    pub(crate) fn note_summary(&mut self, name: &str, at: Timestamp) {
        self.summarised.insert(name.to_owned(), at);
    }
}

/// Whether a scan that does not report `gap` really looked there.
fn was_read(gap: &Gap, fleet: &Snapshot) -> bool {
    let account = gap.account.and_then(|id| fleet.accounts.get(&id));
    let entered = account.filter(|account| account.unread.is_none());
    let saw_all_regions = entered.is_some() && !fleet.is_narrowed_within_accounts();
    match (gap.source, &gap.cluster) {
        (Source::Organization, _) => fleet.organization.is_some(),
        (Source::Account, _) => entered.is_some(),
        (Source::Regions, _) => saw_all_regions,
        (Source::Region, _) => {
            let listing =
                entered.zip(gap.region.as_ref()).and_then(|(a, region)| a.regions.get(region));
            listing.is_some() || saw_all_regions
        }
        (_, Some(cluster)) => fleet.wanted(cluster) && entered.is_some(),
        (_, None) => !fleet.is_narrowed_within_accounts(),
    }
}
