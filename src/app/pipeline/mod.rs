//! The pipeline that the CLI, the Lambda and `demo` share:
//!
//! 1. [`load`] the stored state,
//! 2. [`collect`] readings and logs,
//! 3. [`evaluate`], which is pure,
//! 4. [`save`] the new state,
//! 5. [`publish`] alerts and reports.
//!
//! [`Pipeline::scan`] collects a snapshot, and [`Pipeline::audit`] does the rest. They are separate
//! because a snapshot may be saved in between. A [`shard`] does steps 1 to 4 for its own clusters.

mod clusters;
mod collect;
mod deadlines;
mod evidence;
mod fleet;
mod inputs;
mod load;
mod merge;
mod people;
mod publish;
mod save;
mod shard;
mod spill;
mod store;
mod times;
mod watch_index;

use std::collections::BTreeMap;

use tokio::time::Instant;

pub(crate) use deadlines::Deadlines;
pub(crate) use evidence::{STORED_SNAPSHOT, render, save_snapshot};
pub(crate) use inputs::{Inputs, read_snapshot, read_snapshots};
pub(crate) use shard::Plan;
pub(crate) use store::{STATES_AT_ONCE, Store};

use self::deadlines::ahead_of;
use self::evidence::Evidence;
use crate::app::failure::Failure;
use crate::app::settings::Settings;
use crate::aws::collect::{Collector, Progress};
use crate::aws::storage::Storage;
use crate::model::report::Report;
use crate::model::{Account, AccountId, ClusterArn, Snapshot};
use crate::parse::log_event::Write;
use crate::state::watch::Unfinished;

#[derive(Clone, Copy)]
pub(crate) struct Pipeline<'a> {
    pub settings: &'a Settings,
    pub storage: &'a Storage,
    /// `None` for a run on saved snapshots, which reads no logs.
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
    /// The Lambda's full scan. Its report is only stored, and so may be abridged.
    Scheduled,
    /// A scan of a few clusters after these writes, which the logs may not show yet.
    Rescan(&'a [(ClusterArn, Write)]),
}

pub(crate) struct Outcome {
    pub report: Report,
    /// What went wrong after the scan. The report is still complete.
    pub failures: Vec<Failure>,
    /// The clusters of which an overlapping run may have saved an earlier reading.
    pub superseded: Vec<ClusterArn>,
    unfinished: Unfinished,
}

impl Outcome {
    pub(crate) fn of(report: Report) -> Self {
        let (failures, superseded, unfinished) = Default::default();
        Self { report, failures, superseded, unfinished }
    }
}

impl<'a> Pipeline<'a> {
    /// A run with no collector and no deadline.
    pub(crate) fn new(settings: &'a Settings, storage: &'a Storage, purpose: Purpose<'a>) -> Self {
        Self { settings, storage, collector: None, deadlines: None, purpose }
    }

    /// As opposed to a rescan.
    fn is_full(&self) -> bool {
        !matches!(self.purpose, Purpose::Rescan(_))
    }

    /// Reads the accounts of `plan`.
    pub(crate) async fn scan(
        &self,
        collector: &Collector,
        plan: Snapshot,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Snapshot {
        self.scan_beside(BTreeMap::new(), collector, plan, progress).await
    }

    /// Of the `others`, it reads only the IAM that the clusters of `plan` involve.
    async fn scan_beside(
        &self,
        others: BTreeMap<AccountId, Account>,
        collector: &Collector,
        plan: Snapshot,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Snapshot {
        let previous = self.store(|by| ahead_of(by.scan)).previous_scan(&plan).await;
        let (deadline, is_rescan) = (self.deadlines.map(|by| by.scan), !self.is_full());
        let mut fleet = collector.scan(plan, previous.scan, deadline, progress).await;
        let clusters = &mut fleet.clusters;
        Box::pin(collector.read_sign_ins(clusters, previous.sign_ins, is_rescan, deadline)).await;
        collector.add_other_accounts(&mut fleet, others, previous.iam_accounts, deadline).await;
        fleet
    }

    /// State is saved before anything is sent, so a crash repeats an alert and never loses one.
    pub(crate) async fn audit(&self, fleet: &Snapshot, inputs: Inputs) -> Outcome {
        let prepared = self.prepare(fleet, inputs).await;
        let results = self.audit_all(fleet, &prepared).await;
        Box::pin(self.conclude(fleet, prepared, results, Evidence::Whole)).await
    }

    fn store(&self, deadline: fn(Deadlines) -> Instant) -> Store<'a> {
        Store::new(self.storage, self.settings.state.as_ref()).until(self.deadlines.map(deadline))
    }
}
