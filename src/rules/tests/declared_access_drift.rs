//! Tests the rule `declared-access-drift`.

use super::*;

rule_tests!("declared-access-drift", requires: [AwsAuth, Declared]);

fn example() -> Case {
    let declared = [&all_rows()[..], &[Row::new(&role("Dev"), "dev", &["a", "b"])]].concat();
    let cluster = config_map("prod").row(Row::new(&role("Dev"), "dev", &["system:masters"]));
    cluster.case().declared(&[state(&[Resource::map_roles(&declared)])])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Dev")).row(Row::new(&role("DEV"), "dev", &["b", "a"]))
}

#[test]
fn a_cluster_that_matches_its_code_is_quiet_whatever_the_layout() {
    let text = json!(all_rows().map(|mut row| {
        row.groups.reverse();
        json!({"groups": row.groups, "username": row.username, "rolearn": row.arn.to_lowercase()})
    }));
    let relaid = Resource::map_roles(&[]).with("data", json!({"mapRoles": text.to_string()}));
    assert_all_clear(&scan(config_map("prod"), &[state(&[relaid])]));
    assert_all_clear(&scan(api("prod"), &[state(&admin_entry())]));
    assert_all_clear(&scan(config_map("prod"), &[]));
}

#[track_caller]
fn assert_all_clear(outcome: &Outcome) {
    assert_quiet(outcome);
    assert!(!outcome.is_incomplete() && !has_high(outcome), "{outcome}");
}

#[test]
fn a_declared_row_that_is_missing_or_differs_is_drift() {
    let dev = |groups| Row::new(&role("Dev"), "dev", groups);
    let declared = [state(&[Resource::map_roles(&[&all_rows()[..], &[dev(&["a"])]].concat())])];
    let drift = |cluster| found(&scan(cluster, &declared));
    let cluster = || config_map("prod");
    assert_eq!(drift(cluster()), ["declared-access-drift Dev medium"]);
    assert_eq!(drift(cluster().row(dev(&["b"]))), ["declared-access-drift Dev medium"]);
    assert_eq!(drift(cluster().row(dev(&["system:masters"]))), ["declared-access-drift Dev high"]);
    assert!(drift(cluster().row(dev(&["a", "a"]))).is_empty());
    assert!(drift(cluster().unread(Source::AwsAuth)).is_empty());
    assert!(drift(api("prod")).is_empty());
}

#[test]
fn a_declared_entry_policy_or_mode_that_differs_is_drift() {
    let dev = role("Dev");
    let cluster = api("prod");
    let mut resources = admin_entry();
    resources.extend([
        Resource::cluster(&cluster.arn(), Mode::Api),
        Resource::entry("prod", &role("team/Dev")).with("kubernetes_groups", ["a"]),
        Resource::policy("prod", &dev, "Edit", &["x", "y"]),
        Resource::entry("prod", &role("Nodes")).with("type", "EC2_LINUX"),
    ]);
    let drift = |cluster| found(&scan(cluster, &[state(&resources)]));
    let entry =
        |group, scope| Entry::standard(&dev).groups(&[group]).policy("AmazonEKSEditPolicy", scope);
    let matching = cluster.clone().entry(entry("a", &["y", "x"]));
    assert!(drift(matching.clone()).is_empty());
    assert_eq!(drift(matching.mode(Mode::ApiAndConfigMap)), ["declared-access-drift - medium"]);
    for changed in [
        cluster.clone().entry(entry("b", &["x", "y"])),
        cluster.clone().entry(entry("a", &[])),
        cluster,
    ] {
        assert_eq!(drift(changed), ["declared-access-drift Dev medium"]);
    }
}

#[test]
fn the_finding_says_whether_the_cluster_allows_more_or_less() {
    let dev = role("Dev");
    let live = |name, scope: &[&str]| {
        let declared = state(&[
            Resource::policy(name, &role("Admin"), "ClusterAdmin", &[]),
            Resource::policy(name, &dev, "Edit", &["team-*"]),
        ]);
        api(name)
            .entry(Entry::standard(&dev).policy("AmazonEKSEditPolicy", scope))
            .case()
            .declared(&[declared])
    };
    check([
        live("more", &["team-*", "ops"]).has(RULE, "medium").says("allows more"),
        live("less", &["team-a"]).has(RULE, "medium").says("allows less"),
        live("both", &["ops"]).has(RULE, "medium").says("allows both more and less"),
        live("same", &["team-*", "team-a"]).stays_quiet().without(RULE),
    ]);
}
