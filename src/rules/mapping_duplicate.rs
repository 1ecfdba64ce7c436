use std::collections::{BTreeMap, BTreeSet};

use super::{Family, FindingBuilder, Kind, Rule, RuleContext, mapping_never_matches};
use crate::access::{Grant, MASTERS, caller_of};
use crate::model::{Severity, Source};
use crate::parse::aws_auth::{AwsAuth, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mapping-duplicate",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "One ARN has several rows",
    finds: "An ARN appears more than once, in any case. The last row of `mapRoles` wins, else the \
        last of `mapUsers`. Low if the rows agree.",
    why: "Rows never merge. A narrower row added below an admin row takes admin away.",
    fix: "Merge the rows into one.",
    needs: &[Source::AwsAuth],
    uses: &[],
    check,
};

const LOSERS_SHOWN: usize = 4;

struct Repeated<'a> {
    winner: &'a Row,
    losers: Vec<&'a Row>,
}

impl Repeated<'_> {
    fn agree(&self) -> bool {
        let winner = Grant::from(self.winner);
        self.losers.iter().all(|row| Grant::from(*row) == winner)
    }
}

fn repeated(aws_auth: &AwsAuth) -> impl Iterator<Item = (String, Repeated<'_>)> {
    let mut by_arn = BTreeMap::<_, Vec<_>>::new();
    for row in aws_auth.users.iter().chain(&aws_auth.roles).filter(|row| caller_of(row).is_some()) {
        by_arn.entry(row.arn.to_lowercase()).or_default().push(row);
    }
    by_arn.into_iter().filter_map(|(arn, mut losers)| {
        let winner = losers.pop()?;
        (!losers.is_empty()).then_some((arn, Repeated { winner, losers }))
    })
}

/// The ARNs, in lower case, whose rows disagree.
pub(super) fn contested(aws_auth: &AwsAuth) -> impl Iterator<Item = String> {
    repeated(aws_auth).filter(|(_, rows)| !rows.agree()).map(|(arn, _)| arn)
}

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(aws_auth) = cx.access.live_aws_auth() else { return Vec::new() };
    let malformed = aws_auth.problems.iter().filter_map(|problem| problem.arn.as_deref());
    let malformed: BTreeSet<_> = malformed.map(str::to_lowercase).collect();
    let dead = mapping_never_matches::dead_rows(cx);
    repeated(aws_auth)
        .filter(|(arn, _)| !dead.contains_key(arn))
        .filter(|(arn, rows)| !(rows.agree() && malformed.contains(arn)))
        .map(|(_, rows)| finding(cx, &rows))
        .collect()
}

fn finding(cx: &RuleContext<'_>, rows: &Repeated<'_>) -> FindingBuilder {
    let Repeated { winner, losers } = rows;
    let is_admin = |row: &Row| Grant::from(row).is_admin_outright();
    let outcome = if rows.agree() {
        "they agree".to_owned()
    } else if losers.iter().any(|row| is_admin(row)) && !is_admin(winner) {
        format!("the last in {} wins and drops {MASTERS}", winner.key)
    } else {
        format!("the last in {} wins, and the others count for nothing", winner.key)
    };
    let summary = format!("{} has {} rows; {outcome}", winner.arn, losers.len() + 1);
    let shown = losers.iter().take(LOSERS_SHOWN).chain([winner]);
    FindingBuilder::new(summary, "Merge the rows into one that has every group you mean.")
        .about(&winner.arn)
        .severity_if(rows.agree(), Severity::Low)
        .evidence(shown.map(|row| cx.row_evidence(row)))
}
