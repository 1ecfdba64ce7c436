//! Reports rows and access entries whose role or user no longer exists in IAM.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Existence, PrincipalAccess, Via};
use crate::drift::changes::{Changes, Observation};
use crate::model::{Confidence, Consequence, ControlArea, Finding, Principal, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "principal-deleted",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::UnusedAccess],
    title: "A mapped role or user was deleted",
    finds: "A row or entry names a role or user that its account's IAM does not list. The finding \
        is high for an admin row in aws-auth, and when Identity Center has replaced an admin role \
        with one that is not admin. It is high, with low confidence, for a role of nodes that EKS \
        does not manage, if it is the only one or an earlier scan saw it work. It is low for a \
        node role whose node group is known to be gone, or that another role has replaced. Only \
        scanned accounts can be checked.",
    why: "A row matches by name, so a new role or user with the same name inherits its access. An \
        entry just stops working. If the role was replaced, its users are locked out.",
    fix: "Remove the row or entry, and map the replacement if it needs the same access.",
    needs: &[Source::AccessEntries, Source::Iam],
    uses: &[Source::AwsAuth, Source::Rbac, Source::NodeGroups, Source::FargateProfiles],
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

/// What the deletion does to the cluster.
#[derive(PartialEq)]
enum Effect {
    AdminsLockedOut,
    NodesMayBeCutOff,
    NameCanBeTaken,
    NodesAreGone,
    Other,
}

fn effect(cx: &RuleContext<'_>, who: &PrincipalAccess) -> Effect {
    let principal = &who.principal;
    let (via, grant) = who.configured();
    let is_admin =
        |via, grant| Effective::new(principal, via, grant, cx.access.rbac.as_ref()).is_admin();
    let is_for_nodes = grant.admits_nodes() && cx.lacks_node_grant(principal);
    let has_other_node_role = || {
        let mut working = cx.access.working();
        working.any(|(other, it)| it.grant.admits_nodes() && cx.is_unmanaged(&other.principal))
    };
    let is_retired =
        |changes: &Changes| changes.is_retired(principal, Observation::new(cx.analysis, None));
    let was_in_use = cx.changes.is_some_and(|it| it.deleted_node_roles.contains(&principal.key()));
    if is_replacement_locked_out(cx, principal) && is_admin(via, grant.clone()) {
        Effect::AdminsLockedOut
    } else if who.row_grant().is_some_and(|row| is_admin(Via::AwsAuth, row)) {
        Effect::NameCanBeTaken
    } else if is_for_nodes
        && (cx.changes.is_some_and(is_retired)
            || cx.plan.is_some_and(|it| it.plan.retires(principal)))
    {
        Effect::NodesAreGone
    } else if is_for_nodes && (was_in_use || !has_other_node_role()) {
        Effect::NodesMayBeCutOff
    } else {
        Effect::Other
    }
}

