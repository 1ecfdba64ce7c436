//! An EKS Pod Identity association, which gives an IAM role to the pods of one service account.

use serde::{Deserialize, Serialize};

use super::Principal;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PodIdentity {
    pub namespace: String,
    pub service_account: String,
    /// This role is in the cluster's account.
    pub role: Principal,
    /// If this is set, EKS uses `role` to assume this role, and the pods get only its credentials.
    pub target_role: Option<Principal>,
    /// Whether EKS tags the session with the cluster, the namespace and the service account.
    pub has_session_tags: bool,
}
