//! EKS access entries and their access policies.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Principal;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AccessEntry {
    pub principal: Principal,
    #[serde(rename = "type")]
    pub entry_type: EntryType,
    pub username: String,
    pub groups: Vec<String>,
    pub policies: Vec<AccessPolicy>,
    /// This is `None` for an entry that is planned and does not exist yet.
    pub created_at: Option<Timestamp>,
}

#[derive(
    Debug,
    Clone,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum EntryType {
    Standard,
    Ec2Linux,
    Ec2Windows,
    FargateLinux,
    HybridLinux,
    HyperpodLinux,
    /// The type for the nodes of EKS Auto Mode.
    Ec2,
    /// A type that this release does not know. Its access counts as unknown, and never as none.
    #[strum(default)]
    Other(String),
}

impl EntryType {
    /// Whether this release knows the type as a node type.
    pub(crate) fn is_node(&self) -> bool {
        !matches!(self, Self::Standard | Self::Other(_))
    }
}

impl From<String> for EntryType {
    fn from(name: String) -> Self {
        name.parse().unwrap_or(Self::Other(name))
    }
}

impl From<EntryType> for String {
    fn from(entry_type: EntryType) -> Self {
        entry_type.to_string()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AccessPolicy {
    /// The last part of the policy's ARN.
    pub name: String,
    pub scope: PolicyScope,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PolicyScope {
    Cluster,
    /// Each item is a namespace's name, or a pattern such as `dev-*`.
    Namespaces(BTreeSet<String>),
}

impl PolicyScope {
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Namespaces(names) if names.is_empty())
    }
}

impl AccessPolicy {
    const CLUSTER_ADMIN: &str = "AmazonEKSClusterAdminPolicy";

    pub(crate) fn from_arn(arn: &str, scope: PolicyScope) -> Self {
        Self { name: arn.rsplit_once('/').map_or(arn, |(_, name)| name).to_owned(), scope }
    }

    /// Returns the policy that takes the place of `system:masters` in an access entry.
    pub(crate) fn cluster_admin() -> Self {
        Self { name: Self::CLUSTER_ADMIN.to_owned(), scope: PolicyScope::Cluster }
    }

    /// Returns the policy that the access entry of Auto Mode's node role needs.
    pub(crate) fn auto_node() -> Self {
        Self { name: "AmazonEKSAutoNodePolicy".to_owned(), scope: PolicyScope::Cluster }
    }

    /// Returns the policy that `onboard --grant view-policy` gives to the auditor.
    pub(crate) fn auditor_view() -> Self {
        let scope = PolicyScope::Namespaces(["kube-system".to_owned()].into());
        Self { name: "AmazonEKSViewPolicy".to_owned(), scope }
    }

    pub(crate) fn is_cluster_admin(&self) -> bool {
        self.name == Self::CLUSTER_ADMIN && self.scope == PolicyScope::Cluster
    }

    pub(crate) fn arn(&self, partition: &str) -> String {
        format!("arn:{partition}:eks::aws:cluster-access-policy/{}", self.name)
    }
}

impl fmt::Display for AccessPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            PolicyScope::Cluster => write!(f, "{} on the whole cluster", self.name),
            PolicyScope::Namespaces(names) => {
                write!(f, "{} in {}", self.name, names.iter().join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EntryType;

    #[test]
    fn types_keep_the_spelling_of_the_eks_api() {
        for name in ["EC2", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYPERPOD_LINUX"] {
            let known = EntryType::from(name.to_owned());
            assert!(known.is_node(), "{name}");
            assert_eq!(known.to_string(), name);
        }
        assert_eq!(EntryType::from("QUANTUM".to_owned()).to_string(), "QUANTUM");
    }
}
