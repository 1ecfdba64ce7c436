//! Handles a cluster that has stored state but is missing from the scan.

use jiff::Timestamp;

use super::ClusterState;
use crate::model::{
    Cause, ClusterArn, FleetOutline, Gap, Reading, Snapshot, Source, Unread, is_in_future,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AbsenceReason {
    /// The cluster's Region was listed at this time, and the cluster was not in the list.
    Deleted(Timestamp),
    /// The scan could not read the cluster's organization, account or Region.
    Unread,
    /// The cluster's account is no longer an active member of the organization.
    AccountLeft,
    /// The cluster's Region is no longer enabled in the account, or answers as if it were disabled.
    RegionDisabled,
}

impl AbsenceReason {
    /// Says why the scan lacks this cluster. Returns `None` if the cluster is outside the scope of
    /// the scan.
    pub(crate) fn of(arn: &ClusterArn, fleet: &FleetOutline) -> Option<Self> {
        if !fleet.wanted(arn) {
            return None;
        }
        let Some(account) = fleet.accounts.get(&arn.account) else {
            let was_listed = fleet.was_organization_read?;
            return Some(if was_listed { Self::AccountLeft } else { Self::Unread });
        };
        Some(match account.regions.get(&arn.region) {
            Some(Reading::Read { at, value }) if !value.contains(&arn.name) => Self::Deleted(*at),
            None if account.were_regions_listed => Self::RegionDisabled,
            _ => Self::Unread,
        })
    }
}

impl ClusterState {
    /// Records that the scan lacks the cluster. Its findings are resolved only if it was deleted.
    /// Returns a gap if none of the scan's own gaps explains the absence.
    pub(super) fn record_absence(
        &mut self,
        reason: AbsenceReason,
        fleet: &Snapshot,
        now: Timestamp,
    ) -> Option<Gap> {
        let at = if let AbsenceReason::Deleted(at) = reason { at } else { fleet.taken_at };
        if self.deleted_at.is_some() || self.was_scanned_after(at) {
            return None;
        }
        let gap = |source, cause| {
            let fix = "If that was intended, delete its folder under clusters/ in the state.";
            Gap::in_account(self.cluster.account, source, &Unread::new(Cause::Skipped, cause, fix))
        };
        match reason {
            AbsenceReason::Deleted(_) if is_in_future(at, now) => None,
            AbsenceReason::Deleted(_) => {
                self.deleted_at = Some(at);
                self.read_times.set(Source::Cluster, at.min(now));
                self.open_findings.end_everything();
                self.changes.as_mut()?.timeline.record_routine(at, "the cluster is gone");
                None
            }
            AbsenceReason::Unread => None,
            AbsenceReason::AccountLeft => Some(gap(
                Source::Account,
                "the account had clusters, and is no longer an active member of the organization",
            )),
            AbsenceReason::RegionDisabled => Some(Gap {
                region: Some(self.cluster.region.clone()),
                ..gap(
                    Source::Region,
                    "the Region had clusters, and is no longer enabled or refuses the \
                    auditor's credentials",
                )
            }),
        }
    }
}
