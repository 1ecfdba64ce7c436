//! Reports an authentication mode that differs from the one that was last accepted.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mode-changed",
    family: Family::Changes,
    kind: Kind::Change(|changes, _| changes.accept_mode()),
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::Changes, ControlArea::AccessEntries],
    title: "The authentication mode changed",
    finds: "The mode differs from what was last accepted, and no declared source explains it. \
        Needs `--state`.",
    why: "The change cannot be undone. Code that still declares the old mode will fail, or try to \
        replace the cluster.",
    fix: "Declare the new mode, or accept the change with `ack`. The finding stays open until \
        then.",
    needs: &[],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let change = cx.changes.and_then(|changes| changes.mode.as_ref());
    let change =
        change.filter(|change| !change.trust.as_ref().is_some_and(|trust| trust.is_proved));
    let finding = change.map(|change| {
        let from = change.from;
        let to = change.to;
        FindingBuilder::new(
            format!("The authentication mode went from {from} to {to}"),
            format!("This cannot be undone. Set {to} in the cluster's code."),
        )
        .then_accept("Unless the auditor reads that code, accept the change")
        // A second change of mode gets a new ID, so that it alerts while the first is still open.
        .tag(to.to_string())
        .held_if(change.trust.is_some())
        .changed_by(change.author.clone())
        .note(Source::State, format!("before: {from}"))
        .note(Source::Cluster, format!("since {:.0}: {to}", change.seen_at))
    });
    finding.into_iter().collect()
}
