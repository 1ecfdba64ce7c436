//! Finds the account in which a plan works, for the resources whose account the plan does not show.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::drift::declared::{ClusterHint, DependencyKind, Document, Home};
use crate::model::{ClusterArn, Principal, Snapshot};

/// Returns the default if nothing tells. `given` is the value of `--cluster`.
pub(super) fn of(plan: &Document, fleet: Option<&Snapshot>, given: Option<&str>) -> Home {
    let home_of = |arn: &ClusterArn| Home::new(&arn.partition, arn.account);
    let given = given.or(plan.cluster.as_deref()).map(ClusterHint::named);
    let hints = (plan.resources.iter().map(|resource| &resource.cluster))
        .chain(plan.dependencies.iter().map(|dependency| &dependency.cluster))
        .chain(&given);
    let hints: BTreeSet<_> = hints.filter(|hint| !hint.is_blank()).collect();
    let clusters = || fleet.into_iter().flat_map(|fleet| &fleet.clusters).map(|it| &it.arn);
    let of_creator = plan.dependencies.iter().filter_map(|dependency| match &dependency.kind {
        DependencyKind::Creator { principal } => {
            Some(Home::new(&principal.partition, principal.account))
        }
        _ => None,
    });
    let partition = clusters().next().map_or("aws", |arn| &arn.partition);
    let accounts = || fleet.into_iter().flat_map(|fleet| &fleet.accounts);
    let holders = existing_holders(plan);
    let having_holders = accounts().filter(|(_, account)| {
        holders.iter().all(|who| account.iam.value().is_none_or(|iam| iam.by_name(who).is_some()))
    });
    let clues: [BTreeSet<Home>; 4] = [
        hints.iter().filter_map(|hint| hint.arn.as_ref()).map(home_of).collect(),
        of_creator.collect(),
        clusters().filter(|arn| hints.iter().any(|hint| hint.fits(arn))).map(home_of).collect(),
        having_holders.map(|(id, _)| Home::new(partition, *id)).collect(),
    ];
    let first = clues.into_iter().find(|homes| !homes.is_empty()).unwrap_or_default();
    first.into_iter().exactly_one().unwrap_or_default()
}

/// Lists the roles and users that the plan gives permissions to, and does not create.
fn existing_holders(plan: &Document) -> BTreeSet<Principal> {
    let (mut holders, mut created) = (BTreeSet::new(), BTreeSet::new());
    for dependency in &plan.dependencies {
        match &dependency.kind {
            DependencyKind::Permission { holder: Some(holder), .. }
                if holder.home == Home::default() =>
            {
                holders.extend(holder.principal());
            }
            DependencyKind::ManagedIdentity(identity) if identity.is_new => {
                created.insert(identity.principal().key());
            }
            _ => {}
        }
    }
    holders.retain(|who| !created.contains(&who.key()));
    holders
}
