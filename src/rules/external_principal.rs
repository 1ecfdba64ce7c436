//! Reports mapped principals whose account is neither in the organization nor trusted.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Confidence, Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "external-principal",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::LeastPrivilege],
    title: "A principal of an external account has access",
    finds: "The principal's account is neither in the organization nor in `trusted_accounts`. The \
        finding is high for an admin. The rule needs `--org`, or else a list of trusted \
        accounts, to know which accounts are external.",
    why: "Your policies, logs and offboarding do not reach that account.",
    fix: "Remove the access, or add the account to `trusted_accounts`.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Organization, Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let external = cx
        .access
        .working()
        .filter_map(|(who, access)| Some((who, access, cx.external(who.principal.account)?)));
    let findings = external.map(|(who, access, confidence)| {
        let outside = match confidence {
            Confidence::High => "outside the organization",
            _ => "neither scanned nor trusted",
        };
        let name = who.principal.short();
        let account = who.principal.account;
        let has = if access.is_admin() { "is cluster admin" } else { "has access" };
        FindingBuilder::new(
            format!("{name} {has} from account {account}, which is {outside}"),
            format!("Remove its {}, or add {account} to trusted_accounts.", access.via),
        )
        .revoking(cx, &who.principal)
        .consequence_if(access.is_admin(), Consequence::Admin)
        .about(&who.principal)
        .severity_if(access.is_admin(), Severity::High)
        .confidence(confidence)
        .evidence(cx.both_sides(who))
    });
    findings.collect()
}
