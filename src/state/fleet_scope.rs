//! Decides whether a scan speaks for the fleet. Only such a scan sends summaries, adds to the trend,
//! and stores the reports and the snapshot that count as the latest.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::retention::RETENTION;
use crate::model::{
    AccountId, ClusterArn, FleetOutline, Reading, is_default, is_in_future, stable_id,
};

/// A narrower scope becomes the fleet's once it has been scanned for this long, with no wider scan
/// in between. The period is longer than that of a weekly schedule.
const TAKES_OVER_AFTER: SignedDuration = SignedDuration::from_hours(8 * 24);

/// Where a scan's scope was set. This tells a deliberate reduction from a narrowed scan.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ScopeSource {
    /// Flags, variables or saved snapshots set the scope, perhaps for this run only.
    #[default]
    Command,
    /// A config file alone set the scope. The text is a hash of the file's location.
    ConfigFile(String),
    /// The scope is that of the Lambda's full scans.
    Deployment,
}

/// What shows the size of the fleet to a scan whose state has no record of it. That is so without
/// state, with a new one, and after an upgrade.
#[derive(Default)]
pub(crate) struct FleetTraces {
    /// The clusters that have state, and that this scan does not have.
    pub other_clusters: Vec<ClusterArn>,
    /// The latest snapshot in the reports location.
    pub latest_snapshot: Option<FleetOutline>,
    /// When a scan with this scan's scope first stored its reports after that snapshot.
    pub narrowed_since: Option<Timestamp>,
}

/// The scope of the last scan that spoke for the fleet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FleetScope {
    extent: Extent,
    source: ScopeSource,
    scanned_at: Option<Timestamp>,
    /// When each narrower scope was first scanned since then, by its [`scope_id`].
    #[serde(default, skip_serializing_if = "is_default")]
    narrowed_since: BTreeMap<String, Timestamp>,
}

/// An empty set means every account of the organization, every Region or every cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Extent {
    accounts: BTreeSet<AccountId>,
    regions: BTreeSet<String>,
    clusters: BTreeSet<String>,
}

/// Returns an ID that is the same for all scans of one scope.
pub(crate) fn scope_id(scan: &FleetOutline) -> String {
    stable_id(&[&serde_json::to_string(&Extent::of(scan)).unwrap_or_default()])
}

impl Extent {
    fn of(scan: &FleetOutline) -> Self {
        let mut accounts: BTreeSet<_> = scan.only_accounts.iter().copied().collect();
        if !accounts.is_empty() || scan.was_organization_read.is_none() {
            accounts.extend(scan.accounts.keys());
        }
        Self {
            accounts,
            regions: scan.only_regions.iter().cloned().collect(),
            clusters: scan.only_clusters.iter().cloned().collect(),
        }
    }

    /// Merged snapshots have the scope of one of them, so what the scan holds counts too.
    fn is_covered_by(&self, scan: &FleetOutline) -> bool {
        let own = Self::of(scan);
        let has_region =
            |region: &String| scan.accounts.values().any(|it| it.regions.contains_key(region));
        let has_cluster = |name: &String| scan.clusters.keys().any(|arn| arn.is_named(name));
        covers(&own.accounts, &self.accounts, |_| false)
            && covers(&own.regions, &self.regions, has_region)
            && covers(&own.clusters, &self.clusters, has_cluster)
            && !(own.accounts.is_empty() && lacks_listed_cluster(scan))
    }

    fn add_account(&mut self, account: AccountId) {
        if !self.accounts.is_empty() {
            self.accounts.insert(account);
        }
    }

    fn add_cluster(&mut self, arn: &ClusterArn) {
        self.add_account(arn.account);
        if !self.regions.is_empty() {
            self.regions.insert(arn.region.clone());
        }
        if !self.clusters.is_empty() && !self.clusters.iter().any(|name| arn.is_named(name)) {
            self.clusters.insert(arn.to_string());
        }
    }
}

