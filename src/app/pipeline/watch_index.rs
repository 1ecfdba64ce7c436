//! The watch pass's index, which only the Lambda keeps: what another machine can reach is no guide.

use jiff::Timestamp;

use super::store::Stored;
use super::{Inputs, Outcome, Pipeline, ahead_of};
use crate::app::failure::{Failure, FailureKind};
use crate::model::{OptionalSource, Snapshot};
use crate::state::watch::{IndexUpdate, Unfinished, WatchIndex};

impl Stored for WatchIndex {
    const IS_DERIVED: bool = true;

    fn key(&self) -> String {
        "watch.json".to_owned()
    }
}

/// What one audit has to tell the index.
pub(super) struct IndexChange {
    pub update: IndexUpdate,
    pub fleet: Snapshot,
    pub unfinished: Unfinished,
}

impl Pipeline<'_> {
    pub(crate) async fn load_index(&self) -> Result<WatchIndex, Failure> {
        let loaded = self.store(|by| ahead_of(by.scan)).load(WatchIndex::default()).await;
        loaded.into_result().map_err(Failure::storage)
    }

    pub(super) fn take_index_update(&self, scan: &mut Snapshot) -> IndexUpdate {
        IndexUpdate::take_from(scan, !self.settings.scope.skip.contains(&OptionalSource::AuditLog))
    }

    /// Also returns what was audited.
    pub(crate) async fn audit_and_index(
        &self,
        mut scan: Snapshot,
        mut inputs: Inputs,
    ) -> (Outcome, Snapshot) {
        let update = self.take_index_update(&mut scan);
        let mut fleet = inputs.complete_scan(scan, self.settings);
        let unsaved = self.add_people(&mut fleet).await;
        let mut outcome = self.audit(&fleet, inputs).await;
        outcome.failures.extend(unsaved);
        let mut unfinished = std::mem::take(&mut outcome.unfinished);
        let is_undelivered =
            outcome.failures.iter().any(|it| it.kind == FailureKind::DeliveryFailed);
        if is_undelivered && !self.is_full() {
            unfinished.failed.extend(fleet.clusters.iter().map(|cluster| cluster.arn.clone()));
        }
        let change = IndexChange { update, fleet, unfinished };
        outcome.failures.extend(self.save_index(&change).await.err());
        (outcome, change.fleet)
    }

    /// Call it after the audit, so that a run that is killed leaves its changes to be found again.
    pub(super) async fn save_index(&self, change: &IndexChange) -> Result<(), Failure> {
        let IndexChange { update, fleet, unfinished } = change;
        if self.settings.state.is_none() {
            return Ok(());
        }
        let record = |index: &mut WatchIndex| {
            index.record(update, fleet, unfinished, self.is_full(), Timestamp::now());
        };
        let saved = self.store(|by| by.end).update(WatchIndex::default(), record).await;
        saved.map_err(|error| Failure::new(FailureKind::StateUnusable, error))
    }
}
