//! Reads the resources of a plan, from its changes and its prior state.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::raw::{Raw, part};
use super::resource_change::ResourceChange;
use super::{dependencies, state};
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Dependency, Resource};

/// A change that Terraform defers to a later plan.
#[derive(Deserialize)]
struct Deferred<'a> {
    #[serde(borrow)]
    resource_change: ResourceChange<'a>,
}

#[derive(Default, Deserialize)]
struct PriorState<'a> {
    #[serde(borrow, default)]
    values: state::Values<'a>,
}

pub(super) fn read(
    changes: Raw,
    deferred: Raw,
    config: Raw,
    prior: Raw,
) -> Result<(Vec<Resource>, Vec<Dependency>), FileError> {
    let mut changes: Vec<ResourceChange<'_>> = part(changes, "resource_changes")?;
    let deferred: Vec<Deferred<'_>> = part(deferred, "deferred_changes")?;
    changes.extend(deferred.into_iter().map(|deferred| deferred.resource_change));
    let configuration = part(config, "configuration")?;
    let mut resources = Vec::new();
    for change in &changes {
        resources.extend(change.resources(&configuration)?);
    }
    // Data sources, and whatever `-target` left out, appear only in the prior state.
    let addresses =
        changes.iter().flat_map(|change| change.previous_address.iter().chain([&change.address]));
    let planned: BTreeSet<_> = addresses.map(String::as_str).collect();
    let prior: PriorState<'_> = part(prior, "prior_state")?;
    resources.extend(state::shown(&prior.values, |address| !planned.contains(address))?);
    Ok((resources, dependencies::read(&changes)?))
}
