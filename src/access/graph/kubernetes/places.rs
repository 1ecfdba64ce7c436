//! Defines where a step inside a cluster can lead.

use std::sync::Arc;

use super::permissions::{Allowed, Held};
use crate::model::{RbacSubject, RoleRef};

/// A step that an identity can take.
pub(super) struct Step {
    pub to: Target,
    /// The words that follow "it can", such as "rewrite aws-auth".
    pub action: Arc<str>,
    pub allowed: Allowed,
}

impl Step {
    /// Returns `None` if the step is not allowed.
    pub(super) fn to(to: Target, action: &str, allowed: Option<Allowed>) -> Option<Self> {
        Some(Self { allowed: allowed?, to, action: action.into() })
    }
}

pub(super) enum Target {
    Admin,
    /// The identity becomes admin by mapping itself, which `API` mode would prevent.
    AdminByAwsAuth,
    Subject(RbacSubject),
    /// The identity acts as the subject, but may make only the requests that these rules allow.
    Constrained(RbacSubject, Vec<Held>),
    /// The identity keeps its permissions, and gains this role in a scope or on the whole cluster.
    Role(RoleRef, Option<String>),
    Accounts(Accounts),
}

/// Service accounts that an identity can act as. They are one node, however many they are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Accounts {
    /// A name, or a pattern such as `team-*`.
    pub namespace: String,
    /// `None` for every service account of the namespace.
    pub name: Option<String>,
    pub way: Way,
}

/// The kinds of way to act as a service account.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    /// The identity gets a new token, which STS accepts too.
    NewToken,
    /// The identity takes the token of a pod, so one must be running.
    RunningPod,
    /// The identity impersonates the account, or uses a Secret's token. STS accepts neither.
    KubernetesOnly,
}
