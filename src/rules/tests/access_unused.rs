//! Tests the rule `access-unused`.

use super::*;

rule_tests!("access-unused", requires: [AccessEntries, SignIns]);

fn admin_on(cluster: Cluster, days: i64) -> Cluster {
    cluster.signed_in(Row::new(&role("Admin"), "admin", &[]), days_ago(days))
}

fn example() -> Case {
    admin_on(dual("prod").logged_for(200), 120).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    admin_on(cluster, 89)
}

#[test]
fn the_log_must_cover_the_period_and_the_grant_must_be_as_old() {
    let dev = role("Dev");
    let used = |name, days| admin_on(dual(name).logged_for(days), 1);
    let viewer = |name, days| used(name, days).entry(Entry::viewer(&dev));
    let row = Row::new(&dev, "dev", &[]);
    let auditor = Entry::standard(&role("Hub")).groups(&["eks-access-auditor"]);
    let quiet = |case: Case| case.stays_quiet().without(RULE);
    check([
        viewer("covered", 90).has(RULE, "low").about(&dev).says("no sign-in seen since 2025-10-03"),
        quiet(viewer("short-log", 88).case()),
        quiet(used("young-entry", 90).entry(Entry::viewer(&dev).created(days_ago(30))).case()),
        quiet(viewer("young-cluster", 90).created(days_ago(30)).case()),
        quiet(
            used("young-role", 90)
                .row(row.clone())
                .case()
                .in_fleet(&Fleet::new().create_principal(&dev, days_ago(9))),
        ),
        quiet(used("auditor", 90).entry(auditor).case()),
        quiet(used("not-searched", 90).row(Row::new(&dev, "eks:dev", &[])).case()),
        used("young-row", 90)
            .case()
            .then(|cluster| cluster.row(row.clone()))
            .has("access-changed", "medium")
            .without(RULE),
        used("migrated", 90)
            .row(row.clone())
            .entry(Entry::viewer(&dev).created(days_ago(3)))
            .has(RULE, "low")
            .and("dual-conflict", "high"),
    ]);
}

#[test]
fn an_admin_that_nobody_can_use_any_more_does_not_replace_the_unused_one() {
    let ops = role(&format!("{}/AWSReservedSSO_Ops_0123456789abcdef", crate::testing::SSO_PATH));
    let cluster = admin_on(dual("prod").logged_for(200), 120)
        .entry(Entry::admin(&ops))
        .signed_in(Row::new(&ops, "ops", &[]), days_ago(1));
    let fix = |person| {
        let fleet = Fleet::new().assigning(&ops, None, &[person]);
        cluster.clone().case().in_fleet(&fleet).run().finding(RULE)["fix"].to_string()
    };
    assert!(fix("jane").contains("revoke --cluster"));
    assert!(fix("disabled").contains("Keep it until another admin"));
}
