//! The policies that say what an account's roles and users may do.
//!
//! Each document is JSON, and has only the statements that bear on access to a cluster. A policy
//! without any such statement is left out.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AccountId, Principal, PrincipalKind, is_default};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IdentityPolicies {
    /// Roles and users are keyed by their names in lower case. One that is missing has no policy
    /// that matters, and no boundary.
    #[serde(skip_serializing_if = "is_default")]
    pub roles: BTreeMap<String, Attached>,
    #[serde(skip_serializing_if = "is_default")]
    pub users: BTreeMap<String, Attached>,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: BTreeMap<String, IamGroup>,
    /// The account's managed policies by ARN, and those of AWS that it uses.
    #[serde(skip_serializing_if = "is_default")]
    pub managed: BTreeMap<String, Arc<str>>,
}

/// What is attached to one role, user or group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attached {
    /// The inline policies, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: BTreeMap<String, Arc<str>>,
    /// The ARNs of managed policies.
    #[serde(skip_serializing_if = "is_default")]
    pub managed: Vec<String>,
    /// The names of a user's groups.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// The ARN of the permissions boundary.
    #[serde(skip_serializing_if = "is_default")]
    pub boundary: Option<String>,
    /// This is `None` if the tags were not kept.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IamGroup {
    pub arn: String,
    pub policies: Attached,
}

/// Whether this is the ARN of a policy that AWS manages.
pub(crate) fn is_aws_policy(arn: &str) -> bool {
    arn.contains(":aws:policy/")
}

impl IdentityPolicies {
    pub(crate) fn of(&self, principal: &Principal) -> Option<&Attached> {
        let by_name = match principal.kind {
            PrincipalKind::Role => &self.roles,
            PrincipalKind::User => &self.users,
            PrincipalKind::Root | PrincipalKind::FederatedUser => return None,
        };
        by_name.get(&principal.name.to_ascii_lowercase())
    }

    /// Returns what is attached to the roles, or else to the users.
    pub(crate) fn of_kind(&mut self, kind: PrincipalKind) -> &mut BTreeMap<String, Attached> {
        if kind == PrincipalKind::Role { &mut self.roles } else { &mut self.users }
    }

    /// Lists the principal's own attachments, and then those of each of its groups.
    pub(crate) fn with_groups<'a>(
        &'a self,
        own: &'a Attached,
    ) -> impl Iterator<Item = (Option<&'a IamGroup>, &'a Attached)> {
        let groups = own.groups.iter().filter_map(|name| self.groups.get(name));
        [(None, own)].into_iter().chain(groups.map(|group| (Some(group), &group.policies)))
    }

    /// Lists the documents of the principal's identity policies.
    pub(crate) fn documents<'a>(&'a self, own: &'a Attached) -> impl Iterator<Item = &'a Arc<str>> {
        self.with_groups(own).flat_map(|(_, attached)| {
            let managed = attached.managed.iter().filter_map(|arn| self.managed.get(arn));
            attached.inline.values().chain(managed)
        })
    }
}

/// The organization's service control policies (SCPs).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ControlPolicies {
    /// No SCP applies to this account.
    pub management_account: AccountId,
    /// Whether the organization has SCPs turned on.
    pub are_enabled: bool,
    /// The IDs of the policies that are attached to each root, unit and account in the scan.
    pub attached: BTreeMap<String, Vec<String>>,
    /// The attached policies, by ID.
    pub policies: BTreeMap<String, ControlPolicy>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ControlPolicy {
    pub name: String,
    /// This is `None` if no statement matters.
    pub document: Option<Arc<str>>,
}
