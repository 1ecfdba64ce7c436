//! Applies a plan to the model of a cluster, as the providers and EKS would.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::ClusterPlan;
use crate::access::{NodeKind, NodeUse, node_uses};
use crate::drift::declared::{Body, Entry, Resource, ResourceAction, WriteScope, Writer};
use crate::model::{
    AccessEntry, AccessPolicy, Cluster, EntryType, FargateProfile, Mode, NodeGroup, Principal,
    Reading,
};

type Data = BTreeMap<String, String>;

/// A change that EKS or Kubernetes will reject.
#[derive(Debug, Clone)]
pub(crate) enum Refusal {
    EntryExists { address: String, principal: Principal },
    EntriesOff { address: String, principal: Principal },
    ModeStep { address: String, from: Mode, to: Mode },
    ConfigMapExists { address: String },
}

pub(super) struct Applied {
    pub before: Cluster,
    pub after: Cluster,
    /// Terraform may delete one resource and create another in either order. This is the cluster
    /// if the deletion of aws-auth comes last.
    pub during: Option<Cluster>,
    pub refusals: Vec<Refusal>,
}

pub(super) fn apply(before: Cluster, old_mode: Mode, target: &ClusterPlan<'_>) -> Applied {
    let (mut after, mut during, mut refusals) = (before.clone(), None, Vec::new());
    let mode = change_mode(old_mode, target, &mut refusals);
    if let Reading::Read { value, .. } = &mut after.details {
        value.mode = mode;
    }
    if let Reading::Read { value: entries, .. } = &mut after.entries {
        if mode.uses_entries() && !old_mode.uses_entries() {
            add_entries_of_nodes(&before, entries);
        }
        change_entries(entries, mode, target, &mut refusals);
    }
    change_nodes(&mut after, target);

    let exists = target.live.is_some_and(|live| live.aws_auth.value().is_some());
    let destroyed = target.resources.iter().filter_map(|r| r.change.destroyed()?.writer());
    let destroyed: Vec<_> = destroyed.collect();
    if let Reading::Read { value: map, .. } = &mut after.aws_auth {
        let old = map.data.clone();
        destroy(&mut map.data, &destroyed);
        for resource in &target.resources {
            write(&mut map.data, &old, &resource.change);
            if exists && destroyed.is_empty() && creates_object(&resource.change) {
                refusals.push(Refusal::ConfigMapExists { address: resource.address.clone() });
            }
        }
    }
    if !destroyed.is_empty()
        && let Reading::Read { value: map, .. } = &mut during.insert(after.clone()).aws_auth
    {
        destroy(&mut map.data, &destroyed);
    }
    Applied { before, after, during, refusals }
}

/// EKS refuses a skipped mode. It is simulated anyway, because later plans will get there.
fn change_mode(from: Mode, target: &ClusterPlan<'_>, refusals: &mut Vec<Refusal>) -> Mode {
    let Some((to, resource)) = target.planned_mode() else { return from };
    let in_place = matches!(resource.change, ResourceAction::Update { .. });
    if in_place && (to < from || (from, to) == (Mode::ConfigMap, Mode::Api)) {
        refusals.push(Refusal::ModeStep { address: resource.address.clone(), from, to });
    }
    to.max(from)
}

fn creates_object(change: &ResourceAction) -> bool {
    matches!(change, ResourceAction::Create { after: Body::AwsAuth(writer) } if writer.scope == WriteScope::Everything)
}

fn destroy(data: &mut Data, writers: &[&Writer]) {
    for writer in writers {
        match writer.scope {
            WriteScope::Everything | WriteScope::Object => data.clear(),
            WriteScope::Keys => data.retain(|key, _| !writer.data.contains_key(key)),
            WriteScope::File | WriteScope::Rows => {}
        }
    }
}

/// An unknown text leaves the `old` one in place: it is a gap, and must not count as a loss.
fn write(data: &mut Data, old: &Data, change: &ResourceAction) {
    let Some(after) = change.written().and_then(Body::writer) else { return };
    let before = change.before().and_then(Body::writer);
    if let Some(before) = before {
        data.retain(|key, _| after.data.contains_key(key) || !before.data.contains_key(key));
    }
    // `kubernetes_config_map` patches the keys that changed. The others send all their keys.
    let patches =
        after.scope == WriteScope::Everything && matches!(change, ResourceAction::Update { .. });
    for (key, text) in &after.data {
        let is_skipped = patches && before.and_then(|before| before.data.get(key)) == Some(text);
        if let Some(text) = text.as_ref().or(old.get(key)).filter(|_| !is_skipped) {
            data.insert(key.clone(), text.clone());
        }
    }
}

