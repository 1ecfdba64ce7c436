use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Confidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "external-principal",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "A principal of an external account has access",
    finds: "The principal's account is neither in the organization nor in `trusted_accounts`. High \
        for an admin. The rule needs `--org`, or else a list of trusted accounts, to know which \
        accounts are external.",
    why: "Your policies, logs and offboarding do not reach that account.",
    fix: "Remove the access, or add the account to `trusted_accounts`.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Organization, Source::Rbac],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let members = match &cx.fleet.organization {
        Some(reading) if reading.value().is_none() => return Vec::new(),
        None if cx.trusted_accounts.is_empty() => return Vec::new(),
        organization => organization.as_ref().and_then(|org| org.value()).map(|org| &org.members),
    };
    let external = cx.access.working().filter(|(who, _)| {
        let account = who.principal.account;
        account != cx.cluster.arn.account
            && !cx.trusted_accounts.contains(&account)
            && !cx.fleet.accounts.contains_key(&account)
            && members.is_none_or(|members| !members.contains(&account))
    });
    let (outside, confidence) = match members {
        Some(_) => ("outside the organization", Confidence::High),
        None => ("neither scanned nor trusted", Confidence::Medium),
    };
    let findings = external.map(|(who, access)| {
        let (name, account) = (who.principal.short(), who.principal.account);
        let has = if access.is_admin() { "is cluster admin" } else { "has access" };
        FindingBuilder::new(
            format!("{name} {has} from account {account}, which is {outside}"),
            format!("Remove its {}, or add {account} to trusted_accounts.", access.via),
        )
        .about(&who.principal)
        .severity_if(access.is_admin(), Severity::High)
        .confidence(confidence)
        .evidence(cx.both_sides(who))
    });
    findings.collect()
}
