//! Tests the rule `revert-pending`.

use super::*;

rule_tests!("revert-pending", requires: [AwsAuth, Declared]);

fn example() -> Case {
    config_map("prod").case().declared(&[state(&[Resource::map_roles(&all_rows()[..2])])])
}

fn near_miss(cluster: Cluster) -> Cluster {
    let mut cluster = cluster.without_row(&role("Fargate"));
    cluster.fargate_profiles.clear();
    cluster
}

fn fargate_only(mut cluster: Cluster) -> Cluster {
    cluster.node_groups.clear();
    cluster.without_row(&role("Nodes")).written("vpcLambda", "mapRoles", "2025-06-01")
}

#[test]
fn managed_fields_labels_and_last_applied_show_a_row_that_the_owner_lacks() {
    let fargate = role("Fargate");
    let terraform = |cluster, day| fargate_only(cluster).written("Terraform", "mapUsers", day);
    let applied = |name| {
        config_map(name)
            .without_row(&fargate)
            .written(KUBECTL, "mapRoles", "2025-05-01")
            .last_applied()
    };
    check(vec![
        terraform(config_map("terraform"), "2025-05-01")
            .has(RULE, "high")
            .about(&fargate)
            .confidence("medium")
            .says("next apply by Terraform")
            .says("Fargate profile pods")
            .fix("add this row")
            .shows("vpcLambda holds mapRoles")
            .shows("Terraform holds mapUsers")
            .cites(&["aws-auth", "fargate-profiles"]),
        terraform(dual("covered"), "2025-05-01").has(RULE, "low").says("entry also covers"),
        terraform(dual("not-covered"), "2025-05-01").without_entry(&fargate).has(RULE, "high"),
        fargate_only(config_map("label"))
            .aws_auth_label("app.kubernetes.io/managed-by", "pulumi")
            .has(RULE, "high")
            .confidence("low")
            .says("pulumi"),
        applied("last-applied")
            .row_by("vpcLambda", Row::fargate(&fargate))
            .has(RULE, "high")
            .about(&fargate)
            .shows("last-applied"),
        config_map("applied-with-the-row").last_applied().stays_quiet(),
        config_map("eks-alone").stays_quiet(),
        config_map("owner-wrote-last").written("Terraform", "mapRoles", "2025-07-01").stays_quiet(),
        terraform(config_map("owner-left-it-alone"), "2025-07-01").stays_quiet(),
        config_map("eksctl-merges").written("eksctl", "mapUsers", "2025-05-01").stays_quiet(),
    ]);
}

#[test]
fn a_node_row_missing_from_the_owner_is_a_certain_revert_and_nothing_else() {
    let declared = [state(&[Resource::map_roles(&all_rows()[..2])])];
    let outcome = scan(config_map("prod"), &declared);
    assert_eq!(found(&outcome), ["revert-pending Fargate high"]);
    assert_eq!(outcome.finding(RULE)["confidence"], "high");
    let covered = dual("prod").row(Row::admin(&role("Admin")));
    assert_eq!(found(&scan(covered, &declared)), ["revert-pending Fargate low"]);
    let unread = scan(config_map("prod").unread(Source::AwsAuth), &declared);
    assert_quiet(&unread);
    assert!(unread.is_incomplete() && !has_high(&unread));
}

#[test]
fn a_declared_map_roles_replaces_the_hints() {
    let hinted = config_map("prod").aws_auth_key("Terraform", "mapUsers", "[]");
    assert!(!scan(hinted.clone(), &[]).findings_of(RULE).is_empty());
    assert_quiet(&scan(hinted, &[rows_state()]));
}

#[test]
fn the_row_with_a_node_roles_path_is_neither_undeclared_nor_drift_but_can_be_reverted() {
    let node = Row::node(&role("Nodes"));
    let with_path = Row::node(&role("eks/Nodes"));
    let cluster = Cluster::empty("prod", Mode::ConfigMap)
        .node_group("workers", NodeGroup::linux(&with_path.arn))
        .row(node.clone())
        .row(with_path.clone());
    assert_quiet(&scan(
        cluster.clone(),
        &[state(&[Resource::map_roles(&[with_path, node.clone()])])],
    ));
    let outcome = scan(cluster, &[state(&[Resource::map_roles(&[node])])]);
    assert!(outcome.finding(RULE)["summary"].as_str().unwrap().contains("DEGRADED"));
    assert_eq!(found(&outcome), ["revert-pending Nodes high"]);
}

#[test]
fn a_plan_takes_precedence_over_a_state_that_has_the_row() {
    let wanted = Resource::map_roles(&all_rows()[..2]);
    let plan = plan(&[Resource::map_roles(&all_rows()).updated_to(&wanted)]);
    for files in [[rows_state(), plan.clone()], [plan, rows_state()]] {
        assert_eq!(found(&scan(config_map("prod"), &files)), ["revert-pending Fargate high"]);
    }
}

#[test]
fn the_entry_that_the_fix_creates_suits_every_use_of_the_role() {
    let nodes = role("Nodes");
    let fix = |cluster: Cluster| {
        let rows = [Row::admin(&role("Admin")), Row::fargate(&role("Fargate"))];
        let outcome = scan(cluster.without_entry(&nodes), &[state(&[Resource::map_roles(&rows)])]);
        outcome.finding(RULE)["fix"].to_string()
    };
    let windows = dual("prod").node_group("x-windows", NodeGroup::windows(&nodes));
    assert!(fix(windows).contains("--type EC2_WINDOWS"));
    assert!(fix(dual("prod").auto_mode(&nodes)).contains("AmazonEKSAutoNodePolicy"));
    assert!(!fix(dual("prod").fargate_profile("shared", &nodes)).contains("aws eks"));
}
