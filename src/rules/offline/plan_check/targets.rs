//! Sorts a plan's resources by cluster, and finds each of those clusters in the snapshot.

use itertools::Itertools;

use super::{PlanError, limits};
use crate::drift::declared::{ClusterHint, Dependency, Document, Home};
use crate::drift::plan::{ClusterPlan, Ownership, Unapplied};
use crate::model::report::Report;
use crate::model::{Cluster, ClusterArn, SelectError, Snapshot};

/// Returns what the plan has for each cluster. `given` is the value of `--cluster`, which applies
/// to resources that name no cluster.
pub(super) fn find<'a>(
    plan: &'a Document,
    fleet: Option<&'a Snapshot>,
    given: Option<&str>,
    blank: &ClusterPlan<'a>,
    home: &Home,
    report: &mut Report,
) -> Result<Vec<ClusterPlan<'a>>, PlanError> {
    let groups = plan.with_context_by_cluster(given).map_err(PlanError::UnknownCluster)?;
    let group = |(hint, resources)| ClusterPlan { hint, resources, ..blank.clone() };
    let mut groups: Vec<_> = groups.into_iter().map(group).collect();
    let named = given.or(plan.cluster.as_deref()).map(ClusterHint::named).unwrap_or_default();
    let in_clusters = plan.dependencies.iter().filter(|dependency| dependency.is_in_cluster());
    // Those that name a cluster go first, because the others may belong to that cluster.
    for dependency in in_clusters.sorted_by_key(|dependency| dependency.cluster.is_blank()) {
        let hint = if dependency.cluster.is_blank() { &named } else { &dependency.cluster };
        if groups.iter().all(|group| group.hint.contradicts(hint)) {
            groups.push(ClusterPlan { hint: hint.clone(), ..blank.clone() });
        }
        let fitting = groups.iter_mut().filter(|group| !group.hint.contradicts(hint));
        let fitting = fitting.min_set_by_key(|group| group.hint.is_blank() != hint.is_blank());
        match fitting.into_iter().exactly_one() {
            Ok(group) => group.dependencies.push(dependency),
            Err(several) => {
                let clusters = several.map(|group| live_cluster(fleet?, &group.hint, plan).ok()?);
                report_unplaced(&[dependency], clusters, blank, report);
            }
        }
    }
    if groups.is_empty() {
        groups.push(ClusterPlan { hint: named, ..blank.clone() });
    }

    let mut targets = Vec::<ClusterPlan<'a>>::new();
    for mut target in groups {
        let fleet = fleet.filter(|_| !target.creates_cluster());
        match fleet.map(|fleet| (fleet, live_cluster(fleet, &target.hint, plan))) {
            None => target.hint = with_arn(target.hint, home),
            Some((_, Ok(Some(live)))) => {
                (target.hint, target.live) = (live.arn.clone().into(), Some(live));
            }
            Some((_, Err(ambiguous))) if target.changes_mappings() => return Err(ambiguous),
            Some((fleet, Err(_))) => {
                let fitting = fleet.clusters.iter().filter(|it| target.hint.fits(&it.arn));
                report_unplaced(&target.dependencies, fitting.map(Some), blank, report);
                continue;
            }
            Some((_, Ok(None))) if !target.depends_on_live_access() => continue,
            Some((fleet, Ok(None))) => report_missing(&target, fleet, given, report)?,
        }
        match targets.iter_mut().find(|known| known.hint == target.hint) {
            Some(known) => {
                known.resources.extend(target.resources);
                known.dependencies.extend(target.dependencies);
            }
            None => targets.push(target),
        }
    }
    Ok(targets)
}

/// Completes the ARN of a cluster that the snapshot lacks, if all its parts are known.
fn with_arn(hint: ClusterHint, home: &Home) -> ClusterHint {
    let (Some(name), Some(region)) = (&hint.name, &hint.region) else { return hint };
    let (partition, account) = (home.partition(), home.account());
    let arn =
        format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse::<ClusterArn>();
    arn.ok().filter(|_| hint.arn.is_none() && home.is_known()).map_or(hint, ClusterHint::from)
}

/// Adds a gap for each of the changes that could bear on access in one of these clusters.
fn report_unplaced<'a>(
    dependencies: &[&'a Dependency],
    clusters: impl Iterator<Item = Option<&'a Cluster>>,
    blank: &ClusterPlan<'a>,
    report: &mut Report,
) {
    let all = ClusterPlan { dependencies: dependencies.to_vec(), ..blank.clone() };
    let mut addresses = all.rbac_that_matters();
    addresses.extend(all.other_ways_in().map(|dependency| &*dependency.address));
    for live in clusters.filter(|_| all.releases().next().is_some()) {
        let there = ClusterPlan { live, ..all.clone() };
        addresses
            .extend(there.releases().filter(|(.., owns)| *owns != Ownership::No).map(|it| it.0));
    }
    for address in addresses {
        let cause = "may change access, and the plan does not say in which cluster";
        let unapplied = Unapplied::new(address, cause, "Name the plan's cluster with --cluster.");
        report.gaps.push(limits::unapplied(None, &unapplied));
    }
}

fn report_missing(
    target: &ClusterPlan<'_>,
    fleet: &Snapshot,
    given: Option<&str>,
    report: &mut Report,
) -> Result<(), PlanError> {
    let arns = || fleet.clusters.iter().map(|cluster| &cluster.arn);
    if let Some(name) = given.filter(|name| !arns().any(|arn| arn.is_named(name))) {
        return Err(SelectError::Unknown(name.to_owned()).into());
    }
    let hint = &target.hint;
    let place =
        |account: Option<String>, region: Option<&String>| account.iter().chain(region).join(", ");
    let account_of =
        |arn: &ClusterArn| hint.arn.as_ref().map(|_| format!("account {}", arn.account));
    let namesakes = arns().filter(|arn| Some(&arn.name) == hint.name.as_ref());
    let namesakes = namesakes.map(|arn| place(account_of(arn), Some(&arn.region))).join(" and in ");
    let cause = match &hint.name {
        Some(name) if !namesakes.is_empty() => format!(
            "the plan is for {name} in {}, and the snapshot has {name} only in {namesakes}",
            place(hint.arn.as_ref().and_then(account_of), hint.region.as_ref())
        ),
        _ => format!("the snapshot does not hold {hint}"),
    };
    let fix = "Correct the provider's Region, or give an --account, --region or --snapshot that \
        includes that cluster.";
    report.gaps.push(limits::gap(target, cause, fix));
    Ok(())
}

/// Returns the snapshot's cluster that fits the hint, and fails if several do.
fn live_cluster<'a>(
    fleet: &'a Snapshot,
    hint: &ClusterHint,
    plan: &Document,
) -> Result<Option<&'a Cluster>, PlanError> {
    let fitting: Vec<_> = fleet.clusters.iter().filter(|cluster| hint.fits(&cluster.arn)).collect();
    match (&fitting[..], &hint.name) {
        ([] | [_], _) => Ok(fitting.first().copied()),
        (_, None) => Err(PlanError::AmbiguousCluster(plan.name.clone())),
        (_, Some(name)) => {
            let arns = fitting.iter().map(|cluster| cluster.arn.to_string()).collect();
            Err(SelectError::Ambiguous { name: name.clone(), arns }.into())
        }
    }
}
