//! Tests the rule `node-group-degraded`.

use super::*;

rule_tests!("node-group-degraded", requires: [NodeGroups]);

fn degraded(cluster: Cluster, code: &'static str) -> Cluster {
    cluster.node_group("workers", NodeGroup::linux(&role("Nodes")).degraded(code, "No access."))
}

fn example() -> Case {
    degraded(config_map("prod"), "AccessDenied").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    degraded(cluster, "AsgInstanceLaunchFailures")
}

#[test]
fn only_an_issue_that_nothing_else_explains_is_reported() {
    let pathed = NodeGroup::linux(&role("eks/Pathed")).degraded("AccessDenied", "No access.");
    check([
        degraded(api("profile"), "IamInstanceProfileNotFound")
            .has(RULE, "high")
            .about(&role("Nodes"))
            .fix("instance profile"),
        dual("fargate")
            .fargate_issue("AccessDenied")
            .has(RULE, "high")
            .says("Fargate profile pods"),
        degraded(config_map("unmapped"), "AccessDenied")
            .without_row(&role("Nodes"))
            .has("node-role-unmapped", "critical")
            .without(RULE),
        config_map("path")
            .node_group("extra", pathed)
            .row(Row::node(&role("Pathed")))
            .has("node-role-path-missing", "high")
            .without(RULE),
    ]);
}
