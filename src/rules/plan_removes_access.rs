use std::collections::BTreeSet;

use super::{Case, Draft, Family, Rule};
use crate::access::{Admin, Effective, Grant, NodeKind, Purpose, Via};
use crate::drift::declared::{Body, Change, Resource, Side};
use crate::drift::plan::{Forecast, Moment, Shift};
use crate::model::{Confidence, Evidence, Principal, Severity, Source};
use crate::parse::aws_auth::{Loss, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "plan-removes-access",
    family: Family::Changes,
    severity: Severity::Medium,
    title: "Applying this plan removes access",
    finds: "`check-plan` only. A principal would lose access. Critical for nodes, Fargate, the last \
        admin, or the whole cluster. High for an admin, for a node role's path twin, and for anyone \
        who loses access because aws-auth is destroyed, replaced or turned off. Low for a role \
        whose node groups the plan deletes too, and for a Fargate row that an entry also covers.",
    why: "A plan shows aws-auth as one changed string, and says nothing of a row that an entry \
        overrides or a mode change strands. Nodes fail within minutes of the apply.",
    fix: "Add the missing rows or entries to the code. To move aws-auth between resources, use \
        `removed` and `import` blocks, so that nothing is destroyed.",
    needs: &[Source::Plan],
    uses: &[],
    check,
};

fn check(case: &Case<'_>) -> Vec<Draft> {
    let Some(plan) = case.plan else { return Vec::new() };
    let place = plan.cluster.as_deref().unwrap_or_default();
    if let Some(step) = plan.destroyer(Side::Mode) {
        let fix = "If that is not meant, undo the change that forces it. Changing \
            bootstrap_cluster_creator_admin_permissions does, for one.";
        let draft = Draft::new("This plan destroys the cluster, and all access to it", fix);
        return vec![draft.severity(Severity::Critical).tag(place).evidence([evidence(step)])];
    }
    let shifts = plan.shifts(case.access);
    let has_admin = case.access.has_admin() == Admin::Yes;
    let losses =
        shifts.iter().filter_map(|shift| Some(loss(case, plan, shift, has_admin)?.tag(place)));
    let shifted: BTreeSet<_> = shifts.iter().map(|shift| shift.who.principal.key()).collect();
    let spares =
        erased_rows(case, plan).into_iter().filter(|(role, _)| !shifted.contains(&role.key()));
    let spares = spares.filter_map(|(role, row)| {
        Some(spare_row(case, plan, &role, row)?.about(&role).tag(format!("{place} {role}")))
    });
    let accounts =
        Forecast::accounts_only_in(plan.before, case.access).into_iter().map(|account| {
            let route = Route::of_rows(case, plan);
            Draft::new(format!("Account {account} can no longer sign in: {}", route.how), route.fix)
                .severity_if(route.is_wholesale, Severity::High)
                .tag(format!("{place} {account}"))
                .evidence(route.evidence)
        });
    losses.chain(spares).chain(accounts).collect()
}

/// How the plan brings a loss about.
struct Route {
    how: String,
    fix: String,
    /// Nobody chose this principal: it goes with all the others.
    is_wholesale: bool,
    evidence: Vec<Evidence>,
}

fn evidence(step: &Resource) -> Evidence {
    Evidence::new(Source::Plan, step.step())
}

