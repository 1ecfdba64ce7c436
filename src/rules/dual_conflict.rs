use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Difference, Grant, PrincipalAccess, Purpose, Relation};
use crate::model::{AccessPolicy, Confidence, EntryType, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "dual-conflict",
    family: Family::Dual,
    kind: Kind::Fault,
    severity: Severity::High,
    title: "An access entry overrides a different aws-auth row",
    finds: "A principal has both a row and an entry, and they allow different things. Policies, \
        groups and usernames are compared by their permissions, and node roles by type. A group \
        that is bound to nothing still counts, since a binding may come later. Two admins are \
        equal. Medium if only the username differs and its bindings were not read.",
    why: "The entry wins whole: groups never merge. Whoever reads or edits aws-auth is misled, and \
        deleting the entry makes the row apply again.",
    fix: "Give the entry the access that you mean, then remove the row.",
    needs: &[Source::AwsAuth, Source::AccessEntries],
    uses: &[Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let conflict = |who: &PrincipalAccess| {
        let difference = compare(cx, who).filter(|difference| is_conflict(who, difference))?;
        Some(finding(cx, who, &difference).about(&who.principal).evidence(cx.both_sides(who)))
    };
    cx.access.principals().filter_map(conflict).collect()
}

/// From row to entry, if the principal has both. A stale entry is left to the principal rules.
pub(super) fn compare(cx: &RuleContext<'_>, who: &PrincipalAccess) -> Option<Difference> {
    let (row, entry) = (who.row_grant()?, Grant::from(who.entry.as_ref()?));
    let rbac = cx.access.rbac.as_ref();
    (!who.entry_is_stale())
        .then(|| Difference::between(&who.principal, Some(&row), Some(&entry), rbac))
}

/// A service writes its own entry, and what an unknown type grants cannot be compared.
pub(super) fn is_conflict(who: &PrincipalAccess, difference: &Difference) -> bool {
    let unknown_type =
        who.entry.as_ref().is_some_and(|e| matches!(e.entry_type, EntryType::Other(_)));
    let is_by_service = who.purpose == Purpose::Service && who.is_standard(&who.configured().1);
    !difference.is_equivalent() && !is_by_service && !unknown_type
}

fn finding(cx: &RuleContext<'_>, who: &PrincipalAccess, difference: &Difference) -> FindingBuilder {
    let name = who.principal.short();
    let row = who.row_grant().map(|row| row.to_string()).unwrap_or_default();
    let fix = if difference.cuts_off_nodes() {
        format!("Keep the row ({row}) until the entry has the type that the nodes need.")
    } else {
        format!(
            "Give the entry the access that you mean, then remove the row. Deleting the entry \
            instead would make the row apply again ({row})."
        )
    };
    if difference.lost.is_empty() && difference.gained.is_empty() {
        let summary = format!(
            "The access entry of {name} wins over its aws-auth row and has another username; the \
             bindings of one or both were not read"
        );
        let finding = FindingBuilder::new(summary, fix).severity(Severity::Medium);
        let finding = finding.confidence(Confidence::Low);
        // A service account's bindings are never collected, so no later scan would clear it.
        let is_unread = cx.access.rbac.is_none();
        return if is_unread { finding.unless_cleared_by(Source::Rbac) } else { finding };
    }
    let direction = match difference.relation() {
        Relation::Narrower => "narrows",
        Relation::Wider => "widens",
        Relation::Both => "changes",
        Relation::Unknown | Relation::Same => "may change",
    };
    let summary = format!(
        "The access entry of {name} wins over its aws-auth row and {direction} its access: it {difference}"
    );
    let finding = if difference.admin_lost && who.purpose == Purpose::People {
        let command =
            command::associate(&cx.cluster.arn, &who.principal, &AccessPolicy::cluster_admin());
        FindingBuilder::new(summary, format!("{fix} If it should be admin:")).commands([command])
    } else {
        FindingBuilder::new(summary, fix)
    };
    // Even a certain loss may be made up for by a binding to the entry's username.
    match (&cx.access.rbac, difference.is_certain()) {
        (Some(_), _) => finding,
        (None, true) => finding.unless_cleared_by(Source::Rbac),
        (None, false) => finding.confidence(Confidence::Medium).unless_cleared_by(Source::Rbac),
    }
}
