//! What a finding does to its cluster. This decides when people hear of it, and how it ranks.

use serde::{Deserialize, Serialize};

/// The variants are in order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Consequence {
    /// The finding only restates that the move to access entries is unfinished.
    Migration,
    /// Nobody is cut off, and nobody gets admin.
    Minor,
    BrokenPolicy,
    /// An edit that nothing explains, or an entry that overrides a row.
    Edit,
    /// Someone is admin, or has a route to admin.
    Admin,
    EmergencySignIn,
    /// The next apply will cut off nodes or pods.
    PendingOutage,
    /// Nodes, pods, the admins or the auditor are cut off.
    Outage,
    /// Anyone outside the organization can get in.
    OpenToStrangers,
}