/// A scan of one account seems to cover the organization if a snapshot from `--org --cluster` is
/// merged into it. That snapshot's lists of clusters show what is missing.
fn lacks_listed_cluster(scan: &FleetOutline) -> bool {
    let listings = scan.accounts.values().flat_map(|account| account.regions.values());
    let listed: usize = listings.filter_map(Reading::value).map(BTreeSet::len).sum();
    scan.only_clusters.is_empty() && listed > scan.clusters.len()
}

fn covers<T: Ord>(own: &BTreeSet<T>, wanted: &BTreeSet<T>, holds: impl Fn(&T) -> bool) -> bool {
    own.is_empty() || (!wanted.is_empty() && wanted.difference(own).all(holds))
}

impl FleetScope {
    /// Estimates the scope of a fleet that has no record of it. `accounts_scanned_at` has the
    /// accounts that the state knows.
    pub(super) fn infer(
        scan: &FleetOutline,
        traces: &FleetTraces,
        accounts_scanned_at: &BTreeMap<AccountId, Timestamp>,
    ) -> Self {
        let latest = traces.latest_snapshot.as_ref();
        let mut extent = Extent::of(latest.unwrap_or(scan));
        for account in accounts_scanned_at.keys() {
            extent.add_account(*account);
        }
        for arn in &traces.other_clusters {
            extent.add_cluster(arn);
        }
        let times = accounts_scanned_at.values().copied();
        let narrowed_since = traces.narrowed_since.map(|at| (scope_id(scan), at));
        Self {
            extent,
            source: ScopeSource::Command,
            scanned_at: times.chain(latest.map(|snapshot| snapshot.taken_at)).max(),
            narrowed_since: narrowed_since.into_iter().collect(),
        }
    }

    /// Returns whether the scan speaks for the fleet. If it does, its scope becomes the fleet's.
    pub(super) fn record(
        &mut self,
        scan: &FleetOutline,
        source: &ScopeSource,
        now: Timestamp,
    ) -> bool {
        if self.scanned_at.is_some_and(|at| at > scan.taken_at && !is_in_future(at, now)) {
            return false;
        }
        if !self.extent.is_covered_by(scan) && !self.gives_way_to(scan, source) {
            self.narrowed_since.retain(|_, at| now.duration_since(*at) <= RETENTION);
            self.narrowed_since.entry(scope_id(scan)).or_insert(scan.taken_at);
            return false;
        }
        let extent = Extent::of(scan);
        // A scan by hand of the same scope does not take the scope from the schedule that set it.
        let keeps_source = extent == self.extent
            && (*source == ScopeSource::Command || self.source == ScopeSource::Deployment);
        let source = if keeps_source { &self.source } else { source }.clone();
        let scanned_at = Some(scan.taken_at);
        *self = Self { extent, source, scanned_at, narrowed_since: BTreeMap::new() };
        true
    }

    /// Whether the scope of a narrower scan is a deliberate reduction of this one.
    fn gives_way_to(&self, scan: &FleetOutline, source: &ScopeSource) -> bool {
        let own = Extent::of(scan);
        // A config file that names no account means another account under other credentials.
        let is_elsewhere = scan.only_accounts.is_empty()
            && !own.accounts.is_empty()
            && !self.extent.accounts.is_empty()
            && own.accounts.is_disjoint(&self.extent.accounts);
        match source {
            ScopeSource::Deployment => true,
            ScopeSource::ConfigFile(_) if *source == self.source && !is_elsewhere => true,
            // Flags that pick a few clusters out of whole accounts are never a schedule's scope.
            ScopeSource::Command if self.extent.clusters.is_empty() && !own.clusters.is_empty() => {
                false
            }
            _ => (self.narrowed_since.get(&scope_id(scan)))
                .is_some_and(|since| scan.taken_at.duration_since(*since) >= TAKES_OVER_AFTER),
        }
    }
}
