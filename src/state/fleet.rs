//! The stored state that belongs to no one cluster, and its evaluation.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::open_findings::OpenFindings;
use super::trend::Days;
use super::{Config, Context, PendingAlert, RETENTION};
use crate::model::report::{Day, Trend};
use crate::model::{
    AccountId, Cause, Gap, Labels, Snapshot, Source, Subject, Version, is_default, is_in_future,
};
use crate::state::config::RoutingLabels;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FleetState {
    schema_version: Version<1>,
    /// The start of the latest scan evaluated.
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
    /// For each account whose IAM has been read, whether the last attempt failed.
    #[serde(default, skip_serializing_if = "is_default")]
    iam_failed: BTreeMap<AccountId, bool>,
    /// When the stack's own prefix for declared access last held a file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    days: Days,
    /// Kept only with `report_every`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_report: Option<StoredReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredReport {
    pub at: Timestamp,
    /// Of its clusters, findings and gaps.
    pub digest: String,
}

impl StoredReport {
    pub(crate) fn is_due_after(&self, last: &Self, every: SignedDuration) -> bool {
        self.digest != last.digest
            || has_passed(every, last.at, self.at)
            || is_in_future(last.at, self.at)
    }
}

/// Without slack, something daily on a daily schedule would miss every other run by seconds.
fn has_passed(period: SignedDuration, since: Timestamp, now: Timestamp) -> bool {
    now.duration_since(since) >= period - period / 100
}

/// [`evaluate`](super::evaluate) for the fleet. `gaps` are all those of the run. Also returns the
/// pending alerts, and notes on those that were dropped.
pub(crate) fn evaluate_fleet(
    mut state: FleetState,
    fleet: &Snapshot,
    gaps: &[Gap],
    config: &Config,
    now: Timestamp,
) -> (FleetState, Vec<PendingAlert>, Vec<String>) {
    let first_scan = state.scanned_at.is_none();
    state.scanned_at = state.scanned_at.max(Some(fleet.taken_at)).min(Some(now));
    state.expire(config, now);
    state.record_gaps(fleet, gaps);
    if fleet.only_clusters.is_empty() {
        let late = gaps.iter().filter(|gap| gap.kind == Cause::OutOfTime);
        let late = late.filter_map(|gap| gap.account).collect();
        // Accounts that were already waiting go before the others, so that none starves.
        let still_waiting = &state.go_first & &late;
        state.go_first = if still_waiting.is_empty() { late } else { still_waiting };
    }
    // The period starts with a destination's first run, whose digest has the same content.
    for name in config.routing.destinations().keys().filter(|_| config.summary_every.is_some()) {
        state.summarised.entry(name.clone()).or_insert(now);
    }
    let labels = |gap: &Subject| RoutingLabels::of_account(gap.account(), fleet);
    let context = Context { fleet, config, now };
    let queued = state.open_findings.queue_alerts(
        context,
        (&Labels::default(), labels),
        |_, _| first_scan,
        |_| Vec::new(),
    );
    (state, queued.alerts, queued.notes)
}

impl FleetState {
    /// Forgets the accounts and destinations that are long gone, and the times of a wrong clock.
    fn expire(&mut self, config: &Config, now: Timestamp) {
        let is_kept = |at: &Timestamp| now.duration_since(*at) <= RETENTION;
        let gone =
            self.accounts_scanned_at.extract_if(.., |_, at| !is_kept(at) || is_in_future(*at, now));
        for (id, _) in gone {
            self.iam_failed.remove(&id);
        }
        self.summarised.retain(|name, at| {
            (config.routing.has(name) || is_kept(at)) && !is_in_future(*at, now)
        });
        self.declared_at = self.declared_at.filter(is_kept);
        self.open_findings.forget_future(now);
        self.open_findings.expire_gaps(now);
    }

