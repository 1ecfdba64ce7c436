//! The stored state that belongs to no one cluster.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::config::{Config, Destination};
use super::fleet_scope::{FleetScope, FleetTraces, ScopeSource};
use super::iam_failures::IamFailures;
use super::open_findings::OpenFindings;
use super::trend::Days;
use crate::model::report::{Day, Trend};
use crate::model::{AccountId, FleetOutline, Version, Versioned, is_default, is_in_future};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FleetState {
    schema_version: Version<{ FleetState::VERSION }>,
    /// The start of the latest scan that was evaluated.
    pub(super) scanned_at: Option<Timestamp>,
    /// The start of the latest scan that covered the whole of each account.
    pub(super) accounts_scanned_at: BTreeMap<AccountId, Timestamp>,
    /// Gaps in the organization, accounts, Regions and the auditor's own inputs.
    #[serde(rename = "ledger")]
    pub open_findings: OpenFindings,
    /// The accounts that a scan ran out of time for. The next scan reads them first.
    pub go_first: BTreeSet<AccountId>,
    /// When each destination last had a summary.
    pub(super) summarised: BTreeMap<String, Timestamp>,
    /// The start of the scan that each of those summaries described.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) summarised_to: BTreeMap<String, Timestamp>,
    /// What each destination had been told of the urgent causes, at the last scan of the whole
    /// fleet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub causes: Option<BTreeSet<String>>,
    #[serde(flatten)]
    pub(super) failures: IamFailures,
    /// When the stack's own prefix for declared access last held a file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    days: Days,
    /// The report that was last stored. It is recorded only if `report_every` is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_report: Option<StoredReport>,
    #[serde(default, skip_serializing_if = "is_default")]
    scope: Option<FleetScope>,
}

impl Versioned for FleetState {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredReport {
    pub at: Timestamp,
    /// A hash of the report's clusters, findings and gaps.
    pub digest: String,
}

/// A destination that gets a summary in this run.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DueSummary {
    pub destination: String,
    /// The start of the scan that its last summary described.
    pub since: Timestamp,
}

impl StoredReport {
    /// Whether this report should be stored, because it differs from the `last` one or that one is
    /// too old.
    pub(crate) fn is_due_after(&self, last: &Self, every: SignedDuration) -> bool {
        self.digest != last.digest
            || has_passed(every, last.at, self.at)
            || is_in_future(last.at, self.at)
    }
}

/// Whether at least 99% of the period has passed. Without that slack, a daily task on a daily
/// schedule would miss every other run by seconds.
fn has_passed(period: SignedDuration, since: Timestamp, now: Timestamp) -> bool {
    now.duration_since(since) >= period - period / 100
}

impl FleetState {
    /// Whether the state records the fleet's scope, so that no [`FleetTraces`] are needed.
    pub(crate) fn knows_scope(&self) -> bool {
        self.scope.is_some()
    }

    /// Returns whether this scan speaks for the fleet, and records its scope. It does if it is the
    /// newest scan of the whole fleet, or if its scope has deliberately become the fleet's.
    ///
    /// Call this before [`evaluate_fleet`](super::evaluate_fleet()), and never for a rescan.
    pub(crate) fn speaks_for_fleet(
        &mut self,
        scan: &FleetOutline,
        source: &ScopeSource,
        traces: &FleetTraces,
        now: Timestamp,
    ) -> bool {
        // A mistyped `--cluster` must not become the scope of a new state.
        if self.scope.is_none() && !scan.only_clusters.is_empty() && scan.clusters.is_empty() {
            return false;
        }
        let infer = || FleetScope::infer(scan, traces, &self.accounts_scanned_at);
        !is_in_future(scan.taken_at, now)
            && self.scope.get_or_insert_with(infer).record(scan, source, now)
    }

    /// Records the totals of a scan that speaks for the fleet, and returns the trend for its report.
    pub(crate) fn record_day(&mut self, today: Day) -> Trend {
        self.days.record(today.clone());
        Trend::Days { earlier: self.days.before(&today), today }
    }

    /// Whether a scan of whole accounts has used this state. If not, the state has only the
    /// clusters that rescans named.
    pub(crate) fn has_scanned_accounts(&self) -> bool {
        !self.accounts_scanned_at.is_empty() || !is_default(&self.days)
    }

    /// Returns the destinations that are due a summary. Call this only for a scan that speaks for
    /// the fleet, and began at `scanned_at`.
    pub(crate) fn summaries_due(
        &mut self,
        config: &Config,
        scanned_at: Timestamp,
        now: Timestamp,
    ) -> Vec<DueSummary> {
        let mut due = Vec::new();
        for key in config.routing.destinations().keys() {
            let Some(every) = config.summary_period(key) else { continue };
            let name = Destination::name_in(key);
            // Earlier releases stored the name alone.
            if let Some(at) = self.summarised.remove(name) {
                self.summarised.insert(key.clone(), at);
            }
            let namesakes =
                self.summarised.iter().filter(|(it, _)| Destination::name_in(it) == name);
            // A destination's first summary is due one period after its first run, because the
            // digest of that run has the same content.
            let Some(latest) = namesakes.map(|(_, at)| *at).max() else {
                self.record_summary(key, scanned_at, now);
                continue;
            };
            let last = *self.summarised.entry(key.clone()).or_insert(latest);
            if has_passed(every, last, now) {
                let since = self.summarised_to.get(key).copied().unwrap_or(last);
                due.push(DueSummary { destination: key.clone(), since });
            }
        }
        due
    }

    /// Returns the earliest time that a summary of this config's destinations goes back to.
    pub(crate) fn summaries_since(&self, config: &Config) -> Option<Timestamp> {
        let last = self.summarised.iter().filter(|(key, _)| config.summary_period(key).is_some());
        last.map(|(key, at)| *self.summarised_to.get(key).unwrap_or(at)).min()
    }

    pub(crate) fn record_summary(&mut self, key: &str, scanned_at: Timestamp, now: Timestamp) {
        self.summarised.insert(key.to_owned(), now);
        self.summarised_to.insert(key.to_owned(), scanned_at);
    }
}
