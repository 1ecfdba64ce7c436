use super::*;

rule_tests!("transient-access", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    dual("prod").case().logged(&[("Ann", &add), ("Ben", &remove)])
}

fn near_miss(cluster: Cluster) -> Cluster {
    // The scan sees it, so that `access-changed` speaks.
    add(cluster)
}

fn add(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

fn remove(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Eve"))
}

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
    let (eve, dev) = (role("Eve"), role("Dev"));
    let prod = &dual("prod").entry(Entry::viewer(&dev)).row(Row::new(&role("Ci"), "ci", &["ci"]));
    let ann = |change: &dyn Fn(Cluster) -> Cluster| undone(prod, "Ann", change);
    let editor = || Entry::viewer(&dev).policy("AmazonEKSEditPolicy", &["shop"]);
    check(vec![
        ann(&|it| it.entry(Entry::admin(&eve))).has(RULE, "high").says("cluster admin for 1m"),
        ann(&|it| it.entry(editor())).has(RULE, "medium").says("AmazonEKSEditPolicy in shop"),
        ann(&|it| it.row(Row::admin(&role("Ci")))).has(RULE, "high"),
        ann(&|it| it.aws_auth_key("x", "mapAccounts", "- \"444455556666\""))
            .has(RULE, "medium")
            .says("Everyone in account 444455556666"),
        ann(&|it| it.row(Row::node(&eve))).has(RULE, "medium"),
        undone(prod, "EKS", |it| it.row(Row::node(&eve))).stays_quiet(),
        undone(prod, "EKS", |it| it.row(Row::admin(&eve))).has(RULE, "high"),
        // An entry overrides the row.
        ann(&|it| it.row(Row::admin(&dev))).stays_quiet(),
        ann(&|it| it.without_entry(&dev)).stays_quiet(),
        ann(&|it| it.aws_auth_key("x", "mapRoles", "- [")).stays_quiet(),
    ]);
}

#[test]
fn deleting_an_entry_for_a_while_revives_its_row() {
    let dev = role("Dev");
    let prod = dual("prod").entry(Entry::viewer(&dev)).row(Row::admin(&dev));
    let outcome = undone(&prod, "Ann", |it| it.without_entry(&dev)).run();
    assert_eq!(outcome.finding(RULE)["severity"], "high");
}
