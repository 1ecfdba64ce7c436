//! Transient access, which a log shows to have come and gone without any scan seeing it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::{Grant, Via};
use crate::model::{Author, Principal};

/// All the transient access that one principal has had since the last acknowledgement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transient {
    /// The principal or, for `mapAccounts`, the account's root user.
    pub principal: Principal,
    /// The grants, oldest first. There is always at least one.
    pub grants: Vec<TransientGrant>,
    /// This number rises each time that the principal gets transient access again. Each rise sends
    /// a new alert.
    pub sequence: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransientGrant {
    pub via: Via,
    /// The row or, for an access entry, what one API call gave the entry.
    pub grant: Grant,
    /// Whether the grant was admin, judged by the RBAC of the scan that found it.
    pub is_admin: bool,
    pub added_at: Timestamp,
    pub added_by: Author,
    /// This is `None` until a log shows the removal.
    pub removed_by: Option<Author>,
    /// The time of a reading that no longer had the grant.
    pub gone_at: Timestamp,
    /// Whether a log proves the grant. A forwarded event, or a logged write without a body, is not
    /// proof.
    pub is_proved: bool,
}

impl TransientGrant {
    /// Returns the latest time at which the grant can have ended.
    pub(crate) fn until(&self) -> Timestamp {
        self.removed_by.as_ref().and_then(|author| author.at).unwrap_or(self.gone_at)
    }
}
