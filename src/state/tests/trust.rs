//! Tests which changes the `trusted_writers` setting accepts without an alert.

use super::*;
use crate::testing::{bind, config_map, rbac};

type Change<'a> = &'a dyn Fn(Cluster) -> Cluster;

pub(super) fn trusting(name: &str) -> Overrides {
    serde_json::from_value(
        serde_json::json!({"trusted_writers": [format!("arn:aws:iam::*:{name}")]}),
    )
    .unwrap()
}

fn scans_of(cluster: Cluster) -> Scans {
    let mut scans = Scans::baseline(&cluster.audit_logging().rbac(bind("devs", "view")));
    scans.config.overrides = trusting("role/Ci");
    scans
}

fn add_row(cluster: Cluster) -> Cluster {
    cluster.row_by("Terraform", Row::new(&role("Dev"), "dev", &["devs"]))
}

fn add_entry(cluster: Cluster) -> Cluster {
    with_viewer("Dev")(cluster)
}

#[test]
fn a_proved_change_goes_only_to_the_timeline_even_if_its_log_is_late() {
    for (add, delay) in [(add_row as fn(_) -> _, 0), (add_row, 5), (add_entry, 0), (add_entry, 5)] {
        let mut scans = scans_of(dual("prod"));
        scans.write("Ci", delay, add);
        assert_eq!([1, 6, 16].map(|minutes| scans.alerts_after(minutes)), [NOTHING; 3]);
        assert_eq!(changes(&scans.scan()), NOTHING);
        assert!(scans.timeline().contains("made by a trusted writer"));
    }
}

#[test]
fn an_alert_waits_no_longer_than_a_log_may_take_and_a_field_manager_proves_nothing() {
    let mut scans = scans_of(dual("prod"));
    scans.config.overrides = trusting("role/Terraform");
    assert_eq!(changes(&scans.after(add_row)), ["new medium access-changed Dev"]);
    assert_eq!(scans.alerts(), NOTHING);
    assert_eq!(scans.alerts_after(15), ["new access-changed Dev"]);

    let mut unlogged = Scans::baseline(&dual("prod").rbac(bind("devs", "view")));
    unlogged.config.overrides = trusting("role/Terraform");
    unlogged.edit(add_row);
    assert_eq!(unlogged.alerts_after(1), ["new access-changed Dev"]);
}

#[test]
fn a_change_that_is_undone_while_its_alert_waits_is_still_announced() {
    let mut scans = scans_of(dual("prod"));
    scans.write("Ann", 10, add_entry);
    assert_eq!(scans.alerts_after(1), NOTHING);
    scans.write("Ann", 10, |cluster| cluster.without_entry(&role("Dev")));
    assert_eq!(scans.alerts_after(1), ["new access-changed Dev", "resolved access-changed Dev"]);
}

#[test]
fn a_write_by_anyone_else_alerts_whenever_it_arrives() {
    // Ci's write to aws-auth includes Ann's row, and is delivered before Ann's.
    let mut scans = scans_of(dual("prod"));
    scans.write("Ann", 8, add_row);
    scans.write("Ci", 0, |cluster| cluster.row(Row::new(&role("Qa"), "qa", &["devs"])));
    assert_eq!(scans.alerts_after(1), NOTHING);
    assert_eq!(scans.alerts_after(8), ["new access-changed Dev"]);

    // Ann's call is never delivered, and Ci's calls do not add up to the entry that was read.
    let mut scans = scans_of(dual("prod"));
    scans.write("Ci", 0, add_entry);
    scans.edit(|cluster| {
        cluster.entry(Entry::viewer(&role("Dev")).policy("AmazonEKSEditPolicy", &["shop"]))
    });
    assert_eq!(scans.alerts_after(1), NOTHING);
    assert_eq!(scans.alerts_after(15), ["new access-changed Dev"]);
}

#[test]
fn giving_back_what_a_trusted_writer_took_away_is_a_change() {
    let mut scans = scans_of(with_admin("Eve")(dual("prod")));
    scans.write("Ci", 0, |cluster| cluster.without_entry(&role("Eve")));
    assert_eq!(scans.alerts_after(1), NOTHING);
    scans.write("Ann", 0, with_admin("Eve"));
    assert_eq!(scans.alerts_after(1), ["new access-changed Eve"]);
}

