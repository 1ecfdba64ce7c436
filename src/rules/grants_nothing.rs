//! Reports principals that can sign in, but have no permissions of their own.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Bound, Purpose, Via};
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "grants-nothing",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Low,
    consequence: Consequence::Minor,
    controls: &[ControlArea::UnusedAccess],
    title: "A mapping gives no permission",
    finds: "A principal has no access policy, and RBAC binds neither its groups nor its username.",
    why: "The principal can sign in and do nothing, which usually means a misspelt group or a \
        policy that was never attached. A later binding of that group would take effect \
        unnoticed.",
    fix: "Attach a policy, bind the group, or remove the mapping.",
    needs: &[Source::AccessEntries, Source::Rbac],
    uses: &[Source::AwsAuth, Source::Iam, Source::Capabilities],
    uses_service_accounts: false,
    check,
};

const UNBOUND: &str = "no binding names its username or any of its groups";

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let unbound = cx.access.working().filter(|(who, access)| {
        who.purpose == Purpose::People
            && access.via != Via::MapAccounts
            && access.admin == Admin::No
            && access.grant.policies.is_empty()
            && access.bindings.iter().all(Bound::is_for_everyone)
    });
    let findings = unbound.map(|(who, access)| {
        let rbac = cx.access.rbac.as_ref();
        let template = rbac.and_then(|rbac| rbac.bound_to_template(&access.grant).next());
        let (fix, evidence) = match template {
            Some((binding, name)) => (
                format!(
                    "{binding} has the subject {name}, which Kubernetes takes as plain text. Bind \
                    a fixed group instead."
                ),
                format!("{binding} names the text {name}, which no caller has as a name"),
            ),
            None if access.via == Via::AwsAuth => (
                "Bind one of its groups, checking the spelling; or remove it.".into(),
                UNBOUND.into(),
            ),
            None => (
                "Attach an access policy or bind one of its groups, checking the spelling; or \
                remove it."
                    .into(),
                UNBOUND.into(),
            ),
        };
        let summary =
            format!("{} can sign in, but its {} grants nothing", who.principal.short(), access.via);
        FindingBuilder::new(summary, fix)
            .revoking(cx, &who.principal)
            .about(&who.principal)
            .evidence(cx.both_sides(who))
            .note(Source::Rbac, evidence)
            .unless_managed(cx)
    });
    findings.collect()
}
