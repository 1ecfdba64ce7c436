//! What a plan does to the things that grants depend on. None of them names a cluster.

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
    /// A role or user that the plan creates, or keeps and maps anew. Only its name is known.
    ManagedIdentity {
        name: String,
        is_user: bool,
        is_new: bool,
    },
    /// An Identity Center permission set that is destroyed, and its roles with it.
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
    /// What runs as `from` no longer can, although the role may stay.
    RoleChange {
        from: RoleName,
        to: NextRole,
    },
    /// A change of one is a removal and an addition.
    Binding(PlannedBinding),
    Release(Release),
    /// A change of access in a form that this release cannot read.
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NextRole {
    /// Its name, in the same account.
    Role(String),
    None,
    Unknown,
}

/// An instance profile gives only the name of its role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleName {
    pub name: String,
    pub account: Option<AccountId>,
}

impl RoleName {
    pub(crate) fn fits(&self, role: &Principal) -> bool {
        role.kind == PrincipalKind::Role
            && role.name.eq_ignore_ascii_case(&self.name)
            && self.account.is_none_or(|it| it == role.account)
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

/// Something that applies Kubernetes objects which the plan does not show, and that is changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Release {
    pub name: String,
    /// Helm's own, which deletes its objects. What Flux and Argo CD delete depends on settings.
    pub is_helm: bool,
    pub action: ReleaseAction,
    /// Whether its name, chart or values mention aws-auth.
    pub mentions_aws_auth: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ReleaseAction {
    Destroys,
    Updates,
    /// It is installed or updated, and takes over the objects that already exist.
    #[strum(to_string = "sets take_ownership on")]
    Adopts,
}
