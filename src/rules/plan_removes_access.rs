use std::collections::BTreeSet;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Effective, Grant, NodeKind, Purpose, Via};
use crate::drift::declared::{Body, Resource, ResourceAction, Side};
use crate::drift::plan::{AccessChange, Phase, Simulation};
use crate::model::{Confidence, Evidence, Principal, Severity, Source};
use crate::parse::aws_auth::{Loss, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "plan-removes-access",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "Applying this plan removes access",
    finds: "`check-plan` only. A principal would lose access. Critical for nodes, Fargate, the last \
        admin, or the whole cluster. High for an admin, for a node role's second row with the path, and for anyone \
        who loses access because aws-auth is destroyed, replaced or turned off. Low for a role \
        whose node groups the plan deletes too, and for a Fargate row that an entry also covers. \
        Permissions are compared, so a wider scope or policy is no loss.",
    why: "A plan shows aws-auth as one changed string, and says nothing of a row that an entry \
        overrides or a mode change turns off. Nodes fail within minutes of the apply.",
    fix: "Add the missing rows or entries to the code. To move aws-auth between resources, use \
        `removed` and `import` blocks, so that nothing is destroyed.",
    needs: &[Source::Plan],
    uses: &[],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(plan) = cx.plan else { return Vec::new() };
    let place = plan.cluster.as_deref().unwrap_or_default();
    if let Some(step) = plan.deletion(Side::Mode) {
        let fix = "If that is not intended, undo the change that forces it. Changing \
            bootstrap_cluster_creator_admin_permissions does, for one.";
        let finding =
            FindingBuilder::new("This plan destroys the cluster, and all access to it", fix);
        return vec![finding.severity(Severity::Critical).tag(place).evidence([evidence(step)])];
    }
    let access_changes = plan.access_changes(cx.access);
    let has_admin = cx.access.has_admin() == Admin::Yes;
    let losses = access_changes
        .iter()
        .filter_map(|change| Some(loss(cx, plan, change, has_admin)?.tag(place)));
    let changed: BTreeSet<_> =
        access_changes.iter().map(|change| change.who.principal.key()).collect();
    let eks_only =
        erased_rows(cx, plan).into_iter().filter(|(role, _)| !changed.contains(&role.key()));
    let eks_only = eks_only.filter_map(|(role, row)| {
        Some(eks_only_row(cx, plan, &role, row)?.about(&role).tag(format!("{place} {role}")))
    });
    let accounts =
        Simulation::accounts_only_in(&plan.before, cx.access).into_iter().map(|account| {
            let cause = LossCause::of_rows(cx, plan);
            FindingBuilder::new(
                format!("Account {account} can no longer sign in: {}", cause.how),
                cause.fix,
            )
            .severity_if(cause.affects_all_rows, Severity::High)
            .tag(format!("{place} {account}"))
            .evidence(cause.evidence)
        });
    losses.chain(eks_only).chain(accounts).collect()
}

/// How the plan causes a loss.
struct LossCause {
    how: String,
    fix: String,
    /// Every row is lost, not just this one.
    affects_all_rows: bool,
    evidence: Vec<Evidence>,
}

fn evidence(step: &Resource) -> Evidence {
    Evidence::new(Source::Plan, step.step())
}

impl LossCause {
    fn of(
        cx: &RuleContext<'_>,
        plan: &Simulation<'_>,
        change: &AccessChange<'_>,
        was: &Effective,
    ) -> Self {
        let overrides = was.via != Via::AccessEntry
            && change.now.is_some_and(|now| now.via == Via::AccessEntry);
        if was.via != Via::AccessEntry && !overrides {
            return Self::of_rows(cx, plan);
        }
        let steps = plan.steps_on_entry(&change.who.principal.key());
        let is_replaced = |step: &&Resource| {
            matches!(&step.change, ResourceAction::Replace { before: Body::Entry(_), .. })
        };
        let (how, fix) = if overrides {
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
                "If that is not intended, restore the entry and its policy associations in the code.",
            )
        };
        let evidence = steps.iter().copied().map(evidence).collect();
        Self { how: how.to_owned(), fix: fix.to_owned(), affects_all_rows: false, evidence }
    }

    fn of_rows(cx: &RuleContext<'_>, plan: &Simulation<'_>) -> Self {
        let cause = |side, how: &str, fix: &str, affects_all_rows| Self {
            how: how.to_owned(),
            fix: fix.to_owned(),
            affects_all_rows,
            evidence: plan.steps_on(side).map(evidence).collect(),
        };
        let Some(aws_auth) = cx.access.live_aws_auth() else {
            let fix = "Give it an access entry and apply that first: the change of mode cannot be undone.";
            return cause(
                Side::Mode,
                "the mode becomes API, and it has no access entry",
                fix,
                true,
            );
        };
        let is_rewritten = plan.steps_on(Side::AwsAuth).any(|step| step.change.written().is_some());
        match plan.deletion(Side::AwsAuth).map(|step| &step.change) {
            Some(ResourceAction::Replace { .. }) if plan.phase == Phase::DuringApply => cause(
                Side::AwsAuth,
                "the plan deletes aws-auth before creating it again, and may lock itself out in between",
                "Change the resource in place. To rename it, use a `moved` block.",
                true,
            ),
            Some(_) if plan.phase == Phase::DuringApply || !is_rewritten => cause(
                Side::AwsAuth,
                "the plan destroys a resource that holds aws-auth, which deletes its rows",
                "Take the old resource out of the state with a `removed` block (destroy = false), \
                 and import or create the new one.",
                true,
            ),
            _ if aws_auth.problems.iter().any(|problem| problem.loss == Loss::WholeKey) => cause(
                Side::AwsAuth,
                "the plan rewrites aws-auth, and a key of the new text loads nothing",
                "Correct the text, at the position that aws-auth-unparsable gives.",
                true,
            ),
            deletion => cause(
                Side::AwsAuth,
                "the plan erases or changes its aws-auth row",
                "Put the row in the code as it is in the cluster, or give the principal an access entry first.",
                deletion.is_some(),
            ),
        }
    }
}

