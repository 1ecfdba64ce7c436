use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::trust::Admitted;
use crate::access::{Difference, PrincipalAccess, Route, Via};
use crate::drift::changes::{
    ChangeKind, Changes, PrincipalChange, RecordedAccess, RoleTrust, RouteToAdmin,
};
use crate::model::text_safety::some_of;
use crate::model::{Confidence, Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "access-changed",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| match finding.principal_key() {
        Some(key) if finding.has_tag(TRUST_POLICY) => changes.accept_trust_policy(&key),
        key => changes.accept_where(|change| Some(change.principal.key()) == key),
    }),
    severity: Severity::Medium,
    title: "Access changed, and nothing declares it",
    finds: "A principal's effective access differs from what was last accepted, and no declared \
        source explains it, even if only because its role was created again. That includes \
        RBAC that gives it a new kind of right in a namespace or the cluster (read, write, Secrets, \
        exec, or a route to admin), and a trust policy that admits more. High when admin or a \
        route to it is gained, or the username of a service account in `kube-system`. Critical \
        when self-managed, Karpenter or hybrid nodes lose their grant. Low when only a username \
        changed, or for the creator's entry that EKS makes when entries are turned on. The usual \
        grants of AWS's nodes and services and of the auditor are no change, and neither is a move \
        to other groups, policies or an entry with the same permissions, or an upgrade or a CRD that \
        widens a built-in role. Nor is most of what \
        `trusted_writers` do. Needs `--state`.",
    why: "It is either an edit that skipped review, or an intruder keeping a way in.",
    fix: "Undo it, declare it, or accept it with `ack`. It stays open until then.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac],
    uses_service_accounts: false,
    check,
};

const TRUST_POLICY: &str = "trust-policy";

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    let singly = changes
        .principals
        .values()
        .filter(|change| change.kind != ChangeKind::AwsAuthWiped && !change.is_trusted());
    let wider = changes.role_trust.values().filter_map(|trust| wider_trust(cx, trust));
    singly.map(|change| finding(cx, changes, change)).chain(wider).collect()
}

fn wider_trust(cx: &RuleContext<'_>, trust: &RoleTrust) -> Option<FindingBuilder> {
    let (role, wider, added) = (&trust.role, trust.wider.as_ref()?, trust.added());
    let name = |Admitted { trustee, dropped }: &Admitted| {
        let name = cx.analysis.trust.name_of(trustee, role);
        if dropped.is_empty() {
            name
        } else {
            format!("{name}, without the condition \"{}\"", dropped.join("; "))
        }
    };
    let evidence = added.iter().map(|it| {
        let parts: Vec<_> = [name(it)].into_iter().chain(it.trustee.conditions()).collect();
        Evidence::new(Source::Iam, format!("since {:.0}: {}", wider.seen_at, parts.join("; ")))
    });
    let who = cx.access.get(&role.key());
    let routes = cx.analysis.routes();
    let escalation =
        who.and_then(|who| Some(routes.in_kubernetes(&who.principal, who.effective.as_ref()?)));
    let is_admin = escalation.is_some_and(|escalation| escalation.is_certain());
    let names: Vec<_> = added.iter().map(name).collect();
    Some(
        FindingBuilder::new(
            format!("The trust policy of {} now admits {}", role.short(), some_of(&names)),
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
    let (before, now) = (change.before.as_ref(), change.now.as_ref());
    let difference = changes.difference(before, now, cx.access.rbac.as_ref());
    let (what, severity, confidence) = rate(cx, change, &difference);
    let who = cx.access.get(&change.principal.key());
    let reasons = who.into_iter().flat_map(|who| rbac_reasons(cx, who, &difference));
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

/// What in today's RBAC gives it what it gained.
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
        let escalation = cx.analysis.routes().in_kubernetes(&who.principal, effective);
        reasons.extend(escalation.route().into_iter().flat_map(Route::numbered));
    }
    reasons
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
        (_, None, _) => ("lost its access".to_owned(), Severity::Medium),
        (None, Some(now), _) => (format!("gained access{how} ({})", now.grant), Severity::Medium),
        _ if difference.admin_lost => {
            (format!("is no longer cluster admin{how}"), Severity::Medium)
        }
        _ if difference.lost.is_empty() && difference.gained.is_empty() => {
            ("has another username".to_owned(), Severity::Low)
        }
        _ => (format!("{difference}{how}"), Severity::Medium),
    };
    (what, severity, Confidence::High)
}
