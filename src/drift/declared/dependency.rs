//! What a plan does to the things that access depends on, besides rows and entries: IAM, RBAC, and
//! the releases that may own aws-auth.
//!
//! `extract` stores these types as they are: add optional fields, and never rename one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ClusterHint, Holder, Permission, PlannedIdentity, PlannedPolicy};
use crate::model::{
    AccountId, Binding, OidcProvider, PodIdentity, PolicyRule, Principal, PrincipalKind,
    RbacSubject, RoleRef, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub address: String,
    /// This is blank unless the resource or its provider names a cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: ClusterHint,
    /// An update is stored as a removal and an addition.
    #[serde(default, skip_serializing_if = "is_default")]
    is_removed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    is_kept: bool,
    #[serde(flatten)]
    pub kind: DependencyKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    /// The thing exists already. It is listed because a change needs it, and a snapshot may lack
    /// it.
    Keep,
    Remove,
    Write,
}

impl Dependency {
    pub(super) fn new(address: &str, edit: Edit, kind: DependencyKind) -> Self {
        Self {
            address: address.to_owned(),
            cluster: ClusterHint::default(),
            is_removed: edit == Edit::Remove,
            is_kept: edit == Edit::Keep,
            kind,
        }
    }

    pub(crate) fn edit(&self) -> Edit {
        match (self.is_removed, self.is_kept) {
            (true, _) => Edit::Remove,
            (_, true) => Edit::Keep,
            _ => Edit::Write,
        }
    }

    /// Whether the thing belongs to one cluster. The others are in IAM, or may be anywhere.
    pub(crate) fn is_in_cluster(&self) -> bool {
        self.is_rbac()
            || matches!(
                self.kind,
                DependencyKind::Release(_)
                    | DependencyKind::PodIdentity(_)
                    | DependencyKind::OidcProvider(_)
                    | DependencyKind::Creator { .. }
                    | DependencyKind::AutoMode { .. }
            )
    }

    pub(crate) fn is_rbac(&self) -> bool {
        matches!(
            self.kind,
            DependencyKind::Binding(_) | DependencyKind::Role(_) | DependencyKind::Namespace { .. }
        )
    }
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
    /// A role or user that exists after the apply.
    ManagedIdentity(PlannedIdentity),
    Permission {
        /// This is `None` if it is known only after apply.
        holder: Option<Holder>,
        permission: Permission,
    },
    /// The holder loses every inline policy, or every managed one, whose name or ARN is not listed.
    OnlyPolicies {
        holder: Holder,
        are_inline: bool,
        names: BTreeSet<String>,
    },
    ManagedPolicy(PlannedPolicy),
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
    Binding(PlannedBinding),
    Role(PlannedRole),
    /// A namespace that is destroyed, with its roles and bindings.
    Namespace {
        name: String,
    },
    PodIdentity(PodIdentity),
    OidcProvider(OidcProvider),
    /// Whoever made the plan, and so creates the cluster.
    Creator {
        principal: Principal,
    },
    /// The settings of Auto Mode that the plan writes.
    AutoMode {
        is_enabled: bool,
        /// The role of the built-in node pools, if any is enabled.
        node_role: Option<Principal>,
    },
    Release(Release),
    /// A change that may bear on access, and whose effect cannot be worked out.
    Unsupported {
        #[serde(default)]
        obstacle: Obstacle,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Obstacle {
    #[default]
    ResourceType,
    /// Holds the name of an attribute that is known only after apply.
    UnknownValue(String),
    Stack,
    Chart,
    Provisioner,
    /// A provisioner that runs a script, or a command that is built from other values. A plan shows
    /// the text of neither.
    HiddenCommand,
    ControlPolicy,
    IdentityCenter,
    /// The deletion of an OIDC or SAML provider of IAM.
    IdentityProvider,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedBinding {
    pub name: String,
    /// This is `None` for a ClusterRoleBinding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    role: String,
    /// Whether `role` names a Role, and not a ClusterRole.
    #[serde(default, skip_serializing_if = "is_default")]
    is_of_role: bool,
    subjects: Vec<RbacSubject>,
}

impl From<Binding> for PlannedBinding {
    fn from(Binding { name, namespace, subjects, role, .. }: Binding) -> Self {
        let is_of_role = matches!(role, RoleRef::Role(_));
        let (RoleRef::Role(role) | RoleRef::ClusterRole(role)) = role;
        Self { name, namespace, role, is_of_role, subjects }
    }
}

impl PlannedBinding {
    /// Returns the binding without the rules of its role.
    pub(crate) fn binding(&self) -> Binding {
        let Self { name, namespace, role, is_of_role, subjects } = self.clone();
        let role = if is_of_role { RoleRef::Role(role) } else { RoleRef::ClusterRole(role) };
        Binding { name, namespace, subjects, role, rules: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedRole {
    pub name: String,
    /// This is `None` for a ClusterRole.
    pub namespace: Option<String>,
    /// This is `None` if Kubernetes will gather the rules from other ClusterRoles.
    pub rules: Option<Vec<PolicyRule>>,
    /// The labels by which other ClusterRoles gather this one's rules.
    pub aggregation_labels: BTreeSet<String>,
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
