//! One cluster's migration to `API`, as data. `planner` makes it; `step` puts it in order.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::change::{MigrationEffect, Overridden};
use super::usage::Usage;
use crate::model::report::{Blocker, Migration};
use crate::model::{
    AccessEntry, AccessPolicy, Binding, ClusterArn, EntryType, Mode, Principal, PrincipalKey,
};

pub(super) const TEMPORARY_GROUP: &str = "eks-access-auditor:temporary-admin";

pub(super) type Data = BTreeMap<String, String>;

#[derive(Debug)]
pub(crate) struct Plan {
    pub cluster: ClusterArn,
    pub as_of: Timestamp,
    pub mode: Mode,
    pub today: Migration,
    /// What EKS creates when entries are turned on, the hidden creator's entry aside.
    pub by_eks: Vec<AccessEntry>,
    /// Copies of the bindings of names that EKS refuses, for their replacement names.
    pub bindings: Vec<Binding>,
    /// Keeps admin access between the creation of their entry and of its policy.
    pub temporary_group: Option<String>,
    pub stale: Vec<StaleEntry>,
    /// In their final form.
    pub new_entries: Vec<AccessEntry>,
    pub kept: Vec<KeptEntry>,
    /// `None` if there is no aws-auth.
    pub aws_auth: Option<Data>,
    /// `None` if there is no row to remove.
    pub trimmed_aws_auth: Option<Data>,
    pub changes: Vec<MigrationEffect>,
    pub overridden: Vec<Overridden>,
    pub notes: Vec<String>,
    /// What would still block the move after every step that can be scripted.
    pub by_hand: Vec<Blocker>,
    /// The evidence without which the plan stops before removing rows.
    pub unknowns: Vec<String>,
    pub usage: Option<Usage>,
}

/// An entry that must be deleted before a working one can be created.
#[derive(Debug)]
pub(crate) struct StaleEntry {
    pub principal: Principal,
    pub reason: StaleReason,
}

/// Also distinguishes the entry from its replacement, so that a second run deletes nothing.
#[derive(Debug)]
pub(crate) enum StaleReason {
    /// Its role or user was deleted, and another was created with the same name.
    Recreated {
        created_at: Timestamp,
    },
    WrongType(EntryType),
}

/// A working entry that stays as it is.
#[derive(Debug)]
pub(crate) struct KeptEntry {
    pub entry: AccessEntry,
    /// EKS or another service manages it, so no template should import it.
    pub is_managed: bool,
    /// A row, a node or the admin check depends on it.
    pub is_relied_on: bool,
}

/// Why there is no plan.
#[derive(Debug)]
pub(crate) struct MissingEvidence {
    pub cluster: ClusterArn,
    pub mode: Option<Mode>,
    pub today: Migration,
    pub missing: Vec<String>,
    pub usage: Option<Usage>,
}

impl Plan {
    pub(super) fn can_finish(&self) -> bool {
        self.unknowns.is_empty() && self.by_hand.is_empty()
    }

    pub(super) fn new_admins(&self) -> impl Iterator<Item = &AccessEntry> {
        self.new_entries.iter().filter(|entry| is_admin(entry))
    }

    /// The group that a new entry has until its policy is attached.
    pub(super) fn temporary_group_of(&self, entry: &AccessEntry) -> Option<&str> {
        self.temporary_group.as_deref().filter(|_| is_admin(entry))
    }

    pub(super) fn stale_keys(&self) -> BTreeSet<PrincipalKey> {
        self.stale.iter().map(|stale| stale.principal.key()).collect()
    }

    /// The entries that EKS creates, less those that then have to be replaced.
    pub(super) fn lasting_by_eks(&self) -> impl Iterator<Item = &AccessEntry> {
        let stale = self.stale_keys();
        self.by_eks.iter().filter(move |entry| !stale.contains(&entry.principal.key()))
    }

    pub(super) fn losses(&self) -> impl Iterator<Item = &MigrationEffect> {
        self.changes.iter().filter(|change| !change.lost.is_empty())
    }
}

fn is_admin(entry: &AccessEntry) -> bool {
    entry.policies.iter().any(AccessPolicy::is_cluster_admin)
}
