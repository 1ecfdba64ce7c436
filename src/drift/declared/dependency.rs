//! A plan's changes to the things that access depends on, such as IAM roles and Helm releases. None
//! of these resources names a cluster.

use serde::{Deserialize, Serialize};

use crate::model::{AccountId, Principal, PrincipalKind, RbacSubject};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub address: String,
    #[serde(flatten)]
    pub kind: DependencyKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum DependencyKind {
    /// A role or user that is destroyed or renamed.
    Identity {
        principal: Principal,
        /// The plan creates another with the same name.
        is_recreated: bool,
    },
    /// A role or user that the plan creates, or that it keeps and mentions in a change of access.
    /// Only the name is known.
    ManagedIdentity {
        name: String,
        is_user: bool,
        is_new: bool,
    },
    /// An Identity Center permission set that is destroyed together with its roles.
    PermissionSet {
        name: String,
    },
    /// Instances can still have the role of this name after the apply.
    InstanceProfile {
        role_name: String,
    },
    /// The self-managed nodes that have the role of this name are destroyed.
    NodesDestroyed {
        role_name: String,
    },
    /// Nodes that run as the role `from` can no longer do so, although the role itself may stay.
    RoleChange {
        from: RoleName,
        to: NextRole,
    },
    /// A binding that is added or removed. An updated binding appears as a removal and an addition.
    Binding(PlannedBinding),
    Release(Release),
    /// A change of access in a form that this release cannot read.
    Unsupported,
}

/// The role that nodes run as after a [`DependencyKind::RoleChange`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NextRole {
    /// Holds the name of a role in the same account.
    Role(String),
    None,
    Unknown,
}

/// A role that is known by name and not by ARN, because an instance profile gives only the name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleName {
    pub name: String,
    pub account: Option<AccountId>,
}

impl RoleName {
    pub(crate) fn fits(&self, role: &Principal) -> bool {
        role.kind == PrincipalKind::Role
            && role.name.eq_ignore_ascii_case(&self.name)
            && self.account.is_none_or(|account| account == role.account)
    }
}

/// A ClusterRoleBinding of users or groups.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedBinding {
    pub name: String,
    pub role: String,
    pub subjects: Vec<RbacSubject>,
    pub is_removed: bool,
}

impl PlannedBinding {
    pub(crate) fn is_cluster_admin(&self) -> bool {
        self.role == "cluster-admin"
    }
}

/// A Helm, Flux or Argo CD release that the plan changes. The plan does not show the Kubernetes
/// objects that the release applies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Release {
    pub name: String,
    /// Whether this is a `helm_release`, which deletes its objects when it is destroyed. What Flux
    /// and Argo CD delete depends on their settings.
    pub is_helm: bool,
    pub action: ReleaseAction,
    /// Whether the release's name, chart or values mention aws-auth.
    pub mentions_aws_auth: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ReleaseAction {
    Destroys,
    Updates,
    /// The release is installed or updated, and takes over the objects that already exist.
    #[strum(to_string = "sets take_ownership on")]
    Adopts,
}
