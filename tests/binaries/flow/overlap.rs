//! Runs that overlap or arrive out of order. The later reading always wins.

use super::*;
use crate::support::{Fault, When};

/// Snapshots of one cluster, oldest first: `base` (audited), `calm`, `eve` with a new admin, and
/// `last` without her.
fn with_snapshots(store: Store) -> Scans {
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
    scans
}

/// Whether a run sees the new admin depends on the order of the runs, so findings do not fail it.
fn audit(scans: &Scans, snapshot: &str) -> Output {
    scans.command(&format!("audit {snapshot} --fail-on never")).json().exits(0)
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
fn an_older_scan_does_not_overrule_one_that_found_no_change() {
    for store in STORES {
        let scans = with_snapshots(store);
        audit(&scans, "last");
        assert_last_is_in_force(&scans, &format!("{store:?}"));
    }
}

#[test]
fn the_later_reading_wins_at_whichever_call_two_runs_overlap() {
    let scans = with_snapshots(Store::S3);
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
        assert!(calls >= 5, "{calls}");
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
