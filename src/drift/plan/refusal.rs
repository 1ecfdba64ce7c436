//! The reasons why an apply will fail.

use crate::access::Limit;
use crate::model::{Mode, Principal};

/// A change that EKS or Kubernetes will reject.
#[derive(Debug, Clone)]
pub(crate) enum Refusal {
    EntryExists {
        address: String,
        principal: Principal,
        /// Whether EKS makes the entry in the same apply.
        is_made_by_eks: bool,
    },
    /// The entry of `principal` is destroyed only after its replacement is created. The
    /// replacement's principal is unknown, and may be the same.
    EntryMayExist {
        address: String,
        principal: Principal,
    },
    /// The cluster's authentication mode does not allow access entries.
    EntriesOff {
        address: String,
        principal: Principal,
    },
    /// The entry or policy association breaks one of the rules of EKS.
    Invalid {
        address: String,
        /// This is `None` if it is the principal's ARN that is not valid.
        principal: Option<Principal>,
        limit: Limit,
    },
    /// The authentication mode moves backward, or skips `API_AND_CONFIG_MAP`.
    ModeStep {
        address: String,
        from: Mode,
        to: Mode,
    },
    ConfigMapExists {
        address: String,
    },
    /// A server-side apply without force changes a key that another field manager holds.
    FieldConflict {
        address: String,
        key: String,
        manager: String,
    },
}
