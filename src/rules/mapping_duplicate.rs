//! Reports an ARN that has more than one row in aws-auth.

use std::collections::{BTreeMap, BTreeSet};

use super::{Family, FindingBuilder, Kind, Rule, RuleContext, mapping_never_matches};
use crate::access::{Grant, MASTERS, caller_of};
use crate::model::{Confidence, Consequence, ControlArea, Principal, Severity, Source};
use crate::parse::aws_auth::{AwsAuth, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mapping-duplicate",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::LeastPrivilege],
    title: "One ARN has several rows",
    finds: "An ARN appears in more than one row, ignoring case. The last row in `mapRoles` wins, \
        or the last in `mapUsers` if `mapRoles` has none. The finding is low if the rows agree, \
        and critical if another row overrides a node row.",
    why: "Rows never merge. A narrower row added below an admin row takes admin away.",
    fix: "Merge the rows into one. A node role keeps only its node row.",
    needs: &[Source::AwsAuth],
    uses: &[],
    uses_service_accounts: false,
    check,
};

const IGNORED_SHOWN: usize = 4;

/// The rows of one ARN that has several.
struct Repeated<'a> {
    winner: &'a Row,
    ignored: Vec<&'a Row>,
}

impl Repeated<'_> {
    fn agree(&self) -> bool {
        let winner = Grant::from(self.winner);
        self.ignored.iter().all(|row| Grant::from(*row) == winner)
    }
}

fn repeated(aws_auth: &AwsAuth) -> impl Iterator<Item = (String, Repeated<'_>)> {
    let mut by_arn = BTreeMap::<_, Vec<_>>::new();
    for row in aws_auth.users.iter().chain(&aws_auth.roles).filter(|row| caller_of(row).is_some()) {
        by_arn.entry(row.arn.to_lowercase()).or_default().push(row);
    }
    by_arn.into_iter().filter_map(|(arn, mut ignored)| {
        let winner = ignored.pop()?;
        (!ignored.is_empty()).then_some((arn, Repeated { winner, ignored }))
    })
}

/// Returns the ARNs, in lower case, whose rows disagree.
pub(super) fn conflicting(aws_auth: &AwsAuth) -> impl Iterator<Item = String> {
    repeated(aws_auth).filter(|(_, rows)| !rows.agree()).map(|(arn, _)| arn)
}

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(aws_auth) = cx.access.live_aws_auth() else { return Vec::new() };
    let malformed = aws_auth.problems.iter().filter_map(|problem| problem.arn.as_deref());
    let malformed: BTreeSet<_> = malformed.map(str::to_lowercase).collect();
    let unmatchable = mapping_never_matches::unmatchable_rows(cx);
    repeated(aws_auth)
        .filter(|(arn, _)| !unmatchable.contains_key(arn))
        .filter(|(arn, rows)| !(rows.agree() && malformed.contains(arn)))
        .map(|(_, rows)| finding(cx, &rows))
        .collect()
}

fn finding(cx: &RuleContext<'_>, rows: &Repeated<'_>) -> FindingBuilder {
    let Repeated { winner, ignored } = rows;
    let is_admin = |row: &Row| Grant::from(row).is_admin_outright();
    let for_nodes = |row: &Row| Grant::from(row).admits_nodes();
    let has_node_row = ignored.iter().chain([winner]).any(|row| for_nodes(row));
    // The rows cut nodes off only if the role has no entry and its winning row works. Other rules
    // report the remaining cases.
    let is_in_effect = |role: &Principal| {
        cx.access.get(&role.key()).is_some_and(|who| who.entry.is_none() && who.effective.is_some())
    };
    let is_lost = |row: &&Row| {
        Grant::from(*row).node_type().is_some_and(|kind| !Grant::from(*winner).serves(&kind))
    };
    let loses_node_row = ignored.iter().any(is_lost);
    let cuts_off_nodes = loses_node_row
        && caller_of(winner).is_some_and(|role| is_in_effect(&role) && cx.is_unmanaged(&role));
    let outcome = if rows.agree() {
        "they agree".to_owned()
    } else if cuts_off_nodes {
        format!("the last in {} wins, so nodes with this role lose their identity", winner.key)
    } else if ignored.iter().any(|row| is_admin(row)) && !is_admin(winner) {
        format!("the last in {} wins and drops {MASTERS}", winner.key)
    } else {
        format!("the last in {} wins, and the others are ignored", winner.key)
    };
    let summary = format!("{} has {} rows; {outcome}", winner.arn, ignored.len() + 1);
    let shown = ignored.iter().take(IGNORED_SHOWN).chain([winner]);
    let fix = if for_nodes(winner) && loses_node_row {
        "One row must serve every kind of node that has the role. Put a Windows row \
            last; give Fargate and hybrid nodes roles of their own."
    } else if has_node_row && !rows.agree() {
        "Keep only the node row, and give whatever needs the other a role of its own."
    } else {
        "Merge the rows into one with all the intended groups."
    };
    FindingBuilder::new(summary, fix)
        .cutting_off_nodes(cx, cuts_off_nodes.then_some(Confidence::Medium))
        .about(&winner.arn)
        .severity_if(rows.agree(), Severity::Low)
        .evidence(shown.map(|row| cx.row_evidence(row)))
}
