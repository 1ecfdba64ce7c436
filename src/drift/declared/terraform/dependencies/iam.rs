//! Changes to roles and users, and to which role the nodes run as.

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
    [IDENTITIES, PERMISSION_SET, PROFILE, TEMPLATES, NODES].iter().any(|it| it.contains(&type_name))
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

/// `is_mapped` takes a name, and says whether a change of access mentions it.
pub(super) fn managed(
    change: &Change<'_>,
    is_mapped: impl Fn(&str) -> bool,
) -> Option<DependencyKind> {
    let mut names =
        ["name", "role_name", "user_name"].into_iter().filter(|_| change.is(IDENTITIES));
    let name = names.find_map(|field| text(&change.after[field]))?;
    let (is_user, is_new) = (change.planned.type_name.ends_with("_user"), change.does("create"));
    (is_new || is_mapped(&name)).then_some(DependencyKind::ManagedIdentity {
        name,
        is_user,
        is_new,
    })
}

/// A user can be renamed in place, after which its row no longer matches.
fn identity(change: &Change<'_>, all: &[Change<'_>]) -> Option<DependencyKind> {
    let Change { before, after, planned } = change;
    let is_renamed =
        change.does("update") && ["name", "path"].iter().any(|field| before[field] != after[field]);
    let arn = before["arn"].as_str().filter(|_| change.does("delete") || is_renamed)?;
    let principal: Principal = arn.parse().ok()?;
    let mut created = all.iter().filter(|it| it.is(&[&planned.type_name]) && it.does("create"));
    let is_recreated = created.any(|it| {
        it.after["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(&principal.name))
    });
    Some(DependencyKind::Identity { principal, is_recreated })
}

fn lost_trust(role: &Change<'_>) -> Option<DependencyKind> {
    let before = role.before["assume_role_policy"].as_str()?;
    let after = role.after["assume_role_policy"].as_str()?;
    let from = role_name(role, "name")?;
    let is_lost = NODE_SERVICES.iter().any(|it| before.contains(it) && !after.contains(it));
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
    // A plan does not show which nodes have which profile, so all those of its module must go.
    let module = &profile.planned.module_address;
    let mut nodes =
        all.iter().filter(|it| it.is(NODES) && it.planned.module_address == *module).peekable();
    let are_destroyed = nodes.peek().is_some() && nodes.all(|it| it.does("delete") && !it.writes());
    Some(if are_destroyed {
        DependencyKind::NodesDestroyed { role_name: from.name }
    } else {
        DependencyKind::RoleChange { from, to: NextRole::None }
    })
}

/// A launch template, a launch configuration or an instance that gets another profile.
fn moved_to_profile(change: &Change<'_>, all: &[Change<'_>]) -> Option<DependencyKind> {
    let (old, new) = (profile_name(&change.before)?, profile_name(&change.after));
    let profiles = || all.iter().filter(|it| it.is(PROFILE));
    // If the old profile goes, its own change says where to.
    let is_old = |it: &&Change<'_>| it.before["name"] == old && !it.does("delete");
    let from = role_name(
        profiles().find(is_old).filter(|_| change.writes() && new != Some(old))?,
        "role",
    )?;
    role_change(from, profiles().find(|it| new.is_some() && it.after["name"].as_str() == new))
}

fn profile_name(values: &Value) -> Option<&str> {
    let profile = &values["iam_instance_profile"];
    let mut names =
        [profile, &profile[0]["name"], &profile[0]["arn"]].into_iter().filter_map(Value::as_str);
    names.find(|it| !it.is_empty())?.rsplit('/').next()
}

fn role_name(change: &Change<'_>, field: &str) -> Option<RoleName> {
    let account = change.before["arn"].as_str().and_then(|arn| arn.split(':').nth(4)?.parse().ok());
    Some(RoleName { name: text(&change.before[field])?, account })
}

fn role_change(from: RoleName, profile: Option<&Change<'_>>) -> Option<DependencyKind> {
    let to = match profile.and_then(|it| text(&it.after["role"])) {
        Some(name) if name.eq_ignore_ascii_case(&from.name) => return None,
        Some(name) => NextRole::Role(name),
        None => NextRole::Unknown,
    };
    Some(DependencyKind::RoleChange { from, to })
}
