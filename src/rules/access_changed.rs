use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Relation;
use crate::drift::changes::{ChangeKind, PrincipalChange, RecordedAccess};
use crate::model::{Confidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "access-changed",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| {
        changes.accept_where(|change| Some(change.principal.key()) == finding.principal_key());
    }),
    severity: Severity::Medium,
    title: "Access changed, and nothing declares it",
    finds: "A principal's effective access differs from what was last accepted, and no declared \
        source explains it. High when admin is gained, by RBAC too. Low when only a username \
        changed, or for the creator's entry that EKS makes when entries are turned on. What AWS \
        does for its own nodes and services is no change, and neither is a move to other \
        groups, policies or an entry with the same permissions. Needs `--state`.",
    why: "It is either an edit that skipped review, or an intruder keeping a way in.",
    fix: "Undo it, declare it, or accept it with `ack`. It stays open until then.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let changes = cx.changes.into_iter().flat_map(|changes| changes.principals.values());
    let singly = changes.filter(|change| change.kind != ChangeKind::AwsAuthWiped);
    singly.map(|change| finding(cx, change)).collect()
}

fn finding(cx: &RuleContext<'_>, change: &PrincipalChange) -> FindingBuilder {
    let (before, now) = (change.before.as_ref(), change.now.as_ref());
    let difference = RecordedAccess::difference(before, now, cx.access.rbac.as_ref());
    let by_rbac = RecordedAccess::same_grant(before, now);
    let how = if by_rbac { " through RBAC" } else { "" };
    let mut confidence = Confidence::High;
    let (what, severity) = match (before, now) {
        _ if change.kind == ChangeKind::EntriesEnabled && change.author.is_none() => {
            confidence = Confidence::Low;
            let what =
                "got an admin entry as entries were turned on, so it is probably the creator";
            (what.to_owned(), Severity::Low)
        }
        _ if difference.admin_gained => (format!("became cluster admin{how}"), Severity::High),
        (_, None) => ("lost its access".to_owned(), Severity::Medium),
        (None, Some(now)) => (format!("gained access ({})", now.grant), Severity::Medium),
        _ if difference.admin_lost => {
            (format!("is no longer cluster admin{how}"), Severity::Medium)
        }
        _ if difference.relation() == Relation::Same => (
            "has other groups, which allow the same as the accepted ones for now".to_owned(),
            Severity::Low,
        ),
        _ if difference.lost.is_empty() && difference.gained.is_empty() => {
            (difference.to_string(), Severity::Low)
        }
        _ => (difference.to_string(), Severity::Medium),
    };
    let who = cx.access.get(&change.principal.key());
    let reasons = who.and_then(|who| who.effective.as_ref()).filter(|_| by_rbac);
    let mut finding =
        FindingBuilder::new(format!("{} {what}", change.principal.short()), command::UNDO_OR_ACK)
            .note(Source::State, format!("before: {}", RecordedAccess::describe(before)))
            .note(
                Source::State,
                format!("since {:.0}: {}", change.seen_at, RecordedAccess::describe(now)),
            );
    for reason in reasons.into_iter().flat_map(crate::access::Effective::admin_reasons) {
        finding = finding.note(Source::Rbac, reason);
    }
    finding
        .about(&change.principal)
        .severity(severity)
        .confidence(confidence)
        .changed_by(change.author.clone())
        .evidence(who.into_iter().flat_map(|who| cx.both_sides(who)))
}
