//! Tests the comparison of two snapshots.

use super::*;
use crate::model::{Source, Width};
use crate::output::review::Comparison;
use crate::output::review::changes::Differences;
use crate::testing::iam::Policies;
use crate::testing::trust::{Statement, allow, service};
use crate::testing::{Row, role, user};

fn compare(before: &Snapshot, after: &Snapshot) -> Comparison {
    let mut part = Selection::default().part_of(before).unwrap();
    part.clusters.extend(after.clusters.iter().map(|cluster| cluster.arn.clone()));
    Comparison::of_snapshots(before, after, &part)
}

/// Lists every difference, each after the name of its section.
fn differences(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let Differences { gained, lost, changed, first_seen, no_longer_seen } =
        compare(before, after).differences;
    let sections = [
        ("gained", gained),
        ("lost", lost),
        ("changed", changed),
        ("first", first_seen),
        ("unseen", no_longer_seen),
    ];
    let lines = sections.into_iter().flat_map(|(name, changes)| {
        described(&changes).into_iter().map(move |line| format!("{name}: {line}"))
    });
    lines.collect()
}

#[test]
fn people_who_join_and_leave_are_one_line_for_all_their_clusters() {
    let after = fleet(&["ana", "cy", "di"]).snapshot(&clusters());
    let mut text = Vec::new();
    compare(&usual(), &after).write_text(Width::default(), &mut text).unwrap();
    insta::assert_snapshot!(
        String::from_utf8(text).unwrap().replace("\u{1b}[1m", "").replace("\u{1b}[0m", "")
    );
    assert_eq!(differences(&usual(), &usual()), [""; 0]);
}

#[test]
fn another_level_or_other_rights_are_one_change() {
    let people = fleet(&["ana", "bo"]);
    let deploy = || Entry::standard(&role("Deploy"));
    let pipeline = "GitHub repo:acme/shop:environment:prod";
    let admin = with_prod(&people, |prod| prod.entry(Entry::admin(&role("Deploy"))));
    assert_eq!(differences(&usual(), &admin), [format!("gained: {pipeline} write>admin prod")]);
    assert_eq!(differences(&admin, &usual()), [format!("lost: {pipeline} admin>write prod")]);
    let wider = with_prod(&people, |prod| {
        prod.entry(deploy().policy("AmazonEKSEditPolicy", &["shop", "pay"]))
    });
    assert_eq!(differences(&usual(), &wider), [format!("changed: {pipeline} write>write prod")]);
}

#[test]
fn a_role_with_nobody_known_behind_it_stands_for_itself() {
    let with = |fleet: &Fleet, name| with_prod(fleet, |prod| prod.entry(Entry::admin(&role(name))));
    let trusting = |statements: &[serde_json::Value]| {
        let people = fleet(&["ana", "bo"]);
        people.trusting(&role("Old"), statements).trusting(&role("New"), statements)
    };
    for (fleet, callers) in [
        (fleet(&["ana", "bo"]), ""),
        (trusting(&[service("ec2.amazonaws.com")]), ""),
        (trusting(&[allow("999999999999")]), " (whoever account 999999999999 allows)"),
    ] {
        assert_eq!(
            differences(&with(&fleet, "Old"), &with(&fleet, "New")),
            [
                format!("gained: role/New{callers} >admin prod"),
                format!("lost: role/Old{callers} admin> prod")
            ]
        );
    }
}

#[test]
fn trust_in_another_account_is_a_gain() {
    let trusting =
        |account| fleet(&["ana"]).trusting(&role("Admin"), &[allow(account)]).snapshot(&clusters());
    assert_eq!(
        differences(&trusting("888888888888"), &trusting("999999999999")),
        [
            "gained: role/Admin (whoever account 999999999999 allows) >admin prod",
            "lost: role/Admin (whoever account 888888888888 allows) admin> prod"
        ]
    );
}

#[test]
fn a_migration_and_new_nodes_are_no_change() {
    let people = fleet(&["ana", "bo"]);
    let before =
        with_prod(&people, |prod| prod.row(Row::new(&role("Ops"), "ops", &["system:masters"])));
    let after = with_prod(&people, |prod| {
        prod.entry(Entry::admin(&role("Ops")))
            .fargate_profile("jobs", &role("Pods"))
            .entry(Entry::typed(&role("Pods"), "FARGATE_LINUX"))
    });
    assert_eq!(differences(&before, &after), [""; 0]);
}

