//! Applies a plan to the access entries of a cluster.

use std::collections::BTreeSet;

use super::{ClusterPlan, Refusal};
use crate::access::{NodeUse, is_reserved_name, node_uses};
use crate::drift::declared::{Body, Entry, Resource, ResourceAction, Side};
use crate::model::{AccessEntry, AccessPolicy, Cluster, EntryType, Mode, Principal, PrincipalKey};

/// When access entries are turned on, EKS creates one for the role of each node group and Fargate
/// profile.
pub(super) fn add_entries_of_nodes(cluster: &Cluster, entries: &mut Vec<AccessEntry>) {
    for uses in node_uses(cluster).into_values() {
        let is_widest = |used: &&NodeUse| used.kind.includes_linux();
        if let Some(used) = uses.iter().find(is_widest).or(uses.first()) {
            put_entry(entries, &Entry::new(used.role.clone(), used.kind.entry_type()));
        }
    }
}

pub(super) fn change_entries(
    entries: &mut Vec<AccessEntry>,
    mode: Mode,
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) {
    let mut failed = refuse_creations(entries, mode, target, refusals);
    failed.extend(refuse_reserved_names(target, refusals));
    let has_failed =
        |body: &Body| body.principal().is_some_and(|principal| failed.contains(&principal.key()));
    let is_known = |resource: &&Resource| resource.change.latest().unknown_fields().is_none();
    // With `create_before_destroy`, the old resource stays if its replacement cannot be created.
    let is_applied =
        |resource: &&Resource| !(resource.creates_first && has_failed(resource.change.latest()));
    let resources = || target.resources.iter().copied().filter(is_known).filter(is_applied);
    for body in resources().filter_map(|resource| resource.change.destroyed()) {
        destroy(entries, body);
    }
    // The policy associations of a failed entry depend on that entry, so Terraform skips them.
    let written = || {
        resources()
            .filter_map(|resource| resource.change.written())
            .filter(|body| !has_failed(body))
    };
    for body in written() {
        if let Body::Entry(entry) = body {
            put_entry(entries, entry);
        }
    }
    for body in written() {
        if let Body::Policy { principal, policy } = body {
            put_policy(entries, principal, policy);
        }
    }
    // An entry has only one association for each policy, so destroying the old resource last also
    // removes the new one.
    let is_late =
        |resource: &&Resource| resource.creates_first || target.is_moved_association(resource);
    for body in resources().filter(is_late).filter_map(|resource| resource.change.destroyed()) {
        destroy(entries, body);
    }
}

impl ClusterPlan<'_> {
    /// Whether this policy association is destroyed while the same association is created at
    /// another address. Terraform may do the two in either order, unless their entry is destroyed
    /// too.
    pub(crate) fn is_moved_association(&self, old: &Resource) -> bool {
        let ResourceAction::Delete { before: Body::Policy { principal, policy } } = &old.change
        else {
            return false;
        };
        let others = || {
            self.resources
                .iter()
                .map(|resource| &resource.change)
                .filter(|change| change.latest().principal() == Some(principal))
        };
        let is_same = |body: &Body| match body {
            Body::Policy { policy: new, .. } => new.name == policy.name,
            _ => false,
        };
        others().filter_map(ResourceAction::written).any(is_same)
            && !others().any(|change| matches!(change.destroyed(), Some(Body::Entry(_))))
    }
}

/// Refuses each entry that gains a reserved name, and returns those entries' principals. A reserved
/// name that an entry already has was set by EKS, and is allowed.
fn refuse_reserved_names(
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) -> Vec<PrincipalKey> {
    let names = |body: Option<&Body>| match body {
        Some(Body::Entry(entry)) if entry.kind == EntryType::Standard => {
            entry.groups.iter().chain(&entry.username).cloned().collect()
        }
        _ => BTreeSet::new(),
    };
    let refused = target.resources.iter().filter_map(|Resource { address, change, .. }| {
        let added = &names(change.written()) - &names(change.before());
        let name = added.into_iter().find(|name| is_reserved_name(name))?;
        let principal = change.written()?.principal()?.clone();
        let key = principal.key();
        refusals.push(Refusal::ReservedName { address: address.clone(), principal, name });
        Some(key)
    });
    refused.collect()
}

