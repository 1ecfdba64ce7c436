//! Reports node rows that EKS added to aws-auth, and that the next apply of its owner will erase.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::kit::command;
use super::{Family, FindingBuilder, Kind, REVERT_PENDING, Rule, RuleContext};
use crate::access::{Grant, NodeUse, Via};
use crate::drift::changes::Changes;
use crate::drift::declared::{Declared, Owner};
use crate::model::{
    Confidence, ConfigMap, Consequence, ControlArea, Evidence, Principal, Severity, Source,
    WriterKind,
};
use crate::parse::aws_auth::{AwsAuth, DataKey, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: REVERT_PENDING,
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::PendingOutage,
    controls: &[ControlArea::Changes],
    title: "The next apply will erase a node row",
    finds: "EKS added a node or Fargate row that the tool that owns aws-auth does not have in its \
        source. Declared state shows this for certain. Without declared state, the rule relies \
        on hints: the `last-applied-configuration` annotation, owner labels, and `managedFields` \
        in which EKS owns `mapRoles` while a tool such as Terraform owns another key. With \
        `--state`, the tool that last wrote `mapRoles` is remembered, and a row that has outlasted \
        an apply is no longer reported on such a hint. The \
        finding is low if an access entry also covers the role.",
    why: "The owner replaces all of `mapRoles`. Its next apply removes the row, and those nodes or \
        pods stop starting.",
    fix: "Add the row to the owner's source before the next apply, or cover the role with an \
        access entry. `guardrails --emit admission-policy` prints a policy that makes the API \
        server refuse an apply that erases a node's row.",
    needs: &[Source::AwsAuth],
    uses: &[Source::AccessEntries, Source::NodeGroups, Source::FargateProfiles, Source::Declared],
    uses_service_accounts: false,
    check,
};

/// The labels and annotations whose value names the owner of a ConfigMap.
const OWNER_LABELS: [&str; 5] = [
    "app.kubernetes.io/managed-by",
    "terraform.io/module",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
    "argocd.argoproj.io/tracking-id",
];

/// Writes that are this close together may belong to one apply. An apply can create a node group,
/// which makes EKS write `mapRoles`, and then write other keys itself.
const ONE_APPLY: SignedDuration = SignedDuration::from_hours(1);

/// The owner that will write `mapRoles` next, and the node rows that its source is thought to lack.
struct NextApply<'a> {
    owner: String,
    rows: Vec<NodeRow<'a>>,
    confidence: Confidence,
    evidence: Vec<Evidence>,
}

struct NodeRow<'a> {
    row: &'a Row,
    role: Principal,
    uses: &'a [NodeUse],
}

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(config_map) = cx.live_config_map() else { return Vec::new() };
    let applies = cx.declared.into_iter().flat_map(|declared| {
        let owners = declared.overwriters(DataKey::Roles);
        owners.filter_map(move |owner| from_declared(declared, owner, node_rows(cx)))
    });
    let applies: Vec<_> = applies.collect();
    if !applies.is_empty() {
        return applies.iter().flat_map(|apply| findings(cx, config_map, apply)).collect();
    }
    let rows = node_rows(cx);
    let roles = DataKey::Roles.as_str();
    let apply = match (&config_map.last_applied, config_map.last_writer(roles)) {
        // The owner wrote last, so every row came from its source.
        (_, Some(writer)) if writer.kind() == WriterKind::Declarative => None,
        (Some(applied), _) if applied.contains_key(roles) => from_last_applied(applied, rows),
        _ => from_ownership(config_map, rows, cx.changes),
    };
    apply.map(|apply| findings(cx, config_map, &apply)).unwrap_or_default()
}

