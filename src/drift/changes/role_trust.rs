//! The accepted trust policy of a mapped role, and any wider policy that has replaced it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::trust::{Admitted, newly_admitted};
use crate::model::{Principal, is_default};

/// The trust policy of a mapped role, as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleTrust {
    pub role: Principal,
    pub(super) accepted: String,
    /// The listing that first had the latest policy. An overlapping scan may bring an older one.
    pub(super) listed_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wider: Option<WiderTrust>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WiderTrust {
    pub(super) policy: String,
    pub seen_at: Timestamp,
    /// Rises whenever it admits still more, which is a new alert.
    pub sequence: u64,
}

impl RoleTrust {
    /// Whom the latest policy admits, and the accepted one does not.
    pub(crate) fn added(&self) -> Vec<Admitted> {
        let added = self
            .wider
            .as_ref()
            .and_then(|it| newly_admitted(&self.role, &self.accepted, &it.policy));
        added.unwrap_or_default()
    }
}
