//! Reports node groups, Fargate profiles and Auto Mode nodes whose role has no working mapping.

use jiff::Timestamp;

use super::kit::{command, unmanaged_nodes};
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Existence, Limit, NodeKind, NodeUse, PrincipalAccess, Via};
use crate::model::{
    AccessPolicy, Confidence, Consequence, ControlArea, Mode, Principal, Severity, Source,
};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-role-unmapped",
    family: Family::Nodes,
    kind: Kind::Fault,
    severity: Severity::Critical,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "Nodes or Fargate pods cannot join",
    finds: "The role of a node group, a Fargate profile or Auto Mode has no working row or entry. \
        With low confidence, the rule also reports a Fargate role that has only an entry while \
        EKS reports `AccessDenied` for its profile. The finding is high if Auto Mode is on \
        without its built-in node pools, and no role has an entry for its nodes. It is also high \
        if the cluster runs Karpenter, and an unmapped role has the usual name of Karpenter's \
        node role for that cluster. If RBAC does not show whether Karpenter runs, that finding is \
        medium.",
    why: "Nodes go `NotReady` when their tokens expire and new ones never join. Fargate pods stay \
        `Pending`.",
    fix: "Create an access entry of the right type, or restore the row in the code that owns \
        aws-auth.",
    needs: &[Source::AwsAuth, Source::AccessEntries],
    uses: &[Source::NodeGroups, Source::FargateProfiles, Source::Iam],
    uses_service_accounts: false,
    check,
};

pub(super) fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mut findings = Vec::from_iter(no_auto_mode_entry(cx));
    let mappings_read = mappings_read(cx);
    findings.extend(no_karpenter_mapping(cx, mappings_read));
    for (key, uses) in &cx.access.node_uses {
        let uses = uses.iter().filter(|used| used.is_settled() && used.created_at <= mappings_read);
        let uses: Vec<_> = uses.collect();
        let Some(used) = NodeUse::deciding(uses.iter().copied()) else {
            continue;
        };
        let who = cx.access.get(key);
        let finding = match who.and_then(|who| who.effective.as_ref()).map(|access| access.via) {
            None | Some(Via::MapAccounts) => unmapped(cx, used, who),
            Some(Via::AccessEntry) if entry_is_not_enough(cx, &uses, who) => FindingBuilder::new(
                format!(
                    "{used} is denied access although its role has an entry; it has no aws-auth row"
                ),
                format!("Put the row back in mapRoles, with {}.", username_and_groups(used.kind)),
            )
            .confidence(Confidence::Low),
            Some(_) => continue,
        };
        let sides = who.map(|who| cx.both_sides(who)).unwrap_or_default();
        let change = cx.changes.and_then(|changes| changes.principals.get(key));
        // EKS may have added the row, and another writer removed it, between two scans.
        let removal = || {
            cx.changes?
                .timeline
                .flips_of(key.as_str())
                .pop()
                .filter(|flip| !flip.added)?
                .author
                .clone()
        };
        let finding =
            finding.changed_by(change.map_or_else(removal, |change| change.author.clone()));
        findings.push(finding.about(&used.role).used_by(uses).evidence(sides));
    }
    findings
}

/// Returns when the rows and entries were read. A node group or Fargate profile that was created
/// later may have a mapping that the scan did not see.
fn mappings_read(cx: &RuleContext<'_>) -> Option<Timestamp> {
    // A copy of aws-auth stays valid for as long as the audit log shows no later write.
    let rows = cx.cluster.read_by(Source::AwsAuth).max(cx.cluster.probe.log_searched_to);
    let entries = cx.cluster.read_by(Source::AccessEntries);
    match cx.access.mode {
        Mode::ConfigMap => rows,
        Mode::ApiAndConfigMap => rows.min(entries),
        Mode::Api => entries,
    }
}

