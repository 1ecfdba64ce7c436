//! Represents what an aws-auth row or an access entry grants, in one form for both.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::template::Template;
use crate::model::{AccessEntry, AccessPolicy, EntryType, Principal, PrincipalKind};
use crate::parse::aws_auth::Row;

/// The group that Kubernetes lets do anything, without asking RBAC.
pub(crate) const MASTERS: &str = "system:masters";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// `None` if the grant comes from aws-auth.
    #[serde(rename = "type")]
    pub entry_type: Option<EntryType>,
    pub username: String,
    pub groups: BTreeSet<String>,
    pub policies: BTreeSet<AccessPolicy>,
}

impl Grant {
    /// Returns the grant that `mapAccounts` gives to a caller with no other mapping.
    pub(crate) fn of_account(principal: &Principal) -> Self {
        Self {
            entry_type: None,
            username: principal.to_string(),
            groups: BTreeSet::new(),
            policies: BTreeSet::new(),
        }
    }

    /// Whether the username or a group contains `{{EC2PrivateDNSName}}`. Only the session of an EC2
    /// instance can sign in with such a grant.
    pub(crate) fn needs_instance(&self) -> bool {
        let mut names = self.groups.iter().chain([&self.username]);
        names.any(|name| name.contains("{{EC2PrivateDNSName}}"))
    }

    /// Whether the principal can never use this grant, because it is an IAM user and the grant
    /// needs an instance's role session.
    pub(crate) fn excludes(&self, principal: &Principal) -> bool {
        principal.kind == PrincipalKind::User && self.needs_instance()
    }

    /// Whether the grant gives cluster admin without any RBAC binding.
    pub(crate) fn is_admin_outright(&self) -> bool {
        self.groups.contains(MASTERS) || self.policies.iter().any(AccessPolicy::is_cluster_admin)
    }

    /// Whether the username has the form `system:serviceaccount:NAMESPACE:NAME`. RBAC treats any
    /// caller with such a username as that service account.
    pub(super) fn is_service_account(&self, principal: &Principal) -> bool {
        let kind = self.username.rsplitn(3, ':').nth(2);
        kind.is_some_and(|kind| Template::new(kind, principal).matches("system:serviceaccount"))
    }

    /// Returns `NAMESPACE:NAME` if the grant's username is that of a service account.
    pub(crate) fn service_account(&self, principal: &Principal) -> Option<&str> {
        let (start, _) = self.username.rmatch_indices(':').nth(1)?;
        self.username.get(start + 1..).filter(|_| self.is_service_account(principal))
    }

    /// Describes each access policy or entry type in the grant that this release does not know.
    pub(super) fn unknowns(&self) -> Vec<String> {
        let policies = self.policies.iter().filter(|policy| !policy.is_known());
        let mut unknowns: Vec<_> =
            policies.map(|policy| format!("what {} grants is unknown", policy.name)).collect();
        if let Some(EntryType::Other(name)) = &self.entry_type {
            unknowns.push(format!("what the type {name} grants is unknown"));
        }
        unknowns
    }
}

impl From<&Row> for Grant {
    fn from(row: &Row) -> Self {
        Self {
            entry_type: None,
            username: row.username.clone(),
            groups: row.groups.iter().filter(|group| !group.is_empty()).cloned().collect(),
            policies: BTreeSet::new(),
        }
    }
}

impl From<&AccessEntry> for Grant {
    fn from(entry: &AccessEntry) -> Self {
        Self {
            entry_type: Some(entry.entry_type.clone()),
            username: entry.username.clone(),
            groups: entry.groups.iter().cloned().collect(),
            policies: entry.policies.iter().cloned().collect(),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        match &self.entry_type {
            Some(EntryType::Standard) | None => {}
            Some(other) => parts.push(format!("type {other}")),
        }
        parts.extend(self.policies.iter().map(ToString::to_string));
        if !self.groups.is_empty() {
            parts.push(format!("groups {}", self.groups.iter().join(", ")));
        } else if parts.is_empty() {
            parts.push("no groups or policies".to_owned());
        }
        parts.push(match self.username.as_str() {
            "" => "no username".to_owned(),
            name => format!("username {name}"),
        });
        f.write_str(&parts.join("; "))
    }
}
