//! Tests the rule `plan-will-fail`.

use super::*;

rule_tests!("plan-will-fail", requires: [Cluster, AccessEntries, Plan]);

fn example() -> Case {
    let fleet = Fleet::new().create_principal(&role("Dev"), days_ago(900));
    let cluster = api("prod").entry(Entry::viewer(&role("Dev")).created(days_ago(1)));
    cluster.case().in_fleet(&fleet).planned(&[Resource::entry("prod", &role("Dev")).created()])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_entry(&role("Dev"))
}
