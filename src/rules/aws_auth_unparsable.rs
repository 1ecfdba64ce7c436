//! Reports a key of aws-auth from which the authenticator loads nothing.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Consequence, ControlArea, Severity, Source};
use crate::parse::aws_auth::Loss;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "aws-auth-unparsable",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Critical,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "An aws-auth key cannot be parsed",
    finds: "`mapRoles`, `mapUsers` or `mapAccounts` holds text that was meant as rows, and none \
        of the rows loads, or the name of the key is misspelt. The rule does not report an empty \
        list, null, or a key that has only comments.",
    why: "Kubernetes accepts any text. The authenticator then drops the whole key, without keeping \
        the last good version: everyone in it is locked out, nodes included, and EKS can no longer \
        add node groups.",
    fix: "Correct the text at the line and column given. Run `lint` before applying.",
    needs: &[Source::AwsAuth],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let problems = cx.access.problems();
    let findings = problems.filter(|problem| problem.loss == Loss::WholeKey).map(|problem| {
        let key = &problem.data_key;
        let span = problem.span;
        let evidence = cx.quoter.quote_problem(problem, 2);
        let (line, column) =
            evidence.excerpt.as_ref().map_or((span.line, span.column), |at| (at.line, at.column));
        let summary =
            format!("{} (line {line}, column {column})", problem.message.trim_end_matches('.'));
        let headline = format!("aws-auth cannot be parsed, so everyone in {key} is locked out");
        FindingBuilder::new(summary, &problem.fix).headline(headline).tag(key).evidence([evidence])
    });
    findings.collect()
}
