//! An access entry and its policies.

use jiff::Timestamp;

use super::{CLUSTERS_CREATED, owned, principal};
use crate::model::{AccessEntry, AccessPolicy, EntryType, PolicyScope};

#[derive(Clone)]
pub(crate) struct Entry(pub AccessEntry);

impl Entry {
    /// A `STANDARD` entry that grants nothing.
    pub(crate) fn standard(arn: &str) -> Self {
        Self::typed(arn, "STANDARD")
    }

    pub(crate) fn admin(arn: &str) -> Self {
        Self::standard(arn).policy("AmazonEKSClusterAdminPolicy", &[])
    }

    pub(crate) fn viewer(arn: &str) -> Self {
        Self::standard(arn).policy("AmazonEKSViewPolicy", &[])
    }

    /// An entry with the username and groups that EKS gives its type.
    pub(crate) fn typed(arn: &str, kind: &str) -> Self {
        let principal = principal(arn);
        let username = match kind {
            "STANDARD" => principal.default_username(),
            "EC2_LINUX" | "EC2_WINDOWS" => "system:node:{{EC2PrivateDNSName}}".to_owned(),
            _ => "system:node:{{SessionName}}".to_owned(),
        };
        let groups = owned(match kind {
            "STANDARD" => &[],
            "EC2_WINDOWS" => &["eks:kube-proxy-windows", "system:nodes"],
            "FARGATE_LINUX" => &["system:bootstrappers", "system:node-proxier", "system:nodes"],
            _ => &["system:nodes"],
        });
        let (entry_type, created_at) = (EntryType::from(kind.to_owned()), Some(CLUSTERS_CREATED));
        let policies = Vec::new();
        Self(AccessEntry { principal, entry_type, username, groups, policies, created_at })
    }

    pub(crate) fn username(self, username: &str) -> Self {
        Self(AccessEntry { username: username.to_owned(), ..self.0 })
    }

    pub(crate) fn groups(self, groups: &[&str]) -> Self {
        Self(AccessEntry { groups: owned(groups), ..self.0 })
    }

    /// Adds a policy, or replaces its scope. No namespaces means the whole cluster.
    pub(crate) fn policy(mut self, name: &str, namespaces: &[&str]) -> Self {
        let scope = match namespaces {
            [] => PolicyScope::Cluster,
            _ => PolicyScope::Namespaces(owned(namespaces).into_iter().collect()),
        };
        self.0.policies.retain(|policy| policy.name != name);
        self.0.policies.push(AccessPolicy { name: name.to_owned(), scope });
        self.0.policies.sort();
        self
    }

    pub(crate) fn created(self, at: Timestamp) -> Self {
        Self(AccessEntry { created_at: Some(at), ..self.0 })
    }
}
