//! Tests the rule `iam-user-admin`.

use super::*;

rule_tests!("iam-user-admin", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    dual("prod").row(Row::admin(&user("sam"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&user("sam")).row(Row::admin(&role("sam")))
}

#[test]
fn long_lived_credentials_that_are_admin_are_a_finding() {
    let sam = user("sam");
    let root = format!("arn:aws:iam::{HUB}:root");
    check([
        dual("masters")
            .row(Row::admin(&sam))
            .has(RULE, "medium")
            .about(&sam)
            .says("system:masters")
            .fix("a role"),
        api("root").entry(Entry::admin(&root)).has(RULE, "medium").about(&root),
        api("rbac")
            .entry(Entry::standard(&sam))
            .rbac(cluster_role_binding("sam", "cluster-admin", Subject::User(&sam)))
            .has(RULE, "medium")
            .says("ClusterRoleBinding sam"),
        api("one-namespace")
            .entry(Entry::standard(&sam))
            .rbac(role_binding("dev", "sam", "ClusterRole", "cluster-admin", Subject::User(&sam)))
            .stays_quiet(),
        api("viewer").entry(Entry::viewer(&sam)).stays_quiet(),
    ]);
}