/// Reports an Auto Mode cluster that has no entry for its nodes. Without built-in node pools, EKS
/// makes no entry, and only a `NodeClass` names the node role.
fn no_auto_mode_entry(cx: &RuleContext<'_>) -> Option<FindingBuilder> {
    let details = cx.cluster.details.value()?;
    let accepts = |kind| NodeKind::Auto.accepts(kind);
    // `node-role-misconfigured` reports an entry for these nodes that has another type.
    let has_entry = cx.access.working().any(|(_, access)| {
        access.grant.entry_type.as_ref().is_some_and(accepts)
            || unmanaged_nodes::is_meant_for_auto_mode(cx, &access.grant)
    });
    (details.auto_mode && details.auto_mode_node_role.is_none() && !has_entry).then(|| {
        let fix = format!(
            "For the role of each NodeClass, create an entry of type {}, and associate {} on the \
            whole cluster.",
            NodeKind::Auto.entry_type(),
            AccessPolicy::auto_node().name
        );
        let summary = "Auto Mode is on, and no role has an entry that lets its nodes join";
        let note = "Auto Mode has no built-in node pool, so EKS makes no entry for it";
        FindingBuilder::new(summary, fix)
            .tag("auto mode")
            .severity(Severity::High)
            .confidence(Confidence::Medium)
            .note(Source::Cluster, note)
    })
}

/// Reports the role that seems to be for Karpenter's nodes, if it has no row or entry. Only an
/// `EC2NodeClass` names that role for certain, so the fix offers no command that grants access.
fn no_karpenter_mapping(
    cx: &RuleContext<'_>,
    mappings_read: Option<Timestamp>,
) -> Option<FindingBuilder> {
    const SOURCES: [Source; 4] =
        [Source::NodeGroups, Source::FargateProfiles, Source::Iam, Source::Rbac];
    let is_running = cx.cluster.rbac.value().and_then(|rbac| rbac.runs_karpenter);
    let has_other_role = cx.access.working().any(|(who, access)| {
        who.principal.is_named_for_karpenter()
            && access.grant.admits_nodes()
            && !access.grant.is_for_fargate()
    });
    if is_running == Some(false) || has_other_role || cx.plan.is_some() {
        return None;
    }
    let roles = unmanaged_nodes::karpenter_roles(cx);
    // Other rules report a mapping that is wrong, and one that was removed since an earlier scan.
    let is_reported = |role: &Principal| {
        cx.access.get(&role.key()).is_some_and(|who| who.row.is_some() || who.entry.is_some())
            || cx.changes.is_some_and(|changes| changes.principals.contains_key(&role.key()))
            || !cx.is_unmanaged(role)
    };
    let newest = roles.iter().max_by_key(|role| role.created_at)?;
    let role = &newest.arn;
    if roles.iter().any(|role| is_reported(&role.arn))
        || Some(newest.created_at) > mappings_read
        || (is_running.is_none() && unmanaged_nodes::may_be_for_namesake(cx, role))
    {
        return None;
    }
    let (source, remedy) = if cx.access.mode.uses_entries() {
        let kind = NodeKind::Linux.entry_type();
        (Source::AccessEntries, format!("create an access entry of type {kind} for it"))
    } else {
        let names = username_and_groups(NodeKind::Linux);
        (Source::AwsAuth, format!("add {} to mapRoles, with {names}", role.as_caller()))
    };
    let summary =
        format!("Karpenter's nodes cannot join as {}: it has no row or entry", role.short());
    let fix = format!(
        "If an EC2NodeClass has this role, {remedy}. If no cluster uses the role, delete it. This \
         lists the role of each EC2NodeClass:"
    );
    let list = "get ec2nodeclasses -o custom-columns=ROLE:.spec.role,PROFILE:.spec.instanceProfile";
    let finding = FindingBuilder::new(summary, fix)
        .commands([command::kubectl(&cx.cluster.arn, list)])
        .about(role)
        .relying_only_on(&SOURCES)
        .note(Source::Iam, format!("{role} is named like this cluster's Karpenter node role"))
        .note(source, format!("{role} is not mapped"));
    Some(match is_running {
        Some(_) => (finding.severity(Severity::High).confidence(Confidence::Medium))
            .note(Source::Rbac, "Karpenter's service account is bound"),
        None => (finding.severity(Severity::Medium).confidence(Confidence::Low))
            .consequence(Consequence::Minor)
            .unless_cleared_by(Source::Rbac),
    })
}

