//! Assesses the config's policies before and after a plan, and reports what the plan leaves
//! undecided about them.

use std::cell::LazyCell;

use jiff::Timestamp;

use super::limits::{self, PASS_SNAPSHOT};
use crate::access::{ClusterAnalysis, Relation};
use crate::drift::declared::{Body, Side};
use crate::drift::plan::{ClusterPlan, Phase, Simulation};
use crate::model::report::Report;
use crate::model::{Gap, Labels, Selects};
use crate::rules::policy::{Assessment, Policy, Requirement, Violation, assess};

/// Returns the assessments before and after the apply. Policies are not checked in the phase during
/// the apply.
pub(super) fn assessments<'a>(
    policies: &'a [Policy],
    plan: &Simulation<'_>,
    [old, new]: &[Labels; 2],
    [before, after]: &[ClusterAnalysis<'_>; 2],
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
pub(super) fn changes_scope(policies: &[Policy], [old, new]: &[Labels; 2]) -> bool {
    let selects = |policy: &Policy, labels| std::mem::discriminant(&policy.filter.selects(labels));
    policies.iter().any(|policy| selects(policy, old) != selects(policy, new))
}

/// Adds a note if the cluster leaves a policy's scope, and a gap for each possible new violation
/// that cannot be decided.
pub(super) fn report(
    plan: &Simulation<'_>,
    [old, new]: &[Vec<Assessment<'_>>; 2],
    report: &mut Report,
) {
    let target = &plan.plan;
    let changed = LazyCell::new(|| changed_names(plan));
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
                    PASS_SNAPSHOT
                };
                report.gaps.push(limits::gap(target, cause, fix));
            }
        }
        let needed = if is_new { unknown_values(plan, new) } else { Vec::new() };
        for (what, fix) in needed {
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
fn changed_names(plan: &Simulation<'_>) -> Vec<String> {
    let changes = plan.access_changes(&plan.after).into_iter();
    let gains = changes.filter(|change| change.difference.relation() != Relation::Narrower);
    gains.map(|change| change.who.principal.short()).collect()
}

/// Returns each unknown value of a new cluster that the policy depends on, with its fix. For an
/// existing cluster, `limits::report` already makes every unknown value a gap.
fn unknown_values(
    plan: &Simulation<'_>,
    assessment: &Assessment<'_>,
) -> Vec<(String, &'static str)> {
    const FIX: &str = "Build the value from known parts, such as the account and the role's \
        name, or apply what it depends on first (-target); then plan again.";
    let target = &plan.plan;
    let requirement = &assessment.policy.requirement;
    let mut needed = Vec::new();
    for resource in &target.resources {
        let Some(body) = resource.change.written() else { continue };
        if let Some(fields) = body.unknown_fields().filter(|_| depends_on(requirement, body, plan))
        {
            needed.push((format!("{}: {fields} is known only after apply", resource.address), FIX));
        }
    }
    match requirement {
        Requirement::Mode(_) if !plan.knows_mode && needed.is_empty() => needed.push((
            format!("the plan does not give the mode of {}", target.hint),
            "Set authentication_mode in access_config.",
        )),
        Requirement::Mode(_) => {}
        Requirement::Access(..) => needed.extend(unknown_creator(target)),
    }
    needed
}

/// Returns a cause and a fix if the new cluster makes its creator admin.
fn unknown_creator(target: &ClusterPlan<'_>) -> Option<(String, &'static str)> {
    let what = format!(
        "{} makes whoever applies it admin, and the plan does not say who that is",
        target.admin_creator()?.address
    );
    let fix = "Set bootstrap_cluster_creator_admin_permissions to false, and give the admins \
        access entries.";
    Some((what, fix))
}

/// Whether an unknown value in this resource could decide if the requirement is met.
fn depends_on(requirement: &Requirement, body: &Body, plan: &Simulation<'_>) -> bool {
    match (requirement, body) {
        (Requirement::Mode(_), _) => body.side() == Some(Side::Mode),
        (Requirement::Access(level, _), Body::Unknown { grant: Some(grant), .. }) => {
            level.may_come_with(grant)
        }
        (Requirement::Access(..), Body::AwsAuth(_)) => plan.after.mode.uses_aws_auth(),
        (Requirement::Access(..), _) => body.side() == Some(Side::Entries),
    }
}
