//! Reads a plan's changes to the resources that grant no access, but that access depends on.

mod change;
mod iam;
mod kubernetes;

use self::change::{Change, mentions, mentions_aws_auth};
use super::attributes::Kind;
use super::resource_change::ResourceChange;
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Dependency, DependencyKind, Unsupported};

/// The access entry of the `awscc` provider, which is not supported.
pub(super) const UNSUPPORTED_TYPE: &str = "awscc_eks_access_entry";

pub(super) fn read(changes: &[ResourceChange<'_>]) -> Result<Vec<Dependency>, FileError> {
    let managed = || changes.iter().filter(|change| change.mode != "data");
    let in_iam = managed().filter(|change| iam::is_relevant(&change.type_name));
    let in_iam = in_iam.map(Change::parse).collect::<Result<Vec<_>, _>>()?;
    // A provisioner that applies a `local_file` is checked through that file.
    let has_file =
        managed().any(|change| change.type_name == "local_file" && mentions_aws_auth(change));

    let mut found = Vec::new();
    let mut add = |change: &ResourceChange<'_>, kinds: Vec<DependencyKind>| {
        found.extend(
            kinds.into_iter().map(|kind| Dependency { address: change.address.clone(), kind }),
        );
    };
    let grants = managed().filter(|change| {
        Kind::of(&change.mode, &change.type_name).is_some() && !change.does("no-op")
    });
    let grants: String =
        grants.filter_map(|grant| grant.change.after).map(|raw| raw.get().to_lowercase()).collect();
    for change in &in_iam {
        let is_mapped = |name: &str| grants.contains(&format!("/{}", name.to_lowercase()));
        add(change.planned, Vec::from_iter(iam::managed(change, is_mapped)));
        add(change.planned, iam::read(change, &in_iam));
    }
    for change in managed() {
        let is_changed = ["create", "update", "delete"].iter().any(|action| change.does(action));
        let is_unreadable = match change.type_name.as_str() {
            UNSUPPORTED_TYPE => is_changed,
            "aws_cloudformation_stack" => {
                is_changed && changes_access_in_stack(&Change::parse(change)?)
            }
            "null_resource" | "terraform_data" => {
                change.does("create") && mentions_aws_auth(change) && !has_file
            }
            name if kubernetes::is_relevant(name)
                && (is_changed || mentions(change, "nodeclass")) =>
            {
                add(change, kubernetes::read(&Change::parse(change)?));
                false
            }
            _ => false,
        };
        add(change, Vec::from_iter(is_unreadable.then_some(DependencyKind::Unsupported)));
    }
    Ok(found)
}

fn changes_access_in_stack(Change { before, after, .. }: &Change<'_>) -> bool {
    let mut templates =
        [before, after].into_iter().filter_map(|values| values["template_body"].as_str());
    ["template_body", "parameters"].iter().any(|field| before[field] != after[field])
        && templates.any(|template| Unsupported::in_text(template).is_some())
}
