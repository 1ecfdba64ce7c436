//! Tests the rule `unlisted-access`.

use super::*;
use crate::testing::NOW;

rule_tests!("unlisted-access", requires: [AwsAuth, SignIns]);

fn creator() -> Row {
    Row::new(&user("founder"), "kubernetes-admin", &["system:masters"])
}

fn example() -> Case {
    let fleet = Fleet::new().create_principal(&user("founder"), days_ago(500));
    config_map("prod").logged_for(30).signed_in(creator(), days_ago(3)).case().in_fleet(&fleet)
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::ApiAndConfigMap).entry(Entry::admin(&user("founder")))
}

#[test]
fn a_mapping_that_a_scan_saw_or_may_have_missed_explains_a_sign_in() {
    let eve = Row::new(&role("Eve"), "eve", &["devs"]);
    let logged = |name| dual(name).logged_for(30);
    let minutes_ago = |minutes| NOW - jiff::SignedDuration::from_mins(minutes);
    let seen = |minutes| {
        let eve = eve.clone();
        move |cluster: Cluster| cluster.signed_in(eve, minutes_ago(minutes))
    };
    let accounts = format!("['{HUB}']");
    check([
        logged("between-scans").case().then(seen(30)).has(RULE, "medium").confidence("medium"),
        logged("log-may-be-late").case().then(seen(5)).stays_quiet(),
        logged("before-the-state").case().then(seen(90)).stays_quiet(),
        logged("no-state").case().with(seen(30)).stays_quiet(),
        (logged("removed").row(eve.clone()).case())
            .then(|cluster| seen(30)(cluster).without_row(&role("Eve")))
            .has("access-changed", "medium"),
        (logged("by-account").aws_auth_key("eksctl", "mapAccounts", &accounts).case())
            .then(|cluster| seen(30)(cluster).aws_auth_key("eksctl", "mapAccounts", "[]"))
            .stays_quiet(),
        (logged("logged").case())
            .logged(&[
                ("Eve", &|cluster| cluster.row(eve.clone())),
                ("Eve", &|cluster| cluster.without_row(&role("Eve"))),
            ])
            .with(|cluster| cluster.signed_in(eve.clone(), minutes_ago(49)))
            .has("transient-access", "medium")
            .shows("it was used"),
    ]);
}

#[test]
fn a_creator_is_named_while_it_exists_and_its_sign_in_is_recent() {
    let old = config_map("old").logged_for(200).signed_in(creator(), days_ago(100));
    let deleted = Fleet::new().delete_principal(&user("founder"));
    check([
        example()
            .has(RULE, "high")
            .says("user/founder signs in as cluster admin")
            .fix("API_AND_CONFIG_MAP"),
        example().in_fleet(&deleted).stays_quiet(),
        old.signed_in(Row::admin(&role("Admin")), days_ago(1)).stays_quiet(),
    ]);
}
