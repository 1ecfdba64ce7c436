//! Assesses the config's policies before and after a plan, and reports what the plan leaves
//! undecided about them.

use std::cell::LazyCell;

use jiff::Timestamp;

use super::limits;
use crate::access::{Access, ClusterAnalysis, Relation};
use crate::drift::plan::{ClusterPlan, Phase, Simulation, Unapplied};
use crate::model::report::Report;
use crate::model::{Gap, Labels, Selects, Snapshot};
use crate::rules::policy::{Assessment, Policy, Requirement, Violation, assess};

/// Returns the assessments before and after the apply. Policies are not checked in the phase during
/// the apply.
pub(super) fn assessments<'a>(
    policies: &'a [Policy],
    plan: &Simulation<'_>,
    [old, new]: &[Labels; 2],
    [before, after]: [&ClusterAnalysis<'_>; 2],
    now: Timestamp,
) -> [Vec<Assessment<'a>>; 2] {
    let policies = if plan.phase == Phase::AfterApply { policies } else { &[] };
    let assess_with = |labels, analysis: &ClusterAnalysis<'_>| {
        let mut all = assess(policies, labels, Some(analysis), now);
        // A mode that is only assumed cannot violate a policy.
        for assessment in all.iter_mut().filter(|_| !plan.knows_mode) {
            assessment.violations.retain(|violation| !matches!(violation, Violation::Mode));
        }
        all
    };
    [assess_with(old, before), assess_with(new, after)]
}

/// Whether the plan's tags may move the cluster into or out of a policy's scope.
pub(super) fn changes_scope(
    policies: &[Policy],
    target: &ClusterPlan<'_>,
    fleet: Option<&Snapshot>,
) -> bool {
    let [old, new] = &target.labels(fleet);
    let selects = |policy: &Policy, labels| std::mem::discriminant(&policy.filter.selects(labels));
    policies.iter().any(|policy| selects(policy, old) != selects(policy, new))
}

/// Adds a note if the cluster leaves a policy's scope, and a gap for each possible new violation
/// that cannot be decided.
pub(super) fn report(
    plan: &Simulation<'_>,
    after: &Access,
    [old, new]: &[Vec<Assessment<'_>>; 2],
    report: &mut Report,
) {
    let target = plan.plan;
    let changed = LazyCell::new(|| changed_names(plan, after));
    for (old, new) in old.iter().zip(new) {
        let id = &new.policy.id;
        let is_new = target.creates_cluster();
        let old = (!is_new && !matches!(old.scope, Selects::No(_))).then_some(old);
        if let Selects::No(why) = &new.scope {
            let note =
                format!("The plan takes {} out of the scope of policy {id}: {why}.", target.hint);
            if old.is_some_and(|old| old.scope == Selects::Yes) && !report.notes.contains(&note) {
                report.notes.push(note);
            }
            continue;
        }
        if let Selects::Unknown(why) = new.scope {
            let is_old = |violation: &&Violation| {
                old.is_some_and(|old| {
                    old.violations.iter().any(|was| was.subject() == violation.subject())
                })
            };
            if let Some(violation) = new.violations.iter().find(|violation| !is_old(violation)) {
                let cause = format!(
                    "{} would violate policy {id} if the policy applies to {}, but {why}",
                    violation.subject(),
                    target.hint
                );
                let fix = if is_new {
                    "Give the cluster tags that are known before the apply, its ARN as --cluster, \
                    and a --snapshot with its account."
                } else {
                    Unapplied::SCAN
                };
                report.gaps.push(limits::gap(target, cause, fix));
            }
        }
        if let Some((what, fix)) = left_to_eks(plan, &new.policy.requirement).filter(|_| is_new) {
            report.gaps.push(limits::gap(
                target,
                format!("{what}, and policy {id} depends on it"),
                fix,
            ));
        }
        for (why, names) in &new.undecided {
            let was_undecided = |name: &&String| {
                old.is_some_and(|old| old.undecided.values().any(|all| all.contains(name)))
                    && !changed.contains(name)
            };
            for name in names.iter().filter(|name| !was_undecided(name)) {
                let cause = format!("whether {name} violates policy {id} is unknown: {why}");
                let fix = "Pass a --snapshot that has the cluster's RBAC and IAM, or scan after \
                    the apply.";
                report.gaps.push(Gap { essential: false, ..limits::gap(target, cause, fix) });
            }
        }
    }
}

/// Returns the principals whose access the plan changes, except those that only lose access.
fn changed_names(plan: &Simulation<'_>, after: &Access) -> Vec<String> {
    let changes = plan.access_changes(after).into_iter();
    let gains = changes.filter(|change| change.difference.relation() != Relation::Narrower);
    gains.map(|change| change.who.principal.short()).collect()
}

/// Returns what a requirement depends on in a new cluster and the plan does not say, with a fix.
fn left_to_eks(plan: &Simulation<'_>, requirement: &Requirement) -> Option<(String, &'static str)> {
    let target = plan.plan;
    match requirement {
        Requirement::Mode(_) => (!plan.knows_mode).then(|| {
            let what = format!("the plan does not give the mode of {}", target.hint);
            (what, "Set authentication_mode in access_config.")
        }),
        Requirement::Access(..) => {
            let what = format!(
                "{} makes whoever applies it admin, and the plan does not say who that is",
                target.admin_creator().filter(|_| target.creator().is_none())?.address
            );
            let fix = "Set bootstrap_cluster_creator_admin_permissions to false, and give the admins \
                access entries.";
            Some((what, fix))
        }
    }
}
