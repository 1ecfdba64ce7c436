//! Reports aws-auth rows whose ARN no caller can have.

use std::collections::BTreeMap;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Existence, Grant, caller_of, winning_rows};
use crate::model::{
    Cluster, Confidence, Consequence, ControlArea, Principal, PrincipalKind, Severity, Source,
};
use crate::parse::aws_auth::Row;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mapping-never-matches",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "No caller can match a row",
    finds: "A row has an ARN that the authenticator never sees: a role with its path, an STS \
        session, an instance profile, an IAM group, another service, a wildcard, a placeholder, \
        another partition, or a user with the wrong path. The rule skips the second row that EKS \
        adds for a managed node role with a path. The finding is critical for a node row, unless \
        another grant lets those nodes join.",
    why: "The row appears to grant access but does not. If someone later corrects the ARN, the \
        grant takes effect.",
    fix: "Use the ARN that the finding gives, or remove the row.",
    needs: &[Source::AwsAuth],
    uses: &[Source::AccessEntries, Source::NodeGroups, Source::FargateProfiles, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let finding = |arn: String, row: &Row, mismatch: Mismatch| {
        let cuts_off_nodes = cuts_off_nodes(cx, row, &mismatch);
        let fix = match mismatch.working_arn {
            Some(working) if cx.access.get(&working.key()).is_some_and(|who| who.row.is_some()) => {
                format!("Remove the row: {working} has one that works.")
            }
            Some(working) => format!("Change the ARN to {working}, or remove the row."),
            None => format!("{}, or remove the row.", mismatch.advice),
        };
        let effect = if cuts_off_nodes { ", so its nodes cannot join" } else { "" };
        let summary = format!("No caller can match {}: {}{effect}", row.arn, mismatch.reason);
        FindingBuilder::new(summary, fix)
            .cutting_off_nodes(cx, cuts_off_nodes.then_some(Confidence::Medium))
            .about(&row.arn)
            .tag(arn)
            .evidence([cx.row_evidence(row)])
    };
    unmatchable_rows(cx)
        .into_iter()
        .map(|(arn, (row, mismatch))| finding(arn, row, mismatch))
        .collect()
}

fn cuts_off_nodes(cx: &RuleContext<'_>, row: &Row, mismatch: &Mismatch) -> bool {
    // An instance profile usually has the same name as its role.
    let profile = row.arn.replacen(":instance-profile/", ":role/", 1).parse().ok();
    Grant::from(row).is_for_nodes()
        && match mismatch.working_arn.as_ref().or(profile.as_ref()) {
            Some(role) => cx.lacks_node_grant(role),
            // The row's role is unknown. If other node rows work, this one is probably a leftover.
            None => {
                cx.access.complete().is_ok()
                    && cx.access.node_uses.is_empty()
                    && !cx.access.working().any(|(_, access)| access.grant.admits_nodes())
            }
        }
}

/// Why no caller matches a row, and how to correct the row.
pub(super) struct Mismatch {
    reason: &'static str,
    working_arn: Option<Principal>,
    /// The fix to suggest if there is no `working_arn`.
    advice: &'static str,
}

/// Returns the rows that no caller can match, keyed by their ARN in lower case.
pub(super) fn unmatchable_rows<'a>(cx: &RuleContext<'a>) -> BTreeMap<String, (&'a Row, Mismatch)> {
    let Some(aws_auth) = cx.access.live_aws_auth() else { return BTreeMap::new() };
    let working = winning_rows(aws_auth);
    let Cluster { node_groups, fargate_profiles, entries, .. } = cx.cluster;
    // While a source is unread, a node row with a path may be the second row that EKS adds.
    let uses_unread =
        node_groups.live_or_copy().is_err() || fargate_profiles.live_or_copy().is_err();
    let is_second_node_row = |row: &Row| {
        let Ok(role) = row.arn.parse::<Principal>() else { return false };
        let is_mapped = working.contains_key(&role.key())
            || cx.access.get(&role.key()).is_some()
            || entries.live_or_copy().is_err();
        is_mapped
            && (cx.access.is_second_row_with_path(row)
                || (uses_unread && Grant::from(row).is_for_nodes()))
    };
    let unmatchable = aws_auth.rows().filter_map(|row| {
        let mismatch = match caller_of(row) {
            Some(caller) if cx.access.is_out_of_reach(&caller) => Mismatch {
                reason: "the cluster is in another partition",
                working_arn: Some(Principal {
                    partition: cx.cluster.arn.partition.clone(),
                    ..caller
                }),
                advice: "",
            },
            Some(caller) => wrong_user_path(cx, &caller)?,
            None if is_second_node_row(row) => return None,
            None => diagnose(&row.arn),
        };
        Some((row.arn.to_lowercase(), (row, mismatch)))
    });
    unmatchable.collect()
}

fn wrong_user_path(cx: &RuleContext<'_>, caller: &Principal) -> Option<Mismatch> {
    let Existence::Exists(real) = Existence::of(caller, None, cx.fleet) else { return None };
    (caller.kind == PrincipalKind::User && real.arn.key() != caller.key()).then_some(Mismatch {
        reason: "a user's ARN keeps its path, and this user has a different path in IAM",
        working_arn: Some(real.arn),
        advice: "",
    })
}

/// Explains why the authenticator never sees this ARN.
fn diagnose(arn: &str) -> Mismatch {
    let mismatch = |reason, advice| Mismatch { reason, working_arn: None, advice };
    let repaired = |reason, arn: String| Mismatch {
        working_arn: arn.parse().ok().map(|principal: Principal| principal.as_caller()),
        ..mismatch(reason, "Write it as arn:PARTITION:iam::ACCOUNT:role/NAME")
    };
    if arn.parse::<Principal>().is_ok() {
        return repaired("the authenticator sees a role without its path", arn.to_owned());
    }
    if arn.contains(['$', '{', '<', '%']) || !arn.contains(':') {
        return mismatch(
            "it is a placeholder, or no ARN at all",
            "Put the role's or user's ARN here",
        );
    }
    if arn.contains(['*', '?']) {
        return mismatch(
            "ARNs are compared whole, without wildcards",
            "Map each role by its full name",
        );
    }
    if arn.trim() != arn {
        return repaired("it has white space around it", arn.trim().to_owned());
    }
    let fields: Vec<_> = arn.split(':').filter(|field| !field.is_empty()).collect();
    let ["arn", partition, service @ ("iam" | "sts"), .., account, resource] = fields[..] else {
        return mismatch("it is not the ARN of an IAM role or user", "Map an IAM role or user");
    };
    let iam = |resource: &str| format!("arn:{partition}:iam::{account}:{resource}");
    match resource.split('/').collect::<Vec<_>>()[..] {
        ["assumed-role", role, ..] => repaired(
            "it names an STS session, and sessions match by role",
            iam(&format!("role/{role}")),
        ),
        ["instance-profile", ..] => {
            mismatch("it names an instance profile", "Map the role inside the instance profile")
        }
        ["group", ..] => mismatch(
            "IAM groups cannot be mapped",
            "Map a role that the group's members can assume, or each user",
        ),
        _ if service == "sts" => {
            repaired("roles and users are named by IAM, not STS", iam(resource))
        }
        _ => repaired("the ARN is malformed", iam(resource)),
    }
}
