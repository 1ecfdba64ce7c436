//! Reports the access that would be lost if a Terraform plan were applied.

mod cause;
mod iam;

use std::collections::BTreeSet;

use self::cause::{LossCause, evidence};
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Effective, Grant, Purpose, Via};
use crate::drift::declared::Side;
use crate::drift::plan::{AccessChange, Simulation};
use crate::model::{Confidence, Consequence, ControlArea, Principal, Severity, Source};
use crate::parse::aws_auth::Row;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "plan-removes-access",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::PendingOutage,
    controls: &[ControlArea::Changes],
    title: "Applying this plan removes access",
    finds: "Only `check-plan` runs this rule. A principal would lose access, either directly or \
        because the plan removes something that its grant depends on: its role, the instance \
        profile of its nodes, the last node group of a shared role, a role or binding of RBAC, the \
        last caller in its trust policy, or the Helm release that owns aws-auth. The finding is critical for nodes, Fargate, the last \
        admin, or the whole cluster. It is high for an admin, for a node role's second row with \
        the path, and for anyone who loses access because aws-auth is destroyed, replaced or \
        turned off. It is low for a role whose nodes the plan deletes too, and for a Fargate row \
        that an entry also covers. The rule compares permissions, so a wider scope or policy is \
        not a loss.",
    why: "A plan shows aws-auth as one changed string, and says nothing of a row that an entry \
        overrides or a mode change turns off. Nodes fail within minutes of the apply.",
    fix: "Add the missing rows or entries to the code. To move aws-auth between resources, use \
        `removed` and `import` blocks, so that nothing is destroyed.",
    needs: &[Source::Plan],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(plan) = cx.plan else { return Vec::new() };
    let place = plan.cluster.as_deref().unwrap_or_default();
    if let Some(step) = plan.deletion(Side::Mode) {
        let fix = "If that is not intended, undo the change that forces it, such as a change to \
            bootstrap_cluster_creator_admin_permissions.";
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
        Simulation::accounts_only_in(plan.access_before(), cx.access).into_iter().map(|account| {
            let cause = LossCause::of_rows(cx, plan);
            FindingBuilder::new(
                format!("Account {account} can no longer sign in: {}", cause.how),
                cause.fix,
            )
            .severity_if(cause.affects_all_rows, Severity::High)
            .tag(format!("{place} {account}"))
            .evidence(cause.evidence)
        });
    losses.chain(eks_only).chain(accounts).chain(iam::findings(cx, plan, place)).collect()
}

fn loss(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    change: &AccessChange<'_>,
    has_admin: bool,
) -> Option<FindingBuilder> {
    let AccessChange { who, was, now, difference } = change;
    let was = (*was)?;
    let key = who.principal.key();
    let name = who.principal.short();
    let uses = plan.access_before().node_uses.get(&key).map_or(&[][..], Vec::as_slice);
    let cause = LossCause::of(cx, plan, change, was);
    let least = if cause.affects_all_rows { Severity::High } else { Severity::Medium };
    let (severity, what) = if breaks_nodes(plan, change, was) {
        let is_unused = !cx.access.node_uses.contains_key(&key)
            && plan.plan.iam.other_use_of(&who.principal).is_none();
        if is_unused && (!uses.is_empty() || plan.plan.iam.destroys_nodes_of(&who.principal)) {
            (Severity::Low, format!("{name} loses access, along with its node groups or profiles"))
        } else if was.grant.is_for_fargate() {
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
    let uses =
        plan.access_before().node_uses.get(&change.who.principal.key()).into_iter().flatten();
    let mut kinds = uses.map(|used| used.kind).chain(was.grant.row_node_kind());
    let retyped = was.grant.entry_type.is_some()
        && !change.difference.lost.is_empty()
        && was.grant.entry_type != now.grant.entry_type;
    (was.grant.is_for_nodes() && (retyped || !now.grant.is_for_nodes()))
        || kinds.any(|kind| kind.faults(&now.grant).len() > kind.faults(&was.grant).len())
}

/// Returns the node rows that the plan removes from aws-auth, if the mode still uses aws-auth
/// afterwards.
fn erased_rows<'a>(cx: &RuleContext<'_>, plan: &'a Simulation<'_>) -> Vec<(Principal, &'a Row)> {
    let (Some(before), Some(after)) =
        (plan.access_before().live_aws_auth(), cx.access.live_aws_auth())
    else {
        return Vec::new();
    };
    let kept: BTreeSet<_> = after.rows().map(|row| row.arn.to_lowercase()).collect();
    let erased = before.rows().filter(|row| !kept.contains(&row.arn.to_lowercase()));
    let nodes = erased.filter(|row| Grant::from(*row).is_for_nodes());
    nodes.filter_map(|row| Some((row.arn.parse().ok()?, row))).collect()
}

/// Reports the loss of a row that the authenticator does not need, but that EKS needs according to
/// users' reports.
fn eks_only_row(
    cx: &RuleContext<'_>,
    plan: &Simulation<'_>,
    role: &Principal,
    row: &Row,
) -> Option<FindingBuilder> {
    let via = cx.access.get(&role.key())?.effective.as_ref()?.via;
    let is_fargate = Grant::from(row).is_for_fargate();
    // If no node group is known to use the role, any row with a path is taken to be the second row.
    let is_row_with_path = *role != role.as_caller()
        && (plan.access_before().is_second_row_with_path(row)
            || !plan.access_before().node_uses.contains_key(&role.key()));
    let name = role.short();
    let finding = match via {
        Via::AwsAuth if is_row_with_path && !is_fargate => FindingBuilder::new(
            format!(
                "The plan erases the row with the path of {name}; its node group may go \
                DEGRADED"
            ),
            format!(
                "Keep both rows in the code: {role} for EKS, and {} for the authenticator.",
                role.as_caller()
            ),
        )
        .severity(Severity::High)
        .confidence(Confidence::Medium),
        Via::AccessEntry if is_fargate => FindingBuilder::new(
            format!("The plan erases the Fargate row of {name}; an access entry also covers it"),
            "Check that Fargate pods still start after the apply. Some users had to put the row \
             back.",
        )
        .severity(Severity::Low)
        .confidence(Confidence::Low),
        _ => return None,
    };
    Some(finding.evidence(plan.steps_on(Side::AwsAuth).map(evidence)))
}
