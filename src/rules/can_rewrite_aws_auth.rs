//! Reports principals that are not cluster admin, but can write aws-auth.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Effective, Escalation, PrincipalAccess, StandardGrant, Via};
use crate::model::{Confidence, Consequence, ControlArea, Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "can-rewrite-aws-auth",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins],
    title: "A non-admin can make itself admin",
    finds: "The mode is not `API`, and a principal that is not admin can write aws-auth: through the \
        Edit or Admin policy in a scope that covers `kube-system`, or through RBAC.",
    why: "The principal can map any role to `system:masters`.",
    fix: "Remove `kube-system` from the scope of the policy or binding. `API` mode closes the \
        route through aws-auth. It does not close the routes through the service accounts of \
        `kube-system`, which the Edit and Admin policies also open.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

/// Returns the non-admins that can write aws-auth, each with a policy or binding that allows the
/// write.
pub(super) fn rewriters<'a>(
    cx: &RuleContext<'a>,
) -> impl Iterator<Item = (&'a PrincipalAccess, &'a Effective, String)> + use<'a> {
    let is_live = cx.access.mode.uses_aws_auth();
    let exists = cx.access.aws_auth_exists;
    let others = cx.access.working().filter(move |(who, access)| {
        let is_by_aws =
            who.standard == Some(StandardGrant::ServiceLinked) && access.via == Via::AccessEntry;
        is_live && !is_by_aws && !access.is_admin()
    });
    others
        .filter_map(move |(who, access)| Some((who, access, access.aws_auth_write_reason(exists)?)))
}

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let findings = rewriters(cx).map(|(who, access, reason)| {
        let admin = if access.admin == Admin::No { "admin" } else { "known to be admin" };
        let summary = format!(
            "{} is not {admin} but can rewrite aws-auth, and so become admin: {reason}",
            who.principal.short(),
        );
        let in_api_mode = cx.analysis.routes().in_api_mode(access);
        let fix = match &in_api_mode {
            Escalation::None => {
                "Remove that permission in kube-system, or move the cluster to API mode."
            }
            Escalation::Route(_) => {
                "Remove that permission in kube-system. Moving to API mode would not be enough."
            }
            _ => "Remove that permission in kube-system. Moving to API mode may not be enough.",
        };
        let other = in_api_mode.route().map(|route| format!("in API mode too, it can {route}"));
        let finding = FindingBuilder::new(summary, fix)
            .headline(format!(
                "{} can rewrite aws-auth, and so become admin",
                who.principal.short()
            ))
            .taking_away(cx, Some(who), &reason)
            .about(&who.principal)
            .evidence(cx.both_sides(who))
            .evidence(other.map(|text| Evidence::new(Source::Rbac, text)));
        // If RBAC is unread, the principal may already be admin.
        match cx.access.rbac {
            Some(_) => finding,
            None => finding.confidence(Confidence::Medium).unless_cleared_by(Source::Rbac),
        }
    });
    findings.collect()
}
