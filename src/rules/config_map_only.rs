use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "config-map-only",
    family: Family::Mode,
    kind: Kind::ClusterFault,
    severity: Severity::Medium,
    title: "The cluster uses only aws-auth",
    finds: "The authentication mode is `CONFIG_MAP`.",
    why: "One bad edit of aws-auth locks people out, and no AWS API can undo it. The principal \
        that created the cluster has admin access that is not listed anywhere and cannot be \
        revoked.",
    fix: "Switch to `API_AND_CONFIG_MAP`. The switch is one-way, removes nobody's access, and \
        turns the creator into an entry that you can see and delete. `migrate` prints the \
        remaining steps.",
    needs: &[],
    uses: &[],
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    if cx.access.mode != Mode::ConfigMap {
        return Vec::new();
    }
    let summary = "The cluster uses only aws-auth: one bad edit locks people out, and the cluster's \
                   creator is a hidden admin";
    let command = command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap);
    let fix = "Turn on access entries. This is one-way, and removes nobody's access.";
    let finding = FindingBuilder::new(summary, fix).commands([command]);
    vec![finding.note(Source::Cluster, "the authentication mode is CONFIG_MAP")]
}
