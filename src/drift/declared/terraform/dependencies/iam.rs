//! Reads a plan's changes to roles and users, and to the role that nodes run as.

use serde_json::Value;

use super::change::Change;
use crate::drift::declared::fields::text;
use crate::drift::declared::{DependencyKind, NextRole, RoleName};
use crate::model::Principal;

const IDENTITIES: &[&str] = &["aws_iam_role", "aws_iam_user", "awscc_iam_role", "awscc_iam_user"];
const PERMISSION_SET: &[&str] = &["aws_ssoadmin_permission_set"];
const PROFILE: &[&str] = &["aws_iam_instance_profile"];
const TEMPLATES: &[&str] = &["aws_launch_template", "aws_launch_configuration"];
const NODES: &[&str] = &["aws_autoscaling_group", "aws_instance", "aws_eks_node_group"];

/// The services through which instances, Fargate pods and hybrid nodes get their role.
const NODE_SERVICES: [&str; 4] = ["\"ec2.", "\"eks-fargate-pods.", "\"ssm.", "\"rolesanywhere."];

pub(super) fn is_relevant(type_name: &str) -> bool {
    [IDENTITIES, PERMISSION_SET, PROFILE, TEMPLATES, NODES]
        .iter()
        .any(|types| types.contains(&type_name))
}

pub(super) fn read(change: &Change<'_>, all: &[Change<'_>]) -> Vec<DependencyKind> {
    if change.is(IDENTITIES) {
        Vec::from_iter(identity(change, all).or_else(|| lost_trust(change)))
    } else if change.is(PERMISSION_SET) {
        let name = text(&change.before["name"]).filter(|_| change.does("delete"));
        Vec::from_iter(name.map(|name| DependencyKind::PermissionSet { name }))
    } else if change.is(PROFILE) {
        let role_name = text(&change.after["role"]);
        let kept = role_name.map(|role_name| DependencyKind::InstanceProfile { role_name });
        kept.into_iter().chain(changed_profile(change, all)).collect()
    } else {
        Vec::from_iter(moved_to_profile(change, all))
    }
}

/// Reports a role or user that the plan creates or maps. `is_mapped` says whether a change of
/// access mentions a name.
pub(super) fn managed(
    change: &Change<'_>,
    is_mapped: impl Fn(&str) -> bool,
) -> Option<DependencyKind> {
    let mut names =
        ["name", "role_name", "user_name"].into_iter().filter(|_| change.is(IDENTITIES));
    let name = names.find_map(|field| text(&change.after[field]))?;
    let is_user = change.planned.type_name.ends_with("_user");
    let is_new = change.does("create");
    (is_new || is_mapped(&name)).then_some(DependencyKind::ManagedIdentity {
        name,
        is_user,
        is_new,
    })
}

/// Reports a role or user that is destroyed or renamed. A user can be renamed in place, after which
/// its row no longer matches.
fn identity(change: &Change<'_>, all: &[Change<'_>]) -> Option<DependencyKind> {
    let Change { before, after, planned } = change;
    let is_renamed =
        change.does("update") && ["name", "path"].iter().any(|field| before[field] != after[field]);
    let arn = before["arn"].as_str().filter(|_| change.does("delete") || is_renamed)?;
    let principal: Principal = arn.parse().ok()?;
    let mut created =
        all.iter().filter(|other| other.is(&[&planned.type_name]) && other.does("create"));
    let is_recreated = created.any(|other| {
        other.after["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(&principal.name))
    });
    Some(DependencyKind::Identity { principal, is_recreated })
}

/// Reports a role whose trust policy stops trusting a service through which nodes get the role.
fn lost_trust(role: &Change<'_>) -> Option<DependencyKind> {
    let before = role.before["assume_role_policy"].as_str()?;
    let after = role.after["assume_role_policy"].as_str()?;
    let from = role_name(role, "name")?;
    let is_lost =
        NODE_SERVICES.iter().any(|service| before.contains(service) && !after.contains(service));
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
    let new = profile_name(&change.after);
    let profiles = || all.iter().filter(|other| other.is(PROFILE));
    // If the old profile is destroyed, `changed_profile` reports that instead.
    let is_old = |profile: &&Change<'_>| profile.before["name"] == old && !profile.does("delete");
    let from = role_name(
        profiles().find(is_old).filter(|_| change.writes() && new != Some(old))?,
        "role",
    )?;
    role_change(
        from,
        profiles().find(|profile| new.is_some() && profile.after["name"].as_str() == new),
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
    let to = match profile.and_then(|profile| text(&profile.after["role"])) {
        Some(name) if name.eq_ignore_ascii_case(&from.name) => return None,
        Some(name) => NextRole::Role(name),
        None => NextRole::Unknown,
    };
    Some(DependencyKind::RoleChange { from, to })
}
