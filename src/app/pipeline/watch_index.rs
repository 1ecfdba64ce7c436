//! The watch pass's index, which only the Lambda keeps: what another machine can reach is no guide.

use jiff::Timestamp;

use super::store::Stored;
use super::{Pipeline, Purpose, ahead_of};
use crate::app::failure::{Failure, FailureKind};
use crate::model::{OptionalSource, Snapshot};
use crate::state::watch::{IndexUpdate, Unfinished, WatchIndex};

impl Stored for WatchIndex {
    const IS_DERIVED: bool = true;

    fn key(&self) -> String {
        "watch.json".to_owned()
    }
}

impl Pipeline<'_> {
    pub(crate) async fn load_index(&self) -> Result<WatchIndex, Failure> {
        let loaded = self.store(|by| ahead_of(by.scan)).load(WatchIndex::default()).await;
        loaded.into_result().map_err(Failure::storage)
    }

    pub(crate) fn index_update(&self, scan: &mut Snapshot) -> IndexUpdate {
        IndexUpdate::take_from(scan, !self.settings.scope.skip.contains(&OptionalSource::AuditLog))
    }

    /// Call it after the audit, so that a run that is killed leaves its changes to be found again.
    pub(crate) async fn save_index(
        &self,
        update: &IndexUpdate,
        fleet: &Snapshot,
        unfinished: &Unfinished,
    ) -> Option<Failure> {
        let is_full = matches!(self.purpose, Purpose::Audit { .. });
        let record = |index: &mut WatchIndex| {
            index.record(update, fleet, unfinished, is_full, Timestamp::now());
        };
        let saved = self.store(|by| by.end).update(WatchIndex::default(), record).await;
        saved.err().map(|error| Failure::new(FailureKind::StateUnusable, error))
    }
}
