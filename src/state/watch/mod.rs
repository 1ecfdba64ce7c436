//! The contents of `watch.json`, which tell the watch pass how to check each cluster's aws-auth and
//! which clusters need another rescan.
//!
//! A failed read never takes a cluster off the watch. Only a change in the cluster's settings or in
//! the auditor's does.

mod check;
#[cfg(test)]
mod tests;
mod update;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) use self::check::{Answer, Check};
use self::update::{EndpointRead, LogRead, Observed};
pub(crate) use self::update::{IndexUpdate, Means};
use super::AbsenceReason;
use crate::model::{ClusterArn, FleetOutline, Version, Versioned, is_default, is_in_future};

/// After a rescan fails, each of this many passes tries again.
const QUICK_RETRIES: u8 = 3;
/// Later tries are this far apart.
const SLOW_RETRY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchIndex {
    schema_version: Version<{ WatchIndex::VERSION }>,
    /// The start of the latest full scan, or `None` before the first one.
    pub scanned_at: Option<Timestamp>,
    /// Every cluster is listed, even one that no longer uses aws-auth. Otherwise a late scan could
    /// put that cluster back on watch.
    pub clusters: BTreeMap<ClusterArn, Watched>,
}

impl Versioned for WatchIndex {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watched {
    described_at: Timestamp,
    pub check: Check,
    #[serde(default, skip_serializing_if = "is_default")]
    awaits_logs: bool,
    /// When a pass last saw a change that no scan has read since.
    #[serde(default, skip_serializing_if = "is_default")]
    changed_at: Option<Timestamp>,
    /// How many runs in a row failed to read the cluster, save its state or deliver its alerts.
    #[serde(default, skip_serializing_if = "is_default")]
    failures: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    failed_at: Option<Timestamp>,
}

/// What a pass learned from one cluster's check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checked {
    Same,
    Changed,
    Failed,
}

/// The clusters in which a run has left work to do.
#[derive(Default)]
pub(crate) struct Unfinished {
    /// The clusters whose logs may show more within minutes.
    pub awaiting_logs: BTreeSet<ClusterArn>,
    /// The clusters whose readings were ignored, because an overlapping run saved its own first.
    pub superseded: BTreeSet<ClusterArn>,
    /// The clusters whose state was not saved, or whose alerts were not delivered.
    pub failed: BTreeSet<ClusterArn>,
}

impl Watched {
    /// The entry of a cluster that no scan has described yet.
    const UNSEEN: Self = Self {
        described_at: Timestamp::UNIX_EPOCH,
        check: Check::Impossible,
        awaits_logs: false,
        changed_at: None,
        failures: 0,
        failed_at: None,
    };

    /// Whether a pass must rescan the cluster. `checked` is `None` if the cluster has no check.
    pub(crate) fn is_due(&self, checked: Option<Checked>, now: Timestamp) -> bool {
        let has_unread_change = self.changed_at.is_some();
        match (checked, self.failures) {
            (Some(Checked::Changed), _) | (_, 1..=QUICK_RETRIES) => true,
            (Some(Checked::Same), _) if has_unread_change => true,
            (_, 0) => self.awaits_logs || has_unread_change,
            _ => self.failed_at.is_none_or(|at| now.duration_since(at).abs() >= SLOW_RETRY),
        }
    }

    fn add_failure(&mut self, now: Timestamp) {
        self.failures = self.failures.saturating_add(1);
        self.failed_at = Some(now);
    }

    /// Takes the check that a scan gives, unless the scan failed to read what the known check asks.
    /// Returns whether aws-auth is unread for a cause that may pass.
    fn observe(&mut self, seen: &Observed, is_full: bool, now: Timestamp) -> bool {
        let is_new = self.described_at == Self::UNSEEN.described_at
            || seen.created_at.is_some_and(|at| at > self.described_at);
        // A working log takes over from a silent endpoint, but a change is first looked for where
        // it was seen, because its line may never arrive.
        let can_use_log = seen.log == LogRead::Searched
            && ((is_full && self.changed_at.is_none()) || self.failures >= QUICK_RETRIES);
        if !is_new && seen.missed_endpoint_of(&self.check) && !can_use_log {
            return true;
        }
        if !is_new && seen.missed_log_of(&self.check) {
            return self.changed_at.is_some();
        }
        self.described_at = seen.described_at;
        self.check = seen.check.clone();
        self.changed_at.take_if(|at| *at <= seen.described_at || is_in_future(*at, now));
        let may_answer = seen.endpoint == EndpointRead::Failed
            || (seen.endpoint == EndpointRead::Silent && is_new && seen.network.is_open_to_all());
        may_answer && seen.log != LogRead::Searched && seen.check != Check::Needless
    }
}