fn loss(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    change: &AccessChange<'_>,
    has_admin: bool,
) -> Option<FindingBuilder> {
    let AccessChange { who, was, now, difference } = change;
    let was = (*was)?;
    let (key, name) = (who.principal.key(), who.principal.short());
    let uses = plan.before.node_uses.get(&key).map_or(&[][..], Vec::as_slice);
    let cause = LossCause::of(cx, plan, change, was);
    let least = if cause.affects_all_rows { Severity::High } else { Severity::Medium };
    let (severity, what) = if breaks_nodes(plan, change, was) {
        if !uses.is_empty() && !cx.access.node_uses.contains_key(&key) {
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
    } else if !difference.lost.is_empty() {
        (least, format!("{name} {difference}"))
    } else if difference.username_in_doubt {
        (Severity::Low, format!("{name} gets another username, and RBAC may bind the old one"))
    } else {
        return None;
    };
    let finding = FindingBuilder::new(format!("{what}: {}", cause.how), cause.fix)
        .about(&who.principal)
        .severity(severity)
        .confidence(if plan.is_certain { Confidence::High } else { Confidence::Medium })
        .evidence(cause.evidence)
        .note(Source::Plan, format!("before: {was}"))
        .note(
            Source::Plan,
            now.map_or("after: no access".to_owned(), |now| format!("after: {now}")),
        );
    Some(finding.used_by(uses))
}

/// Whether nodes could join before, and cannot afterwards.
fn breaks_nodes(plan: &Simulation<'_>, change: &AccessChange<'_>, was: &Effective) -> bool {
    let Some(now) = change.now else { return was.grant.is_for_nodes() };
    let uses = plan.before.node_uses.get(&change.who.principal.key()).into_iter().flatten();
    let mut kinds = uses.map(|used| used.kind).chain(was.grant.row_node_kind());
    let retyped = was.grant.entry_type.is_some()
        && !change.difference.lost.is_empty()
        && was.grant.entry_type != now.grant.entry_type;
    (was.grant.is_for_nodes() && (retyped || !now.grant.is_for_nodes()))
        || kinds.any(|kind| kind.faults(&now.grant).len() > kind.faults(&was.grant).len())
}

/// The node rows that the plan takes out of an aws-auth that still counts.
fn erased_rows<'a>(cx: &RuleContext<'_>, plan: &'a Simulation<'_>) -> Vec<(Principal, &'a Row)> {
    let (Some(before), Some(after)) = (plan.before.live_aws_auth(), cx.access.live_aws_auth())
    else {
        return Vec::new();
    };
    let kept: BTreeSet<_> = after.rows().map(|row| row.arn.to_lowercase()).collect();
    let erased = before.rows().filter(|row| !kept.contains(&row.arn.to_lowercase()));
    let nodes = erased.filter(|row| Grant::from(*row).is_for_nodes());
    nodes.filter_map(|row| Some((row.arn.parse().ok()?, row))).collect()
}

/// A row that the authenticator does not need, but EKS is reported to.
fn eks_only_row(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    role: &Principal,
    row: &Row,
) -> Option<FindingBuilder> {
    let via = cx.access.get(&role.key())?.effective.as_ref()?.via;
    let is_fargate = Grant::from(row).row_node_kind() == Some(NodeKind::Fargate);
    // With no node group known to use the role, only the two rows themselves can tell.
    let is_row_with_path = *role != role.as_caller()
        && (plan.before.is_second_row_with_path(row)
            || !plan.before.node_uses.contains_key(&role.key()));
    let name = role.short();
    let finding = match via {
        Via::AwsAuth if is_row_with_path && !is_fargate => FindingBuilder::new(
            format!("The plan erases the row with the path of {name}; its node group may go DEGRADED"),
            format!("Keep both rows in the code: {role} for EKS, and {} for the authenticator.", role.as_caller()),
        )
        .severity(Severity::High)
        .confidence(Confidence::Medium),
        Via::AccessEntry if is_fargate => FindingBuilder::new(
            format!("The plan erases the Fargate row of {name}; an access entry also covers it"),
            "Check that Fargate pods still start after the apply. Some users had to put the row back.",
        )
        .severity(Severity::Low)
        .confidence(Confidence::Low),
        _ => return None,
    };
    Some(finding.evidence(plan.steps_on(Side::AwsAuth).map(evidence)))
}
