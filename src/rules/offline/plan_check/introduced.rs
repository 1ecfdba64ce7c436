//! The findings that a plan introduces or makes worse, as opposed to those already there.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::{ClusterAnalysis, Existence};
use crate::drift::declared::Side;
use crate::drift::plan::{Phase, Simulation};
use crate::model::{
    AccountId, Confidence, Evidence, Finding, Fix, Principal, PrincipalKey, Severity, Source,
};
use crate::rules::offline::Standards;
use crate::rules::policy::Assessment;
use crate::rules::{Family, Kind, Rule, RuleContext};

const LOSS: &str = "plan-removes-access";
const DELETED: &str = "principal-deleted";
const BROKEN_NODES: &str = "node-role-misconfigured";

/// The analyses and the assessments are those before and after the apply.
pub(super) fn findings(
    plan: &Simulation<'_>,
    [before, after]: &[ClusterAnalysis<'_>; 2],
    standards: &Standards<'_>,
    policies: &[Vec<Assessment<'_>>; 2],
) -> Vec<Finding> {
    let arn = plan.plan.hint.arn.as_ref();
    // Without the cluster's own account, its own principals would look external.
    let knows_account = arn.is_some() || after.trust.fleet.organization.is_some();
    let trusted_accounts: &[AccountId] =
        if knows_account { standards.trusted_accounts } else { &[] };
    let run = |cx: RuleContext<'_>| cx.evaluate_as(arn, |rule| applies(rule, plan));
    let old: BTreeMap<_, _> = if plan.plan.creates_cluster() {
        BTreeMap::new()
    } else {
        let before = RuleContext::new(before);
        let raised = run(RuleContext { trusted_accounts, policies: &policies[0], ..before });
        raised.into_iter().map(|it| (it.finding.id, it.finding.severity)).collect()
    };
    let raised = run(RuleContext {
        trusted_accounts,
        policies: &policies[1],
        plan: Some(plan),
        ..RuleContext::new(after)
    });
    let mut found: Vec<_> = raised.into_iter().map(|it| it.finding).collect();
    found.retain(|new| old.get(&new.id).is_none_or(|was| *was < new.severity));

    let mut losses = BTreeMap::new();
    for loss in found.iter().filter(|it| it.rule == LOSS) {
        let worst = losses.entry(loss.principal_key()).or_insert(loss.severity);
        *worst = loss.severity.max(*worst);
    }
    found.retain(|finding| !repeats_a_loss(finding, &losses) && is_founded(finding, plan));
    for finding in &mut found {
        point_at_code(finding, plan);
    }
    found.extend(missing_from_iam(plan, after));
    found
}

/// A change or a sign-in can only be judged after the apply.
fn applies(rule: &Rule, plan: &Simulation<'_>) -> bool {
    match plan.phase {
        _ if rule.needs.contains(&Source::Plan) => true,
        Phase::DuringApply => rule.id == BROKEN_NODES,
        Phase::AfterApply => {
            !matches!(rule.kind, Kind::Change(_))
                && !rule.needs.contains(&Source::SignIns)
                && (rule.family != Family::Mode || plan.knows_mode)
        }
    }
}

/// A loss gets one finding, which says how the plan causes it.
fn repeats_a_loss(finding: &Finding, losses: &BTreeMap<Option<PrincipalKey>, Severity>) -> bool {
    let loss = losses.get(&finding.principal_key());
    match &*finding.rule {
        BROKEN_NODES => loss == Some(&Severity::Critical),
        "no-admin-left" => losses.values().any(|it| *it >= Severity::High),
        DELETED
        | "principal-recreated"
        | "node-role-unmapped"
        | "node-role-path-missing"
        | "grants-nothing" => loss.is_some(),
        _ => false,
    }
}

/// These rules conclude from what is missing, which the plan may not show or EKS may add.
fn is_founded(finding: &Finding, plan: &Simulation<'_>) -> bool {
    let mut written = plan.plan.resources.iter().filter_map(|it| it.change.written());
    let sees_all = plan.is_certain && written.all(|it| it.unknown_fields().is_none());
    match &*finding.rule {
        "no-admin-left" => sees_all && plan.plan.admin_creator().is_none(),
        "node-role-unmapped" | "node-role-path-missing" => {
            sees_all
                && finding.principal_key().is_some_and(|it| plan.before.node_uses.contains_key(&it))
        }
        _ => true,
    }
}

/// Nothing is applied yet, so a command for the live cluster is the wrong fix.
fn point_at_code(finding: &mut Finding, plan: &Simulation<'_>) {
    let Ok(rule) = Rule::named(&finding.rule) else { return };
    if rule.needs.contains(&Source::Plan) {
        return;
    }
    if !finding.fix.commands.is_empty() {
        let text = format!("Change the code before you apply it. {}", rule.fix);
        finding.fix = Fix { text, commands: Vec::new() };
    }
    let own = finding.principal_key().map(|key| plan.steps_on_entry(&key)).unwrap_or_default();
    let side = if finding.principal.is_some() { Side::AwsAuth } else { Side::Mode };
    let steps = match own {
        [] => plan.steps_on(side).collect(),
        own => own.to_vec(),
    };
    let place = plan.cluster.as_ref().filter(|_| finding.cluster.is_none());
    let place = place.map(|name| format!(" in {name}")).unwrap_or_default();
    finding.evidence.extend(steps.iter().map(|it| Evidence::new(Source::Plan, it.step() + &place)));
}

/// The newly mapped principals that neither the snapshot nor the plan has. One may have been
/// created since the snapshot, so every other rule takes it to exist, and this is never above
/// medium.
fn missing_from_iam(plan: &Simulation<'_>, after: &ClusterAnalysis<'_>) -> Vec<Finding> {
    let missing = plan.after.principals().map(|who| &who.principal).filter(|who| {
        plan.before.get(&who.key()).is_none()
            && Existence::of(who, None, after.trust.fleet) == Existence::Deleted
            && !plan.plan.manages(who)
    });
    let missing: BTreeSet<_> = missing.map(Principal::key).collect();
    let assumed = missing.iter().map(|key| (key.clone(), Existence::Deleted)).collect();
    let Some(analysis) = after.assuming(&assumed) else { return Vec::new() };
    let cx = RuleContext::new(&analysis);
    let raised = cx.evaluate_as(plan.plan.hint.arn.as_ref(), |rule| rule.id == DELETED);
    let findings = raised.into_iter().map(|raised| raised.finding).filter_map(|finding| {
        let key = finding.principal_key().filter(|key| missing.contains(key))?;
        let name = cx.access.get(&key)?.principal.short();
        let text =
            "Correct the ARN, or create it first. If it is newer than the snapshot, scan again.";
        let mut finding = Finding {
            summary: format!("The plan maps {name}, which IAM lacks and the plan does not create"),
            severity: Severity::Medium,
            confidence: Confidence::Medium,
            fix: Fix { text: text.to_owned(), commands: Vec::new() },
            ..finding
        };
        point_at_code(&mut finding, plan);
        Some(finding)
    });
    findings.collect()
}
