//! Reports a trust policy that admits more callers than the accepted one.

use crate::access::trust::Admitted;
use crate::drift::changes::{Changes, RecordedAccess, RoleTrust};
use crate::model::text_safety::some_of;
use crate::model::{Consequence, Evidence, Severity, Source};
use crate::rules::{FindingBuilder, RuleContext};

pub(super) const TAG: &str = "trust-policy";

pub(super) fn finding(
    cx: &RuleContext<'_>,
    changes: &Changes,
    trust: &RoleTrust,
) -> Option<FindingBuilder> {
    let role = &trust.role;
    let wider = trust.wider.as_ref().filter(|_| trust.unused_since.is_none())?;
    let added = trust.added();
    let name = |Admitted { trustee, dropped }: &Admitted| {
        let name = cx.analysis.graph.name_of(trustee, role);
        if dropped.is_empty() {
            name
        } else {
            format!("{name}, without the condition \"{}\"", dropped.join("; "))
        }
    };
    let evidence = added.iter().map(|admitted| {
        let parts: Vec<_> =
            [name(admitted)].into_iter().chain(admitted.trustee.conditions()).collect();
        Evidence::new(Source::Iam, format!("since {:.0}: {}", wider.seen_at, parts.join("; ")))
    });
    let who = cx.access.get(&role.key());
    let is_admin = who.is_some_and(|who| cx.escalation(who).is_certain())
        || changes.accepted(&role.key()).is_some_and(RecordedAccess::is_admin)
        || changes.iam.targets.contains(role);
    let which = if is_admin && who.is_none() { ", which leads to admin," } else { "" };
    let names: Vec<_> = added.iter().map(name).collect();
    Some(
        FindingBuilder::new(
            format!("The trust policy of {}{which} now admits {}", role.short(), some_of(&names)),
            format!("If it was not intended, put the earlier trust policy of {role} back."),
        )
        .editing_trust_of(role)
        .or_accept()
        .fixed_in_trust_of(role)
        .consequence(if is_admin { Consequence::Admin } else { Consequence::Minor })
        .about(role)
        .tag(TAG)
        .severity_if(is_admin, Severity::High)
        .sequence(wider.sequence)
        .evidence(evidence)
        .evidence(who.into_iter().flat_map(|who| cx.both_sides(who))),
    )
}
