use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Grant, PrincipalAccess, Purpose, Via};
use crate::drift::declared::{Declared, Side};
use crate::model::{
    AccessEntry, AccessPolicy, DEFAULT_ROLE_NAME, EntryType, PolicyScope, Severity, Source,
};
use crate::parse::aws_auth::{DataKey, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "undeclared-access",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "Access that no code declares",
    finds: "A live row, account, entry or policy is in no declared source. Rows are checked only \
        if a source manages aws-auth, and entries only if one manages entries. High for an admin, \
        and for a self-managed node row that an apply will erase. Left out: what EKS and other AWS \
        services create for themselves, the auditor's own grant, and the cluster creator's entry \
        unless the code turns it off.",
    why: "Nobody reviewed it, and nothing will remove an entry when its user leaves. A row is \
        erased by the next apply, whoever relies on it.",
    fix: "Add it to the code, or remove it from the cluster.",
    needs: &[Source::Declared],
    uses: &[
        Source::AwsAuth,
        Source::AccessEntries,
        Source::NodeGroups,
        Source::FargateProfiles,
        Source::Capabilities,
    ],
    check,
};

/// The group that the shipped RBAC lets read aws-auth and RBAC, and nothing else.
const AUDITOR_GROUP: &str = "eks-access-auditor";

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(declared) = cx.declared else { return Vec::new() };
    let mut findings = Vec::new();
    if let Some(files) = declared.covering(Side::AwsAuth) {
        let rows = cx.access.principals().filter_map(|who| row(cx, declared, who));
        findings
            .extend(rows.chain(accounts(cx, declared)).map(|finding| absent_from(files, finding)));
    }
    if let Some(files) = declared.covering(Side::Entries) {
        let entries = cx.access.principals().flat_map(|who| entry(cx, declared, who));
        findings.extend(entries.map(|finding| absent_from(files, finding)));
    }
    findings
}

fn absent_from(files: &BTreeSet<String>, finding: FindingBuilder) -> FindingBuilder {
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    finding.note(Source::Declared, format!("not declared in {}", files.join(", ")))
}

fn row(cx: &RuleContext<'_>, declared: &Declared, who: &PrincipalAccess) -> Option<FindingBuilder> {
    let row: &Row = who.row.as_ref()?;
    let grant = Grant::from(row);
    let is_node = grant.is_for_nodes();
    let is_admin =
        Effective::new(&who.principal, Via::AwsAuth, grant.clone(), cx.access.rbac.as_ref())
            .is_admin();
    // eksctl adds the rows of its self-managed node groups without listing them.
    let is_implicit = is_node && declared.overwriters(DataKey::Roles).next().is_none();
    let is_expected = is_implicit || needs_no_declaration(cx, who, &grant);
    if declared.rows(&row.arn).next().is_some() || (is_expected && !is_admin) {
        return None;
    }
    let owner = declared.overwriters(row.key).next();
    let consequence = owner.map(|owner| format!("; the next apply of {} erases it", owner.label));
    let summary = format!(
        "{} has an {}aws-auth row that no source declares{}",
        who.principal.short(),
        if is_admin { "admin " } else { "" },
        consequence.unwrap_or_default()
    );
    let fix = format!("Add the row to the code that owns aws-auth, or remove it from {}.", row.key);
    let finding = FindingBuilder::new(summary, fix).about(&who.principal).tag("row");
    let is_at_risk = is_node && who.entry.is_none();
    Some(
        finding
            .severity_if(is_admin || is_at_risk, Severity::High)
            .evidence([cx.row_evidence(row)]),
    )
}

fn accounts(cx: &RuleContext<'_>, declared: &Declared) -> Vec<FindingBuilder> {
    let live = cx.access.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.accounts);
    let undeclared =
        live.filter(|row| !row.account.is_empty() && !declared.maps_account(&row.account));
    let key = DataKey::Accounts.as_str();
    let findings = undeclared.map(|row| {
        let account = &row.account;
        FindingBuilder::new(
            format!("Account {account} is in {key}, and no source declares it"),
            format!("Add it to the code that owns aws-auth, or remove it from {key}."),
        )
        .tag(format!("account {account}"))
        .evidence([cx.quoter.quote(key, row.span, None, format!("{key} lists {account}"))])
    });
    findings.collect()
}

