//! What the auditor remembers between scans, and what that makes new, open or resolved.
//!
//! Each stored object holds its findings and the announcements that it still owes, so that one
//! conditional write saves both or neither.

mod acknowledge;
mod cluster;
pub(crate) mod config;
mod fleet;
mod open_findings;
mod outbox;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};

pub(crate) use cluster::{AbsenceReason, ClusterState};
pub(crate) use fleet::FleetState;
pub(crate) use open_findings::{OpenFindings, Settled};
pub(crate) use outbox::PendingAlert;

use crate::model::{AccountId, Snapshot};
use crate::state::config::{Overrides, Routing};

/// What is the same for every cluster of a run.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub fleet: &'a Snapshot,
    pub overrides: &'a Overrides,
    pub routing: &'a Routing,
    pub trusted_accounts: &'a [AccountId],
    pub lapse_after: Option<SignedDuration>,
    /// The time of the run, which for `audit` is later than that of the snapshot.
    pub now: Timestamp,
}
