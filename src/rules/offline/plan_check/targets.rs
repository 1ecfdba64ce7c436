//! Finds the clusters that a plan can affect. There are none if the plan changes neither a grant
//! nor anything that a grant depends on.

use super::policies::changes_scope;
use super::{PlanError, limits};
use crate::drift::declared::{ClusterHint, Dependency, DependencyKind, Document};
use crate::drift::plan::{ClusterPlan, Ownership, changes_access};
use crate::model::report::Report;
use crate::model::{Cause, Cluster, Gap, SelectError, Snapshot, Source, Unread};
use crate::rules::policy::Policy;

/// Returns the plan's changes for each cluster that it can affect. `given` is the value of
/// `--cluster`, which applies to resources that name no cluster.
pub(super) fn find<'a>(
    plan: &'a Document,
    fleet: Option<&'a Snapshot>,
    given: Option<&str>,
    plan_is_newer: bool,
    policies: &[Policy],
    report: &mut Report,
) -> Result<Vec<ClusterPlan<'a>>, PlanError> {
    let new = |hint, resources, live| ClusterPlan {
        hint,
        resources,
        live,
        plan_is_newer,
        dependencies: &plan.dependencies,
        only_iam: false,
    };
    let mut groups = plan.with_context_by_cluster(given).map_err(PlanError::UnknownCluster)?;
    if groups.is_empty() {
        groups.insert(given.map(ClusterHint::named).unwrap_or_default(), Vec::new());
    }
    let mut targets = Vec::new();
    for (hint, resources) in groups {
        let mut target = new(hint, resources, None);
        let fleet = fleet.filter(|_| !target.creates_cluster());
        let live = fleet.map(|fleet| live_cluster(fleet, &target.hint, plan)).transpose();
        target.live = live.as_ref().ok().copied().flatten().flatten();
        limits::report_bindings(&target, report);
        if !is_affected(&target) && !changes_scope(policies, &target.labels(fleet)) {
            // If the plan's cluster is not identified, a release or a binding that the plan changes
            // may belong to any cluster in the snapshot.
            let all = fleet
                .filter(|_| target.live.is_none())
                .into_iter()
                .flat_map(|fleet| &fleet.clusters);
            let mut candidates = all.filter(|cluster| target.hint.fits(&cluster.arn));
            if let Some(cluster) = candidates.find(|cluster| {
                may_lock_out(&ClusterPlan { live: Some(cluster), ..target.clone() })
            }) {
                let cause = format!(
                    "{} changes a release or a binding that {} may depend on",
                    plan.name, cluster.arn
                );
                let fix = "Name the plan's cluster with --cluster.";
                report.gaps.push(limits::gap(&target, cause, fix));
            }
            continue;
        }
        match (live?, fleet, given) {
            (Some(Some(live)), ..) => target.hint = live.arn.clone().into(),
            (_, Some(fleet), Some(name))
                if !fleet.clusters.iter().any(|cluster| cluster.arn.is_named(name)) =>
            {
                return Err(SelectError::Unknown(name.to_owned()).into());
            }
            (_, Some(_), _) => {
                let cause = format!("the snapshot does not hold {}", target.hint);
                let fix = "Give an --account, --region or --snapshot that includes that cluster, \
                    or leave them out to check the plan alone.";
                report.gaps.push(limits::gap(&target, cause, fix));
            }
            (_, None, _) => {}
        }
        targets.push(target);
    }
    // A change to an IAM role or user affects every cluster that maps it, even a cluster that the
    // plan does not manage.
    for live in fleet.into_iter().flat_map(|fleet| &fleet.clusters) {
        let target =
            ClusterPlan { only_iam: true, ..new(live.arn.clone().into(), Vec::new(), Some(live)) };
        if target.is_affected_by_iam() && !targets.iter().any(|known| known.hint == target.hint) {
            targets.push(target);
        }
    }
    report_unchecked(plan, fleet, report);
    Ok(targets)
}

fn is_affected(target: &ClusterPlan<'_>) -> bool {
    target.resources.iter().any(|resource| changes_access(resource))
        || target.is_affected_by_iam()
        || target.creates_mapped_identity()
        || target.shared_node_groups().next().is_some()
        || target.adds_nodes_with_wrong_grant()
        || may_lock_out(target)
        || (target.live.is_some() && target.admin_bindings().next().is_some())
        || may_map_destroyed(target)
}

/// Whether the plan destroys a role or user while its cluster's rows or entries are unread. The
/// cluster may then map that principal.
fn may_map_destroyed(target: &ClusterPlan<'_>) -> bool {
    !target.hint.is_blank()
        && target.live.is_some_and(is_unread)
        && target.dependencies.iter().any(Dependency::destroys_identity)
}

/// Whether the plan changes a release that may own aws-auth, or removes a binding to
/// `cluster-admin` from a scanned cluster.
fn may_lock_out(target: &ClusterPlan<'_>) -> bool {
    target.releases().any(|(.., owns)| owns != Ownership::No)
        || (target.live.is_some() && target.admin_bindings().any(|(_, binding)| binding.is_removed))
}

/// Whether a gap hides who has access to the cluster.
fn is_unread(cluster: &Cluster) -> bool {
    cluster.gaps().iter().any(|gap| gap.essential)
}

/// Adds a gap for each resource that the check cannot read. Adds a note if the plan destroys roles
/// or users that unchecked clusters may map.
fn report_unchecked(plan: &Document, fleet: Option<&Snapshot>, report: &mut Report) {
    for unsupported in
        plan.dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Unsupported)
    {
        let cause = format!(
            "{} changes access in a way that this release cannot read",
            unsupported.address
        );
        let why = Unread::new(Cause::Failed, cause, "Review that change by hand.");
        report.gaps.push(Gap::new(Source::Plan, &why));
    }
    if !plan.dependencies.iter().any(Dependency::destroys_identity) {
        return;
    }
    let unchecked = match fleet
        .map(|fleet| fleet.clusters.iter().filter(|cluster| is_unread(cluster)).count())
    {
        None => "Pass --snapshot or --org to check every cluster that maps them".to_owned(),
        Some(0) => return,
        Some(count) => {
            format!("Clusters that the snapshot could not read, and that may map them: {count}")
        }
    };
    report.notes.push(format!("The plan destroys IAM roles or users. {unchecked}."));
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
