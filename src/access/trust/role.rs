//! Holds what one role's trust policy says.

use std::sync::{Arc, OnceLock};

use super::exposure::Exposure;
use super::trustee::Trustee;
use crate::model::{AccountId, Principal, PrincipalKey};
use crate::parse::iam_policy::PolicyError;

/// Why it is not known who can assume a role.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TrustUnknown {
    #[error("the IAM of account {0} was not read")]
    IamUnread(AccountId),
    #[error("the snapshot has no trust policy for it; scan again")]
    NotCollected,
    #[error("its trust policy is not understood: {0}")]
    NotUnderstood(PolicyError),
}

/// A principal, and the callers that can assume it. Each `usize` is a position in `trustees`.
pub(crate) struct TrustPolicy {
    /// The principal as IAM spells it, if IAM was read.
    pub role: Principal,
    pub has_statements: bool,
    pub trustees: Result<Vec<Arc<Trustee>>, TrustUnknown>,
    /// The trustees that are one role or user.
    pub(in crate::access) named: Vec<(usize, PrincipalKey, Principal)>,
    pub(in crate::access) patterns: Vec<PatternTrustee>,
    pub(super) exposures: Vec<(usize, Exposure)>,
    /// The callers that may bring session tags.
    pub(super) tagging: OnceLock<Vec<Trustee>>,
}

/// Roles and users that a trustee admits without naming them.
pub(in crate::access) struct PatternTrustee {
    pub position: usize,
    /// `None` for every account.
    pub account: Option<AccountId>,
    /// Whether each of them also needs permission from its own account.
    pub is_delegated: bool,
    /// Whether the trustee leaves the choice to an account's own policies, and has no pattern that
    /// says whom the role's owner means.
    pub is_whole_account: bool,
}

impl TrustPolicy {
    pub(crate) fn known_trustees(&self) -> &[Arc<Trustee>] {
        self.trustees.as_deref().unwrap_or_default()
    }

    /// Returns the trustees that may admit too many callers, each with the reason.
    pub(crate) fn exposures(&self) -> impl Iterator<Item = (&Trustee, &Exposure)> {
        let trustees = self.known_trustees();
        self.exposures.iter().map(|(position, exposure)| (&*trustees[*position], exposure))
    }

    pub(in crate::access) fn trusts_pod_identity(&self) -> bool {
        self.known_trustees().iter().any(|trustee| trustee.is_pod_identity())
    }

    /// Whether only Pod Identity can assume the role. Its sessions then have transitive tags.
    pub(in crate::access) fn is_only_for_pods(&self) -> bool {
        self.trusts_pod_identity() && self.known_trustees().iter().all(|it| it.is_pod_identity())
    }
}
