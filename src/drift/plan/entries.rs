//! Applies a plan to the access entries of a cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_plan::ClusterPlan;
use super::refusal::Refusal;
use super::unapplied::Unapplied;
use crate::access::Limit;
use crate::drift::declared::{Body, Entry, Resource, ResourceAction, Side};
use crate::model::{
    AccessEntry, AccessPolicy, AccountId, Cluster, Mode, Principal, PrincipalKey, Reading,
};

/// A cluster's entries, by principal.
#[derive(Default)]
pub(super) struct Entries(BTreeMap<PrincipalKey, AccessEntry>);

impl Entries {
    pub(super) fn new(entries: impl IntoIterator<Item = AccessEntry>) -> Self {
        Self(entries.into_iter().map(|entry| (entry.principal.key(), entry)).collect())
    }

    pub(super) fn into_list(self) -> Vec<AccessEntry> {
        self.0.into_values().collect()
    }

    /// Returns `None` if the cluster's entries are unread.
    pub(super) fn edit<T>(cluster: &mut Cluster, change: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let Reading::Read { value, .. } = &mut cluster.entries else { return None };
        let mut entries = Self::new(std::mem::take(value));
        let result = change(&mut entries);
        *value = entries.into_list();
        Some(result)
    }

    /// Returns whether the entry was added.
    pub(super) fn add_unless_present(&mut self, entry: AccessEntry) -> bool {
        let is_new = !self.0.contains_key(&entry.principal.key());
        self.0.entry(entry.principal.key()).or_insert(entry);
        is_new
    }

    /// Creates the entry, or updates it and keeps its policies.
    pub(super) fn put(&mut self, entry: &Entry) {
        let old = self.0.remove(&entry.principal.key());
        let new = AccessEntry {
            principal: entry.principal.clone(),
            entry_type: entry.kind.clone(),
            username: entry.grant().username,
            groups: entry.groups.iter().cloned().collect(),
            created_at: old.as_ref().and_then(|old| old.created_at),
            policies: old.map(|old| old.policies).unwrap_or_default(),
        };
        self.0.insert(entry.principal.key(), new);
    }

    pub(super) fn put_policy(&mut self, principal: &Principal, policy: &AccessPolicy) {
        if let Some(entry) = self.0.get_mut(&principal.key()) {
            entry.policies.retain(|held| held.name != policy.name);
            entry.policies.push(policy.clone());
        }
    }

    fn destroy(&mut self, body: &Body) {
        match body {
            // Deleting an entry also deletes its policy associations, even those that the plan
            // leaves alone.
            Body::Entry(gone) => _ = self.0.remove(&gone.principal.key()),
            Body::Policy { principal, policy } => {
                if let Some(entry) = self.0.get_mut(&principal.key()) {
                    entry.policies.retain(|held| held.name != policy.name);
                }
            }
            _ => {}
        }
    }
}

