//! Reports access, and trust policies, that differ from what was last accepted.

mod first_edit;
mod iam;
mod oidc;

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::trust::Admitted;
use crate::access::{Difference, PrincipalAccess, Route, Via};
use crate::drift::changes::{
    ChangeKind, Changes, PrincipalChange, RecordedAccess, RoleTrust, RouteToAdmin,
};
use crate::model::text_safety::some_of;
use crate::model::{Confidence, Evidence, Severity, Source, is_reserved_name};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "access-changed",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| match finding.principal_key() {
        Some(key) if finding.has_tag(TRUST_POLICY) => changes.accept_trust_policy(&key),
        Some(key) if finding.has_tag(iam::TAG) => changes.iam.accept(&key),
        Some(key) if finding.has_tag("") => changes.accept_where(|it| it.principal.key() == key),
        None if finding.has_tag(first_edit::TAG) => changes.first_edit = None,
        _ => changes.oidc.accept(|tag| finding.has_tag(tag)),
    }),
    severity: Severity::Medium,
    title: "Access changed, and nothing declares it",
    finds: "A principal's effective access differs from what was last accepted, and no declared \
        source explains the change. It is a change when a mapped role is created again, when a \
        trust policy admits more callers, and when RBAC gives the principal any new permission or \
        a route to admin. A new OIDC \
        provider is a change too, and so is an OIDC user or group that gains admin or a route to \
        it. So is a role or user that gains an IAM permission to grant itself admin, or to assume \
        or take over a principal that leads to admin. If aws-auth is known only from the audit log, \
        its first logged edit is one finding for all its rows. The finding is high if the principal gains \
        admin, a route to admin, the username of a service account in `kube-system`, or a \
        reserved username while RBAC is unread. It is critical if self-managed, Karpenter or \
        hybrid nodes lose their grant. It is low if the username only went back to EKS's default, \
        for an IAM permission of an AWS service's role, and for the entry that \
        EKS makes for the cluster's creator when access entries are turned on. The rule ignores \
        the standard grants of AWS's nodes and services and of the auditor, and a move to other \
        groups, policies or an entry with the same permissions. It also ignores an upgrade or a \
        CRD that widens a built-in role, and most changes by `trusted_writers`. Needs `--state`.",
    why: "Either an edit skipped review, or an intruder is keeping a way in.",
    fix: "Undo the change, declare it, or accept it with `ack`. The finding stays open until \
        then.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac],
    uses_service_accounts: false,
    check,
};

/// The tag of a finding about a role's trust policy.
const TRUST_POLICY: &str = "trust-policy";

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    let of_principals = changes
        .principals
        .values()
        .filter(|change| change.kind != ChangeKind::AwsAuthWiped && !change.is_trusted());
    let wider = changes.role_trust.values().filter_map(|trust| wider_trust(cx, changes, trust));
    of_principals
        .map(|change| finding(cx, changes, change))
        .chain(wider)
        .chain(changes.first_edit.as_ref().map(first_edit::finding))
        .chain(oidc::findings(cx, changes))
        .chain(iam::findings(cx, changes))
        .collect()
}

/// Reports a trust policy that admits more callers than the accepted one.
fn wider_trust(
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
            "Undo it. If it was intended, accept it with `eks-access-auditor ack` and this finding's ID.",
        )
        .about(role)
        .tag(TRUST_POLICY)
        .severity_if(is_admin, Severity::High)
        .sequence(wider.sequence)
        .evidence(evidence)
        .evidence(who.into_iter().flat_map(|who| cx.both_sides(who))),
    )
}

