//! The watch pass's index, which only the Lambda keeps: what another machine can reach is no guide.

use jiff::Timestamp;

use super::store::Stored;
use super::{Inputs, Outcome, Pipeline, ahead_of};
use crate::app::failure::{Failure, FailureKind};
use crate::model::{OptionalSource, Snapshot};
use crate::state::watch::{IndexUpdate, WatchIndex};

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

    /// The index is saved after the audit, so that a run that is killed leaves its changes to be
    /// found again. Also returns what was audited.
    pub(crate) async fn audit_and_index(
        &self,
        mut scan: Snapshot,
        mut inputs: Inputs,
    ) -> (Outcome, Snapshot) {
        let reads_audit_log = !self.settings.scope.skip.contains(&OptionalSource::AuditLog);
        let update = IndexUpdate::take_from(&mut scan, reads_audit_log);
        let mut fleet = inputs.complete_scan(scan, self.settings);
        let unsaved = self.add_people(&mut fleet).await;
        let mut outcome = self.audit(&fleet, inputs).await;
        outcome.failures.extend(unsaved);
        let Outcome { failures, unfinished, .. } = &mut outcome;
        if !self.is_full() && failures.iter().any(|it| it.kind == FailureKind::DeliveryFailed) {
            unfinished.failed.extend(fleet.clusters.iter().map(|cluster| cluster.arn.clone()));
        }
        let record = |index: &mut WatchIndex| {
            index.record(&update, &fleet, unfinished, self.is_full(), Timestamp::now());
        };
        let saved = self.store(|by| by.end).update(WatchIndex::default(), record).await;
        failures.extend(saved.err().map(|error| Failure::new(FailureKind::StateUnusable, error)));
        (outcome, fleet)
    }
}
