//! The pipeline that the CLI, the Lambda and `demo` share: scan, judge, remember, publish.

mod assess;
mod deliver;
mod evidence;
mod inputs;
mod store;
mod summary;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::Instant;

pub(crate) use assess::STATES_AT_ONCE;
pub(crate) use evidence::{render, save_snapshot};
pub(crate) use inputs::{Inputs, read_snapshot, read_snapshots};
pub(crate) use store::Store;
pub(crate) use summary::looked_in_vain;

use crate::app::failure::Failure;
use crate::app::settings::Settings;
use crate::aws::collect::{Collector, Progress, Recalled, ScanOptions};
use crate::aws::storage::Storage;
use crate::model::report::Report;
use crate::model::{Cause, ClusterArn, Reading, Snapshot, Unread};
use crate::parse::log_event::Write;
use crate::state::Context;

#[derive(Clone, Copy)]
pub(crate) struct Pipeline<'a> {
    pub settings: &'a Settings,
    pub storage: &'a Storage,
    /// `None` for a run that judges saved snapshots, which then asks no log who made a change.
    pub collector: Option<&'a Collector>,
    pub deadlines: Option<Deadlines>,
    pub purpose: Purpose<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Audit {
        /// Whether the report is to list every principal, as the HTML one does.
        principals: bool,
    },
    /// A look at a few clusters after these writes, which the logs may not show yet.
    Rescan(&'a [(ClusterArn, Write)]),
}

/// When each stage must end for the later ones to have their time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadlines {
    pub scan: Instant,
    evaluate: Instant,
    deliver: Instant,
    end: Instant,
}

impl Deadlines {
    pub(crate) fn within(time_left: Duration) -> Self {
        let reserve = (time_left * 2 / 5).min(Duration::from_mins(4));
        let end = Instant::now() + time_left.saturating_sub(reserve / 20);
        Self {
            scan: end - reserve * 19 / 20,
            evaluate: end - reserve * 3 / 5,
            deliver: end - reserve / 4,
            end,
        }
    }
}

pub(crate) struct Outcome {
    pub report: Report,
    /// What went wrong after the scan. The report is complete all the same.
    pub failures: Vec<Failure>,
}

impl<'a> Pipeline<'a> {
    /// A run with no collector and no deadline.
    pub(crate) fn new(settings: &'a Settings, storage: &'a Storage, purpose: Purpose<'a>) -> Self {
        Self { settings, storage, collector: None, deadlines: None, purpose }
    }

    fn store(&self) -> Option<Store<'_>> {
        let deadline = self.deadlines.map(|deadlines| deadlines.end);
        Some(Store::new(self.storage, self.settings.state.as_ref()?).until(deadline))
    }

    /// Fills in `plan`. State that cannot be read only makes this slower; the audit reports it.
    pub(crate) async fn scan(
        &self,
        collector: &Collector,
        plan: Snapshot,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Snapshot {
        let deadline = self.deadlines.map(|deadlines| deadlines.scan);
        let store = self.store().map(|store| store.until(deadline));
        let first = match store {
            Some(store) if deadline.is_some() => store.fleet().await.ok().flatten(),
            _ => None,
        };
        let first = first.map_or_else(BTreeSet::new, |fleet| fleet.go_first);
        let recall = |arn: ClusterArn| {
            let recalled = async move {
                let state = store?.cluster(&arn).await.ok()??;
                let never =
                    || Reading::Unread(Unread::new(Cause::Skipped, "it was never read", ""));
                let aws_auth = state.last_aws_auth().unwrap_or_else(never);
                Some(Recalled { created_at: state.created_at, probe: state.probe, aws_auth })
            };
            recalled.boxed()
        };
        collector
            .scan(plan, ScanOptions { deadline, first: &first, recall: &recall, progress })
            .await
    }

    /// State is saved before anything is sent, so a crash repeats an alert and never loses one.
    pub(crate) async fn audit(&self, fleet: &Snapshot, inputs: Inputs) -> Outcome {
        let settings = self.settings;
        let context = Context {
            fleet,
            overrides: &settings.overrides,
            routing: &settings.routing,
            trusted_accounts: &settings.trusted_accounts,
            lapse_after: settings.lapse_after,
            now: Timestamp::now(),
        };
        let assessed = self.assess(&context, inputs).await;
        let (report, mut failures) = (assessed.report, assessed.failures);
        failures.extend(self.deliver(&assessed.pending).await);
        if let Purpose::Audit { .. } = self.purpose {
            failures.extend(self.summarise(&report, &context, &assessed.summaries).await);
            failures.extend(self.keep_evidence(&report, fleet).await.err());
        }
        Outcome { report, failures }
    }
}
