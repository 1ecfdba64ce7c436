//! Reports node roles whose row or access entry is wrong for their kind of node.

use super::kit::{command, unmanaged_nodes};
use super::node_role_unmapped::{instead_of_entry, username_and_groups};
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, NodeKind, NodeUse, PrincipalAccess, Purpose, Via};
use crate::model::{
    AccessPolicy, Confidence, Consequence, ControlArea, EntryType, Severity, Source,
};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-role-misconfigured",
    family: Family::Nodes,
    kind: Kind::Fault,
    severity: Severity::Critical,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "A node role has the wrong kind of grant",
    finds: "The row or entry in effect for a node role does not suit its nodes. It is a \
        `STANDARD` entry, has the type for another operating system, lacks groups, or has the \
        wrong username. The rule also reports a `STANDARD` entry that overrides a node row, \
        has the policy of Auto Mode's nodes, or whose role is named like Karpenter's node role, \
        and a Linux entry that overrides a Windows row. Scans and `lint` recognise a row for \
        nodes that EKS does not manage by its username or groups.",
    why: "The nodes sign in but are not recognised as nodes, so they never become ready, or lose \
        networking on Windows.",
    fix: "Correct the row. If the role has an entry, recreate the entry, because its type cannot \
        be changed.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::NodeGroups, Source::FargateProfiles, Source::Iam],
    uses_service_accounts: false,
    check,
};

pub(super) fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mapped = cx.access.working().filter(|(_, access)| access.via != Via::MapAccounts);
    mapped.filter_map(|(who, access)| misconfigured(cx, who, access)).collect()
}

fn misconfigured(
    cx: &RuleContext<'_>,
    who: &PrincipalAccess,
    access: &Effective,
) -> Option<FindingBuilder> {
    let uses = cx.access.node_uses.get(&who.principal.key()).into_iter().flatten();
    let is_wrong_for = |kind: NodeKind| !kind.faults(&access.grant).is_empty();
    let affected: Vec<_> =
        uses.filter(|used| used.is_settled() && is_wrong_for(used.kind)).collect();
    let is_standard = access.grant.entry_type == Some(EntryType::Standard);
    let row_kind = who.row_grant().and_then(|row| row.row_node_kind());
    let (kind, confidence) = match (NodeUse::deciding(affected.iter().copied()), row_kind) {
        // A row for hybrid nodes may work here. nodeadm can name a node after its instance ID,
        // which is also the name of its session.
        (Some(used), _)
            if used.kind == NodeKind::Linux
                && access.grant.row_node_kind() == Some(NodeKind::Hybrid)
                && !is_wrong_for(NodeKind::Hybrid) =>
        {
            (used.kind, Confidence::Low)
        }
        (Some(used), _) => (used.kind, Confidence::High),
        (None, _) if is_standard && unmanaged_nodes::is_meant_for_auto_mode(cx, &access.grant) => {
            (NodeKind::Auto, Confidence::Medium)
        }
        (None, Some(kind)) if is_standard => (kind, Confidence::High),
        // Self-managed nodes and custom AMIs show their operating system only in the row.
        (None, Some(kind @ NodeKind::Windows))
            if access.via == Via::AccessEntry && is_wrong_for(kind) =>
        {
            (kind, Confidence::Medium)
        }
        (None, _) if is_standard && is_for_karpenter(cx, who) => {
            (NodeKind::Linux, Confidence::Medium)
        }
        (None, Some(kind)) if is_broken_row(who, access) && is_wrong_for(kind) => {
            (kind, Confidence::Medium)
        }
        (None, _) => return lacks_policy(cx, who, access),
    };
    let (fix, commands) = if access.via == Via::AccessEntry {
        recreate(cx, who, access, kind, confidence)
    } else {
        (format!("Give the row {}.", username_and_groups(kind)), Vec::new())
    };
    let faults = kind.faults(&access.grant).join("; ");
    let summary = format!("{kind} nodes cannot work as {}: {faults}", who.principal.short());
    let headline = format!("{kind} nodes cannot work as {}", who.principal.short());
    let finding = FindingBuilder::new(summary, fix)
        .headline(headline)
        .about(&who.principal)
        .confidence(confidence);
    Some(finding.commands(commands).used_by(affected).evidence(cx.both_sides(who)))
}

