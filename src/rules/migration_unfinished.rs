use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Via;
use crate::model::{Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "migration-unfinished",
    family: Family::Mode,
    kind: Kind::ClusterFault,
    severity: Severity::Low,
    title: "Both sources grant access",
    finds: "The authentication mode is `API_AND_CONFIG_MAP`. The finding says how many aws-auth rows \
        still decide someone's access.",
    why: "With two sources, a review of either one is incomplete, and an entry silently overrides \
        a row.",
    fix: "Follow the steps that `migrate` prints.",
    needs: &[],
    uses: &[Source::AwsAuth, Source::AccessEntries],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    if cx.access.mode != Mode::ApiAndConfigMap {
        return Vec::new();
    }
    let live = cx.access.working().filter(|(_, access)| access.via == Via::AwsAuth).count();
    let rows = match (cx.access.complete(), live) {
        (Err(_), _) => "how many aws-auth rows are still live is unknown".to_owned(),
        (Ok(()), 1) => "1 aws-auth row is still live".to_owned(),
        (Ok(()), _) => format!("{live} aws-auth rows are still live"),
    };
    let summary = format!("The move to access entries is unfinished: {rows}");
    let finding = FindingBuilder::new(summary, "See what is left to do:")
        .commands([command::migrate(&cx.cluster.arn)]);
    vec![finding.note(Source::Cluster, "the authentication mode is API_AND_CONFIG_MAP")]
}