#[test]
fn replacing_a_policy_within_one_second_is_proved_in_any_order() {
    let editor =
        |namespace| Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &[namespace]);
    let mut scans = scans_of(dual("prod").entry(editor("shop")));
    let old = scans.cluster.clone();
    scans.edit(|cluster| cluster.entry(editor("billing")));
    for target in logs::targets(&old, &scans.cluster).into_iter().rev() {
        scans
            .journal
            .add(logs::write("Ci", scans.now + SignedDuration::from_secs(1), target), scans.now);
    }
    assert_eq!([1, 16].map(|minutes| scans.alerts_after(minutes)), [NOTHING; 2]);
}

#[test]
fn a_forwarded_event_is_no_proof() {
    let mut scans = scans_of(dual("prod"));
    let targets = logs::targets(&scans.cluster, &add_entry(scans.cluster.clone()));
    scans.write("Ann", 5, add_entry);
    scans.events = targets.into_iter().map(|target| logs::write("Ci", scans.now, target)).collect();
    assert_eq!(scans.alerts_after(1), NOTHING);
    assert_eq!(scans.alerts_after(5), ["new access-changed Dev"]);
    assert_eq!(scans.scan().finding("access-changed")["changed_by"]["who"], "Ann");
}

#[test]
fn admin_a_route_to_it_and_a_cutoff_alert_at_once() {
    let dev = role("Dev");
    let workers = role("Workers");
    let impersonate =
        rbac::named(rbac::rule(&[""], &["groups"], &["impersonate"]), &["system:masters"]);
    let prod = dual("prod")
        .row(Row::node(&workers))
        .rbac(rbac::cluster_role("sudo", &[impersonate]))
        .rbac(bind("sudo", "sudo"));
    let edit = |namespace| Entry::standard(&dev).policy("AmazonEKSEditPolicy", &[namespace]);
    let cases: [(_, Change<'_>, _); 8] = [
        (&prod, &|cluster| cluster.entry(Entry::admin(&dev)), true),
        (&prod, &|cluster| cluster.entry(edit("kube-system")), true),
        (&prod, &|cluster| cluster.entry(edit("shop")), false),
        (&prod, &|cluster| cluster.row(Row::new(&dev, "dev", &["sudo"])), true),
        (&prod, &|cluster| cluster.without_row(&workers), true),
        (&config_map("prod"), &|cluster| cluster.without_row(&role("Admin")), true),
        (&config_map("prod").row(Row::admin(&dev)), &|cluster| cluster.without_row(&dev), false),
        (&prod, &|cluster| cluster.mode(Mode::Api), true),
    ];
    for (number, (cluster, change, is_an_alert)) in cases.into_iter().enumerate() {
        let mut scans = scans_of(cluster.clone());
        scans.write("Ci", 0, change);
        let alerts = scans.alerts_after(1);
        assert_eq!(
            alerts.iter().any(|alert| alert.contains("access-changed")),
            is_an_alert,
            "{number}: {alerts:?}"
        );
    }
}

#[test]
fn a_harmless_change_of_mode_and_a_passing_grant_are_quiet() {
    let mut scans = scans_of(dual("prod"));
    scans.write("Ci", 0, add_entry);
    scans.write("Ci", 0, |cluster| cluster.without_entry(&role("Dev")).mode(Mode::Api));
    assert_eq!([1, 16].map(|minutes| scans.alerts_after(minutes)), [NOTHING; 2]);
    scans.write("Ci", 0, with_admin("Dev"));
    scans.write("Ci", 0, |cluster| cluster.without_entry(&role("Dev")));
    assert_eq!(scans.alerts_after(1), ["new transient-access Dev"]);
}

#[test]
fn a_failed_read_does_not_undo_a_proof() {
    let mut scans = scans_of(config_map("prod"));
    scans.write("Ci", 0, add_row);
    scans.scan();
    assert_eq!(changes(&scans.scan_without(&[Source::AwsAuth, Source::Rbac])), NOTHING);
}
