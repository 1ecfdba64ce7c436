//! What a row or an entry grants, in one form.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::template::Template;
use crate::model::{AccessEntry, AccessPolicy, EntryType, Principal, PrincipalKind};
use crate::parse::aws_auth::Row;

/// The group that Kubernetes lets do anything, without asking RBAC.
pub(crate) const MASTERS: &str = "system:masters";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// `None` if the grant comes from aws-auth.
    #[serde(rename = "type")]
    pub entry_type: Option<EntryType>,
    pub username: String,
    pub groups: BTreeSet<String>,
    pub policies: BTreeSet<AccessPolicy>,
}

impl Grant {
    /// What `mapAccounts` gives a caller that nothing else maps.
    pub(crate) fn of_account(principal: &Principal) -> Self {
        let (groups, policies) = Default::default();
        Self { entry_type: None, username: principal.to_string(), groups, policies }
    }

    /// Whether its names hold an instance's DNS name, so that only an instance's session gets in.
    pub(crate) fn needs_instance(&self) -> bool {
        let mut names = self.groups.iter().chain([&self.username]);
        names.any(|name| name.contains("{{EC2PrivateDNSName}}"))
    }

    /// Only a role has sessions.
    pub(crate) fn excludes(&self, principal: &Principal) -> bool {
        principal.kind == PrincipalKind::User && self.needs_instance()
    }

    /// Admin without the help of RBAC.
    pub(crate) fn is_admin_outright(&self) -> bool {
        self.groups.contains(MASTERS) || self.policies.iter().any(AccessPolicy::is_cluster_admin)
    }

    /// RBAC knows a service account by `system:serviceaccount:NAMESPACE:NAME` alone.
    pub(super) fn is_service_account(&self, principal: &Principal) -> bool {
        let kind = self.username.rsplitn(3, ':').nth(2);
        kind.is_some_and(|kind| Template::new(kind, principal).matches("system:serviceaccount"))
    }

    /// The `NAMESPACE:NAME` of the service account whose username it has.
    pub(crate) fn service_account(&self, principal: &Principal) -> Option<&str> {
        let (start, _) = self.username.rmatch_indices(':').nth(1)?;
        self.username.get(start + 1..).filter(|_| self.is_service_account(principal))
    }

    /// Each part whose privilege is unknown even with RBAC read.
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
            let groups: Vec<_> = self.groups.iter().map(String::as_str).collect();
            parts.push(format!("groups {}", groups.join(", ")));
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
