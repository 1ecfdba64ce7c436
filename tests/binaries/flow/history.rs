//! New, open and resolved, and clusters and accounts that come and go.

use super::*;
use crate::support::{HUB, MEMBER, REGION, time};

#[test]
fn a_finding_is_new_then_open_then_resolved_once() {
    for store in STORES {
        let scans = Scans::on(store);
        let prod = scans.add(conflicted("prod"));
        let seen = |scan: &Output| {
            let finding = scan.finding("dual-conflict");
            let [first, last] = ["first_seen", "last_seen"].map(|key| time(text(&finding[key])));
            (text(&finding["status"]).to_owned(), first, last)
        };

        let first = scans.scan("").exits(1);
        let (status, began, last) = seen(&first);
        assert_eq!((&*status, last), ("new", began));
        assert_eq!(changes(&first), NOTHING, "the first scan is a baseline");
        assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);

        let (status, since, confirmed) = seen(&scans.scan("").exits(1));
        assert_eq!((&*status, since), ("open", began));
        assert!(confirmed > began);
        assert_eq!(scans.alerts(), NOTHING);

        let ended = scans.after(&prod, without_conflict).exits(0);
        assert_eq!(seen(&ended), ("resolved".to_owned(), began, confirmed));
        assert_eq!(scans.alerts(), ["resolved dual-conflict Ops"]);
        assert!(scans.scan("").exits(0).findings("dual-conflict").is_empty());

        let back = scans.after(&prod, with_conflict).exits(1);
        assert!(seen(&back).1 > confirmed);
        assert_eq!(back.finding("dual-conflict")["id"], first.finding("dual-conflict")["id"]);
        assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);
    }
}

#[test]
fn without_state_every_finding_is_new_and_nothing_is_a_change() {
    let fake = Fake::start();
    let prod = fake.add(conflicted("prod"));
    fake.cli("scan").json().exits(1);
    fake.edit(&prod, with_admin("Eve"));
    let scan = fake.cli("scan").json().exits(1);
    assert_eq!(scan.finding("dual-conflict")["status"], "new");
    assert_eq!(changes(&scan), NOTHING);
}

#[test]
fn a_deleted_cluster_resolves_its_findings_and_a_recreated_one_gets_a_new_baseline() {
    for store in STORES {
        let scans = Scans::on(store);
        let prod = scans.add(conflicted("prod"));
        scans.baseline("--save-snapshot alive.json").exits(1);
        scans.remove(&prod);
        assert_eq!(scans.scan("").exits(0).finding("dual-conflict")["status"], "resolved");
        assert_eq!(scans.alerts(), ["resolved dual-conflict Ops"]);
        assert!(scans.scan("").exits(0).list("findings").is_empty());
        assert_eq!(scans.command("audit alive.json").json().exits(0).rules(), NOTHING);

        let recreated = Cluster::healthy("prod", Mode::Api).created(Timestamp::now());
        scans.add(with_admin("Eve")(recreated));
        assert_eq!(changes(&scans.scan("").exits(0)), NOTHING);
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn a_cluster_recreated_between_two_scans_inherits_nothing() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(conflicted("prod"));
    scans.baseline("").exits(1);
    scans.after(&prod, with_admin("Eve")).exits(1);
    scans.alerts();
    scans.add(with_admin("Bob")(conflicted("prod")).created(Timestamp::now()));
    let scan = scans.scan("").exits(1);
    assert_eq!(scan.finding("dual-conflict")["status"], "new");
    assert_eq!(changes(&scan), ["resolved high access-changed Eve"]);
    let alerts: Vec<_> = scans.messages(&scans.topic).iter().map(headline).collect();
    let of_conflict: Vec<_> = alerts.iter().filter(|line| line.contains("dual-conflict")).collect();
    assert_eq!(of_conflict, ["resolved dual-conflict Ops", "new dual-conflict Ops"]);
}

#[test]
fn a_narrowed_scan_leaves_the_rest_alone() {
    let scans = Scans::on(Store::S3);
    scans.add(Cluster::healthy("calm", Mode::Api));
    scans.add(with_conflict(Cluster::healthy_in(MEMBER, "eu-west-1", "far", Mode::Dual)));
    scans.world().account("333333333333").auditor_role = None;
    scans.baseline("--org").exits(1);
    let narrowings = [
        ("", 0),
        (&format!("--org --account {HUB}"), 0),
        // These two still cover the account that refuses the auditor.
        (&format!("--org --region {REGION}"), 3),
        ("--org --cluster calm", 3),
    ];
    for (narrowing, code) in narrowings {
        assert!(scans.scan(narrowing).exits(code).list("findings").is_empty(), "{narrowing}");
        assert_eq!(scans.alerts(), NOTHING, "{narrowing}");
    }
    assert_eq!(scans.scan("--org").exits(1).finding("dual-conflict")["status"], "open");
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn an_older_snapshot_does_not_replace_newer_state() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(Cluster::healthy("prod", Mode::Dual));
    let save = |name: &str| scans.cli(&format!("scan --org --save-snapshot {name}.json")).run();
    save("before").exits(0);
    scans.world().account(MEMBER).auditor_role = None;
    scans.inject(crate::support::When::operation("DescribeCluster"), crate::support::Fault::Denied);
    save("partial").exits(3);
    scans.heal();
    scans.world().account(MEMBER).auditor_role = Some("EksAccessAuditor");

    scans.add(with_conflict(Cluster::healthy_in(MEMBER, REGION, "joined", Mode::Dual)));
    scans.add(conflicted("younger"));
    scans.baseline("--org").exits(1);
    scans.edit(&prod, with_admin("Eve"));
    let latest = scans.baseline("--org").exits(1);
    for name in ["before", "partial"] {
        let audit = scans.command(&format!("audit {name}.json")).json().exits(1);
        assert_eq!(audit.rules(), latest.rules(), "{name}");
        assert_eq!(scans.alerts(), NOTHING, "{name}");
    }
    assert_eq!(changes(&scans.scan("--org").exits(1)), ["open high access-changed Eve"]);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn an_account_that_leaves_is_a_gap_and_resolves_nothing() {
    let scans = Scans::on(Store::S3);
    scans.add(with_conflict(Cluster::healthy_in(MEMBER, REGION, "one", Mode::Dual)));
    scans.add(Cluster::healthy_in(MEMBER, REGION, "two", Mode::Api));
    scans.baseline("--org").exits(1);

    scans.world().account(MEMBER).in_organization = false;
    let scan = scans.scan("--org --fail-on critical").exits(3);
    assert_eq!(scan.gap()["account"], MEMBER);
    assert_eq!(scan.finding("dual-conflict")["status"], "open");
    scans.scan("--org").exits(1);
    assert_eq!(scans.alerts(), ["new gap account"]);

    scans.world().account(MEMBER).in_organization = true;
    assert!(scans.scan("--org").exits(1).gaps().is_empty());
    assert_eq!(scans.alerts(), ["resolved gap account"]);
}

#[test]
fn a_region_that_is_disabled_with_clusters_in_it_is_a_gap() {
    let (scans, _) = Scans::of(Cluster::healthy_in(HUB, "af-south-1", "far", Mode::Api));
    let region = scans.world().account(HUB).regions.remove("af-south-1").expect("the Region");
    assert_eq!(scans.scan("").exits(3).gap()["region"], "af-south-1");
    assert_eq!(scans.alerts(), ["new gap region"]);
    *scans.world().account(HUB).region("af-south-1") = region;
    scans.scan("").exits(0);
    assert_eq!(scans.alerts(), ["resolved gap region"]);
}
