//! Tests the rule `access-changed`.

use super::*;

rule_tests!("access-changed", requires: [AccessEntries]);

fn example() -> Case {
    let cluster = dual("prod").row(Row::new(&role("Ops"), "ops", &["viewers"]));
    cluster.case().then(|cluster| cluster.entry(Entry::admin(&role("Ops"))))
}

fn near_miss(cluster: Cluster) -> Cluster {
    // The row moves to an equal entry.
    cluster
        .without_row(&role("Ops"))
        .entry(Entry::standard(&role("Ops")).username("ops").groups(&["viewers"]))
}

#[test]
fn severity_follows_the_change() {
    let dev = role("Dev");
    let entry = |username| Entry::standard(&dev).username(username).groups(&["devs"]);
    let before = |name| api(name).entry(entry("dev")).case();
    check([
        before("new")
            .then(|cluster| cluster.entry(Entry::viewer(&role("Eve"))))
            .has(RULE, "medium")
            .about(&role("Eve"))
            .says("gained access"),
        before("removed")
            .then(|cluster| cluster.without_entry(&dev))
            .has(RULE, "medium")
            .says("lost its access"),
        before("bound")
            .then(|cluster| cluster.rbac(bind("devs", "cluster-admin")))
            .has(RULE, "high")
            .says("became cluster admin through RBAC")
            .cites(&["state", "rbac"]),
    ]);
}

#[test]
fn a_change_stays_until_it_is_undone_or_declared() {
    let eve = role("Eve");
    let changed = |name| api(name).case().then(|cluster| cluster.entry(Entry::admin(&eve)));
    let declared =
        [Resource::entry("prod", &eve), Resource::policy("prod", &eve, "ClusterAdmin", &[])];
    check([
        changed("seen-again").then(|cluster| cluster).has(RULE, "high").about(&eve),
        changed("undone").then(|cluster| cluster.without_entry(&eve)).stays_quiet().without(RULE),
        changed("prod")
            .declared(&[state(&[&admin_entry()[..], &declared].concat())])
            .stays_quiet()
            .without(RULE),
    ]);
}

#[test]
fn a_scope_is_compared_by_what_it_allows() {
    let editor = |scope| Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", scope);
    let to = |name, scope| {
        api(name).entry(editor(&["team-*"])).case().then(|cluster| cluster.entry(editor(scope)))
    };
    check([
        to("same", &["team-*", "team-a"]).stays_quiet().without(RULE),
        to("wider", &["team-*", "ops"])
            .has(RULE, "medium")
            .says("role/Dev gains AmazonEKSEditPolicy in ops"),
    ]);
}
