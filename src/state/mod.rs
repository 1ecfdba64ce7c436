//! What is stored between scans, and [`evaluate`], which updates it from a scan.
//!
//! Each stored object holds its open findings and its pending alerts, so that one conditional
//! write saves both or neither.

mod absence;
mod acknowledge;
mod cluster;
pub(crate) mod config;
mod evaluate;
mod fleet;
mod known_iam;
mod open_findings;
mod outbox;
mod people;
mod policies;
mod read_times;
#[cfg(test)]
mod tests;
pub(crate) mod times;
pub(crate) mod trend;
mod unrouted;
pub(crate) mod watch;

use jiff::{SignedDuration, Timestamp};

pub(crate) use absence::AbsenceReason;
pub(crate) use cluster::ClusterState;
pub(crate) use evaluate::{Evaluation, Readings, evaluate};
pub(crate) use fleet::{FleetState, StoredReport, evaluate_fleet};
pub(crate) use outbox::PendingAlert;
pub(crate) use people::People;

use crate::model::{AccountId, Snapshot};
use crate::rules::policy::Policy;
use crate::state::config::{Overrides, Routing};

/// How long the state keeps what no scan confirms any more, such as a deleted cluster.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// The settings that decide findings and alerts.
#[derive(Debug)]
pub(crate) struct Config {
    pub overrides: Overrides,
    /// `None` without a config file.
    pub policies: Option<Vec<Policy>>,
    pub routing: Routing,
    pub trusted_accounts: Vec<AccountId>,
    pub lapse_after: Option<SignedDuration>,
    pub summary_every: Option<SignedDuration>,
    /// Where the state is, for the commands in fixes and messages.
    pub state: Option<String>,
}

impl Config {
    pub(crate) fn policies(&self) -> &[Policy] {
        self.policies.as_deref().unwrap_or_default()
    }
}

/// What is the same for every cluster of a run.
#[derive(Clone, Copy)]
struct Context<'a> {
    fleet: &'a Snapshot,
    config: &'a Config,
    /// The time of the run, which for `audit` is later than that of the snapshot.
    now: Timestamp,
}
