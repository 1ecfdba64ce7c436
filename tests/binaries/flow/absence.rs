//! Only a successful read, at a time that can be believed, proves that something is gone.

use serde_json::json;

use super::*;
use crate::support::terraform::{Resource, state};
use crate::support::{Fault, HUB, When};

#[test]
fn a_named_region_that_is_turned_off_keeps_its_findings() {
    let scans = Scans::on(Store::Folder);
    scans.add(with_conflict(Cluster::healthy_in(HUB, "ap-east-1", "prod", Mode::Dual)));
    let regions = "--region us-east-1,ap-east-1";
    scans.baseline(regions).exits(1);
    scans.world().account(HUB).regions.remove("ap-east-1");
    let scan = scans.scan(regions).exits(1).prints("ap-east-1 was not scanned in 1 account");
    assert_eq!(
        (text(&scan.finding("dual-conflict")["status"]), text(&scan.gap()["source"])),
        ("open", "region")
    );
    assert_eq!(scans.alerts(), ["new gap region"]);
}

#[test]
fn iam_that_keeps_failing_and_an_unknown_status_alert_once() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.inject(When::service("iam"), Fault::Denied);
    for expected in [&[][..], &["new gap iam"], &[]] {
        scans.scan("").exits(0);
        assert_eq!(scans.alerts(), expected);
    }
    scans.heal();
    scans.after(&prod, |cluster| cluster.described(&json!({"status": "HIBERNATING"}))).exits(3);
    assert_eq!(scans.alerts(), ["new gap cluster", "resolved gap iam"]);
}

#[test]
fn a_snapshot_from_the_future_hides_nothing_after_it() {
    let scans = Scans::on(Store::Folder);
    let prod = scans.add(Cluster::healthy("prod", Mode::Api));
    scans.cli("scan --save-snapshot ahead.json").run().exits(0);
    scans.rewrite("ahead.json", |snapshot| turn_back(snapshot, SignedDuration::from_mins(-10)));
    scans.command("audit ahead.json").run().exits(0).prints("in the future");
    scans.edit(&prod, with_admin("Eve"));
    scans.scan("--merge ahead.json").exits(1);
    assert_eq!(scans.alerts(), ["new access-changed Eve"]);
    let again = scans.command("audit ahead.json").json().exits(1);
    assert_eq!(changes(&again), ["open high access-changed Eve"]);
    assert!(text(&again.gap()["cause"]).contains("dated in the future"), "{again}");
}

#[test]
fn the_lambda_keeps_the_good_files_of_a_prefix_and_misses_those_that_were_there() {
    let scans = Scans::on(Store::S3);
    scans.add(Cluster::healthy("prod", Mode::ConfigMap));
    let lambda = scans.lambda(&[
        ("AUDITOR_STATE", "s3://audit/state"),
        ("AUDITOR_DECLARED", "s3://audit/declared/"),
        ("AUDITOR_TOPIC_ARN", &scans.topic),
    ]);
    let alerts = || {
        lambda.invoke(&json!({})).response();
        scans.alerts()
    };
    assert_eq!(alerts(), ["new config-map-only"], "the stack's own prefix starts empty");
    let rows = [Row::admin(&role("Admin")), Row::node(&role("Nodes"))];
    scans.store("declared/auth.json", &state(&[Resource::map_roles(&rows)]).to_string());
    scans.store("declared/cut.json", "{\"terraform_version\": ");
    assert_eq!(alerts(), ["new gap declared", "new revert-pending Fargate"]);
    scans.world().bucket(BUCKET).objects.remove("declared/cut.json");
    assert_eq!(alerts(), ["resolved gap declared"]);
    scans.world().bucket(BUCKET).objects.remove("declared/auth.json");
    assert_eq!(alerts(), ["new gap declared"]);

    let misspelt = scans.cli("scan --declared s3://audit/declard/").json().exits(0);
    assert!(text(&misspelt.gap()["cause"]).contains("declard/ holds no file"), "{misspelt}");
}

#[test]
fn ack_accepts_only_what_was_announced() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.after(&prod, with_viewer("Eve")).exits(0);
    scans.edit(&prod, with_admin("Eve"));
    scans.command("scan").without_env("AUDITOR_TOPIC_ARN").run().exits(1);
    let ack = |flags: &str| scans.command(&format!("ack --all --cluster prod {flags}")).run();
    ack("").exits(2).complains("became cluster admin").complains("--force");
    ack("--force").exits(0).prints("became cluster admin");
}
