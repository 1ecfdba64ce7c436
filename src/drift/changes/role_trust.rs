//! The accepted trust policy of a mapped role, and any wider policy that has replaced it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::trust::{Admitted, newly_admitted};
use crate::model::{Principal, is_default};

/// What is known of one mapped role's trust policy. The policies are stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleTrust {
    pub role: Principal,
    pub(super) accepted: String,
    /// When IAM was first listed with the latest policy. An overlapping scan may bring an older
    /// listing, which is ignored.
    pub(super) listed_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wider: Option<WiderTrust>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WiderTrust {
    pub(super) policy: String,
    pub seen_at: Timestamp,
    /// This number rises whenever the policy admits still more. Each rise sends a new alert.
    pub sequence: u64,
}

impl RoleTrust {
    /// Returns those whom the latest policy admits and the accepted policy does not.
    pub(crate) fn added(&self) -> Vec<Admitted> {
        let added = self
            .wider
            .as_ref()
            .and_then(|wider| newly_admitted(&self.role, &self.accepted, &wider.policy));
        added.unwrap_or_default()
    }
}
