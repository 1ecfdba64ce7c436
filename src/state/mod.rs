//! What is stored between scans, and [`evaluate`], which updates it from a scan.
//!
//! Each stored object holds its open findings and its pending alerts, so that one conditional
//! write saves both or neither.

mod absence;
mod acknowledge;
mod cluster;
mod cluster_alerts;
mod cluster_gaps;
pub(crate) mod config;
mod context;
mod earlier_findings;
mod evaluate;
mod evaluate_fleet;
mod fleet;
mod fleet_scope;
mod iam_failures;
mod known_iam;
mod log_sources;
mod open_findings;
mod outbox;
mod people;
mod policies;
mod read_times;
mod retention;
mod summary;
#[cfg(test)]
mod tests;
pub(crate) mod trend;
mod unrouted;
pub(crate) mod upgrade;
pub(crate) mod watch;

pub(crate) use absence::AbsenceReason;
pub(crate) use cluster::ClusterState;
pub(crate) use config::Config;
use context::Context;
pub(crate) use evaluate::{Evaluation, Readings, evaluate};
pub(crate) use evaluate_fleet::evaluate_fleet;
pub(crate) use fleet::{DueSummary, FleetState, StoredReport};
pub(crate) use fleet_scope::{FleetTraces, ScopeSource, scope_id};
pub(crate) use outbox::{PendingAlert, hold_unsaved_resolutions};
pub(crate) use people::People;
use retention::RETENTION;
pub(crate) use summary::{ClusterNews, Summary};
