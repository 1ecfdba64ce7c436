//! Applies a plan to the model of a cluster, as the providers and EKS would.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::entries::{add_entries_of_nodes, change_entries, destroy_entry};
use super::{ClusterPlan, Refusal};
use crate::access::node_uses;
use crate::drift::declared::{Body, Resource, ResourceAction, WriteScope, Writer};
use crate::model::{
    Cluster, ConfigMap, EntryType, FargateProfile, Mode, NodeGroup, Principal, Reading,
};
use crate::parse::aws_auth::{AwsAuth, DataKey, Row, render_rows};

type Data = BTreeMap<String, String>;

pub(super) struct Applied {
    pub before: Cluster,
    pub after: Cluster,
    /// The cluster as it is if the deletion of aws-auth comes last. Terraform may delete one
    /// resource and create another in either order.
    pub during: Option<Cluster>,
    pub refusals: Vec<Refusal>,
}

pub(super) fn apply(before: Cluster, old_mode: Mode, target: &ClusterPlan<'_>) -> Applied {
    let mut after = before.clone();
    let mut during = None;
    let mut refusals = Vec::new();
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
    if let Reading::Read { value: rbac, .. } = &mut after.rbac {
        target.change_bindings(rbac);
    }

    let exists = target.live.is_some_and(|live| live.aws_auth.value().is_some());
    let destroyed =
        target.resources.iter().filter_map(|resource| resource.change.destroyed()?.writer());
    let destroyed: Vec<_> = destroyed.collect();
    if let Reading::Read { value: map, .. } = &mut after.aws_auth {
        let old = map.data.clone();
        destroy(&mut map.data, &destroyed);
        for resource in &target.resources {
            write(&mut map.data, &old, &resource.change);
            if exists && destroyed.is_empty() && creates_object(resource) {
                refusals.push(Refusal::ConfigMapExists { address: resource.address.clone() });
            }
            refusals.extend(
                target.live.and_then(|live| field_conflict(resource, live.aws_auth.value()?)),
            );
        }
    }
    unmap_shared_roles(&mut after, target);
    if !destroyed.is_empty()
        && let Reading::Read { value: map, .. } = &mut during.insert(after.clone()).aws_auth
    {
        destroy(&mut map.data, &destroyed);
    }
    Applied { before, after, during, refusals }
}

/// Returns the mode after the apply. EKS refuses to skip a mode, but the skip is simulated anyway,
/// because later plans will reach that mode.
fn change_mode(from: Mode, target: &ClusterPlan<'_>, refusals: &mut Vec<Refusal>) -> Mode {
    let Some((to, resource)) = target.planned_mode() else { return from };
    let in_place = matches!(resource.change, ResourceAction::Update { .. });
    if in_place && (to < from || (from, to) == (Mode::ConfigMap, Mode::Api)) {
        refusals.push(Refusal::ModeStep { address: resource.address.clone(), from, to });
    }
    to.max(from)
}

/// Whether the resource fails if aws-auth already exists. The Kubernetes provider does, while
/// kubectl applies over the existing object.
fn creates_object(resource: &Resource) -> bool {
    let ResourceAction::Create { after: Body::AwsAuth(writer) } = &resource.change else {
        return false;
    };
    writer.scope == WriteScope::Everything || resource.address.contains("kubernetes_manifest.")
}

fn field_conflict(resource: &Resource, live: &ConfigMap) -> Option<Refusal> {
    let writer = resource.change.written()?.writer()?;
    let is_server_side = matches!(writer.scope, WriteScope::Keys | WriteScope::Object)
        && !writer.forces
        && !creates_object(resource);
    writer.data.iter().filter(|_| is_server_side).find_map(|(key, text)| {
        let manager =
            live.last_writer(key).filter(|manager| manager.operation != "Apply")?.name.clone();
        (text.as_ref()? != live.data.get(key)?).then(|| Refusal::FieldConflict {
            address: resource.address.clone(),
            key: key.clone(),
            manager,
        })
    })
}

