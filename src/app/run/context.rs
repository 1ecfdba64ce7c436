//! What every step of a run shares.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::deadlines::Deadlines;
use super::unrecorded::Unrecorded;
use crate::app::settings::Settings;
use crate::app::store::Store;
use crate::aws::collect::Collector;
use crate::aws::storage::Storage;
use crate::model::{ClusterArn, Selection};
use crate::parse::log_event::Write;

#[derive(Clone)]
pub(crate) struct RunContext<'a> {
    pub settings: &'a Settings,
    pub storage: &'a Storage,
    pub purpose: Purpose<'a>,
    /// A run on saved snapshots has no collector, and reads no logs.
    pub collector: Option<&'a Collector>,
    /// The selectors of a command that audits only some of the clusters that it reads.
    pub selection: Option<&'a Selection>,
    /// Only the Lambda has deadlines.
    deadlines: Option<Deadlines>,
    /// Only the Lambda remembers anything from one run to the next.
    pub(super) unrecorded: Option<&'a Unrecorded>,
    store: Store<'a>,
}

/// Who started the run, and why.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// A command of the CLI.
    Command {
        /// Whether the report must list every principal, as the HTML report does.
        lists_principals: bool,
    },
    /// The Lambda's scan of the whole scope.
    FullScan,
    /// The Lambda's scan of a few clusters.
    Rescan(&'a Trigger),
}

/// The reason for a rescan.
#[derive(Default)]
pub(crate) struct Trigger {
    pub clusters: BTreeSet<ClusterArn>,
    /// The writes that events described. CloudTrail may not list them yet.
    pub writes: Vec<(ClusterArn, Write)>,
    /// The clusters whose endpoint has just answered the watch pass.
    pub answering: BTreeSet<ClusterArn>,
}

impl<'a> RunContext<'a> {
    pub(crate) fn new(settings: &'a Settings, storage: &'a Storage, purpose: Purpose<'a>) -> Self {
        let store = Store::new(storage, settings.state.as_ref());
        Self {
            settings,
            storage,
            purpose,
            collector: None,
            selection: None,
            deadlines: None,
            unrecorded: None,
            store,
        }
    }

    pub(crate) fn in_lambda(self, deadlines: Deadlines, unrecorded: &'a Unrecorded) -> Self {
        Self { deadlines: Some(deadlines), unrecorded: Some(unrecorded), ..self }
    }

    pub(crate) fn with_collector(self, collector: &'a Collector) -> Self {
        Self { collector: Some(collector), ..self }
    }

    pub(crate) fn selecting(self, selection: &'a Selection) -> Self {
        Self { selection: Some(selection).filter(|it| !it.is_empty()), ..self }
    }

    pub(super) fn is_rescan(&self) -> bool {
        matches!(self.purpose, Purpose::Rescan(_))
    }

    pub(super) fn is_lambda(&self) -> bool {
        !matches!(self.purpose, Purpose::Command { .. })
    }

    /// The deadline that `pick` chooses, if the run has deadlines.
    pub(crate) fn deadline(&self, pick: fn(Deadlines) -> Instant) -> Option<Instant> {
        self.deadlines.map(pick)
    }

    /// The state store, whose calls fail at the deadline that `pick` chooses.
    pub(crate) fn store_until(&self, pick: fn(Deadlines) -> Instant) -> Store<'a> {
        self.store.until(self.deadline(pick))
    }
}
