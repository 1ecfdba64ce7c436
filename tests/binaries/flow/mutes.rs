//! Mutes, accepted gaps and severities from the config.

use serde_json::json;

use super::*;
use crate::support::{Fault, HUB, REGION, When};

fn configure(scans: &Scans, key: &str, mut exception: Value) {
    exception["reason"] = json!("known");
    exception["owner"] = json!("ann");
    scans.write("config.yaml", json!({key: [exception]}).to_string());
}

const SCAN: &str = "--config config.yaml";

#[test]
fn a_muted_finding_is_visible_and_silent_until_the_mute_expires() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(conflicted("prod"));
    let until =
        |day: &str| configure(&scans, "mutes", json!({"rule": "dual-conflict", "expires": day}));
    until("2999-01-01");
    let muted = scans.scan(SCAN).exits(0);
    assert_eq!(muted.finding("dual-conflict")["mute"]["owner"], "ann");
    scans
        .command("history --cluster prod --config config.yaml")
        .run()
        .exits(0)
        .prints("high, muted");
    assert_eq!(scans.alerts(), NOTHING);

    until("2020-01-01");
    let expired = scans.scan(SCAN).exits(1).prints("expired after 2020-01-01");
    assert_eq!(expired.finding("dual-conflict")["status"], "open");
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);

    until("2999-01-01");
    scans.scan(SCAN).exits(0);
    until("2020-01-01");
    scans.scan(SCAN).exits(1);
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"], "an expired mute alerts again");

    until("2999-01-01");
    scans.edit(&prod, without_conflict);
    scans.scan(SCAN).exits(0);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn an_accepted_gap_is_visible_and_silent_and_accepts_no_other() {
    let scans = Scans::on(Store::Folder);
    scans.add(Cluster::healthy("prod", Mode::Api));
    scans.world().account(HUB).region("ap-south-1");
    scans.inject(When::operation("ListClusters").region("ap-south-1"), Fault::DeniedByScp);
    let gap = json!({"source": "region", "kind": "denied", "account": HUB, "region": "ap-*"});
    configure(&scans, "accepted_gaps", gap);
    assert_eq!(scans.scan(SCAN).exits(0).gap()["accepted"]["reason"], "known");
    assert_eq!(scans.alerts(), NOTHING);

    scans.inject(When::operation("ListClusters").region(REGION).times(1), Fault::Denied);
    scans.scan(SCAN).exits(3);
    scans.scan(SCAN).exits(0);
    assert_eq!(scans.alerts(), ["new gap region", "resolved gap region"]);

    configure(&scans, "accepted_gaps", json!({"region": "ap-*", "expires": "2020-01-01"}));
    scans.scan(SCAN).exits(3).prints("expired after 2020-01-01");
    assert_eq!(scans.alerts(), ["new gap region"]);
}

#[test]
fn a_severity_from_the_config_decides_alerts_and_the_exit_code() {
    let scans = Scans::on(Store::Folder);
    scans.add(conflicted("prod"));
    let scan = |severity: &str| {
        scans.write("config.yaml", format!("severities: {{dual-conflict: {severity}}}"));
        let scan = scans.scan(SCAN);
        assert_eq!(scan.finding("dual-conflict")["severity"], severity);
        scan
    };
    scan("low").exits(0);
    assert_eq!(scans.alerts(), NOTHING);
    scan("medium").exits(0);
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);
    scan("critical").exits(1);
    assert_eq!(scans.alerts(), ["worse dual-conflict Ops"]);
    scans.command("history --cluster prod --config config.yaml").run().exits(0).prints("critical");
}

#[test]
fn a_mute_that_matches_nothing_is_noted_and_an_invalid_one_is_refused() {
    let scans = Scans::on(Store::Folder);
    scans.add(conflicted("prod"));
    configure(&scans, "mutes", json!({"rule": "edit-war"}));
    scans.scan(SCAN).exits(1).prints("matches nothing");
    configure(&scans, "mutes", json!({}));
    scans.scan(SCAN).exits(2).complains("would match everything");
}
