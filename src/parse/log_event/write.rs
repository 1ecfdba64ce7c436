//! A logged change to a cluster's access, whichever log recorded it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::model::{AccessPolicy, Author, AuthorSource, EntryType, Mode, Principal};

/// How long after its time an event may reach CloudWatch Logs or CloudTrail.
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
    /// For people. Part of it is the caller's own choice.
    pub name: String,
    /// The role or user that AWS authenticated.
    pub principal: Option<Principal>,
    /// Whether it is EKS itself, mapping or unmapping a role.
    pub is_eks: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    AwsAuth {
        /// What it held after the write, if that was logged. Empty after a deletion.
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
    /// The policy's name.
    Disassociate(String),
}

/// The names that a call gives an entry. `None` for one that it leaves out.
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
