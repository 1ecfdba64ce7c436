//! Picks the findings that a plan introduces or makes worse, and leaves out those that the cluster
//! already has.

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

/// Returns the findings that one phase of the plan introduces. Each pair of arguments holds the
/// value before the apply, and then the value after it.
pub(super) fn findings(
    plan: &Simulation<'_>,
    [before, after]: &[ClusterAnalysis<'_>; 2],
    standards: &Standards<'_>,
    policies: &[Vec<Assessment<'_>>; 2],
) -> Vec<Finding> {
    let arn = plan.plan.hint.arn.as_ref();
    // Without the cluster's own account, its own principals would look external.
    let knows_account = arn.is_some() || after.graph.fleet.organization.is_some();
    let trusted_accounts: &[AccountId] =
        if knows_account { standards.trusted_accounts } else { &[] };
    let is_trusted_writer = standards.is_trusted_writer;
    let run = |cx: RuleContext<'_>| cx.evaluate_as(arn, |rule| applies(rule, plan));
    let old: BTreeMap<_, _> = if plan.plan.creates_cluster() {
        BTreeMap::new()
    } else {
        let before = RuleContext::new(before);
        let raised = run(RuleContext {
            trusted_accounts,
            is_trusted_writer,
            policies: &policies[0],
            ..before
        });
        raised.into_iter().map(|raised| (raised.finding.id, raised.finding.severity)).collect()
    };
    let raised = run(RuleContext {
        trusted_accounts,
        is_trusted_writer,
        policies: &policies[1],
        plan: Some(plan),
        ..RuleContext::new(after)
    });
    let mut found: Vec<_> = raised.into_iter().map(|raised| raised.finding).collect();
    found.retain(|new| old.get(&new.id).is_none_or(|was| *was < new.severity));

    let mut losses = BTreeMap::new();
    for loss in found.iter().filter(|finding| finding.rule == LOSS) {
        let worst = losses.entry(loss.principal_key()).or_insert(loss.severity);
        *worst = loss.severity.max(*worst);
    }
    found.retain(|finding| !repeats_a_loss(finding, &losses) && has_enough_evidence(finding, plan));
    for finding in &mut found {
        point_at_code(finding, plan);
    }
    found.extend(missing_from_iam(plan, after));
    found
}

/// Whether the rule runs in this phase. Rules about changes and sign-ins never do, because they
/// need a scan after the real apply.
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

/// Whether the finding only repeats a `plan-removes-access` finding. That one is kept instead,
/// because it says how the plan causes the loss.
fn repeats_a_loss(finding: &Finding, losses: &BTreeMap<Option<PrincipalKey>, Severity>) -> bool {
    let loss = losses.get(&finding.principal_key());
    match &*finding.rule {
        BROKEN_NODES => loss == Some(&Severity::Critical),
        "no-admin-left" => losses.values().any(|severity| *severity >= Severity::High),
        DELETED
        | "principal-recreated"
        | "node-role-unmapped"
        | "node-role-path-missing"
        | "grants-nothing" => loss.is_some(),
        _ => false,
    }
}

/// Some rules report that a mapping is missing. Such a finding is dropped if the plan may not show
/// the mapping, or if EKS may add it.
fn has_enough_evidence(finding: &Finding, plan: &Simulation<'_>) -> bool {
    let mut written = plan.plan.resources.iter().filter_map(|resource| resource.change.written());
    let sees_all = plan.is_certain && written.all(|body| body.unknown_fields().is_none());
    match &*finding.rule {
        "no-admin-left" => sees_all && plan.plan.admin_creator().is_none(),
        "node-role-unmapped" | "node-role-path-missing" => {
            sees_all
                && finding
                    .principal_key()
                    .is_some_and(|key| plan.before.node_uses.contains_key(&key))
        }
        _ => true,
    }
}

/// Adds the responsible resources to the finding's evidence. Also replaces any commands with advice
/// to change the code, because the live cluster does not have the problem yet.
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
    finding
        .evidence
        .extend(steps.iter().map(|resource| Evidence::new(Source::Plan, resource.step() + &place)));
}

/// Returns a finding for each newly mapped principal that is neither in the snapshot's IAM nor
/// managed by the plan. The principal may have been created since the snapshot, so the finding is
/// only medium, and every other rule assumes that the principal exists.
fn missing_from_iam(plan: &Simulation<'_>, after: &ClusterAnalysis<'_>) -> Vec<Finding> {
    let missing = plan.after.principals().map(|who| &who.principal).filter(|who| {
        plan.before.get(&who.key()).is_none()
            && Existence::of(who, None, after.graph.fleet) == Existence::Deleted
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
            "Correct the ARN, or create the principal first. If the principal is newer than the \
            snapshot, scan again.";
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
