//! Finds the planned IAM changes that stop nodes or shut people out, although every row and access
//! entry stays as it is.

use crate::access::{Access, Grant, Purpose};
use crate::drift::declared::NextRole;
use crate::drift::plan::{Simulation, planned_by};
use crate::model::{Confidence, Evidence, Principal, Severity, Source};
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
    let of_nodes =
        plan.plan.role_changes(plan.access_before()).filter_map(|(address, from, to)| {
            let from = &from;
            let renamed = |name: &str| Principal { name: name.to_owned(), ..from.as_caller() };
            // If the plan destroys the role, the loss of its access is already a finding.
            let kind = effective_grant(plan.access_before(), from)
                .filter(|_| plan.plan.iam.deletion_of(from).is_none())?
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
            let finding =
                FindingBuilder::new(format!("Nodes that run as {} {how}", from.short()), fix);
            let finding =
                finding.about(from).confidence(Confidence::Medium).tag(format!("{place} role"));
            Some(finding.note(Source::Plan, planned_by(address)))
        });
    let critical = of_cluster.into_iter().chain(of_nodes).map(|it| it.severity(Severity::Critical));
    critical.chain(shut_out(cx, plan, place)).collect()
}

/// Reports the mapped roles of people and pipelines that nobody can assume any more.
fn shut_out(cx: &RuleContext<'_>, plan: &Simulation<'_>, place: &str) -> Vec<FindingBuilder> {
    if !plan.plan.iam.changes_anything() {
        return Vec::new();
    }
    let roles = cx.access.working().filter(|(who, _)| {
        who.purpose == Purpose::People
            && effective_grant(plan.access_before(), &who.principal).is_some()
            && cx.analysis.graph.admits_nobody(&who.principal)
            && !plan.before.graph.admits_nobody(&who.principal)
    });
    let findings = roles.map(|(who, access)| {
        let role = &who.principal;
        let hops = plan.before.graph.behind(role);
        let deletions = hops.iter().filter_map(|hop| plan.plan.iam.deletion_of(hop.role()));
        let steps = plan.plan.iam.writers_of(role).chain(deletions.map(|it| it.address));
        let is = if access.is_admin() { "is admin" } else { "has access" };
        FindingBuilder::new(
            format!("{} {is}, but nobody will be able to assume it", role.short()),
            "Keep a caller in its trust policy. IAM does not carry that trust over to a new role \
             with the same name.",
        )
        .about(role)
        .tag(format!("{place} trust"))
        .severity_if(access.is_admin(), Severity::High)
        .evidence(steps.map(|address| Evidence::new(Source::Plan, planned_by(address))))
    });
    findings.collect()
}

fn effective_grant<'a>(access: &'a Access, role: &Principal) -> Option<&'a Grant> {
    Some(&access.get(&role.key())?.effective.as_ref()?.grant)
}
