//! The part of a cluster's RBAC that can apply to an IAM principal, or can be a step on a
//! principal's route to admin.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A service account's username is this prefix followed by `NAMESPACE:NAME`.
pub(crate) const SERVICE_ACCOUNT: &str = "system:serviceaccount:";

pub(crate) fn service_account_username(namespace: &str, name: &str) -> String {
    format!("{SERVICE_ACCOUNT}{namespace}:{name}")
}

/// A cluster's bindings, each with the rules of its role. A role that nothing binds is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rbac {
    /// Clusters share equal bindings in memory, because most are the same across a fleet.
    pub bindings: Vec<Arc<Binding>>,
    #[serde(default, skip_serializing_if = "ServiceAccounts::is_unread")]
    pub service_accounts: ServiceAccounts,
    /// The namespaces that only the roles and bindings that were left out name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_namespaces: BTreeSet<String>,
    /// Whether Karpenter's service account has a binding, even one that was left out. Older
    /// snapshots do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_karpenter: Option<bool>,
}

impl Rbac {
    /// Returns every namespace that a role, a binding or a subject names.
    pub(crate) fn namespaces(&self) -> BTreeSet<&str> {
        let of_bindings = self.bindings.iter().flat_map(|binding| namespaces_in(binding));
        of_bindings.chain(self.other_namespaces.iter().map(String::as_str)).collect()
    }
}

/// Lists the namespace of a binding, and those of the service accounts among its subjects.
pub(crate) fn namespaces_in(binding: &Binding) -> impl Iterator<Item = &str> {
    let of_subjects = binding.subjects.iter().filter_map(|subject| match subject {
        RbacSubject::User(name) => Some(name.strip_prefix(SERVICE_ACCOUNT)?.split_once(':')?.0),
        RbacSubject::Group(name) => name.strip_prefix("system:serviceaccounts:"),
    });
    binding.namespace.as_deref().into_iter().chain(of_subjects)
}

/// How much the scan kept of the bindings whose subjects are all service accounts. Those bindings
/// are most of a cluster's RBAC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ServiceAccounts {
    /// None were kept. Snapshots from the first release have this value.
    #[default]
    Unread,
    /// Only the rules that can be a step of a route to admin were kept.
    Steps,
    /// Every rule was kept, because aws-auth may give a principal a service account's username.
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
    /// This is `None` for a ClusterRoleBinding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub subjects: Vec<RbacSubject>,
    pub role: RoleRef,
    /// The rules of the role. The list is empty if the role does not exist.
    pub rules: Vec<PolicyRule>,
}

impl Binding {
    /// Returns the namespace of the binding's role, if that has one, and its name.
    pub(crate) fn role_key(&self) -> (Option<String>, String) {
        match &self.role {
            RoleRef::Role(name) => (self.namespace.clone(), name.clone()),
            RoleRef::ClusterRole(name) => (None, name.clone()),
        }
    }

    pub(crate) fn is_only_for_service_accounts(&self) -> bool {
        self.subjects.iter().all(|subject| match subject {
            RbacSubject::User(name) => name.starts_with(SERVICE_ACCOUNT),
            RbacSubject::Group(_) => false,
        })
    }

    /// Whether a service account among the subjects, or its namespace, is named for Karpenter.
    pub(crate) fn is_for_karpenter(&self) -> bool {
        self.subjects.iter().any(|subject| {
            matches!(subject, RbacSubject::User(name)
                if name.starts_with(SERVICE_ACCOUNT) && name.contains("karpenter"))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RbacSubject {
    /// A user or a service account. RBAC matches both by username.
    User(String),
    Group(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RoleRef {
    Role(String),
    ClusterRole(String),
}

/// One rule of a role. The fields have Kubernetes's names, so that its replies decode directly.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    /// Whether the rule leaves out the subresources that connect to a pod or a node, even if its
    /// resources match them. Only the rules of access policies do.
    #[serde(skip)]
    pub withholds_connections: bool,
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
