//! Tests the rule `manual-edit`.

use super::*;

rule_tests!("manual-edit", requires: [AwsAuth]);

fn example() -> Case {
    dual("prod").written("kubectl-edit", "mapRoles", "2025-07-01").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.written("Terraform", "mapRoles", "2025-07-02")
}

#[test]
fn an_interactive_last_writer_is_a_manual_edit() {
    let by = |manager: &str| dual(manager).written(manager, "mapRoles", "2025-07-01");
    let people = ["kubectl-edit", "kubectl-patch", "Mozilla"].map(|manager| {
        by(manager)
            .has(RULE, "medium")
            .says("mapRoles")
            .says(manager)
            .fix("code that owns")
            .shows("2025-07-01")
    });
    let tools = [KUBECTL, "kubectl", "Terraform", "eksctl", "helm", "vpcLambda"];
    check(people.into_iter().chain(tools.map(|manager| by(manager).stays_quiet())));
}
