use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Difference, Effective, Via};
use crate::drift::changes::{ChangeKind, Changes, PrincipalChange, RecordedAccess};
use crate::model::{Confidence, Evidence, Severity, Source};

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
        source explains it, even if only because its role was created again. High when admin \
        is gained, by RBAC too, or the username of a service account in `kube-system`. Critical \
        when self-managed, Karpenter or hybrid nodes lose their grant. Low when only a username \
        changed, or for the creator's entry that EKS makes when entries are turned on. The usual \
        grants of AWS's nodes and services and of the auditor are no change, and neither is a move \
        to other groups, policies or an entry with the same permissions. Nor is most of what \
        `trusted_writers` do. Needs `--state`.",
    why: "It is either an edit that skipped review, or an intruder keeping a way in.",
    fix: "Undo it, declare it, or accept it with `ack`. It stays open until then.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    let singly = changes
        .principals
        .values()
        .filter(|change| change.kind != ChangeKind::AwsAuthWiped && !change.is_trusted());
    singly.map(|change| finding(cx, changes, change)).collect()
}

fn finding(cx: &RuleContext<'_>, changes: &Changes, change: &PrincipalChange) -> FindingBuilder {
    let (before, now) = (change.before.as_ref(), change.now.as_ref());
    let difference = changes.difference(before, now, cx.access.rbac.as_ref());
    let (what, severity, confidence) = rate(cx, change, &difference);
    let who = cx.access.get(&change.principal.key());
    let reasons =
        who.and_then(|who| who.effective.as_ref()).filter(|it| !it.grant.is_admin_outright());
    let reasons = reasons.into_iter().flat_map(Effective::admin_reasons);
    FindingBuilder::new(format!("{} {what}", change.principal.short()), command::UNDO_OR_ACK)
        .note(Source::State, format!("before: {}", RecordedAccess::describe(before)))
        .note(
            Source::State,
            format!("since {:.0}: {}", change.seen_at, RecordedAccess::describe(now)),
        )
        .evidence(reasons.map(|reason| Evidence::new(Source::Rbac, reason)))
        .about(&change.principal)
        .severity(severity)
        .confidence(confidence)
        .cutting_off_nodes(cx, (severity == Severity::Critical).then_some(confidence))
        .sequence(change.sequence)
        .held_if(change.trust.is_some())
        .changed_by(change.author.clone())
        .evidence(who.into_iter().flat_map(|who| cx.both_sides(who)))
}

fn rate(
    cx: &RuleContext<'_>,
    change: &PrincipalChange,
    difference: &Difference,
) -> (String, Severity, Confidence) {
    let (principal, recorded) = (&change.principal, [change.before.as_ref(), change.now.as_ref()]);
    let [before, now] = recorded.map(RecordedAccess::in_effect);
    let how = match (RecordedAccess::same_grant(recorded[0], recorded[1]), before, now) {
        (true, None, Some(now)) if now.via != Via::AccessEntry => {
            ", as IAM has a principal of that name again"
        }
        (true, Some(_), _) => " through RBAC",
        (.., Some(now)) if now.via == Via::MapAccounts => " through mapAccounts and RBAC",
        _ => "",
    };
    let [old_account, new_account] = [before, now].map(|it| it?.grant.service_account(principal));
    let new_account = new_account
        .filter(|_| new_account != old_account && !before.is_some_and(RecordedAccess::is_admin));
    // For the nodes that EKS manages, the node rules say so with certainty.
    let cuts_off_nodes =
        difference.cuts_off_nodes() && !cx.access.node_uses.contains_key(&principal.key());
    let (what, severity) = match (before, now, new_account) {
        _ if change.kind == ChangeKind::EntriesEnabled && change.author.is_none() => {
            let what =
                "got an admin entry as entries were turned on, so it is probably the creator";
            return (what.to_owned(), Severity::Low, Confidence::Low);
        }
        _ if cuts_off_nodes => {
            let admin = if difference.admin_gained { "became cluster admin and " } else { "" };
            let what = format!("{admin}lost its node grant, so any nodes that use it cannot join");
            return (what, Severity::Critical, Confidence::Medium);
        }
        _ if difference.admin_gained => (format!("became cluster admin{how}"), Severity::High),
        (.., Some(account)) => (
            format!(
                "gained the permissions of the service account {account}, whose username it has"
            ),
            if account.starts_with("kube-system:") { Severity::High } else { Severity::Medium },
        ),
        (_, None, _) => ("lost its access".to_owned(), Severity::Medium),
        (None, Some(now), _) => (format!("gained access{how} ({})", now.grant), Severity::Medium),
        _ if difference.admin_lost => {
            (format!("is no longer cluster admin{how}"), Severity::Medium)
        }
        _ if difference.lost.is_empty() && difference.gained.is_empty() => {
            ("has another username".to_owned(), Severity::Low)
        }
        _ => (difference.to_string(), Severity::Medium),
    };
    (what, severity, Confidence::High)
}
