//! Evaluates the fleet as a whole: the gaps that belong to no cluster, and their alerts.

use jiff::Timestamp;

use super::config::Config;
use super::fleet::FleetState;
use super::open_findings::{AlertContext, Timing};
use super::outbox::PendingAlert;
use super::retention::RETENTION;
use super::upgrade;
use crate::model::{Cause, FleetOutline, Gap, IAM_SOURCES, Labels, Source, is_in_future};

/// Does for the fleet what [`evaluate`](super::evaluate) does for a cluster. `gaps` are all the
/// gaps of the run. Returns the new state, the pending alerts, and notes about alerts that were
/// dropped.
pub(crate) fn evaluate_fleet(
    mut state: FleetState,
    fleet: &FleetOutline,
    gaps: &[Gap],
    config: &Config,
    now: Timestamp,
) -> (FleetState, Vec<PendingAlert>, Vec<String>) {
    let first_scan = state.scanned_at.is_none();
    state.scanned_at = state.scanned_at.max(Some(fleet.taken_at)).min(Some(now));
    upgrade::name_inputs_of_gaps(&mut state, gaps);
    state.expire(config, now);
    state.record_gaps(fleet, gaps);
    if fleet.only_clusters.is_empty() {
        let late = gaps.iter().filter(|gap| gap.kind == Cause::OutOfTime);
        let late = late.filter_map(|gap| gap.account).collect();
        // Accounts that were already waiting go before the others, so that no account is left out
        // of every scan.
        let still_waiting = &state.go_first & &late;
        state.go_first = if still_waiting.is_empty() { late } else { still_waiting };
    }
    let context = AlertContext {
        config,
        now,
        scanned_at: fleet.taken_at,
        cluster: &Labels::default(),
        routing_labels: &|gap| fleet.labels_of(gap.account()),
        account_name: &|id| fleet.accounts.get(&id)?.name.clone(),
        timing: &Timing::of,
        has_heard: &|_, _| false,
    };
    let queued = state.open_findings.queue_alerts(context, |_, _, _| first_scan, |_| Vec::new());
    (state, queued.alerts, queued.notes)
}

impl FleetState {
    /// Forgets the accounts and destinations that are long gone, and the future times that a run
    /// with a wrong clock stored.
    fn expire(&mut self, config: &Config, now: Timestamp) {
        let is_kept = |at: &Timestamp| now.duration_since(*at) <= RETENTION;
        let gone =
            self.accounts_scanned_at.extract_if(.., |_, at| !is_kept(at) || is_in_future(*at, now));
        for (id, _) in gone {
            self.failures.forget(id);
        }
        self.summarised.retain(|name, at| {
            (config.routing.has(name) || is_kept(at)) && !is_in_future(*at, now)
        });
        self.summarised_to.retain(|key, _| self.summarised.contains_key(key));
        self.declared_at = self.declared_at.filter(is_kept);
        self.open_findings.forget_future(now);
        self.open_findings.expire_gaps(now);
    }

    fn record_gaps(&mut self, fleet: &FleetOutline, gaps: &[Gap]) {
        let at = fleet.taken_at;
        // A cluster's own state holds the gaps in its readings.
        let is_own = |gap: &&Gap| {
            gap.cluster.is_none() || matches!(gap.source, Source::Declared | Source::State)
        };
        // If a later scan has covered an account, this scan neither opens nor closes a gap there.
        let is_outdated = |gap: &Gap| {
            let scanned = gap.account.and_then(|id| self.accounts_scanned_at.get(&id));
            gap.source != Source::State && scanned.is_some_and(|scanned| *scanned > at)
        };
        // The report merges the gaps of many accounts' policies, and each may have its own alert.
        let is_of_iam = |gap: &&Gap| IAM_SOURCES.contains(&gap.source);
        let gaps = (gaps.iter().filter(is_own).filter(|gap| !is_of_iam(gap)))
            .chain(fleet.gaps.iter().filter(is_of_iam));
        let gaps: Vec<_> = gaps.filter(|gap| !is_outdated(gap)).cloned().collect();
        let has_failed_twice =
            |gap: &Gap| self.failures.has_failed((gap.source, gap.account)) == Some(true);
        let has_all_accounts = (fleet.was_organization_read.is_some()
            && fleet.only_accounts.is_empty())
            || self.accounts_scanned_at.keys().all(|id| fleet.accounts.contains_key(id));
        let is_closed =
            |gap: &Gap, last_seen| last_seen <= at && was_read(gap, fleet, has_all_accounts);
        self.open_findings.update_gaps(&gaps, at, has_failed_twice, is_closed);
        // A large Identity Center takes several scans to read.
        let is_unfinished =
            |it: &&Gap| (it.source, it.kind) == (Source::IdentityCenter, Cause::OutOfTime);
        for gap in gaps.iter().filter(|gap| !is_unfinished(gap)) {
            self.failures.record((gap.source, gap.account), true);
        }
        for source in &fleet.read {
            self.failures.record(*source, false);
        }
        for id in fleet.accounts.keys().filter(|_| !fleet.is_narrowed_within_accounts()) {
            let scanned = self.accounts_scanned_at.entry(*id).or_insert(at);
            *scanned = at.max(*scanned);
        }
    }
}

/// Whether this scan read the source of a `gap` that it does not report. Otherwise the gap was only
/// outside the scan's scope.
fn was_read(gap: &Gap, fleet: &FleetOutline, has_all_accounts: bool) -> bool {
    let account = gap.account.and_then(|id| fleet.accounts.get(&id));
    let entered = account.filter(|account| account.was_entered);
    let read_all_regions = entered.is_some() && !fleet.is_narrowed_within_accounts();
    match (gap.source, &gap.cluster) {
        (Source::Organization, _) => fleet.was_organization_read.is_some(),
        (Source::Account, _) => entered.is_some(),
        (source, _) if IAM_SOURCES.contains(&source) => fleet.read.contains(&(source, gap.account)),
        (Source::Regions, _) => read_all_regions,
        // This one gap stands for all denied Regions. Its fix is to narrow the scan to the other
        // Regions, so a scan that is narrowed by Region may close it.
        (Source::Region, _) if gap.account.is_none() => {
            has_all_accounts && fleet.only_clusters.is_empty()
        }
        (Source::Region, _) => {
            let listing = entered
                .zip(gap.region.as_ref())
                .and_then(|(account, region)| account.regions.get(region));
            listing.map_or(read_all_regions, |listing| listing.live().is_ok())
        }
        (_, Some(cluster)) => fleet.wanted(cluster) && entered.is_some(),
        (_, None) => !fleet.is_narrowed_within_accounts(),
    }
}
