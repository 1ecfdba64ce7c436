//! Picks the findings that a plan introduces or makes worse, and leaves out those that the cluster
//! already has.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::ClusterAnalysis;
use crate::drift::declared::{Resource, Side};
use crate::drift::plan::{Phase, Simulation, planned_by};
use crate::model::{AccountId, Evidence, Finding, Fix, Principal, Source};
use crate::rules::offline::Standards;
use crate::rules::policy::Assessment;
use crate::rules::{Family, Kind, NO_ADMIN, RaisedFinding, Rule, RuleContext};

/// Returns the findings that one phase of the plan introduces. `for_plan` is the cluster that the
/// rules about plans see, and `policies` are assessed before and after the apply.
pub(super) fn findings(
    plan: &Simulation<'_>,
    after: &ClusterAnalysis<'_>,
    for_plan: &ClusterAnalysis<'_>,
    standards: &Standards<'_>,
    policies: &[Vec<Assessment<'_>>; 2],
) -> Vec<Finding> {
    let arn = plan.plan.hint.arn.as_ref();
    // Without the cluster's own account, its own principals would look external.
    let knows_account = after.cluster().arn.account != AccountId::NONE;
    let trusted_accounts: &[AccountId] =
        if knows_account { standards.trusted_accounts } else { &[] };
    let run = |analysis, policies, plan, wanted: &dyn Fn(&Rule) -> bool| {
        let cx = RuleContext {
            trusted_accounts,
            is_trusted_writer: standards.is_trusted_writer,
            policies,
            plan,
            ..RuleContext::new(analysis)
        };
        cx.evaluate_as(arn, wanted).into_iter().map(|raised: RaisedFinding| raised.finding)
    };
    let mut found = Vec::new();
    if plan.phase == Phase::AfterApply && plan.deletion(Side::Mode).is_none() {
        let of_scan = |rule: &Rule| is_about_the_result(rule, plan);
        let old =
            (!plan.plan.creates_cluster()).then(|| run(plan.before, &policies[0], None, &of_scan));
        let old: BTreeMap<_, _> =
            old.into_iter().flatten().map(|it| (it.id, it.severity)).collect();
        found.extend(run(after, &policies[1], Some(plan), &of_scan));
        found.retain(|new| old.get(&new.id).is_none_or(|was| *was < new.severity));
        found.retain(|finding| has_enough_evidence(finding, plan));
        for finding in &mut found {
            point_at_code(finding, plan, after);
        }
    }
    // These rules say more than that someone gains admin.
    let says_more =
        |it: &&Finding| matches!(&*it.rule, "role-open-to-outsiders" | "anonymous-access");
    let opened: BTreeSet<_> =
        found.iter().filter(says_more).map(|it| it.principal.clone()).collect();
    let of_plan = run(for_plan, &[], Some(plan), &|rule| rule.needs.contains(&Source::Plan));
    found.extend(
        of_plan.filter(|it| it.rule != "plan-grants-admin" || !opened.contains(&it.principal)),
    );
    found
}

/// Rules about changes and sign-ins need a scan after the real apply.
fn is_about_the_result(rule: &Rule, plan: &Simulation<'_>) -> bool {
    !matches!(rule.kind, Kind::Change(_))
        && !rule.needs.iter().any(|source| matches!(source, Source::Plan | Source::SignIns))
        && (rule.family != Family::Mode || plan.knows_mode)
}

/// Some rules report that a mapping is missing. Such a finding is dropped if the plan may not show
/// the mapping, as a scan would skip the rule if it had not read them all.
fn has_enough_evidence(finding: &Finding, plan: &Simulation<'_>) -> bool {
    let target = plan.plan;
    let sees_all = || {
        let mut written = target.resources.iter().filter_map(|resource| resource.change.written());
        plan.is_certain && written.all(|body| body.unknown_fields().is_none())
    };
    match &*finding.rule {
        NO_ADMIN => sees_all() && target.admin_creator().is_some() == target.creator().is_some(),
        "node-role-unmapped" | "node-role-path-missing" => sees_all(),
        _ => true,
    }
}

/// Adds the responsible resources to the finding's evidence. Also replaces any commands with advice
/// to change the code, because the live cluster does not have the problem yet.
fn point_at_code(finding: &mut Finding, plan: &Simulation<'_>, after: &ClusterAnalysis<'_>) {
    let Ok(rule) = Rule::named(&finding.rule) else { return };
    if !finding.fix.commands.is_empty() {
        let text = format!("Change the code before you apply it. {}", rule.fix);
        finding.fix = Fix { text, commands: Vec::new() };
    }
    let target = plan.plan;
    let mut steps = Vec::new();
    if let Some(who) = finding.principal.as_ref().and_then(|it| it.parse::<Principal>().ok()) {
        steps.extend(plan.steps_on_entry(&who.key()).iter().map(|resource| resource.step()));
        let access = after.access().get(&who.key()).and_then(|it| it.effective.as_ref());
        let bound =
            access.filter(|_| target.changes_rbac()).into_iter().flat_map(|it| it.bindings.iter());
        let others: BTreeSet<_> = (bound.flat_map(|bound| target.writers_of(&bound.binding)))
            .chain(target.iam.writers_of(&who))
            .chain(target.iam.deletion_of(&who).map(|deletion| deletion.address))
            .collect();
        steps.extend(others.into_iter().map(planned_by));
    }
    if steps.is_empty() {
        let side = if finding.principal.is_some() { Side::AwsAuth } else { Side::Mode };
        steps.extend(plan.steps_on(side).map(Resource::step));
    }
    let place = plan.cluster.as_ref().filter(|_| finding.cluster.is_none());
    let place = place.map(|name| format!(" in {name}")).unwrap_or_default();
    finding
        .evidence
        .extend(steps.into_iter().map(|step| Evidence::new(Source::Plan, step + &place)));
}
