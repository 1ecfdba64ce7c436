//! Reports the gains of admin that a reviewer cannot see in a plan's rows and entries.

use std::collections::BTreeSet;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Identity};
use crate::drift::plan::{AdminGain, Simulation, planned_by};
use crate::model::text_safety::some_of;
use crate::model::{Consequence, ControlArea, Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "plan-grants-admin",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins, ControlArea::Changes],
    title: "Applying this plan gives someone admin",
    finds: "Only `check-plan` runs this rule. Someone would become cluster admin, or gain a route \
        to admin, through a role or binding of RBAC, a trust policy, an IAM policy, a Pod Identity \
        association, an OIDC provider, or a new role that an old row names. Admin that the plan \
        gives by a row or an entry is left to your policies. The rule skips the IAM permissions of \
        `trusted_writers` and of the roles of AWS's services. The finding is medium if the cluster \
        has no admin left, so that it does not stop a repair.",
    why: "The plan shows a binding or a policy. It does not show who has that group, or that the \
        role is admin of a cluster.",
    fix: "Narrow the change. If the gain is intended, grant admin by an access entry, or mute this \
        rule for that principal.",
    needs: &[Source::Plan],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(plan) = cx.plan else { return Vec::new() };
    let is_repair = !plan.plan.creates_cluster() && plan.before.has_usable_admin() == Admin::No;
    let place = plan.cluster.as_deref().unwrap_or_default();
    let findings = plan.gains.found.iter().filter_map(|gain| {
        let finding = finding(cx, plan, gain, place)?.confidence(gain.confidence());
        Some(finding.severity_if(is_repair, Severity::Medium))
    });
    findings.collect()
}

fn finding(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    gain: &AdminGain,
    place: &str,
) -> Option<FindingBuilder> {
    let iam = plan.plan.iam;
    let about = |who: &Identity, summary: String| {
        FindingBuilder::new(summary, RULE.fix).about(who).tag(format!("{place} {}", who.tag()))
    };
    let mut steps = BTreeSet::new();
    let finding = match gain {
        AdminGain::Admin { who, effective } => {
            let bound = effective.bindings.iter().filter(|bound| bound.is_admin());
            steps.extend(bound.flat_map(|bound| plan.plan.writers_of(&bound.binding)));
            steps.extend(who.iam().into_iter().flat_map(|who| iam.writers_of(who)));
            let reasons = some_of(&effective.admin_reasons());
            about(who, format!("{} will be cluster admin: {reasons}", who.short()))
        }
        AdminGain::Route { who, route } => {
            let is_exempt =
                route.grant().is_some_and(|permit| (cx.is_trusted_writer)(&permit.holder))
                    || who
                        .iam()
                        .is_some_and(|it| cx.analysis.graph.trust.policy(it).is_of_aws_service());
            if is_exempt {
                return None;
            }
            let mapped = who.iam().and_then(|who| cx.access.get(&who.key())?.effective.as_ref());
            let bound = mapped.into_iter().flat_map(|access| access.bindings.iter());
            steps.extend(bound.flat_map(|bound| plan.plan.writers_of(&bound.binding)));
            let roles = who.iam().into_iter().chain(&route.assumes);
            steps.extend(roles.flat_map(|role| iam.writers_of(role)));
            let source =
                if route.permits.is_empty() { Source::Rbac } else { Source::IdentityPolicies };
            about(who, format!("{} will be able to become admin: it can {route}", who.short()))
                .headline(format!("{} will be able to become cluster admin", who.short()))
                .evidence(route.numbered().map(|step| Evidence::new(source, step)))
        }
        AdminGain::Callers { role, callers, is_admin } => {
            steps.extend(iam.writers_of(role));
            let is = if *is_admin { "is cluster admin" } else { "can become admin" };
            let summary =
                format!("{} {is}, and the plan lets {} use it", role.short(), some_of(callers));
            let fix = "Admit only those who should be admin. If they should, mute this rule for \
                the role.";
            FindingBuilder::new(summary, fix).about(role).tag(format!("{place} callers"))
        }
    };
    let steps = steps.into_iter().map(planned_by);
    Some(finding.evidence(steps.map(|step| Evidence::new(Source::Plan, step))))
}
