use std::collections::{BTreeMap, BTreeSet};

use super::{
    Family, FindingBuilder, Kind, Rule, RuleContext, mapping_duplicate, mapping_never_matches,
};
use crate::model::{Severity, Source};
use crate::parse::aws_auth::{Loss, Problem};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "mapping-malformed",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    title: "Part of aws-auth is silently lost",
    finds: "Text that the authenticator skips or may misread: unknown, misspelt, repeated or \
        odd-cased keys, values of the wrong type, a second document, a role under `mapUsers`.",
    why: "Nothing reports the loss, so a principal gets less than the author meant. Hosted EKS is \
        reported to refuse odd-cased keys that the open-source authenticator accepts.",
    fix: "Correct the text at the place given.",
    needs: &[Source::AwsAuth],
    uses: &[],
    check,
};

const PLACES_SHOWN: usize = 5;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(aws_auth) = cx.access.live_aws_auth() else { return Vec::new() };
    // One rule speaks for a row, and these two have the worse news.
    let dead = mapping_never_matches::dead_rows(cx).into_keys();
    let spoken_for: BTreeSet<_> = dead.chain(mapping_duplicate::contested(aws_auth)).collect();
    let mut by_row = BTreeMap::<_, Vec<&Problem>>::new();
    for problem in aws_auth.problems.iter().filter(|problem| problem.loss == Loss::Part) {
        let tag = match problem.arn.as_deref().map(str::to_lowercase) {
            Some(arn) if spoken_for.contains(&arn) => continue,
            Some(arn) => arn,
            None => format!("{}:{}", problem.data_key, problem.tag),
        };
        by_row.entry(tag).or_default().push(problem);
    }
    by_row.into_iter().filter_map(|(tag, problems)| finding(cx, tag, &problems)).collect()
}

fn finding(cx: &RuleContext<'_>, tag: String, problems: &[&Problem]) -> Option<FindingBuilder> {
    let (first, others) = problems.split_first()?;
    let more =
        if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    let places = problems.iter().take(PLACES_SHOWN);
    let finding =
        FindingBuilder::new(format!("In {}: {}{more}", first.data_key, first.message), &first.fix)
            .tag(tag)
            .evidence(places.map(|problem| cx.quoter.quote_problem(problem, 0)));
    Some(match &first.arn {
        Some(arn) => finding.about(arn),
        None => finding,
    })
}