impl Route {
    fn of(case: &Case<'_>, plan: &Forecast<'_>, shift: &Shift<'_>, was: &Effective) -> Self {
        let shadows =
            was.via != Via::AccessEntry && shift.now.is_some_and(|now| now.via == Via::AccessEntry);
        if was.via != Via::AccessEntry && !shadows {
            return Self::of_rows(case, plan);
        }
        let steps = plan.steps_on_entry(&shift.who.principal.key());
        let is_replaced = |step: &&Resource| {
            matches!(&step.change, Change::Replace { before: Body::Entry(_), .. })
        };
        let (how, fix) = if shadows {
            (
                "its new access entry overrides its aws-auth row, and groups never merge",
                "Give the entry all that the row gives: a node type for a node role, and \
                 AmazonEKSClusterAdminPolicy for system:masters.",
            )
        } else if steps.iter().any(is_replaced) {
            (
                "its access entry is replaced, which also drops the entry's policies",
                "Have its policy associations replaced too, with `replace_triggered_by`.",
            )
        } else {
            (
                "the plan removes or changes its access entry or a policy",
                "If that is not meant, restore the entry and its policy associations in the code.",
            )
        };
        let evidence = steps.iter().copied().map(evidence).collect();
        Self { how: how.to_owned(), fix: fix.to_owned(), is_wholesale: false, evidence }
    }

    fn of_rows(case: &Case<'_>, plan: &Forecast<'_>) -> Self {
        let route = |side, how: &str, fix: &str, is_wholesale| Self {
            how: how.to_owned(),
            fix: fix.to_owned(),
            is_wholesale,
            evidence: plan.steps_on(side).map(evidence).collect(),
        };
        let Some(aws_auth) = case.access.live_aws_auth() else {
            let fix = "Give it an access entry and apply that first: the change of mode cannot be undone.";
            return route(
                Side::Mode,
                "the mode becomes API, and it has no access entry",
                fix,
                true,
            );
        };
        let is_rewritten = plan.steps_on(Side::AwsAuth).any(|step| step.change.written().is_some());
        match plan.destroyer(Side::AwsAuth).map(|step| &step.change) {
            Some(Change::Replace { .. }) if plan.moment == Moment::Meanwhile => route(
                Side::AwsAuth,
                "the plan deletes aws-auth before creating it again, and may lock itself out in between",
                "Change the resource in place. To rename it, use a `moved` block.",
                true,
            ),
            Some(_) if plan.moment == Moment::Meanwhile || !is_rewritten => route(
                Side::AwsAuth,
                "the plan destroys a resource that holds aws-auth, which deletes its rows",
                "Take the old resource out of the state with a `removed` block (destroy = false), \
                 and import or create the new one.",
                true,
            ),
            _ if aws_auth.problems.iter().any(|problem| problem.loss == Loss::WholeKey) => route(
                Side::AwsAuth,
                "the plan rewrites aws-auth, and a key of the new text loads nothing",
                "Correct the text, at the place that aws-auth-unparsable gives.",
                true,
            ),
            destroyer => route(
                Side::AwsAuth,
                "the plan erases or changes its aws-auth row",
                "Put the row in the code as it is in the cluster, or give the principal an access entry first.",
                destroyer.is_some(),
            ),
        }
    }
}

fn loss(case: &Case<'_>, plan: &Forecast<'_>, shift: &Shift<'_>, has_admin: bool) -> Option<Draft> {
    let Shift { who, was, now, difference } = shift;
    let was = (*was)?;
    let (key, name) = (who.principal.key(), who.principal.short());
    let uses = plan.before.node_uses.get(&key).map_or(&[][..], Vec::as_slice);
    let route = Route::of(case, plan, shift, was);
    let least = if route.is_wholesale { Severity::High } else { Severity::Medium };
    let (severity, what) = if breaks_nodes(plan, shift, was) {
        if !uses.is_empty() && !case.access.node_uses.contains_key(&key) {
            (Severity::Low, format!("{name} loses access, along with its node groups or profiles"))
        } else if was.grant.row_node_kind() == Some(NodeKind::Fargate)
            || was.grant.entry_type == Some(NodeKind::Fargate.entry_type())
        {
            (Severity::Critical, format!("Fargate pods that run as {name} will stop starting"))
        } else {
            (Severity::Critical, format!("Nodes that run as {name} will be cut off"))
        }
    } else if difference.admin_lost && who.purpose == Purpose::People && !has_admin {
        (Severity::Critical, format!("{name} loses admin, and no visible admin is left"))
    } else if difference.admin_lost {
        (Severity::High, format!("{name} loses admin"))
    } else if now.is_none() {
        (least, format!("{name} loses all access"))
    } else if difference.admin_gained {
        return None;
    } else if !difference.lost.is_empty() {
        (least, format!("{name} {difference}"))
    } else if difference.username_in_doubt {
        (Severity::Low, format!("{name} gets another username, and RBAC may bind the old one"))
    } else {
        return None;
    };
    let draft = Draft::new(format!("{what}: {}", route.how), route.fix)
        .about(&who.principal)
        .severity(severity)
        .confidence(if plan.is_certain { Confidence::High } else { Confidence::Medium })
        .evidence(route.evidence)
        .note(Source::Plan, format!("before: {was}"))
        .note(
            Source::Plan,
            now.map_or("after: no access".to_owned(), |now| format!("after: {now}")),
        );
    Some(draft.used_by(uses))
}

