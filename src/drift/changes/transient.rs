//! Grants that a log shows, and that no reading saw.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::{Grant, Via};
use crate::model::{Author, Principal};

/// All that one principal had in this way since the last acknowledgement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transient {
    /// For `mapAccounts`, the account's root user.
    pub principal: Principal,
    /// Oldest first, and never empty.
    pub grants: Vec<TransientGrant>,
    /// Rises each time that it happens again, which is a new alert.
    pub sequence: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransientGrant {
    pub via: Via,
    /// For an entry, what one call gave it.
    pub grant: Grant,
    /// By the RBAC of the scan that found it.
    pub is_admin: bool,
    pub added_at: Timestamp,
    pub added_by: Author,
    /// `None` until a log shows it.
    pub removed_by: Option<Author>,
    /// The time of a reading without it.
    pub gone_at: Timestamp,
    /// False while only a forwarded event, or a write without a body, shows it.
    pub is_proved: bool,
}

impl TransientGrant {
    /// When it ended, at the latest.
    pub(crate) fn until(&self) -> Timestamp {
        self.removed_by.as_ref().and_then(|author| author.at).unwrap_or(self.gone_at)
    }
}
