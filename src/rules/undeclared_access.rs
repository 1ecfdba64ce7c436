//! Reports the rows, accounts, access entries and policies that no declared source has.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Grant, PrincipalAccess, Purpose, StandardGrant, Via};
use crate::drift::declared::{Declared, Side};
use crate::model::{
    AccessEntry, AccessPolicy, Cluster, Consequence, ControlArea, Severity, Source,
};
use crate::parse::aws_auth::{DataKey, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "undeclared-access",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::LeastPrivilege, ControlArea::Changes],
    title: "Access that no code declares",
    finds: "A live row, account, entry or policy is in no declared source. Rows are checked only \
        if a source manages aws-auth, and entries only if a source manages entries. The finding \
        is high for an admin, and for a self-managed node row that an apply will erase. The rule \
        skips the standard grants that EKS, other AWS services and eksctl create for nodes and \
        for themselves, and the auditor's own grant. It also skips the cluster creator's entry, \
        unless the code turns that entry off. The fix has no command if a file that was skipped, \
        superseded or refused may declare the access.",
    why: "Nobody reviewed the access. An undeclared entry stays when its user leaves. An \
        undeclared row is erased by the next apply, even if someone relies on it.",
    fix: "Add the access to the code, or remove it from the cluster.",
    needs: &[Source::Declared],
    uses: &[
        Source::AwsAuth,
        Source::AccessEntries,
        Source::NodeGroups,
        Source::FargateProfiles,
        Source::Capabilities,
    ],
    uses_service_accounts: false,
    check,
};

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
    finding.note(Source::Declared, format!("not declared in {}", files.iter().join(", ")))
}

fn row(cx: &RuleContext<'_>, declared: &Declared, who: &PrincipalAccess) -> Option<FindingBuilder> {
    let row: &Row = who.row.as_ref()?;
    let grant = Grant::from(row);
    let is_node = grant.is_for_nodes();
    let is_admin =
        Effective::new(&who.principal, Via::AwsAuth, grant.clone(), cx.access.rbac.as_ref())
            .is_admin();
    // eksctl and Cluster API add the rows of their self-managed nodes without listing them.
    let is_implicit = is_node
        && StandardGrant::Node.covers(&who.principal, &grant)
        && declared.overwriters(DataKey::Roles).next().is_none();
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
            .consequence_if(is_at_risk && owner.is_some(), Consequence::PendingOutage)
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
    let key = who.principal.key();
    let name = who.principal.short();
    let grant = Grant::from(entry);
    let live = || cx.both_sides(who).pop();
    if !is_declared(declared, entry) {
        if !is_unexpected(cx, declared, who) {
            return Vec::new();
        }
        let admin = if who.is_admin() { "admin " } else { "" };
        let summary = format!("{name} has an {admin}access entry that no source declares");
        let import = "Import the entry into the code that manages the others";
        let doubt = declared.doubts.about(&who.principal, None);
        let finding = match (harm_of_deleting(cx, declared, who), doubt) {
            (Some(harm), _) => {
                FindingBuilder::new(summary, format!("{import}. Deleting it would {harm}."))
            }
            (None, Some(doubt)) => FindingBuilder::new(summary, check_first(doubt, import)),
            (None, None) => FindingBuilder::new(summary, format!("{import}, or delete it:"))
                .commands([command::delete_entry(&cx.cluster.arn, &who.principal)]),
        };
        let finding = finding.about(&who.principal).tag("entry").evidence(live());
        return vec![finding.severity_if(who.is_admin(), Severity::High)];
    }
    let standard = who.standard.or(grant.is_for_nodes().then_some(StandardGrant::Node));
    let is_undeclared = |policy: &&AccessPolicy| {
        declared.policies_of(&key).all(|wanted| wanted.name != policy.name)
            && !standard.is_some_and(|standard| standard.has_policy(policy) || !policy.is_known())
    };
    let finding = |policy: &AccessPolicy| {
        let summary = format!("{name} has {policy}, which no source declares");
        let add = "Add the policy association to the code";
        let doubt = declared.doubts.about(&who.principal, Some(policy));
        let fix = match doubt {
            Some(doubt) => check_first(doubt, add),
            None => format!("{add}, or disassociate the policy."),
        };
        FindingBuilder::new(summary, fix)
            .commands(
                // Another admin must remain, as for the deletion of an entry.
                (doubt.is_none() && harm_of_deleting(cx, declared, who).is_none())
                    .then(|| command::disassociate(&cx.cluster.arn, &entry.principal, policy)),
            )
            .about(&who.principal)
            .tag(&policy.name)
            .severity_if(policy.is_cluster_admin(), Severity::High)
            .evidence(live())
    };
    entry.policies.iter().filter(is_undeclared).map(finding).collect()
}