/// Turning access entries on makes one for the role of each node group and Fargate profile.
fn add_entries_of_nodes(cluster: &Cluster, entries: &mut Vec<AccessEntry>) {
    for uses in node_uses(cluster).into_values() {
        let is_windows = |used: &&NodeUse| used.kind == NodeKind::Windows;
        if let Some(used) = uses.iter().find(is_windows).or(uses.first()) {
            let (principal, kind) = (used.role.clone(), used.kind.entry_type());
            put_entry(entries, &Entry { principal, kind, username: None, groups: BTreeSet::new() });
        }
    }
}

fn change_entries(
    entries: &mut Vec<AccessEntry>,
    mode: Mode,
    target: &ClusterPlan<'_>,
    refusals: &mut Vec<Refusal>,
) {
    let is_known = |resource: &&&Resource| resource.change.latest().unknown_fields().is_none();
    let resources = || target.resources.iter().filter(is_known);
    // An entry that another resource deletes may still be there when this one is created.
    let mut taken: BTreeSet<_> = entries.iter().map(|entry| entry.principal.key()).collect();
    for resource in resources() {
        if let ResourceAction::Create { after: Body::Entry(Entry { principal, .. }) } =
            &resource.change
        {
            let (address, principal) = (resource.address.clone(), principal.clone());
            if !mode.uses_entries() {
                refusals.push(Refusal::EntriesOff { address, principal });
            } else if !taken.insert(principal.key()) {
                refusals.push(Refusal::EntryExists { address, principal });
            }
        }
    }
    for body in resources().filter_map(|resource| resource.change.destroyed()) {
        match body {
            // Its policies go with it, even those whose own resources the plan leaves alone.
            Body::Entry(gone) => entries.retain(|entry| !is_of(entry, &gone.principal)),
            Body::Policy { principal, policy } => {
                if let Some(entry) = find(entries, principal) {
                    entry.policies.retain(|held| held.name != policy.name);
                }
            }
            _ => {}
        }
    }
    for resource in resources() {
        if let Some(Body::Entry(entry)) = resource.change.written() {
            let is_refused = matches!(resource.change, ResourceAction::Create { .. })
                && find(entries, &entry.principal).is_some();
            if !is_refused {
                put_entry(entries, entry);
            }
        }
    }
    for body in resources().filter_map(|resource| resource.change.written()) {
        if let Body::Policy { principal, policy } = body {
            put_policy(entries, principal, policy);
        }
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

fn change_nodes(cluster: &mut Cluster, target: &ClusterPlan<'_>) {
    let mut written = target.resources.iter().filter_map(|resource| resource.change.written());
    // A replacement whose role is not known may keep using the old one.
    if !written.clone().any(|body| matches!(body, Body::Nodes { role: None, .. })) {
        for body in target.resources.iter().filter_map(|resource| resource.change.destroyed()) {
            remove_nodes(cluster, body);
        }
    }
    let at = cluster.details.at().unwrap_or_default();
    for body in &mut written {
        add_nodes(cluster, body, at);
    }
}

fn remove_nodes(cluster: &mut Cluster, body: &Body) {
    let Body::Nodes { name, entry_type, .. } = body else { return };
    let is_fargate = *entry_type == EntryType::FargateLinux;
    if is_fargate && let Reading::Read { value, .. } = &mut cluster.fargate_profiles {
        value.retain(|profile| profile.name != *name);
    } else if !is_fargate && let Reading::Read { value, .. } = &mut cluster.node_groups {
        value.retain(|group| group.name != *name);
    }
}

/// Adds a node group or Fargate profile, unless the cluster has it.
pub(super) fn add_nodes(cluster: &mut Cluster, body: &Body, at: Timestamp) {
    fn add<T: Clone>(list: &mut Reading<Vec<T>>, at: Timestamp, new: T, same: impl Fn(&T) -> bool) {
        let mut value = list.items().unwrap_or_default().to_vec();
        if !value.iter().any(same) {
            value.push(new);
        }
        *list = Reading::Read { at, value };
    }
    let Body::Nodes { name: wanted, role: Some(role), entry_type } = body else { return };
    let (name, role, status) = (wanted.clone(), role.clone(), "in the plan".to_owned());
    let (created_at, health_issues) = (None, Vec::new());
    if *entry_type == EntryType::FargateLinux {
        let profile = FargateProfile { name, role, status, created_at, health_issues };
        add(&mut cluster.fargate_profiles, at, profile, |other| other.name == *wanted);
    } else {
        let ami_type = (*entry_type == EntryType::Ec2Windows).then(|| "WINDOWS".to_owned());
        let group = NodeGroup { name, role, status, created_at, ami_type, health_issues };
        add(&mut cluster.node_groups, at, group, |other| other.name == *wanted);
    }
}
