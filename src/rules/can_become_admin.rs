//! Reports principals that are not cluster admin, but have a route to admin.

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
    finds: "A principal that is not admin can become admin, and the finding shows the steps. A \
        step may impersonate someone, bind or escalate a role, run a workload as a stronger \
        service account, or take that service account's token. In `kube-system`, the right to \
        write workloads or Secrets, or to impersonate service accounts, always counts. The \
        confidence is medium if a step needs a running pod, and low if it uses `nodes/proxy`, \
        uses an admission webhook or reads Secrets. The rule skips a principal that \
        `can-rewrite-aws-auth` reports.",
    why: "A review that lists only admins misses this principal, although its credentials are as \
        dangerous as an admin's if they leak.",
    fix: "Remove the permission that any one step needs. If the principal is meant to be admin, \
        grant it admin directly.",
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
        // If RBAC is unread, the principal may already be admin.
        Some(if cx.access.rbac.is_some() {
            finding
        } else {
            finding.unless_cleared_by(Source::Rbac)
        })
    });
    findings.collect()
}

/// Returns the principal's access without the policies that EKS itself gives to such a role. If the
/// cluster's capabilities are unread, any role may belong to one.
fn beyond_standard(cx: &RuleContext<'_>, who: &PrincipalAccess, access: &Effective) -> Effective {
    let may_be_capability =
        cx.cluster.capability_roles.items().is_err().then_some(StandardGrant::Capability);
    access.without_policies_of(who.standard.or(may_be_capability))
}
