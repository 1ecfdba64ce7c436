//! A run that cannot read or save a file of its state sends its alerts, and then fails.

use serde_json::json;

use super::Hub;
use super::changes::{event, queued};
use super::watch::{metric, scanned, with_eve};
use crate::support::{Cluster, Entry, Fault, HUB, Invocation, Mode, REGION, When};

const EVE: &str = "new access-changed prod";

#[track_caller]
fn assert_storage_failed(invocation: &Invocation, file: &str) {
    let error = invocation.error();
    assert_eq!(error["errorType"], "StorageFailed", "{file}: {error}");
    assert!(error["errorMessage"].as_str().expect("a message").contains(file), "{error}");
    assert_eq!([metric(invocation, "ScanFailed"), metric(invocation, "ScanCompleted")], [1, 0]);
}

#[test]
fn every_kind_of_run_alerts_and_then_fails_if_a_file_is_not_saved() {
    for file in ["prod.json", "fleet.json", "watch.json"] {
        for kind in ["scan", "watch", "queue"] {
            let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
            hub.fake.edit(&prod, with_eve);
            hub.fake.inject(When::operation("PutObject").resource(file), Fault::Denied);
            let invocation = hub.lambda(&[]).invoke(&match kind {
                "scan" => json!({}),
                "watch" => json!({"step": "watch"}),
                _ => queued(&[event(&prod, "UpdateClusterConfig", json!({}))]),
            });
            assert_storage_failed(&invocation, file);
            assert_ne!(metric(&invocation, "WatchCompleted"), 1);
            assert!(hub.alerts().contains(&EVE.to_owned()), "{file} in {kind}");
        }
    }
}

#[test]
fn a_delivery_that_is_not_recorded_fails_the_run() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.edit(&prod, with_eve);
    hub.fake.inject(When::operation("PutObject").resource("prod.json").nth(2), Fault::Denied);
    assert_storage_failed(&hub.lambda(&[]).invoke(&json!({})), "prod.json");
    assert_eq!(hub.alerts(), [EVE]);
}

#[test]
fn people_that_cannot_be_saved_or_read_fail_the_run() {
    let hub = Hub::start();
    hub.fake.world().directory.home = Some((HUB.to_owned(), REGION.to_owned()));
    let ops = hub.fake.world().permission_set(HUB, "Ops");
    let prod = hub.fake.add(Cluster::healthy("prod", Mode::Api).entry(Entry::viewer(&ops)));
    let rescan = event(&prod, "UpdateClusterConfig", json!({}));
    for (operation, event) in [("PutObject", json!({})), ("GetObject", rescan)] {
        hub.fake.inject(When::operation(operation).resource("people.json"), Fault::Denied);
        let lambda = hub.lambda(&[("AUDITOR_IDENTITY_CENTER", HUB)]);
        assert_storage_failed(&lambda.invoke(&event), "people.json");
    }
}

#[test]
fn a_shard_that_cannot_save_fails_the_merge_and_keeps_its_alerts() {
    for file in ["prod.json", "shard-0.json"] {
        let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
        hub.fake.edit(&prod, with_eve);
        let invoke = |step| hub.lambda(&[("AUDITOR_SHARDS", "s3://hub/shards")]).invoke(&step);
        let run = &invoke(json!({"step": "plan"})).response()["run"];
        hub.fake.inject(When::operation("PutObject").resource(file), Fault::Denied);
        assert_storage_failed(&invoke(json!({"step": "shard", "run": run, "shard": 0})), file);
        hub.fake.heal();
        assert_storage_failed(&invoke(json!({"step": "merge", "run": run})), file);
        assert!(hub.alerts().contains(&EVE.to_owned()), "{file}");
    }
}

#[test]
fn a_warm_function_does_not_repeat_the_alerts_that_it_cannot_record() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.edit(&prod, with_eve);
    hub.fake.inject(When::operation("PutObject").resource("/state/"), Fault::Denied);
    let lambda = hub.lambda(&[]);
    for _ in 0..3 {
        assert_eq!(lambda.invoke(&json!({"step": "watch"})).error()["errorType"], "StorageFailed");
    }
    assert_eq!(hub.alerts(), [EVE, "new state prod"]);
}
