//! Reads a plan's identity policies, and what they are attached to.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::change::Change;
use super::identities::name_in;
use crate::access::iam::statements_that_matter;
use crate::drift::declared::fields::text;
use crate::drift::declared::terraform::raw::Values;
use crate::drift::declared::{
    Dependency, DependencyKind, Edit, Holder, HolderKind, Permission, PlannedPolicy,
    UNKNOWN_DOCUMENT,
};
use crate::parse::iam_policy::without_external_ids;

/// Each kind of holder, with the attributes that name one or several.
const HOLDERS: [(HolderKind, [&str; 3]); 3] = [
    (HolderKind::Role, ["/role", "/roles", "/role_name"]),
    (HolderKind::User, ["/user", "/users", "/user_name"]),
    (HolderKind::Group, ["/group", "/groups", "/group_name"]),
];

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Identity(HolderKind),
    Inline,
    Attachment,
    Membership,
    OnlyInline,
    OnlyManaged,
    ManagedPolicy,
}

fn shape(type_name: &str) -> Option<Shape> {
    let name = type_name.strip_prefix("aws_iam_")?;
    let rest = ["role_", "user_", "group_"].iter().find_map(|holder| name.strip_prefix(holder));
    Some(match (name, rest) {
        ("role", _) => Shape::Identity(HolderKind::Role),
        ("user", _) => Shape::Identity(HolderKind::User),
        ("policy", _) => Shape::ManagedPolicy,
        ("policy_attachment", _) | (_, Some("policy_attachment")) => Shape::Attachment,
        (_, Some("policy")) => Shape::Inline,
        (_, Some("membership" | "group_membership")) => Shape::Membership,
        (_, Some("policies_exclusive")) => Shape::OnlyInline,
        (_, Some("policy_attachments_exclusive")) => Shape::OnlyManaged,
        _ => return None,
    })
}

pub(super) fn is_relevant(type_name: &str) -> bool {
    shape(type_name).is_some()
}

