//! The state under overlapping runs, kills, damage and later releases.

use std::fs::File;

use super::*;
use crate::support::{Fault, HUB, Kill, MEMBER, When};

/// The next scan has alerts for both kinds of state: a cluster's and the fleet's.
fn with_changes(store: Store) -> (Scans, ClusterId) {
    let scans = Scans::on(store);
    let prod = scans.add(Cluster::healthy("prod", Mode::Api));
    scans.baseline("--org").exits(0);
    scans.edit(&prod, with_admin("Eve"));
    scans.world().account(MEMBER).auditor_role = None;
    (scans, prod)
}

/// Scans on, and checks that each alert has arrived under one ID, and then stops coming.
/// Returns how many messages that took.
#[track_caller]
fn finish(scans: &Scans, context: &str) -> usize {
    let scan = scans.scan("--org").exits(1);
    assert_eq!(scan.rules(), ["access-changed"], "{context}");
    let messages = scans.messages(&scans.topic);
    let mut events = sorted(
        messages.iter().map(|message| format!("{}={}", headline(message), message["event_id"])),
    );
    events.dedup();
    let alerts: Vec<_> = events.iter().filter_map(|event| event.split('=').next()).collect();
    assert_eq!(alerts, ["new access-changed Eve", "new gap account"], "{context}");
    scans.scan("--org");
    assert_eq!(scans.alerts(), NOTHING, "{context}");
    messages.len()
}

#[test]
fn a_kill_at_any_write_to_s3_loses_nothing() {
    // Each kind of state is written before publishing, and again after.
    for write in 1..=4 {
        for moment in [Kill::Before, Kill::After] {
            let (scans, _) = with_changes(Store::S3);
            let when = When::operation("PutObject").starting_at(write);
            assert_eq!(scans.command("scan --org").run_killed(moment, when).code, None);
            finish(&scans, &format!("{moment:?} write {write}"));
        }
    }
}