impl WatchIndex {
    /// Records what a pass saw, before its rescan. A change then outlasts a rescan that fails or is
    /// killed.
    pub(crate) fn record_pass(&mut self, checks: &BTreeMap<ClusterArn, Checked>, now: Timestamp) {
        for (arn, checked) in checks {
            let Some(watched) = self.clusters.get_mut(arn) else { continue };
            if *checked == Checked::Changed {
                watched.changed_at = Some(now);
            }
            if let Check::AuditLog { unchecked_since, .. } = &mut watched.check {
                *unchecked_since =
                    (*checked == Checked::Failed).then(|| unchecked_since.unwrap_or(now));
            }
        }
    }

    /// Records a rescan of these clusters that could not begin, so that the passes try again.
    pub(crate) fn record_failed_rescan(&mut self, clusters: &BTreeSet<ClusterArn>, now: Timestamp) {
        for arn in clusters {
            self.clusters.entry(arn.clone()).or_insert(Watched::UNSEEN).add_failure(now);
        }
    }

    /// Adds one scan to the index. If two scans overlap, each cluster keeps the entry of the scan
    /// that described it later.
    ///
    /// Returns the clusters whose change events should come again. An endpoint that stays silent is
    /// among them only for the quick retries, so that its events do not fill the dead-letter queue.
    pub(crate) fn record(
        &mut self,
        update: &IndexUpdate,
        fleet: &FleetOutline,
        unfinished: &Unfinished,
        is_full: bool,
        now: Timestamp,
    ) -> BTreeSet<ClusterArn> {
        let is_later = |known: &Watched, than| {
            known.described_at > than && !is_in_future(known.described_at, now)
        };
        self.clusters.retain(|arn, known| {
            fleet.clusters.contains_key(arn)
                || is_later(known, fleet.taken_at)
                || match AbsenceReason::of(arn, fleet) {
                    Some(reason) => reason == AbsenceReason::Unread,
                    None => !is_full,
                }
        });
        for arn in update.clusters.keys().chain(update.interrupted.iter().filter(|_| !is_full)) {
            self.clusters.entry(arn.clone()).or_insert(Watched::UNSEEN);
        }
        let mut unread = update.interrupted.clone();
        for (arn, watched) in self.clusters.iter_mut().filter(|(arn, _)| fleet.wanted(arn)) {
            let seen = update.clusters.get(arn);
            if (is_full && seen.is_none())
                || is_later(watched, seen.map_or(fleet.taken_at, |seen| seen.described_at))
            {
                continue;
            }
            let has_moved = seen.is_some_and(|seen| seen.check.has_moved_from(&watched.check))
                && watched.described_at != Watched::UNSEEN.described_at;
            let missed_aws_auth = seen.is_some_and(|seen| watched.observe(seen, is_full, now));
            let has_failed = unfinished.failed.contains(arn) || update.interrupted.contains(arn);
            let is_unfinished = has_failed || missed_aws_auth || watched.changed_at.is_some();
            // The failures of a full scan must not make the next pass rescan the whole fleet. It
            // rescans only the clusters whose edit it would otherwise no longer see.
            let needs_retry = if is_full { has_failed && has_moved } else { is_unfinished };
            if needs_retry || unfinished.superseded.contains(arn) {
                watched.add_failure(now);
            } else if !is_unfinished {
                (watched.failures, watched.failed_at) = (0, None);
            }
            watched.awaits_logs = unfinished.awaiting_logs.contains(arn);
            if missed_aws_auth && watched.failures <= QUICK_RETRIES {
                unread.insert(arn.clone());
            }
        }
        if is_full {
            self.scanned_at = self.scanned_at.max(Some(fleet.taken_at)).min(Some(now));
        }
        unread
    }
}