/// `account` is the cluster's, if that is known.
pub(super) fn change_entries(
    entries: &mut Entries,
    mode: Mode,
    account: Option<AccountId>,
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) -> Vec<Unapplied> {
    let mut failed = refuse_creations(entries, mode, target, refusals);
    for Resource { address, change, .. } in &target.resources {
        let Some(limit) = limit_of(change, account) else { continue };
        let principal = change.latest().principal().cloned();
        failed.extend(
            principal
                .iter()
                .filter(|_| matches!(change.latest(), Body::Entry(_)))
                .map(Principal::key),
        );
        refusals.push(Refusal::Invalid { address: address.clone(), principal, limit });
    }
    let has_failed =
        |body: &Body| body.principal().is_some_and(|principal| failed.contains(&principal.key()));
    let is_known = |resource: &&Resource| resource.change.latest().unknown_fields().is_none();
    // With `create_before_destroy`, the old resource stays if its replacement cannot be created.
    let is_applied = |resource: &&Resource| {
        let new = resource.change.latest();
        !(resource.creates_first && (has_failed(new) || matches!(new, Body::Refused { .. })))
    };
    let resources = || target.resources.iter().copied().filter(is_known).filter(is_applied);
    resources()
        .filter_map(|resource| resource.change.destroyed())
        .for_each(|it| entries.destroy(it));
    // The policy associations of a failed entry depend on that entry, so Terraform skips them.
    let written = || {
        let all = resources().filter_map(|it| Some((&it.address, it.change.written()?)));
        all.filter(|(_, body)| !has_failed(body))
    };
    for (_, body) in written() {
        if let Body::Entry(entry) = body {
            entries.put(entry);
        }
    }
    let unknown = target.resources.iter().filter(|resource| !is_known(resource));
    let unknown: BTreeSet<_> =
        unknown.map(|it| it.change.latest().principal().map(Principal::key)).collect();
    let mut unapplied = Vec::new();
    for (address, body) in written() {
        let Body::Policy { principal, policy } = body else { continue };
        let entry_type = entries.0.get(&principal.key()).map(|entry| &entry.entry_type);
        if let Some(limit) = entry_type.and_then(|kind| Limit::of_association(kind, policy)) {
            let principal = Some(principal.clone());
            refusals.push(Refusal::Invalid { address: address.clone(), principal, limit });
        } else if entry_type.is_some() {
            entries.put_policy(principal, policy);
        } else if !unknown.contains(&None) && !unknown.contains(&Some(principal.key())) {
            let cause = format!(
                "gives a policy to {}, which has an entry in neither the plan nor the snapshot",
                principal.short()
            );
            let fix = "Create the entry. If the snapshot is out of date, scan again.";
            unapplied.push(Unapplied::new(address, cause, fix));
        }
    }
    // An entry has only one association for each policy, so destroying the old resource last also
    // removes the new one.
    let moved = target.moved_associations();
    let is_late =
        |resource: &&Resource| resource.creates_first || moved.contains(&*resource.address);
    let late = resources().filter(is_late).filter_map(|resource| resource.change.destroyed());
    late.for_each(|body| entries.destroy(body));
    unapplied
}

/// Returns the rule of EKS that the resource breaks, whatever the cluster holds.
fn limit_of(change: &ResourceAction, account: Option<AccountId>) -> Option<Limit> {
    let new = match change.written()? {
        Body::Entry(entry) => entry,
        other => return other.limit_of_arn(),
    };
    // A name that the entry already has was set by EKS, and is allowed.
    let old = match change.before() {
        Some(Body::Entry(old)) if old.kind == new.kind => Some(old),
        _ => None,
    };
    let username =
        new.username.as_deref().filter(|_| old.is_none_or(|it| it.username != new.username));
    let groups = new.groups.iter().filter(|name| old.is_none_or(|it| !it.groups.contains(*name)));
    let is_update = matches!(change, ResourceAction::Update { .. });
    (Limit::of_principal(&new.principal, &new.kind, account).filter(|_| !is_update))
        .or_else(|| Limit::of_names(&new.kind, username, groups))
}

impl<'a> ClusterPlan<'a> {
    /// Lists the policy associations that are destroyed while the same association is created at
    /// another address. Terraform may do the two in either order, unless their entry is destroyed
    /// too.
    pub(super) fn moved_associations(&self) -> BTreeSet<&'a str> {
        let association = |body: &'a Body| match body {
            Body::Policy { principal, policy } => Some((principal, &policy.name)),
            _ => None,
        };
        let changes = || self.resources.iter().map(|resource| &resource.change);
        let written: BTreeSet<_> = changes().filter_map(|it| association(it.written()?)).collect();
        let entries = changes().filter_map(ResourceAction::destroyed);
        let gone: BTreeSet<_> =
            entries.filter(|it| matches!(it, Body::Entry(_))).filter_map(Body::principal).collect();
        let is_moved = |resource: &&Resource| match &resource.change {
            ResourceAction::Delete { before: Body::Policy { principal, policy } } => {
                written.contains(&(principal, &policy.name)) && !gone.contains(principal)
            }
            _ => false,
        };
        self.resources.iter().copied().filter(is_moved).map(|it| &*it.address).collect()
    }
}

/// Refuses each entry whose creation may fail. Returns the principals for which it surely fails.
fn refuse_creations(
    entries: &Entries,
    mode: Mode,
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) -> BTreeSet<PrincipalKey> {
    let entry_of = |body: Option<&Body>| match body? {
        Body::Entry(entry) => Some(entry.principal.clone()),
        _ => None,
    };
    let mut taken: BTreeSet<_> = entries.0.keys().cloned().collect();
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
                let existing = entries.0.get(&principal.key());
                let is_made_by_eks = existing.is_some_and(|entry| entry.created_at.is_none());
                refusals.push(Refusal::EntryExists { address, principal, is_made_by_eks });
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
