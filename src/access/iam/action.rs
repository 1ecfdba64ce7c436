//! Lists the IAM actions that bear on access to a cluster.

use strum::{EnumIter, IntoStaticStr};
use wildmatch::WildMatch;

use crate::parse::iam_policy::Statement;

/// A snapshot keeps only the statements that apply to one of these. So a snapshot that was taken
/// before an action was added cannot answer for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
pub(crate) enum Action {
    AssumeRole,

    // These grant access to a cluster.
    AssociateAccessPolicy,
    AssociateIdentityProviderConfig,
    CreateAccessEntry,
    DeleteAccessEntry,
    UpdateAccessEntry,
    UpdateClusterConfig,

    // These take over a principal.
    CreateAccessKey,
    CreateLoginProfile,
    CreateRole,
    CreateUser,
    DeleteRole,
    UpdateAssumeRolePolicy,
    UpdateLoginProfile,
    UpdateUser,

    // These edit a principal's permissions.
    AttachGroupPolicy,
    AttachRolePolicy,
    AttachUserPolicy,
    CreatePolicyVersion,
    DeleteRolePermissionsBoundary,
    DeleteRolePolicy,
    DeleteUserPermissionsBoundary,
    DeleteUserPolicy,
    DetachRolePolicy,
    DetachUserPolicy,
    PutGroupPolicy,
    PutRolePermissionsBoundary,
    PutRolePolicy,
    PutUserPermissionsBoundary,
    PutUserPolicy,
}

impl Action {
    pub(crate) fn is_of_eks(self) -> bool {
        (Self::AssociateAccessPolicy..=Self::UpdateClusterConfig).contains(&self)
    }

    pub(super) fn service(self) -> &'static str {
        match self {
            Self::AssumeRole => "sts",
            _ if self.is_of_eks() => "eks",
            _ => "iam",
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.service(), <&str>::from(self))
    }
}

/// Whether an item of `Action` or `NotAction` names this action.
pub(super) fn is_named(listed: &str, action: &str) -> bool {
    // AWS's own policies list thousands of actions, and nearly all are of other services.
    let fixed = listed.split(['*', '?']).next().unwrap_or_default();
    action.get(..fixed.len()).is_some_and(|start| start.eq_ignore_ascii_case(fixed))
        && WildMatch::new_case_insensitive(listed).matches(action)
}

impl Statement {
    pub(in crate::access) fn applies_to(&self, action: &str) -> bool {
        self.actions.iter().any(|listed| is_named(listed, action)) != self.is_not_action
    }
}
