//! Holds the edges through IAM that all the clusters of a snapshot share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::means::Way;
use crate::access::iam::{Holder, Verdict};
use crate::access::memo::Memo;
use crate::access::trust::Trustee;
use crate::model::{AccountId, ClusterArn, Principal, PrincipalKey};

#[derive(Default)]
pub(super) struct IamEdges {
    pub callers: Memo<Principal, Arc<RoleCallers>>,
    /// The key is a trustee, its account, whether it is delegated, and the partition. Many roles
    /// have the same trustee.
    pub sets: Memo<(Trustee, Option<AccountId>, bool, String), Arc<CallerSet>>,
    pub assumptions: Memo<Principal, Arc<[Way]>>,
    pub takeovers: Memo<Principal, Arc<[Way]>>,
    /// Who can make themselves admin of each cluster whose pods lead into another.
    pub grants: Memo<ClusterArn, Arc<[Way]>>,
}

/// The callers of one role. Each list is in the order of the same list in its trust policy.
pub(super) struct RoleCallers {
    pub named: Vec<Arc<Verdict>>,
    pub sets: Vec<Arc<Members>>,
}

/// The roles and users that one trustee admits, before their own policies have their say.
pub(super) struct CallerSet {
    pub candidates: Vec<Candidate>,
    /// The resources that their policies name for `sts:AssumeRole`.
    pub patterns: Vec<String>,
    /// Whether one of their policies tests a role's account or tags.
    pub tests_resource: bool,
    /// Roles that those policies cannot tell apart share their members, which keeps the cost
    /// linear.
    pub members: Memo<RoleClass, Arc<Members>>,
}

pub(super) struct Candidate {
    pub caller: Principal,
    /// The trustee, narrowed to this caller.
    pub trustee: Trustee,
    pub holder: Option<Arc<Holder>>,
}

/// All that the policies of a set of callers can test of a role.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RoleClass {
    /// The positions of the patterns that the role may match, each with whether it certainly does.
    pub patterns: Vec<(usize, bool)>,
    pub account_and_tags: Option<(AccountId, Option<BTreeMap<String, String>>)>,
}

/// The roles and users that a trustee admits without naming them, and that may assume the role.
pub(super) struct Members {
    pub trustee: Trustee,
    /// One of the roles that have these members.
    pub role: Principal,
    /// `None` for every account.
    pub account: Option<AccountId>,
    pub is_delegated: bool,
    pub is_whole_account: bool,
    pub all: Vec<Member>,
}

impl Members {
    /// Whether the trustee admits all of every account, or of an organization.
    pub(super) fn is_everywhere(&self) -> bool {
        self.is_whole_account && self.account.is_none()
    }
}

pub(super) struct Member {
    pub key: PrincipalKey,
    pub caller: Principal,
    pub verdict: Arc<Verdict>,
    /// Whether it stands among the administrators of its account, and not for itself.
    pub is_administrator: bool,
}
