//! Defines the plan for migrating one cluster to `API` mode. `planner` makes the plan, and `step`
//! turns it into ordered steps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::change::{MigrationEffect, Overridden};
use super::usage::Usage;
use crate::model::report::{Blocker, Migration};
use crate::model::{
    AccessEntry, AccessPolicy, Binding, ClusterArn, EntryType, Mode, Principal, PrincipalKey,
};

pub(super) const TEMPORARY_GROUP: &str = "eks-access-auditor:temporary-admin";

/// The `data` of the aws-auth ConfigMap.
pub(super) type Data = BTreeMap<String, String>;

#[derive(Debug)]
pub(crate) struct Plan {
    pub cluster: ClusterArn,
    pub as_of: Timestamp,
    pub mode: Mode,
    /// The verdict on the cluster as it is now.
    pub today: Migration,
    /// The entries that EKS creates when access entries are turned on. The entry for the cluster's
    /// creator is not listed, because the creator is hidden until then.
    pub by_eks: Vec<AccessEntry>,
    /// The RBAC bindings to create. Each copies a binding of a name that EKS refuses, and binds the
    /// replacement name instead.
    pub bindings: Vec<Binding>,
    /// A group that keeps each admin's access between the creation of their entry and the
    /// attachment of its policy.
    pub temporary_group: Option<String>,
    pub stale: Vec<StaleEntry>,
    /// The entries to create, as they will be at the end: with their policies, and without the
    /// temporary group.
    pub new_entries: Vec<AccessEntry>,
    pub kept: Vec<KeptEntry>,
    /// The data of aws-auth as scanned, or `None` if there is no aws-auth.
    pub aws_auth: Option<Data>,
    /// The data of aws-auth after the plan removes rows, or `None` if it removes none.
    pub trimmed_aws_auth: Option<Data>,
    pub changes: Vec<MigrationEffect>,
    pub overridden: Vec<Overridden>,
    pub notes: Vec<String>,
    /// The blockers that would remain after every step that can be scripted.
    pub by_hand: Vec<Blocker>,
    /// The evidence that is missing. If any is, the plan stops before it removes rows.
    pub unknowns: Vec<String>,
    pub usage: Option<Usage>,
}

/// An entry that must be deleted before a working one can be created.
#[derive(Debug)]
pub(crate) struct StaleEntry {
    pub principal: Principal,
    pub reason: StaleReason,
}

/// Why an entry must be deleted. The script also uses this to tell the entry from its replacement,
/// so that a second run deletes nothing.
#[derive(Debug)]
pub(crate) enum StaleReason {
    /// The entry's role or user was deleted, and another was created with the same name.
    Recreated {
        /// When the stale entry was created.
        created_at: Timestamp,
    },
    /// The entry has this type, and its nodes need another.
    WrongType(EntryType),
}

/// A working entry that stays as it is.
#[derive(Debug)]
pub(crate) struct KeptEntry {
    pub entry: AccessEntry,
    /// Whether EKS or another service manages the entry. If so, no template should import it.
    pub is_managed: bool,
    /// Whether the migration depends on the entry, because it replaces a row, admits nodes or makes
    /// someone admin. The script verifies such entries.
    pub is_relied_on: bool,
}

/// The reason why no plan could be made, with what is known about the cluster anyway.
#[derive(Debug)]
pub(crate) struct MissingEvidence {
    pub cluster: ClusterArn,
    pub mode: Option<Mode>,
    pub today: Migration,
    pub missing: Vec<String>,
    pub usage: Option<Usage>,
}

impl Plan {
    /// Whether the plan can reach `API` mode with no work by hand and no further evidence.
    pub(super) fn can_finish(&self) -> bool {
        self.unknowns.is_empty() && self.by_hand.is_empty()
    }

    pub(super) fn new_admins(&self) -> impl Iterator<Item = &AccessEntry> {
        self.new_entries.iter().filter(|entry| is_admin(entry))
    }

    /// Returns the temporary group that a new admin entry has until its policy is attached.
    pub(super) fn temporary_group_of(&self, entry: &AccessEntry) -> Option<&str> {
        self.temporary_group.as_deref().filter(|_| is_admin(entry))
    }

    pub(super) fn stale_keys(&self) -> BTreeSet<PrincipalKey> {
        self.stale.iter().map(|stale| stale.principal.key()).collect()
    }

    /// Returns the entries that EKS creates, except those that the plan then replaces.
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
