//! Reports IAM users and root users that are cluster admin.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Consequence, ControlArea, PrincipalKind, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "iam-user-admin",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins],
    title: "An IAM user or account root is admin",
    finds: "An IAM user, or an account's root user, is cluster admin by any route.",
    why: "A user's access keys do not expire, so one leaked key gives lasting control of the \
        cluster.",
    fix: "Give admin to a role that people assume, then remove the user's mapping.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let admins = cx.access.working().filter(|(who, access)| {
        matches!(who.principal.kind, PrincipalKind::User | PrincipalKind::Root) && access.is_admin()
    });
    let findings = admins.map(|(who, access)| {
        let name = who.principal.short();
        let reasons = access.admin_reasons().join("; ");
        FindingBuilder::new(
            format!("Long-lived credentials are cluster admin: {name}, through {reasons}"),
            format!("Give admin to a role that people assume, then remove this {}.", access.via),
        )
        .headline(format!("{name} is cluster admin, with credentials that do not expire"))
        .revoking(cx, &who.principal)
        .about(&who.principal)
        .evidence(cx.both_sides(who))
    });
    findings.collect()
}
