//! The roles, users and policies of a plan.
//!
//! A policy's document has only the statements that bear on access, and is `None` if it has none.
//! An empty document is one that is known only after apply. No document holds an external ID.
//!
//! `extract` stores these types as they are: add optional fields, and never rename one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{AccountId, Principal, PrincipalKind, is_default};

pub(crate) const UNKNOWN_DOCUMENT: &str = "";

/// The start that the ARNs of one account's IAM share, such as `arn:aws:iam::111122223333:`.
///
/// A plan may not show the account in which it creates a role. The default stands for the account
/// of the plan's cluster, and [`Self::elsewhere`] for that of another provider configuration.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Home(String);

impl Default for Home {
    fn default() -> Self {
        Self::new("aws", AccountId::NONE)
    }
}

impl Home {
    pub(crate) fn new(partition: &str, account: AccountId) -> Self {
        Self(format!("arn:{partition}:iam::{account}:"))
    }

    pub(super) fn elsewhere() -> Self {
        Self("arn:aws:iam::000000000001:".to_owned())
    }

    pub(crate) fn of_arn(arn: &str) -> Option<Self> {
        let ["arn", partition, _, _, account, _] = arn.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self::new(partition, account.parse().ok()?))
    }

    pub(crate) fn is_known(&self) -> bool {
        *self != Self::default() && *self != Self::elsewhere()
    }

    pub(crate) fn partition(&self) -> &str {
        self.0.split(':').nth(1).unwrap_or("aws")
    }

    pub(crate) fn account(&self) -> AccountId {
        self.0.split(':').nth(4).and_then(|id| id.parse().ok()).unwrap_or(AccountId::NONE)
    }

    fn principal(&self, is_user: bool, path: &str, name: &str) -> Principal {
        Principal {
            kind: if is_user { PrincipalKind::User } else { PrincipalKind::Role },
            path: path.to_owned(),
            name: name.to_owned(),
            ..Principal::anyone_in(self.partition(), self.account())
        }
    }
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A role or user. If AWS will generate the end of its name, a stand-in takes that place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedIdentity {
    pub name: String,
    pub is_user: bool,
    pub is_new: bool,
    #[serde(default)]
    pub home: Home,
    /// The path without its leading slash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// This is `None` for a user, and for an update that leaves the policy alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust_policy: Option<Arc<str>>,
    /// This is `None` unless the plan writes the tags and shows them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Option<BTreeMap<String, String>>,
}

impl PlannedIdentity {
    pub(crate) fn principal(&self) -> Principal {
        self.home.principal(self.is_user, &self.path, &self.name)
    }
}

/// A role, user or group to which a policy is attached.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub home: Home,
    pub kind: HolderKind,
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HolderKind {
    Role,
    User,
    Group,
}

impl Holder {
    /// Returns the role or user, without its path.
    pub(crate) fn principal(&self) -> Option<Principal> {
        let is_user = self.kind == HolderKind::User;
        (self.kind != HolderKind::Group).then(|| self.home.principal(is_user, "", &self.name))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Permission {
    Inline {
        name: String,
        document: Arc<str>,
    },
    /// This and the next variant hold a managed policy's ARN.
    Managed(String),
    Boundary(String),
    /// A user's membership of the group with this name.
    Group(String),
}

/// A managed policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedPolicy {
    pub arn: String,
    pub document: Option<Arc<str>>,
    /// How many roles, users and groups have the policy before the apply.
    pub attachments: usize,
}
