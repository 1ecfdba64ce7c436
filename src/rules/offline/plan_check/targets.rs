//! Which clusters a plan can affect. A plan that touches no grant, and nothing that one depends
//! on, has none.

use super::policies::changes_scope;
use super::{PlanError, limits};
use crate::drift::declared::{ClusterHint, Dependency, DependencyKind, Document};
use crate::drift::plan::{ClusterPlan, Ownership, changes_access};
use crate::model::report::Report;
use crate::model::{Cause, Cluster, Gap, SelectError, Snapshot, Source, Unread};
use crate::rules::policy::Policy;

/// `given` names the cluster of the resources that name none.
pub(super) fn find<'a>(
    plan: &'a Document,
    fleet: Option<&'a Snapshot>,
    given: Option<&str>,
    (plan_is_newer, policies): (bool, &[Policy]),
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
            // Without its cluster, a release or a binding may be that of any in the snapshot.
            let all =
                fleet.filter(|_| target.live.is_none()).into_iter().flat_map(|it| &it.clusters);
            let mut candidates = all.filter(|it| target.hint.fits(&it.arn));
            if let Some(it) = candidates
                .find(|it| may_lock_out(&ClusterPlan { live: Some(it), ..target.clone() }))
            {
                let cause = format!(
                    "{} changes a release or a binding that {} may depend on",
                    plan.name, it.arn
                );
                let fix = "Name the plan's cluster with --cluster.";
                report.gaps.push(limits::gap(&target, cause, fix));
            }
            continue;
        }
        match (live?, fleet, given) {
            (Some(Some(live)), ..) => target.hint = live.arn.clone().into(),
            (_, Some(fleet), Some(name))
                if !fleet.clusters.iter().any(|c| c.arn.is_named(name)) =>
            {
                return Err(SelectError::Unknown(name.to_owned()).into());
            }
            (_, Some(_), _) => {
                let cause = format!("the snapshot does not hold {}", target.hint);
                let fix = "Give a scope or a --snapshot that has that cluster, or neither.";
                report.gaps.push(limits::gap(&target, cause, fix));
            }
            (_, None, _) => {}
        }
        targets.push(target);
    }
    // A role is mapped wherever the snapshot says, whichever clusters the plan manages.
    for live in fleet.into_iter().flat_map(|fleet| &fleet.clusters) {
        let target =
            ClusterPlan { only_iam: true, ..new(live.arn.clone().into(), Vec::new(), Some(live)) };
        if target.is_affected_by_iam() && !targets.iter().any(|it| it.hint == target.hint) {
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

/// The plan's own cluster may map any role or user if its rows or entries are unread.
fn may_map_destroyed(target: &ClusterPlan<'_>) -> bool {
    !target.hint.is_blank()
        && target.live.is_some_and(is_unread)
        && target.dependencies.iter().any(Dependency::destroys_identity)
}

/// Through a release or a binding.
fn may_lock_out(target: &ClusterPlan<'_>) -> bool {
    target.releases().any(|(.., owns)| owns != Ownership::No)
        || (target.live.is_some() && target.admin_bindings().any(|(_, it)| it.is_removed))
}

fn is_unread(cluster: &Cluster) -> bool {
    cluster.gaps().iter().any(|gap| gap.essential)
}

fn report_unchecked(plan: &Document, fleet: Option<&Snapshot>, report: &mut Report) {
    for unsupported in plan.dependencies.iter().filter(|it| it.kind == DependencyKind::Unsupported)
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
    let unchecked =
        match fleet.map(|fleet| fleet.clusters.iter().filter(|it| is_unread(it)).count()) {
            None => "Pass --snapshot or --org to check every cluster that maps them".to_owned(),
            Some(0) => return,
            Some(count) => {
                format!("Clusters that the snapshot could not read, and that may map them: {count}")
            }
        };
    report.notes.push(format!("The plan destroys IAM roles or users. {unchecked}."));
}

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