#[test]
fn what_was_not_read_is_neither_lost_nor_gained() {
    let people = || fleet(&["ana", "bo"]);
    let unread = |source| with_prod(&people(), |prod| prod.unread(source));
    let mut not_scanned = usual();
    not_scanned.clusters.remove(0);
    for partial in [
        unread(Source::AccessEntries),
        unread(Source::Cluster),
        not_scanned,
        Snapshot { directory: None, ..usual() },
        people().unread_in(HUB, Source::Iam).snapshot(&clusters()),
        people().unread_in(HUB, Source::Account).snapshot(&clusters()),
    ] {
        let (later, earlier) = (differences(&usual(), &partial), differences(&partial, &usual()));
        assert!(
            !later.is_empty() && later.iter().all(|it| it.starts_with("unseen: ")),
            "{later:?}"
        );
        assert!(earlier.iter().all(|it| it.starts_with("first: ")), "{earlier:?}");
        assert_eq!(earlier.len(), later.len());
        assert!(compare(&usual(), &partial).is_incomplete());
    }
}

#[test]
fn reading_an_accounts_policies_for_the_first_time_changes_nothing() {
    let fleet = fleet(&["ana"]).trusting(&role("Admin"), &[allow(HUB)]);
    let after = fleet.snapshot(&clusters());
    assert_eq!(
        differences(&fleet.without_identity_policies().snapshot(&clusters()), &after),
        [""; 0]
    );
}

#[test]
fn a_deleted_cluster_is_a_loss() {
    let [prod, _] = clusters();
    let after = fleet(&["ana", "bo"]).account(MEMBER).snapshot([&prod]);
    let found = differences(&usual(), &after);
    assert!(found.contains(&"lost: ana read> dev".to_owned()), "{found:?}");
    assert!(!compare(&usual(), &after).is_incomplete());
}

#[test]
fn a_new_name_a_second_mapping_of_an_admin_and_a_dead_end_are_no_gain() {
    assert_eq!(differences(&usual(), &with_bo_renamed()), [""; 0]);

    let people = || fleet(&["ana", "bo"]).assigning(&sso(HUB, "Top"), None, &["ana"]);
    let top = |prod: Cluster| prod.entry(Entry::admin(&sso(HUB, "Top")));
    let before = with_prod(&people(), |prod| top(prod).without_entry(&sso(HUB, "Dev")));
    assert_eq!(differences(&before, &with_prod(&people(), top)), ["gained: bo >read prod"]);

    let chained = |fleet: Fleet| {
        fleet.trusting(&role("Admin"), &[allow(&sso(HUB, "Dev"))]).snapshot(&clusters())
    };
    let found = differences(&chained(fleet(&["ana"])), &chained(fleet(&[])));
    assert!(found.iter().all(|line| line.starts_with("lost: ana ")), "{found:?}");
}

#[test]
fn a_wider_pattern_a_dropped_condition_and_trust_in_anyone_are_reported() {
    let trusting =
        |statement| fleet(&["ana"]).trusting(&role("Admin"), &[statement]).snapshot(&clusters());
    let [one, all] = ["repo:acme/x:*", "repo:acme/*"].map(|it| trusting(subject(GITHUB, it)));
    assert_eq!(differences(&one, &all)[0], "gained: GitHub repo:acme/* >admin prod");
    assert!(differences(&one, &all).iter().all(|line| !line.starts_with("lost")));

    let pipeline = || subject(GITHUB, "repo:acme/x:*");
    let limited = trusting(pipeline().when("IpAddress", "aws:SourceIp", "10.1.0.0/16"));
    assert_eq!(
        differences(&limited, &trusting(pipeline())),
        ["changed: GitHub repo:acme/x:* admin>admin prod"]
    );

    let found =
        differences(&trusting(allow("arn:aws:iam::999999999999:role/x")), &trusting(allow("*")));
    assert!(
        found.contains(&"gained: role/Admin (anyone with an AWS account) >admin prod".to_owned()),
        "{found:?}"
    );
}

#[test]
fn a_new_administrator_of_an_account_is_named() {
    let with = |names: &[&str]| {
        let add =
            |fleet: Fleet, name: &&str| fleet.permitting(&user(name), Policies::administrator());
        names.iter().fold(fleet(&["ana"]), add).snapshot(&clusters())
    };
    assert_eq!(
        differences(&with(&["root"]), &with(&["root", "eve"])),
        ["gained: user/eve >can become admin prod"]
    );
}