/// Refuses each entry whose creation may fail. Returns the principals for which it surely fails.
fn refuse_creations(
    entries: &[AccessEntry],
    mode: Mode,
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) -> BTreeSet<PrincipalKey> {
    let entry_of = |body: Option<&Body>| match body? {
        Body::Entry(entry) => Some(entry.principal.clone()),
        _ => None,
    };
    let mut taken: BTreeSet<_> = entries.iter().map(|entry| entry.principal.key()).collect();
    // An entry that another resource deletes may or may not be gone when the new entry is created.
    let destroyed_early = target
        .resources
        .iter()
        .filter(|resource| !resource.creates_first)
        .filter_map(|resource| entry_of(resource.change.destroyed()));
    let staying = &taken - &destroyed_early.map(|principal| principal.key()).collect();
    let mut failed = BTreeSet::new();
    for resource in &target.resources {
        let (ResourceAction::Create { after } | ResourceAction::Replace { after, .. }) =
            &resource.change
        else {
            continue;
        };
        let address = resource.address.clone();
        let old = entry_of(resource.change.destroyed());
        match (entry_of(Some(after)), old) {
            (Some(principal), _) if !mode.uses_entries() => {
                refusals.push(Refusal::EntriesOff { address, principal });
            }
            (Some(new), Some(old)) if new.key() == old.key() && !resource.creates_first => {}
            (Some(principal), _) if !taken.insert(principal.key()) => {
                failed.extend(staying.get(&principal.key()).cloned());
                refusals.push(Refusal::EntryExists { address, principal });
            }
            (None, Some(principal)) if resource.creates_first && may_be_for(after, &principal) => {
                refusals.push(Refusal::EntryMayExist { address, principal });
            }
            _ => {}
        }
    }
    failed
}

fn may_be_for(unknown: &Body, principal: &Principal) -> bool {
    let Body::Unknown { side: Side::Entries, principal: known, .. } = unknown else { return false };
    known.as_ref().is_none_or(|known| known.key() == principal.key())
}

pub(super) fn destroy_entry(entries: &mut Vec<AccessEntry>, principal: &Principal) {
    entries.retain(|entry| !is_of(entry, principal));
}

fn destroy(entries: &mut Vec<AccessEntry>, body: &Body) {
    match body {
        // Deleting an entry also deletes its policy associations, even those that the plan leaves
        // alone.
        Body::Entry(gone) => destroy_entry(entries, &gone.principal),
        Body::Policy { principal, policy } => {
            if let Some(entry) = find(entries, principal) {
                entry.policies.retain(|held| held.name != policy.name);
            }
        }
        _ => {}
    }
}

/// Names are compared first, since a cluster has up to 3,000 entries and building a key allocates.
fn is_of(entry: &AccessEntry, principal: &Principal) -> bool {
    entry.principal.name.eq_ignore_ascii_case(&principal.name)
        && entry.principal.key() == principal.key()
}

fn find<'a>(entries: &'a mut [AccessEntry], principal: &Principal) -> Option<&'a mut AccessEntry> {
    entries.iter_mut().find(|entry| is_of(entry, principal))
}

/// Creates the entry, or updates it and keeps its policies.
pub(super) fn put_entry(entries: &mut Vec<AccessEntry>, entry: &Entry) {
    let new = AccessEntry {
        principal: entry.principal.clone(),
        entry_type: entry.kind.clone(),
        username: entry.grant().username,
        groups: entry.groups.iter().cloned().collect(),
        policies: Vec::new(),
        created_at: None,
    };
    match find(entries, &entry.principal) {
        Some(old) => {
            let policies = std::mem::take(&mut old.policies);
            *old = AccessEntry { policies, created_at: old.created_at, ..new };
        }
        None => entries.push(new),
    }
}

pub(super) fn put_policy(
    entries: &mut [AccessEntry],
    principal: &Principal,
    policy: &AccessPolicy,
) {
    if let Some(entry) = find(entries, principal) {
        entry.policies.retain(|held| held.name != policy.name);
        entry.policies.push(policy.clone());
    }
}
