//! Holds a role or user with every policy that applies to it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::action::Action;
use super::document::Document;
use crate::model::{AccountId, Organization, Principal};
use crate::parse::iam_policy::Statement;

#[derive(Clone)]
pub(in crate::access) struct Caller {
    pub arn: Principal,
    /// `None` if the tags were not kept.
    pub(super) tags: Option<BTreeMap<String, String>>,
    /// Whether a session of the role may have tags, which replace the role's own.
    pub(super) may_have_session_tags: bool,
    pub(super) identity: Vec<Policy>,
    pub(super) boundary: Option<Policy>,
    /// The SCPs at each level, from the root down to the account. `None` if they were not read.
    pub(super) control: Option<Arc<[Vec<Policy>]>>,
    pub(super) place: Arc<Place>,
}

/// What all the callers of one account have in common.
pub(super) struct Place {
    pub organization: Option<Arc<Organization>>,
    /// The root and the organizational units above the account.
    pub units: Vec<String>,
    pub now: Timestamp,
}

#[derive(Clone)]
pub(super) struct Policy {
    pub attachment: Arc<Attachment>,
    pub document: Arc<Document>,
}

/// How a policy comes to apply to a principal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Attachment {
    pub policy: PolicyName,
    /// The ARN of the group through which a user has the policy.
    pub group: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PolicyName {
    Inline(String),
    /// Holds the policy's ARN.
    Managed(String),
    Control(String),
}

fn last_part(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

impl Attachment {
    pub(crate) fn name(&self) -> &str {
        match &self.policy {
            PolicyName::Inline(name) | PolicyName::Control(name) => name,
            PolicyName::Managed(arn) => last_part(arn),
        }
    }

    pub(crate) fn group_name(&self) -> Option<&str> {
        self.group.as_deref().map(last_part)
    }
}

impl fmt::Display for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.policy {
            PolicyName::Inline(_) => "inline policy",
            PolicyName::Managed(_) => "IAM policy",
            PolicyName::Control(_) => "SCP",
        };
        write!(f, "the {kind} {}", self.name())?;
        self.group_name().map_or(Ok(()), |group| write!(f, " of the group {group}"))
    }
}

impl Place {
    /// Returns the ID of the scanned organization, if the account is a member of it.
    pub(super) fn organization_of(&self, account: AccountId) -> Option<&str> {
        self.organization.as_ref().filter(|it| it.members.contains(&account))?.id.as_deref()
    }
}

impl Caller {
    /// Whether an identity policy allows the action on some resource, under some condition.
    pub(in crate::access) fn may(&self, action: Action) -> bool {
        self.identity.iter().any(|policy| policy.document.may_allow(action))
    }

    /// Whether a policy tests a resource's account, organization or tags.
    pub(in crate::access) fn tests_resource(&self) -> bool {
        self.policies().any(|policy| policy.document.tests_resource)
    }

    /// Lists every policy that applies to the caller.
    pub(super) fn policies(&self) -> impl Iterator<Item = &Policy> {
        let control = self.control.iter().flat_map(|levels| levels.iter().flatten());
        self.identity.iter().chain(&self.boundary).chain(control)
    }

    pub(super) fn statements(&self, action: Action) -> impl Iterator<Item = &Statement> {
        self.policies().flat_map(move |policy| policy.document.statements(action))
    }

    /// Returns the caller as it would be without these identity policies.
    pub(in crate::access) fn without(&self, removed: &[Arc<Attachment>]) -> Self {
        let mut rest = self.clone();
        rest.identity.retain(|policy| !removed.contains(&policy.attachment));
        rest
    }
}
