//! Tests the rule `transient-access`.

use super::*;

rule_tests!("transient-access", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    dual("prod").case().logged(&[("Ann", &add), ("Ben", &remove)])
}

fn near_miss(cluster: Cluster) -> Cluster {
    // The row is still there at the scan, so `access-changed` reports it instead.
    add(cluster)
}

fn add(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

fn remove(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Eve"))
}

/// Returns a case in which `by` makes the change and undoes it between two scans.
fn undone(cluster: &Cluster, by: &str, change: impl Fn(Cluster) -> Cluster) -> Case {
    let undo = |changed: Cluster| {
        let mut undone = changed.aws_auth_key("x", "mapAccounts", "");
        undone.entries.clone_from(&cluster.entries);
        undone.aws_auth.as_mut().unwrap().data = cluster.aws_auth.clone().unwrap().data;
        undone
    };
    cluster.clone().case().logged(&[(by, &change), (by, &undo)])
}

#[test]
fn any_gain_counts_and_nothing_else() {
    let eve = role("Eve");
    let dev = role("Dev");
    let prod = &dual("prod").entry(Entry::viewer(&dev)).row(Row::new(&role("Ci"), "ci", &["ci"]));
    let ann = |change: &dyn Fn(Cluster) -> Cluster| undone(prod, "Ann", change);
    let editor = || Entry::viewer(&dev).policy("AmazonEKSEditPolicy", &["shop"]);
    check(vec![
        ann(&|cluster| cluster.entry(Entry::admin(&eve)))
            .has(RULE, "high")
            .says("cluster admin for 1m"),
        ann(&|cluster| cluster.entry(editor()))
            .has(RULE, "medium")
            .says("AmazonEKSEditPolicy in shop"),
        ann(&|cluster| cluster.row(Row::admin(&role("Ci")))).has(RULE, "high"),
        ann(&|cluster| cluster.aws_auth_key("x", "mapAccounts", "- \"444455556666\""))
            .has(RULE, "medium")
            .says("Everyone in account 444455556666"),
        ann(&|cluster| cluster.row(Row::node(&eve))).has(RULE, "medium"),
        undone(prod, "EKS", |cluster| cluster.row(Row::node(&eve))).stays_quiet(),
        undone(prod, "EKS", |cluster| cluster.row(Row::admin(&eve))).has(RULE, "high"),
        // An entry overrides the row.
        ann(&|cluster| cluster.row(Row::admin(&dev))).stays_quiet(),
        ann(&|cluster| cluster.without_entry(&dev)).stays_quiet(),
        ann(&|cluster| cluster.aws_auth_key("x", "mapRoles", "- [")).stays_quiet(),
    ]);
}

#[test]
fn deleting_an_entry_for_a_while_revives_its_row() {
    let dev = role("Dev");
    let prod = dual("prod").entry(Entry::viewer(&dev)).row(Row::admin(&dev));
    let outcome = undone(&prod, "Ann", |cluster| cluster.without_entry(&dev)).run();
    assert_eq!(outcome.finding(RULE)["severity"], "high");
}