/// EKS unmaps a role when the role's last node group is deleted. That matters only if other nodes
/// use the role.
fn unmap_shared_roles(cluster: &mut Cluster, target: &ClusterPlan<'_>) {
    let still_managed = node_uses(cluster);
    for (_, role) in
        target.shared_node_groups().filter(|(_, role)| !still_managed.contains_key(&role.key()))
    {
        // EKS removes an entry only if EKS created it.
        let is_declared = target.resources.iter().any(|resource| {
            let principal = resource.change.wanted().and_then(Body::principal);
            principal.is_some_and(|principal| principal.key() == role.key())
        });
        if !is_declared && let Reading::Read { value: entries, .. } = &mut cluster.entries {
            destroy_entry(entries, role);
        }
        if let Reading::Read { value: map, .. } = &mut cluster.aws_auth
            && let Ok(loaded) = AwsAuth::parse(&map.data)
        {
            let is_other = |row: &&Row| {
                !row.arn.parse().is_ok_and(|mapped: Principal| mapped.key() == role.key())
            };
            map.data.insert(
                DataKey::Roles.to_string(),
                render_rows(DataKey::Roles, loaded.roles.iter().filter(is_other)),
            );
        }
    }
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

/// Writes a resource's keys into `data`. A key whose new text is unknown keeps its `old` text,
/// because an unknown value is a gap and must not count as a loss.
fn write(data: &mut Data, old: &Data, change: &ResourceAction) {
    let Some(after) = change.written().and_then(Body::writer) else { return };
    let before = change.before().and_then(Body::writer);
    if let Some(before) = before {
        data.retain(|key, _| after.data.contains_key(key) || !before.data.contains_key(key));
    }
    // `kubernetes_config_map` patches only the keys that changed. Other writers send all their
    // keys.
    let patches =
        after.scope == WriteScope::Everything && matches!(change, ResourceAction::Update { .. });
    for (key, text) in &after.data {
        let is_skipped = patches && before.and_then(|before| before.data.get(key)) == Some(text);
        if let Some(text) = text.as_ref().or(old.get(key)).filter(|_| !is_skipped) {
            data.insert(key.clone(), text.clone());
        }
    }
}

fn change_nodes(cluster: &mut Cluster, target: &ClusterPlan<'_>) {
    let written = target.resources.iter().filter_map(|resource| resource.change.written());
    // A replacement whose role is unknown may keep using the old role, unless that role is
    // destroyed.
    let has_unknown = written.clone().any(|body| matches!(body, Body::Nodes { role: None, .. }));
    for body in target.resources.iter().filter_map(|resource| resource.change.destroyed()) {
        if !has_unknown
            || matches!(body, Body::Nodes { role: Some(role), .. } if target.removes_for_good(role))
        {
            remove_nodes(cluster, body);
        }
    }
    let at = cluster.details.at().unwrap_or_default();
    for body in written {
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

/// Adds a node group or Fargate profile, unless the cluster already has one of that name.
pub(super) fn add_nodes(cluster: &mut Cluster, body: &Body, at: Timestamp) {
    fn add<T: Clone>(list: &mut Reading<Vec<T>>, at: Timestamp, new: T, same: impl Fn(&T) -> bool) {
        let mut value = list.items().unwrap_or_default().to_vec();
        if !value.iter().any(same) {
            value.push(new);
        }
        *list = Reading::Read { at, value };
    }
    let Body::Nodes { name: wanted, role: Some(role), entry_type } = body else { return };
    let name = wanted.clone();
    let role = role.clone();
    let status = "in the plan".to_owned();
    let created_at = None;
    let health_issues = Vec::new();
    if *entry_type == EntryType::FargateLinux {
        let profile = FargateProfile { name, role, status, created_at, health_issues };
        add(&mut cluster.fargate_profiles, at, profile, |other| other.name == *wanted);
    } else {
        let ami_type = (*entry_type == EntryType::Ec2Windows).then(|| "WINDOWS".to_owned());
        let group = NodeGroup { name, role, status, created_at, ami_type, health_issues };
        add(&mut cluster.node_groups, at, group, |other| other.name == *wanted);
    }
}