/// Returns the rows of managed node groups and Fargate profiles. If either list is unread, returns
/// every node row.
fn node_rows<'a>(cx: &RuleContext<'a>) -> Vec<NodeRow<'a>> {
    let lists_unread = cx.cluster.node_groups.live_or_copy().is_err()
        || cx.cluster.fargate_profiles.live_or_copy().is_err();
    let rows = cx.access.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.roles);
    let node_row =
        |row: &'a Row| {
            let role: Principal = row.arn.parse().ok()?;
            let uses = cx.access.node_uses.get(&role.key()).map_or(&[][..], Vec::as_slice);
            (Grant::from(row).is_for_nodes() && (lists_unread || !uses.is_empty()))
                .then_some(NodeRow { row, role, uses })
        };
    rows.filter_map(node_row).collect()
}

/// Finds the rows that a declared owner lacks. Returns `None` if the text that the owner writes is
/// partly unknown, and may have every row.
fn from_declared<'a>(
    declared: &Declared,
    owner: &Owner,
    mut rows: Vec<NodeRow<'a>>,
) -> Option<NextApply<'a>> {
    rows.retain(|node| declared.lacks_node_row(owner, node.row));
    if owner.content.is_none() && rows.is_empty() {
        return None;
    }
    let text = format!("{} writes mapRoles without this row", owner.label);
    let evidence = vec![Evidence::new(Source::Declared, text)];
    Some(NextApply { owner: owner.label.clone(), rows, confidence: Confidence::High, evidence })
}

/// Finds the rows that kubectl's `last-applied-configuration` annotation lacks.
fn from_last_applied<'a>(
    applied: &BTreeMap<String, String>,
    mut rows: Vec<NodeRow<'a>>,
) -> Option<NextApply<'a>> {
    let applied = AwsAuth::parse(applied).ok()?;
    let kept: BTreeSet<_> = applied.rows().map(|row| row.arn.to_lowercase()).collect();
    rows.retain(|node| !kept.contains(&node.row.arn.to_lowercase()));
    let evidence =
        vec![Evidence::new(Source::AwsAuth, "last-applied-configuration lacks this row")];
    Some(NextApply {
        owner: "kubectl apply".to_owned(),
        rows,
        confidence: Confidence::Medium,
        evidence,
    })
}

/// Infers the owner from `managedFields` and labels, if EKS was the last to write `mapRoles`.
fn from_ownership<'a>(
    config_map: &ConfigMap,
    mut rows: Vec<NodeRow<'a>>,
    changes: Option<&Changes>,
) -> Option<NextApply<'a>> {
    let eks = config_map
        .last_writer(DataKey::Roles.as_str())
        .filter(|writer| writer.kind() == WriterKind::Eks)?;
    // If there is a last-applied annotation, `check` has already seen that it lacks `mapRoles`, so
    // kubectl does not write that key.
    let manager = config_map.managers.iter().find(|manager| {
        manager.kind() == WriterKind::Declarative
            && !manager.keys.is_empty()
            && !(manager.name.starts_with("kubectl-client") && config_map.last_applied.is_some())
    });
    // A tool that wrote well after EKS without taking over mapRoles does not write that key.
    let delay = manager.and_then(|manager| Some(manager.time?.duration_since(eks.time?)));
    if delay.is_some_and(|delay| delay > ONE_APPLY) {
        return None;
    }
    // If the tool writes no other key, only an earlier scan can have seen it.
    let earlier = changes.and_then(|it| it.kept_rows.owner.as_ref()).filter(|_| manager.is_none());
    let hints =
        [Some(eks), manager].into_iter().flatten().map(|writer| format!("managedFields: {writer}"));
    let hints =
        hints.chain(earlier.map(|writer| format!("managedFields in an earlier scan: {writer}")));
    let manager = manager.or(earlier);
    let label = OWNER_LABELS.iter().find_map(|name| config_map.labels.get_key_value(*name));
    let label = label.filter(|(_, owner)| !owner.to_lowercase().starts_with("eks"));
    let owner = manager.map(|manager| &manager.name).or(label.map(|(_, owner)| owner))?.clone();
    let hints = hints.chain(label.map(|(name, owner)| format!("{name} is {owner}")));
    let evidence = hints.map(|text| Evidence::new(Source::AwsAuth, text)).collect();

    rows.retain(|node| !changes.is_some_and(|changes| changes.kept_rows.has(&node.row.arn)));

    // `managedFields` records the owners of keys, not of rows. The creation dates of the node
    // groups show which rows came after the owner's last apply.
    let applied_at = manager.and_then(|manager| manager.time);
    let is_newer = |node: &NodeRow<'_>| {
        let first_use: Option<Timestamp> =
            node.uses.iter().filter_map(|used| used.created_at).min();
        first_use.zip(applied_at).is_some_and(|(first_use, applied_at)| first_use >= applied_at)
    };
    let singled_out = rows.iter().any(is_newer);
    if singled_out {
        rows.retain(is_newer);
    }
    let is_likely = manager.is_some() && (singled_out || rows.len() == 1);
    let confidence = if is_likely { Confidence::Medium } else { Confidence::Low };
    Some(NextApply { owner, rows, confidence, evidence })
}

