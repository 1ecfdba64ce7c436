//! Reports a cluster whose authentication mode is `API_AND_CONFIG_MAP`.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Via;
use crate::model::{Consequence, ControlArea, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "migration-unfinished",
    family: Family::Mode,
    kind: Kind::ClusterFault,
    severity: Severity::Low,
    consequence: Consequence::Migration,
    controls: &[ControlArea::AccessEntries],
    title: "Both aws-auth and access entries grant access",
    finds: "The authentication mode is `API_AND_CONFIG_MAP`. The finding says how many aws-auth \
        rows still grant access.",
    why: "With two sources, a review of either one is incomplete, and an entry silently overrides \
        a row.",
    fix: "Follow the steps that `migrate` prints.",
    needs: &[],
    uses: &[Source::AwsAuth, Source::AccessEntries],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    if cx.access.mode != Mode::ApiAndConfigMap {
        return Vec::new();
    }
    let count = cx.access.working().filter(|(_, access)| access.via == Via::AwsAuth).count();
    let rows = match (cx.access.complete(), count) {
        (Err(_), _) if cx.cluster.entries.live_or_copy().is_err() => {
            "access entries could not be read".to_owned()
        }
        (Err(_), _) => "aws-auth could not be read".to_owned(),
        (Ok(()), 0) => "no aws-auth row grants access, but a new one would".to_owned(),
        (Ok(()), 1) => "1 aws-auth row still grants access".to_owned(),
        (Ok(()), _) => format!("{count} aws-auth rows still grant access"),
    };
    let summary = format!("The move to access entries is unfinished: {rows}");
    let finding = FindingBuilder::new(summary, "See what is left to do:")
        .commands([command::migrate(&cx.cluster.arn)]);
    vec![finding.note(Source::Cluster, "the authentication mode is API_AND_CONFIG_MAP")]
}
