//! Reads a plan's changes to the role that self-managed nodes run as.

use serde_json::Value;

use super::change::Change;
use crate::drift::declared::fields::text;
use crate::drift::declared::terraform::prediction::NODE_SERVICES;
use crate::drift::declared::{DependencyKind, NextRole, RoleName};

const PROFILE: &[&str] = &["aws_iam_instance_profile"];
const TEMPLATES: &[&str] = &["aws_launch_template", "aws_launch_configuration"];
const NODES: &[&str] = &["aws_autoscaling_group", "aws_instance", "aws_eks_node_group"];

pub(super) fn is_relevant(type_name: &str) -> bool {
    [PROFILE, TEMPLATES, NODES].iter().any(|types| types.contains(&type_name))
}

pub(super) fn read(change: &Change<'_>, all: &[Change<'_>]) -> Vec<DependencyKind> {
    if change.is(PROFILE) {
        let role_name = text(&change.after.known["role"]);
        let kept = role_name.map(|role_name| DependencyKind::InstanceProfile { role_name });
        kept.into_iter().chain(changed_profile(change, all)).collect()
    } else {
        Vec::from_iter(moved_to_profile(change, all))
    }
}

/// Reports a role whose trust policy stops trusting a service through which nodes get the role.
pub(super) fn lost_trust(role: &Change<'_>) -> Option<DependencyKind> {
    let before = role.before["assume_role_policy"].as_str()?;
    let after = role.after.known["assume_role_policy"].as_str()?;
    let from = role_name(role, "name")?;
    let mut services = NODE_SERVICES.iter().map(|service| format!("\"{service}"));
    let is_lost = services.any(|service| before.contains(&service) && !after.contains(&service));
    is_lost.then_some(DependencyKind::RoleChange { from, to: NextRole::None })
}

fn changed_profile(profile: &Change<'_>, all: &[Change<'_>]) -> Option<DependencyKind> {
    let from = role_name(profile, "role")?;
    if profile.writes() {
        return role_change(from, Some(profile));
    }
    if !profile.does("delete") {
        return None;
    }
    // A plan does not show which nodes use which profile. So the profile's nodes count as destroyed
    // only if all the nodes of its module are destroyed.
    let module = &profile.planned.module_address;
    let mut nodes = all
        .iter()
        .filter(|node| node.is(NODES) && node.planned.module_address == *module)
        .peekable();
    let are_destroyed =
        nodes.peek().is_some() && nodes.all(|node| node.does("delete") && !node.writes());
    Some(if are_destroyed {
        DependencyKind::NodesDestroyed { role_name: from.name }
    } else {
        DependencyKind::RoleChange { from, to: NextRole::None }
    })
}

/// Reports a launch template, a launch configuration or an instance that gets another instance
/// profile.
fn moved_to_profile(change: &Change<'_>, all: &[Change<'_>]) -> Option<DependencyKind> {
    let old = profile_name(&change.before)?;
    let new = profile_name(&change.after.known);
    let profiles = || all.iter().filter(|other| other.is(PROFILE));
    // If the old profile is destroyed, `changed_profile` reports that instead.
    let is_old = |profile: &&Change<'_>| profile.before["name"] == old && !profile.does("delete");
    let from = role_name(
        profiles().find(is_old).filter(|_| change.writes() && new != Some(old))?,
        "role",
    )?;
    role_change(
        from,
        profiles().find(|profile| new.is_some() && profile.after.known["name"].as_str() == new),
    )
}

fn profile_name(values: &Value) -> Option<&str> {
    let profile = &values["iam_instance_profile"];
    let mut names =
        [profile, &profile[0]["name"], &profile[0]["arn"]].into_iter().filter_map(Value::as_str);
    names.find(|name| !name.is_empty())?.rsplit('/').next()
}

fn role_name(change: &Change<'_>, field: &str) -> Option<RoleName> {
    let account = change.before["arn"].as_str().and_then(|arn| arn.split(':').nth(4)?.parse().ok());
    Some(RoleName { name: text(&change.before[field])?, account })
}

fn role_change(from: RoleName, profile: Option<&Change<'_>>) -> Option<DependencyKind> {
    let to = match profile.and_then(|profile| text(&profile.after.known["role"])) {
        Some(name) if name.eq_ignore_ascii_case(&from.name) => return None,
        Some(name) => NextRole::Role(name),
        None => NextRole::Unknown,
    };
    Some(DependencyKind::RoleChange { from, to })
}