fn findings(
    cx: &RuleContext<'_>,
    config_map: &ConfigMap,
    apply: &NextApply<'_>,
) -> Vec<FindingBuilder> {
    let NextApply { owner, rows, confidence, evidence } = apply;
    let writer = config_map.last_writer(DataKey::Roles.as_str());
    let will = if *confidence == Confidence::High { "will" } else { "is likely to" };
    let finding = |NodeRow { row, role, uses }: &NodeRow<'_>| {
        let access = cx.access.get(&role.key()).and_then(|who| who.effective.as_ref());
        let covered = access.is_some_and(|access| {
            access.via == Via::AccessEntry
                && access.grant.is_for_nodes()
                && uses.iter().all(|used| used.kind.faults(&access.grant).is_empty())
        });
        let user = uses.first().map_or_else(|| "nodes".to_owned(), ToString::to_string);
        let outcome = if covered {
            "an access entry also covers it"
        } else if cx.access.is_second_row_with_path(row) {
            "without this row, which has the role's path, the group may go DEGRADED"
        } else {
            "pods would stop starting"
        };
        let summary = format!(
            "The next apply by {owner} {will} erase the row of {} ({user}); {outcome}",
            role.short()
        );
        let fix = format!(
            "Before the next apply, add this row to the mapRoles that {owner} writes, or cover the \
             role with an access entry. `check-plan` stops a Terraform plan that erases it."
        );
        let can_have_entry = cx.cluster.entries.live().is_ok_and(|entries| entries.is_some())
            && !cx.access.has_entry(&role.key());
        // An entry overrides the row, so it must suit every use of the role.
        let suits_all = |chosen: &&NodeUse| {
            uses.iter().all(|used| used.kind.accepts(&chosen.kind.entry_type()))
        };
        let chosen = NodeUse::deciding(*uses).filter(|_| can_have_entry).filter(suits_all);
        let create_entry = chosen.and_then(|used| {
            let commands = command::create_node_entry(&cx.cluster.arn, &used.role, used.kind);
            Some(commands.ok()?.join(" && "))
        });
        let finding = FindingBuilder::new(summary, fix)
            .headline(format!("The next apply by {owner} {will} erase the aws-auth row of {user}"))
            .ending_with("This creates the entry", create_entry)
            .about(role)
            .severity_if(covered, Severity::Low)
            // Tools often declare their node groups' rows, so a hint about one proves little.
            .consequence_if(
                covered || (*confidence < Confidence::High && !Grant::from(*row).is_for_fargate()),
                Consequence::Minor,
            )
            .confidence(*confidence)
            .changed_by(writer.map(Into::into))
            .evidence([cx.row_evidence(row)])
            .used_by(*uses)
            .evidence(evidence.clone());
        let unread = [
            (Source::AccessEntries, cx.cluster.entries.live_or_copy().is_err()),
            (Source::NodeGroups, uses.is_empty() && cx.cluster.node_groups.live_or_copy().is_err()),
            (Source::FargateProfiles, uses.is_empty()),
        ];
        match unread.into_iter().find(|(_, is_unread)| *is_unread) {
            Some((source, _)) => finding.unless_cleared_by(source),
            None => finding,
        }
    };
    rows.iter().map(finding).collect()
}
