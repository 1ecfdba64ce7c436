//! Reports the health issues about access that EKS lists for node groups and Fargate profiles.

use super::{
    Family, FindingBuilder, Kind, Rule, RuleContext, node_role_misconfigured,
    node_role_path_missing, node_role_unmapped,
};
use crate::access::NodeUse;
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-group-degraded",
    family: Family::Nodes,
    kind: Kind::ClusterFault,
    severity: Severity::High,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "EKS reports an access problem with nodes",
    finds: "A node group or Fargate profile has a health issue about access, such as \
        `AccessDenied` or a missing role, and no other finding explains the issue. The rule \
        needs no access to the cluster's endpoint.",
    why: "EKS cannot update or scale a degraded group, and new nodes or pods may not start.",
    fix: "Follow EKS's message. For `AccessDenied`, check the role's row or entry, and that the \
        `eks:` roles and bindings in the cluster are intact.",
    needs: &[],
    uses: &[Source::NodeGroups, Source::FargateProfiles],
    uses_service_accounts: false,
    check,
};

/// The codes of health issues that are about access, each with its fix.
const CODES: [(&str, &str); 4] = [
    (
        "AccessDenied",
        "Check the role's row or entry, and that the eks: roles and bindings in the \
            cluster are intact.",
    ),
    (
        "IamNodeRoleNotFound",
        "Create the role again and recreate its entry, or replace the node group.",
    ),
    (
        "IamInstanceProfileNotFound",
        "Replace the node group, for which EKS makes a new instance profile.",
    ),
    (
        "PodExecutionRoleAlreadyInUse",
        "Give the Fargate profile a role that no other kind of mapping has.",
    ),
];

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let uses = cx.access.node_uses.values().flatten().filter(|used| used.status != "DELETING");
    let mut degraded: Vec<_> = uses.filter_map(|used| Some((used, issue(used)?))).collect();
    if !degraded.is_empty() && cx.access.complete().is_ok() {
        let others = [
            node_role_unmapped::check,
            node_role_misconfigured::check,
            node_role_path_missing::check,
        ];
        let others: Vec<_> = others.iter().flat_map(|check| check(cx)).collect();
        degraded.retain(|(used, _)| !others.iter().any(|other| other.is_about(&used.role)));
    }
    let finding = |used: &NodeUse, code: &str, fix: &str| {
        let summary = format!("EKS reports {code} for {used}, which uses {}", used.role.short());
        let finding = FindingBuilder::new(summary, fix)
            .about(&used.role)
            .tag(used.to_string())
            .used_by([used]);
        match cx.access.complete() {
            Ok(()) => finding,
            Err(_) if cx.cluster.entries.live_or_copy().is_err() => {
                finding.unless_cleared_by(Source::AccessEntries)
            }
            Err(_) => finding.unless_cleared_by(Source::AwsAuth),
        }
    };
    degraded.into_iter().map(|(used, (code, fix))| finding(used, code, fix)).collect()
}

/// Returns the code and the fix of the first health issue in `CODES` that EKS reports.
fn issue(used: &NodeUse) -> Option<(&'static str, &'static str)> {
    CODES.into_iter().find(|(code, _)| used.has_issue(code))
}
