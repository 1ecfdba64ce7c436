//! Reports a principal whose access entry overrides an aws-auth row that grants something else.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Difference, Grant, PrincipalAccess, Purpose, Relation};
use crate::model::{
    AccessPolicy, Confidence, Consequence, ControlArea, EntryType, Severity, Source,
};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "dual-conflict",
    family: Family::Dual,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::Edit,
    controls: &[ControlArea::LeastPrivilege, ControlArea::AccessEntries],
    title: "An access entry overrides a different aws-auth row",
    finds: "A principal has both an aws-auth row and an access entry, and they allow different \
        things. Policies, groups and usernames are compared by their permissions, and node roles \
        by type. A group that is bound to nothing still counts, because a binding may come \
        later. If both grant admin, they count as equal. The finding is medium if only the \
        username differs and its bindings were not read. It is low if the entry only takes admin \
        away from a node role.",
    why: "Only the entry applies, and the row's groups are not added to it. Whoever reads or \
        edits aws-auth is misled, and deleting the entry makes the row apply again.",
    fix: "Give the entry the access that you intend, then remove the row.",
    needs: &[Source::AwsAuth, Source::AccessEntries],
    uses: &[Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let conflict = |who: &PrincipalAccess| {
        let difference = compare(cx, who).filter(|difference| is_conflict(who, difference))?;
        let effect = match (difference.admin_lost, difference.admin_gained) {
            (true, _) => ", so it is not admin",
            (_, true) => ", and makes it admin",
            _ => "",
        };
        let name = who.principal.short();
        let headline = format!("The access entry of {name} overrides its aws-auth row{effect}");
        let finding = finding(cx, who, &difference).headline(headline);
        Some(finding.about(&who.principal).evidence(cx.both_sides(who)))
    };
    cx.access.principals().filter_map(conflict).collect()
}

/// Returns what the principal's entry gains and loses against its row, if the principal has both.
/// An entry that is older than its role or user is left to `principal-recreated`.
pub(super) fn compare(cx: &RuleContext<'_>, who: &PrincipalAccess) -> Option<Difference> {
    let row = who.row_grant()?;
    let entry = Grant::from(who.entry.as_ref()?);
    let rbac = cx.access.rbac.as_ref();
    (!who.entry_is_stale())
        .then(|| Difference::between(&who.principal, Some(&row), Some(&entry), rbac))
}

/// Whether the difference is a conflict. An AWS service's standard entry is not a conflict, because
/// the service writes that entry itself. Nor is an entry of an unknown type, which cannot be
/// compared.
pub(super) fn is_conflict(who: &PrincipalAccess, difference: &Difference) -> bool {
    let unknown_type =
        who.entry.as_ref().is_some_and(|entry| matches!(entry.entry_type, EntryType::Other(_)));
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
        // If RBAC was read, the username is a service account's. Scans do not collect all of its
        // bindings, so no later scan would clear the finding.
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
        "The access entry of {name} wins over its aws-auth row and {direction} its access: it \
         {difference}"
    );
    let is_node_entry = who.entry.as_ref().is_some_and(|entry| entry.entry_type.is_node());
    let only_trims_nodes = is_node_entry && difference.admin_lost && !difference.cuts_off_nodes();
    let finding = if only_trims_nodes {
        let fix = "A node role must not be admin. Take that group out of the row, so that deleting \
            the entry cannot bring it back.";
        FindingBuilder::new(summary, fix).severity(Severity::Low)
    } else if difference.admin_lost && who.purpose == Purpose::People {
        let command =
            command::associate(&cx.cluster.arn, &who.principal, &AccessPolicy::cluster_admin());
        FindingBuilder::new(summary, format!("{fix} If it should be admin:")).commands([command])
    } else {
        FindingBuilder::new(summary, fix)
    };
    // If RBAC is unread, a binding to the entry's username may make up for even a certain loss.
    match (&cx.access.rbac, difference.is_certain()) {
        (Some(_), _) => finding,
        (None, true) => finding.unless_cleared_by(Source::Rbac),
        (None, false) => finding.confidence(Confidence::Medium).unless_cleared_by(Source::Rbac),
    }
}