    fn record_gaps(&mut self, fleet: &Snapshot, gaps: &[Gap]) {
        let at = fleet.taken_at;
        // A cluster's own state holds the gaps in its readings.
        let is_own = |gap: &&Gap| {
            gap.cluster.is_none() || matches!(gap.source, Source::Declared | Source::State)
        };
        // In an account that a later scan covered, an earlier one neither opens nor closes a gap.
        let is_outdated = |gap: &Gap| {
            let scanned = gap.account.and_then(|id| self.accounts_scanned_at.get(&id));
            gap.source != Source::State && scanned.is_some_and(|scanned| *scanned > at)
        };
        let gaps: Vec<_> =
            gaps.iter().filter(is_own).filter(|gap| !is_outdated(gap)).cloned().collect();
        let has_failed_twice = |gap: &Gap| {
            gap.source == Source::Iam
                && gap.account.is_some_and(|id| self.iam_failed.get(&id) == Some(&true))
        };
        let has_all_accounts = (fleet.organization.is_some() && fleet.only_accounts.is_empty())
            || self.accounts_scanned_at.keys().all(|id| fleet.accounts.contains_key(id));
        let is_closed =
            |gap: &Gap, last_seen| last_seen <= at && was_read(gap, fleet, has_all_accounts);
        self.open_findings.update_gaps(&gaps, at, has_failed_twice, is_closed);
        for (id, account) in fleet.accounts.iter().filter(|(_, it)| it.unread.is_none()) {
            let has_failed = account.iam.current().is_err();
            if !has_failed || self.iam_failed.contains_key(id) {
                self.iam_failed.insert(*id, has_failed);
            }
        }
        for id in fleet.accounts.keys().filter(|_| !fleet.is_narrowed_within_accounts()) {
            let scanned = self.accounts_scanned_at.entry(*id).or_insert(at);
            *scanned = at.max(*scanned);
        }
    }

    /// Call it before [`evaluate_fleet`]. An old snapshot is not recorded, since the findings in
    /// its report are those of the later scans.
    pub(crate) fn record_day(&mut self, today: Day, taken_at: Timestamp, now: Timestamp) -> Trend {
        let is_outdated = self.scanned_at.is_some_and(|at| at > taken_at && !is_in_future(at, now));
        if !is_outdated && !is_in_future(taken_at, now) {
            self.days.record(today.clone());
        }
        Trend::Days { earlier: self.days.before(&today), today }
    }

    /// Whether the state lists the clusters of more than a few rescans.
    pub(crate) fn has_scanned_accounts(&self) -> bool {
        !self.accounts_scanned_at.is_empty() || !is_default(&self.days)
    }

    /// The names of the destinations that are due a summary.
    pub(crate) fn summaries_due(&self, config: &Config, now: Timestamp) -> Vec<String> {
        let Some(every) = config.summary_every else { return Vec::new() };
        let due = (self.summarised.iter())
            .filter(|(name, last)| config.routing.has(name) && has_passed(every, **last, now));
        due.map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn record_summary(&mut self, name: &str, at: Timestamp) {
        self.summarised.insert(name.to_owned(), at);
    }
}

/// Whether a scan that does not report `gap` did read its source.
fn was_read(gap: &Gap, fleet: &Snapshot, has_all_accounts: bool) -> bool {
    let account = gap.account.and_then(|id| fleet.accounts.get(&id));
    let entered = account.filter(|account| account.unread.is_none());
    let read_all_regions = entered.is_some() && !fleet.is_narrowed_within_accounts();
    match (gap.source, &gap.cluster) {
        (Source::Organization, _) => fleet.organization.is_some(),
        (Source::Account | Source::Iam, _) => entered.is_some(),
        (Source::Regions, _) => read_all_regions,
        // The one gap for all denied Regions, whose fix is to narrow the scan to the others.
        (Source::Region, _) if gap.account.is_none() => {
            has_all_accounts && fleet.only_clusters.is_empty()
        }
        (Source::Region, _) => {
            let listing =
                entered.zip(gap.region.as_ref()).and_then(|(a, region)| a.regions.get(region));
            listing.map_or(read_all_regions, |listing| listing.current().is_ok())
        }
        (_, Some(cluster)) => fleet.wanted(cluster) && entered.is_some(),
        (_, None) => !fleet.is_narrowed_within_accounts(),
    }
}
