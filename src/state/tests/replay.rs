//! Tests what the logs add to the readings, when their events arrive late, twice or out of order.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::parse::log_event::Target;

fn logged() -> Scans {
    Scans::baseline(&dual("prod").audit_logging())
}

fn add_row(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

fn remove_row(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Eve"))
}

fn remove_entry(cluster: Cluster) -> Cluster {
    cluster.without_entry(&role("Eve"))
}

fn add_entry(cluster: Cluster) -> Cluster {
    with_admin("Eve")(cluster)
}

type Change = fn(Cluster) -> Cluster;
const WAYS: [(Change, Change); 2] = [(add_row, remove_row), (add_entry, remove_entry)];

#[test]
fn an_undone_grant_alerts_once_and_stays_until_it_is_acknowledged() {
    for (add, remove) in WAYS {
        let mut scans = logged();
        scans.write("Ann", 0, add);
        scans.write("Ben", 4, remove);
        let scan = scans.scan();
        assert!(text(&scan.finding("transient-access")["summary"]).contains("for at most 1m 10s"));
        assert_eq!(scans.alerts(), ["new transient-access Eve"]);

        assert_eq!(scans.alerts_after(5), NOTHING);
        let scan = scans.scan();
        let finding = scan.finding("transient-access");
        assert!(text(&finding["summary"]).contains("admin for 10s"), "{finding}");
        assert_eq!(finding["changed_by"]["who"], "Ann");

        scans.write("Ann", 0, add);
        scans.write("Ann", 0, remove);
        assert!(scans.alerts_after(1).contains(&"worse transient-access Eve".to_owned()));
        scans.acknowledge_all();
        assert!(scans.alerts_after(1).iter().all(|alert| alert.starts_with("resolved")));
        // The same events are read again until the log has delivered everything.
        assert_eq!([1, 30].map(|minutes| scans.alerts_after(minutes)), [NOTHING; 2]);
    }
}

#[test]
fn a_grant_that_a_scan_saw_is_not_transient() {
    for (add, remove) in WAYS {
        let mut scans = logged();
        scans.write("Ann", 10, add);
        assert_eq!(scans.alerts_after(1), ["new access-changed Eve"]);
        scans.write("Ann", 10, remove);
        assert_eq!(scans.alerts_after(1), ["resolved access-changed Eve"]);
        assert_eq!(scans.alerts_after(12), NOTHING);
    }
}

#[test]
fn a_row_that_was_read_without_the_entries_is_not_taken_for_announced() {
    let mut scans = logged();
    scans.write("Ann", 0, add_row);
    scans.scan_without(&[Source::AccessEntries]);
    scans.write("Ann", 0, remove_row);
    assert!(scans.alerts_after(1).contains(&"new transient-access Eve".to_owned()));
}

#[test]
fn recreating_aws_auth_is_quiet_unless_its_data_is_never_seen() {
    for (times, alerts) in [(1, &[][..]), (3, &["new transient-access"])] {
        let mut scans = logged();
        for data in [Some(BTreeMap::new()), None].into_iter().cycle().take(2 * times) {
            scans.now += SignedDuration::from_secs(1);
            let target = Target::AwsAuth { data, resource_version: None };
            scans.journal.add(logs::write("Ann", scans.now, target), scans.now);
        }
        scans.edit(|cluster| remove_row(add_row(cluster)));
        assert_eq!(scans.alerts_after(1), alerts);
        scans.acknowledge_all();
        assert!(
            scans
                .scan()
                .findings("transient-access")
                .iter()
                .all(|finding| finding["status"] == "resolved")
        );
    }
}

#[test]
fn whether_a_scan_read_a_recreated_aws_auth_does_not_depend_on_late_lines() {
    for (is_read, alerts) in [(true, &[][..]), (false, &["new transient-access"])] {
        for [create_delay, update_delay] in [[0, 0], [0, 5], [5, 0], [5, 5]] {
            let mut scans = logged();
            let revisions = &scans.state.changes.as_ref().unwrap().timeline.revisions;
            let original = revisions[0].data().cloned();
            let log = |scans: &mut Scans, data, delay| {
                scans.now += SignedDuration::from_secs(1);
                let target = Target::AwsAuth { data, resource_version: None };
                let arrival = scans.now + SignedDuration::from_mins(delay);
                scans.journal.add(logs::write("Ann", scans.now, target), arrival);
                scans.edit(|cluster| remove_row(add_row(cluster)));
            };
            log(&mut scans, Some(BTreeMap::new()), 0);
            log(&mut scans, None, create_delay);
            let mut sent = if is_read { scans.alerts_after(1) } else { Vec::new() };
            log(&mut scans, original, update_delay);
            sent.extend([1, 5, 5, 30].map(|minutes| scans.alerts_after(minutes)).concat());
            assert_eq!(sent, alerts, "read: {is_read}, delays: {create_delay}, {update_delay}");
        }
    }
}

#[test]
fn an_undone_write_that_is_past_a_parser_limit_is_not_taken_for_empty() {
    let mut scans = logged();
    let revisions = &scans.state.changes.as_ref().unwrap().timeline.revisions;
    let original = revisions[0].data().unwrap().clone();
    let row = format!("- {{rolearn: '{}', groups: [system:masters], x: ", role("Eve"));
    let nested = format!("{row}{}{}}}", "[".repeat(100), "]".repeat(100));
    for data in [[("mapRoles".to_owned(), nested)].into(), original] {
        scans.now += SignedDuration::from_secs(1);
        let target = Target::AwsAuth { data: Some(data), resource_version: None };
        scans.journal.add(logs::write("Ann", scans.now, target), scans.now);
    }
    scans.edit(|cluster| remove_row(add_row(cluster)));
    assert_eq!(scans.alerts_after(1), ["new transient-access"]);
    assert!(!scans.timeline().contains("removed"), "{}", scans.timeline());
}

#[test]
fn a_late_author_is_filled_in_without_a_second_alert() {
    for (add, _) in WAYS {
        let mut scans = logged();
        scans.write("Ann", 6, add);
        assert_eq!(scans.alerts_after(1), ["new access-changed Eve"]);
        assert!(scans.awaits_logs);
        assert_eq!(scans.alerts_after(6), NOTHING);
        assert!(!scans.awaits_logs);
        assert_eq!(scans.scan().finding("access-changed")["changed_by"]["who"], "Ann");
        let events = &scans.state.changes.as_ref().unwrap().timeline.events;
        assert_eq!(events[0].author.as_ref().unwrap().who, "Ann");
    }
}

#[test]
fn the_audit_log_is_asked_only_from_a_write_until_delivery_is_over() {
    let mut scans = logged();
    let is_asked = |scans: &Scans| {
        let fleet =
            Fleet::new().at(scans.now + SignedDuration::from_mins(1)).snapshot([&scans.cluster]);
        scans
            .state
            .log_query(&fleet.clusters[0], &fleet, fleet.taken_at)
            .unwrap()
            .audit_log
            .is_some()
    };
    assert!(!is_asked(&scans));
    scans.edit(|cluster| remove_row(add_row(cluster)));
    assert!(is_asked(&scans));
    scans.alerts_after(1);
    assert!(is_asked(&scans) && scans.awaits_logs);
    scans.alerts_after(16);
    assert!(!is_asked(&scans) && !scans.awaits_logs);
    assert!(scans.timeline().contains("the audit log does not show how"));
}

#[test]
fn without_an_audit_log_the_timeline_says_once_what_may_be_unseen() {
    let mut scans = Scans::baseline(&dual("prod"));
    for _ in 0..3 {
        scans.after(|cluster| remove_row(add_row(cluster)));
    }
    assert_eq!(scans.timeline().matches("the audit log is off").count(), 1);
}

#[test]
fn a_forwarded_event_shows_the_past_and_never_the_present() {
    let mut scans = logged();
    let at = scans.now + SignedDuration::from_secs(10);
    let forged = |at, old: &Cluster, new: &Cluster| {
        logs::targets(old, new).into_iter().map(|target| logs::write("Ann", at, target)).collect()
    };
    let plain = scans.cluster.clone();
    let with_eve = add_entry(scans.cluster.clone());
    for out_of_range in [at - SignedDuration::from_hours(1), at + SignedDuration::from_hours(1)] {
        scans.events = forged(out_of_range, &plain, &with_eve);
        assert_eq!(scans.alerts_after(1), NOTHING);
    }
    scans.events = forged(at, &plain, &with_eve);
    assert_eq!(scans.scan().finding("transient-access")["confidence"], "medium");

    scans.after(add_entry);
    scans.events = forged(scans.now + SignedDuration::from_secs(1), &with_eve, &plain);
    assert_eq!(changes(&scans.scan()), ["open high access-changed Eve"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each step toggles a row or an entry for one of six roles, and may be followed by a scan.
    #[test]
    fn a_first_grant_by_an_untrusted_writer_is_always_announced(
        steps in prop::collection::vec((0..6_usize, any::<bool>(), 0..14_i64, -8..8_i64), 1..14),
    ) {
        check_steps(&steps);
    }
}

/// Each step is the number of a role, whether its writer is trusted, the delay of the log in
/// minutes, and the minutes until the next scan. No scan follows if that last number is not
/// positive.
fn check_steps(steps: &[(usize, bool, i64, i64)]) {
    let mut scans = logged();
    scans.config.overrides = super::trust::trusting("role/Ci");
    let mut present = BTreeSet::new();
    let mut alerts = Vec::new();
    let mut gained = BTreeSet::new();
    let mut written = BTreeSet::new();
    for &(number, is_trusted, delay, wait) in steps {
        let name = format!("R{number}");
        let arn = role(&name);
        let is_row = number < 3;
        let is_added = !present.remove(&number);
        present.extend(is_added.then_some(number));
        scans.write(if is_trusted { "Ci" } else { "Ann" }, delay, |cluster| {
            match (is_row, is_added) {
                (true, true) => cluster.row(Row::new(&arn, "dev", &["devs"])),
                (true, false) => cluster.without_row(&arn),
                (false, true) => cluster.entry(Entry::viewer(&arn)),
                (false, false) => cluster.without_entry(&arn),
            }
        });
        if written.insert(name.clone()) && !is_trusted {
            gained.insert(name);
        }
        if wait > 0 {
            alerts.extend(scans.alerts_after(wait));
        }
    }
    alerts.extend([1, 16, 16].into_iter().flat_map(|minutes| scans.alerts_after(minutes)));
    for name in gained {
        let expected =
            ["access-changed", "transient-access"].map(|rule| format!("new {rule} {name}"));
        assert!(expected.iter().any(|alert| alerts.contains(alert)), "{name}: {alerts:?}");
    }
    assert_eq!((scans.alerts_after(60), scans.awaits_logs), (vec![], false));
}
