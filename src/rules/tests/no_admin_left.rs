//! Tests the rule `no-admin-left`.

use super::*;

rule_tests!("no-admin-left", requires: [AwsAuth, AccessEntries, Rbac]);

fn example() -> Case {
    dual("prod").entry(Entry::viewer(&role("Admin")).groups(&["ops"])).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.rbac(bind("ops", "cluster-admin"))
}

#[test]
fn a_cluster_needs_a_working_admin() {
    let admin = role("Admin");
    let own_role = role("EksCluster");
    let none = |name| dual(name).without_entry(&admin);
    let entry = || Entry::standard(&admin);
    check([
        none("viewer")
            .entry(Entry::viewer(&admin))
            .has(RULE, "high")
            .fix("AmazonEKSClusterAdminPolicy"),
        config_map("creator")
            .without_row(&admin)
            .has(RULE, "high")
            .says("hidden creator")
            .fix("update-cluster-config"),
        none("shadowed")
            .row(Row::admin(&admin))
            .entry(Entry::viewer(&admin))
            .has(RULE, "high")
            .and("dual-conflict", "high"),
        none("a-service").capability(&admin).entry(Entry::admin(&admin)).has(RULE, "high"),
        none("by-rbac")
            .entry(entry().groups(&["ops"]))
            .rbac(bind("ops", "cluster-admin"))
            .stays_quiet(),
        none("unknown-policy").entry(entry().policy("AmazonEKSFuturePolicy", &[])).stays_quiet(),
        none("cluster-role-row").row(Row::admin(&own_role)).stays_quiet(),
        none("cluster-role-entry").entry(Entry::admin(&own_role)).stays_quiet(),
        Cluster::empty("whole-account", Mode::ConfigMap)
            .aws_auth_key("eksctl", "mapAccounts", &format!("- \"{HUB}\""))
            .rbac(cluster_role_binding(
                "all",
                "cluster-admin",
                Subject::Group("system:authenticated"),
            ))
            .has("account-mapped", "high")
            .says("become admin"),
    ]);
}
