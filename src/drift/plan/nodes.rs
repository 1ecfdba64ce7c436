//! Applies a plan to a cluster's node groups and Fargate profiles, and maps their roles as EKS
//! does.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use super::cluster_plan::ClusterPlan;
use super::entries::Entries;
use crate::access::{NodeUse, load_aws_auth, node_uses};
use crate::drift::declared::Body;
use crate::model::{
    AccessEntry, Cluster, EntryType, FargateProfile, Mode, NodeGroup, Principal, PrincipalKey,
    Reading,
};
use crate::parse::aws_auth::{AwsAuth, DataKey, Row, render_rows};

/// Gives the role of each new node group and Fargate profile the entry or row that it lacks.
/// Returns the roles that had neither.
pub(super) fn map_new_nodes(
    cluster: &mut Cluster,
    target: &ClusterPlan<'_>,
) -> BTreeSet<PrincipalKey> {
    let uses = node_uses(cluster);
    let mut mapped = BTreeSet::new();
    for key in target.new_nodes().map(|(role, _)| role.key()) {
        let Some(used) = uses.get(&key).and_then(NodeUse::deciding) else { continue };
        let has_row =
            load_aws_auth(cluster).is_ok_and(|all| all.rows().any(|row| is_of(row, &used.role)));
        let is_new = if cluster.mode().is_some_and(Mode::uses_entries) {
            let entry = AccessEntry::for_nodes(&used.role, used.kind);
            Entries::edit(cluster, |entries| entries.add_unless_present(entry)).unwrap_or_default()
        } else {
            edit_roles(cluster, |rows| rows.extend(row_for(used).filter(|_| !has_row)));
            true
        };
        mapped.extend((is_new && !has_row).then_some(key));
    }
    mapped
}

fn row_for(used: &NodeUse) -> Option<Row> {
    let (arn, kind) = (used.role.as_caller(), used.kind);
    let row = json!([{"rolearn": arn, "username": kind.username(), "groups": kind.groups()}]);
    AwsAuth::parse_key(DataKey::Roles.as_str(), &row.to_string()).ok()?.roles.pop()
}

/// EKS removes a role's row when it deletes the role's last node group. That matters only if other
/// nodes use the role, or if the role goes too. Users report that the role's entry stays.
pub(super) fn unmap_old_nodes(cluster: &mut Cluster, target: &ClusterPlan<'_>) {
    let still_managed = node_uses(cluster);
    let destroyed =
        target.last_of_their_role().filter(|(_, role)| target.iam.removes_for_good(role));
    for (_, role) in target.shared_node_groups().chain(destroyed) {
        if !still_managed.contains_key(&role.key()) {
            edit_roles(cluster, |rows| rows.retain(|row| !is_of(row, role)));
        }
    }
}

fn is_of(row: &Row, role: &Principal) -> bool {
    row.arn.parse().is_ok_and(|mapped: Principal| mapped.key() == role.key())
}

fn edit_roles(cluster: &mut Cluster, change: impl FnOnce(&mut Vec<Row>)) {
    let Ok(AwsAuth { mut roles, .. }) = load_aws_auth(cluster) else { return };
    let count = roles.len();
    change(&mut roles);
    if let Reading::Read { value: map, .. } = &mut cluster.aws_auth
        && roles.len() != count
    {
        map.data.insert(DataKey::Roles.to_string(), render_rows(DataKey::Roles, &roles));
    }
}

pub(super) fn change_nodes(cluster: &mut Cluster, target: &ClusterPlan<'_>) {
    let written = target.resources.iter().filter_map(|resource| resource.change.written());
    // A replacement whose role is unknown may keep using the old role, unless that role is
    // destroyed.
    let has_unknown = written.clone().any(|body| matches!(body, Body::Nodes { role: None, .. }));
    for body in target.resources.iter().filter_map(|resource| resource.change.destroyed()) {
        if !has_unknown
            || matches!(body, Body::Nodes { role: Some(role), .. } if target.iam.removes_for_good(role))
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
