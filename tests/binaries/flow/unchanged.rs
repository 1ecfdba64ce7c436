//! Scans that find a cluster unchanged: they leave its state alone, and still keep their order.

use super::*;
use crate::support::{Fault, When};

const TIMES: &str = "state/times.json";

/// Snapshots of one cluster, oldest first: `base` (audited), `calm`, `eve` with a new admin, and
/// `last` without her.
fn with_snapshots(store: Store) -> (Scans, ClusterId) {
    let scans = Scans::on(store);
    let prod = scans.add(Cluster::healthy("prod", Mode::Api));
    let save = |name| scans.cli(&format!("scan --save-snapshot {name}")).run().exits(0);
    save("base");
    save("calm");
    scans.edit(&prod, with_admin("Eve"));
    save("eve");
    scans.edit(&prod, |cluster| cluster.without_entry(&role("Eve")));
    save("last");
    audit(&scans, "base");
    (scans, prod)
}

fn audit(scans: &Scans, snapshot: &str) -> Output {
    let audit = scans.command(&format!("audit {snapshot}")).json();
    assert_ne!(audit.code, Some(2), "{audit}");
    audit
}

#[track_caller]
fn assert_last_is_in_force(scans: &Scans, context: &str) {
    scans.alerts();
    let late = audit(scans, "eve");
    assert!(late.stdout.contains("the state is from a later scan"), "{context}\n{late}");
    let open = changes(&audit(scans, "last"));
    assert_eq!((open, scans.alerts()), (vec![], vec![]), "{context}");
}

#[test]
fn an_older_scan_does_not_overrule_one_that_wrote_only_times() {
    for store in STORES {
        let (scans, prod) = with_snapshots(store);
        let before = scans.stored(&key_of(&prod));
        audit(&scans, "last");
        assert_eq!(scans.stored(&key_of(&prod)), before);
        assert_last_is_in_force(&scans, &format!("{store:?}"));
    }
}

#[test]
fn the_later_reading_wins_at_whichever_call_two_runs_overlap() {
    let (scans, _) = with_snapshots(Store::S3);
    let baseline = scans.world().bucket(BUCKET).objects.clone();
    for (outer, inner) in [("eve", "last"), ("last", "eve"), ("calm", "last"), ("last", "calm")] {
        let reset = || {
            scans.heal();
            scans.world().bucket(BUCKET).objects.clone_from(&baseline);
            scans.take_calls();
        };
        reset();
        audit(&scans, outer);
        let calls = scans.count(When::service("s3"));
        assert!(calls > 5);
        for call in 1..=calls {
            reset();
            let (topic, skip) = (scans.topic.clone(), scans.skip);
            let overlap = Fault::before(move |fake, _| {
                let (fake, topic) = (fake.clone(), topic.clone());
                audit(&Scans { fake, store: Store::S3, topic, skip }, inner);
            });
            scans.inject(When::service("s3").nth(call), overlap);
            audit(&scans, outer);
            assert_last_is_in_force(&scans, &format!("{inner} at call {call} of {outer}"));
        }
    }
}

#[test]
fn without_usable_times_a_scan_still_finds_a_change() {
    let (scans, prod) = with_snapshots(Store::S3);
    let stored = scans.stored(&key_of(&prod));
    scans.store(TIMES, "{\"schema_version\":1,\"clus");
    audit(&scans, "calm");
    assert!(scans.stored(TIMES).contains("cluster/prod"), "a damaged one is replaced");

    let newer = r#"{"schema_version":2}"#;
    scans.store(TIMES, newer);
    scans.scan("").exits(2).complains("later release").complains(TIMES);
    assert_ne!(scans.stored(&key_of(&prod)), stored, "the state takes the times itself");
    assert_eq!(changes(&scans.after(&prod, with_admin("Eve"))), ["new high access-changed Eve"]);
    assert_eq!(scans.stored(TIMES), newer);
}
