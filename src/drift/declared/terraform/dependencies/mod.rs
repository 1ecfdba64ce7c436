//! Reads a plan's changes to the resources that access depends on, besides rows and entries.

mod change;
mod eks;
mod identities;
mod kubernetes;
mod nodes;
mod obstacles;
mod permissions;

use std::collections::BTreeSet;

use self::change::{AWS_AUTH, Change, mentions};
use self::identities::IDENTITIES;
use super::attributes::Kind;
use super::prediction::Predictor;
use super::resource_change::ResourceChange;
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::text;
use crate::drift::declared::{Dependency, DependencyKind, Edit};

/// The access entry of the `awscc` provider, which is not supported.
pub(super) const UNSUPPORTED_TYPE: &str = "awscc_eks_access_entry";

pub(super) fn read(predictor: &Predictor<'_>) -> Result<Vec<Dependency>, FileError> {
    let parse = |is_wanted: &dyn Fn(&ResourceChange<'_>) -> bool| {
        let wanted = predictor.changes.iter().enumerate().filter(|(_, change)| is_wanted(change));
        let parsed = wanted.map(|(position, _)| Change::parse(position, predictor));
        parsed.collect::<Result<Vec<_>, _>>()
    };
    let managed = |is_relevant: fn(&str) -> bool| {
        parse(&|change| change.mode != "data" && is_relevant(&change.type_name))
    };
    let changed = |is_relevant: fn(&str) -> bool| {
        parse(&|change| change.is_changed() && is_relevant(&change.type_name))
    };

    let in_iam = parse(&|change| {
        permissions::is_relevant(&change.type_name) || IDENTITIES.contains(&&*change.type_name)
    })?;
    let mut found = permissions::read(&in_iam);
    let needed = names_in_changes(predictor.changes, &found);
    let roles = in_iam.iter().filter(|change| change.is(IDENTITIES)).collect::<Vec<_>>();
    found.extend(identities::read(&roles, |name| needed.contains(name)));

    let for_nodes = managed(nodes::is_relevant)?;
    for change in &for_nodes {
        let kinds = nodes::read(change, &for_nodes).into_iter();
        found.extend(kinds.map(|kind| change.edit(Edit::Write, kind)));
    }
    for change in changed(eks::is_relevant)? {
        found.extend(eks::read(&change, predictor.accounts.caller_of(change.planned)));
    }
    for change in changed(obstacles::is_relevant)? {
        found.extend(obstacles::of_resource(&change).map(|obstacle| change.obstacle(obstacle)));
        let is_set_gone = change.is(&["aws_ssoadmin_permission_set"]) && change.does("delete");
        let name = text(&change.before["name"]).filter(|_| is_set_gone);
        found.extend(
            name.map(|name| change.edit(Edit::Remove, DependencyKind::PermissionSet { name })),
        );
    }
    found.extend(in_clusters(predictor)?);
    found.extend(provisioners(predictor));
    Ok(found)
}

/// Returns, in lower case, every word that a changed row, entry or permission may use to name a
/// role or user.
fn names_in_changes(
    changes: &[ResourceChange<'_>],
    permissions: &[Dependency],
) -> BTreeSet<String> {
    let grants = changes.iter().filter(|change| {
        let is_grant = Kind::of(&change.mode, &change.type_name).is_some();
        change.writes() && (is_grant || eks::is_relevant(&change.type_name))
    });
    let texts = grants.filter_map(|grant| grant.change.after);
    let after_slashes = texts.flat_map(|raw| raw.get().split('/').skip(1));
    let is_outside_name = |it: char| !it.is_ascii_alphanumeric() && !"+=,.@_-".contains(it);
    let mapped = after_slashes.filter_map(|rest| rest.split(is_outside_name).next());
    let holders = permissions.iter().filter_map(|dependency| match &dependency.kind {
        DependencyKind::Permission { holder, .. } => Some(holder.as_ref()?.name.as_str()),
        _ => None,
    });
    mapped.chain(holders).map(str::to_lowercase).collect()
}

fn in_clusters(predictor: &Predictor<'_>) -> Result<Vec<Dependency>, FileError> {
    let mut found = Vec::new();
    for (position, change) in predictor.changes.iter().enumerate() {
        // Most of the objects that a plan leaves alone do not matter, and some are huge.
        let may_matter = change.mode != "data"
            && kubernetes::is_relevant(&change.type_name)
            && (change.is_changed() || mentions(change, &["nodeclass", "role"]));
        let read = may_matter.then(|| Change::parse(position, predictor)).transpose()?;
        for mut dependency in read.iter().flat_map(kubernetes::read) {
            dependency.cluster = predictor.cluster_of_provider(position).unwrap_or_default();
            found.push(dependency);
        }
    }
    if !found.iter().any(|dependency| dependency.is_rbac() && dependency.edit() != Edit::Keep) {
        found.retain(|dependency| !dependency.is_rbac());
    }
    Ok(found)
}

fn provisioners(predictor: &Predictor<'_>) -> Vec<Dependency> {
    let changes = || predictor.changes.iter().filter(|change| change.mode != "data");
    let has_file = changes().any(|it| it.type_name == "local_file" && mentions(it, AWS_AUTH));
    let of_change = |change: &ResourceChange<'_>| {
        let block = predictor.references.configuration.block(&change.address);
        let obstacle = obstacles::of_provisioners(change, block, has_file)?;
        Some(Dependency::new(
            &change.address,
            Edit::Write,
            DependencyKind::Unsupported { obstacle },
        ))
    };
    changes().filter(|change| change.is_changed()).filter_map(of_change).collect()
}
