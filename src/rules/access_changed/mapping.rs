//! Reports a mapped principal whose row, entry or RBAC gives it other access than was accepted.

use super::undo;
use crate::access::{Difference, Existence, PrincipalAccess, Route, Via, is_reserved_name};
use crate::drift::changes::{ChangeKind, Changes, PrincipalChange, RecordedAccess, RouteToAdmin};
use crate::model::{Confidence, Consequence, Evidence, Fix, Principal, Severity, Source};
use crate::rules::{FindingBuilder, RuleContext};

pub(super) fn finding(
    cx: &RuleContext<'_>,
    changes: &Changes,
    change: &PrincipalChange,
) -> FindingBuilder {
    let before = change.before.as_ref();
    let now = change.now.as_ref();
    let difference = changes.difference(before, now, cx.access.rbac.as_ref());
    let (what, severity, confidence) = rate(cx, change, &difference);
    let who = cx.access.get(&change.principal.key());
    let reasons = who.into_iter().flat_map(|who| rbac_reasons(cx, who, &difference));
    let consequence = match severity {
        Severity::Critical => Consequence::Outage,
        Severity::High => Consequence::Admin,
        _ if change.log(cx.access.mode).is_some() || difference.admin_lost => Consequence::Edit,
        _ => Consequence::Minor,
    };
    let effective = who.and_then(|who| who.effective.as_ref());
    let binding =
        effective.filter(|_| difference.admin_gained).and_then(|it| cx.new_admin_binding(it));
    let Fix { text, commands } = undo::fix(cx, change, binding);
    let name = change.principal.short();
    let mut finding = FindingBuilder::new(format!("{name} {what}"), text).commands(commands);
    if let Some(step) = &change.last_step {
        finding = finding.note(Source::State, format!("the latest change: it {step}"));
    }
    if let Some(headline) = headline(changes, change, &difference, severity) {
        finding = finding.headline(format!("{name} {headline}"));
    }
    finding
        .or_accept()
        .consequence(consequence)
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
        .with_minor_steps_after(change.minor_steps_after)
        .held_if(change.trust.is_some())
        .changed_by(change.author.clone())
        .made_admin_by(binding)
        .evidence(who.into_iter().flat_map(|who| cx.both_sides(who)))
}

/// Returns the words that follow the principal's name in the headline, unless the summary's will
/// do.
fn headline(
    changes: &Changes,
    change: &PrincipalChange,
    difference: &Difference,
    severity: Severity,
) -> Option<String> {
    let is_new = RecordedAccess::in_effect(change.before.as_ref()).is_none();
    let words = match &change.last_step {
        _ if difference.admin_gained
            && is_new
            && changes.presence.has_admin_predecessor(&change.principal) =>
        {
            "is cluster admin again, under its new role"
        }
        _ if difference.admin_gained || severity == Severity::Critical => return None,
        Some(step) => step,
        None if difference.route_gained => "gained a route to admin",
        None if is_new && severity == Severity::Medium => "gained access",
        None => return None,
    };
    Some(words.to_owned())
}

/// Whether the principal only lost access, and no policy objects to what it still has.
fn only_lost_forbidden(
    cx: &RuleContext<'_>,
    change: &PrincipalChange,
    difference: &Difference,
) -> bool {
    let mut violations = cx.policies.iter().flat_map(|assessment| &assessment.violations);
    let key = change.principal.key();
    let is_own = |subject: &str| subject.parse().is_ok_and(|who: Principal| who.key() == key);
    change.was_forbidden
        && (!difference.may_gain() || difference.admin_lost)
        && !violations.any(|violation| is_own(violation.subject()))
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
    let is_replaced_and_deleted = || {
        Existence::of(principal, None, cx.fleet) == Existence::Deleted
            && cx.changes.is_some_and(|changes| changes.has_successor(principal))
    };
    let (what, severity) = match (before, now, new_account) {
        _ if change.kind == ChangeKind::EntriesEnabled && change.author.is_none() => {
            let what =
                "got an admin entry as entries were turned on, so it is probably the creator";
            return (what.to_owned(), Severity::Low, Confidence::Low);
        }
        _ if cuts_off_nodes && is_replaced_and_deleted() => {
            ("was deleted, and another role has replaced it".to_owned(), Severity::Low)
        }
        _ if cuts_off_nodes => {
            let admin = if difference.admin_gained { "became cluster admin and " } else { "" };
            let what = format!("{admin}lost its node grant, so any nodes that use it cannot join");
            return (what, Severity::Critical, Confidence::Medium);
        }
        _ if only_lost_forbidden(cx, change, difference) => {
            (format!("lost access that it must not have{how}"), Severity::Low)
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
