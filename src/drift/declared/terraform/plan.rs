//! Reads the resources of a plan, from its changes and its prior state.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Deserialize;

use super::prediction::Predictor;
use super::raw::{Raw, part};
use super::resource_change::ResourceChange;
use super::{dependencies, planned_resource, state};
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Body, Dependency, Resource};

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

pub(super) fn read<'a>(
    changes: Raw<'a>,
    deferred: Raw<'a>,
    config: Raw<'a>,
    prior: Raw<'a>,
) -> Result<(Vec<Resource>, Vec<Dependency>), FileError> {
    let mut changes: Vec<ResourceChange<'_>> = part(changes, "resource_changes")?;
    let deferred: Vec<Deferred<'_>> = part(deferred, "deferred_changes")?;
    changes.extend(deferred.into_iter().map(|deferred| deferred.resource_change));

    // Data sources, and whatever `-target` left out, appear only in the prior state.
    let addresses =
        changes.iter().flat_map(|change| change.previous_address.iter().chain([&change.address]));
    let planned: BTreeSet<_> = addresses.map(String::as_str).collect();
    let prior: PriorState<'_> = part(prior, "prior_state")?;
    let others = prior.values.resources().into_iter();
    let others = others.filter(|(_, shown)| !planned.contains(&*shown.address));
    let others: Vec<_> =
        others.map(|(module, shown)| ResourceChange::kept(module, shown)).collect();
    changes.extend(others);

    let configuration = part(config, "configuration")?;
    let predictor = Predictor::new(&changes, &configuration);
    let mut resources = Vec::new();
    for position in 0..changes.len() {
        resources.extend(planned_resource::read(position, &predictor)?);
    }
    forget_shared_principals(&mut resources);
    Ok((resources, dependencies::read(&predictor)?))
}

/// A principal has one entry in a cluster. If two entries seem to be for the same planned role, one
/// of them is for something else that the plan does not show.
fn forget_shared_principals(resources: &mut [Resource]) {
    let subject = |resource: &Resource| match &resource.predicted {
        Some(Body::Entry(entry)) => Some((resource.cluster.name.clone(), entry.principal.key())),
        _ => None,
    };
    let shared: BTreeSet<_> = resources.iter().filter_map(subject).duplicates().collect();
    for resource in resources {
        if subject(resource).is_some_and(|subject| shared.contains(&subject)) {
            resource.predicted = None;
        }
    }
}