fn finding(cx: &RuleContext<'_>, who: &PrincipalAccess) -> FindingBuilder {
    let principal = &who.principal;
    let name = principal.short();
    let gone = format!("{name} no longer exists in IAM");
    let effect = effect(cx, who);
    let mut steps = Vec::new();
    let finding = |summary: String, severity, consequence| {
        FindingBuilder::new(summary, "").severity(severity).consequence(consequence)
    };
    let finding = match effect {
        Effect::AdminsLockedOut => {
            let set = principal.permission_set().unwrap_or_default();
            let headline = format!("The admins who use the permission set {set} are locked out");
            let summary = format!("{headline}: {gone}, and the role that replaced it is not admin");
            finding(summary, Severity::High, Consequence::Outage).headline(headline)
        }
        Effect::NameCanBeTaken => {
            let summary =
                format!("{gone}, and whoever creates one with the same name becomes cluster admin");
            // Once the permission set has a working role again, its old row is no news.
            let is_replaced = replacement(cx, principal).is_some();
            finding(
                summary,
                Severity::High,
                if is_replaced { Consequence::Minor } else { Consequence::Admin },
            )
        }
        Effect::NodesAreGone => {
            let summary = format!("{gone}, and its nodes are gone, so its mapping is a leftover");
            finding(summary, Severity::Low, Consequence::Minor)
        }
        Effect::NodesMayBeCutOff => {
            steps.push(
                "If nodes use it, create the role again, and recreate its entry if it has one. If \
                 none do, the mapping is a leftover."
                    .to_owned(),
            );
            let summary = format!("{gone}, so any nodes that still use it cannot join");
            FindingBuilder::new(summary, "").cutting_off_nodes(cx, Some(Confidence::Low))
        }
        Effect::Other => FindingBuilder::new(gone, ""),
    };
    let finding = match principal.permission_set() {
        Some(set) if effect != Effect::AdminsLockedOut => {
            finding.headline(format!("A deleted role of the permission set {set} is still mapped"))
        }
        _ => finding,
    };
    let mut commands = Vec::new();
    if let Some(successor) = replacement(cx, principal) {
        // An entry's ARN includes the role's path, and a row's ARN must not.
        let successor = if who.entry.is_some() { successor } else { successor.as_caller() };
        let mapped = cx.access.get(&successor.key());
        let is_mapped = mapped.is_some_and(|mapped| mapped.effective.is_some());
        steps.push(if is_mapped {
            format!("Identity Center replaced it with {successor}, which has its own mapping.")
        } else {
            format!(
                "Identity Center replaced it with {successor}. Map that role only if everyone who \
                 has that permission set should have this access."
            )
        });
        let is_wanted = effect == Effect::AdminsLockedOut && mapped.is_none();
        if let Some(entry) = who.entry.as_ref().filter(|_| is_wanted) {
            commands = command::copy_entry(&cx.cluster.arn, &successor, entry);
        }
    }
    if who.row.is_some() {
        steps.push("Remove the row from aws-auth.".to_owned());
    }
    if who.entry.is_some() {
        let first = if commands.is_empty() { "Delete the" } else { "Map it, and delete the old" };
        steps.push(format!("{first} entry:"));
        commands.push(command::delete_entry(&cx.cluster.arn, principal));
    }
    let is_plain_row =
        who.entry.is_none() && who.row_grant().is_some_and(|row| !row.is_for_nodes());
    finding
        .with_fix(&steps.join(" "))
        .commands(commands)
        .ending_with("This prints the steps", cx.revoke(principal).filter(|_| is_plain_row))
        .about(principal)
        .note(Source::Iam, format!("account {} lists no {}", principal.account, principal.short()))
        .evidence(cx.both_sides(who))
}

/// Whether Identity Center has replaced the deleted role with one that is not admin.
fn is_replacement_locked_out(cx: &RuleContext<'_>, deleted: &Principal) -> bool {
    let is_admin =
        |role: Principal| cx.access.get(&role.key()).is_some_and(PrincipalAccess::is_admin);
    replacement(cx, deleted).is_some_and(|role| !is_admin(role))
}

impl RuleContext<'_> {
    /// Whether an open finding is about admins who are still locked out. Removing their old role's
    /// mapping does not end that.
    pub(crate) fn is_still_locked_out(&self, finding: &Finding) -> bool {
        let deleted = || finding.principal.as_ref()?.parse::<Principal>().ok();
        finding.rule == RULE.id
            && finding.consequence() == Consequence::Outage
            && deleted().is_some_and(|role| is_replacement_locked_out(self, &role))
    }
}

/// Returns the role that Identity Center now has for the deleted role's permission set.
fn replacement(cx: &RuleContext<'_>, deleted: &Principal) -> Option<Principal> {
    let set = deleted.permission_set()?;
    let iam = cx.fleet.accounts.get(&deleted.account)?.iam.value()?;
    let mut candidates = iam.roles_starting_with("AWSReservedSSO_").map(|role| role.arn);
    candidates.find(|role| role.permission_set().is_some_and(|name| name.eq_ignore_ascii_case(set)))
}