fn is_for_karpenter(cx: &RuleContext<'_>, who: &PrincipalAccess) -> bool {
    let role = &who.principal;
    let is_listed =
        || unmanaged_nodes::karpenter_roles(cx).iter().any(|it| it.arn.key() == role.key());
    role.is_named_for_karpenter() && (role.name.contains("KarpenterNodeRole") || is_listed())
}

/// Whether a fault in this node row would stop the nodes. Nodes whose role is admin still work, and
/// `node-role-elevated` reports them. A row with a fixed node name may work too.
fn is_broken_row(who: &PrincipalAccess, access: &Effective) -> bool {
    let username = &access.grant.username;
    let has_fixed_name = username
        .strip_prefix("system:node:")
        .is_some_and(|name| !name.is_empty() && !name.contains('{'));
    access.via == Via::AwsAuth
        && who.purpose == Purpose::Node
        && !access.is_admin()
        && !has_fixed_name
}

/// Returns the text and the commands of a fix that recreates the entry. The fix has no commands if
/// they could take away access that works.
fn recreate(
    cx: &RuleContext<'_>,
    who: &PrincipalAccess,
    access: &Effective,
    kind: NodeKind,
    confidence: Confidence,
) -> (String, Vec<String>) {
    let cluster = &cx.cluster.arn;
    let role = &who.principal;
    let grant = &access.grant;
    let create = match command::create_node_entry(cluster, who.true_arn(), kind) {
        Ok(create) => create,
        Err(limit) => return (instead_of_entry(&limit), Vec::new()),
    };
    let mut uses = cx.access.node_uses.get(&role.key()).into_iter().flatten();
    if let Some(other) = uses.find(|used| !used.kind.accepts(&kind.entry_type())) {
        let fix =
            format!("An entry has one type, and {other} needs another. Give it a role of its own.");
        return (fix, Vec::new());
    }
    let is_standard = grant.entry_type == Some(EntryType::Standard);
    let is_kept = |policy: &AccessPolicy| kind.policy().is_some_and(|own| own.name == policy.name);
    let grants_more = !grant.policies.iter().all(is_kept)
        || (is_standard
            && (!grant.groups.is_empty()
                || access.bindings.iter().any(|bound| !bound.is_for_everyone())));
    if grants_more || confidence == Confidence::Low {
        let fix = format!(
            "Move whatever needs the entry's present access ({grant}) to a role of its own. \
            Then recreate the entry with type {}: its type cannot be changed.",
            kind.entry_type()
        );
        return (fix, Vec::new());
    }
    let commands = [vec![command::delete_entry(cluster, role)], create];
    let others = grant.entry_type.as_ref().filter(|own| own.is_node());
    let warning = others.map(|own| {
        format!("If nodes that need type {own} also use the role, give them another first. ")
    });
    (
        format!(
            "{}Recreate the entry, since its type cannot be changed:",
            warning.unwrap_or_default()
        ),
        commands.concat(),
    )
}

/// Reports an Auto Mode node entry that has no access policy. The confidence is medium, because AWS
/// documents the policy as required but does not say what fails without it.
fn lacks_policy(
    cx: &RuleContext<'_>,
    who: &PrincipalAccess,
    access: &Effective,
) -> Option<FindingBuilder> {
    let policy = AccessPolicy::auto_node();
    let uses = cx.access.node_uses.get(&who.principal.key()).into_iter().flatten();
    let is_auto_mode = cx.cluster.details.value().is_some_and(|details| details.auto_mode)
        && uses.clone().all(|used| used.kind == NodeKind::Auto);
    let is_needed = access.grant.entry_type == Some(EntryType::Ec2)
        && (is_auto_mode || uses.clone().any(|used| used.kind == NodeKind::Auto));
    (is_needed && access.grant.policies.is_empty()).then(|| {
        let summary = format!(
            "Auto Mode nodes cannot work as {}: its entry lacks {}",
            who.principal.short(),
            policy.name
        );
        FindingBuilder::new(
            summary,
            "If a NodeClass or a built-in node pool has this role, associate the policy:",
        )
        .commands([command::associate(&cx.cluster.arn, &who.principal, &policy)])
        .about(&who.principal)
        .confidence(Confidence::Medium)
        .used_by(uses)
        .evidence(cx.both_sides(who))
    })
}
