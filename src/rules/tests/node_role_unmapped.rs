//! Tests the rule `node-role-unmapped`.

use super::*;

rule_tests!("node-role-unmapped", requires: [AwsAuth, NodeGroups]);

fn example() -> Case {
    config_map("prod").without_row(&role("Nodes")).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::ApiAndConfigMap).entry(Entry::typed(&role("Nodes"), "EC2_LINUX"))
}

#[test]
fn a_role_with_no_working_row_or_entry_is_unmapped() {
    let [nodes, fargate, pathed, recreated, gone] =
        ["Nodes", "Fargate", "eks/Pathed", "Recreated", "Gone"].map(role);
    let group = |cluster: Cluster, role| cluster.node_group("extra", NodeGroup::linux(role));
    let fleet = Fleet::new()
        .create_principal(&recreated, time("2025-09-01T00:00:00Z"))
        .delete_principal(&gone);
    let cases = vec![
        config_map("no-row")
            .without_row(&nodes)
            .has(RULE, "critical")
            .about(&nodes)
            .says("node group workers cannot join")
            .fix(NODE_NAME)
            .cites(&["node-groups", "aws-auth"]),
        config_map("no-fargate-row")
            .without_row(&fargate)
            .has(RULE, "critical")
            .about(&fargate)
            .says("Fargate profile pods")
            .fix("system:node-proxier")
            .cites(&["fargate-profiles"]),
        api("no-entry").without_entry(&fargate).has(RULE, "critical").fix("--type FARGATE_LINUX"),
        dual("neither")
            .without_entry(&nodes)
            .without_row(&nodes)
            .node_group("workers", NodeGroup::linux(&nodes).degraded("AccessDenied", "No access."))
            .has(RULE, "critical")
            .fix("--type EC2_LINUX")
            .shows("DEGRADED")
            .shows("AccessDenied"),
        group(config_map("only-the-path-row"), &pathed)
            .row(Row::node(&pathed))
            .has(RULE, "critical")
            .fix(&role("Pathed"))
            .and("mapping-never-matches", "medium"),
        group(api("recreated"), &recreated)
            .entry(Entry::typed(&recreated, "EC2_LINUX"))
            .has(RULE, "critical")
            .fix("Recreate the entry")
            .and("principal-recreated", "high"),
        group(config_map("deleted"), &gone)
            .row(Row::node(&gone))
            .has(RULE, "critical")
            .says("no longer exists")
            .and("principal-deleted", "medium"),
        dual("denied-despite-entry")
            .fargate_issue("AccessDenied")
            .without_row(&fargate)
            .has(RULE, "high")
            .confidence("low")
            .fix("Put the row back"),
        dual("entry-alone").without_row(&nodes).without_row(&fargate).stays_quiet(),
        dual("row-alone").without_entry(&nodes).without_entry(&fargate).stays_quiet(),
        api("being-created")
            .node_group("new", NodeGroup::linux(&pathed).status("CREATING"))
            .stays_quiet(),
    ];
    check_in(&fleet, cases);
}

#[test]
fn auto_mode_needs_an_entry_and_its_policy() {
    let auto = role("Auto");
    let entry = || Entry::typed(&auto, "EC2");
    let without_pools = |name| api(name).described(&json!({"computeConfig": {"enabled": true}}));
    check([
        api("no-entry")
            .auto_mode(&auto)
            .has(RULE, "critical")
            .fix("--type EC2\n")
            .fix("AmazonEKSAutoNodePolicy"),
        api("wrong-type")
            .auto_mode(&auto)
            .entry(Entry::typed(&auto, "EC2_LINUX"))
            .has("node-role-misconfigured", "critical"),
        without_pools("no-role").has(RULE, "high").says("Auto Mode is on"),
        without_pools("no-policy")
            .entry(entry())
            .has("node-role-misconfigured", "critical")
            .fix("associate-access-policy"),
        without_pools("right").entry(entry().policy("AmazonEKSAutoNodePolicy", &[])).stays_quiet(),
    ]);
}

#[test]
fn a_node_group_that_is_newer_than_the_reading_of_aws_auth_is_not_unmapped() {
    let group = NodeGroup::linux(&role("New")).created(time("2026-01-01T00:00:05Z"));
    check([config_map("prod").node_group("new", group).stays_quiet()]);
}

fn with_karpenter(cluster: Cluster) -> Cluster {
    let controller = Subject::ServiceAccount("kube-system", "karpenter");
    cluster.rbac(cluster_role_binding("karpenter", "view", controller))
}

fn with_node_role(name: &str) -> Fleet {
    Fleet::new().trusting(&role(name), &[trust::service("ec2.amazonaws.com")])
}

#[test]
fn karpenters_node_role_needs_a_row_or_an_entry() {
    let generated = "Karpenter-prod-20251201093000123400000001";
    for name in ["KarpenterNodeRole-prod", "eksctl-KarpenterNodeRole-prod", generated] {
        let nodes = role(name);
        let prod = || with_karpenter(api("prod"));
        let cases = [
            prod().has(RULE, "high").about(&nodes).confidence("medium").fix("type EC2_LINUX"),
            with_karpenter(config_map("prod")).has(RULE, "high").fix("to mapRoles"),
            api("prod").unread(Source::Rbac).has(RULE, "medium").confidence("low").gap("rbac"),
            prod().entry(Entry::standard(&nodes)).has("node-role-misconfigured", "critical"),
            prod().entry(Entry::typed(&nodes, "EC2_LINUX")).stays_quiet(),
            with_karpenter(dual("prod")).row(Row::node(&nodes)).stays_quiet(),
            prod().entry(Entry::typed(&role("karpenter-nodes"), "EC2_LINUX")).stays_quiet(),
            api("prod").stays_quiet(),
        ];
        check_in(&with_node_role(name), cases);
    }
}

#[test]
fn the_role_of_karpenters_controller_or_of_another_cluster_needs_no_mapping() {
    for fleet in [
        Fleet::new().trusting(&role("Karpenter-prod"), &[trust::pods()]),
        with_node_role("KarpenterNodeRole-prod-eu"),
        with_node_role("KarpenterNodeRole-prod-20251201"),
    ] {
        check_in(&fleet, [with_karpenter(api("prod")).stays_quiet()]);
    }
}
