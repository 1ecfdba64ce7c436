//! What the state costs in S3 calls, and in time when S3 is slow.

use std::time::Duration;

use serde_json::{Value, json};

use super::Hub;
use crate::support::{Api, Cluster, Fault, HUB, MEMBER, Mode, REGION, When};

const CLUSTERS: [&str; 3] = ["public", "private", "other"];

/// `public` and `private` are in the hub's account. `other` is private, in a second account.
fn scanned() -> Hub {
    let hub = Hub::start();
    let private = |cluster: Cluster| cluster.private().api(Api::Refused);
    hub.fake.add(Cluster::healthy("public", Mode::Dual));
    hub.fake.add(private(Cluster::healthy("private", Mode::Dual)));
    hub.fake.add(private(Cluster::healthy_in(MEMBER, REGION, "other", Mode::Dual)));
    hub.lambda(&[]).invoke(&json!({})).response();
    hub
}

/// How often the invocation read the state of each of `CLUSTERS`.
fn reads(hub: &Hub, variables: &[(&str, &str)], event: &Value) -> [usize; 3] {
    hub.fake.take_calls();
    hub.lambda(variables).invoke(event).response();
    let calls = hub.fake.take_calls();
    CLUSTERS.map(|name| {
        let key = format!("/{name}.json");
        calls
            .iter()
            .filter(|call| call.operation == "GetObject" && call.resource.ends_with(&key))
            .count()
    })
}

#[test]
fn a_shard_or_a_narrowed_scan_reads_the_state_of_its_own_clusters_once() {
    let hub = scanned();
    let sharded = [("AUDITOR_SHARDS", "s3://hub/shards"), ("AUDITOR_SHARD_SIZE", "1")];
    let plan = hub.lambda(&sharded).invoke(&json!({"step": "plan"})).response();
    let shard = json!({"step": "shard", "run": plan["run"], "shard": 1});
    assert_eq!(reads(&hub, &sharded, &shard), [0, 0, 1]);
    assert_eq!(reads(&hub, &[("AUDITOR_CLUSTERS", "private")], &json!({})), [0, 1, 0]);
    assert_eq!(reads(&hub, &[], &json!({})), [1, 1, 1]);
}

#[test]
fn a_store_that_hangs_leaves_time_to_scan_and_publish() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    hub.fake.inject(When::operation("GetObject").resource("fleet.json"), Fault::Hang);
    hub.lambda(&[]).invoke_within(Duration::from_secs(24), &json!({}));
    assert_eq!(hub.alerts(), ["new dual-conflict prod", "new state -"]);
}

#[test]
fn a_state_that_fails_to_load_before_the_scan_is_loaded_again_after_it() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    hub.lambda(&[]).invoke(&json!({})).response();
    assert_eq!(hub.alerts(), ["new dual-conflict prod"]);
    hub.fake.inject(When::operation("GetObject").resource("/prod.json").times(1), Fault::Denied);
    assert_eq!(hub.lambda(&[]).invoke(&json!({})).response()["gaps"], 0);
    assert_eq!(hub.alerts(), [] as [&str; 0]);
}

#[test]
fn an_alert_that_another_run_delivers_during_a_scan_is_not_sent_again() {
    let hub = Hub::start();
    hub.add_conflicted(MEMBER, "prod");
    hub.fake.inject(When::service("sns"), Fault::Denied);
    hub.lambda(&[]).invoke(&json!({})).error();
    hub.fake.heal();
    // A scan cannot read the account, so it has no reason to write the cluster's state.
    hub.fake.world().account(MEMBER).auditor_role = None;
    let topic = hub.topic.clone();
    let other_run = Fault::before(move |fake, _| {
        Hub { fake: fake.clone(), topic: topic.clone() }.lambda(&[]).invoke(&json!({})).response();
    });
    hub.fake.inject(When::operation("ListClusters").times(1), other_run);
    hub.lambda(&[]).invoke(&json!({})).response();
    assert_eq!(hub.alerts(), [&format!("new account {MEMBER}"), "new dual-conflict prod"]);
}
