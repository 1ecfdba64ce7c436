//! When the auditor alerts, and that nothing is lost while a destination is down.

use super::*;
use crate::support::{Fault, When};

fn slack(scans: &Scans) -> String {
    format!("--slack-webhook {}", scans.slack_webhook("ops"))
}

/// The title of each message.
fn posts(scans: &Scans) -> Vec<String> {
    let title = |post: &Value| text(&post["blocks"][0]["text"]["text"]).to_owned();
    scans.take_slack("ops").iter().map(title).collect()
}

#[track_caller]
fn assert_posted(scans: &Scans, part: &str) {
    let posts = posts(scans);
    assert!(matches!(&posts[..], [only] if only.contains(part)), "{part:?} in {posts:?}");
}

#[test]
fn people_get_one_digest_then_silence_then_one_message_for_one_cause() {
    let scans = Scans::on(Store::S3);
    let slack = slack(&scans);
    let fleet = ["a", "b", "c"].map(|name| scans.add(conflicted(name)));
    scans.add(Cluster::healthy("old", Mode::ConfigMap));
    scans.scan(&slack).exits(1);
    assert_posted(&scans, "First scan");
    let messages = scans.messages(&scans.topic);
    assert_eq!(messages.len(), 4);
    assert!(messages.iter().all(|message| message["first_scan"] == true));

    scans.take_calls();
    scans.scan(&slack).exits(1);
    assert_eq!(scans.count(When::any().and(|call| ["sns", "slack"].contains(&call.service))), 0);

    for id in &fleet {
        scans.edit(id, with_admin("Eve"));
    }
    scans.scan(&slack).exits(1);
    assert_posted(&scans, "New (high) in 3 clusters: role/Eve became cluster admin");
    let messages = scans.messages(&scans.topic);
    assert_eq!(messages.len(), 3);
    assert!(messages.iter().all(|message| message["first_scan"] == false));
}

#[test]
fn a_higher_severity_alerts_a_lower_does_not_and_each_event_has_its_own_id() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.after(&prod, with_viewer("Eve")).exits(0);
    scans.after(&prod, with_admin("Eve")).exits(1);
    scans.after(&prod, with_viewer("Eve")).exits(0);
    scans.after(&prod, with_admin("Eve")).exits(1);
    scans.after(&prod, |cluster| cluster.without_entry(&role("Eve"))).exits(0);
    scans.after(&prod, with_viewer("Eve")).exits(0);
    let messages = scans.messages(&scans.topic);
    let events: Vec<_> = messages.iter().map(|message| text(&message["event"])).collect();
    assert_eq!(events, ["new", "worse", "worse", "resolved", "new"]);
    let mut ids = sorted(messages.iter().map(|message| message["event_id"].to_string()));
    ids.dedup();
    assert_eq!(ids.len(), 5);
}

#[test]
fn below_the_threshold_nothing_begins_or_ends() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    let after = |change: &dyn Fn(Cluster) -> Cluster, code| {
        scans.edit(&prod, change);
        scans.scan("--alert-on high").exits(code);
        scans.alerts()
    };
    assert_eq!(after(&|cluster| with_viewer("Bob")(with_viewer("Eve")(cluster)), 0), NOTHING);
    assert_eq!(after(&|cluster| cluster.without_entry(&role("Bob")), 0), NOTHING);
    assert_eq!(after(&|cluster| with_admin("Eve")(cluster), 1), ["new access-changed Eve"]);
    assert_eq!(after(&|cluster| with_viewer("Eve")(cluster), 0), NOTHING);
    assert_eq!(
        after(&|cluster| cluster.without_entry(&role("Eve")), 0),
        ["resolved access-changed Eve"]
    );
}

#[test]
fn a_gap_alerts_once_when_it_opens_and_once_when_it_closes() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Dual));
    let arguments = format!("{} --alert-on critical", slack(&scans));
    scans.edit(&prod, |cluster| cluster.api(crate::support::Api::WrongCa));
    scans.scan(&arguments).exits(3);
    assert_posted(&scans, "Cannot read aws-auth in prod");
    scans.edit(&prod, |cluster| cluster.api(crate::support::Api::Refused));
    scans.scan(&arguments).exits(3);
    // In API mode the gap no longer matters, but those who were alerted still get its resolution.
    scans.edit(&prod, |cluster| cluster.mode(Mode::Api));
    scans.scan(&arguments).exits(0);
    assert_eq!(posts(&scans), NOTHING);
    scans.add(Cluster::healthy("prod", Mode::Api));
    scans.scan(&arguments).exits(0);
    assert_posted(&scans, "Can now read aws-auth in prod");
    let [lost, regained] = &scans.messages(&scans.topic)[..] else { panic!("two messages") };
    assert_eq!(lost["gap_id"], regained["gap_id"]);
}

