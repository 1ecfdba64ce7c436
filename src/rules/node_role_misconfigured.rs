use super::kit::command;
use super::node_role_unmapped::username_and_groups;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, NodeKind, PrincipalAccess, Via};
use crate::model::{Confidence, EntryType, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-role-misconfigured",
    family: Family::Nodes,
    kind: Kind::Fault,
    severity: Severity::Critical,
    title: "A node role has the wrong kind of grant",
    finds: "The row or entry in effect for a node role does not suit its nodes: a `STANDARD` \
        entry, the type for another operating system, missing groups or the wrong username. Also a \
        `STANDARD` entry that overrides a node row or is for a role named like Karpenter's node \
        role, and a Linux entry that overrides a Windows row.",
    why: "The nodes sign in but are not recognised as nodes, so they never become ready, or lose \
        networking on Windows.",
    fix: "Correct the row, or recreate the entry: its type cannot be changed.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::NodeGroups, Source::FargateProfiles, Source::Iam],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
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
    let (kind, confidence) =
        match (affected.iter().max_by_key(|u| u.kind == NodeKind::Windows), row_kind) {
            // nodeadm can name a node by its instance ID, which is its session's name.
            (Some(used), _)
                if used.kind == NodeKind::Linux
                    && access.grant.row_node_kind() == Some(NodeKind::Hybrid)
                    && !is_wrong_for(NodeKind::Hybrid) =>
            {
                (used.kind, Confidence::Low)
            }
            (Some(used), _) => (used.kind, Confidence::High),
            (None, Some(kind)) if is_standard => (kind, Confidence::High),
            // Self-managed nodes and custom AMIs show their operating system only in the row.
            (None, Some(kind @ NodeKind::Windows))
                if access.via == Via::AccessEntry && is_wrong_for(kind) =>
            {
                (kind, Confidence::Medium)
            }
            (None, _) if is_standard && who.principal.name.starts_with("KarpenterNodeRole") => {
                (NodeKind::Linux, Confidence::Medium)
            }
            (None, _) => return None,
        };
    let cluster = &cx.cluster.arn;
    let (fix, commands) = if access.via == Via::AccessEntry {
        let delete = command::delete_entry(cluster, &who.principal);
        let create = command::create_entry(cluster, &who.principal, &kind.entry_type());
        ("Recreate the entry, since its type cannot be changed:".to_owned(), vec![delete, create])
    } else {
        (format!("Give the row {}.", username_and_groups(kind)), Vec::new())
    };
    let faults = kind.faults(&access.grant).join("; ");
    let summary = format!("{kind} nodes cannot work as {}: {faults}", who.principal.short());
    let finding = FindingBuilder::new(summary, fix).about(&who.principal).confidence(confidence);
    Some(finding.commands(commands).used_by(affected).evidence(cx.both_sides(who)))
}
