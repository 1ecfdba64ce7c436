//! The steps for the fleet as a whole, before and after those for its clusters.

use std::sync::Arc;

use jiff::Timestamp;

use super::clusters::{Audited, Results};
use super::evidence::Evidence;
use super::inputs::StackPrefix;
use super::load::{Loaded, Unscanned};
use super::publish::Unsent;
use super::save::OnlyTimes;
use super::{Inputs, Outcome, Pipeline, STATES_AT_ONCE, ahead_of};
use crate::app::failure::{Failure, FailureKind};
use crate::aws::storage::StorageError;
use crate::drift::declared::{self, Bindings};
use crate::model::report::{Report, Trend};
use crate::model::{ClusterArn, Gap, Snapshot, Source, Unread};
use crate::state::{ClusterState, FleetState, StoredReport, evaluate_fleet, trend};

/// What the audit of each cluster needs to know of the fleet.
pub(super) struct Prepared {
    pub state: Loaded<FleetState>,
    pub unscanned: Unscanned,
    pub bindings: Bindings,
    pub inputs: Inputs,
}

impl Prepared {
    pub(super) fn new(
        fleet: &Snapshot,
        mut inputs: Inputs,
        state: Loaded<FleetState>,
        unscanned: Unscanned,
    ) -> Self {
        if let (Some(StackPrefix::Empty(gap)), Some(_)) =
            (&inputs.stack_declared, state.state.declared_at)
        {
            inputs.declared.unread.push((None, Gap::clone(gap)));
        }
        let bindings = declared::bind(&inputs.declared, fleet, &unscanned.may_exist);
        Self { state, unscanned, bindings, inputs }
    }
}

fn state_gap(error: &Unread) -> Gap {
    Gap::new(Source::State, error)
}

impl Pipeline<'_> {
    /// Step 1. Each cluster's own state is loaded, and dropped, when it is audited.
    pub(super) async fn prepare(&self, fleet: &Snapshot, inputs: Inputs) -> Prepared {
        let store = self.store(|by| ahead_of(by.publish));
        let (state, stored) = tokio::join!(store.load(FleetState::default()), store.clusters());
        Prepared::new(fleet, inputs, state, Unscanned::of(stored, fleet, |_| true))
    }

    /// Steps 3 to 5. Of `fleet` it needs only the outline.
    pub(super) async fn conclude(
        &self,
        fleet: &Snapshot,
        Prepared { state, unscanned, bindings, inputs }: Prepared,
        mut results: Results,
        evidence: Evidence<'_>,
    ) -> Outcome {
        let (config, now, is_full) = (&self.settings.config, Timestamp::now(), self.is_full());
        let mut outcome = Outcome::of(Report::empty(now));
        outcome.report.notes = [inputs.notes, bindings.notes].concat();
        outcome.report.gaps = [fleet.fleet_gaps(), bindings.gaps, inputs.gaps].concat();
        results.errors.extend(unscanned.error.map(StorageError::into_unread));
        results.errors.extend(state.error().cloned().map(StorageError::into_unread));
        let (mut unsent, state_error) = self.add_clusters(&mut outcome, results).await;
        let Outcome { report, failures, .. } = &mut outcome;
        report.gaps.iter_mut().for_each(|gap| config.overrides.accept(gap, now));
        fleet.merge_denied_regions(&mut report.gaps, |gap| {
            let is_there = |arn: &ClusterArn| {
                Some(arn.account) == gap.account && Some(&arn.region) == gap.region.as_ref()
            };
            gap.source == Source::Region && unscanned.may_exist.iter().any(is_there)
        });

        // 3. Evaluate, and 4. save.
        let today = trend::today(report, fleet).filter(|_| is_full);
        let store = self.store(|by| by.publish);
        let saved = store.save(state, OnlyTimes::Write, |mut state, now| {
            let (due, last_report) = (state.summaries_due(config, now), state.last_report.clone());
            if let Some(StackPrefix::HasFiles) = inputs.stack_declared {
                state.declared_at = Some(now);
            }
            let trend = today.clone().map(|today| state.record_day(today, fleet.taken_at, now));
            let (state, alerts, notes) = evaluate_fleet(state, fleet, &report.gaps, config, now);
            (state, (alerts, notes, due, trend, last_report))
        });
        let ((alerts, notes, summaries_due, trend, last_report), saved) = saved.await;
        let error = saved.err().map(StorageError::into_unread);
        report.trend = trend.map(|it| if config.state.is_some() { it } else { Trend::NoState });
        report.team_tag.clone_from(&self.settings.team_tag);
        report.notes.extend(notes.iter().map(|note| format!("Outside any cluster: {note}")));
        report.gaps.extend(error.iter().map(state_gap));
        report.finish(fleet, config, is_full);
        unsent.push(Unsent { cluster: None, alerts, labels: None });
        failures.extend(state_error.or(error).map(|e| Failure::new(FailureKind::StateUnusable, e)));

        // 5. Publish.
        let summaries_due = if is_full { &*summaries_due } else { &[] };
        let is_linked = self.has_alerts_for_people(&unsent) || !summaries_due.is_empty();
        failures.extend(self.publish(report, fleet, &unsent, summaries_due).await);
        drop(unsent);
        let this = StoredReport { at: fleet.taken_at, digest: report.digest() };
        if is_linked || self.is_report_due(&this, last_report.as_ref()) {
            failures.extend(self.keep_evidence(report, fleet, evidence, this).await.err());
        }
        let unmatched = report.unmatched_scope(fleet).filter(|_| is_full);
        failures.extend(unmatched.map(|why| Failure::new(FailureKind::NothingScanned, why)));
        outcome
    }

    /// Returns what is to be sent, and the first failure of the state.
    async fn add_clusters(
        &self,
        Outcome { report, superseded, unfinished, .. }: &mut Outcome,
        Results { clusters, findings, spill, mut errors, .. }: Results,
    ) -> (Vec<Unsent>, Option<Unread>) {
        let (mut all_unsent, mut expired, mut first_error) = (Vec::new(), Vec::new(), None);
        report.details = spill.map(|it| Arc::new(it) as _);
        report.clusters.reserve_exact(clusters.len());
        report.findings = findings;
        for audited in clusters.into_values() {
            let Audited { arn, part, unsent, has_expired, error, .. } = *audited;
            let has_failed = part.is_superseded || (error.is_some() && !self.is_full());
            superseded.extend(part.is_superseded.then(|| arn.clone()));
            unfinished.awaiting_logs.extend(part.awaits_logs.then(|| arn.clone()));
            unfinished.failed.extend(has_failed.then(|| arn.clone()));
            report.add_cluster(part);
            report.gaps.extend(error.iter().map(|why| Gap::in_cluster(&arn, Source::State, why)));
            all_unsent.extend(Some(unsent).filter(|it| !it.is_empty()));
            expired.extend((has_expired && error.is_none()).then_some(arn));
            first_error = first_error.or(error);
        }
        first_error = errors.first().cloned().or(first_error);
        errors.extend(self.delete_states(expired).await.err().map(StorageError::into_unread));
        report.gaps.extend(errors.iter().map(state_gap));
        (all_unsent, first_error)
    }

    /// Stops at the first failure, which the others would repeat.
    async fn delete_states(&self, clusters: Vec<ClusterArn>) -> Result<(), StorageError> {
        for arn in clusters.into_iter().take(STATES_AT_ONCE) {
            self.store(|by| by.save).delete(&ClusterState::new(arn)).await?;
        }
        Ok(())
    }
}