/// Whether nodes could join before, and cannot afterwards.
fn breaks_nodes(plan: &Forecast<'_>, shift: &Shift<'_>, was: &Effective) -> bool {
    let Some(now) = shift.now else { return was.grant.is_for_nodes() };
    let uses = plan.before.node_uses.get(&shift.who.principal.key()).into_iter().flatten();
    let mut kinds = uses.map(|used| used.kind).chain(was.grant.row_node_kind());
    let retyped = was.grant.entry_type.is_some()
        && !shift.difference.lost.is_empty()
        && was.grant.entry_type != now.grant.entry_type;
    (was.grant.is_for_nodes() && (retyped || !now.grant.is_for_nodes()))
        || kinds.any(|kind| kind.faults(&now.grant).len() > kind.faults(&was.grant).len())
}

/// The node rows that the plan takes out of an aws-auth that still counts.
fn erased_rows<'a>(case: &Case<'_>, plan: &Forecast<'a>) -> Vec<(Principal, &'a Row)> {
    let (Some(before), Some(after)) = (plan.before.live_aws_auth(), case.access.live_aws_auth())
    else {
        return Vec::new();
    };
    let kept: BTreeSet<_> = after.rows().map(|row| row.arn.to_lowercase()).collect();
    let erased = before.rows().filter(|row| !kept.contains(&row.arn.to_lowercase()));
    let nodes = erased.filter(|row| Grant::from(*row).is_for_nodes());
    nodes.filter_map(|row| Some((row.arn.parse().ok()?, row))).collect()
}

/// A row that the authenticator does not need, but EKS is reported to.
fn spare_row(case: &Case<'_>, plan: &Forecast<'_>, role: &Principal, row: &Row) -> Option<Draft> {
    let via = case.access.get(&role.key())?.effective.as_ref()?.via;
    let is_fargate = Grant::from(row).row_node_kind() == Some(NodeKind::Fargate);
    // With no node group known to use the role, only the shape of the two rows can tell.
    let is_twin = *role != role.as_caller()
        && (plan.before.is_path_twin(row) || !plan.before.node_uses.contains_key(&role.key()));
    let name = role.short();
    let draft = match via {
        Via::AwsAuth if is_twin && !is_fargate => Draft::new(
            format!("The plan erases the row with the path of {name}; its node group may go DEGRADED"),
            format!("Keep both rows in the code: {role} for EKS, and {} for the authenticator.", role.as_caller()),
        )
        .severity(Severity::High)
        .confidence(Confidence::Medium),
        Via::AccessEntry if is_fargate => Draft::new(
            format!("The plan erases the Fargate row of {name}; an access entry also covers it"),
            "Check that Fargate pods still start after the apply. Some users had to put the row back.",
        )
        .severity(Severity::Low)
        .confidence(Confidence::Low),
        _ => return None,
    };
    Some(draft.evidence(plan.steps_on(Side::AwsAuth).map(evidence)))
}
