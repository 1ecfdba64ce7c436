//! Tests the rule `plan-grants-admin`. `src/rules/offline/plan_check/tests` has more cases.

use super::*;

rule_tests!("plan-grants-admin", requires: [Cluster, AccessEntries, Rbac, Plan]);

fn example() -> Case {
    let binding = Resource::rbac(&bind("developers", "cluster-admin"));
    let cluster = api("prod").entry(Entry::standard(&role("Dev")).groups(&["developers"]));
    cluster.case().planned(&[binding.created()])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::standard(&role("Dev")).groups(&["viewers"]))
}
