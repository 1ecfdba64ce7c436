//! Checks a Terraform plan: simulates it on each cluster, and runs the rules on the result.

mod error;
mod introduced;
mod limits;
mod policies;
mod targets;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;

pub(crate) use self::error::PlanError;
use super::Standards;
use crate::access::{ClusterAnalysis, Graph};
use crate::drift::declared::{Document, Origin};
use crate::drift::plan::{ClusterPlan, Simulated, simulate};
use crate::model::report::{PlannedChange, Report};
use crate::model::{Cause, Finding, Gap, Snapshot, Source, Unread};

/// Checks the plan against each cluster that it can affect. `cluster` is the value of `--cluster`,
/// which applies to resources that name no cluster.
pub(crate) fn check(
    plan: &Document,
    fleet: Option<&Snapshot>,
    cluster: Option<&str>,
    standards: &Standards<'_>,
    now: Timestamp,
) -> Result<Report, PlanError> {
    let Origin::Plan { made_at, errored } = plan.extracted_from else {
        return Err(PlanError::NotAPlan(plan.name.clone()));
    };
    let mut report = Report::empty(now);
    report.coverage.files = 1;
    if errored {
        let cause = format!("{} is a plan that failed, so it lacks some changes", plan.name);
        let why = Unread::new(Cause::Failed, cause, "Fix the error and plan again.");
        report.gaps.push(Gap::new(Source::Plan, &why));
    }
    let plan_is_newer = made_at.zip(fleet).is_none_or(|(made, fleet)| made >= fleet.taken_at);
    let mut changes = Vec::new();
    for mut target in
        targets::find(plan, fleet, cluster, plan_is_newer, standards.policies, &mut report)?
    {
        let owners = target.destroyed_owners();
        target.resources.extend(&owners);
        changes.extend(evaluate(&target, &simulate(&target, fleet, now), standards, &mut report));
    }
    report.changes = Some(changes);
    report.sort();
    Ok(report)
}

/// Adds findings, gaps and notes to the report, and returns who loses or gains access.
fn evaluate(
    target: &ClusterPlan<'_>,
    result: &Simulated,
    standards: &Standards<'_>,
    report: &mut Report,
) -> Vec<PlannedChange> {
    limits::report(target, &result.baseline, report);
    // Several phases may raise the same finding, and the most severe one is kept. Each principal
    // keeps its first change. The phases after the apply come first, so a change during the apply
    // is shown only if no lasting change is.
    let mut findings = BTreeMap::<String, Finding>::new();
    let mut changes = BTreeMap::new();
    let fleet = &*result.iam;
    let now = report.generated_at;
    let labels = target.labels(Some(fleet));
    let graph = &Graph::new(fleet);
    for phase in &result.phases {
        match phase {
            Err(why) => report.gaps.push(limits::gap(target, why.cause.clone(), &why.fix)),
            Ok(phase) => {
                let analyse = |cluster, access| {
                    ClusterAnalysis::with_access(
                        Cow::Borrowed(cluster),
                        Cow::Borrowed(access),
                        graph,
                    )
                };
                let analyses = [
                    analyse(&phase.cluster_before, &phase.before),
                    analyse(&phase.cluster_after, &phase.after),
                ];
                let assessed =
                    policies::assessments(standards.policies, phase, &labels, &analyses, now);
                policies::report(phase, &assessed, report);
                for finding in introduced::findings(phase, &analyses, standards, &assessed) {
                    if findings.get(&finding.id).is_none_or(|old| old.severity < finding.severity) {
                        findings.insert(finding.id.clone(), finding);
                    }
                }
                for change in phase.changes(&phase.after) {
                    changes.entry(change.principal.to_lowercase()).or_insert(change);
                }
            }
        }
    }
    for finding in findings.values_mut() {
        (standards.apply_overrides)(finding, &labels[1]);
    }
    report.findings.extend(findings.into_values());
    changes.into_values().collect()
}
