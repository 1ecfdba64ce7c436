//! Finds the planned IAM changes that stop nodes, although every row and access entry stays as it
//! is.

use crate::access::{Access, Grant};
use crate::drift::declared::NextRole;
use crate::drift::plan::Simulation;
use crate::model::{Confidence, Principal, Severity, Source};
use crate::rules::{FindingBuilder, RuleContext};

pub(super) fn findings(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    place: &str,
) -> Vec<FindingBuilder> {
    let deletion = plan.plan.cluster_role_deletion().filter(|deletion| !deletion.is_recreated);
    let of_cluster = deletion.map(|deletion| {
        let summary =
            "The plan destroys the cluster's own IAM role, without which nodes cannot join";
        FindingBuilder::new(summary, "Keep the role: a cluster cannot be given another.")
            .tag(format!("{place} cluster role"))
            .note(Source::Plan, format!("{} will be destroyed or renamed", deletion.address))
    });
    let of_nodes = plan.plan.role_changes().filter_map(|(address, from, to)| {
        let from = &from;
        let renamed = |name: &str| Principal { name: name.to_owned(), ..from.as_caller() };
        // If the plan destroys the role, the loss of its access is already a finding.
        let kind = effective_grant(&plan.before, from)
            .filter(|_| plan.plan.deletion_of(from).is_none())?
            .node_type()?;
        let (how, fix) = match to {
            NextRole::Role(to)
                if !effective_grant(cx.access, &renamed(to))
                    .is_some_and(|grant| grant.serves(&kind)) =>
            {
                (
                    format!("will get role/{to}, which has no row or entry for {kind} nodes"),
                    "Map the new role in an earlier apply, and keep the old mapping until its \
                nodes are gone.",
                )
            }
            NextRole::None => (
                "will get no more credentials: the plan removes their instance profile, or \
                the role's trust in their service"
                    .to_owned(),
                "Delete those nodes first, or undo the change.",
            ),
            NextRole::Role(_) | NextRole::Unknown => return None,
        };
        let finding = FindingBuilder::new(format!("Nodes that run as {} {how}", from.short()), fix);
        let finding =
            finding.about(from).confidence(Confidence::Medium).tag(format!("{place} role"));
        Some(finding.note(Source::Plan, format!("planned by {address}")))
    });
    of_cluster
        .into_iter()
        .chain(of_nodes)
        .map(|finding| finding.severity(Severity::Critical))
        .collect()
}

fn effective_grant<'a>(access: &'a Access, role: &Principal) -> Option<&'a Grant> {
    Some(&access.get(&role.key())?.effective.as_ref()?.grant)
}
