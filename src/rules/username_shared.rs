//! Reports a fixed Kubernetes username that several principals share.

use std::collections::BTreeMap;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Purpose, fill_in};
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "username-shared",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Low,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "Several principals share a username",
    finds: "Different principals, other than nodes and AWS services, have the same fixed username.",
    why: "RBAC cannot tell the principals apart, and the audit log shows one name for all of \
        them.",
    fix: "Give each principal its own username. For a role, put `{{SessionName}}` in the \
        username.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Iam],
    uses_service_accounts: false,
    check,
};

const PRINCIPALS_SHOWN: usize = 5;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mut by_username = BTreeMap::<_, Vec<_>>::new();
    for (who, access) in cx.access.working().filter(|(who, _)| who.purpose == Purpose::People) {
        let username = fill_in(&access.grant.username, &who.principal);
        if !username.is_empty() && !username.contains("{{") {
            by_username.entry(username).or_default().push(who);
        }
    }
    let shared = by_username.into_iter().filter(|(_, principals)| principals.len() > 1);
    let findings = shared.map(|(username, principals)| {
        let shown = principals.iter().take(PRINCIPALS_SHOWN);
        let mut names: Vec<_> = shown.clone().map(|who| who.principal.short()).collect();
        names.extend((principals.len() > PRINCIPALS_SHOWN).then(|| "and others".to_owned()));
        FindingBuilder::new(
            format!(
                "{} principals share the username {username}: {}",
                principals.len(),
                names.join(", ")
            ),
            "Give each its own username; for a role, end it with :{{SessionName}}.",
        )
        .tag(username)
        .unless_managed(cx)
        .evidence(shown.flat_map(|who| cx.both_sides(who)))
    });
    findings.collect()
}
