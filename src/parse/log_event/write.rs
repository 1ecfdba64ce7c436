//! A logged change to a cluster's access, whichever log recorded it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::model::{AccessPolicy, Author, AuthorSource, EntryType, Mode, Principal};

/// An event may reach CloudWatch Logs or CloudTrail this long after it happened.
pub(crate) const LATE_DELIVERY: SignedDuration = SignedDuration::from_mins(15);

/// A change that succeeded and was not a dry run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Write {
    pub target: Target,
    pub at: Timestamp,
    pub writer: Writer,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Writer {
    /// The name that reports show. Do not trust it, because the caller chooses part of it.
    pub name: String,
    /// The role or user that AWS authenticated.
    pub principal: Option<Principal>,
    /// Whether the writer is EKS itself, mapping or unmapping a role.
    pub is_eks: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    AwsAuth {
        /// The ConfigMap's data after the write, if the log has it. The map is empty after a
        /// deletion.
        data: Option<BTreeMap<String, String>>,
        resource_version: Option<String>,
    },
    Mode(Mode),
    Entry(Principal, EntryCall),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum EntryCall {
    Create(EntryType, Names),
    Update(Names),
    Delete,
    Associate(AccessPolicy),
    /// Holds the name of the access policy.
    Disassociate(String),
}

/// The username and groups that a call gives an access entry. A field is `None` if the call leaves
/// it out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Names {
    pub username: Option<String>,
    pub groups: Option<BTreeSet<String>>,
}

impl Write {
    pub(crate) fn author(&self) -> Author {
        let source = match self.target {
            Target::AwsAuth { .. } => AuthorSource::AuditLog,
            Target::Mode(_) | Target::Entry(..) => AuthorSource::Cloudtrail,
        };
        Author::new(&self.writer.name, Some(self.at), source)
    }
}
