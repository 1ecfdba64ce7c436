use super::can_rewrite_aws_auth::rewriters;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Effective, PrincipalAccess, StandardGrant, Via};
use crate::model::{Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "can-become-admin",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "A non-admin has a route to admin",
    finds: "A principal that is not admin can become admin, in the steps shown: by impersonating; by \
        binding or escalating a role; or by running a workload as, or taking the token of, a \
        stronger service account. Writing workloads or Secrets, or impersonating service accounts, \
        in `kube-system` always counts. The confidence is medium if a step needs a running pod, \
        and low for `nodes/proxy`, admission webhooks and reading Secrets. A principal that \
        `can-rewrite-aws-auth` reports is left to that rule.",
    why: "A review that lists only admins misses it, and a leaked credential of it is as bad as an \
        admin's.",
    fix: "Take away the permission of any one step. If it is meant to be admin, say so in its grant.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam, Source::Capabilities],
    uses_service_accounts: true,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let reported: Vec<_> = rewriters(cx).map(|(who, ..)| &who.principal).collect();
    let others = cx.access.working().filter(|(who, access)| {
        let is_by_aws =
            who.standard == Some(StandardGrant::ServiceLinked) && access.via == Via::AccessEntry;
        !access.is_admin() && !is_by_aws && !reported.contains(&&who.principal)
    });
    let others: Vec<_> =
        others.map(|(who, access)| (who, beyond_standard(cx, who, access))).collect();
    let findings = others.iter().filter_map(|(who, access)| {
        let escalation = cx.analysis.routes().with_irsa(&who.principal, access);
        let route = escalation.route()?;
        let admin = if access.admin == Admin::No { "admin" } else { "known to be admin" };
        let finding = FindingBuilder::new(
            format!(
                "{} is not {admin} but can become admin: it can {route}",
                who.principal.short()
            ),
            "Take away the permission of any one step, and scan again: there may be more routes.",
        )
        .about(&who.principal)
        .confidence(route.confidence)
        .evidence(route.numbered().map(|step| Evidence::new(Source::Rbac, step)))
        .evidence(cx.both_sides(who))
        .relying_on_trust_of(route.assumes().cloned());
        // Unread RBAC might make it an admin already.
        Some(if cx.access.rbac.is_some() {
            finding
        } else {
            finding.unless_cleared_by(Source::Rbac)
        })
    });
    findings.collect()
}

/// Without the policies that EKS itself gives to such a role.
fn beyond_standard(cx: &RuleContext<'_>, who: &PrincipalAccess, access: &Effective) -> Effective {
    let may_be_capability =
        cx.cluster.capability_roles.items().is_err().then_some(StandardGrant::Capability);
    access.without_policies_of(who.standard.or(may_be_capability))
}
