//! Reports the mappings that are left in aws-auth after the move to `API` mode.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Consequence, ControlArea, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "inert-aws-auth",
    family: Family::Mode,
    kind: Kind::ClusterFault,
    severity: Severity::Info,
    consequence: Consequence::Migration,
    controls: &[ControlArea::AccessEntries, ControlArea::UnusedAccess],
    title: "aws-auth has rows that EKS ignores",
    finds: "The authentication mode is `API`, and aws-auth still holds rows or accounts.",
    why: "EKS ignores the rows, but people and scanners read them as access, and people edit them \
        expecting an effect.",
    fix: "Delete the ConfigMap, and remove it from the code that applies it.",
    needs: &[Source::AwsAuth],
    uses: &[],
    uses_service_accounts: false,
    check,
};

const ROWS_SHOWN: usize = 3;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let (Mode::Api, Ok(aws_auth)) = (cx.access.mode, &cx.access.aws_auth) else {
        return Vec::new();
    };
    let mappings = match aws_auth.rows().count() + aws_auth.accounts.len() {
        0 => return Vec::new(),
        1 => "1 mapping".to_owned(),
        count => format!("{count} mappings"),
    };
    let delete =
        command::kubectl(&cx.cluster.arn, "delete configmap aws-auth --namespace kube-system");
    let finding = FindingBuilder::new(
        format!("aws-auth still holds {mappings}, which EKS ignores in API mode"),
        "Remove aws-auth from the code that applies it, then delete it:",
    )
    .commands([delete]);
    let rows = aws_auth.rows().take(ROWS_SHOWN).map(|row| cx.row_evidence(row));
    vec![finding.note(Source::Cluster, "the authentication mode is API").evidence(rows)]
}
