//! Tests the rule `plan-will-fail`.

use super::*;

rule_tests!("plan-will-fail", requires: [Cluster, AccessEntries, Plan]);

fn example() -> Case {
    api("prod").entry(Entry::viewer(&role("Dev"))).case().planned(&[Resource::entry(
        "prod",
        &role("Dev"),
    )
    .created()])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_entry(&role("Dev"))
}
