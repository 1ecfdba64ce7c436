//! Tests the findings that `ack --baseline` marks as known.

use super::*;
use crate::testing::{NodeGroup, config_map};

fn with_known_change() -> Scans {
    let conflict = dual("prod").row(Row::admin(&role("Ops"))).entry(Entry::viewer(&role("Ops")));
    let mut scans = Scans::for_people(&conflict, Fleet::new(), "{}");
    scans.edit(with_viewer("Eve"));
    scans.only_message();
    assert!(scans.mark_all_known().len() >= 2);
    scans
}

#[test]
fn a_known_finding_stays_in_the_report_and_passes_the_gate() {
    let mut scans = with_known_change();
    let scan = scans.scan().exits(0);
    let conflict = scan.finding("dual-conflict");
    assert_eq!([&conflict["status"], &conflict["known"]["reason"]], ["known", "first week"]);
    assert_eq!(scans.titles(), NOTHING);
}

#[test]
fn a_known_finding_that_gets_worse_alerts_and_fails_the_gate() {
    let mut scans = with_known_change();
    scans.edit(with_admin("Eve"));
    assert_says(&scans.only_message(), &["Worse (high) in prod: role/Eve became cluster admin"]);
    assert_eq!(changes(&scans.scan().exits(1)), ["open high access-changed Eve"]);
}

#[test]
fn a_known_finding_that_is_fixed_and_comes_back_is_new() {
    let mut scans = with_known_change();
    scans.after(|it| it.without_row(&role("Ops")));
    let scan = scans.after(|it| it.row(Row::admin(&role("Ops")))).exits(1);
    assert_eq!(scan.finding("dual-conflict")["status"], "new");
}

#[test]
fn a_known_outage_alerts_when_it_reaches_another_node_group() {
    let with_group = |name| move |it: Cluster| it.node_group(name, NodeGroup::linux(&role("Old")));
    let mut scans = Scans::for_people(&with_group("idle")(config_map("prod")), Fleet::new(), "{}");
    scans.mark_all_known();
    scans.edit(with_group("payments"));
    assert_says(&scans.only_message(), &["Worse (critical)", "payments"]);
}