fn check_first(doubt: &str, advice: &str) -> String {
    format!("{advice}, unless your code already has it. Check this before you remove it: {doubt}.")
}

fn is_declared(declared: &Declared, entry: &AccessEntry) -> bool {
    let key = entry.principal.key();
    declared.entries.contains_key(&key)
        || (declared.policies.contains_key(&key) && entry.groups.is_empty())
}

/// Whether the principal has an entry that is undeclared and that nothing else explains.
fn is_unexpected(cx: &RuleContext<'_>, declared: &Declared, who: &PrincipalAccess) -> bool {
    who.entry.as_ref().is_some_and(|entry| {
        let grant = Grant::from(entry);
        !(is_declared(declared, entry)
            || declared.may_imply(&who.principal, &grant)
            || needs_no_declaration(cx, who, &grant)
            || (declared.expects_creators_entry() && is_creator(cx, entry)))
    })
}

/// Says what would break if the principal's entry were deleted. The fix offers to delete the entry
/// only if nothing would.
fn harm_of_deleting(
    cx: &RuleContext<'_>,
    declared: &Declared,
    who: &PrincipalAccess,
) -> Option<String> {
    // A user may run the commands of every finding, so any undeclared admin entry or policy may be
    // removed too. The cluster's creator does not count, because it may be a role that nobody uses.
    let is_staying_admin = |other: &PrincipalAccess| {
        let key = other.principal.key();
        let stays = |policy: &AccessPolicy| {
            !policy.is_cluster_admin()
                || declared.policies_of(&key).any(|it| it.name == policy.name)
        };
        let is_wanted =
            |entry: &AccessEntry| is_declared(declared, entry) && entry.policies.iter().all(stays);
        other.purpose == Purpose::People
            && other.is_admin()
            && other.entry.as_ref().is_none_or(is_wanted)
    };
    match (who.purpose, who.row_grant()) {
        _ if who.effective.as_ref().is_none_or(|access| access.via != Via::AccessEntry) => None,
        (Purpose::Node, _) => Some("cut off any nodes that use the role".to_owned()),
        (Purpose::Service, _) => Some("cut off the AWS service that uses the role".to_owned()),
        _ if who.standard == Some(StandardGrant::Auditor) => Some("cut off the auditor".to_owned()),
        (_, Some(row)) => Some(format!("make its aws-auth row apply again ({row})")),
        _ if cx.access.complete().is_err() => {
            Some("make any aws-auth row that it has apply again".to_owned())
        }
        _ if who.is_admin() && !cx.access.principals().any(is_staying_admin) => {
            Some("leave no admin that the code declares".to_owned())
        }
        _ => None,
    }
}

/// Whether the grant is a standard one, or an unread source might show that it is.
fn needs_no_declaration(cx: &RuleContext<'_>, who: &PrincipalAccess, grant: &Grant) -> bool {
    let Cluster { node_groups, fargate_profiles, capability_roles, .. } = cx.cluster;
    let may_be_node =
        node_groups.live_or_copy().is_err() || fargate_profiles.live_or_copy().is_err();
    let may_be_capability = capability_roles.live_or_copy().is_err()
        && grant.policies.iter().any(AccessPolicy::is_for_capability);
    // AWS may give its nodes and services policies that are newer than this release, so unknown
    // policies are ignored for them.
    let policies = grant.policies.iter().filter(|policy| policy.is_known()).cloned().collect();
    let is_aws = who.standard != Some(StandardGrant::Auditor);
    who.is_standard(grant)
        || (is_aws && who.is_standard(&Grant { policies, ..grant.clone() }))
        || cx.access.is_like_auditors(&who.principal, grant)
        || (may_be_node && StandardGrant::Node.covers(&who.principal, grant))
        || (may_be_capability && StandardGrant::Capability.covers(&who.principal, grant))
}

fn is_creator(cx: &RuleContext<'_>, entry: &AccessEntry) -> bool {
    let entries = |of_people: bool| {
        let all = cx.access.principals();
        let of_kind = all.filter(move |who| (who.purpose == Purpose::People) == of_people);
        of_kind.filter_map(|who| who.entry.as_ref())
    };
    let cluster_made = cx.cluster.details.value().and_then(|details| details.created_at);
    entry.seems_made_for_creator(cluster_made, entries(true), entries(false))
}