#[test]
fn a_kill_between_publishing_and_saving_repeats_the_alert_with_its_id() {
    for store in STORES {
        for (moment, messages) in [(Kill::Before, 2), (Kill::After, 4)] {
            let (scans, _) = with_changes(store);
            assert_eq!(
                scans.command("scan --org").run_killed(moment, When::service("sns")).code,
                None
            );
            assert_eq!(finish(&scans, &format!("{store:?} {moment:?}")), messages);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_kill_halfway_through_a_file_leaves_the_old_one() {
    let (scans, prod) = with_changes(Store::Folder);
    let before = scans.stored(&key_of(&prod));
    // The system kills a process that writes past this limit of one block.
    let limited = "-c 'ulimit -c 0; ulimit -f 1; exec \"$0\" scan --org --state state'";
    assert_eq!(scans.program("/bin/sh", limited).arg(Cli::program()).run().code, None);
    assert_eq!(scans.stored(&key_of(&prod)), before);
    let folder = scans.path(key_of(&prod).trim_end_matches("prod.json"));
    assert_eq!(
        std::fs::read_dir(folder).expect("a folder").count(),
        3,
        "state, lock and half a file"
    );
    finish(&scans, "");
}

#[test]
fn a_kill_between_two_files_loses_nothing() {
    let (scans, prod) = with_changes(Store::Folder);
    let lock = File::create(scans.path("state/.lock")).expect("the lock of the fleet's state");
    lock.lock().expect("a lock");
    let process = scans.command("scan --org").spawn();
    process.wait_until(|| scans.stored(&key_of(&prod)).contains("role/Eve"));
    process.kill();
    lock.unlock().expect("a lock");
    assert_eq!(finish(&scans, ""), 2);
}

#[test]
fn concurrent_runs_agree_on_the_events() {
    for store in STORES {
        let (scans, _) = with_changes(store);
        let runs = [(); 4].map(|()| scans.command("scan --org").spawn());
        for run in runs {
            run.wait().exits(1);
        }
        finish(&scans, &format!("{store:?}"));
        let history = scans.command("history --cluster prod").run().exits(0);
        assert_eq!(history.stdout.matches("role/Eve: was").count(), 1, "{history}");
    }
}

#[test]
fn a_run_that_is_overtaken_keeps_what_the_other_wrote() {
    for is_first_write in [true, false] {
        let scans = Scans::on(Store::S3);
        let prod = scans.add(conflicted("prod"));
        if !is_first_write {
            scans.baseline("").exits(1);
        }
        let (id, topic, skip) = (prod.clone(), scans.topic.clone(), scans.skip);
        let overtake = Fault::before(move |fake, _| {
            let other = Scans { fake: fake.clone(), store: Store::S3, topic: topic.clone(), skip };
            other.after(&id, |cluster| with_admin("Eve")(without_conflict(cluster)));
        });
        scans.inject(When::operation("PutObject").times(1), overtake);
        scans.scan("").prints("the state is from a later scan");
        let expected = ["new access-changed Eve", "resolved dual-conflict Ops"];
        assert_eq!(scans.alerts(), if is_first_write { &[] } else { &expected[..] });
        scans.scan("");
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn a_conflict_or_a_lost_reply_changes_neither_report_nor_alerts() {
    let faults = [
        Fault::Error(412, "PreconditionFailed"),
        Fault::Error(409, "ConditionalRequestConflict"),
        // The write took effect, so the retry meets a 412 of its own making.
        Fault::CutShort,
    ];
    for fault in faults {
        let (scans, _) = with_changes(Store::S3);
        scans.inject(When::operation("PutObject").times(2), fault);
        assert_eq!(changes(&scans.scan("--org").exits(1)), ["new high access-changed Eve"]);
        assert_eq!(finish(&scans, ""), 2);
    }
}

#[test]
fn a_state_that_cannot_be_written_still_alerts_and_fails_the_run() {
    let (scans, _) = with_changes(Store::S3);
    scans.inject(When::operation("PutObject"), Fault::Denied);
    scans.scan("--org").exits(2).complains("Allow s3:PutObject");
    let first = scans.messages(&scans.topic);
    scans.heal();
    scans.scan("--org").exits(1);
    let id = |messages: &[Value]| {
        let alert = messages.iter().find(|message| headline(message) == "new access-changed Eve");
        alert.expect("the alert")["event_id"].clone()
    };
    assert_eq!(id(&first), id(&scans.messages(&scans.topic)));
}

#[test]
fn a_resolution_waits_until_it_is_saved() {
    let (scans, prod) = with_changes(Store::S3);
    let role = scans.world().account(HUB).auditor_role;
    finish(&scans, "");
    scans.edit(&prod, |cluster| cluster.without_entry(&prod.role("Eve")));
    scans.world().account(MEMBER).auditor_role = role;

    scans.inject(When::operation("PutObject"), Fault::Denied);
    scans.scan("--org").exits(2);
    assert_eq!(scans.alerts(), ["new gap state"]);
    scans.heal();
    scans.scan("--org").exits(0);
    assert_eq!(scans.alerts(), ["resolved access-changed Eve", "resolved gap account"]);
}

#[test]
fn damaged_or_newer_state_is_reported_and_left_alone() {
    for store in STORES {
        let scans = Scans::on(store);
        let [prod, calm] = [conflicted("prod"), Cluster::healthy("calm", Mode::Api)]
            .map(|cluster| scans.add(cluster));
        scans.baseline("").exits(1);
        for key in [&key_of(&prod), FLEET] {
            let good = scans.stored(key);
            let newer = good.replace("\"schema_version\":1", "\"schema_version\":2");
            let cases =
                [("", "damaged"), (&good[..good.len() / 2], "damaged"), (&newer, "later release")];
            for (bad, complaint) in cases {
                scans.store(key, bad);
                let scan = scans.scan("").exits(2).complains(complaint).complains(key);
                assert_eq!(scan.gap()["source"], "state");
                assert!(scan.rules().contains(&"dual-conflict"), "{scan}");
                assert_eq!(scans.stored(key), bad);
            }
            assert!(scans.alerts().contains(&"new gap state".to_owned()), "{key}");
            scans.store(key, &good);
            assert_eq!(scans.scan("").exits(1).finding("dual-conflict")["status"], "open");
        }
        let misplaced = scans.stored(&key_of(&calm));
        scans.store(&key_of(&prod), &misplaced);
        for command in ["scan", "history --cluster prod", "ack --all --cluster prod"] {
            scans.command(command).run().exits(2).complains("another cluster");
        }
        assert_eq!(scans.stored(&key_of(&prod)), misplaced);
    }
}

#[test]
fn state_of_version_1_carries_on() {
    let scans = Scans::on(Store::S3);
    let prod = scans.add(conflicted("prod"));
    scans.store(&key_of(&prod), include_str!("../../fixtures/state/v1/cluster.json"));
    scans.store(FLEET, include_str!("../../fixtures/state/v1/fleet.json"));
    scans.command("history --cluster prod --revision 2").run().exits(0).prints("role/Ci");

    let scan = scans.scan("").exits(1);
    let open =
        scan.findings("dual-conflict").into_iter().find(|finding| finding["status"] == "open");
    assert_eq!(open.expect("the same ID")["first_seen"], "2025-12-25T13:35:44.281432761Z");
    let messages = scans.messages(&scans.topic);
    let was_pending =
        messages.iter().filter(|message| text(&message["time"]).starts_with("2025-12-25"));
    let pending = [
        "324521ed6d37925fa486",
        "3782c8dee7871cfbfb42",
        "4a170931a7fb707f32eb",
        "df6d88483568889ff828",
    ];
    assert_eq!(sorted(was_pending.map(|message| text(&message["event_id"]).to_owned())), pending);
}

#[test]
fn the_finding_of_a_removed_rule_closes_without_an_alert() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(conflicted("prod"));
    scans.baseline("").exits(1);
    let stored = scans.stored(&key_of(&prod));
    scans.store(&key_of(&prod), &stored.replace("\"dual-conflict\"", "\"removed-rule\""));
    let scan = scans.after(&prod, super::without_conflict);
    assert_eq!(scan.finding("removed-rule")["status"], "resolved");
    assert_eq!(scans.messages(&scans.topic), [] as [serde_json::Value; 0]);
    assert!(scans.scan("").exits(0).findings("removed-rule").is_empty());
    scans
        .command("history --cluster prod")
        .run()
        .exits(0)
        .prints("this release has no rule removed-rule");
}
