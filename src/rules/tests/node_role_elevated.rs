//! Tests the rule `node-role-elevated`.

use super::*;

rule_tests!("node-role-elevated", requires: [AwsAuth]);

fn example() -> Case {
    let nodes = role("Nodes");
    config_map("prod").without_row(&nodes).row(node_row_with(&nodes, "system:masters")).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Nodes")).row(node_row_with(&role("Nodes"), "monitoring"))
}

#[test]
fn a_node_role_that_is_admin_is_elevated() {
    let [nodes, own, auto, admin] = ["Nodes", "SelfManaged", "Auto", "Admin"].map(role);
    let groups = ["system:bootstrappers", "system:nodes", "system:masters"];
    check([
        config_map("masters")
            .without_row(&nodes)
            .row(node_row_with(&nodes, "system:masters"))
            .has(RULE, "critical")
            .about(&nodes)
            .says("system:masters")
            .cites(&["aws-auth", "node-groups"]),
        config_map("self-managed")
            .row(node_row_with(&own, "system:masters"))
            .has(RULE, "critical")
            .about(&own),
        api("policy")
            .auto_mode(&auto)
            .entry(Entry::typed(&auto, "EC2").policy("AmazonEKSClusterAdminPolicy", &[]))
            .has(RULE, "critical")
            .says("AmazonEKSClusterAdminPolicy"),
        config_map("rbac")
            .rbac(bind("system:node-proxier", "cluster-admin"))
            .has(RULE, "critical")
            .about(&role("Fargate"))
            .says("ClusterRoleBinding system:node-proxier"),
        config_map("bound-to-less").rbac(bind("system:nodes", "view")).stays_quiet(),
        // The entry wins, so the row grants nothing.
        dual("shadowed")
            .without_row(&nodes)
            .row(node_row_with(&nodes, "system:masters"))
            .has("dual-conflict", "low"),
        config_map("admin-copied-from-a-node")
            .without_row(&admin)
            .row(Row::new(&admin, "admin", &groups))
            .stays_quiet(),
    ]);
}
