//! The reasons why an apply will fail.

use crate::model::{Mode, Principal};

/// A change that EKS or Kubernetes will reject.
#[derive(Debug, Clone)]
pub(crate) enum Refusal {
    EntryExists {
        address: String,
        principal: Principal,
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
    /// The entry uses a group or username that EKS reserves for itself.
    ReservedName {
        address: String,
        principal: Principal,
        name: String,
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
