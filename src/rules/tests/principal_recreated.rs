//! Tests the rule `principal-recreated`.

use super::*;

rule_tests!("principal-recreated", requires: [AccessEntries, Iam]);

fn example() -> Case {
    api("prod").entry(Entry::admin(&role("Ops"))).case().in_fleet(&recreating(&role("Ops")))
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::admin(&role("Ops")).created(time("2025-09-01T00:00:00Z")))
}

fn recreating(arn: &str) -> Fleet {
    Fleet::new().create_principal(arn, time("2025-09-01T00:00:00Z"))
}

#[test]
fn an_entry_older_than_its_principal_is_a_finding() {
    let [gone, recreated] = ["Gone", "Recreated"].map(role);
    let cases = [
        api("recreated")
            .entry(Entry::admin(&recreated))
            .has(RULE, "high")
            .about(&recreated)
            .says("entry no longer works")
            .fix("delete-access-entry")
            .shows("2025-09-01")
            .cites(&["iam", "access-entries"]),
        dual("recreated-over-row")
            .entry(Entry::viewer(&recreated))
            .row(Row::admin(&recreated))
            .has(RULE, "high")
            .confidence("medium")
            .says("row probably applies"),
        api("entry-recreated-too")
            .entry(Entry::admin(&recreated).created(time("2025-09-01T00:00:01Z")))
            .stays_quiet(),
        dual("a-row-matches-by-name").row(Row::admin(&recreated)).stays_quiet(),
        Cluster::empty("no-working-admin", Mode::Api)
            .entry(Entry::admin(&gone))
            .entry(Entry::admin(&recreated))
            .has("no-admin-left", "high")
            .and("principal-deleted", "medium")
            .and(RULE, "high"),
    ];
    check_in(&recreating(&recreated).org().delete_principal(&gone), cases);
}