/// Whether a Fargate profile is denied access although its role has an entry. Users have reported
/// Fargate pods that would not start in `API_AND_CONFIG_MAP` mode until the row was restored.
fn entry_is_not_enough(
    cx: &RuleContext<'_>,
    uses: &[&NodeUse],
    who: Option<&PrincipalAccess>,
) -> bool {
    let denied = |used: &&NodeUse| used.kind == NodeKind::Fargate && used.is_denied();
    cx.access.mode.uses_aws_auth()
        && who.is_some_and(|who| who.row.is_none())
        && uses.iter().any(denied)
}

pub(super) fn username_and_groups(kind: NodeKind) -> String {
    format!("username {} and groups {}", kind.username(), kind.groups().join(", "))
}

/// Says what to do for nodes whose role cannot have an entry.
pub(super) fn instead_of_entry(limit: &Limit) -> String {
    format!(
        "EKS refuses a node entry for this principal: {}. Give these nodes an ordinary role of \
         the cluster's account.",
        limit.reason()
    )
}

fn capitalised(words: &str) -> String {
    let (first, rest) = words.split_at_checked(1).unwrap_or(("", words));
    first.to_uppercase() + rest
}

fn unmapped(cx: &RuleContext<'_>, used: &NodeUse, who: Option<&PrincipalAccess>) -> FindingBuilder {
    let cluster = &cx.cluster.arn;
    let role = &used.role;
    // The entry is deleted first only if its replacement can be created.
    let create = |words: &str, first: Option<String>| match command::create_node_entry(
        cluster, role, used.kind,
    ) {
        Ok(create) => (words.to_owned(), first.into_iter().chain(create).collect()),
        Err(limit) => (instead_of_entry(&limit), Vec::new()),
    };
    let existence = who.map_or_else(
        || Existence::of(role, used.created_at, cx.fleet),
        |who| who.existence.clone(),
    );
    let (source, reason, (fix, commands)) = match who {
        _ if existence == Existence::Deleted => (
            Source::Iam,
            "the role no longer exists in IAM",
            (
                "Create the role again, then map it anew: an old entry does not work for it."
                    .to_owned(),
                Vec::new(),
            ),
        ),
        Some(who) if who.entry_is_stale() => (
            Source::Iam,
            "its entry belongs to a deleted role with the same name",
            create("Recreate the entry:", Some(command::delete_entry(cluster, &who.principal))),
        ),
        _ if !cx.access.mode.uses_aws_auth() => {
            (Source::AccessEntries, "it has no access entry", create("Create one:", None))
        }
        _ if cx.access.mode.uses_entries() => (
            Source::AwsAuth,
            "it has no working aws-auth row and no access entry",
            create("Create an entry, which no apply of aws-auth can erase:", None),
        ),
        _ => (
            Source::AwsAuth,
            "it has no working aws-auth row",
            (
                format!(
                    "Add {} to mapRoles, with {}. Do it in the code that owns aws-auth, or the \
                     next apply erases it.",
                    role.as_caller(),
                    username_and_groups(used.kind)
                ),
                Vec::new(),
            ),
        ),
    };
    FindingBuilder::new(
        format!("{used} cannot join the cluster as {}: {reason}", role.short()),
        fix,
    )
    .headline(match used.kind {
        NodeKind::Fargate => format!("No pod of {used} can start"),
        _ => format!("{} cannot join the cluster", capitalised(&used.to_string())),
    })
    .commands(commands)
    .note(source, format!("{role}: {reason}"))
}
