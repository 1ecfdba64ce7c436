//! Reports text in aws-auth that the authenticator skips or may misread.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Family, FindingBuilder, Kind, Rule, RuleContext, mapping_duplicate, mapping_never_matches,
};
use crate::access::{Grant, MASTERS, Purpose, caller_of};
use crate::model::{
    Confidence, Consequence, ControlArea, Principal, PrincipalKey, Severity, Source,
};
use crate::parse::aws_auth::{AwsAuth, Loss, Problem, Row};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mapping-malformed",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "Part of aws-auth is silently ignored",
    finds: "aws-auth has text that the authenticator skips or may misread: a key that is unknown, \
        misspelt, repeated or wrongly capitalised, a value of the wrong type, a second YAML \
        document, or a role under `mapUsers`. The finding is critical if a node row is lost, and \
        high if the only admin row is lost. It is low for a row that only lacks a username.",
    why: "A principal gets less access than intended, and nothing reports an error. Users have \
        also reported that EKS refuses wrongly capitalised keys that the open-source \
        authenticator accepts.",
    fix: "Correct the text at the line and column given.",
    needs: &[Source::AwsAuth],
    uses: &[],
    uses_service_accounts: false,
    check,
};

const PROBLEMS_SHOWN: usize = 5;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(aws_auth) = cx.access.live_aws_auth().filter(|aws_auth| !aws_auth.problems.is_empty())
    else {
        return Vec::new();
    };
    // A row gets only one finding, and those of `mapping-never-matches` and `mapping-duplicate`
    // matter more.
    let unmatchable = mapping_never_matches::unmatchable_rows(cx).into_keys();
    let reported: BTreeSet<_> =
        unmatchable.chain(mapping_duplicate::conflicting(aws_auth)).collect();
    let mut by_row = BTreeMap::<_, Vec<&Problem>>::new();
    for problem in aws_auth.problems.iter().filter(|problem| problem.loss != Loss::WholeKey) {
        let tag = match problem.arn.as_deref().map(str::to_lowercase) {
            Some(arn) if reported.contains(&arn) && problem.lost.is_empty() => continue,
            Some(arn) => arn,
            None => format!("{}:{}", problem.data_key, problem.tag),
        };
        by_row.entry(tag).or_default().push(problem);
    }
    let admins = Admins::of(cx, aws_auth);
    by_row.into_iter().filter_map(|(tag, problems)| finding(cx, &admins, tag, &problems)).collect()
}

fn finding(
    cx: &RuleContext<'_>,
    admins: &Admins<'_>,
    tag: String,
    problems: &[&Problem],
) -> Option<FindingBuilder> {
    let (first, others) = problems.split_first()?;
    let more =
        if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    let shown = problems.iter().take(PROBLEMS_SHOWN);
    let lost = problems.iter().flat_map(|problem| &problem.lost);
    let lost_admin = problems.iter().find_map(|problem| admins.lost_to(problem));
    let mut nodes = lost.filter(|row| Grant::from(*row).is_for_nodes()).filter_map(caller_of);
    let cut_off = nodes.find(|role| cx.lacks_node_grant(role));
    let nodes =
        cut_off.as_ref().map(|role| format!(" Nodes that run as {} cannot join.", role.short()));
    let effect = nodes.or_else(|| Some(format!(" {} is not admin.", lost_admin.as_ref()?.short())));
    let summary =
        format!("In {}: {}{more}{}", first.data_key, first.message, effect.unwrap_or_default());
    let finding = FindingBuilder::new(summary, &first.fix)
        .severity_if(problems.iter().all(|problem| problem.is_missing_username()), Severity::Low)
        .severity_if(lost_admin.is_some() && admins.working.is_empty(), Severity::High)
        .consequence_if(lost_admin.is_some() && admins.working.is_empty(), Consequence::Outage)
        .cutting_off_nodes(cx, cut_off.map(|_| Confidence::Medium))
        .tag(tag)
        .evidence(shown.map(|problem| cx.quoter.quote_problem(problem, 0)));
    Some(match &first.arn {
        Some(arn) => finding.about(arn),
        None => finding,
    })
}

/// The people who are admin, and the rows that were probably meant to grant admin.
struct Admins<'a> {
    working: BTreeSet<PrincipalKey>,
    /// The rows that load with no group although their text has `system:masters`, keyed by ARN.
    intended: BTreeMap<&'a str, &'a Row>,
}

impl<'a> Admins<'a> {
    fn of(cx: &RuleContext<'_>, aws_auth: &'a AwsAuth) -> Self {
        let mut mentions = BTreeSet::new();
        for (key, text) in cx.live_config_map().into_iter().flat_map(|map| &map.data) {
            let code = text.lines().map(|line| line.split('#').next().unwrap_or_default());
            let lines = (1..).zip(code).filter(|(_, code)| code.contains(MASTERS));
            mentions.extend(lines.map(|(line, _)| (key.as_str(), line)));
        }
        let is_intended = |row: &&Row| {
            let key = row.key.as_str();
            let lines = &row.lines;
            let next = mentions.range((key, *lines.start())..).next();
            row.groups.is_empty() && next.is_some_and(|mention| *mention <= (key, *lines.end()))
        };
        let people = cx.access.principals().filter(|who| who.purpose == Purpose::People);
        Self {
            working: people.filter(|who| who.is_admin()).map(|who| who.principal.key()).collect(),
            intended: aws_auth.rows().filter(is_intended).map(|row| (&*row.arn, row)).collect(),
        }
    }

    /// Returns a principal that would be admin without this problem.
    fn lost_to(&self, problem: &Problem) -> Option<Principal> {
        let loaded = problem.arn.as_deref().filter(|_| !problem.is_missing_username());
        let loaded = loaded.and_then(|arn| self.intended.get(arn).copied());
        let lost = problem.lost.iter().filter(|row| Grant::from(*row).is_admin_outright());
        lost.chain(loaded).filter_map(caller_of).find(|who| !self.working.contains(&who.key()))
    }
}