fn entry(cx: &RuleContext<'_>, declared: &Declared, who: &PrincipalAccess) -> Vec<FindingBuilder> {
    let Some(entry) = &who.entry else { return Vec::new() };
    let (key, name, grant) = (who.principal.key(), who.principal.short(), Grant::from(entry));
    let live = || cx.both_sides(who).pop();
    let is_declared = declared.entries.contains_key(&key)
        || (declared.policies.contains_key(&key) && grant.groups.is_empty());
    if !is_declared {
        // Customers cannot make an entry for a service-linked role, or change one.
        if who.principal.is_service_linked()
            || (needs_no_declaration(cx, who, &grant) && !grant.is_admin_outright())
            || (declared.creator_is_admin && is_creator(cx, entry))
        {
            return Vec::new();
        }
        let admin = if who.is_admin() { "admin " } else { "" };
        let delete = command::delete_entry(&cx.cluster.arn, &who.principal);
        let finding = FindingBuilder::new(
            format!("{name} has an {admin}access entry that no source declares"),
            "Import the entry into the code that manages the others, or delete it:",
        )
        .commands([delete]);
        let finding = finding.about(&who.principal).tag("entry").evidence(live());
        return vec![finding.severity_if(who.is_admin(), Severity::High)];
    }
    let is_undeclared = |policy: &&AccessPolicy| {
        declared.policies_of(&key).all(|wanted| wanted.name != policy.name)
            && (who.purpose == Purpose::People || policy.is_cluster_admin())
    };
    let finding = |policy: &AccessPolicy| {
        let summary = format!("{name} has {policy}, which no source declares");
        FindingBuilder::new(
            summary,
            "Add the policy association to the code, or disassociate the policy.",
        )
        .about(&who.principal)
        .tag(&policy.name)
        .severity_if(policy.is_cluster_admin(), Severity::High)
        .evidence(live())
    };
    entry.policies.iter().filter(is_undeclared).map(finding).collect()
}

/// Whether AWS made the grant for itself, an unread source might show that it did, or it is the
/// auditor's own.
fn needs_no_declaration(cx: &RuleContext<'_>, who: &PrincipalAccess, grant: &Grant) -> bool {
    let cluster = cx.cluster;
    let key = who.principal.key();
    let auto_mode_role = cluster.details.value().and_then(|d| d.auto_mode_node_role.as_ref());
    let serves_managed_nodes = cx.access.node_uses.contains_key(&key)
        || auto_mode_role.is_some_and(|role| role.key() == key)
        || cluster.node_groups.known().is_err()
        || cluster.fargate_profiles.known().is_err();
    let is_standard = matches!(grant.entry_type, None | Some(EntryType::Standard));
    who.purpose == Purpose::Service
        || grant.entry_type == Some(EntryType::HyperpodLinux)
        || (serves_managed_nodes && (grant.is_for_nodes() || !is_standard))
        || (cluster.capability_roles.known().is_err()
            && grant.policies.iter().any(AccessPolicy::is_for_capability))
        || is_auditors(who, grant)
}

fn is_auditors(who: &PrincipalAccess, grant: &Grant) -> bool {
    let views_kube_system = |policy: &AccessPolicy| {
        policy.name == "AmazonEKSViewPolicy"
            && policy.scope == PolicyScope::Namespaces(["kube-system".to_owned()].into())
    };
    let is_named = who.principal.name.eq_ignore_ascii_case(DEFAULT_ROLE_NAME);
    (is_named || grant.groups.contains(AUDITOR_GROUP))
        && grant.groups.iter().all(|group| group == AUDITOR_GROUP)
        && grant.policies.iter().all(views_kube_system)
}

/// EKS does not mark the creator's entry. It is a plain admin entry, older than anyone else's, and
/// made with the cluster or with the entries that EKS makes when access entries are turned on.
fn is_creator(cx: &RuleContext<'_>, entry: &AccessEntry) -> bool {
    let Some(made) = entry.created_at else { return false };
    let is_near =
        |other: Timestamp| made.duration_since(other).abs() <= SignedDuration::from_mins(30);
    let others = |people: bool| {
        let of_kind =
            cx.access.principals().filter(move |who| (who.purpose == Purpose::People) == people);
        let entries = of_kind.filter_map(|who| who.entry.as_ref());
        entries
            .filter(|other| other.principal != entry.principal)
            .filter_map(|other| other.created_at)
    };
    let cluster_made = cx.cluster.details.value().and_then(|details| details.created_at);
    entry.groups.is_empty()
        && entry.policies == [AccessPolicy::cluster_admin()]
        && others(true).all(|other| other > made)
        && others(false).min().into_iter().chain(cluster_made).any(is_near)
}
