//! Tests the rule `node-role-path-missing`.

use super::*;

rule_tests!("node-role-path-missing", requires: [AwsAuth, NodeGroups]);

fn example() -> Case {
    config_map("prod").node_group("workers", NodeGroup::linux(&role("eks/Nodes"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.row(Row::node(&role("eks/Nodes")))
}

#[test]
fn a_node_role_with_a_path_needs_both_rows_in_config_map_mode() {
    let pathed = role("eks/Pathed");
    let plain = role("Pathed");
    let with_group = |cluster: Cluster| {
        cluster.node_group("extra", NodeGroup::linux(&pathed)).row(Row::node(&plain))
    };
    check([
        with_group(config_map("alone"))
            .has(RULE, "medium")
            .about(&pathed)
            .says("DEGRADED")
            .fix(&pathed)
            .cites(&["node-groups", "aws-auth"]),
        with_group(config_map("both-rows"))
            .row(Row::node(&pathed))
            .stays_quiet()
            .without("mapping-duplicate"),
        with_group(dual("dual")).stays_quiet(),
        config_map("unmanaged")
            .row(Row::node(&plain))
            .row(Row::node(&pathed))
            .has("mapping-never-matches", "medium"),
    ]);
}
