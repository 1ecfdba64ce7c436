//! Reports node and Fargate roles that are cluster admin.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Purpose;
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-role-elevated",
    family: Family::Nodes,
    kind: Kind::Fault,
    severity: Severity::Critical,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins],
    title: "A node role is admin",
    finds: "The role of nodes or Fargate pods is cluster admin, by any route.",
    why: "Any pod that reaches the node's credentials has full control of the cluster.",
    fix: "Remove admin from the role, and give the workload that needed it a role of its own.",
    needs: &[Source::AccessEntries],
    uses: &[
        Source::AwsAuth,
        Source::Rbac,
        Source::NodeGroups,
        Source::FargateProfiles,
        Source::Iam,
    ],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let nodes = cx.access.working().filter(|(who, _)| who.purpose == Purpose::Node);
    let findings = nodes.filter(|(_, access)| access.is_admin()).map(|(who, access)| {
        let reasons = access.admin_reasons();
        FindingBuilder::new(
            format!(
                "The node role {} is cluster admin: {}",
                who.principal.short(),
                reasons.join("; ")
            ),
            "Remove that grant, and give the workload that needed it a role of its own.",
        )
        .headline(format!("The node role {} is cluster admin", who.principal.short()))
        .taking_away(cx, Some(who), reasons.first().map_or("", String::as_str))
        .about(&who.principal)
        .evidence(cx.both_sides(who))
        .used_by(cx.access.node_uses.get(&who.principal.key()).into_iter().flatten())
    });
    findings.collect()
}
