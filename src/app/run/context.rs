//! What every step of a run shares.

use tokio::time::Instant;

use super::deadlines::Deadlines;
use crate::app::settings::Settings;
use crate::app::store::Store;
use crate::aws::collect::Collector;
use crate::aws::storage::Storage;
use crate::model::ClusterArn;
use crate::parse::log_event::Write;

#[derive(Clone)]
pub(crate) struct RunContext<'a> {
    pub settings: &'a Settings,
    pub storage: &'a Storage,
    pub purpose: Purpose<'a>,
    /// A run on saved snapshots has no collector, and reads no logs.
    pub collector: Option<&'a Collector>,
    /// Only the Lambda has deadlines.
    deadlines: Option<Deadlines>,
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
    /// The Lambda's scan of a few clusters. It carries the writes that their events described,
    /// because CloudTrail may not list those yet.
    Rescan(&'a [(ClusterArn, Write)]),
}

impl<'a> RunContext<'a> {
    pub(crate) fn new(settings: &'a Settings, storage: &'a Storage, purpose: Purpose<'a>) -> Self {
        let store = Store::new(storage, settings.state.as_ref());
        Self { settings, storage, purpose, collector: None, deadlines: None, store }
    }

    pub(crate) fn with_deadlines(self, deadlines: Deadlines) -> Self {
        Self { deadlines: Some(deadlines), ..self }
    }

    pub(crate) fn with_collector(self, collector: &'a Collector) -> Self {
        Self { collector: Some(collector), ..self }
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
