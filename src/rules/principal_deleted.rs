//! Reports rows and access entries whose role or user no longer exists in IAM.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Existence, PrincipalAccess, Via};
use crate::model::{Confidence, Principal, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "principal-deleted",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "A mapped role or user was deleted",
    finds: "A row or entry names a role or user that its account's IAM does not list. The finding \
        is high for an admin row in aws-auth. It is critical, with low confidence, for the role \
        of nodes that EKS does not manage. For an Identity Center role, the finding names the \
        role that replaced it. Only scanned accounts can be checked.",
    why: "A row matches by name, so a new role or user with the same name inherits its access. An \
        entry just stops working. If the role was replaced, its users are locked out.",
    fix: "Remove the row or entry, and map the replacement if it needs the same access.",
    needs: &[Source::AccessEntries, Source::Iam],
    uses: &[Source::AwsAuth, Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    // Nobody but AWS can remove a service-linked role's entry, or create a role with its name.
    let is_deleted = |who: &&PrincipalAccess| {
        who.existence == Existence::Deleted
            && (who.row.is_some() || who.entry.is_some())
            && !who.principal.is_service_linked()
    };
    cx.access.principals().filter(is_deleted).map(|who| finding(cx, who)).collect()
}

fn finding(cx: &RuleContext<'_>, who: &PrincipalAccess) -> FindingBuilder {
    let principal = &who.principal;
    let admin_row = who.row_grant().is_some_and(|row| {
        Effective::new(principal, Via::AwsAuth, row, cx.access.rbac.as_ref()).is_admin()
    });
    let mut summary = format!("{} no longer exists in IAM", principal.short());
    if admin_row {
        summary.push_str(", and whoever creates one with the same name becomes cluster admin");
    }
    let has_nodes = who.configured().1.admits_nodes() && cx.lacks_node_grant(principal);
    let mut steps = Vec::new();
    if has_nodes {
        summary.push_str(", so any nodes that still use it cannot join");
        steps.push(
            "If nodes use it, create the role again, and recreate its entry if it has one. \
                If none do, the mapping is a leftover."
                .to_owned(),
        );
    }
    if let Some(successor) = replacement(cx, principal) {
        // An entry's ARN includes the role's path, and a row's ARN must not.
        let successor = if who.entry.is_some() { successor } else { successor.as_caller() };
        let mapped = cx.access.get(&successor.key());
        steps.push(match mapped.and_then(|mapped| mapped.effective.as_ref()) {
            Some(_) => {
                format!("Identity Center replaced it with {successor}, which has its own mapping.")
            }
            None => format!(
                "Identity Center replaced it with {successor}. Map that role only if everyone \
                who has that permission set should have this access."
            ),
        });
    }
    if who.row.is_some() {
        steps.push("Remove the row from aws-auth.".to_owned());
    }
    if who.entry.is_some() {
        steps.push("Delete the entry:".to_owned());
    }
    FindingBuilder::new(summary, steps.join(" "))
        .commands(who.entry.is_some().then(|| command::delete_entry(&cx.cluster.arn, principal)))
        .about(principal)
        .severity_if(admin_row, Severity::High)
        .cutting_off_nodes(cx, has_nodes.then_some(Confidence::Low))
        .note(Source::Iam, format!("account {} lists no {}", principal.account, principal.short()))
        .evidence(cx.both_sides(who))
}

/// Returns the role that Identity Center now has for the deleted role's permission set.
fn replacement(cx: &RuleContext<'_>, deleted: &Principal) -> Option<Principal> {
    let set = deleted.permission_set()?;
    let iam = cx.fleet.accounts.get(&deleted.account)?.iam.value()?;
    let mut candidates = iam.roles_starting_with("AWSReservedSSO_").map(|role| role.arn);
    candidates.find(|role| role.permission_set().is_some_and(|name| name.eq_ignore_ascii_case(set)))
}
