//! Tests the rule `account-mapped`.

use super::*;

rule_tests!("account-mapped", requires: [AwsAuth]);

fn example() -> Case {
    with_key("prod", "mapAccounts", "- \"444455556666\"\n").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.aws_auth_key("eksctl", "mapAccounts", "# - \"444455556666\"\n")
}

#[test]
fn each_mapped_account_is_a_finding() {
    check([
        with_key("two", "mapAccounts", "- \"444455556666\"\n- \"012345678901\"\n")
            .has(RULE, "medium")
            .says("444455556666")
            .fix("one by one")
            .and(RULE, "medium")
            .says("012345678901"),
        with_key("none", "mapAccounts", "[]\n").stays_quiet(),
        with_key("too-short", "mapAccounts", "- \"4444\"\n").has("mapping-malformed", "medium"),
    ]);
}
