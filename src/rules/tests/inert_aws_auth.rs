//! Tests the rule `inert-aws-auth`.

use super::*;

rule_tests!("inert-aws-auth", requires: [AwsAuth]);

fn example() -> Case {
    api("prod").row(Row::admin(&role("Ops"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Ops"))
}

#[test]
fn rows_left_in_api_mode_are_a_finding() {
    check([
        api("leftovers")
            .row(Row::admin(&role("Ops")))
            .has(RULE, "info")
            .says("1 mapping")
            .fix("kubectl delete configmap aws-auth")
            .cites(&["cluster", "aws-auth"]),
        api("emptied").aws_auth_key("Terraform", "mapRoles", "[]").stays_quiet().without(RULE),
    ]);
}

#[test]
fn in_api_mode_aws_auth_grants_nothing_and_no_other_rule_reports_it() {
    let admin = role("Admin");
    let nodes = role("Nodes");
    let outcomes = check([
        api("mess")
            .row_by("kubectl-edit", Row::new(&admin, "admin", &["viewers"]))
            .row(Row::admin(&role("team/Ops")))
            .row(Row::admin(&nodes))
            .aws_auth_key("kubectl-edit", "mapUsers", "- [")
            .aws_auth_key("Terraform", "mapAccounts", "- \"999999999999\"")
            .has(RULE, "info")
            .without("dual-redundant"),
        Cluster::empty("rows-only", Mode::Api)
            .node_group("workers", NodeGroup::linux(&nodes))
            .row(Row::admin(&admin))
            .row(Row::node(&nodes))
            .has("no-admin-left", "high")
            .and("node-role-unmapped", "critical")
            .says("no access entry"),
    ]);
    assert!(outcomes.iter().all(|outcome| outcome.findings_of(RULE).len() == 1));
}