fn finding(cx: &RuleContext<'_>, changes: &Changes, change: &PrincipalChange) -> FindingBuilder {
    let before = change.before.as_ref();
    let now = change.now.as_ref();
    let difference = changes.difference(before, now, cx.access.rbac.as_ref());
    let (what, severity, confidence) = rate(cx, change, &difference);
    let who = cx.access.get(&change.principal.key());
    let reasons = who.into_iter().flat_map(|who| rbac_reasons(cx, who, &difference));
    let fix = command::or_acknowledge("Undo it, or put it in your declared state.");
    FindingBuilder::new(format!("{} {what}", change.principal.short()), fix)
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

/// Lists the bindings, and the steps of a route to admin, that give the principal what it gained.
fn rbac_reasons(
    cx: &RuleContext<'_>,
    who: &PrincipalAccess,
    difference: &Difference,
) -> Vec<String> {
    let Some(effective) = &who.effective else { return Vec::new() };
    let mut reasons =
        if effective.grant.is_admin_outright() { Vec::new() } else { effective.admin_reasons() };
    if let Some(gained) = difference.rights_gained() {
        let giving = effective.bindings.iter().filter(|bound| gained.overlaps(&bound.rights()));
        reasons.extend(giving.map(ToString::to_string));
    }
    if difference.route_gained {
        let escalation = cx.analysis.routes().in_kubernetes(effective);
        reasons.extend(escalation.route().into_iter().flat_map(Route::numbered));
    }
    reasons
}

/// Describes the change in the words that follow the principal's name, and rates it.
fn rate(
    cx: &RuleContext<'_>,
    change: &PrincipalChange,
    difference: &Difference,
) -> (String, Severity, Confidence) {
    let principal = &change.principal;
    let recorded = [change.before.as_ref(), change.now.as_ref()];
    let [before, now] = recorded.map(RecordedAccess::in_effect);
    let how = match (RecordedAccess::same_grant(recorded[0], recorded[1]), before, now) {
        (true, None, Some(now)) if now.via != Via::AccessEntry => {
            ", as IAM has a principal of that name again"
        }
        (true, Some(_), _) => " through RBAC",
        (.., Some(now)) if now.via == Via::MapAccounts => " through mapAccounts and RBAC",
        _ => "",
    };
    let [old_account, new_account] =
        [before, now].map(|access| access?.grant.service_account(principal));
    let new_account = new_account
        .filter(|_| new_account != old_account && !before.is_some_and(RecordedAccess::is_admin));
    // Nodes that EKS manages are left to the node rules, which know for certain that they exist.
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
        (_, Some(now), None) if difference.route_gained => {
            let confidence = match now.route {
                Some(RouteToAdmin::Found(confidence)) => confidence,
                _ => Confidence::High,
            };
            let what = match before {
                None => format!("gained access{how} ({}), and with it a route to admin", now.grant),
                Some(_) if difference.gained.is_empty() => format!("gained a route to admin{how}"),
                Some(_) => format!("{difference}{how}, and with it a route to admin"),
            };
            return (what, Severity::High, confidence);
        }
        (.., Some(account)) => (
            format!(
                "gained the permissions of the service account {account}, whose username it has"
            ),
            if account.starts_with("kube-system:") || difference.route_gained {
                Severity::High
            } else {
                Severity::Medium
            },
        ),
        (_, Some(now), _) if takes_reserved_name(cx, before, now) => {
            let what = format!(
                "now has the username {}, which belongs to Kubernetes or EKS and may be admin; \
                 RBAC could not be read",
                now.grant.username
            );
            return (what, Severity::High, Confidence::Medium);
        }
        (_, None, _) => ("lost its access".to_owned(), Severity::Medium),
        (None, Some(now), _) => (format!("gained access{how} ({})", now.grant), Severity::Medium),
        _ if difference.admin_lost => {
            (format!("is no longer cluster admin{how}"), Severity::Medium)
        }
        (_, Some(now), _) if difference.lost.is_empty() && difference.gained.is_empty() => {
            let name = &now.grant.username;
            // A binding to the principal's own ARN can only have been meant for it.
            let is_own = name.eq_ignore_ascii_case(&principal.default_username());
            let what = format!("has another username, {name}, whose bindings could not be read");
            (what, if is_own { Severity::Low } else { Severity::Medium })
        }
        _ => (format!("{difference}{how}"), Severity::Medium),
    };
    (what, severity, Confidence::High)
}

/// Whether a row has taken a username that the control plane's own components use, and unread RBAC
/// leaves unknown what that name allows.
fn takes_reserved_name(
    cx: &RuleContext<'_>,
    before: Option<&RecordedAccess>,
    now: &RecordedAccess,
) -> bool {
    let name = &now.grant.username;
    cx.access.rbac.is_none()
        && now.via == Via::AwsAuth
        && is_reserved_name(name)
        && !name.starts_with("system:node:")
        && before.is_none_or(|before| before.grant.username != *name && !before.is_admin())
}
