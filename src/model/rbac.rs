//! The part of a cluster's RBAC that can apply to an IAM principal, or lead one to admin.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// With `NAMESPACE:NAME`, the username of a service account.
pub(crate) const SERVICE_ACCOUNT: &str = "system:serviceaccount:";

/// Bindings, each joined to the rules of its role. Unbound roles are left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rbac {
    /// Shared, because most bindings are the same in every cluster of a fleet.
    pub bindings: Vec<Arc<Binding>>,
    #[serde(default, skip_serializing_if = "ServiceAccounts::is_unread")]
    pub service_accounts: ServiceAccounts,
}

/// How much was kept of what is bound to service accounts alone, which is most of a cluster's RBAC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ServiceAccounts {
    /// In a snapshot of release 0.1.0.
    #[default]
    Unread,
    /// The rules that can be a step of a route to admin.
    Steps,
    /// Everything, since aws-auth may give a principal the username of one.
    All,
}

impl ServiceAccounts {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_unread(&self) -> bool {
        *self == Self::Unread
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub name: String,
    /// `None` for a ClusterRoleBinding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub subjects: Vec<RbacSubject>,
    pub role: RoleRef,
    /// Empty if the role does not exist.
    pub rules: Vec<PolicyRule>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RbacSubject {
    /// Or a service account, which RBAC knows by its username.
    User(String),
    Group(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RoleRef {
    Role(String),
    ClusterRole(String),
}

/// Spelt as Kubernetes spells it, so that its replies decode directly.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyRule {
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub non_resource_urls: Vec<String>,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "RoleBinding {namespace}/{}", self.name),
            None => write!(f, "ClusterRoleBinding {}", self.name),
        }
    }
}

impl fmt::Display for RoleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(name) => write!(f, "Role {name}"),
            Self::ClusterRole(name) => write!(f, "ClusterRole {name}"),
        }
    }
}

impl fmt::Display for RbacSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => match name.strip_prefix(SERVICE_ACCOUNT) {
                Some(account) => write!(f, "service account {}", account.replacen(':', "/", 1)),
                None => write!(f, "user {name}"),
            },
            Self::Group(name) => write!(f, "group {name}"),
        }
    }
}
