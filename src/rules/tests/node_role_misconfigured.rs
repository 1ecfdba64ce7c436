//! Tests the rule `node-role-misconfigured`.

use super::*;

rule_tests!("node-role-misconfigured", requires: [AccessEntries, NodeGroups]);

fn example() -> Case {
    api("prod").entry(Entry::standard(&role("Nodes"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::typed(&role("Nodes"), "EC2_LINUX"))
}

#[test]
fn the_wrong_type_groups_or_username_is_misconfigured() {
    let [nodes, fargate, windows, own] = ["Nodes", "Fargate", "Windows", "SelfManaged"].map(role);
    let karpenter = role("KarpenterNodeRole-prod");
    let with_windows = |cluster: Cluster| cluster.node_group("win", NodeGroup::windows(&windows));
    let windows_row = node_row_with(&windows, "eks:kube-proxy-windows");
    check(vec![
        api("standard")
            .entry(Entry::standard(&nodes))
            .has(RULE, "critical")
            .about(&nodes)
            .says("type STANDARD, not EC2_LINUX")
            .fix("delete-access-entry")
            .fix("--type EC2_LINUX")
            .cites(&["node-groups", "access-entries"]),
        with_windows(api("linux-for-windows"))
            .entry(Entry::typed(&windows, "EC2_LINUX"))
            .has(RULE, "critical")
            .fix("--type EC2_WINDOWS"),
        api("linux-for-fargate")
            .entry(Entry::typed(&fargate, "EC2_LINUX"))
            .has(RULE, "critical")
            .fix("--type FARGATE_LINUX"),
        config_map("named-by-instance-id")
            .without_row(&nodes)
            .row(Row::new(
                &nodes,
                "system:node:{{SessionName}}",
                &["system:bootstrappers", "system:nodes"],
            ))
            .has(RULE, "high")
            .confidence("low"),
        config_map("missing-group")
            .without_row(&nodes)
            .row(Row::new(&nodes, NODE_NAME, &["system:bootstrappers"]))
            .has(RULE, "critical")
            .says("lacks the group system:nodes")
            .cites(&["node-groups", "aws-auth"]),
        config_map("wrong-username")
            .without_row(&fargate)
            .row(node_row_with(&fargate, "system:node-proxier"))
            .has(RULE, "critical")
            .says("username is not system:node:{{SessionName}}"),
        with_windows(config_map("linux-row-for-windows"))
            .row(Row::node(&windows))
            .has(RULE, "critical")
            .says("eks:kube-proxy-windows"),
        dual("standard-over-row")
            .row(Row::node(&own))
            .entry(Entry::standard(&own))
            .has(RULE, "critical")
            .about(&own)
            .cites(&["aws-auth", "access-entries"])
            .and("dual-conflict", "high"),
        dual("linux-over-windows-row")
            .row(windows_row.clone())
            .entry(Entry::typed(&windows, "EC2_LINUX"))
            .has(RULE, "critical")
            .fix("--type EC2_WINDOWS")
            .and("dual-conflict", "high"),
        api("karpenter")
            .entry(Entry::standard(&karpenter))
            .has(RULE, "critical")
            .confidence("medium")
            .fix("--type EC2_LINUX"),
        api("karpenter-typed").entry(Entry::typed(&karpenter, "EC2_LINUX")).stays_quiet(),
        with_windows(dual("windows"))
            .row(windows_row)
            .entry(Entry::typed(&windows, "EC2_WINDOWS"))
            .stays_quiet(),
    ]);
}

#[test]
fn a_standard_entry_with_the_policy_of_auto_modes_nodes_is_misconfigured() {
    let custom = role("Custom");
    let entry = || Entry::standard(&custom).policy("AmazonEKSAutoNodePolicy", &[]);
    let auto_mode = |name| api(name).described(&json!({"computeConfig": {"enabled": true}}));
    let with_pools = |name| {
        let built_in = Entry::typed(&role("Auto"), "EC2").policy("AmazonEKSAutoNodePolicy", &[]);
        api(name).auto_mode(&role("Auto")).entry(built_in)
    };
    check([
        (auto_mode("no-pools").entry(entry()).has(RULE, "critical"))
            .about(&custom)
            .fix("--type EC2\n")
            .fix("associate-access-policy"),
        with_pools("pools").entry(entry()).has(RULE, "critical").says("type STANDARD, not EC2"),
        with_pools("person").entry(entry().policy("AmazonEKSViewPolicy", &[])).stays_quiet(),
        api("off").entry(entry()).stays_quiet(),
    ]);
}

#[test]
fn no_command_deletes_an_entry_whose_replacement_eks_would_refuse() {
    let foreign = role_in(MEMBER, "KarpenterNodeRole-prod");
    let outcome = api("prod").entry(Entry::standard(&foreign)).case().run();
    let fix = outcome.finding(RULE)["fix"].to_string();
    assert!(fix.contains("EKS refuses") && !fix.contains("aws eks"), "{fix}");
}
