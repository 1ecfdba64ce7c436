//! An access entry and its policies.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::names::{account_of, owned, principal_name};
use super::times::CLUSTERS_CREATED;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub arn: String,
    pub kind: String,
    pub username: Option<String>,
    pub groups: Vec<String>,
    /// Each policy's name and namespaces. No namespaces means the whole cluster.
    pub policies: BTreeMap<String, Vec<String>>,
    pub tags: BTreeMap<String, String>,
    pub created: Timestamp,
    pub modified: Timestamp,
}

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

    /// An entry with the groups that EKS gives its type. We have a record of those groups only for
    /// `EC2_LINUX`.
    pub(crate) fn typed(arn: &str, kind: &str) -> Self {
        let groups: &[&str] = match kind {
            "STANDARD" => &[],
            "EC2_WINDOWS" => &["eks:kube-proxy-windows", "system:nodes"],
            "FARGATE_LINUX" => &["system:bootstrappers", "system:node-proxier", "system:nodes"],
            _ => &["system:nodes"],
        };
        Self {
            arn: arn.to_owned(),
            kind: kind.to_owned(),
            username: None,
            groups: owned(groups),
            policies: BTreeMap::new(),
            tags: BTreeMap::new(),
            created: CLUSTERS_CREATED,
            modified: CLUSTERS_CREATED,
        }
    }

    pub(crate) fn username(self, username: &str) -> Self {
        Self { username: Some(username.to_owned()), ..self }
    }

    pub(crate) fn groups(self, groups: &[&str]) -> Self {
        Self { groups: owned(groups), ..self }
    }

    /// Adds a policy, or replaces its scope. No namespaces means the whole cluster.
    pub(crate) fn policy(mut self, name: &str, namespaces: &[&str]) -> Self {
        self.policies.insert(name.to_owned(), owned(namespaces));
        self
    }

    pub(crate) fn created(self, created: Timestamp) -> Self {
        Self { created, modified: created, ..self }
    }

    pub(crate) fn effective_username(&self) -> String {
        let arn = &self.arn;
        let partition = arn.split(':').nth(1).unwrap_or_default();
        self.username.clone().unwrap_or_else(|| match self.kind.as_str() {
            "STANDARD" if arn.contains(":role/") => format!(
                "arn:{partition}:sts::{}:assumed-role/{}/{{{{SessionName}}}}",
                account_of(arn),
                principal_name(arn)
            ),
            "STANDARD" => arn.clone(),
            "EC2_LINUX" | "EC2_WINDOWS" => "system:node:{{EC2PrivateDNSName}}".to_owned(),
            _ => "system:node:{{SessionName}}".to_owned(),
        })
    }
}
