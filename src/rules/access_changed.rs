//! Reports access, and trust policies, that differ from what was last accepted.

mod first_edit;
mod iam;
mod mapping;
mod oidc;
mod people;
mod trust_policy;
mod undo;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::changes::ChangeKind;
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "access-changed",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| match finding.principal_key() {
        Some(key) if finding.has_tag(trust_policy::TAG) => changes.accept_trust_policy(&key),
        Some(key) if finding.has_tag(iam::TAG) => changes.iam.accept(&key),
        Some(key) if finding.has_tag("") => changes.accept_where(|it| it.principal.key() == key),
        None if finding.has_tag(first_edit::TAG) => changes.first_edit = None,
        _ => {
            changes.oidc.accept(|tag| finding.has_tag(tag));
            changes.people.open.retain(|id, _| !finding.has_tag(&people::tag(id)));
        }
    }),
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::Changes],
    title: "Access changed, and nothing declares it",
    finds: "A principal's effective access differs from what was last accepted, and no declared \
        source explains the change. It is a change when a mapped role is created again, when a \
        trust policy admits more callers, and when RBAC gives the principal any new permission or \
        a route to admin. It is a change when Identity Center makes a person admin. A new OIDC \
        provider is a change too, and so is an OIDC user or group that gains admin or a route to \
        it. So is a role or user that gains an IAM permission to grant itself admin, or to assume \
        or take over a principal that leads to admin. If aws-auth is known only from the audit log, \
        its first logged edit is one finding for all its rows. The finding is high if the principal gains \
        admin, a route to admin, the username of a service account in `kube-system`, or a \
        reserved username while RBAC is unread. It is critical if self-managed, Karpenter or \
        hybrid nodes lose their grant. It is low if the principal only lost access that it must \
        not have, if the username only went back to EKS's default, \
        for an IAM permission of an AWS service's role, and for the entry that \
        EKS makes for the cluster's creator when access entries are turned on. The rule ignores \
        the standard grants of AWS's nodes and services and of the auditor, and a move to other \
        groups, policies or an entry with the same permissions. It also ignores an upgrade or a \
        CRD that widens a built-in role, a new namespace that gives a principal what it has in \
        another, and most changes by `trusted_writers`. Needs `--state`.",
    why: "Either an edit skipped review, or an intruder is keeping a way in.",
    fix: "Undo the change, or accept it with `ack`. Declaring a row or an entry accepts it too. \
        The finding stays open until then.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    let of_principals = changes
        .principals
        .values()
        .filter(|change| change.kind != ChangeKind::AwsAuthWiped && !change.is_trusted());
    let wider = changes.role_trust.values().filter_map(|it| trust_policy::finding(cx, changes, it));
    of_principals
        .map(|change| mapping::finding(cx, changes, change))
        .chain(wider)
        .chain(changes.first_edit.as_ref().map(first_edit::finding))
        .chain(oidc::findings(cx, changes))
        .chain(iam::findings(cx, changes))
        .chain(changes.people.in_effect().map(|(id, admin)| people::finding(cx, id, admin)))
        .collect()
}