/// What the plan leaves alone is listed only if a change needs it.
pub(super) fn read(all: &[Change<'_>]) -> Vec<Dependency> {
    let mut found: Vec<_> = all.iter().flat_map(of_resource).collect();
    let policy_of = |dependency: &Dependency| match &dependency.kind {
        DependencyKind::ManagedPolicy(policy) => Some(policy.arn.clone()),
        DependencyKind::Permission {
            permission: Permission::Managed(arn) | Permission::Boundary(arn),
            ..
        } => Some(arn.clone()),
        _ => None,
    };
    let changed = found.iter().filter(|dependency| dependency.edit() != Edit::Keep);
    let needed: BTreeSet<_> = changed.filter_map(policy_of).collect();
    found.retain(|it| {
        it.edit() != Edit::Keep || policy_of(it).is_some_and(|it| needed.contains(&it))
    });
    found
}

fn of_resource(change: &Change<'_>) -> Vec<Dependency> {
    let Some(shape) = shape(&change.planned.type_name) else { return Vec::new() };
    if shape == Shape::ManagedPolicy {
        return managed_policy(change);
    }
    if change.planned.mode == "data" {
        return Vec::new();
    }
    // Destroying an exclusive list changes nothing in IAM, and a role takes its policies with it.
    let leaves_policies = !matches!(shape, Shape::Inline | Shape::Attachment | Shape::Membership)
        && change.does("delete");
    let before = Values::from(if leaves_policies { Value::Null } else { change.before.clone() });
    let [old, new] = [&before, &*change.after].map(|values| attached(shape, change, values));
    let edits = change.edits(old, new).into_iter().map(|(edit, (holder, permission))| {
        change.edit(edit, DependencyKind::Permission { holder, permission })
    });
    let list = match shape {
        Shape::OnlyInline => "/policy_names",
        Shape::OnlyManaged => "/policy_arns",
        _ => return edits.collect(),
    };
    let only = holders(change, &change.after).into_iter().flatten().filter(|_| change.writes());
    let only = only.map(|holder| {
        let names = names(&change.after, list).into_iter().flatten().collect();
        let are_inline = shape == Shape::OnlyInline;
        change.edit(Edit::Write, DependencyKind::OnlyPolicies { holder, are_inline, names })
    });
    edits.chain(only).collect()
}

fn managed_policy(change: &Change<'_>) -> Vec<Dependency> {
    let count = change.before["attachment_count"].as_u64().unwrap_or_default();
    let policy = |values: &Values| {
        let arn = text(&values.known["arn"])?;
        let attachments = usize::try_from(count).unwrap_or(usize::MAX);
        Some(PlannedPolicy { arn, document: document(values, "/policy"), attachments })
    };
    let [old, new] = [&Values::from(change.before.clone()), &*change.after].map(policy);
    // IAM refuses to delete a policy that is still attached, so its attachments tell all.
    let (old, new) = (old.map(|old| (Edit::Keep, old)), new.filter(|_| change.writes()));
    let new =
        new.filter(|new| change.does("create") || old.as_ref().is_none_or(|(_, it)| it != new));
    let all = old.into_iter().chain(new.map(|new| (Edit::Write, new)));
    all.map(|(edit, policy)| change.edit(edit, DependencyKind::ManagedPolicy(policy))).collect()
}

/// Lists each permission that the resource gives, with its holder.
fn attached(
    shape: Shape,
    change: &Change<'_>,
    values: &Values,
) -> Vec<(Option<Holder>, Permission)> {
    // What is not known is like an inline policy that may allow anything.
    let unknown = || Permission::Inline {
        name: change.planned.address.clone(),
        document: UNKNOWN_DOCUMENT.into(),
    };
    let each = |pointer, known: fn(String) -> Permission| {
        names(values, pointer).into_iter().map(move |name| name.map_or_else(unknown, known))
    };
    let inline = |at: &str| {
        let name = values.known.pointer(&format!("{at}/name")).and_then(text);
        let name = name.unwrap_or_else(|| change.planned.address.clone());
        Some(Permission::Inline { name, document: document(values, &format!("{at}/policy"))? })
    };
    let mut holders = holders(change, values);
    let permissions: Vec<_> = match shape {
        Shape::Identity(kind) => {
            let name = name_in(&values.known);
            holders = vec![name.map(|name| Holder { home: change.home.clone(), kind, name })];
            let count = values.known["inline_policy"].as_array().map_or(0, Vec::len);
            // The provider fills in this list if the code leaves it out.
            let is_set = !values.is_unknown("/managed_policy_arns");
            ((0..count).filter_map(|at| inline(&format!("/inline_policy/{at}"))))
                .chain(each("/managed_policy_arns", Permission::Managed).filter(|_| is_set))
                .chain(each("/permissions_boundary", Permission::Boundary))
                .collect()
        }
        Shape::Inline => Vec::from_iter(inline("")),
        Shape::Attachment => each("/policy_arn", Permission::Managed).collect(),
        Shape::OnlyManaged => each("/policy_arns", Permission::Managed).collect(),
        Shape::Membership => {
            holders.retain(|it| it.as_ref().is_none_or(|it| it.kind == HolderKind::User));
            each("/group", Permission::Group).chain(each("/groups", Permission::Group)).collect()
        }
        Shape::OnlyInline | Shape::ManagedPolicy => Vec::new(),
    };
    holders.into_iter().cartesian_product(permissions).collect()
}

/// `None` stands for a holder that is known only after apply.
fn holders(change: &Change<'_>, values: &Values) -> Vec<Option<Holder>> {
    let of_kind = |(kind, pointers): (HolderKind, [&str; 3])| {
        let names = pointers.into_iter().flat_map(|pointer| names(values, pointer));
        let holder = |name| Holder { home: change.home.clone(), kind, name };
        names.map(|name| name.map(holder)).collect::<Vec<_>>()
    };
    HOLDERS.into_iter().flat_map(of_kind).collect()
}

/// Reads an attribute that holds one name or a list of them. `None` stands for an unknown name.
fn names(values: &Values, pointer: &str) -> Vec<Option<String>> {
    let known = match values.known.pointer(pointer) {
        Some(Value::Array(items)) => items.iter().filter_map(text).collect(),
        other => Vec::from_iter(other.and_then(text)),
    };
    known.into_iter().map(Some).chain(values.is_partly_unknown(pointer).then_some(None)).collect()
}

/// Returns `None` if the policy has no statement that bears on access.
pub(super) fn document(values: &Values, pointer: &str) -> Option<Arc<str>> {
    if values.is_unknown(pointer) {
        return Some(UNKNOWN_DOCUMENT.into());
    }
    statements_that_matter(&without_external_ids(&text(values.known.pointer(pointer)?)?))
}