#[test]
fn a_destination_that_was_down_gets_what_it_missed_and_no_other_gets_it_again() {
    for store in STORES {
        let scans = Scans::on(store);
        let slack = slack(&scans);
        let prod = scans.add(Cluster::healthy("prod", Mode::Api));
        scans.baseline(&slack).exits(0);
        scans.edit(&prod, with_admin("Eve"));
        scans.inject(When::service("sns"), Fault::Denied);
        let scan = scans.scan(&slack).exits(2).complains("could not deliver to sns");
        assert_eq!(changes(&scan), ["new high access-changed Eve"]);
        assert_posted(&scans, "New (high) in prod: role/Eve became cluster admin");
        scans.scan(&slack).exits(2);
        assert_eq!(posts(&scans), NOTHING);

        scans.heal();
        scans.edit(&prod, |cluster| cluster.without_entry(&role("Eve")));
        scans.scan(&slack).exits(0);
        let alerts: Vec<_> = scans.messages(&scans.topic).iter().map(headline).collect();
        assert_eq!(alerts, ["new access-changed Eve", "resolved access-changed Eve"]);
        assert_eq!(posts(&scans), NOTHING, "people hear only of a critical finding's end");
        scans.scan(&slack).exits(0);
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn a_pending_alert_outlives_its_cluster_and_a_run_without_the_destination() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.inject(When::service("sns"), Fault::Denied);
    scans.after(&prod, with_admin("Eve")).exits(2);
    scans.heal();
    scans.remove(&prod);
    scans.cli("scan --state state").run().exits(0);
    assert_eq!(scans.alerts(), NOTHING);
    scans.scan("").exits(0);
    assert_eq!(scans.alerts(), ["new access-changed Eve", "resolved access-changed Eve"]);
}

#[test]
fn a_scan_by_hand_does_not_steal_an_alert_from_the_scheduled_one() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.edit(&prod, with_admin("Eve"));
    let by_hand = || scans.cli("scan --state state --config mine.yaml").run().exits(0);
    scans.write("mine.yaml", "mutes: [{rule: access-changed, reason: mine, owner: me}]");
    by_hand();
    scans.scan("").exits(1);
    assert_eq!(scans.alerts(), ["new access-changed Eve"]);
    by_hand();
    scans.write("mine.yaml", "alert_on: critical");
    scans.cli("scan --state state --config mine.yaml").run().exits(1);
    scans.scan("").exits(1);
    assert_eq!(scans.alerts(), NOTHING, "nor does it make one be sent again");
}

#[test]
fn a_summary_comes_once_a_period_and_is_retried() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(conflicted("prod"));
    let scan = || scans.scan("--summary-every 7d");
    scan().exits(1);
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);
    scans.wait_days(&prod, 6);
    scan().exits(1);
    assert_eq!(scans.alerts(), NOTHING);

    // A weekly schedule may start a little early.
    scans.rewrite(FLEET, |state| turn_back(state, SignedDuration::from_mins(24 * 60 - 10)));
    scans.inject(When::service("sns").times(1), Fault::Denied);
    scan().exits(2);
    scan().exits(1);
    scan().exits(1);
    let [summary] = &scans.messages(&scans.topic)[..] else { panic!("one summary") };
    assert_eq!(summary["summary"]["findings_by_rule"], serde_json::json!({"dual-conflict": 1}));
}

#[cfg(feature = "security-hub")]
#[test]
fn security_hub_is_refreshed_and_archives_what_ends_even_if_it_lapsed_or_was_muted() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(conflicted("prod"));
    let records = |arguments: &str, code| {
        scans.scan(&format!("--security-hub {arguments}")).exits(code);
        let imported = std::mem::take(&mut scans.world().security_hub.findings).into_values();
        sorted(imported.map(|finding| {
            format!("{} {}", text(&finding["RecordState"]), text(&finding["GeneratorId"]))
        }))
    };
    let record = |state: &str, rule: &str| format!("{state} eks-access-auditor/{rule}");
    assert_eq!(records("", 1), [record("ACTIVE", "dual-conflict")]);
    scans.edit(&prod, with_viewer("Eve"));
    assert_eq!(records("", 1), [record("ACTIVE", "access-changed")]);
    scans.alerts();

    scans.wait_days(&prod, 31);
    let expected = [record("ACTIVE", "dual-conflict"), record("ARCHIVED", "access-changed")];
    assert_eq!(records("--lapse-after 30d", 1), expected);
    scans.write("muted.yaml", "mutes: [{rule: dual-conflict, reason: known, owner: ann}]");
    assert_eq!(records("--config muted.yaml", 0), NOTHING);
    scans.edit(&prod, without_conflict);
    assert_eq!(records("--config muted.yaml", 0), [record("ARCHIVED", "dual-conflict")]);
    assert_eq!(scans.alerts(), NOTHING);
}
